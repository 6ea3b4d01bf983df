//! What a change does that its reviewer must not miss, and that its fields alone do not make plain.

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Effect {
    /// With no `before` it is new, and with no `after` it is no longer used.
    Image {
        #[serde(skip_serializing_if = "Option::is_none")]
        before: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        after: Option<String>,
    },
    /// Its pods are replaced.
    Restart {
        causes: Vec<RestartCause>,
    },
    SecretKeys {
        added: Vec<String>,
        changed: Vec<String>,
        removed: Vec<String>,
    },
    /// What a role allows that it did not.
    Allows {
        grants: Vec<Grant>,
    },
    /// Who gets a role that they did not have through this binding.
    Binds {
        role: String,
        subjects: Vec<String>,
    },
    /// The object is a chart's hook, and is made for one run.
    Hook,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum RestartCause {
    Recreated,
    Image,
    /// It is a custom resource, so what becomes of its pods is up to its operator.
    ImageOfOperand,
    /// Empty if only a checksum on the pod template tells of it.
    Configuration {
        objects: Vec<String>,
    },
    /// Those of the pod template.
    Labels,
    /// Other fields of the pod template, by their last names.
    Template {
        fields: Vec<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Grant {
    pub verbs: Vec<String>,
    /// Such as `deployments.apps`, `secrets named tls` or `/metrics`.
    pub resources: Vec<String>,
}

impl Effect {
    /// The texts that come from a manifest's values, and so may hold a secret.
    pub fn texts_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::Image { before, after } => before.iter_mut().chain(after).collect(),
            Self::SecretKeys { added, changed, removed } => added.iter_mut().chain(changed).chain(removed).collect(),
            Self::Allows { grants } => grants.iter_mut().flat_map(|grant| &mut grant.resources).collect(),
            Self::Binds { role, subjects } => subjects.iter_mut().chain([role]).collect(),
            Self::Restart { .. } | Self::Hook => Vec::new(),
        }
    }
}
