//! Which format a record is written in: the oldest whose readers can read all of it.
//!
//! A reader of format 1 takes an intent that it does not know for damage, and advises deleting the head. So a head
//! says 2 for as long as it names a revision with such an intent, and that reader then only asks for a newer fitout.

use crate::model::{Intent, Ledger, Operation, Read, Target};

/// The newest that can be read.
pub const FORMAT: u64 = 2;

pub fn oldest() -> u64 {
    1
}

pub fn of(target: &Target) -> u64 {
    let mut intents = target.components.iter().flat_map(|component| component.intents());
    if intents.any(needs_format_2) { 2 } else { oldest() }
}

/// A reader of format 1 would change the cluster, and leave its attestation to say otherwise.
pub fn of_ledger(ledger: &Ledger) -> u64 {
    if ledger.is_attested { 2 } else { oldest() }
}

fn needs_format_2(intent: &Intent) -> bool {
    match intent {
        // Without its keys, a rollback would replace a list that others have items in.
        Intent::Edit(edit) => !edit.merge_keys.is_empty() || edit.json_patch.is_some(),
        Intent::Object(_) | Intent::Wait(_) => false,
        Intent::Read(Read::Nodes(_)) | Intent::Action(Operation::JoinGlobalNetwork(_)) => false,
        Intent::Absent(_) | Intent::Read(_) | Intent::Action(_) => true,
    }
}
