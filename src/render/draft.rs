//! A component that has been rendered by itself. What depends on the others is still to be settled.

use crate::component::Loaded;
use crate::component::lower::lower;
use crate::inventory::{Entry, Inventory, Source};
use crate::model::{Component, InputError, Intent};
use crate::source::helm::Release;
use crate::source::{Context, Tally, without_secrets};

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

impl Draft {
    pub fn render(loaded: Loaded, inventory: &Inventory, context: &Context, tally: &Tally) -> Result<Self, InputError> {
        let Loaded { entry, tags, body, secrets } = loaded;
        let lowered = lower(&entry, body, inventory, context, tally);
        let mut draft = Self {
            component: Component {
                name: entry.name.clone(),
                tags,
                needs: entry.needs.clone(),
                secrets,
                timeout: entry.timeout,
                source_version: source_version(&entry),
                ..Default::default()
            },
            entry,
            images: Vec::new(),
            releases: Vec::new(),
            dormant: Vec::new(),
            notes: Vec::new(),
            warnings: Vec::new(),
        };
        let lowered = lowered.map_err(|error| draft.blame(error))?;
        draft.component.notes = lowered.notes;
        draft.images = lowered.images;
        draft.warnings = lowered.warnings;
        for output in lowered.tasks {
            draft.releases.extend(output.release.map(|release| (output.task.name.clone(), release)));
            draft.component.tasks.push(output.task);
            draft.component.secrets.extend(output.generated.values().cloned());
            draft.component.generated.extend(output.generated);
            draft.notes.extend(output.notes);
        }
        Ok(draft)
    }

    /// Makes an error this component's: named, placed, and free of its secrets.
    pub fn blame(&self, error: InputError) -> InputError {
        let error = error.within(&self.entry.name).at(self.entry.node.place());
        without_secrets(error, &self.component.secrets)
    }
}

fn source_version(entry: &Entry) -> Option<String> {
    match (&entry.fetched, &entry.source) {
        (Some(fetched), _) => Some(fetched.version.clone()),
        (None, Some(Source::Chart(chart))) => chart.version.clone(),
        (None, _) => None,
    }
}
