//! What the record keeps of a write, for the next run to decide each field by.

use serde_json::Value;

use super::differences;
use super::subject::Subject;
use super::verdict::{Sharing, Verdict, Why};
use super::writers::Writer;
use crate::kube::fields;
use crate::model::{Mend, Object, Shared, digest};

/// `sharing` is what the write was decided by, and `before` what was kept of the write before it.
pub fn remember(object: &Object, reply: &Value, sharing: &Sharing, before: Option<&Shared>) -> Shared {
    let mut memory = Shared { rotated: sharing.rotated.clone(), ..Shared::default() };
    for difference in differences::find(&Subject::without_history(object, reply)) {
        if difference.relation != differences::Relation::Beside {
            memory.respelt.insert(fields::describe(&difference.path), digest(&difference.live));
        }
    }
    for field in &sharing.fields {
        let name = field.name();
        let controller = match &field.writer {
            Some(Writer::Controller(name)) => Some(name.clone()),
            _ => None,
        };
        let last_mend = before.and_then(|before| before.mended.get(&name));
        match field.verdict {
            Verdict::Left(why) => {
                // The reply has their value, which must never pass for ours.
                memory.respelt.retain(|other, _| !fields::is_within(other, &name));
                if let Some(stored) = before.and_then(|before| before.respelt.get(&name)) {
                    memory.respelt.insert(name.clone(), stored.clone());
                }
                if let (Why::Contested, Some(mend)) = (why, last_mend) {
                    memory.mended.insert(name.clone(), mend.clone());
                }
                memory.left.insert(name, controller);
            }
            Verdict::Drift if !field.writer.as_ref().is_some_and(Writer::is_person) => {
                let found = digest(&field.live);
                let times = last_mend.filter(|mend| mend.found == found).map_or(1, |mend| mend.times.saturating_add(1));
                memory.mended.insert(name, Mend { controller, found, times });
            }
            Verdict::Drift | Verdict::Written | Verdict::Removed => {}
        }
    }
    memory
}
