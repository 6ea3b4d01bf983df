//! Brings every object, whatever its source, into the one form that the rest of fitout relies on.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use crate::kube::{convert, known_apis, names, olm, workload};
use crate::model::{
    CORE, FAIL_WHEN, Facts, Fields, IF_ABSENT, InputError, KEEP, Key, READY_WHEN, RECREATE, ROLL, ROLL_ON_CONFIG,
    STAMP, nearest,
};
use crate::template::jinja;

const SERVER_FIELDS: [&str; 8] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
];
const SERVER_ANNOTATIONS: [&str; 3] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
];
const SWITCHES: [&str; 4] = [IF_ABSENT, KEEP, RECREATE, ROLL_ON_CONFIG];

/// Returns a note if the object was converted to another API version. Its namespace is settled later.
pub fn object(manifest: &mut Value, facts: &Facts) -> Result<Option<String>, InputError> {
    check_identity(manifest)?;
    let key = Key::of(manifest);
    drop_server_fields(manifest, &key);
    match manifest.get_mut("metadata") {
        Some(metadata) if !known_apis::is_built_in(&key.group) => drop_nulls(metadata),
        _ => drop_nulls(manifest),
    }
    tidy(manifest, &key).and_then(|()| drop_shadowed_variables(manifest, &key)).map_err(|error| error.within(&key))?;
    convert::to_served(manifest, facts)
}

/// The same for a `patch`, which is only part of an object, and in which a null means something.
pub fn patch(manifest: &mut Value) -> Result<(), InputError> {
    check_identity(manifest)?;
    let key = Key::of(manifest);
    drop_server_fields(manifest, &key);
    tidy(manifest, &key).map_err(|error| error.within(&key))
}

/// The key of an object that a task names, held to the same rules as a manifest's.
pub fn checked_key(api_version: &str, kind: &str, namespace: Option<&str>, name: &str) -> Result<Key, InputError> {
    let manifest = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}});
    check_identity(&manifest)?;
    Ok(Key::of(&manifest))
}

fn check_identity(manifest: &Value) -> Result<(), InputError> {
    if !manifest.is_object() {
        return Err(InputError::new("this is not a Kubernetes object")
            .help("a manifest is a map with `apiVersion`, `kind` and `metadata`"));
    }
    for (parent, field) in [("", "apiVersion"), ("", "kind"), ("", "metadata"), ("/metadata", "name")] {
        let parent = manifest.at(parent);
        match &parent[field] {
            Value::Object(_) if field == "metadata" => {}
            Value::String(text) if field != "metadata" && !text.is_empty() => {}
            Value::Bool(_) | Value::Number(_) if field == "name" => return Err(not_text("metadata.name")),
            _ => return Err(missing(field, parent).within(title(manifest))),
        }
    }
    let (api_version, name) = (manifest.text("/apiVersion"), manifest.text("/metadata/name"));
    // These go into a request's path.
    let is_segment = |text: &str| {
        !matches!(text, "" | "." | "..") && !text.contains(|c: char| matches!(c, '/' | '%') || c.is_control())
    };
    if !api_version.splitn(2, '/').all(is_segment) || api_version.contains(' ') {
        return Err(InputError::new(format!("`{api_version}` is not an apiVersion such as v1 or apps/v1")));
    }
    if !manifest.text("/kind").chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        return Err(InputError::new(format!("`{}` is not a kind such as ConfigMap", manifest.text("/kind"))));
    }
    if !is_segment(name) {
        return Err(InputError::new(format!("`{name}` is not a valid name")).within(manifest.text("/kind")));
    }
    match manifest.at("/metadata/namespace") {
        Value::String(namespace) if !namespace.is_empty() => names::check_label("namespace", namespace),
        Value::String(_) | Value::Null => Ok(()),
        _ => Err(not_text("metadata.namespace").within(title(manifest))),
    }
}

fn title(manifest: &Value) -> &str {
    match manifest.text("/kind") {
        "" => "an object",
        kind => kind,
    }
}

fn missing(field: &str, parent: &Value) -> InputError {
    let keys: Vec<&String> = parent.as_object().into_iter().flat_map(Map::keys).filter(|key| *key != field).collect();
    let error = InputError::new(format!("it has no `{field}`"));
    match nearest(field, &keys) {
        _ if parent.get("generateName").is_some() => {
            error.help("with `generateName` and no name, it must be a Job, a Pod or a hook")
        }
        Some(near) if strsim::osa_distance(near, field) <= 2 => {
            error.help(format!("is `{near}` meant to be `{field}`?"))
        }
        _ => error.help("every manifest needs `apiVersion`, `kind` and `metadata.name`; move other files elsewhere"),
    }
}

fn not_text(path: &str) -> InputError {
    InputError::new(format!("`{path}` must be text"))
        .help("put quotes around it: unquoted, YAML reads 1.10, true, yes and no as numbers and bools")
}

/// What an export from a live cluster holds, and no manifest should.
fn drop_server_fields(manifest: &mut Value, key: &Key) {
    let exported = !manifest.uid().is_empty();
    remove(manifest, "", &["status"]);
    remove(manifest, "/metadata", &SERVER_FIELDS);
    remove(manifest, "/metadata/annotations", &SERVER_ANNOTATIONS);
    remove(manifest, "/metadata/labels", &[STAMP]);
    remove(manifest, "/spec/template/metadata/annotations", &[ROLL]);
    if exported {
        // In another cluster the owner is unknown, and the garbage collector would delete the object.
        remove(manifest, "/metadata", &["ownerReferences"]);
        if key.is(CORE, "Service") && manifest.text("/spec/clusterIP") != "None" {
            remove(manifest, "/spec", &["clusterIP", "clusterIPs"]);
        }
    }
}

fn remove(manifest: &mut Value, pointer: &str, keys: &[&str]) {
    if let Some(map) = manifest.pointer_mut(pointer).and_then(Value::as_object_mut) {
        map.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

/// To a built-in kind a null is an absent field. In a CRD's schema it may be a default or a choice.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, value| !value.is_null());
            map.iter_mut().filter(|(key, _)| *key != "openAPIV3Schema").for_each(|(_, value)| drop_nulls(value));
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Of two environment variables with one name the kubelet takes the last, and charts rely on that. Server-side
/// apply refuses them.
fn drop_shadowed_variables(manifest: &mut Value, key: &Key) -> Result<(), InputError> {
    let Some(template) = workload::template_pointer(key) else { return Ok(()) };
    for list in ["containers", "initContainers"] {
        let containers = manifest.pointer_mut(&format!("{template}/spec/{list}")).and_then(Value::as_array_mut);
        for container in containers.into_iter().flatten() {
            if let Some(Value::Array(env)) = container.get_mut("env") {
                keep_last_of_each_name(env)?;
            }
        }
    }
    Ok(())
}

fn keep_last_of_each_name(env: &mut Vec<Value>) -> Result<(), InputError> {
    let names: Vec<String> = env.iter().map(|variable| variable.text("/name").to_owned()).collect();
    let last: HashMap<&String, usize> = names.iter().zip(0..).collect();
    for (at, name) in names.iter().enumerate() {
        let reference = format!("$({name})");
        let mut until_replaced = env[at..=last[name]].iter().skip(1);
        if until_replaced.any(|variable| variable.text("/value").contains(&reference)) {
            let message = format!("it sets the variable {name} twice, and uses the first value");
            return Err(InputError::new(message).help("give the first one another name"));
        }
    }
    let all = std::mem::take(env).into_iter().enumerate();
    env.extend(all.filter(|(at, _)| last[&names[*at]] == *at).map(|(_, variable)| variable));
    Ok(())
}

fn tidy(manifest: &mut Value, key: &Key) -> Result<(), InputError> {
    read_switches(manifest)?;
    for field in ["labels", "annotations"] {
        let pointer = format!("/metadata/{field}");
        check_text_map(manifest, &pointer)?;
        if manifest.at(&pointer).as_object().is_some_and(Map::is_empty) {
            remove(manifest, "/metadata", &[field]);
        }
    }
    if known_apis::is_built_in(&key.group) {
        for pointer in ["labels", "annotations"].map(|field| format!("/spec/template/metadata/{field}")) {
            check_text_map(manifest, &pointer)?;
        }
    }
    if key.is_secret() || key.is(CORE, "ConfigMap") {
        check_text_map(manifest, "/data")?;
    }
    if key.is_secret() {
        check_text_map(manifest, "/stringData")?;
        fold_string_data(manifest)?;
    }
    Ok(())
}

fn check_text_map(manifest: &Value, pointer: &str) -> Result<(), InputError> {
    let path = || pointer[1..].replace('/', ".");
    match manifest.at(pointer) {
        Value::Null => Ok(()),
        Value::Object(map) => match map.iter().find(|(_, value)| !value.is_string() && !value.is_null()) {
            Some((key, Value::Object(_) | Value::Array(_))) => Err(not_text(&format!("{}.{key}", path()))
                .help("start a block of lines with `|`; in a .j2 file, write {{ x | to_yaml }}")),
            Some((key, _)) => Err(not_text(&format!("{}.{key}", path()))),
            None => Ok(()),
        },
        _ => Err(InputError::new(format!("`{}` must be a map", path()))),
    }
}

/// A slip in `fitout.dev/keep` would cost the object, so each of our annotations is checked.
fn read_switches(manifest: &mut Value) -> Result<(), InputError> {
    let Some(annotations) = manifest.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) else {
        return Ok(());
    };
    for (name, value) in annotations.iter_mut().filter(|(name, _)| name.starts_with("fitout.dev/")) {
        if SWITCHES.contains(&name.as_str()) {
            let text = jinja::print(value);
            let on = jinja::read_bool(&text).or(text.is_empty().then_some(true));
            *value = on
                .ok_or_else(|| InputError::new(format!("`{name}` must be \"true\" or \"false\"")))?
                .to_string()
                .into();
        } else if ![READY_WHEN, FAIL_WHEN, olm::PIN].iter().any(|known| *known == name) {
            let known = || SWITCHES.into_iter().chain([READY_WHEN, FAIL_WHEN, olm::PIN]);
            let nearest = known().min_by_key(|known| strsim::osa_distance(known, name)).unwrap_or(KEEP);
            return Err(InputError::new(format!("unknown annotation `{name}`"))
                .help(format!("did you mean `{nearest}`? There are: {}", known().collect::<Vec<_>>().join(", "))));
        }
    }
    Ok(())
}

/// The server never returns `stringData`, so a key that left it could never be seen or removed.
fn fold_string_data(manifest: &mut Value) -> Result<(), InputError> {
    let Some(secret) = manifest.as_object_mut() else { return Ok(()) };
    let mut take = |field| match secret.remove(field) {
        Some(Value::Object(map)) => map,
        _ => Map::new(),
    };
    let (mut data, plain) = (take("data"), take("stringData"));
    for (key, value) in &mut data {
        let Value::String(encoded) = value else { continue };
        // `base64` wraps its lines, and the server returns them unwrapped.
        encoded.retain(|c| !matches!(c, '\r' | '\n'));
        if BASE64_STANDARD.decode(&*encoded).is_err() {
            return Err(
                InputError::new(format!("`data.{key}` is not base64")).help("plain text goes under `stringData`")
            );
        }
    }
    for (key, text) in plain {
        data.insert(key, text.as_str().map(|text| BASE64_STANDARD.encode(text)).into());
    }
    if !data.is_empty() {
        secret.insert("data".into(), data.into());
    }
    Ok(())
}
