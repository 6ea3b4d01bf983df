//! The thread that does all the writing.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use serde::Serialize;

use super::fleet::View;
use super::live::FRAME_MS;
use super::report;
use super::review::Layout;
use super::screen::{self, Screen};
use super::text::{self, Line, Tone};
use super::transcript::{Stream, Transcript};
use crate::model::{Command, Event};

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Print each event as a line of JSON, and nothing else.
    pub json: bool,
    /// The HTML report will be asked for.
    pub keep_timeline: bool,
    /// The command, if it runs on a fleet.
    pub fleet: Option<Command>,
    pub layout: Layout,
}

pub enum Message {
    /// With the cluster that it is of, which matters only in a fleet.
    Event(Option<Arc<str>>, Box<Event>),
    /// Lines of JSON.
    Events(String),
    /// For stderr, with `--json` too.
    Log(Line),
    /// A command's result.
    Output(Option<Arc<str>>, String),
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

/// A line of a fleet's `--json`.
#[derive(Serialize)]
struct OfCluster<'a, T> {
    cluster: Option<&'a str>,
    #[serde(flatten)]
    event: T,
}

pub struct Printer {
    options: Options,
    transcript: Transcript,
    /// It takes the events in place of the transcript.
    fleet: Option<View>,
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
        let fleet =
            options.fleet.map(|command| View::new(command, options.layout, options.keep_timeline, transcript.size));
        Self { options, transcript, fleet, screen: Screen::new(), began: Instant::now(), asking: false }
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
            Message::Event(cluster, event) => self.event(cluster.as_deref(), *event),
            Message::Output(cluster, text) if self.options.json => {
                self.json(cluster.as_deref(), &Output { text: &text })
            }
            Message::Output(cluster, mut text) => {
                if let Some(cluster) = cluster {
                    text.insert_str(0, &format!("# Cluster {cluster}\n"));
                }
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
            Message::Report(page) => {
                drop(page.send(self.fleet.as_ref().map_or_else(|| report::page(&self.transcript.story), View::report)));
            }
            Message::Close(done) => {
                self.transcript.release(Stream::Results);
                self.transcript.size = None;
                self.refresh();
                let _ = done.send(());
            }
        }
    }

    fn event(&mut self, cluster: Option<&str>, event: Event) {
        if self.options.json {
            self.json(cluster, &event);
            if !self.options.keep_timeline {
                return;
            }
        }
        let now_ms = self.now_ms();
        match &mut self.fleet {
            Some(fleet) => fleet.handle(cluster, event, now_ms),
            None => self.transcript.handle(event, now_ms),
        }
    }

    fn json(&mut self, cluster: Option<&str>, event: &impl Serialize) {
        let line = match self.fleet {
            Some(_) => serde_json::to_string(&OfCluster { cluster, event }),
            None => serde_json::to_string(event),
        };
        if let Ok(line) = line {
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
        let mut lines = self.transcript.take();
        lines.extend(self.fleet.iter_mut().flat_map(View::take));
        if self.options.json || lines.is_empty() {
            return;
        }
        if std::mem::take(&mut self.asking) {
            self.screen.write(Stream::Diagnostics, "\n");
        }
        self.screen.lines(lines);
    }

    fn refresh(&mut self) {
        let now_ms = self.now_ms();
        self.transcript.tick(now_ms);
        if let Some(fleet) = &mut self.fleet {
            fleet.tick(now_ms);
        }
        self.write_lines();
        self.screen.flush();
        self.transcript.size = self.transcript.size.and_then(|_| Screen::size());
        let frame = match &mut self.fleet {
            Some(fleet) => {
                fleet.size = self.transcript.size;
                fleet.frame(now_ms)
            }
            None if self.asking => Vec::new(),
            None => self.transcript.frame(now_ms),
        };
        self.screen.draw(&frame);
    }

    fn now_ms(&self) -> u64 {
        self.began.elapsed().as_millis() as u64
    }
}
