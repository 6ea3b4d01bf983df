//! The limits on a whole installation: how many objects it has, and how much memory they take.
//!
//! Each file and template has limits of its own, but many small ones add up, and so does one value that is copied into
//! many objects. Whatever makes objects or makes them larger reports here, ahead of the work where it can.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;

use crate::model::{InputError, Memo};
use crate::yaml;

/// Room for the greatest number of objects, each the size of a usual Deployment.
const MAX_WEIGHT: usize = 1 << 30;

#[derive(Default)]
pub struct Tally {
    objects: AtomicUsize,
    /// As [`yaml::weight`] gives it.
    weight: AtomicUsize,
    /// A tally goes wherever files are read, and so it carries those that have been read before.
    pub(super) memo: Memo,
}

impl Tally {
    pub fn new(memo: Memo) -> Self {
        Self { memo, ..Self::default() }
    }

    pub fn add<'a>(&self, manifests: impl Iterator<Item = &'a Value>) -> Result<(), InputError> {
        for manifest in manifests {
            self.objects.fetch_add(1, Ordering::Relaxed);
            self.weight.fetch_add(yaml::weight(manifest), Ordering::Relaxed);
        }
        self.check()
    }

    /// Notes that `value` is about to be copied into a number of objects.
    pub fn add_copies(&self, value: &Value, objects: usize) -> Result<(), InputError> {
        self.weight.fetch_add(yaml::weight(value) * objects, Ordering::Relaxed);
        self.check()
    }

    /// Fails once any thread has passed a limit.
    pub fn check(&self) -> Result<(), InputError> {
        if self.objects.load(Ordering::Relaxed) > yaml::MAX_OBJECTS {
            return Err(yaml::too_many_objects());
        }
        if self.weight.load(Ordering::Relaxed) > MAX_WEIGHT {
            return Err(InputError::new("the objects take more than the limit of 1 GiB of memory in all").help(
                "look for a large value that goes into many objects, or divide them among several installations",
            ));
        }
        Ok(())
    }
}
