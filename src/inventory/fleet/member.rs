//! What a fleet adds to one cluster's inventory.

use std::collections::BTreeMap;

use crate::model::Memo;
use crate::yaml::Node;

#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    /// By component, as in a file of `-e`. They lie over the inventories, and under `-e`.
    pub vars: Option<Node>,
    /// All the clusters of a fleet have the same one.
    pub memo: Memo,
}

impl Member {
    /// Outside a fleet, one that keeps nothing.
    pub fn memo_of(member: Option<&Self>) -> Memo {
        member.map(|member| member.memo.clone()).unwrap_or_default()
    }
}
