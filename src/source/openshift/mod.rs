//! OpenShift Templates, processed with no server and no `oc`.
//!
//! A parameter that the Template generates is made once. Its value is recorded with the component, and `kept` finds
//! it again, also after a rename, so that every object that uses it goes on agreeing with the others.

mod generate;
pub mod kept;
mod process;

pub use self::process::{is_template, process};
