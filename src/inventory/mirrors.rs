//! The inventory's `registries`: where each image is to be pulled from.

use std::collections::BTreeMap;

use crate::model::InputError;
use crate::yaml::Node;

const DOCKER_HUB: &str = "docker.io";

#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Mirrors {
    /// Each prefix and what replaces it. A mirror stands for itself, so nothing is rewritten twice.
    prefixes: BTreeMap<String, String>,
}

impl Mirrors {
    pub fn read(registries: &Node) -> Result<Self, InputError> {
        let mut prefixes = BTreeMap::new();
        for (registry, node) in registries.entries() {
            let prefix = |text: &str| prefix(text).map_err(|error| error.at(node.place()));
            let (registry, mirror) = (prefix(registry)?, prefix(&node.typed::<String>()?)?);
            for from in [registry, mirror.clone()] {
                if prefixes.insert(from.clone(), mirror.clone()).is_some_and(|earlier| earlier != mirror) {
                    return Err(InputError::new(format!(
                        "`{from}` is a mirror that is mirrored itself, or has two mirrors"
                    ))
                    .at(node.place())
                    .help("point each registry straight at its final mirror"));
                }
            }
        }
        Ok(Self { prefixes })
    }

    /// Whether the image, as it is written, is in a mirrored registry or in a mirror.
    pub fn covers(&self, image: &str) -> bool {
        self.longest_prefix(image).is_some()
    }

    /// The image at its mirror, or as it was written if it has none.
    pub fn rewrite(&self, image: &str) -> String {
        let full = qualified(image);
        match self.longest_prefix(&full) {
            Some((prefix, mirror)) if prefix != mirror && !image.is_empty() => {
                format!("{mirror}{}", &full[prefix.len()..])
            }
            _ => image.to_owned(),
        }
    }

    fn longest_prefix(&self, image: &str) -> Option<(&String, &String)> {
        let fits = |prefix: &str| match image.strip_prefix(prefix) {
            // After a bare host, a colon starts a port, and so another registry.
            Some(rest) if prefix.contains('/') => rest.is_empty() || rest.starts_with(['/', ':', '@']),
            Some(rest) => rest.starts_with('/'),
            None => false,
        };
        self.prefixes.iter().filter(|(prefix, _)| fits(prefix)).max_by_key(|(prefix, _)| prefix.len())
    }
}

/// The error does not quote the text, since a URL may hold a password.
fn prefix(text: &str) -> Result<String, InputError> {
    let text = text.trim_end_matches('/');
    // It is copied into every image, whose whole name may be no longer.
    if text.len() > 255 {
        return Err(InputError::new("a registry is longer than the limit of 255 characters"));
    }
    if text.contains("://") || text.contains(char::is_whitespace) || registry_of(&format!("{text}/")).is_none() {
        return Err(InputError::new("a registry is a host and optional path, without https://")
            .help("write it as `quay.io: mirror.example:5000/quay`"));
    }
    Ok(text.strip_prefix("index.").filter(|rest| rest.starts_with(DOCKER_HUB)).unwrap_or(text).to_owned())
}

/// The registry, if the image names one.
pub fn registry_of(image: &str) -> Option<&str> {
    let (first, _) = image.split_once('/')?;
    (first.contains(['.', ':']) || first == "localhost").then_some(first)
}

/// `nginx` is short for `docker.io/library/nginx`.
fn qualified(image: &str) -> String {
    let path = match registry_of(image) {
        Some(host @ (DOCKER_HUB | "index.docker.io")) => &image[host.len() + 1..],
        Some(_) => return image.to_owned(),
        None => image,
    };
    format!("{DOCKER_HUB}/{}{path}", if path.contains('/') { "" } else { "library/" })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mirrors(text: &str) -> Result<Mirrors, InputError> {
        Mirrors::read(&Node::parse(text, "f").unwrap())
    }

    #[test]
    fn the_longest_prefix_wins_once() {
        let mirrors =
            mirrors("{quay.io: m.io/q/, quay.io/team: t.io, docker.io: m.io/d, gcr.io: gcr.io/copy}").unwrap();
        for (image, expected) in [
            ("quay.io/a/b:1", "m.io/q/a/b:1"),
            ("quay.io/team/b@sha256:0", "t.io/b@sha256:0"),
            ("quay.io/teams/b", "m.io/q/teams/b"),
            ("quay.io:5000/a", "quay.io:5000/a"),
            ("quay.io.example/a", "quay.io.example/a"),
            ("nginx:1.2", "m.io/d/library/nginx:1.2"),
            ("grafana/grafana", "m.io/d/grafana/grafana"),
            ("index.docker.io/nginx", "m.io/d/library/nginx"),
            ("localhost/a", "localhost/a"),
            ("gcr.io/a", "gcr.io/copy/a"),
        ] {
            assert_eq!(mirrors.rewrite(image), expected);
            assert_eq!(mirrors.rewrite(expected), expected, "rewritten twice");
        }
    }

    #[test]
    fn bad_registries_are_refused_at_their_line() {
        for second in ["quay.io: https://me:hunter2@m.io", "quay: m.io", "b.io: c.io", "c.io: a.io", "a.io/: c.io"] {
            let error = mirrors(&format!("a.io: b.io\n{second}")).unwrap_err().to_string();
            assert!(error.starts_with("f:2: ") && !error.contains("hunter2"), "{error}");
        }
    }
}
