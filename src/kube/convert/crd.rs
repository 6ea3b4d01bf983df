//! CustomResourceDefinitions from v1beta1 to v1.
//!
//! v1beta1 stores fields that the schema does not name; v1 drops them, from stored objects too.
//! So every object in a converted schema is marked to keep them: marking the root is not enough,
//! since pruning starts again below each declared property. v1 also wants a "structural" schema.

use serde_json::{Map, Value, json};

use super::rewrite::{Outcome, default, items_at, map_at, rename, take};
use crate::model::{Fields, KubeVersion};

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
const JUNCTORS: [&str; 4] = ["allOf", "anyOf", "oneOf", "not"];

/// The server accepts any other keyword but does not store it.
const KEYWORDS: &str = "$ref $schema additionalItems additionalProperties allOf anyOf default definitions \
    dependencies description enum example exclusiveMaximum exclusiveMinimum externalDocs format id items maxItems \
    maxLength maxProperties maximum minItems minLength minProperties minimum multipleOf not nullable oneOf pattern \
    patternProperties properties required title type uniqueItems";

pub fn up(manifest: &mut Value, _: KubeVersion) -> Outcome {
    mark_unapproved(manifest);
    map_at(manifest, "/spec/conversion").map(nest_webhook);
    if let Some(names) = map_at(manifest, "/spec/names") {
        names.retain(|_, value| *value != json!([]));
    }
    let Some(spec) = map_at(manifest, "/spec") else { return Ok(()) };
    default(spec, "scope", "Namespaced");
    let prunes = take(spec, "preserveUnknownFields") == Some(Value::Bool(false));
    move_into_versions(spec);

    for version in items_at(manifest, "/spec/versions") {
        for column in items_at(version, "/additionalPrinterColumns").filter_map(Value::as_object_mut) {
            rename(column, "JSONPath", "jsonPath");
        }
        let schema = version.as_object_mut().and_then(|fields| default(fields, "schema", json!({})).as_object_mut());
        if !prunes && let Some(schema) = schema {
            open_root(default(schema, "openAPIV3Schema", json!({})))?;
        }
    }
    Ok(())
}

/// v1 refuses a group of the Kubernetes project's unless this annotation is present.
fn mark_unapproved(manifest: &mut Value) {
    let group = format!(".{}", manifest.text("/spec/group"));
    if (group.ends_with(".k8s.io") || group.ends_with(".kubernetes.io"))
        && let Some(metadata) = map_at(manifest, "/metadata")
        && let Some(annotations) = default(metadata, "annotations", json!({})).as_object_mut()
    {
        default(annotations, "api-approved.kubernetes.io", "unapproved, converted from v1beta1");
    }
}

fn nest_webhook(conversion: &mut Map<String, Value>) {
    let reviews = take(conversion, "conversionReviewVersions").unwrap_or(json!(["v1beta1"]));
    if let Some(client) = take(conversion, "webhookClientConfig") {
        conversion.insert("webhook".into(), json!({"clientConfig": client, "conversionReviewVersions": reviews}));
    }
}

fn move_into_versions(spec: &mut Map<String, Value>) {
    let only = take(spec, "version").map(|name| json!({"name": name, "served": true, "storage": true}));
    let listed =
        take(spec, "versions").and_then(|versions| versions.as_array().cloned()).filter(|list| !list.is_empty());
    let mut versions = listed.unwrap_or_else(|| only.into_iter().collect());
    rename(spec, "validation", "schema");
    for field in ["schema", "subresources", "additionalPrinterColumns"] {
        let Some(shared) = take(spec, field) else { continue };
        for version in versions.iter_mut().filter_map(Value::as_object_mut) {
            default(version, field, shared.clone());
        }
    }
    spec.insert("versions".into(), versions.into());
}

fn open_root(root: &mut Value) -> Outcome {
    if let Some(root) = root.as_object_mut() {
        default(root, "type", "object");
    }
    open(root, "openAPIV3Schema")?;
    // The server has its own schema for these three, and lets a CRD add only rules for the name.
    let Some(properties) = map_at(root, "/properties") else { return Ok(()) };
    for (name, kind) in [("apiVersion", "string"), ("kind", "string"), ("metadata", "object")] {
        if let Some(property) = properties.get_mut(name).and_then(Value::as_object_mut) {
            property.retain(|keyword, _| keyword != PRESERVE && keyword != "nullable");
            default(property, "type", kind);
        }
    }
    if let Some(metadata) = properties.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|keyword, _| keyword == "type" || keyword == "properties");
    }
    if let Some(fields) = map_at(root, "/properties/metadata/properties") {
        fields.retain(|name, _| name == "name" || name == "generateName");
    }
    Ok(())
}

/// Makes the schema at `path` structural, and has it keep whatever it does not name.
fn open(schema: &mut Value, path: &str) -> Outcome {
    if schema.is_null() {
        *schema = json!({});
    }
    let Some(node) = schema.as_object_mut() else { return Err(format!("{path} is not one schema")) };
    node.retain(|keyword, _| keyword.starts_with("x-kubernetes-") || KEYWORDS.split(' ').any(|known| known == keyword));
    // Under `true` the keys would be kept, but their values emptied.
    node.retain(|keyword, value| keyword != "additionalProperties" || *value != true);
    settle_junctors(node, path)?;

    match node.get("type").and_then(Value::as_str) {
        Some("array") => {
            default(node, "items", json!({}));
        }
        Some("object") if !node.contains_key("additionalProperties") => {
            node.insert(PRESERVE.into(), true.into());
        }
        None if !node.contains_key(INT_OR_STRING) => {
            node.insert(PRESERVE.into(), true.into());
            node.insert("nullable".into(), true.into());
        }
        _ => {}
    }
    for (name, property) in node.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
        open(property, &format!("{path}.{name}"))?;
    }
    for keyword in ["items", "additionalProperties"] {
        if let Some(inner) = node.get_mut(keyword).filter(|inner| !inner.is_boolean()) {
            open(inner, &format!("{path}[]"))?;
        }
    }
    Ok(())
}

/// In a structural schema, `anyOf` and its like only constrain fields that are declared outside them.
fn settle_junctors(node: &mut Map<String, Value>, path: &str) -> Outcome {
    let (integer, string) = (json!({"type": "integer"}), json!({"type": "string"}));
    for junctor in JUNCTORS {
        let Some(value) = node.get(junctor).cloned() else { continue };
        let branches = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        let either = matches!(junctor, "anyOf" | "oneOf") && branches.len() == 2;
        if either && branches.contains(&integer) && branches.contains(&string) && !node.contains_key("type") {
            node.remove(junctor);
            node.insert(INT_OR_STRING.into(), true.into());
            continue;
        }
        for branch in branches {
            declare_outside(node, branch)
                .map_err(|keyword| format!("{path} sets `{keyword}` inside `{junctor}`, which v1 forbids"))?;
        }
    }
    Ok(())
}

/// Fails with a keyword that a branch may not use.
fn declare_outside(node: &mut Map<String, Value>, branch: &Value) -> Result<(), &'static str> {
    let forbidden = ["type", "description", "title", "default", "additionalProperties", "nullable"];
    if let Some(keyword) = forbidden.into_iter().find(|keyword| branch.get(keyword).is_some()) {
        return Err(keyword);
    }
    for (name, inner) in branch.at("/properties").as_object().into_iter().flatten() {
        let properties = default(node, "properties", json!({})).as_object_mut();
        if let Some(property) = properties.and_then(|properties| default(properties, name, json!({})).as_object_mut()) {
            declare_outside(property, inner)?;
        }
    }
    if let Some(inner) = branch.get("items")
        && let Some(items) = default(node, "items", json!({})).as_object_mut()
    {
        declare_outside(items, inner)?;
    }
    Ok(())
}
