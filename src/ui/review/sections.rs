//! The changes of a preview as a diff, in a section for each component.

use indexmap::{IndexMap, IndexSet};

use super::fold::{Entry, Folded, Shared, fold};
use crate::model::{Change, Verb};
use crate::ui::diff;
use crate::ui::run::verb;
use crate::ui::text::{Line, Tone, capped, count, hanging, listed, tally};

const MOST_NAMED: usize = 10;
/// An object with more lines than this goes to the end of its section, so that dashboards do not bury Deployments.
const BULKY: usize = 30;
const MOST_KINDS: usize = 5;

pub struct Section {
    pub title: String,
    /// Such as `3 to update, 1 to delete`.
    pub counts: String,
    pub lines: Vec<Line>,
}

fn counts<'a>(changes: impl Iterator<Item = &'a Change>) -> String {
    let mut by_verb = IndexMap::<String, usize>::new();
    for change in changes {
        *by_verb.entry(format!("to {}", verb(change.action))).or_default() += 1;
    }
    tally(by_verb.iter().map(|(words, number)| (*number, words.as_str())))
}

pub fn full(changes: &[Change]) -> Vec<Section> {
    let section = |changes: &[Change]| {
        let mut body = Body::default();
        for change in changes {
            let heading = body.heading(change);
            body.lines.push(heading);
            body.lines.extend(change.fields.iter().flat_map(diff::field));
        }
        Section { title: changes[0].component.clone(), counts: counts(changes.iter()), lines: body.finish() }
    };
    changes.chunk_by(|a, b| a.component == b.component).map(section).collect()
}

/// What several components share comes first, in a section of its own.
pub fn folded(changes: &[Change]) -> Vec<Section> {
    let Folded { changes: entries, shared } = fold(changes);
    let components = |shared: &Shared| -> IndexSet<&str> {
        shared.members.iter().map(|member| entries[*member].change.component.as_str()).collect()
    };
    let mut common = Body::default();
    let mut bodies: IndexMap<&str, Body> =
        entries.iter().map(|entry| (entry.change.component.as_str(), Body::default())).collect();
    for shared in &shared {
        let components = components(shared);
        let body = if components.len() == 1 { &mut bodies[components[0]] } else { &mut common };
        body.shared(shared, &entries, components.len());
    }
    for entry in &entries {
        bodies[entry.change.component.as_str()].entry(entry);
    }
    let common = Section { title: "In several components".into(), counts: String::new(), lines: common.finish() };
    let own = entries.chunk_by(|a, b| a.change.component == b.change.component).map(|entries| {
        let title = entries[0].change.component.clone();
        let lines = bodies.get_mut(title.as_str()).map(std::mem::take).unwrap_or_default().finish();
        Section { title, counts: counts(entries.iter().map(|entry| &entry.change)), lines }
    });
    [common].into_iter().chain(own).filter(|section| !section.lines.is_empty()).collect()
}

#[derive(Default)]
struct Body<'a> {
    lines: Vec<Line>,
    bulky: Vec<Vec<Line>>,
    /// On an empty cluster one reason holds for most objects; it is given once, below them.
    unverified: IndexSet<&'a str>,
}

impl<'a> Body<'a> {
    fn heading(&mut self, change: &'a Change) -> Line {
        diff::heading(change).and(Tone::Faint, self.marks([change]))
    }

    fn marks(&mut self, changes: impl IntoIterator<Item = &'a Change>) -> String {
        let reasons = changes.into_iter().filter_map(|change| change.unverified.as_deref());
        let numbers: IndexSet<usize> = reasons.map(|reason| self.unverified.insert_full(reason).0 + 1).collect();
        numbers.iter().map(|number| format!(" [unverified {number}]")).collect()
    }

    fn entry(&mut self, Entry { change, schema, has_shared }: &'a Entry) {
        let mut own: Vec<Line> = Vec::new();
        if !schema.new_fields.is_empty() {
            let names = listed(schema.new_fields.iter(), 3);
            let text = format!("+     schema: {} ({names})", count(schema.new_fields.len(), "new field"));
            own.push(Line::new(Tone::Good, text));
        }
        if schema.descriptions > 0 {
            own.push(Line::new(
                Tone::Faint,
                format!("      schema: {} reworded", count(schema.descriptions, "description")),
            ));
        }
        own.extend(change.fields.iter().flat_map(diff::field));
        let is_told = *has_shared && own.is_empty() && change.reason.is_none() && change.action == Verb::Update;
        if is_told {
            return;
        }
        own.insert(0, self.heading(change));
        if own.len() > BULKY { self.bulky.push(own) } else { self.lines.extend(own) }
    }

    fn shared(&mut self, shared: &Shared, entries: &'a [Entry], components: usize) {
        let members = || shared.members.iter().map(|member| &entries[*member].change);
        let mut kinds = IndexMap::<&str, usize>::new();
        for change in members() {
            *kinds.entry(change.kind()).or_default() += 1;
        }
        kinds.sort_by(|_, one, _, other| other.cmp(one));
        let kinds = listed(kinds.iter().map(|(kind, number)| format!("{number} {kind}")), MOST_KINDS);
        let scope = if components > 1 { format!(" of {components} components") } else { String::new() };
        let title = format!("! in {}{scope}", count(shared.members.len(), "object"));
        let marks = self.marks(members());
        self.lines
            .push(Line::new(Tone::Caution, title).and(Tone::Plain, format!(" ({kinds})")).and(Tone::Faint, marks));
        if !shared.is_of_labels() {
            let names = members().map(|change| vec![Line::plain(format!("    {}", change.object))]);
            self.lines.extend(capped(names.collect(), MOST_NAMED, "    "));
        }
        self.lines.extend(shared.fields.iter().flat_map(diff::field));
    }

    fn finish(mut self) -> Vec<Line> {
        self.bulky.sort_by_key(Vec::len);
        self.lines.extend(self.bulky.concat());
        for (index, reason) in self.unverified.iter().enumerate() {
            self.lines.extend(hanging(Line::new(Tone::Faint, format!("  [unverified {}] ", index + 1)), reason));
        }
        self.lines
    }
}
