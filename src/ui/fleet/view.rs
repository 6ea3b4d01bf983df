//! Takes the events of every cluster, and decides what is printed when.

use std::mem;

use indexmap::IndexMap;

use super::cluster::{Cluster, Phase, State};
use super::{live, report, results, words};
use crate::model::{ClusterResult, Command, Ending, Event, FleetEvent, Outcome, Summary};
use crate::ui::live::Size;
use crate::ui::review::{Format, Layout};
use crate::ui::story::SANDBOX_NOTICE;
use crate::ui::text::{Line, Tone, count, duration};
use crate::ui::transcript::{Stream, Transcript};
use crate::ui::{self, summary};

/// CI ends a job that stays silent for long, as it would through a soak.
const HEARTBEAT_MS: u64 = 60_000;

#[derive(Default)]
pub struct View {
    /// The terminal's size while the view is live; without one, progress is a log.
    pub size: Option<Size>,
    command: Command,
    layout: Layout,
    keep_timeline: bool,
    clusters: IndexMap<String, Cluster>,
    checked: usize,
    has_mentioned_sandbox: bool,
    /// For the errors that are no one cluster's.
    whole: Transcript,
    summary: Option<Summary>,
    printed: Vec<(Stream, Line)>,
    has_spoken: bool,
    silent_since_ms: u64,
}

impl View {
    pub fn new(command: Command, layout: Layout, keep_timeline: bool, size: Option<Size>) -> Self {
        Self { size, command, layout, keep_timeline, ..Self::default() }
    }

    pub fn handle(&mut self, name: Option<&str>, event: Event, now_ms: u64) {
        match (name, event) {
            (Some(name), Event::Fleet(event)) => self.advance(name, event, now_ms),
            (Some(name), event) => self.transcribe(name, event, now_ms),
            (None, Event::Fleet(FleetEvent::Fleet { clusters, parallel })) => self.begin(clusters, parallel),
            (None, Event::Summary(summary)) => self.conclude(summary),
            (None, event) => {
                self.whole.handle(event, now_ms);
                self.printed.extend(self.whole.take());
            }
        }
    }

    /// Explains the silences that have grown long.
    pub fn tick(&mut self, now_ms: u64) {
        if self.size.is_some() {
            return;
        }
        for (name, cluster) in &mut self.clusters {
            if let (State::Running, Some(transcript)) = (&cluster.state, &mut cluster.transcript) {
                transcript.tick(now_ms);
                self.printed.extend(named(name, transcript.take().into_iter().map(|(_, line)| line)));
            }
        }
        if mem::take(&mut self.has_spoken) {
            self.silent_since_ms = now_ms;
        }
        if now_ms < self.silent_since_ms + HEARTBEAT_MS {
            return;
        }
        for (name, cluster) in &self.clusters {
            if let State::Waiting { hold, since_ms } = &cluster.state {
                let line = Line::plain(format!("still waiting: {}", words::hold(hold, now_ms - since_ms)));
                self.printed.extend(named(name, [line]));
                break;
            }
        }
    }

    /// The lines that have become due since the last call.
    pub fn take(&mut self) -> Vec<(Stream, Line)> {
        self.has_spoken |= !self.printed.is_empty();
        mem::take(&mut self.printed)
    }

    pub fn frame(&self, now_ms: u64) -> Vec<Line> {
        match self.size {
            Some(size) if self.summary.is_none() && self.command != Command::Other => {
                live::frame(&self.clusters, self.checked, size, now_ms)
            }
            _ => Vec::new(),
        }
    }

    pub fn report(&self) -> String {
        report::page(&self.clusters, self.summary.as_ref(), &self.whole.story.errors)
    }

    fn begin(&mut self, names: Vec<String>, parallel: usize) {
        let line = if names.is_empty() {
            Line::new(Tone::Strong, "No cluster is chosen.")
        } else {
            let listed = words::some_of(&names.iter().map(String::as_str).collect::<Vec<_>>(), usize::MAX);
            let pace = if parallel < names.len() { format!(", {parallel} at a time") } else { String::new() };
            Line::new(Tone::Strong, format!("{}{pace}: ", count(names.len(), "cluster"))).and(Tone::Plain, listed)
        };
        self.printed.push((Stream::Diagnostics, line.prose(2)));
        self.clusters = names.into_iter().map(|name| (name, Cluster::default())).collect();
    }

    fn advance(&mut self, name: &str, event: FleetEvent, now_ms: u64) {
        let Some(cluster) = self.clusters.get_mut(name) else { return };
        match event {
            FleetEvent::Fleet { .. } => {}
            FleetEvent::ClusterChecked => self.checked += 1,
            FleetEvent::ClusterStarted => {
                cluster.state = State::Running;
                cluster.transcript = Some(Box::default());
                cluster.first_started_ms.get_or_insert(now_ms);
                cluster.started_ms = now_ms;
                cluster.activity = None;
            }
            FleetEvent::ClusterWaiting { hold } => {
                let is_news = !matches!(&cluster.state, State::Waiting { hold: earlier, .. }
                    if earlier.need == hold.need && mem::discriminant(&earlier.unmet) == mem::discriminant(&hold.unmet));
                let line = Line::plain(format!("waiting: {}", words::hold(&hold, 0)));
                cluster.state = State::Waiting { hold, since_ms: now_ms };
                if is_news {
                    self.log(name, vec![line]);
                }
            }
            FleetEvent::ClusterFinished(result) => self.finish(name, result, now_ms),
        }
    }

    fn transcribe(&mut self, name: &str, event: Event, now_ms: u64) {
        let Some(cluster) = self.clusters.get_mut(name) else { return };
        match &event {
            Event::Progress { message } => cluster.activity = Some(message.clone()),
            Event::Plan { .. } | Event::Stage { .. } => cluster.activity = None,
            Event::Finished { step, outcome: Outcome::Failed, reason, .. } if cluster.trouble.is_none() => {
                let reason = reason.as_deref().and_then(|reason| reason.lines().next()).unwrap_or_default();
                cluster.trouble = Some(format!("{}: {}: {reason}", step.component, step.object));
            }
            Event::Cluster { sandbox: true, .. } if self.size.is_some() && !self.has_mentioned_sandbox => {
                self.has_mentioned_sandbox = true;
                self.printed.push((Stream::Diagnostics, Line::new(Tone::Faint, SANDBOX_NOTICE).prose(0)));
            }
            _ => {}
        }
        let when = when_live(&event);
        let transcript = cluster.transcript.get_or_insert_default();
        match event {
            Event::Source(source) => return cluster.review.sources.push(source),
            Event::Change(change) => return cluster.review.changes.push(change),
            Event::Component(status) => return cluster.components.push(status),
            event => transcript.handle(event, now_ms),
        }
        let lines = transcript.take().into_iter().map(|(_, line)| line).collect();
        self.pass_on(name, lines, when);
    }

    fn pass_on(&mut self, name: &str, lines: Vec<Line>, when: When) {
        let is_live = self.size.is_some();
        // A comment's reader sees no log.
        if when == When::AtTheEnd
            && (is_live || self.layout.format == Format::Markdown)
            && let Some(cluster) = self.clusters.get_mut(name)
        {
            cluster.results.extend(results::split(lines.clone()));
        }
        if !is_live || when == When::Now {
            self.printed.extend(named(name, lines));
        }
    }

    fn finish(&mut self, name: &str, result: Box<ClusterResult>, now_ms: u64) {
        let Some(cluster) = self.clusters.get_mut(name) else { return };
        let mut transcript = cluster.transcript.take().unwrap_or_default();
        transcript.release(Stream::Diagnostics);
        let findings = transcript.take().into_iter().map(|(_, line)| line).collect();
        let first_error = transcript.story.errors.first().and_then(|error| error.lines().next());
        cluster.trouble = cluster.trouble.take().or(first_error.map(str::to_owned));
        if let Some(ending) = &result.summary {
            let story = &transcript.story;
            cluster.results.extend(results::split(ui::tables::history(&story.revisions)));
            if self.command != Command::Other {
                // Where one cluster's time went is for the report to say.
                let brief = Summary { critical_path: Vec::new(), ..ending.clone() };
                cluster.results.extend(summary::details(&brief, story).into_iter().filter(|lines| !lines.is_empty()));
            }
        }
        if self.keep_timeline && cluster.first_started_ms.is_some() {
            transcript.story.summary = result.summary.clone();
            cluster.timeline = Some(ui::report::body(&transcript.story));
        }
        let (_, word) = words::outcome(result.outcome);
        cluster.finished_ms = now_ms;
        cluster.state = State::Over(result);
        let time =
            cluster.elapsed_ms(now_ms).map(|elapsed| format!(" after {}", duration(elapsed))).unwrap_or_default();
        let line = match words::remark(cluster) {
            // Its failure has had a line already.
            remark if remark.is_empty() || cluster.phase() == Phase::Failed => format!("{word}{time}"),
            remark => format!("{word}{time}: {remark}"),
        };
        self.pass_on(name, findings, When::AtTheEnd);
        if matches!(self.command, Command::Install | Command::Rollback) {
            self.log(name, vec![Line::plain(line)]);
        }
    }

    fn conclude(&mut self, summary: Summary) {
        if self.layout.format == Format::Markdown {
            let comment = results::comment(&self.clusters, &summary, &self.whole.story.errors, self.layout.detail);
            self.printed.extend(comment.lines().map(|line| (Stream::Results, Line::plain(line))));
        } else if summary.clusters.is_some() || summary.result == Ending::Interrupted {
            let lines = results::all(&self.clusters, &summary, self.layout.detail);
            if !lines.is_empty() {
                self.printed.push((Stream::Diagnostics, Line::default()));
            }
            // What `render` prints must stay YAML.
            let is_aside = summary.command == Command::Other;
            let stream = if is_aside { Stream::Diagnostics } else { Stream::Results };
            self.printed.extend(lines.into_iter().map(|line| (stream, line)));
        }
        self.summary = Some(summary);
    }

    /// Lines that the live view makes needless.
    fn log(&mut self, name: &str, lines: Vec<Line>) {
        if self.size.is_none() {
            self.printed.extend(named(name, lines));
        }
    }
}

/// When the lines of an event are printed beside a live view. A log has them all at once.
#[derive(Clone, Copy, PartialEq)]
enum When {
    Now,
    /// Many clusters may have the same to say.
    AtTheEnd,
    Never,
}

fn when_live(event: &Event) -> When {
    match event {
        Event::Log { .. } => When::Now,
        // A plan releases preflight's findings.
        Event::Note { .. } | Event::Warning { .. } | Event::Error { .. } | Event::Plan { .. } | Event::Stage { .. } => {
            When::AtTheEnd
        }
        _ => When::Never,
    }
}

fn named(name: &str, lines: impl IntoIterator<Item = Line>) -> impl Iterator<Item = (Stream, Line)> {
    let label = Line::new(Tone::Faint, format!("[{name}] "));
    lines.into_iter().filter(|line| line.width() > 0).map(move |line| (Stream::Diagnostics, line.after(&label)))
}
