//! Renders one component by itself. What depends on the others is settled afterwards.

use std::collections::HashSet;

use rayon::prelude::*;

use super::load::{Body, Loaded};
use crate::component::definition::Definition;
use crate::component::order::{self, Needs};
use crate::component::tasks::{Job, Output};
use crate::inventory::{Entry, Inventory};
use crate::model::{Component, Facts, InputError, Intent};
use crate::source::Context;
use crate::source::helm::Release;
use crate::source::location::Location;
use crate::source::manifests::{self, Tally, in_order};
use crate::template::scope::{Names, Scope};
use crate::yaml::TextOr;

/// The task of a component that has no definition.
const ONLY_TASK: &str = "apply";

pub struct Draft {
    pub entry: Entry,
    pub component: Component,
    /// The images that its definition says it hides.
    pub images: Vec<String>,
    /// Its charts, each with the name of the empty task that holds its place.
    pub releases: Vec<(String, Release)>,
    /// Hooks that do not run this time. Overrides and the list of images take them in.
    pub dormant: Vec<Intent>,
    /// About the rendering, unlike the component's own notes.
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

pub fn render(loaded: Loaded, inventory: &Inventory, context: &Context, tally: &Tally) -> Result<Draft, InputError> {
    let scope = scope_of(&loaded, inventory, context.facts);
    let Loaded { entry, tags, body, secrets, .. } = loaded;
    let component =
        Component { name: entry.name.clone(), tags, needs: entry.needs.clone(), secrets, ..Default::default() };
    let mut draft = Draft {
        entry,
        component,
        images: Vec::new(),
        releases: Vec::new(),
        dormant: Vec::new(),
        notes: Vec::new(),
        warnings: Vec::new(),
    };
    match draft.fill(body, &scope, context, tally) {
        Ok(()) => Ok(draft),
        Err(error) => Err(draft.blame(error)),
    }
}

pub fn scope_of(loaded: &Loaded, inventory: &Inventory, facts: &Facts) -> Scope {
    let mut names = Names::new(inventory.ansible.as_ref());
    names.add_cluster(facts);
    names.add_mirrors(inventory.mirrors.clone());
    names.add_folder(loaded.body.folder());
    if let Some(namespace) = loaded.entry.namespace_name() {
        names.add("namespace", &namespace.into());
    }
    if let Body::Defined(definition) = &loaded.body {
        for (name, variable) in &definition.file.vars {
            if let Some(default) = definition.default_of(name) {
                names.add_lazy(name, default, Some(variable.rule()));
            }
        }
        for (name, node) in definition.node.get("let").iter().flat_map(|node| node.entries()) {
            names.add_lazy(name, node, None);
        }
    }
    for (name, value) in &loaded.given {
        names.add(name, value);
    }
    names.into_scope()
}

impl Body {
    fn folder(&self) -> Location {
        match self {
            Self::Defined(definition) => definition.folder.clone(),
            Self::Manifests { folder, .. } => folder.clone(),
            Self::Template { place, .. } => Location::Disk(place.file.as_str().into()).parent(),
            Self::Chart { source, .. } => Location::Disk(source.folder.clone()),
        }
    }
}

impl Draft {
    /// Makes an error this component's: named, placed, and free of its secrets.
    pub fn blame(&self, error: InputError) -> InputError {
        let error = error.within(&self.entry.name).at(self.entry.node.place());
        crate::source::without_secrets(error, &self.component.secrets)
    }

    fn fill(&mut self, body: Body, scope: &Scope, context: &Context, tally: &Tally) -> Result<(), InputError> {
        let folder = body.folder();
        let job =
            Job { name: ONLY_TASK, needs: Vec::new(), entry: &self.entry, folder: &folder, scope, context, tally };
        let outputs = match body {
            Body::Defined(definition) => {
                check(&definition, scope)?;
                self.component.notes = notes(&definition, scope)?;
                self.images = images(&definition, scope)?;
                run_tasks(&definition, &job)?
            }
            Body::Manifests { files, .. } => {
                let documents = manifests::render(files, scope, tally)?;
                if documents.is_empty() {
                    self.warnings.push("its source holds no object".to_owned());
                }
                vec![job.objects(documents)?]
            }
            Body::Template { template, place, params } => vec![job.template(&template, &place, &params)?],
            Body::Chart { source, values } => vec![job.release(&source, None, values)?],
        };
        for output in outputs {
            self.releases.extend(output.release.map(|release| (output.task.name.clone(), release)));
            self.component.tasks.push(output.task);
            self.component.secrets.extend(output.generated.values().cloned());
            self.component.generated.extend(output.generated);
            self.notes.extend(output.notes);
        }
        Ok(())
    }
}

fn check(definition: &Definition, scope: &Scope) -> Result<(), InputError> {
    let mut failures = Vec::new();
    let nodes = definition.node.get("checks").map_or(&[][..], |checks| checks.items());
    for (check, node) in definition.file.checks.iter().zip(nodes) {
        let failure = || match scope.holds(check.when.as_deref())? && !scope.holds(Some(&check.that))? {
            true => scope.text(&check.message).map(Some),
            false => Ok::<_, InputError>(None),
        };
        match failure() {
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
fn run_tasks(definition: &Definition, common: &Job) -> Result<Vec<Output>, InputError> {
    let tasks = &definition.file.tasks;
    let blame = |name: &str, key, error: InputError| {
        error.within(format_args!("task `{name}`")).at(definition.node.place_of(&["tasks", name, key]))
    };
    let mut kept = Vec::new();
    for (name, task) in tasks {
        if common.scope.holds(task.when.as_deref()).map_err(|error| blame(name, "when", error))? {
            kept.push(name.as_str());
        }
    }
    let needs: Needs = tasks.iter().map(|(name, task)| (name.as_str(), task.needs())).collect();
    let is_kept: HashSet<&str> = kept.iter().copied().collect();
    in_order(kept.into_par_iter().map(|name| {
        let (action, key) = tasks[name].action()?;
        let job = Job { name, needs: order::passed_on(name, &needs, |name| is_kept.contains(name)), ..*common };
        let arguments = definition.node.get("tasks").and_then(|tasks| tasks.get(name)?.get(key));
        let output = job.run(action, arguments.unwrap_or(&definition.node)).map_err(|error| blame(name, key, error))?;
        output.only(&tasks[name].only_kinds).map_err(|error| blame(name, "only_kinds", error))
    }))
}
