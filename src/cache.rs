//! Where downloads are kept between runs.

use std::path::PathBuf;

/// An absolute path in the user's cache, which may not exist yet. `None` for a user with no home.
pub fn folder(name: &str) -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_CACHE_HOME").filter(|value| !value.is_empty()).map(PathBuf::from);
    let base = chosen.or_else(|| Some(std::env::home_dir()?.join(".cache")))?;
    std::path::absolute(base.join("fitout").join(name)).ok()
}
