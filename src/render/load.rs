//! Reads a selected component as far as that can be done without a cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value;

use crate::component::declared::Declared;
use crate::component::definition::Definition;
use crate::component::tasks::without_nulls;
use crate::component::variables;
use crate::inventory::{Chart, Entry, Inventory, Resolver, Source};
use crate::model::{Fields, InputError, Place};
use crate::source::helm;
use crate::source::kustomize;
use crate::source::location::Location;
use crate::source::manifests::{self, ManifestFile, Tally};
use crate::source::openshift;
use crate::template::manifest;

pub struct Loaded {
    /// The references in its overrides are resolved.
    pub entry: Entry,
    pub tags: Vec<String>,
    pub body: Body,
    /// The variables that the user set, for its templates.
    pub given: BTreeMap<String, Value>,
    pub secrets: BTreeSet<String>,
}

/// All but a definition make a component of one task.
pub enum Body {
    Defined(Box<Definition>),
    Manifests { folder: Location, files: Vec<ManifestFile> },
    Template { template: Value, place: Place, params: BTreeMap<String, String> },
    Chart { source: Chart, values: Value },
}

pub fn load(declared: Declared, inventory: &Inventory, tally: &Tally) -> Result<Loaded, InputError> {
    let name = declared.entry.name.clone();
    let mut resolver = Resolver::default();
    let loaded = read(declared, inventory, tally, &mut resolver);
    let loaded = loaded.map_err(|error| crate::source::without_secrets(error.within(name), &resolver.secrets))?;
    Ok(Loaded { secrets: resolver.secrets, ..loaded })
}

fn read(
    declared: Declared,
    inventory: &Inventory,
    tally: &Tally,
    resolver: &mut Resolver,
) -> Result<Loaded, InputError> {
    let vars = declared.vars(inventory)?;
    let Declared { mut entry, definition, tags, .. } = declared;
    for patch in entry.overrides.iter_mut().filter_map(|it| it.patch.as_mut()) {
        *patch = resolver.resolve(patch)?;
    }
    let (body, given) = match (definition.zip(vars), &entry.source) {
        (Some((definition, vars)), _) => {
            let given = variables::given(&definition, &entry, &vars, inventory, resolver)?;
            (Body::Defined(Box::new(definition)), given)
        }
        (None, Some(Source::Chart(source))) => (chart(source.clone(), &entry, inventory, resolver)?, BTreeMap::new()),
        (None, Some(Source::Path(path))) => {
            read_path(path, &entry, inventory, tally, resolver).map_err(|error| error.at(entry.place("source")))?
        }
        (None, None) => return Err(InputError::new("it has no `source`").at(entry.node.place())),
    };
    Ok(Loaded { entry, tags, body, given, secrets: BTreeSet::new() })
}

fn read_path(
    path: &Path,
    entry: &Entry,
    inventory: &Inventory,
    tally: &Tally,
    resolver: &mut Resolver,
) -> Result<(Body, BTreeMap<String, Value>), InputError> {
    let location = Location::Disk(path.to_owned());
    let mut files = match kustomize::folder_of(path) {
        Some(folder) => vec![ManifestFile::Parsed(kustomize::build(folder, tally)?)],
        None if helm::Chart::is_at(path) => {
            let source = Chart { chart: path.display().to_string(), ..Chart::default() };
            return Ok((chart(source, entry, inventory, resolver)?, BTreeMap::new()));
        }
        None => manifests::read(&location, tally)?,
    };
    if let [ManifestFile::Parsed(documents)] = files.as_mut_slice()
        && let [(template, place)] = documents.as_mut_slice()
        && openshift::is_template(template)
        && !location.is_folder()
    {
        let vars = variables::written(entry, &inventory.assignments, |_| true)?;
        let known: Vec<&str> = template.items("/parameters").iter().map(|it| it.text("/name")).collect();
        variables::check_names("parameter", &vars, &known)?;
        let params = without_nulls(resolver.resolve(&vars)?.typed()?);
        return Ok((Body::Template { template: template.take(), place: place.clone(), params }, BTreeMap::new()));
    }
    // With no definition, the variables are those that the templates read.
    let vars = variables::written(entry, &inventory.assignments, |_| false)?;
    let folder = if location.is_folder() { location } else { location.parent() };
    if !vars.entries().is_empty() {
        variables::check_names("variable", &vars, &names_read(&files, &folder)?)?;
    }
    let given = without_nulls(resolver.resolve(&vars)?.typed()?);
    Ok((Body::Manifests { folder, files }, given))
}

fn chart(source: Chart, entry: &Entry, inventory: &Inventory, resolver: &mut Resolver) -> Result<Body, InputError> {
    let vars = variables::written(entry, &inventory.assignments, |_| false)?;
    Ok(Body::Chart { source, values: resolver.resolve(&vars)?.into_value() })
}

fn names_read(files: &[ManifestFile], folder: &Location) -> Result<Vec<String>, InputError> {
    let mut names = BTreeSet::new();
    for file in files {
        if let ManifestFile::Template { name, text } = file {
            names.extend(manifest::names_in(text, name, folder)?);
        }
    }
    Ok(names.into_iter().collect())
}
