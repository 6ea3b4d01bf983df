//! What a component consists of: a definition, or a bare source with the meaning that its `vars` have there.

use std::collections::BTreeMap;

use serde_json::Value;

use super::definition::{Definition, RESERVED};
use super::kind::Kind;
use super::variables;
use crate::inventory::{Assignment, Chart, Entry, Operator, Resolver};
use crate::model::{Fields, InputError, Place};
use crate::source::Format;
use crate::source::location::Location;
use crate::source::manifests::{self, ManifestFile};

/// All but a definition make a component of one task.
pub enum Body {
    /// `given` are the variables that the user set.
    Defined {
        definition: Box<Definition>,
        given: BTreeMap<String, Value>,
    },
    Manifests {
        folder: Location,
        files: Vec<ManifestFile>,
        given: BTreeMap<String, Value>,
    },
    Template {
        template: Value,
        place: Place,
        params: BTreeMap<String, Option<String>>,
    },
    Chart {
        chart: Chart,
        values: Value,
    },
    Operator {
        operator: Box<Operator>,
        place: Place,
    },
}

impl Body {
    pub fn of(
        format: Format,
        entry: &Entry,
        flags: &[Assignment],
        resolver: &mut Resolver,
    ) -> Result<Self, InputError> {
        match format {
            Format::Chart(chart) => {
                let vars = variables::written(entry, flags, |_| false)?;
                Ok(Self::Chart { chart, values: resolver.resolve(&vars)?.into_value() })
            }
            Format::Operator(operator) => {
                if !variables::written(entry, flags, |_| false)?.entries().is_empty() {
                    let error = InputError::new("an operator has no variables");
                    return Err(error.at(entry.place("vars")).help("put its settings under `config` in its `source`"));
                }
                Ok(Self::Operator { operator, place: entry.place("source") })
            }
            Format::Template { template, place } => {
                let vars = variables::written(entry, flags, |_| true)?;
                let parameters = template.items("/parameters").iter();
                vars.check_keys("parameter", &parameters.map(|parameter| parameter.text("/name")).collect::<Vec<_>>())?;
                Ok(Self::Template { template, place, params: resolver.resolve(&vars)?.typed()? })
            }
            Format::Manifests { folder, files } => {
                let vars = variables::written(entry, flags, |_| false)?;
                // With no definition, the variables are those that the templates read.
                if !vars.entries().is_empty() {
                    let read = manifests::variables_read(&files, &folder)?.into_iter();
                    let known: Vec<String> = read.filter(|name| !RESERVED.contains(&name.as_str())).collect();
                    vars.check_keys("variable", &known)?;
                }
                let mut given: BTreeMap<String, Value> = resolver.resolve(&vars)?.typed()?;
                given.retain(|_, value| !value.is_null());
                Ok(Self::Manifests { folder, files, given })
            }
        }
    }

    /// What its paths are relative to.
    pub fn folder(&self) -> Location {
        match self {
            Self::Defined { definition, given } => {
                let paths = definition.file.vars.iter().filter(|(_, variable)| variable.kind == Kind::Path);
                let given = paths.filter_map(|(name, _)| given.get(name)?.as_str());
                definition.folder.clone().admitting(given.map(Into::into))
            }
            Self::Manifests { folder, .. } => folder.clone(),
            Self::Template { place, .. } | Self::Operator { place, .. } => {
                Location::Disk(place.file.as_str().into()).parent()
            }
            Self::Chart { chart, .. } => Location::Disk(chart.folder.clone()),
        }
    }
}
