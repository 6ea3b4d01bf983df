//! Paths such as `db.password`, in `-e` and in references.

/// Splits at dots; `\.` is a dot within a key.
pub fn split(dotted: &str) -> Vec<String> {
    dotted.replace("\\.", "\0").split('.').map(|key| key.replace('\0', ".")).collect()
}
