//! The list of every kind of task.

use super::action::Action;

pub const ACTIONS: &[Action] = &[
    super::apply::ACTION,
    super::openshift_template::ACTION,
    super::helm::ACTION,
    super::kustomize::ACTION,
    super::operator::ACTION,
    super::patch::ACTION,
    super::json_patch::ACTION,
    super::merge_config::ACTION,
    super::require_nodes::ACTION,
    super::join_global_network::ACTION,
    super::wait::ACTION,
    super::read::ACTION,
    super::absent::ACTION,
    super::run::ACTION,
    super::exec::ACTION,
];

/// Those that give `tasks.NAME`.
pub const WITH_VALUE: [&str; 3] = [super::read::ACTION.key, super::run::ACTION.key, super::exec::ACTION.key];
