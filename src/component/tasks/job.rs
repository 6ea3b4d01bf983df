//! What a task is given, what it gives back, and the steps that several kinds of task share.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;

use crate::inventory::Entry;
use crate::model::{Call, InputError, Intent, Object, Task, UnknownFields};
use crate::source::helm::Release;
use crate::source::location::Location;
use crate::source::manifests::{self, Documents};
use crate::source::{Context, Tally, generate_name, in_order, normalise};
use crate::template::scope::Scope;
use crate::yaml::{Node, TextOr};

/// One path or several, each a file or folder of manifests.
pub type Paths = TextOr<Vec<String>>;

/// One task, and all that it may use.
pub struct Job<'a> {
    pub name: &'a str,
    pub entry: &'a Entry,
    pub folder: &'a Location,
    pub scope: &'a Scope,
    pub context: &'a Context<'a>,
    pub tally: &'a Tally,
    /// Whether it may run a program on this machine.
    pub may_run: bool,
}

/// What one task adds to its component.
#[derive(Default)]
pub struct Output {
    pub task: Task,
    pub generated: BTreeMap<String, String>,
    /// A chart, whose tasks will take the place of `task`.
    pub release: Option<Release>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    /// A program's, even if it is not due.
    pub call: Option<Arc<Call>>,
}

impl Output {
    /// Drops the objects that are not of one of `kinds`, unless that is empty.
    pub fn only(mut self, kinds: &[String]) -> Result<Self, InputError> {
        if kinds.is_empty() {
            return Ok(self);
        }
        if self.release.is_some() {
            return Err(InputError::new("a chart is installed whole").help("leave objects out through its values"));
        }
        self.task.intents.retain(|intent| intent.as_object().is_none_or(|object| kinds.contains(&object.key().kind)));
        if self.task.intents.iter().any(|intent| intent.as_object().is_some()) {
            return Ok(self);
        }
        Err(InputError::new(format!("it has no {}", kinds.join(" or "))).help("check the files that it names"))
    }
}

impl Job<'_> {
    /// The task, with these intents. Its needs are settled once every task is lowered.
    pub fn output(&self, intents: Vec<Intent>) -> Output {
        let task = Task { name: self.name.to_owned(), needs: Vec::new(), intents };
        Output { task, ..Output::default() }
    }

    /// The task, with these objects.
    pub fn objects(&self, mut documents: Documents, unknown_fields: UnknownFields) -> Result<Output, InputError> {
        generate_name::assign(&mut documents, &format!("{}/{}", self.entry.name, self.name));
        let normalised = in_order(documents.into_par_iter().map(|(mut manifest, place)| {
            let note = normalise::object(&mut manifest, self.context.facts).map_err(|error| error.at(place.clone()))?;
            Ok((Object { place: Some(place), unknown_fields, ..Object::new(manifest) }, note))
        }))?;
        let mut output = self.output(Vec::new());
        for (object, note) in normalised {
            output.task.intents.push(Intent::Object(object));
            output.notes.extend(note);
        }
        Ok(output)
    }

    /// The manifests at the [`Paths`] that `arguments` give.
    pub fn documents(&self, arguments: &Node) -> Result<Documents, InputError> {
        let paths: Option<Paths> = self.scope.expand(arguments)?.typed()?;
        let read = |path: &String| match path.as_str() {
            "" => Err(InputError::new("a path is empty")),
            path => manifests::read(&self.folder.join(path), self.tally),
        };
        let files = in_order(paths.as_ref().map_or(&[][..], Paths::as_slice).par_iter().map(read))?;
        manifests::render(files.into_iter().flatten().collect(), self.scope, self.tally)
    }

    /// The component's folder, for another program to read.
    pub fn folder_on_disk(&self) -> Result<&Path, InputError> {
        match self.folder {
            Location::Disk(folder) | Location::Fetched { path: folder, .. } => Ok(folder),
            Location::BuiltIn(_) => {
                Err(InputError::new("another program cannot read the files of a built-in component"))
            }
        }
    }

    /// Where a namespaced object goes if it names no namespace.
    pub fn default_namespace(&self) -> &str {
        self.entry.namespace_name().unwrap_or("default")
    }
}
