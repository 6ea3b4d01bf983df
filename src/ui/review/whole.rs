//! One run's preview.

use super::highlights::highlights;
use super::sections::{self, Section};
use crate::model::{Change, ComponentChange};
use crate::ui::text::{Line, Tone, paragraphs};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    #[default]
    Folded,
    Full,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Text,
    Markdown,
}

/// How the user has asked to see previews.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    pub detail: Detail,
    pub format: Format,
}

#[derive(Clone, Default)]
pub struct Review {
    /// The components whose source has another version.
    pub sources: Vec<ComponentChange>,
    /// Grouped by component.
    pub changes: Vec<Change>,
}

impl Review {
    pub fn lines(&self, detail: Detail) -> Vec<Line> {
        let titled =
            |section: Section| [vec![Line::new(Tone::Strong, format!("# {}", section.title))], section.lines].concat();
        paragraphs([self.highlights(detail)].into_iter().chain(self.sections(detail).into_iter().map(titled)))
    }

    pub(super) fn highlights(&self, detail: Detail) -> Vec<Line> {
        highlights(&self.sources, &self.changes, detail == Detail::Full)
    }

    pub(super) fn sections(&self, detail: Detail) -> Vec<Section> {
        match detail {
            Detail::Folded => sections::folded(&self.changes),
            Detail::Full => sections::full(&self.changes),
        }
    }
}
