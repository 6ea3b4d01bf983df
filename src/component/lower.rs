//! Lowers a component's body to tasks of intents, once the cluster is known.

use std::collections::HashSet;

use rayon::prelude::*;

use super::body::Body;
use super::definition::{Check, Definition};
use super::order::{self, Needs};
use super::scope;
use super::tasks::{self, Job, Output, Task};
use crate::inventory::{Entry, Inventory};
use crate::model::{InputError, UnknownFields};
use crate::source::{Context, Tally, in_order, manifests};
use crate::template::scope::Scope;
use crate::yaml::TextOr;

/// The task of a component that has no definition.
const ONLY_TASK: &str = "apply";

#[derive(Default)]
pub struct Lowered {
    pub tasks: Vec<Output>,
    /// What the summary of a run tells the user.
    pub notes: Vec<String>,
    /// The images that its definition says it hides.
    pub images: Vec<String>,
    pub warnings: Vec<String>,
}

pub fn lower(
    entry: &Entry,
    body: Body,
    inventory: &Inventory,
    context: &Context,
    tally: &Tally,
) -> Result<Lowered, InputError> {
    let scope = &scope::of(entry, &body, inventory, context.facts);
    let job = Job { name: ONLY_TASK, needs: Vec::new(), entry, folder: &body.folder(), scope, context, tally };
    let mut lowered = Lowered::default();
    match body {
        Body::Defined { definition, .. } => {
            check(&definition, scope)?;
            lowered.notes = notes(&definition, scope)?;
            lowered.images = images(&definition, scope)?;
            lowered.tasks = lower_tasks(&definition, &job)?;
        }
        Body::Manifests { files, .. } => {
            let documents = manifests::render(files, scope, tally)?;
            if documents.is_empty() {
                lowered.warnings.push("its source holds no object".to_owned());
            }
            lowered.tasks.push(job.objects(documents, UnknownFields::Refuse)?);
        }
        Body::Template { template, place, params } => {
            lowered.tasks.push(tasks::openshift_template::instantiate(&job, &template, &place, params)?);
        }
        Body::Chart { chart, values } => lowered.tasks.push(tasks::helm::release(&job, &chart, None, values)?),
    }
    Ok(lowered)
}

fn check(definition: &Definition, scope: &Scope) -> Result<(), InputError> {
    let mut failures = Vec::new();
    let nodes = definition.node.get("checks").map_or(&[][..], |checks| checks.items());
    for (check, node) in definition.file.checks.iter().zip(nodes) {
        match failure(check, scope) {
            Ok(failure) => failures.extend(failure),
            Err(error) if failures.is_empty() => return Err(error.at(node.place())),
            // It most likely stumbled over what an earlier check has already refused.
            Err(_) => {}
        }
    }
    match failures.as_slice() {
        // A default that no task reads here should still be sound.
        [] => definition.file.vars.keys().try_for_each(|name| scope.get(name).map(drop)),
        [only] => Err(InputError::new(only.trim())),
        many => Err(InputError::new(format!("{} checks failed:\n- {}", many.len(), many.join("\n- ")))),
    }
}

/// The check's message, if it applies and does not hold.
fn failure(check: &Check, scope: &Scope) -> Result<Option<String>, InputError> {
    if !scope.holds(check.when.as_deref())? || scope.holds(Some(&check.that))? {
        return Ok(None);
    }
    scope.text(&check.message).map(Some)
}

fn notes(definition: &Definition, scope: &Scope) -> Result<Vec<String>, InputError> {
    let mut notes = Vec::new();
    let nodes = definition.node.get("notes").map_or(&[][..], |notes| notes.items());
    for (note, node) in definition.file.notes.iter().zip(nodes) {
        let at = |error: InputError| error.at(node.place());
        if scope.holds(note.when.as_deref()).map_err(at)? {
            notes.push(scope.text(&note.message).map_err(at)?.trim().to_owned());
        }
    }
    Ok(notes)
}

fn images(definition: &Definition, scope: &Scope) -> Result<Vec<String>, InputError> {
    let Some(node) = definition.node.get("images") else { return Ok(Vec::new()) };
    let listed: Vec<Option<TextOr<Vec<String>>>> = scope.expand(node)?.typed()?;
    Ok(listed.iter().flatten().flat_map(TextOr::as_slice).filter(|image| !image.is_empty()).cloned().collect())
}

/// `common` has what the tasks share.
fn lower_tasks(definition: &Definition, common: &Job) -> Result<Vec<Output>, InputError> {
    let tasks = &definition.tasks;
    let blame = |name: &str, key, error: InputError| {
        error.within(format_args!("task `{name}`")).at(definition.node.place_of(&["tasks", name, key]))
    };
    let mut kept = Vec::new();
    for (name, task) in tasks {
        if common.scope.holds(task.settings.when.as_deref()).map_err(|error| blame(name, "when", error))? {
            kept.push(name.as_str());
        }
    }
    let needs: Needs = tasks.iter().map(|(name, task)| (name.as_str(), task.needs())).collect();
    let is_kept: HashSet<&str> = kept.iter().copied().collect();
    in_order(kept.into_par_iter().map(|name| {
        let Task { settings, action, arguments } = &tasks[name];
        let job = Job { name, needs: order::passed_on(name, &needs, |name| is_kept.contains(name)), ..*common };
        let output = (action.lower)(&job, arguments).map_err(|error| blame(name, action.key, error))?;
        output.only(&settings.only_kinds).map_err(|error| blame(name, "only_kinds", error))
    }))
}
