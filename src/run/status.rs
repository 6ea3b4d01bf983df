//! Health and drift: a plan for what is already recorded, read as a report.

use std::collections::BTreeMap;

use futures::future::join_all;

use super::execute::wait;
use super::reconcile::Survey;
use super::{Error, Session, preview};
use crate::kube::readiness::{self, Verdict};
use crate::kube::workload;
use crate::model::{
    Command, ComponentStatus, Counts, Ending, Event, Health, Problem, RevisionState, Severity, Summary,
};
use crate::plan::{self, Action, Await, Change, Goal, Inputs, MISSING, Options, Step};
use crate::policy::data;
use crate::record::Stored;

/// The result is `Differs` unless all is well.
pub async fn status(session: &Session, stored: Stored, goal: Goal) -> Result<Summary, Error> {
    let newest = stored.record.revisions.last().cloned();
    match (stored.lock_holder(), &newest) {
        (Some(holder), _) => {
            session.reporter.note(format!("a run is under way, or was killed: the lock is held by {holder}"))
        }
        (None, None) => session.reporter.note(format!("nothing is installed as {}", session.installation.name)),
        (None, Some(it)) if it.state != RevisionState::Succeeded => {
            session.reporter.note(format!("the run of revision {} did not succeed", it.revision))
        }
        _ => {}
    }
    let survey = Survey::take(session, stored, goal, false).await?;
    let inputs = survey.inputs(session, Options { no_hooks: true, ..Options::default() });
    let plan = plan::plan(inputs)?;
    super::log::decisions(&plan);

    let mut rows: BTreeMap<&str, ComponentStatus> = BTreeMap::new();
    for name in inputs.goal.components().map(|component| &component.name) {
        let revision = inputs.record.ledger.changed_in.get(name).copied().unwrap_or_default();
        rows.insert(
            name,
            ComponentStatus {
                component: name.clone(),
                revision,
                objects: 0,
                health: Health::Ready,
                drifted: 0,
                problems: Vec::new(),
            },
        );
    }
    let mut counts = Counts::default();
    let ailments = join_all(plan.steps.iter().map(|step| ailment(session, inputs, step))).await;
    for (step, ailment) in plan.steps.iter().zip(ailments) {
        let Some(row) = rows.get_mut(step.component.as_str()) else { continue };
        let is_drift = step.writes() && !matches!(step.action, Action::Keep { .. });
        row.objects += usize::from(matches!(step.action, Action::Write(_)));
        row.drifted += usize::from(is_drift);
        counts.unchanged += usize::from(matches!(step.action, Action::Write(_)) && !is_drift);
        if let Some((health, reason)) = ailment {
            row.health = row.health.max(health);
            row.problems.push(Problem { object: step.subject_name(), reason });
        }
    }
    for warning in plan.findings.iter().filter(|finding| finding.severity == Severity::Warning) {
        if let Some((component, object)) = warning.component.as_deref().zip(warning.object.clone())
            && let Some(row) = rows.get_mut(component)
        {
            row.problems.push(Problem { object, reason: warning.message.clone() });
        }
    }
    let is_well = newest.is_some() && rows.values().all(|row| row.health <= Health::Unverified && row.drifted == 0);
    rows.into_values().for_each(|row| session.reporter.emit(Event::Component(row)));
    let result = if is_well { Ending::Done } else { Ending::Differs };
    Ok(Summary {
        command: Command::Status,
        result,
        counts,
        revision: newest.map(|it| it.revision),
        ..Summary::default()
    })
}

async fn ailment(session: &Session, inputs: Inputs<'_>, step: &Step) -> Option<(Health, String)> {
    let (key, _) = step.subject()?;
    let live = inputs.live(&key);
    if let Some(cause) = inputs.snapshot.unreadable.get(&key) {
        return Some((Health::Unverified, format!("it cannot be read: {cause}")));
    }
    match &step.action {
        Action::Write(write) if write.change == Change::Create => Some((Health::NotReady, MISSING.into())),
        Action::Wait(Await { wait, own, .. }) if own.is_none() || live.is_some() => {
            let (health, reason) = match inputs.verdict(wait) {
                Verdict::Ready => return None,
                Verdict::Failed(reason) => (Health::Failed, reason),
                Verdict::Waiting(reason)
                    if session.facts.sandbox && (live.is_none() || readiness::needs_operator(&key, &wait.until)) =>
                {
                    return Some((Health::Unverified, format!("{reason}; no operator runs in a sandbox")));
                }
                Verdict::Waiting(_) if wait::awaits_first_pod(session, &key, live.map(AsRef::as_ref)).await => {
                    return None;
                }
                Verdict::Waiting(reason) => (Health::NotReady, reason),
            };
            let trouble = match live.filter(|_| workload::is_workload(&key)) {
                Some(live) => wait::pod_trouble(session, &key, live).await,
                None => None,
            };
            Some((health, trouble.map_or(reason.clone(), |trouble| format!("{reason}: {}", trouble.reason))))
        }
        _ if step.writes() => {
            let paths: Vec<_> =
                preview::differences(session, inputs, step, None).into_iter().map(|field| field.path).collect();
            let reason = step.reason.as_deref().unwrap_or("differs from the record");
            Some((
                Health::Ready,
                if paths.is_empty() { reason.into() } else { format!("{reason}: {}", data::some_of(&paths)) },
            ))
        }
        _ => Some((Health::Ready, step.reason.clone()?)),
    }
}
