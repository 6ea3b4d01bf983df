//! Makes one story of the stages of a run.
//!
//! Each stage has a whole plan of its own, in which most steps are those of the stage before. A step is known again
//! by what it is about. One that has ended is not taken or reported a second time, one that was under way keeps its
//! id, and one that no later plan has ends as superseded. So each id is announced once and finishes once.

use std::collections::{BTreeSet, HashMap};
use std::mem::{Discriminant, discriminant};
use std::sync::Arc;

use tokio::time::Instant;

use crate::model::{
    Counts, CriticalStep, Event, HookPhase, Intent, Outcome, Read, StepInfo, StepNumber, Usage, digest,
};
use crate::plan::{Action, Plan, Step};
use crate::run::Reporter;
use crate::scheduler::{StepId, numbered};

pub struct Timeline {
    reporter: Reporter,
    began: Instant,
    pub counts: Counts,
    /// The components that have a step which failed.
    pub failed: BTreeSet<String>,
    /// Those, and the ones that have a step which was blocked or skipped.
    pub unfinished: BTreeSet<String>,
    pub critical_path: Vec<CriticalStep>,
    /// How many ids have been given out. None before the first stage.
    announced: Option<usize>,
    earlier: HashMap<Identity, (Arc<StepInfo>, Past)>,
}

/// What a step is known again by.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Identity {
    component: String,
    action: Discriminant<Action>,
    subject: String,
    detail: Detail,
    /// How many steps that are alike in all the rest come before it in its plan.
    occurrence: usize,
}

/// What tells apart the steps that have one action and one subject.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Detail {
    None,
    Hook(Option<HookPhase>),
    /// Of its arguments.
    Digest(String),
}

/// What the earlier stages have made of a step.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Past {
    #[default]
    Nothing,
    /// It had work to do, and did not get to its end.
    Unfinished,
    Succeeded,
    Unverified,
    /// Or it was blocked.
    Failed,
}

/// A step as its stage begins.
#[derive(Clone, Default)]
pub struct Entry {
    /// None for a step that is not reported.
    pub info: Option<Arc<StepInfo>>,
    pub past: Past,
}

impl Timeline {
    pub fn new(reporter: &Reporter) -> Self {
        Self {
            reporter: reporter.clone(),
            began: Instant::now(),
            counts: Counts::default(),
            failed: BTreeSet::new(),
            unfinished: BTreeSet::new(),
            critical_path: Vec::new(),
            announced: None,
            earlier: HashMap::new(),
        }
    }

    pub(super) fn count(&mut self, component: &str, outcome: Outcome) {
        self.counts.add(outcome);
        if outcome == Outcome::Failed {
            self.failed.insert(component.to_owned());
        }
        if matches!(outcome, Outcome::Failed | Outcome::Blocked | Outcome::Skipped) {
            self.unfinished.insert(component.to_owned());
        }
    }

    pub fn emit(&self, info: &Arc<StepInfo>, event: impl FnOnce(Arc<StepInfo>, u64) -> Event) {
        self.reporter.emit(event(info.clone(), self.began.elapsed().as_millis() as u64));
    }

    /// Announces the steps of `plan` that are new.
    pub(super) fn begin_stage(&mut self, plan: &Plan) -> Vec<Entry> {
        let mut entries = self.recognise(plan);
        let (mask, first_id, mut steps) = (self.reporter.mask(), self.announced.unwrap_or(0), Vec::new());
        for (step, entry) in plan.steps.iter().zip(&mut entries) {
            if let Some(action) = step.verb()
                && entry.info.is_none()
                && entry.past == Past::Nothing
            {
                let (id, component) = (StepNumber(first_id + steps.len()), step.component.clone());
                let info = Arc::new(StepInfo { id, component, action, object: mask.text(&step.subject_name()) });
                steps.push(info.clone());
                entry.info = Some(info);
            }
        }
        let is_first = self.announced.replace(first_id + steps.len()).is_none();
        self.reporter.emit(if is_first { Event::Plan { steps } } else { Event::Stage { steps } });
        self.end_unfinished(Outcome::Superseded);
        entries
    }

    /// Takes the unfinished steps that go on in `plan` out of `earlier`.
    fn recognise(&mut self, plan: &Plan) -> Vec<Entry> {
        let mut entries = vec![Entry::default(); plan.steps.len()];
        if self.earlier.is_empty() {
            return entries;
        }
        let identities = identities(plan);
        let past_of = |id: StepId| self.earlier.get(&identities[id]).map_or(Past::Nothing, |(_, past)| *past);
        let writes_anew = |id: StepId| match past_of(id) {
            Past::Succeeded => plan.steps[id].writes() && !is_hook(&plan.steps[id]),
            Past::Nothing | Past::Unfinished => plan.steps[id].writes(),
            Past::Unverified | Past::Failed => false,
        };
        let follows_write = plan.graph.follows(writes_anew);
        let is_due_again: Vec<bool> = numbered(&plan.steps)
            .map(|(id, step)| {
                writes_anew(id)
                    || has_value_to_give(step)
                    || (follows_write[id] && matches!(step.action, Action::Wait(_)))
            })
            .collect();
        for (id, step) in numbered(&plan.steps) {
            let Some((info, past)) = self.earlier.get(&identities[id]).cloned() else { continue };
            match past {
                Past::Succeeded if is_due_again[id] => {}
                Past::Succeeded | Past::Unverified | Past::Failed => entries[id].past = past,
                Past::Nothing | Past::Unfinished if step.verb() == Some(info.action) => {
                    self.earlier.remove(&identities[id]);
                    entries[id] = Entry { info: Some(info), past };
                }
                Past::Nothing | Past::Unfinished => {}
            }
        }
        entries
    }

    /// Remembers what has become of the steps of `plan`, for the stage that follows.
    pub(super) fn end_stage(&mut self, plan: &Plan, entries: Vec<Entry>) {
        for (identity, Entry { info, past }) in identities(plan).into_iter().zip(entries) {
            self.earlier.extend(info.map(|info| (identity, (info, past))));
        }
    }

    /// Reports the end of the steps that earlier stages have left unfinished, and that no stage takes up.
    pub fn end_unfinished(&mut self, outcome: Outcome) {
        let unfinished = self.earlier.extract_if(|_, (_, past)| matches!(past, Past::Nothing | Past::Unfinished));
        let mut infos: Vec<_> = unfinished.map(|(_, (info, _))| info).collect();
        infos.sort_by_key(|info| info.id);
        for info in infos {
            self.emit(&info, |step, at_ms| Event::Finished {
                step,
                outcome,
                reason: None,
                help: None,
                diagnosis: None,
                at_ms,
            });
        }
    }
}

/// An optional read that nothing used has ended without being asked, and a later render may want its answer.
fn has_value_to_give(step: &Step) -> bool {
    let Action::Read { read: Read::Objects(lookup), is_due: true, .. } = &step.action else { return false };
    matches!(*lookup.usage, Usage::Awaited | Usage::Assumed(_))
}

/// A hook that is still running looks to the next plan like one that is due.
fn is_hook(step: &Step) -> bool {
    matches!(&step.action, Action::Write(write) if write.desired.object.hook.is_some())
}

fn identities(plan: &Plan) -> Vec<Identity> {
    let mut seen: HashMap<Identity, usize> = HashMap::new();
    let mut identities = Vec::new();
    for step in &plan.steps {
        let detail = match &step.action {
            Action::Write(write) => Detail::Hook(write.desired.object.hook_phase()),
            Action::Cleanup(hook) => Detail::Hook(hook.hook_phase()),
            Action::Wait(waiting) => {
                let own_phase = waiting.own.as_ref().and_then(|(own, _)| own.hook_phase());
                Detail::Digest(digest(&(&waiting.wait, waiting.own.is_some(), own_phase)))
            }
            Action::Edit { edit, .. } => Detail::Digest(digest(edit)),
            Action::Read { task, read, .. } => Detail::Digest(digest(&(task, Intent::Read(read.clone())))),
            _ => Detail::None,
        };
        let (component, action) = (step.component.clone(), discriminant(&step.action));
        let first = Identity { component, action, subject: step.subject_name(), detail, occurrence: 0 };
        let count = seen.entry(first.clone()).or_default();
        identities.push(Identity { occurrence: *count, ..first });
        *count += 1;
    }
    identities
}
