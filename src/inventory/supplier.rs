//! `$output`, `$cluster` and `$generate`: the references whose values only a render can supply.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::entry::Entry;
use crate::model::{InputError, Place, digest};
use crate::yaml::{Content, Node};

pub const OUTPUT: &str = "$output";
pub const CLUSTER: &str = "$cluster";
pub const GENERATE: &str = "$generate";
pub const TEMPLATE: &str = "$template";

/// How the name of a `$generate` among the shared variables begins. Every component that uses it gets one value.
pub const SHARED_NAME: &str = "shared";

pub trait Supplier {
    /// The value of a reference, and whether it is a secret. One that is not known yet is null.
    fn supply(&self, kind: &str, argument: &Node) -> Result<(Value, bool), InputError>;

    /// Whether anything that was asked for is not known yet. A fault may then be the fault of that null.
    fn lacks_any(&self) -> bool;
}

/// Gives each `$generate` within `node` that has no `name` its path as one, by which its value is kept.
pub fn name_generated(node: &mut Node, path: &str) {
    match &mut node.content {
        Content::List(items) => {
            for item in items {
                if let Some(path) = path_of_item(item, path) {
                    name_generated(item, &path);
                }
            }
        }
        Content::Map(entries) => {
            for (key, value) in entries {
                if key != GENERATE {
                    name_generated(
                        value,
                        &if key.starts_with('$') { path.to_owned() } else { format!("{path}.{key}") },
                    );
                    continue;
                }
                if value.is_null() {
                    *value = value.holding(json!({}));
                }
                let (name, is_named) = (value.holding(path.into()), value.get("name").is_some());
                if let Content::Map(arguments) = &mut value.content
                    && !is_named
                {
                    arguments.push(("name".to_owned(), name));
                }
            }
        }
        Content::Plain(_) | Content::Text(_) => {}
    }
}

/// An item of a list is known by its `name`, and an override by its `match`. Its position would pass its value to
/// another item when one is put before it.
pub fn path_of_item(item: &Node, list: &str) -> Option<String> {
    let name = item.get("name").and_then(Node::text).map(String::from);
    let label = name.or_else(|| Some(digest(&item.get("match")?.to_value())))?;
    Some(format!("{list}[{label}]"))
}

/// The arguments of every reference of one kind within `node`.
pub fn arguments_of<'a>(kind: &str, node: &'a Node) -> Vec<&'a Node> {
    let within = node.items().iter().chain(node.entries().iter().map(|(_, value)| value));
    node.get(kind).into_iter().chain(within.flat_map(|inner| arguments_of(kind, inner))).collect()
}

/// The components whose outputs an entry uses, itself or through the `shared` variables that its templates mention.
pub fn offering_components(entry: &Entry, shared: Option<&Node>) -> Vec<(String, Place)> {
    static USE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?-u)\boutputs(?:\.(\w+)|\[['"]([\w.-]+)['"]\])"#).expect("the pattern is valid")
    });
    let (mut found, mut seen, mut pending) = (Vec::new(), BTreeSet::new(), vec![&entry.node]);
    while let Some(node) = pending.pop() {
        for argument in arguments_of(OUTPUT, node) {
            let component = argument.text().and_then(|text| text.rsplit_once('.'));
            found.extend(component.map(|(component, _)| (component.to_owned(), argument.place())));
        }
        for argument in arguments_of(TEMPLATE, node) {
            let text = argument.text().unwrap_or_default();
            let names = USE.captures_iter(text).filter_map(|used| used.get(1).or(used.get(2)));
            found.extend(names.map(|name| (name.as_str().to_owned(), argument.place())));
            let words = text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| seen.insert(*word));
            pending.extend(words.filter_map(|word| shared?.get(word)));
        }
    }
    found
}
