//! A component that has been rendered by itself. What depends on the others is still to be settled.

use crate::component::lower::Lowering;
use crate::component::{Doubt, Loaded, Offer, Supplied};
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
    /// Hooks that do not run this time. Overrides and the list of images take them in. Only the delete hooks
    /// among them are marked as hooks.
    pub dormant: Vec<Intent>,
    /// About the rendering, unlike the component's own notes.
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    pub offer: Offer,
    pub doubts: Vec<Doubt>,
}

impl Draft {
    pub fn name(&self) -> &str {
        &self.entry.name
    }

    pub fn render(
        (loaded, mut supplied): (Loaded, Supplied),
        inventory: &Inventory,
        context: &Context,
        tally: &Tally,
    ) -> Result<Self, InputError> {
        let Loaded { entry, tags, body, secrets } = loaded;
        let generated = std::mem::take(&mut supplied.generated);
        let lowered = Lowering { entry: &entry, secrets: &secrets, inventory, context, tally }.lower(body, supplied);
        let mut draft = Self {
            component: Component {
                name: entry.name.clone(),
                tags,
                needs: entry.needs.clone(),
                secrets,
                generated,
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
            offer: Offer::default(),
            doubts: Vec::new(),
        };
        let lowered = lowered.map_err(|error| draft.blame(error))?;
        draft.component.notes = lowered.notes;
        draft.images = lowered.images;
        draft.component.secrets.extend(lowered.secrets);
        draft.component.unknown.0.deferred = lowered.deferred;
        draft.component.outputs = lowered.offer.known.clone();
        draft.offer = lowered.offer;
        draft.doubts =
            lowered.doubts.into_iter().map(|doubt| Doubt { error: draft.blame(doubt.error), ..doubt }).collect();
        for output in lowered.tasks {
            draft.releases.extend(output.release.map(|release| (output.task.name.clone(), release)));
            draft.component.tasks.push(output.task);
            draft.component.secrets.extend(output.generated.values().cloned());
            draft.component.generated.extend(output.generated);
            draft.notes.extend(output.notes);
            draft.warnings.extend(output.warnings);
        }
        let charts: Vec<String> = draft.releases.iter().filter_map(|(_, release)| release.chart.version()).collect();
        if !charts.is_empty() {
            draft.component.source_version.get_or_insert(charts.join(", "));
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
