//! What a fleet adds to one cluster's inventory.

use std::collections::BTreeMap;

use crate::yaml::Node;

#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    /// By component, as in a file of `-e`. They lie over the inventories, and under `-e`.
    pub vars: Option<Node>,
}
