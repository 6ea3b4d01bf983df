//! Lowers a component's tasks, although some use values that others give.
//!
//! All tasks are tried side by side. One that has asked for `tasks.NAME` is tried again once that task is lowered and
//! its value is found out, so a read costs a request only if something uses it. What still lacks a value is deferred.
//! Whichever way it goes, each use becomes a need.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use indexmap::IndexMap;
use rayon::prelude::*;
use serde_json::json;

use super::agenda::Item;
use super::answers;
use super::order::{self, Needs};
use super::tasks::Output;
use crate::model::{Call, InputError, Intent, Operation, Read, Site, Task, TaskId, Usage};
use crate::secret::mask::Mask;
use crate::source::Context;
use crate::template::jinja;
use crate::template::late::{Board, Late, Uses};
use crate::template::scope::Scope;

/// What came of some work on templates, and the late values that it touched. If any was missing, the result is void.
pub struct Attempt<T> {
    pub result: Result<T, InputError>,
    pub uses: Uses,
}

impl<T> Attempt<T> {
    fn of(scope: &Scope, work: impl FnOnce(&Scope) -> Result<T, InputError>) -> Self {
        let scope = scope.tracked();
        Self { result: work(&scope), uses: scope.uses() }
    }
}

/// Gives None for a task that its `when` leaves out.
pub type Lower<'a> = &'a (dyn Fn(&str, &Scope) -> Result<Option<Output>, InputError> + Sync);

/// An error that may be the fault of an answer which the run is about to change.
pub struct Doubt {
    pub error: InputError,
    pub reads: BTreeSet<TaskId>,
}

#[derive(Default)]
pub struct Valued {
    pub tasks: Vec<Output>,
    pub deferred: BTreeMap<String, BTreeSet<TaskId>>,
    pub doubts: Vec<Doubt>,
}

pub struct Valuation<'a> {
    component: &'a str,
    agenda: &'a IndexMap<&'a str, Item<'a>>,
    context: &'a Context<'a>,
    scope: &'a Scope,
    board: &'a Board,
    lower: Lower<'a>,
    finished: HashMap<&'a str, Attempt<Option<Output>>>,
    /// The tasks whose value has been looked for, and whether it was found.
    sought: HashMap<String, bool>,
    /// The data of the Secrets that were read, and what programs have printed in secret.
    pub read_secrets: BTreeSet<String>,
}

impl<'a> Valuation<'a> {
    pub fn new(
        component: &'a str,
        agenda: &'a IndexMap<&'a str, Item<'a>>,
        context: &'a Context<'a>,
        (scope, board): (&'a Scope, &'a Board),
        lower: Lower<'a>,
    ) -> Self {
        for (name, _) in agenda.iter().filter(|(_, item)| item.work.gives_value()) {
            board.set(format!("tasks.{name}"), Late::Pending);
        }
        let (finished, sought, read_secrets) = Default::default();
        Self { component, agenda, context, scope, board, lower, finished, sought, read_secrets }
    }

    /// Does `work`, with as many of the values that it asks for as can be known.
    pub fn attempt<T>(&mut self, work: impl Fn(&Scope) -> Result<T, InputError>) -> Attempt<T> {
        let first = Attempt::of(self.scope, &work);
        self.persist(first, work)
    }

    fn persist<T>(&mut self, mut attempt: Attempt<T>, work: impl Fn(&Scope) -> Result<T, InputError>) -> Attempt<T> {
        loop {
            let found = tasks_among(&attempt.uses.missing).filter(|task| self.seek(task)).count();
            if found == 0 {
                return attempt;
            }
            attempt = Attempt::of(self.scope, &work);
        }
    }

    /// Puts a task's value on the board, if it can be known.
    fn seek(&mut self, task: &str) -> bool {
        let Some((&name, _)) = self.agenda.get_key_value(task) else { return false };
        if let Some(is_found) = self.sought.get(name) {
            return *is_found;
        }
        // Tasks that use each other end here, and are refused once their needs are known.
        self.sought.insert(name.to_owned(), false);
        if !self.finished.contains_key(name) {
            let lower = self.lower;
            let attempt = self.attempt(|scope| lower(name, scope));
            self.finished.insert(name, attempt);
        }
        let Some(late) = self.value_of(name) else { return false };
        self.board.set(format!("tasks.{name}"), late);
        self.sought.insert(name.to_owned(), true);
        true
    }

    fn value_of(&mut self, name: &str) -> Option<Late> {
        let id = TaskId::new(self.component, name);
        let attempt = self.finished.get_mut(name).filter(|attempt| attempt.uses.missing.is_empty())?;
        let Some(output) = attempt.result.as_mut().ok()? else { return Some(Late::Undefined) };
        match output.task.intents.first_mut()? {
            Intent::Read(Read::Objects(lookup)) => {
                let value = answers::of_lookup(self.context, &id, lookup)?;
                if lookup.key.is_secret() {
                    self.read_secrets.extend(answers::secrets_in(&value));
                }
                Some(Late::known(&value, lookup.key.is_secret()))
            }
            Intent::Action(Operation::Program(program)) => {
                let prints_secret = program.call.as_ref()?.prints_secret;
                let value = answers::of_program(self.context, &id, program)?;
                if prints_secret && let Some(stdout) = value["stdout"].as_str() {
                    self.read_secrets.insert(stdout.to_owned());
                }
                if !prints_secret && attempt.uses.may_have_secret() {
                    return Some(Late::Suspect(jinja::from_json(&value)));
                }
                Some(Late::known(&value, prints_secret))
            }
            _ => None,
        }
    }

    pub fn lower_all(&mut self) {
        let (scope, lower) = (self.scope, self.lower);
        let open: Vec<&str> = self.agenda.keys().copied().filter(|name| !self.finished.contains_key(name)).collect();
        let attempts: Vec<_> = open.par_iter().map(|name| Attempt::of(scope, |scope| lower(name, scope))).collect();
        let (whole, lacking): (Vec<_>, Vec<_>) =
            open.into_iter().zip(attempts).partition(|(_, attempt)| attempt.uses.missing.is_empty());
        self.finished.extend(whole);
        for (name, attempt) in lacking {
            if !self.finished.contains_key(name) {
                let attempt = self.persist(attempt, |scope| lower(name, scope));
                self.finished.entry(name).or_insert(attempt);
            }
        }
    }

    /// What an attempt waits for, if it is not final. One that has failed on an assumed answer waits for the real one.
    pub fn lacks<T>(&self, attempt: &Attempt<T>, doubts: &mut Vec<Doubt>) -> Option<BTreeSet<TaskId>> {
        let id = |name: &str| TaskId::new(self.component, name.strip_prefix("tasks.").unwrap_or(name));
        if !attempt.uses.missing.is_empty() {
            return Some(attempt.uses.missing.iter().map(|name| id(name)).collect());
        }
        let error = attempt.result.as_ref().err()?;
        let reads: BTreeSet<TaskId> =
            tasks_among(&attempt.uses.late).filter(|task| self.is_assumed(task)).map(id).collect();
        if reads.is_empty() {
            return None;
        }
        doubts.push(Doubt { error: error.clone(), reads: reads.clone() });
        Some(reads)
    }

    fn is_assumed(&self, task: &str) -> bool {
        let Some(Attempt { result: Ok(Some(output)), .. }) = self.finished.get(task) else { return false };
        output
            .task
            .intents
            .iter()
            .filter_map(Intent::as_lookup)
            .any(|lookup| matches!(*lookup.usage, Usage::Assumed(_)))
    }

    /// Those of [`Self::read_secrets`] that have landed in a task or a note. The rest of a Secret is none of the record's business.
    pub fn landed_secrets(&self, notes: &[String]) -> BTreeSet<String> {
        let mut texts = notes.join("\n");
        for attempt in self.finished.values().filter(|attempt| attempt.uses.has_secret) {
            let Ok(Some(output)) = &attempt.result else { continue };
            let values = output.release.as_ref().map(|release| &release.values);
            texts += &json!([output.task.intents, values, output.call.as_deref().map(texts_of)]).to_string();
        }
        let is_in_texts = |secret: &&String| Mask::declared([*secret]).text(&texts) != texts;
        self.read_secrets.iter().filter(is_in_texts).cloned().collect()
    }

    pub fn finish(mut self) -> Result<Valued, InputError> {
        let mut valued = Valued::default();
        let mut all_needs = Vec::new();
        let mut left_out = HashSet::new();
        for (&name, item) in self.agenda {
            let Some(attempt) = self.finished.get(name) else { continue };
            let used = tasks_among(&attempt.uses.late).filter(|task| !item.needs.iter().any(|need| need == task));
            all_needs.push((name, item.needs.iter().cloned().chain(used.map(String::from)).collect::<Vec<_>>()));
            match (self.lacks(attempt, &mut valued.doubts), &attempt.result) {
                (Some(after), _) => drop(valued.deferred.insert(name.to_owned(), after)),
                (None, Ok(None)) => drop(left_out.insert(name)),
                (None, Ok(Some(_))) => {}
                (None, Err(error)) => return Err(error.clone()),
            }
        }
        let needs: Needs = all_needs.iter().map(|(name, needs)| (*name, needs.as_slice())).collect();
        order::sorted("task", &needs, |name| self.agenda.get(name)?.work.place_of("needs"))?;

        for &name in needs.keys().filter(|name| !left_out.contains(**name)) {
            let mut output = match self.finished.remove(name) {
                Some(Attempt { result: Ok(Some(output)), .. }) if !valued.deferred.contains_key(name) => output,
                _ => Output { task: Task { name: name.to_owned(), ..Task::default() }, ..Output::default() },
            };
            output.task.needs = order::passed_on(name, &needs, |name| !left_out.contains(name));
            if let Some(Intent::Action(Operation::Program(program))) = output.task.intents.first_mut() {
                answers::of_program(self.context, &TaskId::new(self.component, name), program);
            }
            valued.tasks.push(output);
        }
        Ok(valued)
    }
}

fn tasks_among(names: &BTreeSet<String>) -> impl Iterator<Item = &str> {
    names.iter().filter_map(|name| name.strip_prefix("tasks."))
}

fn texts_of(call: &Call) -> Vec<&String> {
    let environment = match &call.site {
        Site::Local { environment, .. } => Some(environment.values()),
        Site::Pod { .. } => None,
    };
    call.command.iter().chain(&call.stdin).chain(environment.into_iter().flatten()).collect()
}
