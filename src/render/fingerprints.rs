//! What an inventory declares, in brief: enough to tell whether a cluster has it, and nothing that takes a key to know.

use std::collections::BTreeSet;

use super::pool;
use super::tags::{self, Tags};
use crate::component::{declare, fingerprint};
use crate::inventory::Inventory;
use crate::model::{Fingerprints, InputError};
use crate::source::Contents;

#[derive(Default)]
pub struct Outline {
    /// Of every component that is enabled, or declared gone.
    pub fingerprints: Fingerprints,
    /// The components that the tags choose.
    pub selected: BTreeSet<String>,
    /// Every tag that it has, the components' names included.
    pub tags: BTreeSet<String>,
}

/// A tag that this inventory lacks chooses nothing, since another of the fleet may have it.
pub fn outline(inventory: &Inventory, wanted: &Tags, contents: &Contents) -> Result<Outline, InputError> {
    pool::run(inventory, || {
        let all = declare(inventory)?;
        let mut outline = Outline::default();
        for component in &all {
            let name = &component.entry.name;
            outline.tags.extend(tags::tags_of(component).cloned());
            if component.enabled || component.entry.is_gone {
                let inputs = fingerprint(component, inventory, contents).map_err(|error| error.within(name))?;
                outline.fingerprints.insert(name.clone(), inputs);
            }
        }
        if let Some(tags) = wanted.among(&outline.tags) {
            let choice = tags::choose(&all, &tags)?;
            outline.selected = choice.names.into_iter().chain(choice.gone).collect();
        }
        Ok(outline)
    })
}

impl Tags {
    /// Without those that are not `known`. None if that leaves none of those that were asked for.
    pub fn among(&self, known: &BTreeSet<String>) -> Option<Self> {
        let keep = |tags: &[String]| tags.iter().filter(|tag| known.contains(*tag)).cloned().collect::<Vec<_>>();
        let kept = Self { only: keep(&self.only), skip: keep(&self.skip) };
        (self.only.is_empty() || !kept.only.is_empty()).then_some(kept)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::inventory::{self, Request};

    const INVENTORY: &str = "
vars: {domain: shop.example}
components:
  shop:
    source: shop
    vars: {tag: 1.10, banner: {$file: banner.txt}, key: {$sops: keys.yaml, key: a}, password: hunter2, path: more.yaml}
  blog:
    source: blog.yaml
    vars_files: values.yaml
    tasks: {extra: {apply: extra.yaml}}
    vars: {token: {$secret: swordfish}, home: {$env: PATH}, absent: {$env: FITOUT_NEVER_SET}}
";
    const FILES: [(&str, &str); 9] = [
        ("extra.yaml", "kind: Role"),
        ("values.yaml", "{motto: {$file: motto.txt}, host: {$template: '{{ domain }}'}}"),
        ("motto.txt", "onward"),
        ("inventory.yaml", INVENTORY),
        (
            "shop/component.yaml",
            "{vars: {tag: {}, banner: {}, key: {}, password: {secret: true}, path: {type: path}}, tasks: {}}",
        ),
        ("blog.yaml", "kind: ConfigMap"),
        ("banner.txt", "welcome"),
        ("keys.yaml", "a: ciphertext"),
        ("more.yaml", "kind: Service"),
    ];

    /// In a checkout of its own, with one text replaced in whichever file has it.
    fn fingerprints(from: &str, to: &str, extra: &[&str]) -> Fingerprints {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("shop")).unwrap();
        for (name, text) in FILES {
            fs::write(folder.path().join(name), text.replace(from, to)).unwrap();
        }
        let extra = extra.iter().map(|flag| flag.to_string()).collect();
        let request = Request { files: vec![folder.path().join("inventory.yaml")], extra, ..Request::default() };
        outline(&inventory::load(&request).unwrap(), &Tags::default(), &Contents::default()).unwrap().fingerprints
    }

    #[test]
    fn a_fingerprint_follows_every_input_but_the_secrets_in_the_clear() {
        let before = fingerprints("", "", &[]);
        assert_eq!(before["blog"].environment.keys().collect::<Vec<_>>(), ["PATH"]);
        for (from, to, extra, expected) in [
            ("\n  blog:", "\n  # A comment.\n  blog:", &[][..], ""),
            ("1.10", "1.1", &[], "shop"),
            ("", "", &["shop.tag=2"], "shop"),
            ("welcome", "hello", &[], "shop"),
            ("ciphertext", "rotated", &[], "shop"),
            ("kind: Service", "kind: Pod", &[], "shop"),
            ("tasks: {}", "tasks: {}, description: new", &[], "shop"),
            ("ConfigMap", "Secret", &[], "blog"),
            ("source: blog.yaml", "source: blog.yaml\n    namespace: blog", &[], "blog"),
            ("components:", "registries: {quay.io: mirror.example}\ncomponents:", &[], "blog shop"),
            ("components:", "revisions: 9\ncomponents:", &[], ""),
            ("kind: Role", "kind: Job", &[], "blog"),
            ("onward", "upward", &[], "blog"),
            ("shop.example", "store.example", &[], "blog"),
            ("source: shop", "source: shop\n    installed: false", &[], "shop"),
            ("hunter2", "hunter3", &[], ""),
            ("swordfish", "marlin", &[], ""),
        ] {
            let after = fingerprints(from, to, extra);
            let changed: Vec<_> = before.keys().filter(|name| before[*name] != after[*name]).cloned().collect();
            assert_eq!(changed.join(" "), expected, "{from} to {to}, {extra:?}");
        }
    }
}
