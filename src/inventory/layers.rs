//! How later inventories and `-e` merge into earlier ones.

use super::entry::Null;
use super::reference::is_reference;
use super::source::KINDS;
use crate::yaml::{Content, Node};

/// Lays one inventory over another.
pub fn merge_inventory(base: &mut Node, mut layer: Node) {
    // A bare `poolboy:` declares a component, and a bare `vars:` says nothing; neither unsets.
    let fill = |node: &mut Node| {
        if node.is_null() {
            node.content = Content::Map(Vec::new());
        }
    };
    fill(&mut layer);
    children(&mut layer, Some("vars")).for_each(fill);
    for components in children(&mut layer, Some("components")) {
        fill(components);
        let Content::Map(entries) = &mut components.content else { continue };
        for (name, entry) in entries {
            fill(entry);
            children(entry, Some("vars")).for_each(fill);
            let mut earlier = children(base, Some("components")).flat_map(|all| children(all, Some(name))).next();
            add_earlier_files(entry, earlier.as_deref());
            if let Some(earlier) = &mut earlier
                && changes_kind_of_source(earlier, entry)
            {
                **earlier = earlier.without(&["source"]);
            }
        }
    }
    merge(base, layer);
}

/// `vars_files` is the one list that a layer adds to. It leaves here as a list, even if it was written as one path.
fn add_earlier_files(entry: &mut Node, earlier: Option<&Node>) {
    for files in children(entry, Some("vars_files")) {
        let added = match &files.content {
            Content::List(items) => items.clone(),
            _ if files.text().is_some() => vec![files.clone()],
            _ => continue,
        };
        let earlier = earlier.and_then(|entry| entry.get("vars_files")).map_or(&[][..], Node::items);
        files.content = Content::List([earlier, &added].concat());
    }
}

/// A `git` source has no use for the `version` of the chart that it replaces.
fn changes_kind_of_source(earlier: &Node, later: &Node) -> bool {
    let has = |entry: &Node, kind: &str| entry.get("source").is_some_and(|source| source.get(kind).is_some());
    KINDS.into_iter().any(|kind| has(later, kind) && !has(earlier, kind))
}

/// The nulls within a map, at any depth.
pub fn nulls_in(map: &Node) -> Vec<Null> {
    let mut nulls = Vec::new();
    for (key, node) in map.entries() {
        let within = if node.is_null() { vec![Null { path: Vec::new(), place: node.place() }] } else { nulls_in(node) };
        for mut null in within {
            null.path.insert(0, key.clone());
            nulls.push(null);
        }
    }
    nulls
}

fn children<'a>(node: &'a mut Node, only: Option<&'a str>) -> impl Iterator<Item = &'a mut Node> {
    let entries = match &mut node.content {
        Content::Map(entries) => entries.as_mut_slice(),
        _ => &mut [],
    };
    entries.iter_mut().filter(move |(key, _)| only.is_none_or(|only| only == key)).map(|(_, node)| node)
}

/// Maps merge deeply, and anything else replaces. A null removes an earlier value; with none to
/// remove it stays, because a chart's values give it a meaning.
pub fn merge(base: &mut Node, layer: Node) {
    merge_with(base, layer, Nulls::Unset);
}

/// What a null does to an earlier value.
#[derive(Clone, Copy, PartialEq)]
pub enum Nulls {
    Unset,
    /// It takes the value's place, as with `helm -f a -f b`.
    Stay,
}

pub fn merge_with(base: &mut Node, layer: Node, nulls: Nulls) {
    let whole = is_reference(base) || is_reference(&layer);
    match (&mut base.content, layer.content) {
        (Content::Map(old), Content::Map(new)) if !whole => {
            let mut all: indexmap::IndexMap<String, Node> = old.drain(..).collect();
            for (key, node) in new {
                match all.get_mut(&key) {
                    Some(earlier) if nulls == Nulls::Unset && node.is_null() && !earlier.is_null() => {
                        all.shift_remove(&key);
                    }
                    Some(earlier) => merge_with(earlier, node, nulls),
                    None => {
                        all.insert(key, node);
                    }
                }
            }
            old.extend(all);
        }
        (_, content) => *base = Node { content, ..layer },
    }
}
