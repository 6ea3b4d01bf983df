//! Lowers a component's body to tasks of intents, once the cluster is known.
//!
//! A task, an output or a note that lacks a value is left out, and a deferred task holds its place. The run renders
//! the component again once the value has come.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use parking_lot::Mutex;

use super::agenda::{Additions, Item, SOURCE, Work};
use super::body::Body;
use super::definition::Definition;
use super::offer::Offer;
use super::supply::Supplied;
use super::tasks::{self, Job, Output};
use super::valuation::{Attempt, Doubt, Valuation};
use super::{answers, remarks, scope};
use crate::inventory::{Entry, Inventory, without_secret_marks};
use crate::model::{self, InputError, Task, TaskId, UnknownFields};
use crate::secret::mask::Mask;
use crate::source::location::Location;
use crate::source::manifests::{self, ManifestFile};
use crate::source::{Context, Tally, without_secrets};
use crate::template::jinja;
use crate::template::scope::Scope;
use crate::yaml::Node;

#[derive(Default)]
pub struct Lowered {
    pub tasks: Vec<Output>,
    /// By task, those whose values it lacks.
    pub deferred: BTreeMap<String, BTreeSet<TaskId>>,
    pub doubts: Vec<Doubt>,
    pub offer: Offer,
    /// What has come out of the cluster's Secrets.
    pub secrets: BTreeSet<String>,
    /// What the summary of a run tells the user.
    pub notes: Vec<String>,
    /// The images that its definition says it hides.
    pub images: Vec<String>,
}

/// One component, and all that it is lowered with.
pub struct Lowering<'a> {
    pub entry: &'a Entry,
    pub secrets: &'a BTreeSet<String>,
    pub inventory: &'a Inventory,
    pub context: &'a Context<'a>,
    pub tally: &'a Tally,
}

impl Lowering<'_> {
    pub fn lower(&self, body: Body, supplied: Supplied) -> Result<Lowered, InputError> {
        let mut lowered = self.lower_body(body, supplied.lacks)?;
        let reads = || supplied.reads.iter().map(|read| read.name.clone());
        for output in lowered.tasks.iter_mut().filter(|output| output.task.needs.is_empty()) {
            output.task.needs.extend(reads());
        }
        lowered.tasks.splice(..0, supplied.reads.into_iter().map(|task| Output { task, ..Output::default() }));
        Ok(lowered)
    }

    fn lower_body(&self, mut body: Body, lacks: BTreeSet<TaskId>) -> Result<Lowered, InputError> {
        let files = Mutex::new(match &mut body {
            Body::Manifests { files, .. } => std::mem::take(files),
            _ => Vec::new(),
        });
        let definition = match &body {
            Body::Defined { definition, .. } => Some(definition.as_ref()),
            _ => None,
        };
        let additions = Additions::of(self.entry)?;
        let agenda = additions.agenda(definition)?;
        let outputs = written_outputs(definition, self.entry)?;
        if !lacks.is_empty() {
            let pending = outputs.keys().map(|name| ((*name).to_owned(), lacks.clone())).collect();
            let mut lowered = Lowered { offer: Offer { pending, ..Offer::default() }, ..Lowered::default() };
            lowered.defer(SOURCE, lacks, Vec::new());
            return Ok(lowered);
        }

        let board = answers::board(self.context);
        let scope = scope::of(self.entry, &body, self.secrets, self.inventory, self.context.facts, &board);
        let folder = body.folder();
        let lower = |name: &str, scope: &Scope| {
            let Self { entry, context, tally, .. } = *self;
            let may_run = entry.allow_run || !entry.is_fetched();
            let job = Job { name, entry, folder: &folder, scope, context, tally, may_run };
            match agenda[name].work {
                Work::Source => lower_source(&job, &body, &files).map(Some),
                Work::Defined { task, node } => lower_task(&job, task, node),
                // It is the user's own, and its paths are relative to the inventory.
                Work::Added { task, node } => {
                    lower_task(&Job { folder: &Location::Disk(node.path(".")), may_run: true, ..job }, task, node)
                }
            }
        };
        let mut valuation = Valuation::new(&self.entry.name, &agenda, self.context, (&scope, &board), &lower);
        let result = self.evaluate(&mut valuation, definition, &outputs);
        let read_secrets = valuation.read_secrets.clone();
        let finished = result.and_then(|(lowered, lacks)| self.finish(lowered, lacks, valuation, &agenda));
        finished.map_err(|error| without_secrets(error, &read_secrets)).map(|mut lowered| {
            for doubt in &mut lowered.doubts {
                doubt.error = without_secrets(doubt.error.clone(), &read_secrets);
            }
            lowered
        })
    }

    /// Returns all but the tasks, and the values that all that lacks.
    fn evaluate(
        &self,
        valuation: &mut Valuation,
        definition: Option<&Definition>,
        outputs: &IndexMap<&str, &Node>,
    ) -> Result<(Lowered, BTreeSet<TaskId>), InputError> {
        let (mut lowered, mut lacks) = (Lowered::default(), BTreeSet::new());
        if let Some(definition) = definition {
            let attempt = valuation.attempt(|scope| {
                remarks::check(definition, scope)?;
                Ok((remarks::notes(definition, scope)?, remarks::images(definition, scope)?))
            });
            match valuation.lacks(&attempt, &mut lowered.doubts) {
                Some(after) => lacks.extend(after),
                None => (lowered.notes, lowered.images) = attempt.result?,
            }
        }
        valuation.lower_all();

        for (&name, &written) in outputs {
            let blame = |error: InputError| error.within(format_args!("output `{name}`"));
            let declared_secret = without_secret_marks(written).map_err(blame)?;
            let node = declared_secret.as_ref().unwrap_or(written);
            let attempt = valuation.attempt(|scope| Ok(scope.expand(node).map_err(blame)?.into_value()));
            if let Some(after) = valuation.lacks(&attempt, &mut lowered.doubts) {
                lacks.extend(after.iter().cloned());
                lowered.offer.pending.insert(name.to_owned(), after);
                continue;
            }
            let Attempt { result, uses } = attempt;
            let value = result?;
            if jinja::is_omitted(&value) {
                continue;
            }
            let is_secret =
                declared_secret.is_some() || uses.may_have_secret() || holds_secret(&value.to_string(), &self.mask([]));
            lowered.offer.known.insert(name.to_owned(), model::Output { value, is_secret });
        }
        Ok((lowered, lacks))
    }

    fn finish(
        &self,
        mut lowered: Lowered,
        lacks: BTreeSet<TaskId>,
        valuation: Valuation,
        agenda: &IndexMap<&str, Item>,
    ) -> Result<Lowered, InputError> {
        lowered.secrets = valuation.landed_secrets(&lowered.notes);
        // A Secret often holds its namespace's name, or a switch.
        lowered.secrets.retain(|text| {
            !["true", "false"].contains(&text.as_str()) && Some(text.as_str()) != self.entry.namespace_name()
        });
        let valued = valuation.finish()?;
        (lowered.tasks, lowered.deferred) = (valued.tasks, valued.deferred);
        lowered.doubts.extend(valued.doubts);

        for output in &lowered.tasks {
            let Some(call) = &output.call else { continue };
            let mask = self.mask(&lowered.secrets);
            if call.command.iter().any(|word| holds_secret(word, &mask)) {
                let name = output.task.name.as_str();
                return Err(InputError::new(format!(
                    "task `{name}`: its `command` holds a secret, which others could see"
                ))
                .at(agenda[name].work.place_of("command"))
                .help("pass it by `stdin`, or to `run` by `env`"));
            }
        }
        if !lacks.is_empty() {
            let is_task = |id: &&TaskId| lowered.tasks.iter().any(|output| output.task.name == id.task);
            let needs = lacks.iter().filter(is_task).map(|id| id.task.clone()).collect();
            lowered.defer("outputs", lacks, needs);
        }
        Ok(lowered)
    }

    fn mask<'s>(&self, more: impl IntoIterator<Item = &'s String>) -> Mask {
        Mask::declared(self.secrets).with_declared(&self.inventory.vault_secrets()).with_declared(more)
    }
}

impl Lowered {
    /// Adds a task that stands for what is no task.
    fn defer(&mut self, name: &str, after: BTreeSet<TaskId>, needs: Vec<String>) {
        let mut name = name.to_owned();
        while self.tasks.iter().any(|output| output.task.name == name) {
            name.insert(0, '_');
        }
        self.deferred.insert(name.clone(), after);
        self.tasks.push(Output { task: Task { name, needs, intents: Vec::new() }, ..Output::default() });
    }
}

fn holds_secret(text: &str, mask: &Mask) -> bool {
    mask.text(text) != text
}

/// The definition's, and over them the inventory's, where a null takes one away.
fn written_outputs<'a>(
    definition: Option<&'a Definition>,
    entry: &'a Entry,
) -> Result<IndexMap<&'a str, &'a Node>, InputError> {
    let sections = definition.map(|definition| &definition.node).into_iter().chain([&entry.node]);
    let mut outputs = IndexMap::new();
    for (name, node) in sections.filter_map(|section| section.get("outputs")).flat_map(Node::entries) {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
            let error = InputError::new(format!("`{name}` is not a name of letters, digits, `_` and `-`"));
            return Err(error.at(node.place()).help("choose another name for the output"));
        }
        outputs.insert(name.as_str(), node);
    }
    outputs.retain(|_, node| !node.is_null());
    Ok(outputs)
}

/// None if its `when` leaves it out. `node` is the task as it was parsed.
fn lower_task(job: &Job, task: &tasks::Task, node: &Node) -> Result<Option<Output>, InputError> {
    let tasks::Task { settings, action, arguments } = task;
    let blame = |key, error: InputError| error.within(format_args!("task `{}`", job.name)).at(node.place_of(&[key]));
    if !job.scope.holds(settings.when.as_deref()).map_err(|error| blame("when", error))? {
        return Ok(None);
    }
    let output = (action.lower)(job, arguments).map_err(|error| blame(action.key, error))?;
    output.only(&settings.only_kinds).map(Some).map_err(|error| blame("only_kinds", error))
}

/// The one task of a source that has no definition. `files` have been taken out of its body.
fn lower_source(job: &Job, body: &Body, files: &Mutex<Vec<ManifestFile>>) -> Result<Output, InputError> {
    match body {
        Body::Defined { .. } => Ok(job.output(Vec::new())),
        Body::Manifests { .. } => {
            // Only a template can lack a value and be tried again, so plain manifests need no copy.
            let has_template = files.lock().iter().any(|file| matches!(file, ManifestFile::Template { .. }));
            let files = if has_template { files.lock().clone() } else { std::mem::take(&mut *files.lock()) };
            let documents = manifests::render(files, job.scope, job.tally)?;
            let warnings = Vec::from_iter(documents.is_empty().then(|| "its source holds no object".to_owned()));
            Ok(Output { warnings, ..job.objects(documents, UnknownFields::Refuse)? })
        }
        Body::Template { template, place, params } => {
            tasks::openshift_template::instantiate(job, template, place, params.clone())
        }
        Body::Chart { chart, values } => tasks::helm::release(job, chart, None, values.clone()),
        Body::Operator { operator, place } => tasks::operator::subscribe(job, (**operator).clone(), place.clone()),
    }
}
