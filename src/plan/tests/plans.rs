//! A record, a goal and a snapshot in, and the printed plan out.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::kube::known_apis;
use crate::model::{
    Component, Facts, Installation, Intent, Key, KubeVersion, Object, Origin, Platform, Receipt, Record, Snapshot,
    Target, Task, Verb,
};
use crate::plan::{Goal, Inputs, Options, plan};
use crate::policy::sharing::Sharing;
use crate::policy::write::Desired;
use crate::yaml;

const MAP: &str = "{kind: ConfigMap, data: {a: '1'}}";
const NEW_MAP: &str = "{kind: ConfigMap, data: {a: '2'}}";
const CLAIM: &str = "{kind: PersistentVolumeClaim, spec: {resources: {requests: {storage: 1Gi}}}}";
const TOKEN: &str = "{kind: Secret, data: {token: ''}}";
const MOUNTS: &str =
    "{apiVersion: apps/v1, kind: Deployment, spec: {template: {spec: {volumes: [{configMap: {name: x}}]}}}}";
const FIXED: &str = "{kind: ConfigMap, immutable: true, data: {a: '1'}}";
const NEW_FIXED: &str = "{kind: ConfigMap, immutable: true, data: {a: '2'}}";
const RECREATED: &str =
    "{kind: ConfigMap, immutable: true, data: {a: '2'}, metadata: {annotations: {fitout.dev/recreate: 'true'}}}";
const HELMS: &str = "{metadata: {annotations: {meta.helm.sh/release-name: web}}}";

/// Every object is `n/x`, and they differ by kind.
fn object(fields: &str) -> Object {
    let mut manifest = json!({"apiVersion": "v1", "metadata": {"name": "x", "namespace": "n"}});
    json_patch::merge(&mut manifest, &yaml::parse(fields).unwrap());
    Object::new(manifest)
}

fn target(manifests: &[&str]) -> Target {
    let intents = manifests.iter().map(|fields| Intent::Object(object(fields))).collect();
    let tasks = vec![Task { name: "all".into(), intents, ..Task::default() }];
    Target { components: vec![Component { name: "app".into(), tasks, ..Component::default() }] }
}

fn installation() -> Installation {
    Installation { name: "a".into(), record_namespace: "n".into(), id: "a.n".into() }
}

#[derive(Default)]
struct World {
    record: Record,
    snapshot: Snapshot,
}

/// A cluster and a record after a run that installed these.
fn installed(manifests: &[&str]) -> World {
    let mut world = World::default();
    world.record.current = target(manifests);
    for object in manifests.iter().map(|fields| object(fields)) {
        let (key, desired) = (object.key(), Desired::new(&object, None, 0, false));
        let mut live = desired.fresh(&installation());
        json_patch::merge(&mut live, &json!({"metadata": {"uid": key.kind, "resourceVersion": "1"}}));
        let applied = Some(desired.confirmed(&Sharing::default(), &live).into());
        let receipt = Receipt { uid: Some(key.kind.clone()), applied, ..Receipt::new("app", Origin::Created) };
        world.record.ledger.objects.insert(key.clone(), receipt);
        world.snapshot.live.insert(key, Arc::new(live));
    }
    world
}

/// A cluster in which someone else has made this.
fn foreign(manifest: &str) -> World {
    let World { snapshot, .. } = installed(&[manifest]).changed("{metadata: {labels: null}}");
    World { snapshot, record: Record::default() }
}

impl World {
    fn changed(mut self, patch: &str) -> Self {
        for live in self.snapshot.live.values_mut().map(Arc::make_mut) {
            json_patch::merge(live, &yaml::parse(patch).unwrap());
            live["metadata"]["resourceVersion"] = Value::from("2");
        }
        self
    }

    fn emptied(mut self) -> Self {
        self.snapshot.live.clear();
        self
    }

    fn killed_while_writing(mut self, manifest: &str) -> Self {
        let attempt = object(manifest);
        self.record.ledger.objects.get_mut(&attempt.key()).unwrap().attempts.push(attempt);
        self
    }

    /// What would change, and then the findings.
    fn print(&self, manifests: &[&str], flags: &str) -> String {
        let (platform, version) = (Platform::Kubernetes, KubeVersion::v1(34));
        let apis = known_apis::assume(platform, version);
        let facts = Facts { platform, version, multitenant: false, sandbox: false, apis };
        let [adopt, prune, delete_data] = ["--adopt", "--prune", "--delete-data"].map(|flag| flags.contains(flag));
        let inputs = Inputs {
            installation: &installation(),
            facts: &facts,
            record: &self.record,
            goal: &Goal::whole(target(manifests)),
            snapshot: &self.snapshot,
            options: Options { adopt, prune, delete_data, ..Options::default() },
        };
        let plan = plan(inputs).unwrap();
        let mut lines = Vec::new();
        for step in &plan.steps {
            if let (Some(verb), Some((Key { kind, .. }, _))) = (step.verb(), step.subject())
                && !matches!(verb, Verb::None | Verb::Wait)
            {
                let reason = step.reason().map(|reason| format!(" ({reason})")).unwrap_or_default();
                lines.push(format!("{verb:?} {kind}{reason}"));
            }
        }
        lines.extend(plan.findings.iter().map(|finding| format!("{:?}: {}", finding.severity, finding.message)));
        lines.join("\n")
    }
}

#[track_caller]
fn check<const N: usize>(cases: [(World, &[&str], &str, &str); N]) {
    let (printed, expected): (Vec<_>, Vec<_>) =
        cases.into_iter().map(|(world, declared, flags, expected)| (world.print(declared, flags), expected)).unzip();
    assert_eq!(printed, expected);
}

#[test]
#[rustfmt::skip]
fn what_is_declared_is_written_only_if_it_differs() {
    check([
        (World::default(), &[MAP], "", "Create ConfigMap"),
        (installed(&[MAP, MOUNTS]), &[MAP, MOUNTS], "", ""),
        (installed(&[MAP]), &[NEW_MAP], "", "Update ConfigMap"),
        (installed(&[MAP]).emptied(), &[MAP], "", "Create ConfigMap (missing from the cluster)"),
        (installed(&[MAP]).changed("{data: {a: x}}"), &[MAP], "", "Update ConfigMap (changed in the cluster)"),
        (installed(&[MAP]).changed("{data: {b: x}}"), &[MAP], "", ""),
        (installed(&[TOKEN]).changed("{data: {token: eA==}}"), &[TOKEN], "", ""),
        (installed(&[MAP]).killed_while_writing(NEW_MAP), &[MAP], "", "Update ConfigMap (an earlier run did not finish writing it)"),
        (installed(&[MAP, MOUNTS]), &[NEW_MAP, MOUNTS], "", "Update ConfigMap\nUpdate Deployment (configuration that it uses has changed)"),
    ]);
}

#[test]
#[rustfmt::skip]
fn what_cannot_be_written_is_refused() {
    check([
        (foreign(MAP), &[MAP], "", "Adopt ConfigMap"),
        (foreign(MAP).changed(HELMS), &[MAP], "", "Adopt ConfigMap (from Helm, as release web)\nRefused: it is managed by Helm, as release web"),
        (foreign(MAP).changed(HELMS), &[MAP], "--adopt", "Adopt ConfigMap (from Helm, as release web)"),
        (installed(&[FIXED]), &[NEW_FIXED], "", "Update ConfigMap\nRefused: data is immutable, and would change"),
        (installed(&[FIXED]), &[RECREATED], "", "Recreate ConfigMap (data is immutable)"),
        (World::default(), &["{kind: ConfigMap, metadata: {namespace: m}}"], "", "Create ConfigMap\nRefused: the namespace m does not exist"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_leftover_goes_only_when_asked_and_when_nothing_is_lost() {
    check([
        (installed(&[MAP]), &[], "", "Keep ConfigMap (it is no longer declared; `install --prune` deletes it)"),
        (installed(&[MAP]), &[], "--prune", "Delete ConfigMap"),
        (installed(&[MAP]).emptied(), &[], "--prune", ""),
        (installed(&[MAP]).changed("{metadata: {uid: another, labels: null}}"), &[], "--prune", ""),
        (installed(&[MAP]).changed(HELMS), &[], "--prune", "Keep ConfigMap (it has been taken over by Helm, as release web)"),
        (installed(&[CLAIM]), &[], "--prune", "Keep PersistentVolumeClaim (it holds data; only --delete-data deletes it)"),
        (installed(&[CLAIM]), &[], "--prune --delete-data", "Delete PersistentVolumeClaim"),
        (installed(&[TOKEN]).changed("{data: {token: eA==}}"), &[], "--prune", "Keep Secret (others have filled its keys token; only --delete-data deletes it)"),
    ]);
}
