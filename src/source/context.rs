//! What a source may know of the cluster that it is rendered for.

use crate::model::{Access, Facts, Ledger, Target};

pub struct Context<'a> {
    pub facts: &'a Facts,
    /// What is recorded, for the values that are generated once.
    pub previous: Option<&'a Target>,
    /// What of `previous` was really written, and which hooks have run.
    pub ledger: Option<&'a Ledger>,
    /// `None` when there is no cluster.
    pub access: Option<&'a Access>,
}
