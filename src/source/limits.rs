//! The limits on one source, as it is fetched and as it is rendered.

use std::io;
use std::time::Duration;

use crate::model::InputError;

/// As it is downloaded, and again as it is unpacked.
pub const MAX_SOURCE_BYTES: u64 = 512 << 20;
pub const MAX_SOURCE_FILES: usize = 100_000;
/// For one start of a program that renders.
pub const MAX_RUN_TIME: Duration = Duration::from_secs(300);

/// Links to folders can make a few files look like any number, so a walk that follows them counts what it has met.
pub fn check_walk(met: usize) -> io::Result<()> {
    if met > MAX_SOURCE_FILES {
        return Err(io::Error::other("with its links followed, it has more than the limit of 100,000 files"));
    }
    Ok(())
}

pub fn too_large() -> InputError {
    InputError::new("it is larger than the limit of 512 MiB or 100,000 files for one source")
        .help("fetch a smaller artifact, or copy what you need beside the inventory")
}

pub fn too_slow(timeout: Duration) -> InputError {
    let limit = jiff::SignedDuration::try_from(timeout).unwrap_or_default();
    InputError::new(format!("gave up after {limit:#}")).help("try again, or allow more time with --timeout")
}
