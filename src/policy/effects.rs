//! Reads from two states of an object what its change does: to images, pods, a Secret's keys and people's rights.
//!
//! Effects only explain a plan. Nothing is decided by them, and they name a Secret's keys but never its values.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use crate::kube::{fields, known_apis, workload};
use crate::model::{Effect, FieldChange, Fields, Grant, Key, RBAC, ROLL, RestartCause};

/// One object's change. `before` is null if it is created.
pub struct Transition<'a> {
    pub key: &'a Key,
    pub before: &'a Value,
    pub after: &'a Value,
    pub fields: &'a [FieldChange],
    /// Its pods go down with it.
    pub is_recreated: bool,
    /// Set if fitout rolls it, to the ConfigMaps and Secrets of its own that the same plan changes.
    pub reconfigured: Option<Vec<String>>,
}

pub fn of(change: &Transition) -> Vec<Effect> {
    let mut effects = Vec::new();
    if !change.before.is_null() {
        effects = images(change);
        let causes = restart_causes(change, !effects.is_empty());
        if !causes.is_empty() {
            effects.push(Effect::Restart { causes });
        }
        effects.extend(secret_keys(change));
    }
    if change.key.group == RBAC {
        effects.extend(allows(change.before, change.after));
        effects.extend(binds(change.before, change.after));
    }
    effects
}

/// An image that goes is paired with one that comes from the same repository, or else with any.
fn images(change: &Transition) -> Vec<Effect> {
    if change.key.is_crd() {
        return Vec::new();
    }
    let [before, after] = [change.before, change.after].map(|object| {
        let mut found = IndexSet::new();
        collect_images(&object["spec"], &mut found);
        found
    });
    let mut going: Vec<&str> = before.difference(&after).copied().collect();
    let repository = |image: &str| image.rsplit('/').next()?.split([':', '@']).next().map(String::from);
    let coming: Vec<&str> = after.difference(&before).copied().collect();
    let mut pairs = Vec::new();
    for image in coming {
        let same = going.iter().position(|old| repository(old) == repository(image));
        pairs.push((same.map(|position| going.remove(position)), Some(image)));
    }
    for (before, _) in pairs.iter_mut().filter(|(before, _)| before.is_none()) {
        *before = going.pop();
    }
    pairs.extend(going.into_iter().map(|image| (Some(image), None)));
    let effect = |(before, after): (Option<&str>, Option<&str>)| Effect::Image {
        before: before.map(String::from),
        after: after.map(String::from),
    };
    pairs.into_iter().map(effect).collect()
}

fn collect_images<'a>(value: &'a Value, found: &mut IndexSet<&'a str>) {
    found.extend(value["image"].as_str());
    match value {
        Value::Object(map) => map.values().for_each(|field| collect_images(field, found)),
        Value::Array(items) => items.iter().for_each(|item| collect_images(item, found)),
        _ => {}
    }
}

fn restart_causes(change: &Transition, has_new_image: bool) -> Vec<RestartCause> {
    let Transition { key, before, after, .. } = *change;
    if !workload::rolls(key) {
        let is_operand = has_new_image && !known_apis::is_built_in(&key.group);
        return if is_operand { vec![RestartCause::ImageOfOperand] } else { Vec::new() };
    }
    if before.number("/spec/replicas") == Some(0) {
        return Vec::new();
    }
    if change.is_recreated {
        return vec![RestartCause::Recreated];
    }
    if after.text("/spec/updateStrategy/type") == "OnDelete" || *after.at("/spec/paused") == true {
        return Vec::new();
    }
    let mut reconfigured = change.reconfigured.clone();
    let mut has_new_labels = false;
    let mut others = IndexSet::new();
    for path in change.fields.iter().map(|field| field.path.as_str()) {
        if fields::is_within(path, "spec.template.metadata.labels") {
            has_new_labels = true;
        } else if fields::is_within(path, "spec.template.metadata")
            && (path.contains("checksum") || path.contains(ROLL))
        {
            reconfigured.get_or_insert_default();
        } else if fields::is_within(path, "spec.template") && !path.ends_with(".image") {
            others.insert(part_of_template(path));
        }
    }
    let mut causes = Vec::from_iter(has_new_image.then_some(RestartCause::Image));
    causes.extend(reconfigured.map(|objects| RestartCause::Configuration { objects }));
    if !others.is_empty() {
        causes.push(RestartCause::Template { fields: others.into_iter().collect() });
    }
    causes.extend(has_new_labels.then_some(RestartCause::Labels));
    causes
}

/// `env` for `spec.template.spec.containers[name=web].env[name=A].value`.
fn part_of_template(path: &str) -> String {
    let within = ["spec.template.spec.", "spec.template.metadata."].iter().find_map(|start| path.strip_prefix(start));
    let within = within.unwrap_or("template");
    let is_container = within.starts_with("containers[") || within.starts_with("initContainers[");
    let part = match within.split_once("].") {
        Some((_, of_container)) if is_container => of_container,
        _ => within,
    };
    part.split(['.', '[']).next().unwrap_or_default().to_owned()
}

fn secret_keys(change: &Transition) -> Option<Effect> {
    if !change.key.is_secret() {
        return None;
    }
    let (before, after) = (&change.before["data"], &change.after["data"]);
    let names: BTreeSet<&String> =
        [before, after].into_iter().filter_map(Value::as_object).flat_map(|data| data.keys()).collect();
    let (mut added, mut changed, mut removed) = (Vec::new(), Vec::new(), Vec::new());
    for name in names {
        match (&before[name], &after[name]) {
            (old, new) if old == new => {}
            (Value::Null, _) => added.push(name.clone()),
            (_, Value::Null) => removed.push(name.clone()),
            _ => changed.push(name.clone()),
        }
    }
    (added.len() + changed.len() + removed.len() > 0).then_some(Effect::SecretKeys { added, changed, removed })
}

/// Rules that are only reordered, split or narrowed allow nothing new.
fn allows(before: &Value, after: &Value) -> Option<Effect> {
    let mut by_resource = IndexMap::<String, IndexSet<&str>>::new();
    for rule in after.items("/rules") {
        for object in objects_of(rule) {
            let is_new = |verb: &&str| !before.items("/rules").iter().any(|old| covers(old, &object, verb));
            for verb in rule.texts("/verbs").filter(is_new) {
                by_resource.entry(object.name()).or_default().insert(verb);
            }
        }
    }
    let mut by_verbs = IndexMap::<BTreeSet<&str>, Vec<String>>::new();
    for (resource, verbs) in by_resource {
        by_verbs.entry(verbs.into_iter().collect()).or_default().push(resource);
    }
    let grant = |(verbs, resources): (BTreeSet<&str>, _)| Grant {
        verbs: verbs.into_iter().map(String::from).collect(),
        resources,
    };
    let grants: Vec<Grant> = by_verbs.into_iter().map(grant).collect();
    (!grants.is_empty()).then_some(Effect::Allows { grants })
}

/// One thing that a rule gives access to.
enum Accessed<'a> {
    Resource { group: &'a str, resource: &'a str, name: Option<&'a str> },
    Url(&'a str),
}

impl Accessed<'_> {
    fn name(&self) -> String {
        match *self {
            Self::Url(url) => url.to_owned(),
            Self::Resource { group, resource, name } => {
                let kind = if group.is_empty() { resource.to_owned() } else { format!("{resource}.{group}") };
                name.map_or(kind.clone(), |name| format!("{kind} named {name}"))
            }
        }
    }
}

fn objects_of(rule: &Value) -> Vec<Accessed<'_>> {
    let mut names: Vec<Option<&str>> = rule.texts("/resourceNames").map(Some).collect();
    if names.is_empty() {
        names.push(None);
    }
    let mut objects: Vec<Accessed> = rule.texts("/nonResourceURLs").map(Accessed::Url).collect();
    for group in rule.texts("/apiGroups") {
        for resource in rule.texts("/resources") {
            objects.extend(names.iter().map(|name| Accessed::Resource { group, resource, name: *name }));
        }
    }
    objects
}

fn covers(rule: &Value, object: &Accessed, verb: &str) -> bool {
    let has = |list: &str, wanted: &str| rule.texts(list).any(|item| item == wanted || item == "*");
    has("/verbs", verb)
        && match *object {
            Accessed::Url(url) => has("/nonResourceURLs", url),
            Accessed::Resource { group, resource, name } => {
                let names = rule.items("/resourceNames");
                has("/apiGroups", group)
                    && has("/resources", resource)
                    && (names.is_empty() || name.is_some_and(|name| names.iter().any(|known| known == name)))
            }
        }
}

fn binds(before: &Value, after: &Value) -> Option<Effect> {
    let role = |binding: &Value| format!("{}/{}", binding.text("/roleRef/kind"), binding.text("/roleRef/name"));
    let subjects = |binding: &Value| -> Vec<String> {
        let key =
            |subject: &Value| Key::new("", subject.text("/kind"), subject.text("/namespace"), subject.text("/name"));
        binding.items("/subjects").iter().map(|subject| key(subject).to_string()).collect()
    };
    let had = if role(before) == role(after) { subjects(before) } else { Vec::new() };
    let subjects: Vec<String> = subjects(after).into_iter().filter(|subject| !had.contains(subject)).collect();
    (!subjects.is_empty()).then(|| Effect::Binds { role: role(after), subjects })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::policy::diff;
    use crate::secret::mask::Mask;

    fn effects(group: &str, kind: &str, before: &Value, after: &Value) -> Value {
        let key = &Key::new(group, kind, "n", "x");
        let fields = &diff::changes(key, before, after, &[], &Mask::default());
        json!(of(&Transition { key, before, after, fields, is_recreated: false, reconfigured: None }))
    }

    #[test]
    fn only_a_changed_template_restarts_pods() {
        let workload = |replicas: u8, version: &str, container: Value| {
            let template = json!({"metadata": {"labels": {"version": version}}, "spec": {"containers": [container]}});
            json!({"spec": {"replicas": replicas, "template": template}})
        };
        let web = json!({"name": "web", "image": "web:1"});
        let newer = json!({"name": "web", "image": "web:2", "env": [{"name": "A", "value": "1"}]});
        let image = json!({"kind": "image", "before": "web:1", "after": "web:2"});
        let restart = |causes: Value| json!({"kind": "restart", "causes": causes});
        for (before, after, expected) in [
            (workload(1, "1", web.clone()), workload(2, "1", web.clone()), json!([])),
            (
                workload(1, "1", web.clone()),
                workload(1, "2", web.clone()),
                json!([restart(json!([{"kind": "labels"}]))]),
            ),
            (workload(0, "1", web.clone()), workload(0, "1", newer.clone()), json!([image])),
            (Value::Null, workload(1, "1", web.clone()), json!([])),
            (
                workload(1, "1", web),
                workload(1, "1", newer),
                json!([image, restart(json!([{"kind": "image"}, {"kind": "template", "fields": ["env"]}]))]),
            ),
        ] {
            assert_eq!(effects("apps", "StatefulSet", &before, &after), expected, "{after}");
        }
    }

    #[test]
    fn rights_count_only_where_they_grow() {
        let role = |resources: &[&str], verbs: &[&str], names: &[&str]| json!({"rules": [{"apiGroups": [""], "resources": resources, "verbs": verbs, "resourceNames": names}]});
        let grants = |verbs: &[&str], resources: &[&str]| json!([{"kind": "allows", "grants": [{"verbs": verbs, "resources": resources}]}]);
        let binding = |role: &str, users: &[&str]| {
            let subjects: Vec<_> = users.iter().map(|name| json!({"kind": "User", "name": name})).collect();
            json!({"roleRef": {"kind": "Role", "name": role}, "subjects": subjects})
        };
        let binds = |role: &str, user: &str| json!([{"kind": "binds", "role": role, "subjects": [user]}]);
        for (before, after, expected) in [
            (role(&["*"], &["get", "list"], &[]), role(&["pods"], &["list"], &["a"]), json!([])),
            (role(&["pods"], &["get"], &[]), role(&["pods", "secrets"], &["get"], &[]), grants(&["get"], &["secrets"])),
            (role(&["secrets"], &["get"], &["a"]), role(&["secrets"], &["get"], &[]), grants(&["get"], &["secrets"])),
            (role(&["pods"], &["get"], &[]), role(&["pods"], &["*"], &[]), grants(&["*"], &["pods"])),
            (binding("view", &["a", "b"]), binding("view", &["b"]), json!([])),
            (binding("view", &["a"]), binding("view", &["b", "a"]), binds("Role/view", "User/b")),
            (binding("view", &["a"]), binding("admin", &["a"]), binds("Role/admin", "User/a")),
        ] {
            assert_eq!(effects(RBAC, "Role", &before, &after), expected, "{after}");
        }
    }
}
