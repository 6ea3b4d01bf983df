//! The thread that does all the writing.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use serde::Serialize;

use super::live::FRAME_MS;
use super::report;
use super::review::Layout;
use super::screen::{self, Screen};
use super::text::{self, Line, Tone};
use super::transcript::{Stream, Transcript};
use crate::model::Event;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Print each event as a line of JSON, and nothing else.
    pub json: bool,
    /// The HTML report will be asked for.
    pub keep_timeline: bool,
    pub layout: Layout,
}

pub enum Message {
    Event(Box<Event>),
    /// Lines of JSON.
    Events(String),
    /// For stderr, with `--json` too.
    Log(Line),
    /// A command's result.
    Output(String),
    Ask(String),
    /// The user ended the question's line.
    Answered,
    /// Replies once all before it has been written, with the first error in writing to stdout.
    Flush(Sender<Option<Arc<io::Error>>>),
    Report(Sender<String>),
    Close(Sender<()>),
}

/// A command's result among the events of `--json`.
#[derive(Serialize)]
#[serde(tag = "event", rename = "output")]
struct Output<'a> {
    text: &'a str,
}

pub struct Printer {
    options: Options,
    transcript: Transcript,
    screen: Screen,
    began: Instant,
    /// The cursor is at the end of a question.
    asking: bool,
}

impl Printer {
    pub fn new(options: Options) -> Self {
        let mut transcript = Transcript::default();
        transcript.layout = options.layout;
        if !options.json {
            transcript.size = Screen::size();
        }
        Self { options, transcript, screen: Screen::new(), began: Instant::now(), asking: false }
    }

    /// Writes in batches, once a frame, however fast the messages come.
    pub fn serve(mut self, messages: &Receiver<Message>) {
        let mut due = Instant::now();
        loop {
            match messages.recv_timeout(due.saturating_duration_since(Instant::now())) {
                Ok(message) => self.handle(message),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if Instant::now() >= due {
                self.refresh();
                // A program that follows the output may be waiting to act on a line, so it gets them sooner.
                let pause = if self.transcript.size.is_some() { FRAME_MS } else { FRAME_MS / 8 };
                due = Instant::now() + Duration::from_millis(pause);
            }
        }
    }

    fn handle(&mut self, message: Message) {
        match message {
            Message::Event(event) if self.options.json => {
                self.json(&event);
                if self.options.keep_timeline {
                    self.transcript.handle(*event, self.now_ms());
                }
            }
            Message::Event(event) => self.transcript.handle(*event, self.now_ms()),
            Message::Output(text) if self.options.json => self.json(&Output { text: &text }),
            Message::Output(text) => {
                self.transcript.release(Stream::Results);
                self.write_lines();
                self.screen.write(Stream::Results, &text::document(&text));
            }
            Message::Events(lines) => self.screen.write(Stream::Results, &text::document(&lines)),
            Message::Log(line) => {
                self.write_lines();
                self.screen.write(Stream::Diagnostics, &(screen::render(Stream::Diagnostics, &line) + "\n"));
            }
            Message::Ask(question) => self.ask(&question),
            Message::Answered => self.asking = false,
            Message::Flush(done) => {
                self.refresh();
                let _ = done.send(self.screen.lost_results.clone());
            }
            Message::Report(page) => drop(page.send(report::page(&self.transcript.story))),
            Message::Close(done) => {
                self.transcript.release(Stream::Results);
                self.transcript.size = None;
                self.refresh();
                let _ = done.send(());
            }
        }
    }

    fn json(&mut self, value: &impl Serialize) {
        if let Ok(line) = serde_json::to_string(value) {
            // JSON allows C1 controls and bidi overrides raw, and a terminal would obey them.
            self.screen.write(Stream::Results, &text::document(&line));
        }
    }

    fn ask(&mut self, question: &str) {
        self.transcript.release(Stream::Diagnostics);
        self.write_lines();
        let prompt = Line::new(Tone::Strong, question).and(Tone::Plain, " [y/N] ");
        self.screen.write(Stream::Diagnostics, &format!("\n{}", screen::render(Stream::Diagnostics, &prompt)));
        self.asking = true;
    }

    fn write_lines(&mut self) {
        let lines = self.transcript.take();
        if self.options.json || lines.is_empty() {
            return;
        }
        if std::mem::take(&mut self.asking) {
            self.screen.write(Stream::Diagnostics, "\n");
        }
        self.screen.lines(lines);
    }

    fn refresh(&mut self) {
        self.transcript.tick(self.now_ms());
        self.write_lines();
        self.screen.flush();
        self.transcript.size = self.transcript.size.and_then(|_| Screen::size());
        let frame = if self.asking { Vec::new() } else { self.transcript.frame(self.now_ms()) };
        self.screen.draw(&frame);
    }

    fn now_ms(&self) -> u64 {
        self.began.elapsed().as_millis() as u64
    }
}
