//! A component's tasks as they are written: those of its source, and those that the inventory adds to them.

use indexmap::IndexMap;

use super::definition::Definition;
use super::order;
use super::tasks::Task;
use crate::inventory::Entry;
use crate::model::{InputError, Place};
use crate::yaml::{Node, TextOr};

/// What the inventory's tasks call all that the component's source holds.
pub const SOURCE: &str = "source";
/// The task of a source that has no definition.
pub const ONLY_TASK: &str = "apply";

pub struct Item<'a> {
    pub work: Work<'a>,
    pub needs: Vec<String>,
}

#[derive(Clone, Copy)]
pub enum Work<'a> {
    /// A source that has no definition.
    Source,
    /// `node` is the task as it was parsed.
    Defined {
        task: &'a Task,
        node: &'a Node,
    },
    Added {
        task: &'a Task,
        node: &'a Node,
    },
}

impl Work<'_> {
    pub fn place_of(self, key: &str) -> Option<Place> {
        match self {
            Self::Source => None,
            Self::Defined { node, .. } | Self::Added { node, .. } => Some(node.place_of(&[key])),
        }
    }

    pub fn gives_value(self) -> bool {
        matches!(self, Self::Defined { task, .. } | Self::Added { task, .. } if task.gives_value())
    }
}

/// The `tasks` of an inventory's component.
pub struct Additions<'a> {
    tasks: Vec<(&'a String, Task, &'a Node)>,
    /// The added tasks that go before the source.
    source_needs: Vec<String>,
}

impl<'a> Additions<'a> {
    pub fn of(entry: &'a Entry) -> Result<Self, InputError> {
        let mut additions = Self { tasks: Vec::new(), source_needs: Vec::new() };
        for (name, node) in entry.node.get("tasks").into_iter().flat_map(Node::entries) {
            if node.is_null() {
                continue;
            }
            if name != SOURCE {
                additions.tasks.push((name, Task::read(name, node)?, node));
                continue;
            }
            let help = "`source` is the component's own source, and takes only `needs`";
            node.check_keys("key", &["needs"]).map_err(|error| error.help(help))?;
            let needs: Option<TextOr<Vec<String>>> = node.get("needs").map_or(Ok(None), Node::typed)?;
            additions.source_needs = needs.map(|needs| needs.as_slice().to_vec()).unwrap_or_default();
        }
        Ok(additions)
    }

    /// Every task by name, with its needs checked.
    pub fn agenda(&'a self, definition: Option<&'a Definition>) -> Result<IndexMap<&'a str, Item<'a>>, InputError> {
        let mut items = IndexMap::new();
        if let Some(definition) = definition {
            let nodes = definition.node.get("tasks").into_iter().flat_map(Node::entries);
            for ((name, task), (_, node)) in definition.tasks.iter().zip(nodes) {
                let needs = [task.needs(), &self.source_needs].concat();
                items.insert(name.as_str(), Item { work: Work::Defined { task, node }, needs });
            }
        } else {
            items.insert(ONLY_TASK, Item { work: Work::Source, needs: self.source_needs.clone() });
        }
        if self.tasks.is_empty() && self.source_needs.is_empty() {
            return Ok(items);
        }

        let of_source: Vec<String> = items.keys().map(|name| (*name).to_owned()).collect();
        for (name, task, node) in &self.tasks {
            let spelt_out = |need: &String| if need == SOURCE { of_source.clone() } else { vec![need.clone()] };
            let needs = task.needs().iter().flat_map(spelt_out).collect();
            if items.insert(name.as_str(), Item { work: Work::Added { task, node }, needs }).is_some() {
                let error = InputError::new(format!("its source already has a task `{name}`")).at(node.place());
                return Err(error.help("choose another name"));
            }
        }
        let mut needs: order::Needs = items.iter().map(|(name, item)| (*name, item.needs.as_slice())).collect();
        // So that a slip for it is put right.
        needs.entry(SOURCE).or_default();
        order::sorted("task", &needs, |name| items.get(name)?.work.place_of("needs"))?;
        Ok(items)
    }
}
