//! Everything that fitout prints: the live view, plain lines, JSON, diffs, tables and the report.
//!
//! [`Ui`] only queues. One thread ([`printer`]) takes from the queue, asks the [`transcript`] what
//! each event prints as, and writes that to the [`screen`], so a slow reader holds up no run.
//! All the other modules are pure: state, size and time in, [`text::Line`]s out.

pub mod components;
mod diff;
mod evidence;
mod findings;
mod fleet;
mod live;
mod plain;
mod printer;
mod report;
mod review;
mod run;
mod screen;
pub mod sources;
mod story;
mod summary;
mod tables;
#[cfg(test)]
mod tests;
mod text;
mod transcript;
mod wording;

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread;

use crate::model::{Envelope, Event, LogLine, Sink};
pub use printer::Options;
use printer::{Message, Printer};
pub use review::{Detail, Format, Layout};
use text::{Line, Tone};

pub struct Ui {
    queue: Sender<Message>,
    json: bool,
}

impl Ui {
    pub fn new(options: Options) -> Self {
        let (queue, messages) = mpsc::channel();
        thread::spawn(move || Printer::new(options).serve(&messages));
        Self { queue, json: options.json }
    }

    /// Returns at once, except that a summary waits until everything has been written.
    pub fn handle(&self, event: Event) {
        self.handle_for(None, event);
    }

    fn handle_for(&self, cluster: Option<Arc<str>>, event: Event) {
        let last = matches!(event, Event::Summary(_));
        self.send(Message::Event(cluster, Box::new(event)));
        if last {
            self.request(Message::Flush);
        }
    }

    pub fn can_ask(&self) -> bool {
        !self.json && io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// Blocks until the user answers; anything but yes is no. The answer is read on the calling
    /// thread, so an interrupted command can still print its summary from another.
    pub fn confirm(&self, question: &str) -> bool {
        self.send(Message::Ask(question.to_owned()));
        self.request(Message::Flush);
        let mut answer = String::new();
        let read = io::stdin().read_line(&mut answer);
        if answer.ends_with('\n') {
            self.send(Message::Answered);
        }
        read.is_ok() && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
    }

    /// Prints a command's result on stdout, clear of the view, and ends its last line. Control characters other
    /// than newline and tab are escaped. With `--json` it becomes an `output` event.
    pub fn print(&self, text: &str) {
        self.send(Message::Output(None, text.to_owned()));
        self.request(Message::Flush);
    }

    /// The same for one cluster of a fleet.
    pub fn print_for(&self, cluster: &str, text: &str) {
        self.send(Message::Output(Some(cluster.into()), text.to_owned()));
        self.request(Message::Flush);
    }

    /// Prints lines that are JSON events already.
    pub fn print_events(&self, lines: &str) {
        self.send(Message::Events(lines.to_owned()));
    }

    /// Waits until everything has been written. It fails if anything could not be written to stdout, ever,
    /// unless that is because its reader has gone.
    pub fn flush(&self) -> io::Result<()> {
        match self.request(Message::Flush).flatten() {
            Some(error) => Err(io::Error::other(error)),
            None => Ok(()),
        }
    }

    /// The timeline as an HTML page. Call it after the summary.
    pub fn report(&self) -> String {
        self.request(Message::Report).unwrap_or_default()
    }

    fn send(&self, message: Message) {
        // Losing the output is no reason to abandon a run.
        let _ = self.queue.send(message);
    }

    fn request<T>(&self, message: impl FnOnce(Sender<T>) -> Message) -> Option<T> {
        let (reply, replies) = mpsc::channel();
        self.send(message(reply));
        replies.recv().ok()
    }
}

impl Drop for Ui {
    fn drop(&mut self) {
        self.request(Message::Close);
    }
}

impl Sink for Ui {
    fn event(&self, event: Envelope<Event>) {
        self.handle_for(event.cluster, event.content);
    }

    fn log(&self, Envelope { run, cluster, content }: Envelope<LogLine>) {
        let level = content.level.as_str().to_lowercase();
        let origin = cluster.map_or(run.to_string(), |cluster| format!("{cluster}, {run}"));
        self.send(Message::Log(Line::new(Tone::Faint, format!("{level} [{origin}] {}", content.text))));
    }
}
