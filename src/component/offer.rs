//! What a component's outputs are to the components that need it.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Output, TaskId};

#[derive(Clone, Default)]
pub struct Offer {
    pub known: BTreeMap<String, Output>,
    /// Each with the tasks whose values it waits for.
    pub pending: BTreeMap<String, BTreeSet<TaskId>>,
    /// Not even the names are known: it is not part of the render, and there is no record to look in.
    pub is_unknown: bool,
}

/// By component, of those that have been rendered.
pub type Offers = BTreeMap<String, Offer>;
