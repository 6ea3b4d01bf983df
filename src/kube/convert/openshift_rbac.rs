//! OpenShift's own roles and bindings, which its server stores as Kubernetes RBAC objects.

use serde_json::{Value, json};

use super::rewrite::{Outcome, items_at, lacks};
use crate::model::{Fields, KubeVersion, RBAC};

pub fn to_kubernetes(manifest: &mut Value, _: KubeVersion) -> Outcome {
    if manifest.text("/kind").ends_with("Binding") {
        binding(manifest);
        return Ok(());
    }
    for rule in items_at(manifest, "/rules") {
        lacks(rule, "/attributeRestrictions")?;
        let group = implied_group(rule);
        let Some(rule) = rule.as_object_mut() else { continue };
        rule.remove("attributeRestrictions");
        rule.extend(group.map(|group| ("apiGroups".to_owned(), json!([group]))));
    }
    Ok(())
}

/// What OpenShift reads into a rule that names resources but no group. The rule that allowed everything before
/// there were groups still does.
fn implied_group(rule: &Value) -> Option<&'static str> {
    let allows_all = rule["apiGroups"].is_null()
        && ["verbs", "resources"].iter().all(|list| rule[list] == json!(["*"]))
        && ["/resourceNames", "/nonResourceURLs"].iter().all(|list| rule.items(list).is_empty());
    let lacks_group = !rule.items("/resources").is_empty() && rule.items("/apiGroups").is_empty();
    lacks_group.then_some(if allows_all { "*" } else { "" })
}

fn binding(manifest: &mut Value) {
    // OpenShift ignores `roleRef.kind`, but whoever wrote `Role` there meant it.
    let local = !manifest.text("/roleRef/namespace").is_empty() || manifest.text("/roleRef/kind") == "Role";
    let kind = if local { "Role" } else { "ClusterRole" };
    let role = json!({"apiGroup": RBAC, "kind": kind, "name": manifest.text("/roleRef/name")});

    // Either list of names, even an empty one, overrides `subjects`.
    let subjects: Vec<Value> = if manifest.at("/userNames").is_null() && manifest.at("/groupNames").is_null() {
        manifest.items("/subjects").iter().map(subject).collect()
    } else {
        let groups = manifest.texts("/groupNames").map(|name| named("Group", name));
        manifest.texts("/userNames").map(user).chain(groups).collect()
    };
    if let Some(fields) = manifest.as_object_mut() {
        fields.remove("userNames");
        fields.remove("groupNames");
        fields.insert("roleRef".into(), role);
        fields.insert("subjects".into(), subjects.into());
    }
}

fn subject(old: &Value) -> Value {
    match old.text("/kind") {
        "User" | "SystemUser" => named("User", old.text("/name")),
        "Group" | "SystemGroup" => named("Group", old.text("/name")),
        _ => old.clone(),
    }
}

fn user(name: &str) -> Value {
    match name.strip_prefix("system:serviceaccount:").and_then(|account| account.split_once(':')) {
        Some((namespace, name)) => json!({"kind": "ServiceAccount", "namespace": namespace, "name": name}),
        None => named("User", name),
    }
}

fn named(kind: &str, name: &str) -> Value {
    json!({"apiGroup": RBAC, "kind": kind, "name": name})
}
