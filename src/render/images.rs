//! Finds the images that manifests name, and points them at mirrors.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex};
use serde_json::Value;

use crate::inventory::{Mirrors, registry_of};
use crate::kube::known_apis;
use crate::model::{CORE, Intent, Key};

const CONTAINER_LISTS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];
/// Where a container can be told of other images.
const CONTAINER_TEXT: [&str; 3] = ["command", "args", "env"];

/// Whatever in free text could be an image. A URL is matched whole, so that no part of it is taken for one.
static CANDIDATE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[A-Za-z0-9](?:[A-Za-z0-9_./:@-]*[A-Za-z0-9])?").expect("the pattern is valid"));

/// A registry, a path, and a version or digest: an image beyond doubt, whatever its registry.
static RELEASED: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"^([a-z0-9-]+\.)+[a-z]+(:\d+)?/[a-z0-9_./-]+(:v?\d+\.\d[^:/]*|:latest|(:[^:/]+)?@sha256:[0-9a-f]{64})$";
    Regex::new(pattern).expect("the pattern is valid")
});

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

    // `example.com/role:NoSchedule` looks like an image too, so a doubtful name counts only in a known registry.
    let registries: BTreeSet<String> = images.iter().filter_map(|image| registry_of(image)).map(String::from).collect();
    let mut in_text = |found: &Captures| {
        let word = &found[0];
        let known = registry_of(word)
            .is_some_and(|registry| registries.contains(registry) || mirrors.covers(word) || RELEASED.is_match(word));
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
    use crate::yaml::Node;

    fn mirrors(text: &str) -> Mirrors {
        Mirrors::read(&Node::parse(text, "f").unwrap()).unwrap()
    }

    #[test]
    fn images_are_found_wherever_they_hide() {
        let manifests = |quay: &str, busybox: &str| {
            let args = json!([
                format!("--helper={quay}/helper:2"),
                format!("--shell={busybox}"),
                "--sidecar=ghcr.io/side:3",
                "--agent=other.example/agent:v1.2",
                "--limit=example.com/gpu:1",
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
        let mirrors = mirrors("{quay.io: m.io, docker.io: d.io}");
        let images = mirror(intents.iter_mut(), &["busybox:1".into()], &mirrors);
        assert_eq!(intents, manifests("m.io", "d.io/library/busybox:1"));
        assert_eq!(
            Vec::from_iter(images),
            [
                "d.io/library/busybox:1",
                "ghcr.io/init:1",
                "ghcr.io/side:3",
                "m.io/db",
                "m.io/helper:2",
                "m.io/proxy:4",
                "other.example/agent:v1.2"
            ]
        );
    }
}
