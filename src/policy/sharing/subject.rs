//! All that the sharing of one object is decided from.

use std::sync::Arc;

use serde_json::Value;

use crate::model::{Applied, Fields, Object, Shared};

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub object: &'a Object,
    /// The last confirmed write. None at adoption.
    pub applied: Option<&'a Applied>,
    /// The manifest of that write, and those of later ones that may have landed.
    pub earlier: &'a [Arc<Value>],
    /// Whether an autoscaler targets it.
    pub autoscaled: bool,
    pub live: &'a Value,
    /// The UID that the last confirmed write went to.
    pub written_uid: Option<&'a str>,
}

impl<'a> Subject<'a> {
    /// An object as the server has just answered a write of it, or as it is compared with its manifest alone.
    pub fn without_history(object: &'a Object, live: &'a Value) -> Self {
        Self { object, applied: None, earlier: &[], autoscaled: false, live, written_uid: None }
    }

    pub fn memory(&self) -> Option<&'a Shared> {
        self.applied?.shared.as_ref()
    }

    /// Whether the live object is the one that fitout wrote, so that what else is in it was added since. In one
    /// that is adopted or was replaced, it may be the older state that the manifest is there to correct.
    pub fn is_as_written(&self) -> bool {
        self.applied.is_some() && self.written_uid == Some(self.live.uid())
    }
}
