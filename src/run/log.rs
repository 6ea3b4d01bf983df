//! `-v` and `-vv`: a `tracing` subscriber for one run.
//!
//! Code logs a decision with `tracing::debug!` and a request with `tracing::trace!`. The subscriber is not the
//! process's but the run's, since the mask is: it is in force within [`logged`], and a task that is spawned from
//! there has to take it along (`with_current_subscriber`), as the client does.
//!
//! Only fitout's own lines pass. The HTTP libraries use `tracing` too, and theirs can hold headers.

use std::fmt::{self, Write};

use tracing::field::{Field, Visit};
use tracing::instrument::WithSubscriber;
use tracing::level_filters::LevelFilter;
use tracing::{Metadata, Subscriber, span};

use super::reporter::Reporter;
use crate::model::LogLine;
use crate::plan::Plan;

/// Runs `work` with what it logs, up to `level`, going to the reporter.
pub fn logged<T>(reporter: &Reporter, level: LevelFilter, work: impl Future<Output = T>) -> impl Future<Output = T> {
    work.with_subscriber(Log { reporter: reporter.clone(), level })
}

/// Logs what was decided for each step, so that the planner need not.
pub(super) fn decisions(plan: &Plan) {
    for step in &plan.steps {
        let Some(verb) = step.verb() else { continue };
        let component = &step.component;
        match step.reason() {
            Some(reason) => tracing::debug!("{component}: {}: {verb:?} ({reason})", step.subject_name()),
            None => tracing::debug!("{component}: {}: {verb:?}", step.subject_name()),
        }
    }
}

struct Log {
    reporter: Reporter,
    level: LevelFilter,
}

impl Subscriber for Log {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        let is_ours = metadata.target().split("::").next() == Some(env!("CARGO_CRATE_NAME"));
        is_ours && metadata.is_event() && *metadata.level() <= self.level
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.level)
    }

    fn event(&self, event: &tracing::Event<'_>) {
        let mut text = Text::default();
        event.record(&mut text);
        self.reporter.log(LogLine { level: *event.metadata().level(), text: text.0 });
    }

    // No span is enabled, so these have nothing to do.
    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

/// An event's message, and then its other fields.
#[derive(Default)]
struct Text(String);

impl Visit for Text {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let _ = match field.name() {
            "message" => write!(self.0, "{value:?}"),
            name => write!(self.0, " {name}={value:?}"),
        };
    }

    /// Quoting would respell a secret, and the mask might then miss it.
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }
}
