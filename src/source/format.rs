//! Tells which kind of source a path holds, and reads as much of it as needs no cluster.

use serde_json::Value;

use super::location::Location;
use super::manifests::{self, ManifestFile};
use super::tally::Tally;
use super::{helm, kustomize, openshift};
use crate::inventory::{Chart, Operator};
use crate::model::{InputError, Place};

/// A source that has no `component.yaml`.
pub enum Format {
    /// Plain ones, or those that a kustomization built. Templates among them include files from `folder`.
    Manifests {
        folder: Location,
        files: Vec<ManifestFile>,
    },
    Template {
        template: Value,
        place: Place,
    },
    Chart(Chart),
    Operator(Box<Operator>),
}

impl Format {
    pub fn read(location: Location, tally: &Tally) -> Result<Self, InputError> {
        let path = location.path();
        let mut files = if let Some(folder) = kustomize::folder_of(&location) {
            vec![ManifestFile::Parsed(kustomize::build(&folder, tally)?)]
        } else if helm::Chart::is_at(path) {
            return Ok(Self::Chart(Chart { chart: path.display().to_string(), ..Chart::default() }));
        } else {
            manifests::read(&location, tally)?
        };
        if location.is_folder() {
            return Ok(Self::Manifests { folder: location, files });
        }
        if let [ManifestFile::Parsed(documents)] = files.as_mut_slice()
            && let [(template, place)] = documents.as_mut_slice()
            && openshift::is_template(template)
        {
            return Ok(Self::Template { template: template.take(), place: place.clone() });
        }
        Ok(Self::Manifests { folder: location.parent(), files })
    }
}
