//! The nodes of a target's graph, and the edges that its components declare.
//!
//! Each component and each task lies between two gates, so a `needs` is one edge however much work is on either
//! side. These edges are firm: they have no cycle, and are never dropped. The edges that `infer` adds are soft.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::compose::{Declaration, Declarations, slot};
use crate::kube::readiness;
use crate::model::{Absent, Component, Edit, HookPhase, Intent, Key, Object, Operation, Read, Task, TaskId, Wait};
use crate::scheduler::{Edge, Graph, StepId, numbered};

pub struct Node<'a> {
    pub component: &'a str,
    pub part: Part<'a>,
}

#[derive(Clone, Copy)]
pub enum Part<'a> {
    /// No work: a point where many edges meet.
    Gate,
    Write(&'a Object),
    Ready(&'a Object),
    /// The deletion of a hook that has succeeded.
    Cleanup(&'a Object),
    Edit(&'a Edit),
    Wait(&'a Wait),
    Absent(&'a Absent),
    Read {
        task: &'a str,
        read: &'a Read,
    },
    Operate {
        task: &'a str,
        operation: &'a Operation,
    },
    Deferred {
        task: &'a str,
        after: &'a BTreeSet<TaskId>,
    },
}

/// An object's nodes. Without a wait of its own, it is ready once written.
pub struct Placed<'a> {
    pub key: Key,
    pub component: &'a str,
    pub object: &'a Object,
    pub write: StepId,
    pub ready: StepId,
    pub stage: Stage,
}

/// Writes of one stage follow the same work by firm edges. So they can share a gate without closing a cycle that
/// each alone would not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Stage(usize);

/// Where a task's work begins.
#[derive(Clone, Copy)]
struct Start {
    gate: StepId,
    stage: Stage,
}

#[derive(Default)]
pub struct Layout<'a> {
    pub nodes: Vec<Node<'a>>,
    pub objects: Vec<Placed<'a>>,
    /// For each component, the gates before and after all of its work.
    pub bounds: HashMap<&'a str, (StepId, StepId)>,
    /// What the record has for the tasks that are not known yet, each with the node that stands for it.
    pub expected: Vec<(StepId, &'a Intent)>,
    pub firm: Vec<Edge>,
    /// Inferred edges, the most important first.
    pub soft: Vec<Edge>,
    slots: HashMap<(Key, Option<HookPhase>), usize>,
    /// By the gates of the components and tasks that are needed.
    stages: HashMap<Vec<StepId>, Stage>,
}

impl<'a> Layout<'a> {
    /// Without inferred edges.
    pub(super) fn declared(components: impl Iterator<Item = &'a Component>, declarations: &Declarations<'a>) -> Self {
        let mut layout = Self::default();
        // In this order, what two components share is placed in the earlier, and so closes no cycle.
        for component in needs_first(components.collect(), |component| (&component.name, &component.needs)) {
            layout.add_component(component, declarations);
        }
        layout
    }

    pub fn graph(&self) -> Graph {
        Graph::new(self.nodes.len(), &self.firm, &self.soft)
    }

    pub fn placed(&self, object: &Object) -> Option<&Placed<'a>> {
        self.slots.get(&slot(object)).map(|index| &self.objects[*index])
    }

    /// For a pre-hook that is a post-hook too, the write that makes it again.
    pub fn second_write(&self, object: &Object) -> Option<StepId> {
        if object.hook_phase() != Some(HookPhase::Pre) {
            return None;
        }
        self.slots.get(&(object.key(), Some(HookPhase::Post))).map(|index| self.objects[*index].write)
    }

    /// Adds a node that follows `after`.
    pub fn add(&mut self, component: &'a str, part: Part<'a>, after: impl IntoIterator<Item = StepId>) -> StepId {
        let node = StepId::next(&self.nodes);
        self.nodes.push(Node { component, part });
        self.firm.extend(after.into_iter().map(|first| (first, node)));
        node
    }

    fn add_component(&mut self, component: &'a Component, declarations: &Declarations<'a>) {
        let name = component.name.as_str();
        let needed_components: Vec<_> =
            component.needs.iter().filter_map(|need| self.bounds.get(need.as_str())).map(|(_, end)| *end).collect();
        let start = self.add(name, Part::Gate, needed_components.clone());
        let first_object = self.objects.len();
        let mut done: BTreeMap<&str, StepId> = BTreeMap::new();
        // A workload may become ready only through a post-hook, so those follow the writes before them, as under Helm.
        let mut written: BTreeMap<&str, StepId> = BTreeMap::new();
        let has_post_hooks = component.tasks.iter().any(is_post_hook);
        let mut ends = vec![start];
        let own = component.tasks.iter().filter(|task| !component.unknown.carried.contains(&task.name));
        for task in needs_first(own.collect(), |task| (&task.name, &task.needs)) {
            let needs_in = |gates: &BTreeMap<&str, StepId>| -> Vec<StepId> {
                task.needs.iter().filter_map(|need| gates.get(need.as_str()).copied()).collect()
            };
            let (finished, first_of_task) = (needs_in(&done), self.objects.len());
            let needed = if is_post_hook(task) { needs_in(&written) } else { finished.clone() };
            let stage = self.stage_after([needed.as_slice(), &needed_components].concat());
            let begun = Start { gate: self.add(name, Part::Gate, needed.into_iter().chain([start])), stage };
            let work: Vec<_> = match component.unknown.deferred.get(&task.name) {
                Some(after) => {
                    let node = self.add(name, Part::Deferred { task: &task.name, after }, [begun.gate]);
                    let carried =
                        component.tasks.iter().filter(|other| component.unknown.carried.contains(&other.name));
                    let intents = carried.chain([task]).flat_map(|recorded| &recorded.intents);
                    self.expected.extend(intents.map(|intent| (node, intent)));
                    vec![node]
                }
                None => {
                    let add = |intent| self.add_intent(name, &task.name, intent, begun, declarations);
                    task.intents.iter().map(add).collect()
                }
            };
            let mut end = self.add(name, Part::Gate, work.into_iter().chain([begun.gate]));
            if is_post_hook(task) {
                written.insert(&task.name, end);
                end = self.add(name, Part::Gate, finished.into_iter().chain([end]));
            } else if has_post_hooks {
                let writes: Vec<StepId> = self.objects[first_of_task..].iter().map(|placed| placed.write).collect();
                written.insert(&task.name, self.add(name, Part::Gate, writes.into_iter().chain([begun.gate])));
            }
            done.insert(&task.name, end);
            ends.push(end);
        }
        ends.extend(self.add_cleanups(name, first_object));
        let end = self.add(name, Part::Gate, ends);
        self.bounds.insert(name, (start, end));
    }

    fn stage_after(&mut self, mut gates: Vec<StepId>) -> Stage {
        gates.sort_unstable();
        let next = Stage(self.stages.len());
        *self.stages.entry(gates).or_insert(next)
    }

    /// Returns the node after which the intent is fulfilled.
    fn add_intent(
        &mut self,
        component: &'a str,
        task: &'a str,
        intent: &'a Intent,
        start: Start,
        declarations: &Declarations<'a>,
    ) -> StepId {
        let part = match intent {
            Intent::Object(object) => return self.add_object(component, object, start, declarations),
            Intent::Edit(edit) => Part::Edit(edit),
            Intent::Wait(wait) => Part::Wait(wait),
            Intent::Absent(absent) => Part::Absent(absent),
            Intent::Read(read) => Part::Read { task, read },
            Intent::Action(operation) => Part::Operate { task, operation },
        };
        self.add(component, part, [start.gate])
    }

    fn add_object(
        &mut self,
        component: &'a str,
        object: &'a Object,
        start: Start,
        declarations: &Declarations<'a>,
    ) -> StepId {
        if let Some(placed) = self.placed(object) {
            return placed.ready;
        }
        let Declaration { component, object } = declarations.get(object).unwrap_or(Declaration { component, object });
        let write = self.add(component, Part::Write(object), [start.gate]);
        let ready =
            if readiness::goal(object).is_some() { self.add(component, Part::Ready(object), [write]) } else { write };
        self.slots.insert(slot(object), self.objects.len());
        self.objects.push(Placed { key: object.key(), component, object, write, ready, stage: start.stage });
        ready
    }

    /// A hook's account and role must outlive its Job, so a phase's hooks are deleted together.
    fn add_cleanups(&mut self, component: &'a str, first_object: usize) -> Vec<StepId> {
        let mut cleanups = Vec::new();
        for phase in [HookPhase::Pre, HookPhase::Post] {
            let (mut ready, mut disposable) = (Vec::new(), Vec::new());
            for placed in &self.objects[first_object..] {
                let Some(hook) = placed.object.hook.as_ref().filter(|hook| hook.phase == phase) else { continue };
                ready.push(placed.ready);
                if hook.delete_on_success {
                    disposable.push(placed.object);
                }
            }
            if disposable.is_empty() {
                continue;
            }
            let all_ready = self.add(component, Part::Gate, ready);
            for object in disposable {
                let cleanup = self.add(component, Part::Cleanup(object), [all_ready]);
                if let Some(again) = self.second_write(object) {
                    self.soft.push((cleanup, again));
                }
                cleanups.push(cleanup);
            }
        }
        cleanups
    }
}

fn is_post_hook(task: &Task) -> bool {
    let first = task.intents.first().and_then(Intent::as_object);
    first.and_then(|object| object.hook.as_ref()).is_some_and(|hook| hook.phase == HookPhase::Post)
}

/// Sorts items so that each comes after those that it needs.
fn needs_first<'a, T>(items: Vec<&'a T>, describe: impl Fn(&'a T) -> (&'a String, &'a Vec<String>)) -> Vec<&'a T> {
    let index: HashMap<_, _> = numbered(&items).map(|(index, item)| (describe(item).0, index)).collect();
    let mut edges = Vec::new();
    for (then, item) in numbered(&items) {
        edges.extend(describe(item).1.iter().filter_map(|need| index.get(need)).map(|first| (*first, then)));
    }
    let graph = Graph::new(items.len(), &[], &edges);
    let mut depth = vec![0; items.len()];
    for item in graph.order() {
        depth[item] = graph.before(item).map(|need| depth[need] + 1).max().unwrap_or(0);
    }
    let mut sorted: Vec<_> = items.into_iter().zip(depth).collect();
    sorted.sort_by_key(|(_, depth)| *depth);
    sorted.into_iter().map(|(item, _)| item).collect()
}
