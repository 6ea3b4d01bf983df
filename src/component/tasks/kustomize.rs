//! `kustomize`: the objects of a kustomization.

use super::action::{Action, schema_of};
use super::job::{Job, Output};
use crate::model::{InputError, UnknownFields};
use crate::source::kustomize;
use crate::yaml::Node;

pub const ACTION: Action =
    Action { key: "kustomize", description: "The folder of a kustomization.", schema: schema_of::<String>, lower };

fn lower(job: &Job, arguments: &Node) -> Result<Output, InputError> {
    let written: String = job.scope.expand(arguments)?.typed()?;
    job.folder_on_disk()?;
    let named = job.folder.join(&written);
    let folder = kustomize::folder_of(&named).unwrap_or(named);
    job.objects(kustomize::build(&folder, job.tally)?, UnknownFields::Refuse)
}
