//! `require_nodes`: a check that some node could run the component.

use std::collections::BTreeMap;

use serde_json::Value;

use super::action::{Action, schema_of};
use super::job::{Job, Output};
use crate::component::kind::Kind;
use crate::model::{InputError, Intent, Read};
use crate::yaml::{Node, TextOr};

pub const ACTION: Action = Action {
    key: "require_nodes",
    description: "Labels that a schedulable node must have.",
    schema: schema_of::<TextOr<BTreeMap<String, Value>>>,
    lower,
};

fn lower(job: &Job, arguments: &Node) -> Result<Output, InputError> {
    let selector = job.scope.expand(arguments)?;
    let labels = selector.holding(Kind::Labels.read(&selector)?).typed()?;
    Ok(job.output(vec![Intent::Read(Read::Nodes(labels))]))
}
