//! Who claims an object, and which of its fields pass to fitout when it is taken over.
//!
//! A forced apply takes only the fields that it declares; the rest of what an earlier installer wrote would stay
//! for ever. So before its first apply, fitout folds those installers' entries in `managedFields` into its own, as
//! Flux does. What people and controllers have added is never folded.

use serde_json::{Map, Value, json};

use crate::kube::fields::{self, set_pointer};
use crate::kube::managers::{Extent, Hold, MANAGED_FIELDS};
use crate::model::{Fields, INTERIM_MANAGER, Installation, Key, LAST_APPLIED, MANAGER, Receipt, STAMP};

/// What syncs an application, with and without server-side apply. Argo CD's other programs are mere controllers.
const ARGO_CD: &[&str] = &["argocd-controller", "argocd-application-controller"];

/// Whether `live` is the object that `receipt` speaks of.
pub fn is_ours(installation: &Installation, receipt: &Receipt, live: &Value) -> bool {
    match live.label(STAMP) {
        // With our stamp and another UID, it is our unconfirmed creation, or was restored from a backup.
        Some(_) => installation.has_stamped(live),
        // An adoption that was only intended makes nothing ours.
        None => receipt.applied.is_some() && receipt.uid.as_deref() == Some(live.uid()),
    }
}

/// The tool or installation that would fight fitout for this object.
pub fn claimant(installation: &Installation, live: &Value) -> Option<String> {
    if let Some(id) = live.label(STAMP) {
        return (id != installation.id).then(|| format!("the fitout installation {id}"));
    }
    let named = |owner: &str, name: Option<&str>| name.map(|name| format!("{owner} {name}"));
    let argo_app = live.annotation("argocd.argoproj.io/tracking-id").and_then(|id| id.split(':').next());
    let argo_wrote = live.items(MANAGED_FIELDS).iter().any(|entry| ARGO_CD.contains(&entry.text("/manager")));
    let by_helm = live.label("app.kubernetes.io/managed-by") == Some("Helm");
    // Argo CD and Flux come first, because what they render from a chart carries Helm's marks too.
    named("Argo CD, as application", argo_app.or(live.label("argocd.argoproj.io/instance")))
        .or_else(|| argo_wrote.then(|| "Argo CD".to_owned()))
        .or_else(|| named("Flux, as Kustomization", live.label("kustomize.toolkit.fluxcd.io/name")))
        .or_else(|| named("Flux, as HelmRelease", live.label("helm.toolkit.fluxcd.io/name")))
        .or_else(|| named("Helm, as release", live.annotation("meta.helm.sh/release-name")))
        .or_else(|| by_helm.then(|| "Helm".to_owned()))
}

fn is_our_apply(entry: &Value) -> bool {
    entry.text("/manager") == MANAGER && entry.text("/operation") == "Apply"
}

fn is_interim(entry: &Value) -> bool {
    entry.text("/manager") == INTERIM_MANAGER
}

/// Whether fitout's next apply decides what becomes of this hold.
pub fn is_our_hold(hold: &Hold) -> bool {
    (hold.manager == MANAGER && hold.operation == "Apply") || hold.manager == INTERIM_MANAGER
}

fn is_installers_entry(entry: &Value) -> bool {
    is_installer(&Hold::of(entry, Extent::Parts))
}

/// Whether the hold is that of a tool that wrote the whole manifest. `kubectl label`, `edit`, `scale` and
/// `rollout` are not: they are a person's own additions, and to drop the last would restart the pods.
pub fn is_installer(hold: &Hold) -> bool {
    const INSTALLERS: &[&str] = &[
        MANAGER,
        "kubectl",
        "kubectl-client-side-apply",
        "kubectl-create",
        "kubectl-replace",
        "kubectl-last-applied",
        "oc",
        "OpenAPI-Generator",
        "Swagger-Codegen",
        "helm",
        "helm-controller",
        "kustomize-controller",
    ];
    let manager = hold.manager.as_str();
    hold.subresource.is_empty() && (INSTALLERS.contains(&manager) || ARGO_CD.contains(&manager))
}

/// The fields that an entry owns. A server-side apply of `stringData` is credited with that, and not with the
/// `data` that it became.
fn field_set(entry: &Value) -> Value {
    let mut fields = entry["fieldsV1"].clone();
    if let Some(text) = fields.as_object_mut().and_then(|fields| fields.remove("f:stringData")) {
        json_patch::merge(&mut fields, &json!({"f:data": text}));
    }
    fields
}

/// Whether fields are still to be taken over from whoever made the object, or from our own merge.
pub fn needs_takeover(installation: &Installation, live: &Value) -> bool {
    let entries = live.items(MANAGED_FIELDS);
    !installation.has_stamped(live) || !entries.iter().any(is_our_apply) || entries.iter().any(is_interim)
}

/// Frees the memory of the entries that no decision looks at: our own fields, and the status. They are read again
/// before `managedFields` is written.
pub fn forget_managers(installation: &Installation, live: &mut Value) {
    if needs_takeover(installation, live) {
        return;
    }
    if let Some(Value::Array(entries)) = live.pointer_mut(MANAGED_FIELDS) {
        entries.retain(|entry| !is_our_apply(entry) && entry["subresource"] != "status");
        entries.push(json!({"manager": MANAGER, "operation": "Apply"}));
    }
}

/// Labels on a Namespace switch on security and service meshes, so whoever set them, they stay.
fn inherits_fields(live: &Value) -> bool {
    !Key::of(live).is_namespace()
}

/// `live` with earlier entries folded into ours, so that our next apply drops what we do not declare. Other
/// installers' are folded only at adoption: what someone applies to our object later is their own.
pub fn taken_over(live: &Value, is_adoption: bool) -> Value {
    let inherits = is_adoption && inherits_fields(live);
    let is_taken =
        |entry: &Value| entry["manager"] == MANAGER || is_interim(entry) || (inherits && is_installers_entry(entry));
    let (taken, mut entries): (Vec<Value>, Vec<Value>) = live.items(MANAGED_FIELDS).iter().cloned().partition(is_taken);
    // An entry without fields would be dropped, and the server would then credit all to `before-first-apply`.
    let mut fields = json!({"f:metadata": {"f:labels": {format!("f:{STAMP}"): {}}}});
    for owned in taken.iter().map(field_set).filter(Value::is_object) {
        json_patch::merge(&mut fields, &owned);
    }
    entries.push(json!({
        "manager": MANAGER, "operation": "Apply", "apiVersion": live["apiVersion"], "fieldsType": "FieldsV1", "fieldsV1": fields,
    }));
    let mut result = live.clone();
    set_pointer(&mut result, MANAGED_FIELDS, entries.into());
    fields::set(&mut result, &fields::path(&["metadata", "annotations", LAST_APPLIED]), Value::Null);
    result
}

/// The `managedFields` with which nobody meets a conflict over what fitout has applied.
pub fn disowned(live: &Value) -> Vec<Value> {
    let mut entries: Vec<Value> =
        live.items(MANAGED_FIELDS).iter().filter(|entry| !is_our_apply(entry) && !is_interim(entry)).cloned().collect();
    // With no entry at all, the server would credit every field to `before-first-apply`.
    let nothing = json!({"f:metadata": {"f:annotations": {"f:fitout.dev/orphaned": {}}}});
    entries.push(json!({
        "manager": MANAGER, "operation": "Apply", "apiVersion": live["apiVersion"], "fieldsType": "FieldsV1", "fieldsV1": nothing,
    }));
    entries
}

/// What the earlier installers declared, as far as the object tells.
pub fn inherited_manifests(live: &Value) -> Vec<Value> {
    let mut manifests = vec![json!({"metadata": {"annotations": {LAST_APPLIED: ""}}})];
    if !inherits_fields(live) {
        return manifests;
    }
    manifests.extend(last_applied(live));
    // Beyond its annotation, a client-side apply owns only defaults, which would seem to go and then come back.
    let is_told = |entry: &Value| manifests.len() > 1 && entry["manager"] == "kubectl-client-side-apply";
    let entries: Vec<_> =
        live.items(MANAGED_FIELDS).iter().filter(|entry| is_installers_entry(entry) && !is_told(entry)).collect();
    manifests.extend(entries.iter().map(|entry| owned_values(&field_set(entry), live)).filter(|owned| owned != live));
    manifests
}

/// The manifest that `kubectl apply` last sent.
pub fn last_applied(live: &Value) -> Option<Value> {
    let mut last: Map<String, Value> = serde_json::from_str(live.annotation(LAST_APPLIED)?).ok()?;
    if let Some(Value::Object(text)) = last.remove("stringData") {
        json_patch::merge(last.entry("data").or_insert(Value::Null), &text.into());
    }
    // An exported object that was applied again brings the server's own fields along.
    let metadata = last.remove("metadata").unwrap_or_default();
    last.insert("metadata".into(), json!({"labels": metadata["labels"], "annotations": metadata["annotations"]}));
    last.remove("status");
    Some(last.into())
}

/// The part of `live` that a `FieldsV1` set names.
fn owned_values(fields: &Value, live: &Value) -> Value {
    let Some(fields) = fields.as_object().filter(|fields| !fields.is_empty()) else { return live.clone() };
    match live {
        Value::Object(held) => {
            let owned = held.iter().filter_map(|(name, value)| Some((name, fields.get(&format!("f:{name}"))?, value)));
            owned.map(|(name, fields, value)| (name.clone(), owned_values(fields, value))).collect()
        }
        Value::Array(items) => {
            let owned = fields.iter().filter_map(|(name, fields)| {
                let identity: Map<String, Value> = serde_json::from_str(name.strip_prefix("k:")?).ok()?;
                let item = items.iter().find(|item| identity.iter().all(|(key, value)| item[key] == *value))?;
                let mut owned = owned_values(fields, item);
                json_patch::merge(&mut owned, &identity.into());
                Some(owned)
            });
            owned.collect()
        }
        _ => live.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn claimants_are_named() {
        let installation = Installation { name: "a".into(), record_namespace: "b".into(), id: "a.b".into() };
        let helm = json!({"app.kubernetes.io/managed-by": "Helm"});
        let cases = [
            (json!({}), None),
            (json!({"managedFields": [{"manager": "kubectl-create"}]}), None),
            (json!({"labels": {STAMP: "a.b", "app.kubernetes.io/managed-by": "Helm"}}), None),
            (json!({"labels": {STAMP: "c.b"}}), Some("the fitout installation c.b")),
            (json!({"labels": helm}), Some("Helm")),
            (json!({"labels": helm, "managedFields": [{"manager": "argocd-server"}]}), Some("Helm")),
            (json!({"annotations": {"meta.helm.sh/release-name": "web"}}), Some("Helm, as release web")),
            (json!({"labels": helm, "managedFields": [{"manager": "argocd-controller"}]}), Some("Argo CD")),
            (
                json!({"annotations": {"argocd.argoproj.io/tracking-id": "web:apps/Deployment:a/b"}}),
                Some("Argo CD, as application web"),
            ),
            (json!({"labels": {"kustomize.toolkit.fluxcd.io/name": "infra"}}), Some("Flux, as Kustomization infra")),
        ];
        for (metadata, expected) in cases {
            assert_eq!(claimant(&installation, &json!({"metadata": metadata})).as_deref(), expected, "{metadata}");
        }
    }
}
