//! The list of every kind of task.

use super::action::Action;

pub const ACTIONS: &[Action] = &[
    super::apply::ACTION,
    super::openshift_template::ACTION,
    super::helm::ACTION,
    super::kustomize::ACTION,
    super::operator::ACTION,
    super::patch::ACTION,
    super::merge_config::ACTION,
    super::require_nodes::ACTION,
    super::join_global_network::ACTION,
    super::wait::ACTION,
];
