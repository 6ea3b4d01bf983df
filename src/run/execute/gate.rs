//! The gate that every step's DELETE passes.
//!
//! Minutes may have passed since the plan, at a prompt or in waits. So the gate reads the object and what is at stake
//! with it again, and puts the plan's own question to `policy::deletion` once more. The DELETE carries the UID, and
//! where it can the resourceVersion, of the object that was judged; on a conflict all is read and judged again.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::step::{Backoff, Running, Stop};
use super::wait::Watcher;
use crate::kube::readiness::Verdict;
use crate::model::{Fields, KEEP, Key, Resource};
use crate::plan::Action;
use crate::policy::data;
use crate::policy::deletion::{self, Objection, Surroundings, Terms};
use crate::run::survey::census::Reader;
use crate::run::survey::stakes;

/// A deletion that reaches the gate this soon shares the lists of those that began with it.
const TOGETHER: Duration = Duration::from_millis(500);

#[must_use]
pub enum Passage {
    /// It is gone, by this step's doing or not.
    Gone,
    /// The object that has its name now is another, or is no longer as the terms have it.
    Changed(Value),
    Refused(Objection),
}

/// Deletes the object if nothing speaks against it, and waits until it is gone.
pub async fn pass(step: Running<'_>, resource: &Resource, terms: &Terms) -> Result<Passage, Stop> {
    let (session, key) = (&step.run.session, &terms.key);
    let mut backoff = Backoff::new(step);
    // Other steps come back for an object that has been replaced, of which those lists know nothing.
    let passes_once = matches!(step.run.plan.steps[step.id].action, Action::Delete(_) | Action::Cleanup(_));
    let mut since = if passes_once && step.began.elapsed() < TOGETHER { step.began } else { Instant::now() };
    loop {
        let reader = Reader { since, ..Reader::new(session, &step.run.lists) };
        let container = if data::is_container(key) { session.client.get(resource, key).await? } else { None };
        let stakes = stakes::read_again(reader, key, container.as_ref()).await?;
        // The object is read last, so that as little time as possible passes before the DELETE.
        let Some(live) = session.client.get(resource, key).await? else { return Ok(Passage::Gone) };
        if live.uid() == terms.uid && live.is_terminating() {
            await_gone(step, resource, key, &live).await?;
            return Ok(Passage::Gone);
        }
        let around = Surroundings {
            installation: &session.installation,
            apis: &session.facts.apis,
            stakes: &stakes,
            going: &step.run.going,
        };
        let clearance = match deletion::judge(terms, &live, around) {
            Ok(clearance) => clearance,
            Err(Objection::Changed) => return Ok(Passage::Changed(live)),
            Err(objection) => return Ok(Passage::Refused(objection)),
        };
        let lingering = match session.client.delete(resource, &clearance).await {
            // Some kinds answer with the object even though it is gone.
            Ok(Some(reply)) if !reply.is_terminating() => session.client.get(resource, key).await?,
            Ok(reply) => reply,
            Err(error) => {
                backoff.after(error.clone(), error.to_string()).await?;
                since = Instant::now();
                continue;
            }
        };
        if let Some(live) = lingering.filter(|live| live.uid() == terms.uid) {
            await_gone(step, resource, key, &live).await?;
        }
        return Ok(Passage::Gone);
    }
}

/// The end of a step whose plan the gate has overruled.
pub fn overruled(objection: &Objection) -> Stop {
    let cause = match objection {
        Objection::MarkedKeep => format!("it is now marked {KEEP}"),
        Objection::HoldsProtected(names) | Objection::Data(deletion::Loss::Contents(names)) => {
            format!("it now holds {}", data::some_of(names))
        }
        other => other.to_string(),
    };
    let help = match objection {
        Objection::Data(_) => "run again to plan anew; --delete-data accepts the loss",
        _ => "run again to plan anew",
    };
    Stop::failed(format!("it was not deleted, since {cause}"), help)
}

pub async fn await_gone(step: Running<'_>, resource: &Resource, key: &Key, old: &Value) -> Result<(), Stop> {
    let judge = |live: Option<&Value>| match live.filter(|live| live.uid() == old.uid()) {
        Some(live) => Verdict::Waiting(what_holds(live)),
        None => Verdict::Ready,
    };
    let session = &step.run.session;
    let watcher = Watcher { stamped: session.installation.has_stamped(old), ..Watcher::new(step, resource, key) };
    // A new watch would never hear of an object that went before it began.
    let watcher = Watcher { delay: (!key.is_namespace()).then_some(Duration::from_millis(300)), ..watcher };
    watcher.keep(Some(Arc::new(old.clone())), judge).await.map(drop)
}

/// Names what a deletion waits for. A finalizer is never stripped.
fn what_holds(live: &Value) -> String {
    let finalizers: Vec<_> = live.texts("/metadata/finalizers").collect();
    let conditions = live
        .items("/status/conditions")
        .iter()
        .filter(|condition| condition["status"] == "True" && condition.text("/type").starts_with("Namespace"));
    let messages: Vec<_> = conditions.map(|condition| condition.text("/message")).collect();
    if !finalizers.is_empty() {
        format!("being deleted, held by the finalizer {}", finalizers.join(", "))
    } else if !messages.is_empty() {
        format!("being deleted: {}", messages.join("; "))
    } else {
        "being deleted".into()
    }
}
