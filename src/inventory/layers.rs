//! How later inventories and `-e` merge into earlier ones.

use super::reference::is_reference;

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
    for components in children(&mut layer, Some("components")) {
        fill(components);
        for entry in children(components, None) {
            fill(entry);
            children(entry, Some("vars")).for_each(fill);
        }
    }
    merge(base, layer);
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
    let whole = is_reference(base) || is_reference(&layer);
    match (&mut base.content, layer.content) {
        (Content::Map(old), Content::Map(new)) if !whole => {
            let mut all: indexmap::IndexMap<String, Node> = old.drain(..).collect();
            for (key, node) in new {
                match all.get_mut(&key) {
                    Some(earlier) if node.is_null() && !earlier.is_null() => {
                        all.shift_remove(&key);
                    }
                    Some(earlier) => merge(earlier, node),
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
