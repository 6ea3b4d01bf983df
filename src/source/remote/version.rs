//! Finds the newest release among the tags of a repository or a registry.

/// The numbers of `v1.2.3` or `1.4`. A pre-release, or a name such as `latest`, has none.
fn numbers(tag: &str) -> Option<Vec<u64>> {
    tag.strip_prefix('v').unwrap_or(tag).split('.').map(|number| number.parse().ok()).collect()
}

/// The highest tag, if `current` is a version too and is lower.
pub fn newer<'a>(current: &str, tags: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let current = numbers(current)?;
    let (newest, tag) = tags.filter_map(|tag| Some((numbers(tag)?, tag))).max()?;
    // `v3` commonly follows `v3.1.0`, which is then no news.
    (newest > current && !newest.starts_with(&current)).then_some(tag)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_are_ordered_by_their_numbers() {
        let tags = ["v1.9.0", "v1.10.0", "v2.0.0-rc.1", "latest"];
        for (current, expected) in [("v1.9.0", Some("v1.10.0")), ("1.10.0", None), ("v1", None), ("main", None)] {
            assert_eq!(newer(current, tags.into_iter()), expected, "{current}");
        }
    }
}
