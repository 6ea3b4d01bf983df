//! The limits on one source that is fetched.

use std::time::Duration;

use crate::model::InputError;

/// As it is downloaded, and again as it is unpacked.
pub const MAX_SOURCE_BYTES: u64 = 512 << 20;
pub const MAX_SOURCE_FILES: usize = 100_000;

pub fn too_large() -> InputError {
    InputError::new("it is larger than the limit of 512 MiB or 100,000 files for one source")
        .help("fetch a smaller artifact, or copy what you need beside the inventory")
}

pub fn too_slow(timeout: Duration) -> InputError {
    let limit = jiff::SignedDuration::try_from(timeout).unwrap_or_default();
    InputError::new(format!("gave up after {limit:#}")).help("try again, or allow more time with --timeout")
}
