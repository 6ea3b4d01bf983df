//! What a schema says about one place in an object, whichever way it was published.

use std::fmt;
use std::sync::LazyLock;

use serde_json::{Map, Value, json};

use super::document::Document;
use crate::kube::crd;
use crate::model::Fields;

/// Types that write their own JSON. Version 2 shows a quantity as text only, and old servers show the Go fields of
/// the others, so their definitions say nothing true.
const SELF_ENCODED: [&str; 7] = [
    "Quantity",
    "IntOrString",
    "RawExtension",
    "JSON",
    "JSONSchemaPropsOrArray",
    "JSONSchemaPropsOrBool",
    "JSONSchemaPropsOrStringArray",
];

/// A CRD's schema leaves out the fields that every object has.
static COMMON_FIELDS: LazyLock<Value> = LazyLock::new(|| {
    let metadata = json!({
        "annotations": {}, "creationTimestamp": {}, "deletionGracePeriodSeconds": {}, "deletionTimestamp": {},
        "finalizers": {"x-kubernetes-list-type": "set"}, "generateName": {}, "generation": {}, "labels": {},
        "managedFields": {}, "name": {}, "namespace": {}, "ownerReferences": {}, "resourceVersion": {},
        "selfLink": {}, "uid": {},
    });
    json!({"apiVersion": {}, "kind": {}, "metadata": {"type": "object", "properties": metadata}})
});

#[derive(Clone, Copy)]
pub struct Schema<'a> {
    /// Null allows anything.
    node: &'a Value,
    /// Where references lead. A CRD's schema has none.
    document: Option<&'a Document>,
    is_root: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Object,
    Array,
    String,
    Integer,
    Number,
    Boolean,
}

/// What tells the items of a list apart.
pub(super) enum Identity<'a> {
    /// Nothing need: the list is one value.
    Position,
    Value,
    Keys(Vec<&'a str>),
}

impl<'a> Schema<'a> {
    /// None if the document does not describe that kind.
    pub fn published(document: &'a Document, api_version: &str, kind: &str) -> Option<Self> {
        Some(Self { node: document.kind(api_version, kind)?, document: Some(document), is_root: true })
    }

    pub fn of_crd(definition: &'a Value, version: &str) -> Self {
        let node = if crd::never_prunes(definition) { &Value::Null } else { crd::schema(definition, version) };
        Self { node, document: None, is_root: node.is_object() }
    }

    fn child(self, node: &'a Value) -> Self {
        // Version 3 wraps a reference in `allOf`, so as to put a description beside it.
        let node = match node["$ref"].as_str().or(node["allOf"][0]["$ref"].as_str()) {
            Some(reference) => self.follow(reference),
            None => node,
        };
        Self { node, is_root: false, ..self }
    }

    fn follow(self, reference: &str) -> &'a Value {
        let name = reference.rsplit('/').next().unwrap_or_default();
        if SELF_ENCODED.contains(&name.rsplit('.').next().unwrap_or_default()) {
            return &Value::Null;
        }
        self.document.and_then(|document| document.definition(name)).unwrap_or(&Value::Null)
    }

    fn has_flag(self, name: &str) -> bool {
        self.node[name] == true
    }

    /// None if several are allowed.
    pub(super) fn value_type(self) -> Option<Type> {
        if self.node["format"] == "int-or-string" {
            return None;
        }
        match self.node["type"].as_str()? {
            "object" => Some(Type::Object),
            "array" => Some(Type::Array),
            "string" => Some(Type::String),
            "integer" => Some(Type::Integer),
            "number" => Some(Type::Number),
            "boolean" => Some(Type::Boolean),
            _ => None,
        }
    }

    pub(super) fn allows_null(self) -> bool {
        self.has_flag("nullable") || (self.node["type"].is_null() && !self.has_flag("x-kubernetes-int-or-string"))
    }

    /// The maps that declare its fields. The first that has a name decides.
    fn declarations(self) -> impl Iterator<Item = &'a Map<String, Value>> {
        let is_resource = self.is_root || self.has_flag("x-kubernetes-embedded-resource");
        let common = if is_resource && self.document.is_none() { COMMON_FIELDS.as_object() } else { None };
        common.into_iter().chain(self.node["properties"].as_object())
    }

    pub(super) fn fields(self) -> impl Iterator<Item = (&'a str, Self)> {
        self.declarations().flatten().map(move |(name, node)| (name.as_str(), self.child(node)))
    }

    /// None if it can have no such field.
    pub(super) fn field(self, name: &str) -> Option<Self> {
        if let Some(declared) = self.declarations().find_map(|fields| fields.get(name)) {
            return Some(self.child(declared));
        }
        let others = &self.node["additionalProperties"];
        let is_open = others.is_object()
            || *others == true
            || self.has_flag("x-kubernetes-preserve-unknown-fields")
            || self.node["properties"].as_object().is_none_or(Map::is_empty);
        is_open.then(|| self.child(others))
    }

    pub(super) fn items(self) -> Self {
        self.child(&self.node["items"])
    }

    /// As server-side apply sees it: <https://kubernetes.io/docs/reference/using-api/server-side-apply/#merge-strategy>.
    /// Without a list type, it goes by the older markers for strategic merge patches.
    pub(super) fn identity(self) -> Identity<'a> {
        let is_merged = self.node.text("/x-kubernetes-patch-strategy").contains("merge");
        match (self.node["x-kubernetes-list-type"].as_str(), self.node["x-kubernetes-patch-merge-key"].as_str()) {
            (Some("map"), _) => Identity::Keys(self.node.texts("/x-kubernetes-list-map-keys").collect()),
            (Some("set"), _) => Identity::Value,
            (None, Some(key)) if is_merged => Identity::Keys(vec![key]),
            (None, None) if is_merged => Identity::Value,
            _ => Identity::Position,
        }
    }

    pub(super) fn default_of(self, field: &str) -> &'a Value {
        &self.node["properties"][field]["default"]
    }
}

impl Type {
    /// None for null.
    pub(super) fn of(value: &Value) -> Option<Self> {
        Some(match value {
            Value::Null => return None,
            Value::Object(_) => Self::Object,
            Value::Array(_) => Self::Array,
            Value::String(_) => Self::String,
            Value::Bool(_) => Self::Boolean,
            // kubectl sends 2.0 as 2.
            Value::Number(number) if number.as_f64().is_some_and(|number| number.fract() == 0.0) => Self::Integer,
            Value::Number(_) => Self::Number,
        })
    }

    pub(super) fn includes(self, other: Self) -> bool {
        self == other || (self == Self::Number && other == Self::Integer)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Object => "a map",
            Self::Array => "a list",
            Self::String => "text",
            Self::Integer => "a whole number",
            Self::Number => "a number",
            Self::Boolean => "a bool",
        })
    }
}
