//! Sets some fields of an object, and later puts back what they held.
//!
//! An edit is taken apart into leaves. For each one that it changes, the ledger has an `EditedField` with the
//! prior value, stored before the write. Such a field belongs to one UID: on any other object of that name it is
//! void, so the edit starts afresh there and nothing is reverted. Field ownership could not do this job, since it
//! cannot give a field back its earlier value, and old servers have none.
//!
//! On an object that fitout also declares, an edit becomes part of the manifest as far as it can: see [`fold`].

mod apply;
mod fold;
mod leaves;
mod operations;
#[cfg(test)]
mod patch_tests;
mod reply;
mod request;
mod revert;
#[cfg(test)]
mod tests;

pub use apply::{apply, note};
pub use fold::fold;
pub use leaves::{FieldId, as_recorded, declaration_id, declared, declared_fields, field_id, leaves, sketch, view};
pub use operations::{check as check_operations, patched};
pub use reply::{Loss, confirm};
pub use request::{Guard, guarded_operations};
pub use revert::{Reverted, revert};
