//! `join_global_network`: lifts the isolation of a project on OpenShift's multitenant network.

use super::action::{Action, schema_of};
use super::job::{Job, Output};
use crate::kube::names;
use crate::model::{InputError, Intent, Operation};
use crate::yaml::Node;

pub const ACTION: Action = Action {
    key: "join_global_network",
    description: "A namespace to join to OpenShift's global network.",
    schema: schema_of::<String>,
    lower,
};

fn lower(job: &Job, arguments: &Node) -> Result<Output, InputError> {
    let namespace: String = job.scope.expand(arguments)?.typed()?;
    names::check_label("namespace", &namespace)?;
    Ok(job.output(vec![Intent::Action(Operation::JoinGlobalNetwork(namespace))]))
}
