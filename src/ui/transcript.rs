//! What each event prints as for a person, on which stream, and when.

use std::mem;

use super::live::{self, Activity, Size};
use super::review::markdown::{self, Comment};
use super::review::{Format, Layout, Review};
use super::run::{End, Run};
use super::story::{SANDBOX_NOTICE, Story};
use super::text::{Line, Tone, hanging, help, paragraphs};
use super::{findings, plain, summary, tables};
use crate::model::{Event, Finding, Severity, Summary};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Stdout.
    Results,
    /// Stderr.
    Diagnostics,
}

/// Work that is over sooner is not worth a line of the log.
const LOG_AFTER_MS: u64 = 1000;

#[derive(Default)]
pub struct Transcript {
    pub story: Story,
    pub layout: Layout,
    /// The terminal's size while the view is live; without one, progress is a log.
    pub size: Option<Size>,
    activity: Option<Activity>,
    /// Since when there has been work that the log has not mentioned.
    unlogged_since_ms: Option<u64>,
    running: bool,
    plain: plain::Log,
    /// Whether there has been a line since the last tick.
    has_spoken: bool,
    silent_since_ms: u64,
    /// Held back until they can be shown together.
    review: Review,
    findings: Vec<Finding>,
    /// What a comment in Markdown repeats of the diagnostics, since its reader does not see the log.
    notices: Vec<Line>,
    printed: Vec<(Stream, Line)>,
    last_stream: Option<Stream>,
}

impl Transcript {
    pub fn handle(&mut self, event: Event, now_ms: u64) {
        match event {
            Event::Progress { message } => self.progress(message, now_ms),
            Event::Cluster { context, server, platform, version, sandbox, installation } => {
                let about = format!("Installation {installation}, on {platform} {version}");
                self.say([
                    Line::new(Tone::Strong, format!("Cluster {context}")).and(Tone::Plain, format!(" at {server}"))
                ]);
                self.say([Line::new(Tone::Faint, &about)]);
                self.say(sandbox.then(|| Line::new(Tone::Faint, SANDBOX_NOTICE).prose(0)));
                self.story.cluster = Some(format!("{context} at {server}. {about}."));
                self.story.sandbox = sandbox;
                self.end_activity();
            }
            Event::Note { message } => self.say(hanging(Line::new(Tone::Busy, "note: "), &message)),
            Event::Warning { message } => self.notify(hanging(Line::new(Tone::Caution, "warning: "), &message)),
            Event::Finding(finding) => self.finding(finding),
            Event::Source(source) => self.review.sources.push(source),
            Event::Change(change) => self.review.changes.push(change),
            Event::Plan { steps } => {
                self.end_run(now_ms);
                self.release(Stream::Results);
                if !self.story.runs.is_empty() {
                    self.block(Stream::Diagnostics, vec![Line::new(Tone::Caution, "The run failed; rolling back.")]);
                }
                self.story.runs.push(Run::new(steps, now_ms));
                self.plain = plain::Log::default();
                self.running = true;
            }
            Event::Stage { steps } => {
                self.release(Stream::Results);
                if let Some(run) = self.story.runs.last_mut() {
                    run.extend(steps);
                }
            }
            Event::Started { step, at_ms } => {
                if let Some(run) = self.story.runs.last_mut() {
                    run.start(step.id, at_ms);
                }
            }
            Event::Waiting { step, reason, diagnosis } => {
                if let Some(step) = self.story.runs.last_mut().and_then(|run| run.wait(step.id, reason, diagnosis)) {
                    let lines = self.plain.waiting(step, now_ms);
                    self.log(lines);
                }
            }
            Event::Log { step, line } => {
                let source = format!("{}: {}/{} | ", step.component, line.pod, line.container);
                self.say([Line::new(Tone::Faint, source).and(Tone::Plain, line.line)]);
            }
            Event::Finished { step, outcome, reason, help, diagnosis, at_ms } => {
                let end = End { outcome, reason, help, diagnosis, at_ms };
                if let Some((step, progress)) = self.story.runs.last_mut().and_then(|run| run.finish(step.id, end)) {
                    let component = progress.is_over().then(|| plain::component(&step.info.component, progress));
                    let lines = self.plain.finished(step).into_iter().chain(component);
                    self.log(lines);
                }
            }
            Event::Component(status) => self.story.components.push(status),
            Event::Revision(revision) => self.story.revisions.push(revision),
            Event::Error { message, help } => self.error(message, help.as_deref(), now_ms),
            Event::Summary(summary) => self.conclude(summary, now_ms),
            Event::Fleet(_) => {}
        }
    }

    /// Prints what was held back. Before a question the preview goes where the question does.
    pub fn release(&mut self, preview: Stream) {
        self.end_activity();
        if self.layout.format == Format::Text {
            let changes = mem::take(&mut self.review).lines(self.layout.detail);
            self.block(preview, changes);
        }
        let findings = findings::report(&mem::take(&mut self.findings));
        self.notices.extend(findings.clone());
        self.block(Stream::Diagnostics, findings);
    }

    /// Explains a silence that has grown long.
    pub fn tick(&mut self, now_ms: u64) {
        if self.unlogged_since_ms.take_if(|since| now_ms >= *since + LOG_AFTER_MS).is_some() {
            self.log(self.activity.as_ref().map(|activity| Line::plain(&activity.message)));
        }
        if mem::take(&mut self.has_spoken) {
            self.silent_since_ms = now_ms;
        }
        if self.running
            && self.size.is_none()
            && let Some(run) = self.story.runs.last()
        {
            let lines = self.plain.tick(run, now_ms, now_ms.saturating_sub(self.silent_since_ms));
            self.say(lines);
        }
    }

    /// The lines that have become due since the last call.
    pub fn take(&mut self) -> Vec<(Stream, Line)> {
        mem::take(&mut self.printed)
    }

    pub fn frame(&self, now_ms: u64) -> Vec<Line> {
        let run = if self.running { self.story.runs.last() } else { None };
        self.size.map(|size| live::frame(run, self.activity.as_ref(), size, now_ms)).unwrap_or_default()
    }

    fn progress(&mut self, message: String, now_ms: u64) {
        if self.activity.as_ref().is_none_or(|activity| activity.message != message) {
            self.unlogged_since_ms.get_or_insert(now_ms);
            self.activity = Some(Activity { message, since_ms: now_ms });
        }
    }

    fn end_activity(&mut self) {
        self.activity = None;
        self.unlogged_since_ms = None;
    }

    fn finding(&mut self, finding: Finding) {
        self.story.worst_finding = self.story.worst_finding.into_iter().chain([finding.severity]).min();
        if finding.severity == Severity::Refused {
            let parts = [finding.component.as_deref(), finding.object.as_deref(), Some(&finding.message)];
            self.story.errors.push(parts.into_iter().flatten().collect::<Vec<_>>().join(": "));
        }
        self.findings.push(finding);
    }

    fn error(&mut self, message: String, remedy: Option<&str>, now_ms: u64) {
        if self.story.runs.last().is_some_and(|run| run.components.values().all(|progress| progress.is_over())) {
            self.end_run(now_ms);
        }
        self.release(Stream::Results);
        self.notify(hanging(Line::new(Tone::Bad, "error: "), &message));
        self.notify(remedy.into_iter().flat_map(|remedy| help("", remedy)).collect());
        self.story.errors.push(message);
    }

    fn conclude(&mut self, ending: Summary, now_ms: u64) {
        self.end_run(now_ms);
        if self.layout.format == Format::Markdown {
            self.release(Stream::Results);
            let comment = self.comment(&ending);
            self.block(Stream::Results, comment.lines().map(Line::plain).collect());
        } else {
            self.block(Stream::Results, tables::history(&self.story.revisions));
            self.release(Stream::Results);
            let blocks = [tables::status(&self.story.components), summary::summary(&ending, &self.story)];
            self.block(Stream::Results, paragraphs(blocks));
        }
        self.story.summary = Some(ending);
    }

    fn comment(&self, ending: &Summary) -> String {
        let headline = summary::headline(ending, &self.story).map_or("No plan could be made.".into(), |(_, text)| text);
        let cluster = self.story.cluster.iter().map(Line::plain);
        markdown::render(Comment {
            headline: &headline,
            notices: cluster.chain(self.notices.clone()).collect(),
            reviews: vec![(None, &self.review)],
            detail: self.layout.detail,
        })
    }

    fn notify(&mut self, lines: Vec<Line>) {
        self.notices.extend(lines.clone());
        self.say(lines);
    }

    fn end_run(&mut self, now_ms: u64) {
        if let (true, Some(run), Some(size)) = (mem::take(&mut self.running), self.story.runs.last(), self.size) {
            self.block(Stream::Diagnostics, live::last_frame(run, size, now_ms));
        }
    }

    /// Lines that the live view makes needless.
    fn log(&mut self, lines: impl IntoIterator<Item = Line>) {
        if self.size.is_none() {
            self.say(lines);
        }
    }

    fn say(&mut self, lines: impl IntoIterator<Item = Line>) {
        self.push(Stream::Diagnostics, lines);
    }

    /// Sets lines apart from what came before. The gap before the first result goes to stderr, so
    /// that redirected results do not begin with a blank line.
    fn block(&mut self, stream: Stream, lines: Vec<Line>) {
        if !lines.is_empty()
            && let Some(last) = self.last_stream
        {
            self.push(if stream == Stream::Results { last } else { stream }, [Line::default()]);
        }
        self.push(stream, lines);
    }

    fn push(&mut self, stream: Stream, lines: impl IntoIterator<Item = Line>) {
        for line in lines {
            self.printed.push((stream, line));
            self.last_stream = Some(stream);
            self.has_spoken = true;
        }
    }
}
