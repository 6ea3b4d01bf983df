//! Holds each manifest that a run will write to the schema of its kind.
//!
//! What must not be sent is trimmed from the goal itself, so the plan, the dry runs, the record, `status` and
//! `rollback` all see the one manifest that the server gets. A trimmed object carries a digest of its declared form,
//! by which [`recall`] knows it again without a schema. That holds only for a run that changes nothing: any other
//! judges it afresh, since the cluster may have learnt the field.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use futures::future::join_all;

use super::locate::Locator;
use super::schemas::{Schemas, Source};
use crate::client::ApiError;
use crate::kube::schema::{self, Fault, Problem};
use crate::kube::{crd, known_apis};
use crate::model::{
    Facts, Fields, Finding, Intent, Key, Ledger, Object, Resource, Severity, Target, UnknownFields, digest,
};
use crate::plan::{Action, Change, Declarations, Goal, Inputs, Plan, Step, Write, finding};
use crate::run::Session;
use crate::scheduler::{StepId, numbered};

/// How many faults of one object are listed. More than that have one cause, such as the wrong kind.
const MOST_FAULTS: usize = 10;

/// Puts back the trimmed objects of the `current` revision, if that is all in which the goal differs from it.
pub fn recall(goal: &mut Goal, current: &Target) {
    let trimmed = Trimmed::among(current.objects());
    if trimmed.is_empty() {
        return;
    }
    let mut recalled = goal.target.clone();
    trimmed.put_into(&mut recalled);
    if recalled == *current {
        goal.target = recalled;
        return;
    }
    // Two declarations of one object must stay equal, though only one of them was rendered again.
    let carried = current.components.iter().filter(|component| !goal.selected.contains(&component.name));
    Trimmed::among(carried.flat_map(|component| component.objects())).put_into(&mut goal.target);
}

/// Fetches the schemas that [`check`] is likely to need, so that it adds no round trip of its own.
pub async fn prefetch(session: &Session, schemas: &Schemas, goal: &Goal, current: &Target) {
    let recorded: HashSet<_> = current.objects().map(|object| Arc::as_ptr(&object.manifest)).collect();
    let objects = || goal.components().flat_map(|component| component.objects());
    // A goal shares each unchanged manifest with the record.
    let changed = objects().filter(|object| !recorded.contains(&Arc::as_ptr(&object.manifest)));
    let mut kinds: HashSet<Kind> = changed.map(kind_of).collect();
    if kinds.is_empty() || goal.revision() == current {
        return;
    }
    let own: Vec<Resource> =
        objects().filter(|object| object.key().is_crd()).flat_map(|object| crd::resources(&object.manifest)).collect();
    kinds.retain(|(api_version, kind)| !own.iter().any(|own| own.kind == *kind && own.api_version() == *api_version));
    fetch(session, schemas, kinds).await;
}

/// What the schemas say of a plan.
#[derive(Default)]
pub struct Conformity {
    pub findings: Vec<Finding>,
    /// The objects whose faults stand and are reported, so that a dry run would only repeat them.
    pub faulty: HashSet<Key>,
    pub trimmed: Trimmed,
}

pub async fn check(
    session: &Session,
    schemas: &Schemas,
    inputs: Inputs<'_>,
    plan: &Plan,
) -> Result<Conformity, ApiError> {
    let writes: Vec<_> = new_manifests(inputs, plan).collect();
    let mut conformity = Conformity::default();
    if writes.is_empty() {
        return Ok(conformity);
    }
    let own = own_schemas(plan);
    let kinds = writes.iter().map(|(_, _, object)| kind_of(object));
    let foreign = kinds.filter(|(api_version, kind)| !own.contains_key(&((*api_version).into(), (*kind).into())));
    let fetched = fetch(session, schemas, foreign.collect()).await;

    let earlier = Trimmed::among(inputs.record.current.objects());
    let (mut locator, mut unchecked) = (Locator::default(), BTreeSet::new());
    let revision = Declarations::of(inputs.goal.revision()).ok();
    for (index, step, written) in writes {
        // The two differ where patches are folded into a manifest. It is the declared one that is recorded.
        let declaration = revision.as_ref().and_then(|revision| revision.get(written));
        let object = declaration.map_or(written, |declaration| declaration.object);
        let (api_version, kind) = kind_of(object);
        let source = match (own.get(&(api_version.into(), kind.into())), fetched.get(&(api_version, kind))) {
            (Some(source), _) | (None, Some(Ok(source))) => Ok(source),
            (None, Some(Err(error))) if error.is_fatal() => return Err(error.clone()),
            (None, Some(Err(error))) => Err(error.to_string()),
            // The plan has reported that the kind is not served.
            (None, None) => continue,
        };
        let schema =
            source.and_then(|source| source.schema(api_version, kind).ok_or("the server publishes none".into()));
        match schema {
            Ok(schema) => {
                let mut verdict = Verdict::of(object, schema.check(&object.manifest), inputs.facts);
                if written.manifest != object.manifest {
                    verdict.add_patched(schema.check(&written.manifest));
                }
                conformity.add(step, object, verdict, plan.pending.schemas.contains(&index), &mut locator);
            }
            Err(cause) => {
                conformity.trimmed.extend(earlier.of(object).cloned());
                unchecked.insert((cause, kind));
            }
        }
    }
    conformity.findings.extend(unchecked.into_iter().map(|(cause, kind)| Finding {
        severity: Severity::Unverified,
        component: None,
        object: Some(kind.to_owned()),
        message: format!("its fields could not be checked against a schema: {cause}"),
        help: None,
    }));
    Ok(conformity)
}

impl Conformity {
    fn add(&mut self, step: &Step, object: &Object, verdict: Verdict, may_change: bool, locator: &mut Locator) {
        let mut report = |severity, faults: &[Fault], outcome: &str| {
            for fault in faults.iter().take(MOST_FAULTS) {
                let message = format!("{}{outcome}", describe(object, fault, locator));
                self.findings.push(finding(severity, step, message, Some(fault.help())));
            }
        };
        if may_change && !verdict.fits() {
            let faults = [verdict.refused, verdict.dropped].concat();
            report(Severity::Warning, &faults, ", unless an operator that this run starts changes its CRD");
            self.faulty.insert(object.key());
        } else if !verdict.refused.is_empty() {
            report(Severity::Refused, &verdict.refused, "");
            self.faulty.insert(object.key());
        } else {
            report(Severity::Warning, &verdict.dropped, " is dropped");
            self.trimmed.extend(verdict.trimmed);
        }
    }
}

/// A fault, after the place of its field.
pub fn describe(object: &Object, fault: &Fault, locator: &mut Locator) -> String {
    match locator.place(object, &fault.path) {
        Some(place) => format!("{place}: {fault}"),
        None => fault.to_string(),
    }
}

/// What is to be done about an object's faults.
#[derive(Default)]
pub struct Verdict {
    pub refused: Vec<Fault>,
    /// Those that are trimmed and that the user should hear of.
    pub dropped: Vec<Fault>,
    /// The object to write, if it is not the one declared.
    pub trimmed: Option<Object>,
}

impl Verdict {
    pub fn of(object: &Object, faults: Vec<Fault>, facts: &Facts) -> Self {
        let (mut verdict, mut removed) = (Self::default(), Vec::new());
        for fault in faults {
            match fault.problem {
                Problem::Redundant => removed.push(fault),
                Problem::Unknown(_) if object.unknown_fields == UnknownFields::Drop => {
                    verdict.dropped.push(fault.clone());
                    removed.push(fault);
                }
                Problem::SameKeys { .. } if !facts.applies_server_side() => {}
                // A sandbox has nothing to lose, and is there to show what a CRD's own validation says.
                Problem::WrongType { .. } if facts.sandbox && !known_apis::is_built_in(&object.key().group) => {}
                _ => verdict.refused.push(fault),
            }
        }
        if !removed.is_empty() {
            verdict.trimmed = Some(Object {
                manifest: Arc::new(schema::without(&object.manifest, &removed)),
                trimmed_from: Some(declared_digest(object)),
                ..object.clone()
            });
        }
        verdict
    }

    /// Refuses the unknown fields that only a patch gives the object, whatever its source.
    fn add_patched(&mut self, faults: Vec<Fault>) {
        for fault in faults {
            let is_known = self.refused.iter().chain(&self.dropped).any(|known| known.path == fault.path);
            if matches!(fault.problem, Problem::Unknown(_)) && !is_known {
                self.refused.push(fault);
            }
        }
    }

    /// Whether all that the manifest says will be written.
    pub fn fits(&self) -> bool {
        self.refused.is_empty() && self.dropped.is_empty()
    }
}

fn declared_digest(object: &Object) -> String {
    object.trimmed_from.clone().unwrap_or_else(|| digest(&object.manifest))
}

/// Trimmed objects. Hooks can give one key several manifests.
#[derive(Default)]
pub struct Trimmed(HashMap<Key, Vec<Object>>);

impl Trimmed {
    pub fn among<'a>(objects: impl Iterator<Item = &'a Object>) -> Self {
        let mut trimmed = Self::default();
        trimmed.extend(objects.filter(|object| object.trimmed_from.is_some()).cloned());
        trimmed
    }

    fn extend(&mut self, objects: impl IntoIterator<Item = Object>) {
        for object in objects {
            self.0.entry(object.key()).or_default().push(object);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The one that was made from `declared`.
    fn of(&self, declared: &Object) -> Option<&Object> {
        let candidates = self.0.get(&declared.key())?;
        let digest = Some(declared_digest(declared));
        candidates.iter().find(|candidate| candidate.trimmed_from == digest)
    }

    /// Gives each declaration in `target` its trimmed manifest.
    pub fn put_into(&self, target: &mut Target) {
        let tasks = target.components.iter_mut().flat_map(|component| &mut component.tasks);
        for intent in tasks.flat_map(|task| &mut task.intents) {
            if let Intent::Object(object) = intent
                && let Some(trimmed) = self.of(object)
            {
                object.manifest = trimmed.manifest.clone();
                object.trimmed_from.clone_from(&trimmed.trimmed_from);
            }
        }
    }
}

/// An API version and a kind.
type Kind<'a> = (&'a str, &'a str);

fn kind_of(object: &Object) -> Kind<'_> {
    (object.api_version(), object.manifest.text("/kind"))
}

/// The writes of manifests that the server has not accepted before. To mend drift takes no schema.
fn new_manifests<'a>(inputs: Inputs<'a>, plan: &'a Plan) -> impl Iterator<Item = (StepId, &'a Step, &'a Object)> {
    numbered(&plan.steps).filter(|(_, step)| step.writes()).filter_map(move |(index, step)| {
        let Action::Write(Write { desired, .. }) = &step.action else { return None };
        (!was_accepted(&inputs.record.ledger, &desired.object)).then_some((index, step, &desired.object))
    })
}

pub fn was_accepted(ledger: &Ledger, object: &Object) -> bool {
    let applied = ledger.objects.get(&object.key()).and_then(|receipt| receipt.applied.as_ref());
    applied.is_some_and(|applied| applied.object.manifest == object.manifest)
}

/// By API version and kind, the CRDs that will be as the plan declares them by the time their resources are written.
fn own_schemas(plan: &Plan) -> HashMap<(String, String), Source> {
    let mut own = HashMap::new();
    for step in &plan.steps {
        if let Action::Write(Write { desired, change, .. }) = &step.action
            && *change != Change::Leave
            && desired.object.key().is_crd()
        {
            for resource in crd::resources(&desired.object.manifest) {
                own.insert((resource.api_version(), resource.kind), Source::Crd(desired.object.manifest.clone()));
            }
        }
    }
    own
}

/// Kinds that are not served are left out.
async fn fetch<'a>(
    session: &Session,
    schemas: &Schemas,
    kinds: HashSet<Kind<'a>>,
) -> HashMap<Kind<'a>, Result<Source, ApiError>> {
    let served = kinds.into_iter().filter_map(|kind| Some((kind, session.facts.apis.exact(kind.0, kind.1)?)));
    let fetches =
        served.map(async |(kind, resource)| (kind, schemas.of(&session.client, &session.facts, resource).await));
    join_all(fetches).await.into_iter().collect()
}
