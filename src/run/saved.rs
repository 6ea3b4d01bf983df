//! Saves a checked plan, and holds a run to one that was saved. [`crate::plan::saved`] decides.

use std::collections::HashSet;

use super::job::Job;
use super::{Session, preview};
use crate::model::{
    ClusterIdentity, ClusterPlan, Fields, Finding, Fingerprint, Fingerprints, Key, PinnedComponent, Record, SavedCall,
    SavedChange, SavedRun, Severity, Target, Verb,
};
use crate::plan::saved::{self, Declared, PlanKey, Progress};
use crate::plan::{Inputs, Plan, Reason, Step};
use crate::secret::mask::Mask;

/// What a plan needs in order to be saved.
pub struct Pinning {
    pub cluster: Option<String>,
    pub identity: ClusterIdentity,
    pub key: Option<PlanKey>,
    /// The goal's target and a second render of it, which together show what is random.
    pub renders: [Target; 2],
    pub fingerprints: Fingerprints,
}

pub fn pin(session: &Session, inputs: Inputs, plan: &Plan, pinning: Pinning) -> ClusterPlan {
    let Pinning { cluster, identity, key, renders, fingerprints } = pinning;
    let id = format!("{:032x}", fastrand::u128(..));
    let key = key.map(|key| key.for_plan(&id));
    let changes = changes(session, inputs, plan, key.as_ref());
    let written: HashSet<&str> = changes.iter().map(|change| change.object.as_str()).collect();
    let selected = &inputs.goal.selected;
    let [first, second] = renders.each_ref().map(|target| Declared::new(target, selected));
    let declared = Declared::new(inputs.goal.revision(), selected);
    let mut components = declared.pin([&first, &second], &written, &session.reporter.mask(), key.as_ref());
    for component in components.iter_mut().filter(|component| !component.deferred.is_empty()) {
        let Some(inputs) = fingerprints.get(&component.name) else { continue };
        component.fingerprint = Some(inputs.digest.clone());
        component.keyed_fingerprint = key.as_ref().map(|key| key.digest(&*inputs.withheld));
    }
    ClusterPlan { id, cluster, identity, installation: session.installation.id.clone(), changes, components }
}

/// Refuses a plan that is not the one that the job has had approved. Each stage of a run is checked.
pub fn check(session: &Session, inputs: Inputs, plan: &mut Plan, job: &Job) {
    let Some(approval) = job.ask.approval() else { return };
    let approved = &approval.plan;
    let key = approval.key.as_ref().map(|key| key.for_plan(&approved.id));
    let declared = Declared::new(inputs.goal.revision(), &inputs.goal.selected);
    let (mut differences, renamed) = declared.compare(&approved.components, &session.reporter.mask(), key.as_ref());
    for pinned in &approved.components {
        if let Some(mismatch) = changed_inputs(pinned, approval.fingerprints.get(&pinned.name), key.as_ref()) {
            differences.push(saved::Difference { component: pinned.name.clone(), object: None, mismatch });
        }
    }

    let mut now = changes(session, inputs, plan, key.as_ref());
    for change in &mut now {
        if let Some(name) = renamed.get(&change.object) {
            change.object.clone_from(name);
        }
    }
    let open = declared.left_open(&approved.components);
    let is_foreseen = |change: &SavedChange| !open.contains(&(change.component.clone(), change.object.clone()));
    now.retain(is_foreseen);
    let then: Vec<SavedChange> = approved.changes.iter().filter(|change| is_foreseen(change)).cloned().collect();
    let of_steps = saved::compare_changes(&then, &now, progress(inputs.record, approved));
    // An object that is declared differently has other steps too, which are worth telling only for their fields.
    let explained: HashSet<Option<String>> = differences.iter().map(|difference| difference.object.clone()).collect();
    differences.extend(of_steps.into_iter().filter(|difference| {
        !explained.contains(&difference.object)
            || matches!(&difference.mismatch, saved::Mismatch::Unplanned(_, fields) if !fields.is_empty())
    }));

    let refusal = |difference: saved::Difference| Finding {
        severity: Severity::Refused,
        component: Some(difference.component),
        object: difference.object,
        message: difference.mismatch.to_string(),
        help: Some("this is not the saved plan: make a new one with `fitout plan --out`, and review it".into()),
    };
    plan.findings.extend(differences.into_iter().map(refusal));
}

/// For a component with deferred tasks, of which nothing else is pinned.
fn changed_inputs(
    pinned: &PinnedComponent,
    now: Option<&Fingerprint>,
    key: Option<&PlanKey>,
) -> Option<saved::Mismatch> {
    let then = pinned.fingerprint.as_ref()?;
    let Some(now) = now.filter(|now| now.digest == *then) else { return Some(saved::Mismatch::Inputs) };
    let is_changed = *pinned.keyed_fingerprint.as_ref()? != key?.digest(&*now.withheld);
    is_changed.then_some(saved::Mismatch::Secret)
}

fn progress(record: &Record, approved: &ClusterPlan) -> Progress {
    match record.revisions.last().and_then(|newest| newest.saved_run.as_ref()) {
        Some(SavedRun { plan, is_finished: true }) if *plan == approved.id => Progress::Finished,
        Some(SavedRun { plan, .. }) if *plan == approved.id => Progress::Begun,
        _ => Progress::NotBegun,
    }
}

/// The fields are fitout's own reckoning and not a dry run's, which the two commands' accounts may not both get.
fn changes(session: &Session, inputs: Inputs, plan: &Plan, key: Option<&PlanKey>) -> Vec<SavedChange> {
    let mask = session.reporter.mask();
    let home = Key::namespace(&session.installation.record_namespace);
    let change = |step: &Step| {
        let action = step.verb()?;
        let subject = step.subject().map(|(subject, _)| subject);
        // A run makes the record's namespace before it can record that it has begun.
        if subject.as_ref() == Some(&home) && matches!(action, Verb::Create | Verb::Adopt) {
            return None;
        }
        let live = subject.as_ref().and_then(|subject| inputs.live(subject));
        let live_secret = if subject.as_ref().is_some_and(Key::is_secret) { live } else { None };
        let mut fields = preview::differences(session, inputs, step, None);
        for field in &mut fields {
            for value in field.before.iter_mut().chain(&mut field.after) {
                saved::hide_digests(&field.path, value);
            }
        }
        Some(SavedChange {
            component: step.component.clone(),
            action,
            object: mask.text(&step.subject_name()),
            reason: step.reason().map(|reason| mask.text(&reason)),
            call: step.reasons.iter().find_map(|reason| call(reason, &mask)),
            fields,
            uid: live.map(|live| live.uid().to_owned()),
            keyed_digest: key.zip(live_secret).map(|(key, live)| key.digest(&live["data"])),
        })
    };
    plan.steps.iter().filter(|step| step.writes()).filter_map(change).collect()
}

fn call(reason: &Reason, mask: &Mask) -> Option<SavedCall> {
    let Reason::Runs { command, pods } = reason else { return None };
    let command = command.iter().map(|word| mask.text(word)).collect();
    Some(SavedCall { command, pods: pods.as_deref().map(|pods| mask.text(pods)) })
}
