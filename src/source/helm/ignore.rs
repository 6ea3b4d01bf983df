//! `.helmignore`, as far as it decides which files of a chart's folder count.

use std::path::Path;

use regex::Regex;

#[derive(Default)]
pub struct Ignore(Vec<Rule>);

struct Rule {
    pattern: Regex,
    only_folders: bool,
}

impl Ignore {
    pub fn of(chart: &Path) -> Self {
        Self::parse(&std::fs::read_to_string(chart.join(".helmignore")).unwrap_or_default())
    }

    /// A rule with `!` is passed over: under Helm it ignores nearly everything else, so no chart that works has one.
    fn parse(text: &str) -> Self {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let rules = lines.filter(|line| !line.is_empty() && !line.starts_with(['#', '!'])).filter_map(|line| {
            let glob = line.trim_end_matches('/');
            let start = if glob.contains('/') { "^" } else { "(^|/)" };
            let escaped = regex::escape(glob.trim_start_matches('/'));
            let body = escaped.replace(r"\*", "[^/]*").replace(r"\?", "[^/]").replace(r"\[", "[").replace(r"\]", "]");
            Some(Rule { pattern: Regex::new(&format!("{start}{body}$")).ok()?, only_folders: line.ends_with('/') })
        });
        Self(rules.collect())
    }

    /// `name` is from the chart's folder.
    pub fn hides(&self, name: &str, is_folder: bool) -> bool {
        self.0.iter().any(|rule| (is_folder || !rule.only_folders) && rule.pattern.is_match(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_with_a_slash_is_from_the_top_and_any_other_is_of_a_name() {
        let ignore = Ignore::parse("# a\r\n*.md\r\n/top.yaml\ncrds/kustomization.yaml\nci/\n");
        let names = ["a/b.md", "top.yaml", "a/top.yaml", "crds/kustomization.yaml", "crds/a.yaml", "ci"];
        assert_eq!(names.map(|name| ignore.hides(name, false)), [true, true, false, true, false, false]);
        assert!(ignore.hides("a/ci", true));
    }
}
