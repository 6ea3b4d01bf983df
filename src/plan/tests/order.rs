//! The order that a target's graph imposes.

use serde_json::{Value, json};

use crate::kube::known_apis;
use crate::model::{Component, Intent, Key, KubeVersion, Object, Platform, Target, Task, Until, Wait};
use crate::plan::{Declarations, Layout, Part};
use crate::scheduler::{Graph, numbered};

fn object(api_version: &str, name: &str, mut fields: Value) -> Intent {
    let parts: Vec<_> = name.split('/').collect();
    let namespace = (parts.len() == 3).then(|| parts[1]);
    let metadata = json!({"name": parts.last(), "namespace": namespace});
    json_patch::merge(&mut fields, &json!({"apiVersion": api_version, "kind": parts[0], "metadata": metadata}));
    Intent::Object(Object::new(fields))
}

fn plain(api_version: &str, name: &str) -> Intent {
    object(api_version, name, json!({}))
}

/// Its pods carry its name as the label `app`.
fn deployment(name: &str, pod: Value) -> Intent {
    let template = json!({"metadata": {"labels": {"app": name.rsplit('/').next()}}, "spec": pod});
    object("apps/v1", &format!("Deployment/{name}"), json!({"spec": {"template": template}}))
}

fn crd(plural: &str, group: &str, kind: &str) -> Intent {
    let spec = json!({"group": group, "names": {"kind": kind, "plural": plural}, "versions": [{"name": "v1"}]});
    object("apiextensions.k8s.io/v1", &format!("CustomResourceDefinition/{plural}"), json!({"spec": spec}))
}

/// A Deployment, its Service and their webhook, all called `name` in the namespace `name`.
fn webhook(name: &str, group: &str, resource: &str, mut hook: Value) -> Vec<Intent> {
    let rules = json!([{"apiGroups": [group], "resources": [resource], "operations": ["CREATE"]}]);
    let service = json!({"namespace": name, "name": name});
    json_patch::merge(&mut hook, &json!({"rules": rules, "clientConfig": {"service": service}}));
    let configuration = format!("ValidatingWebhookConfiguration/{name}");
    vec![
        object("admissionregistration.k8s.io/v1", &configuration, json!({"webhooks": [hook]})),
        object("v1", &format!("Service/{name}/{name}"), json!({"spec": {"selector": {"app": name}}})),
        deployment(&format!("{name}/{name}"), json!({"volumes": [{"secret": {"secretName": "tls"}}]})),
    ]
}

fn component(name: &str, needs: &[&str], intents: Vec<Intent>) -> Component {
    let tasks = vec![Task { name: "all".into(), needs: Vec::new(), intents }];
    Component {
        name: name.into(),
        needs: needs.iter().map(|need| need.to_string()).collect(),
        tasks,
        ..Component::default()
    }
}

/// Nodes are known as `Kind/namespace/name` for a write, with ` ready` or ` wait` after it for a wait.
struct Order {
    names: Vec<String>,
    graph: Graph,
}

impl Order {
    fn of(components: Vec<Component>) -> Self {
        let target = Target { components };
        let apis = known_apis::assume(Platform::Kubernetes, KubeVersion::v1(34));
        let layout = Layout::new(target.components.iter(), &Declarations::of(&target).unwrap(), &apis);
        let name = |part| match part {
            Part::Write(object) => object.key().to_string(),
            Part::Ready(object) => format!("{} ready", object.key()),
            Part::Wait(wait) => format!("{} wait", wait.key),
            _ => String::new(),
        };
        let order = Self { names: layout.nodes.iter().map(|node| name(node.part)).collect(), graph: layout.graph() };
        assert_eq!(order.graph.order().len(), order.names.len(), "the graph has a cycle");
        order
    }

    /// Each intent in a component of its own, so that only inference can order them.
    fn apart(intents: Vec<Intent>) -> Self {
        Self::of(
            intents.into_iter().enumerate().map(|(n, intent)| component(&n.to_string(), &[], vec![intent])).collect(),
        )
    }

    fn precedes(&self, first: &str, then: &str) -> bool {
        let [first, then] =
            [first, then].map(|name| numbered(&self.names).find(|(_, known)| *known == name).expect(name).0);
        self.graph.follows(|node| node == first)[then]
    }

    /// Each line is `first < then`, or `one | other` where neither waits.
    #[track_caller]
    fn is(&self, lines: &str) {
        for line in lines.trim().lines().map(str::trim) {
            let (one, other) = line.split_once(" < ").or(line.split_once(" | ")).unwrap();
            assert_eq!((self.precedes(one, other), self.precedes(other, one)), (line.contains(" < "), false), "{line}");
        }
    }
}

#[test]
fn an_object_follows_its_namespace_and_its_kind() {
    let (api_version, key) = (
        "apiextensions.k8s.io/v1".into(),
        Key::new(crate::model::API_EXTENSIONS, "CustomResourceDefinition", "", "others.b.example"),
    );
    Order::apart(vec![
        plain("a.example/v1", "Thing/n/x"),
        plain("b.example/v1", "Sibling/m/x"),
        plain("v1", "Namespace/n"),
        plain("project.openshift.io/v1", "Project/n"),
        crd("things", "a.example", "Thing"),
        Intent::Wait(Wait { api_version, key, until: Until::Ready, fail_when: None, patience: None }),
    ])
    .is("Namespace/n < Thing/n/x
         Project/n < Namespace/n
         Namespace/n | Sibling/m/x
         CustomResourceDefinition/things ready < Thing/n/x
         CustomResourceDefinition/things | Sibling/m/x
         CustomResourceDefinition/others.b.example wait < Sibling/m/x
         CustomResourceDefinition/others.b.example wait | Thing/n/x");
}

#[test]
fn a_workload_follows_what_its_pods_use() {
    const RBAC: &str = "rbac.authorization.k8s.io/v1";
    let volumes = json!([{"configMap": {"name": "used"}}, {"persistentVolumeClaim": {"claimName": "data"}}]);
    let containers = json!([{"envFrom": [{"secretRef": {"name": "env"}}]}]);
    let pod =
        json!({"serviceAccountName": "app", "priorityClassName": "high", "volumes": volumes, "containers": containers});
    let subjects = json!([{"kind": "ServiceAccount", "name": "app"}]);
    Order::apart(vec![
        deployment("n/app", pod),
        object(RBAC, "RoleBinding/n/b", json!({"roleRef": {"kind": "Role", "name": "r"}, "subjects": subjects})),
        object(RBAC, "ClusterRoleBinding/b", json!({"roleRef": {"kind": "ClusterRole", "name": "r"}})),
        object(
            "v1",
            "Secret/n/token",
            json!({"metadata": {"annotations": {"kubernetes.io/service-account.name": "app"}}}),
        ),
        object("v1", "PersistentVolumeClaim/n/data", json!({"spec": {"storageClassName": "fast"}})),
        plain(RBAC, "Role/n/r"),
        plain(RBAC, "ClusterRole/r"),
        plain("v1", "ServiceAccount/n/app"),
        plain("v1", "ConfigMap/n/used"),
        plain("v1", "ConfigMap/n/unused"),
        plain("v1", "Secret/n/env"),
        plain("v1", "LimitRange/n/x"),
        plain("v1", "ResourceQuota/n/x"),
        plain("v1", "ResourceQuota/m/x"),
        plain("networking.k8s.io/v1", "NetworkPolicy/n/x"),
        plain("storage.k8s.io/v1", "StorageClass/fast"),
        plain("scheduling.k8s.io/v1", "PriorityClass/high"),
    ])
    .is("Role/n/r < RoleBinding/n/b
         ClusterRole/r < ClusterRoleBinding/b
         ClusterRole/r | RoleBinding/n/b
         ServiceAccount/n/app < Secret/n/token
         ServiceAccount/n/app < Deployment/n/app
         RoleBinding/n/b < Deployment/n/app
         ClusterRoleBinding/b | Deployment/n/app
         ConfigMap/n/used < Deployment/n/app
         ConfigMap/n/unused | Deployment/n/app
         Secret/n/env < Deployment/n/app
         StorageClass/fast < PersistentVolumeClaim/n/data
         PersistentVolumeClaim/n/data < Deployment/n/app
         PersistentVolumeClaim/n/data ready | Deployment/n/app
         PriorityClass/high < Deployment/n/app
         LimitRange/n/x < Deployment/n/app
         ResourceQuota/n/x < Deployment/n/app
         ResourceQuota/m/x | Deployment/n/app
         NetworkPolicy/n/x < Deployment/n/app");
}

#[test]
fn a_need_means_ready_and_outranks_what_is_inferred() {
    Order::of(vec![
        component("later", &["first"], vec![plain("v1", "ConfigMap/n/c")]),
        component("first", &[], vec![deployment("n/app", json!({"volumes": [{"configMap": {"name": "c"}}]}))]),
    ])
    .is("Deployment/n/app ready < ConfigMap/n/c");
}

#[test]
fn edges_grow_in_step_with_the_objects_of_a_namespace() {
    let tenant = |n: usize| {
        let subjects = json!([{"kind": "ServiceAccount", "name": "default"}]);
        vec![
            deployment(&format!("n/{n}"), json!({})),
            plain("networking.k8s.io/v1", &format!("NetworkPolicy/n/{n}")),
            object("rbac.authorization.k8s.io/v1", &format!("RoleBinding/n/{n}"), json!({"subjects": subjects})),
        ]
    };
    let together = vec![component("all", &[], (0..200).flat_map(tenant).collect())];
    let apart = (0..200).map(|n| component(&n.to_string(), &["base"], tenant(n)));
    let base = component("base", &[], vec![plain("v1", "Namespace/n")]);
    for components in [together, apart.chain([base]).collect()] {
        let order = Order::of(components);
        order.is("NetworkPolicy/n/199 < Deployment/n/0\nRoleBinding/n/0 < Deployment/n/199");
        let edges = order.graph.edges().count();
        assert!(edges < 200 * 30, "{edges} edges");
    }
}

#[test]
fn a_policy_that_needs_a_workload_takes_no_other_policy_with_it() {
    let own = |name: &str| {
        let policy = |suffix| plain("networking.k8s.io/v1", &format!("NetworkPolicy/n/{name}{suffix}"));
        vec![deployment(&format!("n/{name}"), json!({})), policy(1), policy(2)]
    };
    Order::of(vec![component("a", &[], own("a")), component("b", &["a"], own("b"))]).is(
        "NetworkPolicy/n/a1 < Deployment/n/a
         Deployment/n/a ready < NetworkPolicy/n/b1
         NetworkPolicy/n/b2 < Deployment/n/b",
    );
}

#[test]
fn what_a_webhook_is_asked_about_waits_for_its_backend() {
    let skips_own = json!({"namespaceSelector": {"matchExpressions": [{"key": "skip", "operator": "DoesNotExist"}]}});
    let user = vec![
        plain("certs.example/v1", "ClusterIssuer/x"),
        plain("networking.k8s.io/v1", "Ingress/n/x"),
        plain("networking.k8s.io/v1", "Ingress/exempt/x"),
        object("v1", "Namespace/exempt", json!({"metadata": {"labels": {"skip": "true"}}})),
        plain("v1", "ConfigMap/n/x"),
    ];
    let own =
        vec![crd("clusterissuers", "certs.example", "ClusterIssuer"), plain("certs.example/v1", "Issuer/certs/own")];
    Order::of(vec![
        component("user", &[], user),
        component("certs", &[], [webhook("certs", "certs.example", "*/*", json!({})), own].concat()),
        component("gate", &[], webhook("gate", "networking.k8s.io", "ingresses", skips_own)),
        component("open", &[], webhook("open", "", "configmaps", json!({"failurePolicy": "Ignore"}))),
    ])
    .is("Deployment/certs/certs < ValidatingWebhookConfiguration/certs
         Service/certs/certs < ValidatingWebhookConfiguration/certs
         Deployment/certs/certs ready | ValidatingWebhookConfiguration/certs
         Deployment/certs/certs ready < ClusterIssuer/x
         ValidatingWebhookConfiguration/certs < ClusterIssuer/x
         Deployment/certs/certs ready < Issuer/certs/own
         Deployment/gate/gate ready < Ingress/n/x
         Deployment/gate/gate | Ingress/exempt/x
         Deployment/gate/gate | ClusterIssuer/x
         Deployment/open/open | ConfigMap/n/x");
}

#[test]
fn what_a_backend_needs_is_written_before_its_webhook() {
    for (group, resource) in [("*", "*"), ("batch", "jobs")] {
        let own = vec![plain("batch/v1", "Job/policy/certificate"), plain("batch/v1", "Job/n/own")];
        Order::of(vec![
            component("policy", &[], [webhook("policy", group, resource, json!({})), own].concat()),
            component("user", &[], vec![plain("batch/v1", "Job/n/user")]),
        ])
        .is("Job/policy/certificate < ValidatingWebhookConfiguration/policy
             Job/policy/certificate | Deployment/policy/policy ready
             Deployment/policy/policy ready < Job/n/own
             Deployment/policy/policy ready < Job/n/user");
    }
    Order::of(vec![
        component("policy", &[], webhook("policy", "", "*", json!({}))),
        component("keys", &[], vec![plain("v1", "Secret/policy/tls")]),
    ])
    .is("Secret/policy/tls < ValidatingWebhookConfiguration/policy
         Deployment/policy/policy ready < ValidatingWebhookConfiguration/policy");
}

#[test]
fn an_aggregated_api_follows_its_backend_and_precedes_its_objects() {
    let spec = json!({"group": "m.example", "service": {"namespace": "m", "name": "m"}});
    let mut intents = webhook("m", "", "", json!({})).split_off(1);
    intents.push(object("apiregistration.k8s.io/v1", "APIService/m", json!({"spec": spec})));
    intents.push(plain("m.example/v1", "Thing/n/x"));
    Order::apart(intents).is("Deployment/m/m < APIService/m
         Deployment/m/m ready | APIService/m
         APIService/m ready < Thing/n/x");
}

/// A run is stuck if a backend is written only after a webhook that is asked about it, whose own backend
/// is not sure to be there by then.
#[test]
fn webhooks_that_guard_each_other_never_deadlock() {
    let mut rng = fastrand::Rng::with_seed(3);
    let names = ["a", "b", "c", "d"];
    for _ in 0..200 {
        let groups = names.map(|_| rng.choice(["*", "apps", "", "x.example"]).unwrap());
        let mut components: Vec<_> = (0..names.len())
            .map(|n| {
                let needs: Vec<_> = names[..n].iter().copied().filter(|_| rng.u8(..4) == 0).collect();
                component(names[n], &needs, webhook(names[n], groups[n], "*", json!({})))
            })
            .collect();
        rng.shuffle(&mut components);
        let order = Order::of(components);
        for (guard, _) in names.iter().zip(groups).filter(|(_, group)| matches!(*group, "*" | "apps")) {
            for guarded in names.map(|name| format!("Deployment/{name}/{name}")) {
                let is_ahead = order.precedes(&guarded, &format!("ValidatingWebhookConfiguration/{guard}"));
                let is_behind = order.precedes(&format!("Deployment/{guard}/{guard} ready"), &guarded);
                assert!(is_ahead || is_behind, "{guarded} races the webhook {guard}, with {groups:?}");
            }
        }
    }
}
