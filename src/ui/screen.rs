//! The two streams and the live view below them. A write that fails stops nothing: lost output
//! is no reason to leave a cluster half changed.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use console::Term;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::live::Size;
use super::text::Line;
use super::transcript::Stream;

pub struct Screen {
    view: Option<ProgressBar>,
    /// Text for one stream only, so that the two keep their order where they share a file.
    buffer: String,
    stream: Stream,
    /// The first error on stdout. A reader that has gone, as `head` does, is none.
    pub lost_results: Option<Arc<io::Error>>,
}

impl Screen {
    pub fn new() -> Self {
        Self { view: None, buffer: String::new(), stream: Stream::Results, lost_results: None }
    }

    /// The terminal's present size, if it can show a live view.
    pub fn size() -> Option<Size> {
        (io::stderr().is_terminal() && !console::is_dumb()).then(|| {
            let (height, width) = Term::stderr().size();
            Size { width: width.into(), height: height.into() }
        })
    }

    /// Only a terminal gets a line wrapped: in a log, one message stays one line for `grep`.
    pub fn lines(&mut self, lines: Vec<(Stream, Line)>) {
        let width = |terminal: Term| terminal.size_checked().map_or(usize::MAX, |(_, width)| width.into());
        let (results, diagnostics) = (width(Term::stdout()), width(Term::stderr()));
        for (stream, line) in lines {
            for line in line.wrap(if stream == Stream::Results { results } else { diagnostics }) {
                self.write(stream, &(render(stream, &line) + "\n"));
            }
        }
    }

    /// Buffers text that has been escaped.
    pub fn write(&mut self, stream: Stream, text: &str) {
        if stream != self.stream {
            self.flush();
            self.stream = stream;
        }
        self.buffer.push_str(text);
    }

    pub fn flush(&mut self) {
        if self.buffer.is_empty() {
            return;
        }
        self.draw(&[]);
        let mut out: Box<dyn Write> = match self.stream {
            Stream::Results => Box::new(io::stdout().lock()),
            Stream::Diagnostics => Box::new(io::stderr().lock()),
        };
        if let Err(error) = out.write_all(self.buffer.as_bytes()).and_then(|()| out.flush())
            && self.stream == Stream::Results
            && error.kind() != io::ErrorKind::BrokenPipe
        {
            self.lost_results.get_or_insert(Arc::new(error));
        }
        self.buffer.clear();
    }

    /// Replaces the view; an empty frame removes it.
    pub fn draw(&mut self, frame: &[Line]) {
        if frame.is_empty() {
            self.view.take().inspect(|view| view.finish_and_clear());
            return;
        }
        // The whole frame is one bar's message, so that its layout stays a pure function.
        let view = self.view.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{msg}").expect("the template is a valid constant");
            ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr()).with_style(style)
        });
        view.set_message(frame.iter().map(|line| render(Stream::Diagnostics, line)).collect::<Vec<_>>().join("\n"));
    }
}

pub fn render(stream: Stream, line: &Line) -> String {
    line.render(match stream {
        Stream::Results => console::colors_enabled(),
        Stream::Diagnostics => console::colors_enabled_stderr(),
    })
}
