//! Finds the reads whose present answer is no guide to what they will say when the run comes to them.
//!
//! It goes by the record alone. A change that only the cluster shows, such as drift, is caught when the read is taken.

use std::collections::{BTreeSet, HashMap};

use super::compose::Declarations;
use super::layout::{Layout, Part};
use crate::kube::answers;
use crate::model::{
    Apis, Component, Edit, IF_ABSENT, InputError, Intent, Key, Object, Operation, Read, Record, Target, TaskId, Usage,
};
use crate::policy::edit;
use crate::scheduler::{StepId, numbered};

/// The reads whose present answer a render has assumed, although the run is about to write the very object.
///
/// A `suspect` is one with whose answer a task failed to render. For that, any change before it is reason enough.
pub fn stale_reads(
    target: &Target,
    record: &Record,
    apis: &Apis,
    suspects: &BTreeSet<TaskId>,
) -> Result<BTreeSet<TaskId>, InputError> {
    let is_assumed =
        |intent: &Intent| intent.as_lookup().is_some_and(|lookup| matches!(*lookup.usage, Usage::Assumed(_)));
    if !target.components.iter().flat_map(Component::intents).any(is_assumed) {
        return Ok(BTreeSet::new());
    }
    let layout = Layout::new(target.components.iter(), &Declarations::of(target)?, apis);
    let recorded_edits: Vec<&Edit> = edit::declared(&record.current).map(|(_, edit)| edit).collect();
    let is_edited = |key: &Key| recorded_edits.iter().any(|edit| edit.key == *key);
    let recorded: HashMap<Key, &Object> = record.current.objects().map(|object| (object.key(), object)).collect();
    let changes = |node: StepId| match layout.nodes[node].part {
        Part::Write(object) if !object.marked(IF_ABSENT) => {
            let key = object.key();
            let receipt = record.ledger.objects.get(&key).filter(|receipt| receipt.attempts.is_empty());
            let Some(applied) = receipt.and_then(|receipt| receipt.applied.as_ref()) else { return true };
            // A receipt has the manifest with its edits folded in, and a revision has it without.
            let before = if is_edited(&key) { recorded.get(&key).copied() } else { Some(&applied.object) };
            before.is_none_or(|before| before.trimmed_from.is_none() && before.manifest != object.manifest)
        }
        Part::Edit(edit) => !recorded_edits.contains(&edit),
        Part::Operate { operation: Operation::Program(program), .. } => program.call.is_some(),
        Part::Deferred { .. } => true,
        _ => false,
    };
    let graph = layout.graph();
    let follows_change = if suspects.is_empty() { Vec::new() } else { graph.follows(changes) };

    let mut stale = BTreeSet::new();
    for (id, node) in numbered(&layout.nodes) {
        let Part::Read { task, read: Read::Objects(lookup) } = node.part else { continue };
        let task = TaskId::new(node.component, task);
        let is_subject = |first: &StepId| match layout.nodes[*first].part {
            Part::Write(object) => answers::may_find(lookup, &object.manifest),
            Part::Edit(edit) => edit.key == lookup.key,
            _ => false,
        };
        let is_rewritten = graph.before(id).filter(is_subject).any(changes);
        if matches!(*lookup.usage, Usage::Assumed(_))
            && (is_rewritten || (suspects.contains(&task) && follows_change[id]))
        {
            stale.insert(task);
        }
    }
    Ok(stale)
}
