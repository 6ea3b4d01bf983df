//! Names for the Jobs and hooks that have only a `generateName`.
//!
//! The server would make up another on each write, and no later run could find the object. So the ending is worked
//! out from where the object is declared, and is the same in every run. A hook is deleted before it runs again.

use std::collections::HashMap;

use super::manifests::Documents;
use crate::kube::workload;
use crate::model::{Fields, Key, digest};

/// With the ending, 63 characters, since a Job's name becomes a label.
const MAX_PREFIX: usize = 58;
const HOOKS: [&str; 2] = ["helm.sh/hook", "argocd.argoproj.io/hook"];

/// `owner` tells these documents from others that may have the same `generateName` in the same namespace.
pub fn assign(documents: &mut Documents, owner: &str) {
    let mut counts: HashMap<(String, String), usize> = HashMap::new();
    for (manifest, _) in documents {
        let prefix = manifest.text("/metadata/generateName").to_owned();
        if prefix.is_empty() || !manifest.text("/metadata/name").is_empty() {
            continue;
        }
        let key = Key::of(manifest);
        if workload::runs_once(&key) || HOOKS.iter().any(|hook| manifest.annotation(hook).is_some()) {
            let count = counts.entry((key.kind, prefix.clone())).or_default();
            *count += 1;
            manifest["metadata"]["name"] = format!("{prefix:.MAX_PREFIX$}{:.5}", digest(&(owner, *count))).into();
        }
    }
}
