//! Each rule of the decision, on objects made for it.

use std::sync::Arc;

use super::*;
use crate::yaml;

/// `Kind/name` in the namespace `n` unless `fields` says otherwise. Its name is its UID too.
fn object(api_version: &str, title: &str, fields: &str) -> Value {
    let (kind, name) = title.split_once('/').unwrap();
    let metadata = json!({"name": name, "uid": name, "namespace": "n", "resourceVersion": "1"});
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
    json_patch::merge(&mut object, &yaml::parse(&format!("{{{fields}}}")).unwrap());
    object
}

fn terms(manifest: &Value, origin: Origin, purpose: Purpose) -> Terms {
    let receipt = Receipt { attempts: vec![Object::new(manifest.clone())], ..Receipt::new("app", origin) };
    Terms::new(&Key::of(manifest), manifest, purpose, Some(&receipt), false)
}

fn decide(terms: &Terms, live: &Value, others: &[Value]) -> Result<Propagation, Objection> {
    let mut stakes = Stakes::default();
    for other in others {
        let resident = Arc::new(Resident { key: Key::of(other), object: other.clone() });
        for owner in resident.owners() {
            stakes.dependents.entry(owner.text("/uid").into()).or_default().push(resident.clone());
        }
    }
    let installation = Installation { name: "a".into(), record_namespace: "b".into(), id: "a.b".into() };
    let (apis, going) = (Apis::default(), HashSet::new());
    let around = Surroundings { installation: &installation, apis: &apis, stakes: &stakes, going: &going };
    judge(terms, live, around).map(|clearance| clearance.propagation())
}

#[test]
fn only_what_is_still_ours_is_cleared() {
    use Origin::{Adopted, Created};
    let helm = "labels: {fitout.dev/installation: a.b}, annotations: {meta.helm.sh/release-name: web}";
    let addon = "labels: {addonmanager.kubernetes.io/mode: Reconcile}";
    let cases = [
        (Created, "", "", None),
        (Adopted, "", "", None),
        (Created, "", "managedFields: [{manager: argocd-controller}]", Some(Objection::Claimed("Argo CD".into()))),
        (Created, "", "uid: another", Some(Objection::Changed)),
        (Created, "", "annotations: {fitout.dev/keep: ''}", Some(Objection::MarkedKeep)),
        (Created, "", helm, Some(Objection::Claimed("Helm, as release web".into()))),
        (Created, helm, helm, None),
        (Created, "namespace: kube-system", "namespace: kube-system", None),
        (Adopted, "namespace: kube-system", "namespace: kube-system", Some(Objection::OfPlatform)),
        (Created, addon, addon, None),
        (Created, "", addon, Some(Objection::OfPlatform)),
        (Adopted, addon, addon, Some(Objection::OfPlatform)),
    ];
    for (origin, declared, held, expected) in cases {
        let [manifest, live] =
            [declared, held].map(|fields| object("v1", "ConfigMap/a", &format!("metadata: {{{fields}}}")));
        let terms = Terms { delete_data: true, ..terms(&manifest, origin, Purpose::Removal) };
        assert_eq!(decide(&terms, &live, &[]).err(), expected, "{origin:?} {declared} | {held}");
    }
}

#[test]
fn what_is_collected_counts_at_any_depth() {
    let ours = object("v1", "ConfigMap/ours", "");
    let between = object("x.example/v1", "Thing/pod", "metadata: {ownerReferences: [{uid: ours}, {uid: leaf}]}");
    let owner = "ownerReferences: [{uid: pod}]";
    let controller = "ownerReferences: [{uid: pod, kind: Pod, name: pod, controller: true}]";
    let kept = "ownerReferences: [{uid: pod}], annotations: {fitout.dev/keep: ''}";
    // Whether it is cleared without `--delete-data`, and with it.
    let cases = [
        ("PersistentVolumeClaim/leaf", owner, [false, true]),
        ("PersistentVolumeClaim/leaf", controller, [false, true]),
        ("PersistentVolumeClaim/pod-scratch", controller, [true, true]),
        ("Namespace/leaf", owner, [false, true]),
        ("Secret/leaf", owner, [false, true]),
        ("Secret/leaf", controller, [true, true]),
        ("Service/leaf", owner, [true, true]),
        ("Service/leaf", kept, [false, false]),
    ];
    for (title, metadata, expected) in cases {
        let others = [between.clone(), object("v1", title, &format!("metadata: {{{metadata}}}"))];
        let is_cleared = |delete_data| {
            decide(&Terms { delete_data, ..terms(&ours, Origin::Created, Purpose::Removal) }, &ours, &others).is_ok()
        };
        assert_eq!([false, true].map(is_cleared), expected, "{title} {metadata}");
    }
}

#[test]
fn pods_are_orphaned_only_if_the_new_workload_can_tend_them() {
    let set = |app: &str, service: &str, claim: &str| {
        let fields = format!(
            "metadata: {{annotations: {{{RECREATE}: 'true'}}}}, spec: {{serviceName: {service}, \
             selector: {{matchLabels: {{app: {app}}}}}, template: {{metadata: {{labels: {{app: {app}}}}}}}, \
             volumeClaimTemplates: [{{metadata: {{name: {claim}}}}}]}}"
        );
        object("apps/v1", "StatefulSet/db", &fields)
    };
    let live = set("a", "a", "a");
    for (wanted, expected) in [
        (set("a", "a", "a"), Propagation::Orphan),
        (set("b", "a", "a"), Propagation::Background),
        (set("a", "b", "a"), Propagation::Background),
        (set("a", "a", "b"), Propagation::Background),
    ] {
        let terms = terms(&live, Origin::Created, Purpose::Recreate(Object::new(wanted.clone())));
        assert_eq!(decide(&terms, &live, &[]), Ok(expected), "{wanted}");
    }
}
