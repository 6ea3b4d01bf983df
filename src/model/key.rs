//! The identity of an object, whichever API version serves it.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const CORE: &str = "";
pub const RBAC: &str = "rbac.authorization.k8s.io";
pub const API_EXTENSIONS: &str = "apiextensions.k8s.io";
pub const ADMISSION: &str = "admissionregistration.k8s.io";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub group: String,
    pub kind: String,
    /// Empty for an object of the whole cluster.
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self { group: group.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }

    pub fn of(manifest: &Value) -> Self {
        let metadata = &manifest["metadata"];
        let [api_version, kind, namespace, name] =
            [&manifest["apiVersion"], &manifest["kind"], &metadata["namespace"], &metadata["name"]]
                .map(|part| part.as_str().unwrap_or_default());
        Self::new(split_api_version(api_version).0, kind, namespace, name)
    }

    pub fn namespace(name: &str) -> Self {
        Self::new(CORE, "Namespace", "", name)
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }

    pub fn is_namespace(&self) -> bool {
        self.is(CORE, "Namespace")
    }

    pub fn is_secret(&self) -> bool {
        self.is(CORE, "Secret")
    }

    pub fn is_crd(&self) -> bool {
        self.is(API_EXTENSIONS, "CustomResourceDefinition")
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{}/{}", self.kind, self.name),
            namespace => write!(f, "{}/{namespace}/{}", self.kind, self.name),
        }
    }
}

/// `apps/v1` gives `("apps", "v1")`, and `v1` gives `("", "v1")`.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or((CORE, api_version))
}
