//! Health and drift: a plan for what is already recorded, read as a report.

use std::collections::BTreeMap;

use futures::{FutureExt, StreamExt, stream};
use serde_json::Value;

use super::diagnose::{self, Case, Depth, Diagnoser, Explanation, Subject};
use super::execute::ready;
use super::execute::related::has_no_stand_in;
use super::planning::Survey;
use super::{Error, Session, assess, preview};
use crate::kube::readiness::{self, Verdict};
use crate::kube::related;
use crate::model::{
    Command, ComponentStatus, Counts, Ending, Event, Health, Operation, Problem, RevisionState, Severity, Summary,
    Until, Wait,
};
use crate::plan::{self, Action, Await, Change, Goal, Inputs, Options, Plan, Reason, Step};
use crate::policy::data;
use crate::record::Stored;

/// A diagnosis has a time limit, which it must not spend in a queue behind the others.
const MOST_AT_ONCE: usize = 16;

/// The result is `Differs` unless all is well.
pub async fn status(session: &Session, stored: Stored, goal: Goal) -> Result<Summary, Error> {
    let newest = stored.record.revisions.last().cloned();
    match (stored.lock_holder(), &newest) {
        (Some(holder), _) => {
            session.reporter.note(format!("a run is under way, or was killed: the lock is held by {holder}"))
        }
        (None, None) => session.reporter.note(format!("nothing is installed as {}", session.installation.name)),
        (None, Some(newest)) if newest.state != RevisionState::Succeeded => {
            session.reporter.note(format!("the run of revision {} did not succeed", newest.revision))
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
                version: inputs.record.current.component(name).and_then(|component| component.source_version.clone()),
                objects: 0,
                health: Health::Ready,
                drifted: 0,
                problems: Vec::new(),
            },
        );
    }
    let mut counts = Counts::default();
    let assessor = Assessor { session, inputs, plan: &plan, diagnoser: Diagnoser::default() };
    let assessments: Vec<_> = plan.steps.iter().map(|step| assessor.assess(step).boxed()).collect();
    let assessments: Vec<_> = stream::iter(assessments).buffered(MOST_AT_ONCE).collect().await;
    for (step, assessment) in plan.steps.iter().zip(assessments) {
        let Some(row) = rows.get_mut(step.component.as_str()) else { continue };
        let is_drift = (step.writes() && !matches!(step.action, Action::Keep { .. } | Action::Wait(_)))
            || step.reasons.contains(&Reason::Returned);
        row.objects += usize::from(matches!(step.action, Action::Write(_)));
        row.drifted += usize::from(is_drift);
        counts.unchanged += usize::from(matches!(step.action, Action::Write(_)) && !is_drift);
        if let Some(assessment) = assessment {
            row.health = row.health.max(assessment.health);
            row.problems.push(assessment.into_problem(step));
        }
    }
    for warning in plan.findings.iter().filter(|finding| finding.severity == Severity::Warning) {
        if let Some((component, object)) = warning.component.as_deref().zip(warning.object.clone())
            && let Some(row) = rows.get_mut(component)
        {
            row.problems.push(Problem { object, reason: warning.message.clone(), help: None, diagnosis: None });
        }
    }
    let is_well = newest.is_some() && rows.values().all(|row| row.health <= Health::Unverified && row.drifted == 0);
    rows.into_values().for_each(|row| session.reporter.emit(Event::Component(row)));
    let result = if is_well { Ending::Done } else { Ending::Differs };
    Ok(Summary {
        command: Command::Status,
        result,
        counts,
        revision: newest.map(|newest| newest.revision),
        ..Summary::default()
    })
}

/// What there is to say of one step's object.
struct Assessment {
    health: Health,
    reason: String,
    explanation: Option<Explanation>,
}

impl Assessment {
    fn new(health: Health, reason: impl Into<String>) -> Self {
        Self { health, reason: reason.into(), explanation: None }
    }

    fn into_problem(self, step: &Step) -> Problem {
        let object = step.subject_name();
        let Some(explanation) = self.explanation else {
            return Problem { object, reason: self.reason, help: None, diagnosis: None };
        };
        let reason = explanation.after(&self.reason);
        Problem { object, reason, help: Some(explanation.help), diagnosis: Some(explanation.diagnosis) }
    }
}

struct Assessor<'a> {
    session: &'a Session,
    inputs: Inputs<'a>,
    plan: &'a Plan,
    diagnoser: Diagnoser,
}

impl Assessor<'_> {
    async fn assess(&self, step: &Step) -> Option<Assessment> {
        let Some((key, _)) = step.subject() else {
            let (health, reason) = match &step.action {
                Action::Read { read, .. } => assess::read(self.session, read).await?,
                Action::Operate { task, operation: Operation::Program(program), .. } => {
                    assess::program(self.session, &self.inputs.record.ledger, &step.component, task, program)?
                }
                _ => return None,
            };
            return Some(Assessment::new(health, reason));
        };
        if let Some(cause) = self.inputs.snapshot.unreadable.get(&key) {
            return Some(Assessment::new(Health::Unverified, format!("it cannot be read: {cause}")));
        }
        match &step.action {
            Action::Write(write) if write.change == Change::Create => {
                Some(Assessment::new(Health::NotReady, Reason::Missing.to_string()))
            }
            Action::Wait(awaited) if awaited.own.is_none() || self.inputs.live(&key).is_some() => {
                self.readiness(step, awaited).await
            }
            _ if step.writes() => Some(self.drift(step)),
            _ => Some(Assessment::new(Health::Ready, step.reason()?)),
        }
    }

    fn drift(&self, step: &Step) -> Assessment {
        let differences = preview::differences(self.session, self.inputs, step, None);
        let paths: Vec<_> = differences.into_iter().map(|field| field.path).collect();
        let mut reason = step.reason().unwrap_or_else(|| "differs from the record".into());
        if !paths.is_empty() {
            reason = format!("{reason}: {}", data::some_of(&paths));
        }
        Assessment::new(Health::Ready, reason)
    }

    fn by_related(&self, wait: &Wait, live: &Value) -> Option<Assessment> {
        let found = &self.inputs.snapshot.related;
        if let Some(cause) = related::unreadable(&wait.key, live, found) {
            return Some(Assessment::new(Health::Unverified, cause));
        }
        Some(match self.inputs.verdict(wait) {
            Verdict::Ready => Assessment::new(Health::Ready, related::operator(live, found).waiting_upgrade()?),
            Verdict::Waiting(reason) => Assessment::new(Health::NotReady, reason),
            Verdict::Failed(reason) => Assessment::new(Health::Failed, reason),
        })
    }

    async fn readiness(&self, step: &Step, Await { wait, .. }: &Await) -> Option<Assessment> {
        let (session, key) = (self.session, &wait.key);
        let live = self.inputs.live(key).map(AsRef::as_ref);
        if let Some(live) = live
            && related::applies(wait)
            && !has_no_stand_in(&session.facts)
        {
            return self.by_related(wait, live);
        }
        let (health, reason) = match self.inputs.verdict(wait) {
            Verdict::Ready => return None,
            Verdict::Failed(reason) => (Health::Failed, reason),
            Verdict::Waiting(reason) => (Health::NotReady, reason),
        };
        if health == Health::NotReady {
            if session.facts.sandbox && (live.is_none() || readiness::needs_operator(key, &wait.until)) {
                return Some(Assessment::new(Health::Unverified, format!("{reason}; no operator runs in a sandbox")));
            }
            if ready::awaits_first_pod(session, key, live).await {
                return None;
            }
            if let (Some(live), Until::Ready) = (live, &wait.until) {
                let nodes = self.diagnoser.excused_nodes(session, key, live).await;
                if !nodes.is_empty() {
                    return Some(Assessment::new(Health::Ready, format!("ready {}", diagnose::but_for(&nodes))));
                }
            }
        }
        let case =
            Case { session, plan: self.plan, component: &step.component, subject: Subject::Object { key, live } };
        Some(Assessment { health, reason, explanation: self.diagnoser.explain(case, Depth::Final).await })
    }
}
