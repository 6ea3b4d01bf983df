//! Everything that fitout prints: the live view, plain lines, JSON, diffs, tables and the report.
//!
//! [`Ui`] only queues. One thread ([`printer`]) takes from the queue, asks the [`transcript`] what
//! each event prints as, and writes that to the [`screen`], so a slow reader holds up no run.
//! All the other modules are pure: state, size and time in, [`text::Line`]s out.

pub mod components;
mod diff;
mod findings;
mod live;
mod plain;
mod printer;
mod report;
mod run;
mod screen;
mod summary;
mod tables;
#[cfg(test)]
mod tests;
mod text;
mod transcript;

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, Sender};
use std::thread;

use crate::model::Event;
use printer::{Message, Printer};

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Print each event as a line of JSON, and nothing else.
    pub json: bool,
    /// [`Ui::report`] will be called.
    pub keep_timeline: bool,
}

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
        let last = matches!(event, Event::Summary(_));
        self.send(Message::Event(event));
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

    /// Prints a command's result as [`print`] does, clear of the view. With `--json` it becomes an `output` event.
    pub fn print(&self, text: &str) {
        self.send(Message::Output(text.to_owned()));
        self.request(Message::Flush);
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

/// Writes a result to stdout and ends its last line. Control characters other than newline and tab
/// are escaped, and a reader that has gone is ignored.
pub fn print(text: &str) {
    let mut stdout = io::stdout().lock();
    let _ = stdout.write_all(text::document(text).as_bytes()).and_then(|()| stdout.flush());
}
