//! An OpenAPI document, of version 2 or 3.
//!
//! One runs to megabytes, of which a manifest touches a few definitions. So it is only split into definitions,
//! and each is parsed when it is first needed.

use std::collections::HashMap;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::model::{Fields, split_api_version};

/// It is written as a document of version 2 with nothing but definitions, which are a third of a published one.
#[derive(Serialize)]
pub struct Document {
    definitions: HashMap<String, Definition>,
}

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct Definition {
    text: Box<RawValue>,
    #[serde(skip)]
    parsed: OnceLock<Value>,
}

impl Definition {
    /// Null, which allows anything, if it nests too deep to be read.
    fn value(&self) -> &Value {
        self.parsed.get_or_init(|| serde_json::from_str(self.text.get()).unwrap_or_default())
    }
}

#[derive(Deserialize)]
struct Published {
    /// Version 2.
    definitions: Option<HashMap<String, Definition>>,
    /// Version 3.
    components: Option<Components>,
}

#[derive(Deserialize)]
struct Components {
    schemas: HashMap<String, Definition>,
}

impl Document {
    /// None if it is not an OpenAPI document.
    pub fn parse(json: &[u8]) -> Option<Self> {
        let Published { definitions, components } = serde_json::from_slice(json).ok()?;
        Some(Self { definitions: definitions.or(components.map(|components| components.schemas))? })
    }

    pub(super) fn definition(&self, name: &str) -> Option<&Value> {
        self.definitions.get(name).map(Definition::value)
    }

    /// The definition of a kind. Its name ends in the kind, so no others need be parsed.
    pub(super) fn kind(&self, api_version: &str, kind: &str) -> Option<&Value> {
        let (group, version) = split_api_version(api_version);
        let is_wanted = |of: &Value| of.text("/group") == group && of["version"] == version && of["kind"] == kind;
        let candidates = self.definitions.iter().filter(|(name, _)| name.ends_with(kind));
        candidates
            .map(|(_, definition)| definition.value())
            .find(|definition| definition.items("/x-kubernetes-group-version-kind").iter().any(is_wanted))
    }
}
