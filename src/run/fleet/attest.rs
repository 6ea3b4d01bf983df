//! Keeps a cluster's attestation true while a run changes the cluster.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::client::ApiError;
use crate::kube::readiness;
use crate::model::{
    Attestation, Attested, CORE, Command, Component, Finding, Fingerprints, Intent, Object, Record, RevisionState,
    Severity, Target, Until, Watched,
};
use crate::plan::permissions::{self, Permission};
use crate::plan::{Action, Goal, Inputs, Options, Plan};
use crate::record::Journal;
use crate::run::job::Job;
use crate::run::preflight::access;
use crate::run::rollout::{Changing, Rollout};
use crate::run::session::Session;

/// It sends no request for an installation that no fleet has touched.
pub struct Attester<'a> {
    session: &'a Session,
    /// Only an install of a fleet attests to anything. Any other run only withdraws.
    rollout: Option<&'a Rollout>,
    /// As the cluster has it.
    stored: Option<Attestation>,
    options: Options,
}

/// What a fleet's install has to say of the components that it acts on.
pub(super) struct Claim {
    pub fingerprints: Fingerprints,
    pub state: RevisionState,
    pub time: Timestamp,
    /// No operator runs there, so what only an operator makes ready is not watched.
    pub sandbox: bool,
    pub options: Options,
}

impl<'a> Attester<'a> {
    /// The last of preflight: adds a refusal to `plan` if the account could not keep the attestation.
    pub async fn prepare(session: &'a Session, job: &Job, record: &Record, plan: &mut Plan) -> Result<Self, ApiError> {
        let rollout = if job.command == Command::Install { session.rollout.as_deref() } else { None };
        let mut attester = Self { session, rollout, stored: None, options: job.options };
        if rollout.is_none() && !record.ledger.is_attested {
            return Ok(attester);
        }
        match session.store().attestation().await {
            Ok(stored) => attester.stored = stored,
            Err(error) if error.is_forbidden() => {
                plan.findings.push(attester.refusal());
                return Ok(attester);
            }
            Err(error) => return Err(error),
        }
        let may_be_written = rollout.is_some() || attester.stored.is_some();
        if may_be_written && plan.writes() && !attester.may_write().await? {
            plan.findings.push(attester.refusal());
        }
        Ok(attester)
    }

    fn permissions(&self) -> BTreeSet<Permission> {
        let key = self.session.store().attestation_key();
        let by_name = ["get", "update", "delete"].map(|verb| (verb, key.name.as_str()));
        let verbs = by_name.into_iter().chain([("create", "")]);
        verbs.map(|(verb, name)| Permission::new(verb, CORE, "configmaps", &key.namespace, name)).collect()
    }

    async fn may_write(&self) -> Result<bool, ApiError> {
        if access::may_do_anything(self.session).await? {
            return Ok(true);
        }
        for permission in self.permissions() {
            if !self.session.client.may(permission.review()).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn refusal(&self) -> Finding {
        let roles = permissions::roles(&self.permissions(), &self.session.installation);
        Finding {
            severity: Severity::Refused,
            component: None,
            object: Some(self.session.store().attestation_key().to_string()),
            message: "this account lacks permissions on it, and it tells the fleet what is installed here".into(),
            help: Some(format!("have an administrator create this, and bind it to the account:\n{}", roles.trim_end())),
        }
    }

    /// Whether the fleet lets the plan go ahead.
    pub async fn is_admitted(&self, inputs: Inputs<'_>, plan: &Plan) -> bool {
        let Some(rollout) = self.rollout else { return true };
        let Inputs { goal, record, .. } = inputs;
        let written = plan.steps.iter().filter(|step| step.writes()).map(|step| &step.component);
        let revised =
            goal.selected.iter().filter(|name| record.current.component(name) != goal.revision().component(name));
        let deletions = plan.steps.iter().filter(|step| matches!(step.action, Action::Delete(_)));
        let pruned = deletions.map(|step| step.component.clone()).collect();
        rollout.admission.admits(Changing { all: written.chain(revised).cloned().collect(), pruned }).await
    }

    /// Notes in the record that later runs have an attestation to keep. Returns whether there is something to write,
    /// even if the run changes no object.
    pub fn enrol(&self, record: &mut Record, goal: &Goal) -> bool {
        if self.rollout.is_none() {
            return false;
        }
        let was_enrolled = std::mem::replace(&mut record.ledger.is_attested, true);
        !was_enrolled || self.wanted(record, goal, RevisionState::Succeeded) != self.stored
    }

    /// Brings the attestation in line with `record`: as `Pending` before the run's first write, and again at its end.
    pub async fn update(
        &mut self,
        journal: &Journal,
        record: &Record,
        goal: &Goal,
        state: RevisionState,
    ) -> Result<(), ApiError> {
        let wanted = self.wanted(record, goal, state);
        let store = self.session.store();
        match &wanted {
            _ if wanted == self.stored => {}
            Some(attestation) => store.attest(&journal.client(), attestation).await?,
            None => store.remove_attestation(&journal.client()).await?,
        }
        self.stored = wanted;
        Ok(())
    }

    fn wanted(&self, record: &Record, goal: &Goal, state: RevisionState) -> Option<Attestation> {
        if record.revisions.is_empty() && self.rollout.is_none() {
            return None;
        }
        let mut attestation = self.stored.clone();
        if let Some(attestation) = &mut attestation {
            withdraw(attestation, record, goal.revision());
        }
        let Some(rollout) = self.rollout else { return attestation };
        let mut attestation = Attestation { cluster: rollout.cluster.clone(), ..attestation.unwrap_or_default() };
        let mut fingerprints = rollout.fingerprints.clone();
        let is_absent = |name: &str| {
            record.current.component(name).is_none() && !record.ledger.components().any(|owner| owner == name)
        };
        fingerprints.retain(|name, inputs| goal.selected.contains(name) || (inputs.is_gone && is_absent(name)));
        // Only now that it has landed in a Secret is a value known to be one. Its digest could be guessed from.
        let mask = self.session.reporter.mask();
        for fingerprint in fingerprints.values_mut() {
            fingerprint.environment.retain(|name, _| std::env::var(name).is_ok_and(|value| mask.text(&value) == value));
        }
        let claim = Claim {
            fingerprints,
            state,
            time: Timestamp::now(),
            sandbox: self.session.facts.sandbox,
            options: self.options,
        };
        add(&mut attestation, record, claim);
        Some(attestation)
    }
}

/// Drops the components that a later revision has changed, and those that are not to stay.
pub(super) fn withdraw(attestation: &mut Attestation, record: &Record, goal: &Target) {
    attestation.components.retain(|name, attested| {
        changed_in(record, name) == attested.revision && goal.component(name).is_none() == attested.inputs.is_gone
    });
}

/// Zero for a component that is not installed.
fn changed_in(record: &Record, component: &str) -> u64 {
    record.ledger.changed_in.get(component).copied().unwrap_or(0)
}

/// A component that has succeeded as it is keeps that, and its time: to mend its drift starts no new soak.
pub(super) fn add(attestation: &mut Attestation, record: &Record, claim: Claim) {
    for (name, inputs) in claim.fingerprints {
        let revision = changed_in(record, &name);
        let earlier = attestation.components.get(&name).filter(|earlier| earlier.state == RevisionState::Succeeded);
        if earlier.is_some() && claim.state != RevisionState::Succeeded {
            continue;
        }
        let since = earlier.map_or(claim.time, |earlier| earlier.since);
        let component = record.current.component(&name);
        let watched = component.map(|component| watched(component, claim.sandbox)).unwrap_or_default();
        let is_pruned = claim.options.prune || earlier.is_some_and(|earlier| !earlier.has_leftovers);
        let has_leftovers = !is_pruned && component.is_some_and(|component| has_leftovers(component, record));
        let is_untried = claim.options.no_wait && earlier.is_none() && component.is_some_and(has_unwatched_wait);
        let state =
            if is_untried && claim.state == RevisionState::Succeeded { RevisionState::Pending } else { claim.state };
        attestation.components.insert(name, Attested { inputs, revision, state, since, has_leftovers, watched });
    }
}

fn has_leftovers(component: &Component, record: &Record) -> bool {
    let declared: BTreeSet<_> = component.objects().map(Object::key).collect();
    record.ledger.objects.iter().any(|(key, receipt)| receipt.component == component.name && !declared.contains(key))
}

/// Whether `--no-wait` may have skipped something that those who need the cluster cannot see for themselves.
fn has_unwatched_wait(component: &Component) -> bool {
    component.intents().any(|intent| match intent {
        Intent::Wait(wait) => wait.until != Until::Ready || wait.fail_when.is_some(),
        intent => matches!(intent, Intent::Read(_)),
    })
}

fn watched(component: &Component, sandbox: bool) -> Vec<Watched> {
    let mut all = BTreeSet::new();
    for intent in component.intents() {
        let (api_version, key, until) = match intent {
            Intent::Object(object)
                if object.hook.is_none()
                    && let Some(until) = readiness::goal(object) =>
            {
                (object.api_version(), object.key(), until)
            }
            // Such as the workload that an operator makes.
            Intent::Wait(wait) if wait.until == Until::Ready && !sandbox => {
                (wait.api_version.as_str(), wait.key.clone(), Until::Ready)
            }
            _ => continue,
        };
        // A CRD stays established, and a claim's trouble shows in the pods that mount it.
        let says_nothing = key.is_crd() || key.is(CORE, "PersistentVolumeClaim");
        if !(says_nothing || (sandbox && readiness::needs_operator(&key, &until))) {
            all.insert(Watched::new(api_version, key));
        }
    }
    all.into_iter().collect()
}
