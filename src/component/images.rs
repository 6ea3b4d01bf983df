//! Finds the images that manifests name, and points them at mirrors.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex};
use serde_json::Value;

use crate::model::{CORE, InputError, Intent, Key};
use crate::rules::known_apis;

const DOCKER_HUB: &str = "docker.io";
const CONTAINER_LISTS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];
/// Where a container can be told of other images.
const CONTAINER_TEXT: [&str; 3] = ["command", "args", "env"];

/// Whatever in free text could be an image. A URL is matched whole, so that no part of it is taken for one.
static CANDIDATE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[A-Za-z0-9](?:[A-Za-z0-9_./:@-]*[A-Za-z0-9])?").expect("the pattern is valid"));

/// The inventory's `registries`.
#[derive(Clone, Debug, Default)]
pub struct Mirrors {
    /// Each prefix and what replaces it. A mirror stands for itself, so nothing is rewritten twice.
    prefixes: BTreeMap<String, String>,
}

impl Mirrors {
    pub fn new(registries: &BTreeMap<String, String>) -> Result<Self, InputError> {
        let mut prefixes = BTreeMap::new();
        for (registry, mirror) in registries {
            prefixes.insert(prefix(registry)?, prefix(mirror)?);
        }
        for mirror in prefixes.clone().into_values() {
            if *prefixes.entry(mirror.clone()).or_insert_with(|| mirror.clone()) != mirror {
                return Err(InputError::new(format!("registries: `{mirror}` is a mirror, and is mirrored itself"))
                    .help("point each registry straight at its final mirror"));
            }
        }
        Ok(Self { prefixes })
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

fn prefix(text: &str) -> Result<String, InputError> {
    let text = text.trim_end_matches('/');
    if text.contains("://") || text.contains(char::is_whitespace) || registry(&format!("{text}/")).is_none() {
        return Err(InputError::new(format!("registries: `{text}` is not a registry"))
            .help("write a host and an optional path, such as quay.io or mirror.example:5000/quay"));
    }
    Ok(text.strip_prefix("index.").filter(|rest| rest.starts_with(DOCKER_HUB)).unwrap_or(text).to_owned())
}

/// The registry, if the image names one.
fn registry(image: &str) -> Option<&str> {
    let (first, _) = image.split_once('/')?;
    (first.contains(['.', ':']) || first == "localhost").then_some(first)
}

/// `nginx` is short for `docker.io/library/nginx`.
fn qualified(image: &str) -> String {
    let path = match registry(image) {
        Some(host @ (DOCKER_HUB | "index.docker.io")) => &image[host.len() + 1..],
        Some(_) => return image.to_owned(),
        None => image,
    };
    format!("{DOCKER_HUB}/{}{path}", if path.contains('/') { "" } else { "library/" })
}

fn has_version(image: &str) -> bool {
    image.rsplit('/').next().is_some_and(|name| name.contains([':', '@']))
}

/// Rewrites the images of one component and returns them all. `listed` are those it says it hides.
pub fn mirror<'a>(
    intents: impl Iterator<Item = &'a mut Intent>,
    listed: &[String],
    mirrors: &Mirrors,
) -> BTreeSet<String> {
    let mut bodies: Vec<(Key, &mut Value)> = intents.filter_map(body).collect();
    let mut images: BTreeSet<String> = listed.iter().map(|image| mirrors.rewrite(image)).collect();
    for (key, body) in &mut bodies {
        visit(key, body, &mut |spot, text| {
            if spot == Spot::Image && !text.trim().is_empty() {
                *text = mirrors.rewrite(text.trim());
                images.insert(text.clone());
            }
        });
    }

    // `example.com/role:NoSchedule` looks like an image too, so only known registries count in text.
    let registries: BTreeSet<String> = images.iter().filter_map(|image| registry(image)).map(String::from).collect();
    let mut in_text = |found: &Captures| {
        let word = &found[0];
        let known = registry(word).is_some_and(|it| registries.contains(it) || mirrors.longest_prefix(word).is_some());
        let is_listed = has_version(word) && listed.iter().any(|image| image == word);
        if !known && !is_listed {
            return word.to_owned();
        }
        let image = mirrors.rewrite(word);
        images.extend(has_version(&image).then(|| image.clone()));
        image
    };
    for (key, body) in &mut bodies {
        visit(key, body, &mut |spot, text| {
            if spot == Spot::Text && text.contains(['/', ':']) {
                *text = CANDIDATE.replace_all(text, &mut in_text).into_owned();
            }
        });
    }
    images
}

fn body(intent: &mut Intent) -> Option<(Key, &mut Value)> {
    match intent {
        Intent::Object(object) => Some((object.key(), Arc::make_mut(&mut object.manifest))),
        Intent::Edit(edit) => Some((edit.key.clone(), &mut edit.values)),
        _ => None,
    }
    .filter(|(key, _)| !key.is_secret() && !key.is_crd())
}

#[derive(Clone, Copy, PartialEq)]
enum Spot {
    /// The whole string is an image.
    Image,
    /// An argument, a variable or configuration, which may name some.
    Text,
    Other,
}

fn visit(key: &Key, body: &mut Value, found: &mut impl FnMut(Spot, &mut String)) {
    let custom = !known_apis::is_built_in(&key.group);
    let rest = if custom || key.is(CORE, "ConfigMap") { Spot::Text } else { Spot::Other };
    for (name, value) in body.as_object_mut().into_iter().flatten() {
        if !matches!(name.as_str(), "apiVersion" | "metadata" | "binaryData") {
            let parent = if custom && name == "spec" { Parent::CustomSpec } else { Parent::Other };
            walk(value, parent, rest, found);
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Parent {
    Container,
    CustomSpec,
    Volume,
    Other,
}

fn walk(value: &mut Value, parent: Parent, spot: Spot, found: &mut impl FnMut(Spot, &mut String)) {
    match value {
        Value::String(text) => found(spot, text),
        Value::Array(items) => items.iter_mut().for_each(|item| walk(item, parent, spot, found)),
        Value::Object(fields) => {
            for (name, field) in fields {
                match (parent, name.as_str(), field) {
                    (Parent::Container | Parent::CustomSpec, "image", Value::String(image)) => {
                        found(Spot::Image, image)
                    }
                    (Parent::Volume, "image", source) => {
                        if let Some(Value::String(image)) = source.get_mut("reference") {
                            found(Spot::Image, image);
                        }
                    }
                    (Parent::Container, name, field) if CONTAINER_TEXT.contains(&name) => {
                        walk(field, Parent::Other, Spot::Text, found);
                    }
                    (_, name, field) if CONTAINER_LISTS.contains(&name) => walk(field, Parent::Container, spot, found),
                    (_, "volumes", field) => walk(field, Parent::Volume, spot, found),
                    (_, _, field) => walk(field, Parent::Other, spot, found),
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::Object;

    fn mirrors(pairs: &[(&str, &str)]) -> Result<Mirrors, InputError> {
        Mirrors::new(&pairs.iter().map(|(from, to)| (from.to_string(), to.to_string())).collect())
    }

    #[test]
    fn the_longest_prefix_wins_once() {
        let pairs =
            [("quay.io", "m.io/q/"), ("quay.io/team", "t.io"), ("docker.io", "m.io/d"), ("gcr.io", "gcr.io/copy")];
        let mirrors = mirrors(&pairs).unwrap();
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
    fn bad_registries_are_refused() {
        for pairs in [&[("quay.io", "https://m.io")][..], &[("quay", "m.io")], &[("a.io", "b.io"), ("b.io", "c.io")]] {
            assert!(mirrors(pairs).is_err(), "{pairs:?}");
        }
    }

    #[test]
    fn images_are_found_wherever_they_hide() {
        let manifests = |quay: &str, busybox: &str| {
            let args = json!([
                format!("--helper={quay}/helper:2"),
                format!("--shell={busybox}"),
                "--sidecar=ghcr.io/side:3",
                "--docs=https://quay.io/repository/a",
                "--taint=example.com/role:NoSchedule",
            ]);
            let pod = json!({"initContainers": [{"image": "ghcr.io/init:1", "args": args}]});
            let config = format!("baseImage: {quay}/base\nproxy: \"{quay}/proxy:4\"\n");
            [
                json!({"apiVersion": "batch/v1", "kind": "CronJob", "spec": {"jobTemplate": {"spec": {"template": {"spec": pod}}}}}),
                json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"config.yaml": config}}),
                json!({"apiVersion": "quay.io/v1", "kind": "Db", "spec": {"image": format!("{quay}/db")}}),
            ]
            .map(|manifest| Intent::Object(Object::new(manifest)))
        };
        let mut intents = manifests("quay.io", "busybox:1");
        let mirrors = mirrors(&[("quay.io", "m.io"), ("docker.io", "d.io")]).unwrap();
        let images = mirror(intents.iter_mut(), &["busybox:1".into()], &mirrors);
        assert_eq!(intents, manifests("m.io", "d.io/library/busybox:1"));
        assert_eq!(
            Vec::from_iter(images),
            ["d.io/library/busybox:1", "ghcr.io/init:1", "ghcr.io/side:3", "m.io/db", "m.io/helper:2", "m.io/proxy:4"]
        );
    }
}
