//! Turns one task's action into intents.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use rayon::prelude::*;
use serde_json::Value;

use super::definition::{Action, HelmArguments, MergeConfigArguments, Paths, TemplateArguments, WaitArguments};
use super::kind::{Kind, Rule};
use crate::inventory::{self, Entry};
use crate::kube::names;
use crate::model::{
    Edit, InputError, Intent, Key, Object, Patience, Place, Task, UnknownFields, Until, Wait, parse_duration,
};
use crate::source::Context;
use crate::source::helm::{Chart, Release};
use crate::source::kustomize;
use crate::source::location::Location;
use crate::source::manifests::{self, Documents, Tally, in_order};
use crate::source::normalise;
use crate::source::openshift;
use crate::source::openshift::kept::{self, Generated, Recorded};
use crate::template::scope::Scope;
use crate::yaml::{Content, Node};

/// What a `wait` does when it names only one of `retries` and `delay`.
const DEFAULT_PATIENCE: Patience = Patience { retries: 30, delay_ms: 5000 };

/// One task, and all that it may use.
pub struct Job<'a> {
    pub name: &'a str,
    pub needs: Vec<String>,
    pub entry: &'a Entry,
    pub folder: &'a Location,
    pub scope: &'a Scope,
    pub context: &'a Context<'a>,
    pub tally: &'a Tally,
}

/// What one task adds to its component.
#[derive(Default)]
pub struct Output {
    pub task: Task,
    pub generated: BTreeMap<String, String>,
    /// A chart, whose tasks will take the place of `task`.
    pub release: Option<Release>,
    pub notes: Vec<String>,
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
    /// `arguments` are as written, with their templates still in them.
    pub fn run(&self, action: Action, arguments: &Node) -> Result<Output, InputError> {
        let expanded = || self.scope.expand(arguments);
        let only = |intent| self.output(vec![intent]);
        match action {
            Action::Apply => self.objects(self.documents(&expanded()?)?),
            Action::OpenshiftTemplate => self.template_file(expanded()?.typed()?),
            Action::Helm => self.helm(HelmArguments::read(&expanded()?)?),
            Action::Kustomize => self.kustomization(&expanded()?.typed::<String>()?),
            Action::Patch => self.patches(self.documents(&expanded()?)?),
            Action::MergeConfig => merge_config(expanded()?.typed()?).map(only),
            Action::RequireNodes => require_nodes(&expanded()?).map(only),
            Action::JoinGlobalNetwork => join_global_network(expanded()?.typed()?).map(only),
            Action::Wait => self.wait(arguments).map(only),
        }
    }

    fn output(&self, intents: Vec<Intent>) -> Output {
        let task = Task { name: self.name.to_owned(), needs: self.needs.clone(), intents };
        Output { task, ..Output::default() }
    }

    fn documents(&self, paths: &Node) -> Result<Documents, InputError> {
        let paths: Option<Paths> = paths.typed()?;
        let read = |path: &String| match path.as_str() {
            "" => Err(InputError::new("a path is empty")),
            path => manifests::read(&self.folder.join(path), self.tally),
        };
        let files = in_order(paths.as_ref().map_or(&[][..], Paths::as_slice).par_iter().map(read))?;
        manifests::render(files.into_iter().flatten().collect(), self.scope, self.tally)
    }

    /// A task of these objects.
    pub fn objects(&self, documents: Documents) -> Result<Output, InputError> {
        let results = in_order(documents.into_par_iter().map(|(mut manifest, place)| {
            let note = normalise::object(&mut manifest, self.context.facts).map_err(|error| error.at(place.clone()))?;
            let object = Object { place: Some(place), unknown_fields: UnknownFields::Refuse, ..Object::new(manifest) };
            Ok((Intent::Object(object), note))
        }))?;
        let (objects, notes): (_, Vec<_>) = results.into_iter().unzip();
        Ok(Output { notes: notes.into_iter().flatten().collect(), ..self.output(objects) })
    }

    fn template_file(&self, arguments: TemplateArguments) -> Result<Output, InputError> {
        let file = self.folder.join(&arguments.file);
        match manifests::render(manifests::read(&file, self.tally)?, self.scope, self.tally)?.as_slice() {
            [(template, place)] if openshift::is_template(template) => {
                self.template(template, place, &without_nulls(arguments.params))
            }
            _ => Err(InputError::new(format!("{} is not one OpenShift Template", file.name()))
                .help("use `apply` for plain manifests")),
        }
    }

    pub fn template(
        &self,
        template: &Value,
        place: &Place,
        params: &BTreeMap<String, String>,
    ) -> Result<Output, InputError> {
        let process =
            |kept: &Generated| openshift::process(template, params, kept).map_err(|error| error.at(place.clone()));
        let previous = self.context.previous;
        let mut recorded = previous.and_then(|previous| Recorded::named(previous, &self.entry.name, self.name));
        let mut processed = process(&recorded.map(|recorded| recorded.generated()).unwrap_or_default())?;
        // The component or the task may have been renamed.
        if let Some(previous) = previous
            && recorded.is_none()
            && !processed.generated.is_empty()
        {
            let namespace = self.entry.namespace_name().unwrap_or("default");
            recorded = Recorded::holding(previous, &possible_keys(&processed.objects, namespace));
            if let Some(recorded) = recorded {
                processed = process(&recorded.generated())?;
            }
        }
        let documents = processed.objects.into_iter().map(|object| (object, place.clone())).collect();
        let output = manifests::objects_in(documents, self.tally).and_then(|documents| self.objects(documents));
        let mut output = output.map_err(|error| crate::source::without_secrets(error, processed.generated.values()))?;
        for intent in &mut output.task.intents {
            if let Intent::Object(object) = intent {
                object.unknown_fields = UnknownFields::Drop;
                kept::mark(object, &processed.generated, recorded);
            }
        }
        let generated =
            processed.generated.into_iter().map(|(name, value)| (kept::record_key(self.name, &name), value));
        Ok(Output { generated: generated.collect(), ..output })
    }

    fn helm(&self, arguments: HelmArguments) -> Result<Output, InputError> {
        let HelmArguments { chart, namespace, values } = arguments;
        let source = inventory::Chart { folder: self.on_disk()?.to_owned(), ..chart };
        self.release(&source, namespace.as_deref(), values.into_iter().collect())
    }

    pub fn release(
        &self,
        source: &inventory::Chart,
        namespace: Option<&str>,
        values: Value,
    ) -> Result<Output, InputError> {
        let namespace = namespace.or(self.entry.namespace_name()).unwrap_or("default").to_owned();
        names::check_label("namespace", &namespace)?;
        let name = source.release.clone().unwrap_or_else(|| self.entry.name.clone());
        let release = Release { name, namespace, chart: Chart::locate(source)?, values };
        Ok(Output { release: Some(release), ..self.output(Vec::new()) })
    }

    fn kustomization(&self, path: &str) -> Result<Output, InputError> {
        let path = self.on_disk()?.join(path);
        self.objects(kustomize::build(kustomize::folder_of(&path).unwrap_or(&path), self.tally)?)
    }

    fn on_disk(&self) -> Result<&Path, InputError> {
        match self.folder {
            Location::Disk(folder) => Ok(folder),
            _ => Err(InputError::new("another program cannot read the files of a built-in component")),
        }
    }

    fn patches(&self, documents: Documents) -> Result<Output, InputError> {
        let edits = documents.into_iter().map(|(manifest, place)| patch(manifest).map_err(|error| error.at(place)));
        edits.collect::<Result<_, _>>().map(|edits| self.output(edits))
    }

    fn wait(&self, arguments: &Node) -> Result<Intent, InputError> {
        // `until` is about the live object, so it is evaluated during the run.
        let expand = |(key, node): &(String, Node)| {
            Ok((key.clone(), if key == "until" { node.clone() } else { self.scope.expand(node)? }))
        };
        let expanded = match arguments.is_map() {
            true => {
                arguments.with(Content::Map(arguments.entries().iter().map(expand).collect::<Result<_, InputError>>()?))
            }
            false => self.scope.expand(arguments)?,
        };
        wait(expanded.typed()?).map(Intent::Wait)
    }
}

/// Scopes are not settled yet, so an object that names no namespace is either in `namespace` or in none.
fn possible_keys(objects: &[Value], namespace: &str) -> HashSet<Key> {
    let mut keys = HashSet::new();
    for key in objects.iter().map(Key::of) {
        if key.namespace.is_empty() {
            keys.insert(Key { namespace: namespace.to_owned(), ..key.clone() });
        }
        keys.insert(key);
    }
    keys
}

pub fn without_nulls<T>(map: BTreeMap<String, Option<T>>) -> BTreeMap<String, T> {
    map.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

fn patch(mut manifest: Value) -> Result<Intent, InputError> {
    normalise::patch(&mut manifest)?;
    let (key, api_version) = (Key::of(&manifest), manifest["apiVersion"].as_str().unwrap_or_default().to_owned());
    json_patch::merge(
        &mut manifest,
        &serde_json::json!({"apiVersion": null, "kind": null, "metadata": {"name": null, "namespace": null}}),
    );
    if let Some(fields) = manifest.as_object_mut() {
        fields.retain(|field, value| field != "metadata" || value.as_object().is_none_or(|map| !map.is_empty()));
    }
    Ok(Intent::Edit(Edit { api_version, key, document: None, values: manifest }))
}

fn merge_config(arguments: MergeConfigArguments) -> Result<Intent, InputError> {
    let MergeConfigArguments { configmap, namespace, key, values } = arguments;
    let name = named("v1", "ConfigMap", namespace, &configmap)?;
    Ok(Intent::Edit(Edit { api_version: "v1".into(), key: name, document: Some(key), values: values.into() }))
}

fn require_nodes(selector: &Node) -> Result<Intent, InputError> {
    let labels = Rule { kind: Kind::Labels, choices: Vec::new() }.read(selector)?;
    selector.holding(labels).typed().map(Intent::RequireNodes)
}

fn join_global_network(namespace: String) -> Result<Intent, InputError> {
    names::check_label("namespace", &namespace).map(|()| Intent::JoinGlobalNetwork(namespace))
}

fn wait(arguments: WaitArguments) -> Result<Wait, InputError> {
    let (api_version, key) = match (arguments.crd, arguments.object) {
        (Some(crd), None) if !crd.contains('.') => {
            return Err(InputError::new(format!("`{crd}` is not a CRD's name")).help("write it as plural.group"));
        }
        (Some(crd), None) => {
            let api_version = "apiextensions.k8s.io/v1";
            (api_version.to_owned(), named(api_version, "CustomResourceDefinition", None, &crd)?)
        }
        (None, Some(it)) => (it.api_version.clone(), named(&it.api_version, &it.kind, it.namespace, &it.name)?),
        _ => return Err(InputError::new("`wait` takes either `crd` or `object`")),
    };
    let until = match (arguments.condition, arguments.until) {
        (None, None) => Until::Ready,
        (Some(condition), None) => Until::Condition(condition),
        (None, Some(expression)) => Until::Expression(expression),
        (Some(_), Some(_)) => return Err(InputError::new("`wait` takes either `condition` or `until`")),
    };
    let delay = arguments.delay.as_deref().map(parse_duration).transpose()?;
    let patience = (arguments.retries.is_some() || delay.is_some()).then(|| Patience {
        retries: arguments.retries.unwrap_or(DEFAULT_PATIENCE.retries),
        delay_ms: delay.map_or(DEFAULT_PATIENCE.delay_ms, |delay| delay.as_millis() as u64),
    });
    Ok(Wait { api_version, key, until, patience })
}

/// The key of an object that a task names, held to the same rules as a manifest's.
fn named(api_version: &str, kind: &str, namespace: Option<String>, name: &str) -> Result<Key, InputError> {
    let manifest = serde_json::json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}});
    normalise::check_identity(&manifest).map(|()| Key::of(&manifest))
}
