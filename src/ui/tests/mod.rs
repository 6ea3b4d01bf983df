//! Events in, text out.

mod failures;
mod progress;
mod results;

use std::sync::Arc;

use super::live::Size;
use super::text::Line;
use super::transcript::{Stream, Transcript};
use crate::model::*;

const TERMINAL: Size = Size { width: 80, height: 24 };

/// A command's events, played to a transcript.
#[derive(Default)]
struct Play {
    transcript: Transcript,
    steps: Vec<Arc<StepInfo>>,
}

impl Play {
    fn live() -> Self {
        let mut play = Self::default();
        play.transcript.size = Some(TERMINAL);
        play
    }

    fn send(&mut self, event: Event) {
        self.transcript.handle(event, 0);
    }

    fn plan<C: ToString, O: ToString>(&mut self, steps: impl IntoIterator<Item = (C, Verb, O)>) {
        let step = |(id, (component, action, object)): (usize, (C, Verb, O))| {
            Arc::new(StepInfo {
                id: StepNumber(id),
                component: component.to_string(),
                action,
                object: object.to_string(),
            })
        };
        self.steps = steps.into_iter().enumerate().map(step).collect();
        self.send(Event::Plan { steps: self.steps.clone() });
    }

    fn start(&mut self, id: usize, at_ms: u64) {
        self.send(Event::Started { step: self.steps[id].clone(), at_ms });
    }

    fn wait(&mut self, id: usize, reason: &str) {
        self.send(Event::Waiting { step: self.steps[id].clone(), reason: reason.to_owned(), diagnosis: None });
    }

    fn finish(&mut self, id: usize, outcome: Outcome, at_ms: u64) {
        self.send(Event::Finished {
            step: self.steps[id].clone(),
            outcome,
            reason: None,
            help: None,
            diagnosis: None,
            at_ms,
        });
    }

    fn explain(&mut self, id: usize, outcome: Outcome, reason: &str, help: Option<&str>, at_ms: u64) {
        let (reason, help) = (Some(reason.to_owned()), help.map(str::to_owned));
        self.send(Event::Finished { step: self.steps[id].clone(), outcome, reason, help, diagnosis: None, at_ms });
    }

    fn end(&mut self, command: Command, result: Ending, counts: Counts) {
        self.send(Event::Summary(Summary { command, result, counts, elapsed_ms: 1234, ..Summary::default() }));
    }

    /// Stdout and stderr since the last call.
    fn output(&mut self) -> (String, String) {
        let lines = self.transcript.take();
        let on = |wanted| text(lines.iter().filter(|(stream, _)| *stream == wanted).map(|(_, line)| line));
        (on(Stream::Results), on(Stream::Diagnostics))
    }
}

fn text<'a>(lines: impl IntoIterator<Item = &'a Line>) -> String {
    lines.into_iter().map(|line| line.render(false) + "\n").collect()
}

/// Compares but for blank lines at either end.
#[track_caller]
fn assert_text(actual: &str, expected: &str) {
    assert!(actual.trim_matches('\n') == expected.trim_matches('\n'), "the text is:\n{actual}<end>");
}

/// Five seconds into an install of four components.
fn under_way(mut play: Play) -> Play {
    play.plan([
        ("monitoring", Verb::None, "Namespace/monitoring"),
        ("monitoring", Verb::Create, "Deployment/monitoring/grafana"),
        ("monitoring", Verb::Wait, "Deployment/monitoring/grafana"),
        ("monitoring", Verb::Wait, "DaemonSet/monitoring/agent"),
        ("descheduler", Verb::Adopt, "CronJob/descheduler/descheduler"),
        ("descheduler", Verb::Wait, "Namespace/descheduler"),
        ("poolboy", Verb::Update, "Deployment/poolboy/poolboy"),
        ("shop", Verb::Create, "Deployment/shop/web"),
        ("shop", Verb::Wait, "Deployment/shop/web"),
    ]);
    play.finish(0, Outcome::Unchanged, 0);
    [1, 4, 6].into_iter().for_each(|id| play.start(id, 10));
    play.finish(1, Outcome::Created, 200);
    play.finish(4, Outcome::Updated, 320);
    play.finish(5, Outcome::Ready, 320);
    play.start(2, 200);
    play.start(3, 900);
    for _ in 0..2 {
        play.wait(2, "0 of 1 available: pod grafana-6d4b75cb6d-x2x9k: ImagePullBackOff");
    }
    play.wait(3, "2 of 3 available");
    play.transcript.tick(5000);
    play
}

/// The same install, to its bad end.
fn failed(play: Play) -> Play {
    let mut play = under_way(play);
    play.finish(3, Outcome::Ready, 6000);
    play.explain(6, Outcome::Failed, "spec.replicas: must not be negative", None, 6100);
    let help = Some("kubectl -n monitoring describe deployment grafana");
    play.explain(2, Outcome::Failed, "not ready after 5m: 0 of 1 available", help, 300_200);
    for id in [7, 8] {
        play.explain(id, Outcome::Blocked, "Deployment/monitoring/grafana", None, 300_200);
    }
    play
}
