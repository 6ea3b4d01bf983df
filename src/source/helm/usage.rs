//! What a chart's text shows that it may use. It decides how often Helm is started, so each guess errs towards more.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::bytes::Regex;

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?-u){text}")).expect("the pattern is valid")
}

#[derive(Debug, Default, PartialEq)]
pub struct Usage {
    /// Two renders of the same inputs may differ.
    pub may_generate: bool,
    pub reads_version: bool,
    /// The APIs that it asks for outright, as in `Has "apps/v1"`.
    pub named_apis: BTreeSet<String>,
    pub other_apis: OtherApis,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Eq, Ord)]
pub enum OtherApis {
    #[default]
    None,
    /// It works out a name to ask for, so the group stands somewhere in its text.
    Mentioned,
    /// It goes through the whole list.
    All,
}

impl Usage {
    /// `texts` are the chart's files and its values, since `tpl` makes a template of anything.
    pub fn of(texts: &[&[u8]]) -> Self {
        static RANDOM: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"rand[A-Z]|uuidv4|gen(CA|PrivateKey|SelfSigned|Signed)|htpasswd|bcrypt|shuffle|encryptAES|\{\{[^}]*\b(now|ago)\b",
            )
        });
        static CAPABILITY: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"[."]Capabilities\b(?:\.(\w+)(\.Has\b(?:\s+\\?"([\w./-]+)\\?")?)?)?"#));
        let mut usage = Self::default();
        for text in texts {
            usage.may_generate |= RANDOM.is_match(text);
            for found in CAPABILITY.captures_iter(text) {
                let part = |index| found.get(index).map(|part| String::from_utf8_lossy(part.as_bytes()).into_owned());
                let others = match (part(1).as_deref(), part(2), part(3)) {
                    (Some("APIVersions"), _, Some(name)) => {
                        usage.named_apis.insert(name);
                        OtherApis::None
                    }
                    (Some("APIVersions"), Some(_), None) => OtherApis::Mentioned,
                    (Some("APIVersions"), None, None) => OtherApis::All,
                    (field, ..) => {
                        usage.reads_version = true;
                        // Passed on whole, it is read under another name.
                        if field.is_none() { OtherApis::All } else { OtherApis::None }
                    }
                };
                usage.other_apis = usage.other_apis.max(others);
            }
        }
        usage
    }
}

pub fn mentions(texts: &[&[u8]], word: &str) -> bool {
    let word = pattern(&regex::escape(word));
    texts.iter().any(|text| word.is_match(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chart_depends_on_what_its_text_shows() {
        for (text, may_generate, reads_version, named, other_apis) in [
            ("# for now\na: {{ .Values.a }}", false, false, None, OtherApis::None),
            ("{{ randAlphaNum 5 }}", true, false, None, OtherApis::None),
            ("{{ dateInZone \"06\" (now) \"UTC\" }}", true, false, None, OtherApis::None),
            ("{{ .Capabilities.KubeVersion.Minor }}", false, true, None, OtherApis::None),
            ("{{ $.Capabilities.APIVersions.Has \"a.io/v1/A\" }}", false, false, Some("a.io/v1/A"), OtherApis::None),
            (r#"{"v": "{{ .Capabilities.APIVersions.Has \"a/v1\" }}"}"#, false, false, Some("a/v1"), OtherApis::None),
            ("{{ .Capabilities.APIVersions.Has (printf \"a/%s\" .v) }}", false, false, None, OtherApis::Mentioned),
            ("{{ range .Capabilities.APIVersions }}", false, false, None, OtherApis::All),
            ("{{ include \"a\" .Capabilities }}", false, true, None, OtherApis::All),
        ] {
            let named_apis = named.into_iter().map(String::from).collect();
            assert_eq!(
                Usage::of(&[text.as_bytes()]),
                Usage { may_generate, reads_version, named_apis, other_apis },
                "{text}"
            );
        }
    }
}
