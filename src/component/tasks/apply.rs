//! `apply`: files and folders of manifests.

use super::action::{Action, schema_of};
use super::job::{Job, Output, Paths};
use crate::model::{InputError, UnknownFields};
use crate::yaml::Node;

pub const ACTION: Action = Action {
    key: "apply",
    description: "Files or folders of manifests. Only `.j2` files are templated.",
    schema: schema_of::<Paths>,
    lower,
};

fn lower(job: &Job, arguments: &Node) -> Result<Output, InputError> {
    job.objects(job.documents(arguments)?, UnknownFields::Refuse)
}
