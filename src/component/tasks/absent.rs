//! `absent`: an object that must not exist, whoever made it.

use super::action::{Action, schema_of};
use super::job::{Job, Output};
use super::query::ObjectName;
use crate::model::{Absent, InputError, Intent, Unrecorded};
use crate::yaml::Node;

pub const ACTION: Action = Action {
    key: "absent",
    description: "An object to delete, whoever owns it. An uninstall does not bring it back.",
    schema: schema_of::<ObjectName>,
    lower,
};

fn lower(job: &Job, arguments: &Node) -> Result<Output, InputError> {
    let name: ObjectName = job.scope.expand(arguments)?.typed()?;
    let absent = Absent { key: name.key()?, api_version: name.api_version, is_asked: Unrecorded(true) };
    Ok(job.output(vec![Intent::Absent(absent)]))
}
