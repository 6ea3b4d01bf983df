//! Each case is a short life of one object: fitout writes it, someone changes it, and the verdicts are read.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Sharing, Verdict};
use crate::kube::fields;
use crate::model::{Installation, Object, Origin, Receipt};
use crate::policy::write::Desired;
use crate::yaml;

const DEPLOYMENT: &str = "apiVersion: apps/v1, kind: Deployment";
const SECRET: &str = "apiVersion: v1, kind: Secret";
const SERVICE: &str = "apiVersion: v1, kind: Service";
const CLAIM: &str = "apiVersion: v1, kind: PersistentVolumeClaim";
const ROLE: &str = "apiVersion: rbac.authorization.k8s.io/v1, kind: Role";
const POLICY: &str = "apiVersion: networking.k8s.io/v1, kind: NetworkPolicy";
const WEBHOOK: &str = "apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration";
const CONFIG: &str = "apiVersion: apps.openshift.io/v1, kind: DeploymentConfig";
const THING: &str = "apiVersion: x.example/v1, kind: Thing";

/// The manager of a server that keeps none.
const NOBODY: &str = "";

struct Life {
    kind: &'static str,
    object: Object,
    receipt: Option<Receipt>,
    live: Value,
    autoscaled: bool,
}

fn installation() -> Installation {
    Installation { name: "a".into(), record_namespace: "b".into(), id: "a.b".into() }
}

fn parse(fields: &str) -> Value {
    yaml::parse(&format!("{{{fields}}}")).unwrap()
}

/// The `fieldsV1` of a merge patch, on a server to which every list is one value.
fn held(patch: &Value) -> Value {
    let fields = patch.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    fields
        .map(|(name, value)| (format!("f:{name}"), if fields::is_whole(name) { json!({}) } else { held(value) }))
        .collect()
}

impl Life {
    fn found(kind: &'static str, manifest: &str) -> Self {
        let mut live = parse(&format!("{kind}, {manifest}"));
        json_patch::merge(&mut live, &json!({"metadata": {"uid": "1"}}));
        Self { kind, object: Object::new(Value::Null), receipt: None, live, autoscaled: false }.declare(manifest)
    }

    fn installed(kind: &'static str, manifest: &str) -> Self {
        Self::found(kind, manifest).write()
    }

    fn declare(mut self, manifest: &str) -> Self {
        self.object.manifest = parse(&format!("{}, {manifest}", self.kind)).into();
        self
    }

    fn desired(&self) -> Desired {
        Desired::new(&self.object, self.receipt.as_ref(), 0, self.autoscaled)
    }

    fn write(self) -> Self {
        self.write_stored_as("")
    }

    /// The server adds `respelt` to what it is sent.
    fn write_stored_as(mut self, respelt: &str) -> Self {
        let (desired, installation) = (self.desired(), installation());
        let update = desired.update(&installation, &self.live);
        let mut reply = update.merged();
        json_patch::merge(&mut reply, &parse(respelt));
        fields::set_pointer(&mut reply, "/metadata/managedFields", Value::Null);
        let applied = Some(desired.confirmed(&update.sharing, &reply).into());
        self.receipt = Some(Receipt { uid: Some("1".into()), applied, ..Receipt::new("c", Origin::Created) });
        self.live = reply;
        self
    }

    /// A manager may be `name/subresource`.
    fn changed_by(mut self, manager: &str, patch: &str) -> Self {
        let patch = parse(patch);
        json_patch::merge(&mut self.live, &patch);
        if manager != NOBODY {
            let (manager, subresource) = manager.split_once('/').unwrap_or((manager, ""));
            let entry = json!({"manager": manager, "subresource": subresource, "operation": "Update", "fieldsV1": held(&patch)});
            self.live["metadata"]["managedFields"] = json!([entry]);
        }
        self
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn sharing(&self) -> Sharing {
        self.desired().share(&self.live)
    }

    #[track_caller]
    fn is(self, expected: &str) -> Self {
        let word = |verdict: Verdict| match verdict {
            Verdict::Left(why) => format!("{why:?}"),
            verdict => format!("{verdict:?}"),
        };
        let lines: Vec<_> =
            self.sharing().fields.iter().map(|field| format!("{} {}", field.name(), word(field.verdict))).collect();
        assert_eq!(lines.join(", "), expected, "{}", self.live);
        self
    }

    #[track_caller]
    fn has(self, pointer: &str, expected: &str) -> Self {
        assert_eq!(self.live.pointer(pointer).unwrap_or(&Value::Null), &yaml::parse(expected).unwrap());
        self
    }
}

#[test]
#[rustfmt::skip]
fn a_change_is_judged_by_its_field_and_its_writer() {
    let hook = "webhooks: [{name: a, failurePolicy: Ignore, clientConfig: {caBundle: old}}]";
    let istio = "webhooks: [{name: validation.istio.io, failurePolicy: Ignore}]";
    let triggered = "spec: {triggers: [{type: ImageChange, imageChangeParams: {}}], containers: [{name: a, image: one}]}";
    let ports = "spec: {ports: [{name: http, port: 80}]}";
    for (kind, manifest, manager, patch, expected) in [
        (THING, "spec: {a: 1}", "kubectl-edit", "spec: {a: 2, b: 2}, status: {c: 1}", "spec.a Drift"),
        (THING, "spec: {a: 1}", "operator", "spec: {a: 2}", "spec.a Drift"),
        (THING, "spec: {a: 1}", NOBODY, "spec: {a: null}", "spec.a Drift"),
        (CLAIM, "spec: {resources: {requests: {storage: 1Gi}}}", "kubectl-edit", "spec: {resources: {requests: {storage: 2Gi}}}", "spec.resources.requests.storage Grown"),
        // Access.
        (ROLE, "rules: []", "operator", "rules: [{verbs: ['*']}]", "rules Drift"),
        (ROLE, "metadata: {name: a}", "operator", "rules: [{verbs: ['*']}]", "rules Drift"),
        (POLICY, "spec: {podSelector: {}}", "operator", "spec: {podSelector: {matchLabels: {a: b}}, ingress: [{}]}", "spec.podSelector.matchLabels Drift, spec.ingress Drift"),
        // Placeholders.
        (SECRET, "data: {token: ''}", "kubectl-patch", "data: {token: eA==}", "data.token Filled"),
        (SECRET, "data: {token: eQ==}", "operator", "data: {token: eA==}", "data.token Drift"),
        (THING, "spec: {a: '', b: [], c: null}", "operator", "spec: {a: x, b: [x], c: x}", "spec.a Filled, spec.b Filled, spec.c Undeclared"),
        (THING, "spec: {a: ''}", NOBODY, "spec: {a: x}", "spec.a Filled"),
        (THING, "spec: {a: ''}", "k9s", "spec: {a: x}", "spec.a Drift"),
        (THING, "spec: {list: [{a: 1, b: ''}]}", "operator", "spec: {list: [{a: 1, b: x}]}", "spec.list[0].b Filled"),
        (WEBHOOK, hook, "injector", &hook.replace("old", "new"), "webhooks[name=a].clientConfig.caBundle Filled"),
        // Replicas.
        (DEPLOYMENT, "spec: {replicas: 1}", "keda/scale", "spec: {replicas: 4}", "spec.replicas Scaled"),
        (DEPLOYMENT, "spec: {replicas: 1}", "kubectl/scale", "spec: {replicas: 4}", "spec.replicas Drift"),
        (DEPLOYMENT, "spec: {replicas: 1}", "operator", "spec: {replicas: 4}", "spec.replicas Drift"),
        // Known controllers, by name or by what invites them.
        (WEBHOOK, hook, "pilot-discovery", &hook.replace("Ignore", "Fail"), "webhooks[name=a].failurePolicy Controlled"),
        (WEBHOOK, hook, NOBODY, &hook.replace("Ignore", "Fail"), "webhooks[name=a].failurePolicy Drift"),
        (WEBHOOK, istio, NOBODY, &istio.replace("Ignore", "Fail"), "webhooks[name=validation.istio.io].failurePolicy Controlled"),
        (WEBHOOK, istio, "Mozilla", &istio.replace("Ignore", "Fail"), "webhooks[name=validation.istio.io].failurePolicy Drift"),
        (CONFIG, triggered, NOBODY, &triggered.replace("one", "two").replace("{}", "{lastTriggeredImage: two}"), "spec.containers[name=a].image Controlled, spec.triggers[0].imageChangeParams.lastTriggeredImage Controlled"),
        (THING, "data: {ca: old}", "service-ca-operator", "data: {ca: new}", "data.ca Controlled"),
        (THING, "spec: {namespaceSelector: {matchExpressions: [a]}}", "admissionsenforcer", "spec: {namespaceSelector: {matchExpressions: [b]}}", "spec.namespaceSelector.matchExpressions Controlled"),
        (SERVICE, "spec: {selector: {rollouts-pod-template-hash: a}}", "rollouts-controller", "spec: {selector: {rollouts-pod-template-hash: b}}", "spec.selector.rollouts-pod-template-hash Controlled"),
        // Additions to what is one value.
        (SERVICE, "spec: {selector: {a: b}}", "operator", "spec: {selector: {c: d}}", "spec.selector.c Undeclared"),
        (SERVICE, "spec: {selector: {a: b}}", "kubectl-edit", "spec: {selector: {c: d}}", "spec.selector.c Drift"),
        (THING, "spec: {env: [{name: a}]}", "operator", "spec: {env: [{name: a}, {name: b}]}", "spec.env[name=b] Undeclared"),
        (THING, "metadata: {finalizers: [a]}", NOBODY, "metadata: {finalizers: [b, a]}", "metadata.finalizers Undeclared"),
        // Items.
        (SERVICE, ports, NOBODY, &ports.replace("80", "81"), "spec.ports[port=80] Drift, spec.ports[port=81] Removed"),
        (SERVICE, ports, NOBODY, "spec: {ports: [{name: more, port: 81}, {name: http, port: 80}]}", ""),
        (THING, "spec: {env: [{name: a, value: x}]}", NOBODY, "spec: {env: [{name: b, value: x}]}", "spec.env[name=a] Drift, spec.env[name=b] Removed"),
        (THING, "spec: {env: [{name: a, value: x}]}", NOBODY, "spec: {env: [{name: b, value: y}]}", "spec.env[name=a] Drift"),
    ] {
        let life = Life::installed(kind, manifest).is("").changed_by(manager, patch).is(expected);
        let (before, left) = (life.live.clone(), life.sharing().left().cloned().collect::<Vec<_>>());
        let life = life.write();
        assert!(life.sharing().changed().next().is_none(), "{patch} is not settled by a write: {:?}", life.sharing());
        for field in left {
            assert_eq!(fields::get(&life.live, &field.path), fields::get(&before, &field.path), "{patch} was lost");
        }
    }
}

#[test]
fn the_servers_own_spelling_is_never_drift() {
    let stored = "spec: {cpu: '1', flag: null, list: [{a: 1, default: 1}], image: mirror/a}";
    Life::found(THING, "spec: {cpu: 1000m, flag: false, list: [{a: 1}], image: a}")
        .write_stored_as(stored)
        .is("")
        .changed_by(NOBODY, "spec: {image: mirror/b}")
        .is("spec.image Drift");
}

#[test]
fn a_new_value_in_the_manifest_is_written_unless_it_is_a_placeholder_or_generated() {
    let scaled = || Life::installed(DEPLOYMENT, "spec: {replicas: 1}").changed_by("keda/scale", "spec: {replicas: 4}");
    scaled().declare("spec: {replicas: 2}").is("spec.replicas Written");
    scaled().declare("spec: {}").is("spec.replicas Scaled").write().write().has("/spec/replicas", "4");
    let targeted = Life::installed(DEPLOYMENT, "spec: {replicas: 3}").with(|life| life.autoscaled = true);
    targeted.declare("spec: {}").is("spec.replicas Scaled");

    let secret = || Life::installed(SECRET, "data: {a: MQ==}");
    secret().declare("data: {a: ''}").is("data.a Written");
    secret().changed_by("operator", "data: {a: Mg==}").declare("data: {a: ''}").is("data.a Filled");
    let generated = || secret().with(|life| life.object.generated = ["a".into()].into());
    generated().declare("data: {a: Mw==}").is("data.a Written");
    let rotated = generated().changed_by("kubectl-patch", "data: {a: Mg==}").is("data.a Rotated");
    rotated.declare("data: {a: Mw==}").is("data.a Rotated").write().is("data.a Rotated").has("/data/a", "Mg==");
}

#[test]
fn a_field_that_leaves_goes_unless_it_has_become_someone_elses() {
    let changed = |manager, patch| {
        Life::installed(SECRET, "data: {a: MQ==, b: ''}").changed_by(manager, patch).declare("type: x")
    };
    changed("velero", "data: {a: MQ==}")
        .is("type Written, data.a Removed, data.b Removed")
        .write()
        .has("/data", "null");
    changed("kubectl-edit", "data: {a: Mg==}").write().has("/data", "null");
    changed("operator", "data: {a: Mg==, b: Mg==}").write().write().has("/data", "{a: Mg==, b: Mg==}");
}

#[test]
fn what_is_taken_back_after_a_mend_is_contested() {
    let twice = |manager, first, second| {
        Life::installed(THING, "spec: {a: 1}")
            .changed_by(manager, first)
            .write()
            .has("/spec/a", "1")
            .changed_by(manager, second)
    };
    twice("operator", "spec: {a: 2}", "spec: {a: 3}").is("spec.a Contested").write().is("spec.a Contested");
    twice("operator", "spec: {a: 2}", "spec: {a: 2}").changed_by("another", "spec: {a: 3}").is("spec.a Drift");
    twice("operator", "spec: {a: 2}", "spec: {a: 2}").declare("spec: {a: 5}").is("spec.a Written");
    twice("kubectl-edit", "spec: {a: 2}", "spec: {a: 2}").is("spec.a Drift");
    twice(NOBODY, "spec: {a: 2}", "spec: {a: 2}").is("spec.a Contested");
    twice(NOBODY, "spec: {a: 2}", "spec: {a: 3}").is("spec.a Drift");
    let removed = twice(NOBODY, "spec: {a: null}", "spec: {a: null}").is("spec.a Drift");
    removed.write().changed_by(NOBODY, "spec: {a: null}").is("spec.a Contested");

    let grant = |life: Life| life.changed_by("operator", "rules: [{verbs: ['*']}]");
    let granted = grant(grant(Life::installed(ROLE, "rules: []")).write()).is("rules Drift");
    granted.with(|life| life.object.ignore_managers = vec!["operator".into()]).is("rules Filled");
}

#[test]
fn an_item_in_the_place_of_a_contested_one_stays() {
    let renumber = |life: Life| life.changed_by(NOBODY, "spec: {ports: [{name: http, port: 81}]}");
    let life = renumber(Life::installed(SERVICE, "spec: {ports: [{name: http, port: 80}]}")).write();
    let life = renumber(renumber(life).write().has("/spec/ports", "[{name: http, port: 80}]"));
    life.write().has("/spec/ports", "[{name: http, port: 81}]");
}

#[test]
fn at_adoption_an_older_state_is_not_taken_for_a_controllers_work() {
    let found =
        |manager| Life::found(SERVICE, "spec: {selector: {a: b}}").changed_by(manager, "spec: {selector: {old: x}}");
    for manager in ["Terraform", "helm", NOBODY] {
        found(manager).write().has("/spec/selector", "{a: b}");
    }
    Life::found(SECRET, "data: {a: ''}").changed_by("helm", "data: {a: MQ==}").write().has("/data/a", "MQ==");
    Life::found(THING, "spec: {a: ''}").changed_by("argocd-controller", "spec: {a: x}").write().has("/spec/a", "''");
}

#[test]
fn a_record_with_only_a_digest_is_decided_by_field_too() {
    let old = || {
        Life::found(THING, "spec: {cpu: 1000m, token: '', on: false, list: [{a: 1}]}")
            .write_stored_as("spec: {cpu: '1', list: [{a: 1, default: 1}]}")
            .with(|life| Arc::make_mut(life.receipt.as_mut().unwrap().applied.as_mut().unwrap()).shared = None)
    };
    assert!(!old().is("").sharing().has_drifted());
    assert!(!old().changed_by(NOBODY, "spec: {token: x}").is("spec.token Filled").sharing().has_drifted());
    old().changed_by(NOBODY, "spec: {cpu: '2'}").is("spec.cpu Drift");
    assert!(old().changed_by(NOBODY, "spec: {list: [{a: 1, default: 2}]}").is("").sharing().has_drifted());
}

#[test]
fn a_reply_that_lacks_the_change_is_found_out() {
    let life = Life::installed(SECRET, "data: {a: MQ==, b: MQ==}")
        .changed_by("velero", "data: {b: MQ==}")
        .declare("data: {a: Mg==}");
    let (desired, installation) = (life.desired(), installation());
    let update = desired.update(&installation, &life.live);
    assert_eq!(update.unkept(&update.merged()), []);
    assert_eq!(update.unkept(&life.live), [("data.a".into(), None), ("data.b".into(), Some("velero".into()))]);
}

#[test]
fn a_mend_that_the_reply_lacks_is_found_out() {
    let life = Life::installed(SECRET, "data: {a: MQ==}").changed_by("kubectl-edit", "data: {a: Mg==}");
    let (desired, installation) = (life.desired(), installation());
    let update = desired.update(&installation, &life.live);
    assert_eq!(update.unkept(&update.merged()), []);
    assert_eq!(update.unkept(&life.live), [("data.a".into(), Some("kubectl-edit".into()))]);
}

#[test]
fn a_rotated_key_stays_someone_elses() {
    let generated = |life: Life| life.with(|life| life.object.generated = ["a".into()].into());
    let rotated = |life: Life| generated(life).changed_by("kubectl-create", "data: {a: Mg==}");
    // A lookup brings it into the manifest, and a rollback then has the older value.
    let looked_up = rotated(Life::installed(SECRET, "data: {a: MQ==}")).declare("data: {a: Mg==}").write().write();
    looked_up.declare("data: {a: MQ==}").is("data.a Rotated").write().has("/data/a", "Mg==");
    // Deleted and made again, it has no receipt.
    rotated(Life::found(SECRET, "data: {a: MQ==}")).write().has("/data/a", "Mg==");
}

#[test]
fn a_trigger_excuses_only_the_images_that_it_sets() {
    let config = "spec: {triggers: [{type: ImageChange, imageChangeParams: {containerNames: [a]}}], \
                  containers: [{name: a, image: one}, {name: b, image: one}]}";
    Life::installed(CONFIG, config)
        .changed_by(NOBODY, &config.replace("one", "two"))
        .is("spec.containers[name=a].image Controlled, spec.containers[name=b].image Drift");
}

#[test]
fn a_removal_is_never_contested_where_writers_have_names() {
    let remove = |life: Life| life.changed_by("kubectl-edit", "spec: {a: null}").is("spec.a Drift").write();
    remove(remove(remove(Life::installed(THING, "spec: {a: 1}"))));
}
