//! The one way out for a run's events and log lines, where its secrets are hidden.
//!
//! The mask only grows: what was once secret in a run stays so, even if the run plans again or rolls back.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};
use serde_json::Value;

use crate::model::{Effect, Envelope, Event, Events, FleetEvent, LogLine, RunId, Sink, Target};
use crate::secret::mask::Mask;

#[derive(Clone)]
pub struct Reporter {
    sink: Arc<dyn Sink>,
    run: RunId,
    cluster: Arc<OnceLock<Arc<str>>>,
    mask: Arc<RwLock<Arc<Mask>>>,
    /// The notes and warnings so far. A run may render or plan more than once, and says each thing once.
    said: Arc<Mutex<HashSet<String>>>,
}

impl Reporter {
    pub fn new(sink: Arc<dyn Sink>, run: RunId) -> Self {
        Self { sink, run, cluster: Arc::default(), mask: Arc::default(), said: Arc::default() }
    }

    /// For another run, on one cluster of a fleet. It starts with no mask.
    pub fn for_cluster(&self, run: RunId, name: &str) -> Self {
        let reporter = Self::new(self.sink.clone(), run);
        reporter.name_cluster(name);
        reporter
    }

    /// One that passes on the lines of `-v`, and of the events only those that `passes` picks.
    pub fn only(self, passes: fn(&Event) -> bool) -> Self {
        Self { sink: Arc::new(Filter { sink: self.sink, passes }), ..self }
    }

    /// From now on, hides the secrets of these targets and live objects.
    pub fn hide<'a>(&self, targets: &[&'a Target], live: impl IntoIterator<Item = &'a Value>) {
        self.grow(|mask| mask.with_targets(targets, live));
    }

    /// Takes a mask that is made from the present one, and so hides all that it did.
    pub fn grow(&self, larger: impl FnOnce(&Mask) -> Mask) {
        let mut mask = self.mask.write();
        *mask = Arc::new(larger(&mask));
    }

    pub fn mask(&self) -> Arc<Mask> {
        self.mask.read().clone()
    }

    pub fn events(&self) -> Events {
        let reporter = self.clone();
        Arc::new(move |event| reporter.emit(event))
    }

    pub fn note(&self, message: impl Into<String>) {
        self.emit(Event::Note { message: message.into() });
    }

    pub fn progress(&self, message: &str) {
        self.emit(Event::Progress { message: message.into() });
    }

    pub fn emit(&self, mut event: Event) {
        let mask = self.mask();
        for text in free_texts(&mut event) {
            *text = mask.text(text);
        }
        if let Event::Note { message } | Event::Warning { message } = &event
            && !self.said.lock().insert(message.clone())
        {
            return;
        }
        self.sink.event(self.enclose(event));
    }

    pub(super) fn log(&self, line: LogLine) {
        let text = self.mask().text(&line.text);
        self.sink.log(self.enclose(LogLine { text, ..line }));
    }

    /// From now on, envelopes name this cluster. The first name stays.
    pub fn name_cluster(&self, name: &str) {
        self.cluster.get_or_init(|| name.into());
    }

    fn enclose<T>(&self, content: T) -> Envelope<T> {
        Envelope { run: self.run, cluster: self.cluster.get().cloned(), content }
    }
}

struct Filter {
    sink: Arc<dyn Sink>,
    passes: fn(&Event) -> bool,
}

impl Sink for Filter {
    fn event(&self, event: Envelope<Event>) {
        if (self.passes)(&event.content) {
            self.sink.event(event);
        }
    }

    fn log(&self, line: Envelope<LogLine>) {
        self.sink.log(line);
    }
}

/// The texts that may quote a value. A step's name and a change's fields are masked where they are made.
fn free_texts(event: &mut Event) -> Vec<&mut String> {
    match event {
        Event::Progress { message } | Event::Note { message } | Event::Warning { message } => vec![message],
        Event::Waiting { reason, .. } => vec![reason],
        Event::Finished { reason, help, .. } => reason.iter_mut().chain(help).collect(),
        Event::Error { message, help } => help.iter_mut().chain([message]).collect(),
        Event::Finding(finding) => {
            finding.help.iter_mut().chain(&mut finding.object).chain([&mut finding.message]).collect()
        }
        Event::Change(change) => {
            let texts = change.reason.iter_mut().chain(&mut change.unverified).chain([&mut change.object]);
            texts.chain(change.effects.iter_mut().flat_map(Effect::texts_mut)).collect()
        }
        Event::Component(row) => {
            row.problems.iter_mut().flat_map(|problem| [&mut problem.object, &mut problem.reason]).collect()
        }
        Event::Summary(summary) => summary.notes.iter_mut().collect(),
        Event::Fleet(FleetEvent::ClusterFinished(result)) => {
            result.summary.iter_mut().flat_map(|summary| &mut summary.notes).collect()
        }
        _ => Vec::new(),
    }
}
