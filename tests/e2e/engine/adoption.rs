//! Taking over what kubectl, `oc` and other tools have made.

use super::*;
use crate::support::{documents, kubernetes, original};

on_both!(what_kubectl_applied_is_taken_over_in_place, a_claimed_object_needs_consent);

fn web(extra: Value) -> Value {
    let containers = json!([{"name": "main", "image": "a", "ports": [{"containerPort": 80}]}]);
    with(with_pod(deployment("web", "a"), json!({"containers": containers})), json!({"metadata": {"labels": extra}}))
}

/// Makes objects with `make`, lets people change them, and takes them over. Returns whether the fields
/// that are no longer declared went.
fn take_over(site: &Site, make: impl Fn()) -> bool {
    let service = object("v1", "Service", "web", json!({"spec": {"type": "NodePort", "ports": [{"port": 80}]}}));
    let old = [
        config_map("c", json!({"a": "1", "b": "2"})),
        secret("s", json!({"a": "1", "b": "2"})),
        web(json!({"old": "1"})),
        service.clone(),
    ];
    site.save("old.yaml", &old);
    make();
    let state = || {
        let uids = ["configmaps/c", "secrets/s", "deployments/web", "services/web"].map(|object| site.uid(object));
        (uids, site.template("web"), site.get("services/web")["spec"].clone())
    };
    let before = state();
    let objects = |label| {
        [
            config_map("c", json!({"a": "1"})),
            secret("s", json!({"a": "1"})),
            web(json!({"new": label})),
            service.clone(),
        ]
    };

    let unasked = site.declare(&objects("1")).run_without_writing("plan");
    let plan = site.run_without_writing("plan --json --delete-data").succeeds();
    let change = event(&plan, "change", "Deployment/@NS@/web".replace("@NS@", &site.namespace()).as_str());
    assert_eq!(change["action"], "adopt");
    assert!(!change["fields"].to_string().contains("spec"), "{change}");

    assert_eq!(site.run("install --json --delete-data").succeeds().count("updated"), 4);
    assert_eq!(state(), before);
    site.is_settled();
    site.install(&objects("2"));
    assert_eq!(state(), before, "a later change restarted it");

    assert_eq!(site.get("secrets/s")["metadata"]["annotations"], Value::Null);
    let old = [("configmaps/c", "/data/b"), ("secrets/s", "/data/b"), ("deployments/web", "/metadata/labels/old")];
    let gone = old.map(|(object, pointer)| site.get(object).pointer(pointer).is_none());
    assert!(gone == [true; 3] || gone == [false; 3], "{gone:?}");
    if gone[0] {
        unasked.exits(1).says("remove or empty its keys b")
    } else {
        unasked.succeeds()
    };
    gone[0]
}

fn what_kubectl_applied_is_taken_over_in_place(cluster: &'static Cluster) {
    let site = Site::on(cluster).with_namespace();
    assert!(take_over(&site, || {
        site.tool("kubectl apply --validate=false -f old.yaml");
        site.tool("kubectl rollout restart deployment/web");
        site.tool("kubectl label configmap/c by=hand");
    }));
    assert_eq!(site.get("configmaps/c")["metadata"]["labels"]["by"], "hand");
}

#[test]
fn what_was_created_or_applied_server_side_is_taken_over_in_place() {
    for command in ["kubectl create", "oc create", "kubectl apply --server-side"] {
        let site = Site::on(kubernetes()).with_namespace();
        let make = || {
            site.tool(&format!("{command} --validate=false -f old.yaml"));
            // Before 1.19, every subcommand wrote under this one name.
            site.tool("kubectl rollout restart deployment/web --field-manager kubectl");
        };
        assert!(take_over(&site, make), "{command}");
    }
}

#[test]
fn without_managed_fields_only_the_last_applied_manifest_tells_what_to_drop() {
    for (command, tells) in [("oc apply", true), ("oc create", false)] {
        let site = Site::on(kubernetes()).with_namespace();
        let make = || {
            site.tool(&format!("{command} --validate=false -f old.yaml"));
            site.tool("oc rollout restart deployment/web");
            for object in ["configmaps/c", "secrets/s", "deployments/web", "services/web"] {
                site.patch(object, json!({"metadata": {"managedFields": [{}]}}));
                assert_eq!(site.get(object)["metadata"]["managedFields"], Value::Null);
            }
        };
        assert_eq!(take_over(&site, make), tells, "{command}");
    }
}

#[test]
fn an_object_without_managed_fields_may_lose_its_only_container() {
    let site = Site::on(kubernetes()).with_namespace();
    site.save("old.yaml", &[deployment("web", "a")]).tool("kubectl apply --validate=false -f old.yaml");
    site.patch("deployments/web", json!({"metadata": {"managedFields": [{}]}}));
    for name in ["second", "third"] {
        site.install(&[with_pod(deployment("web", "a"), json!({"containers": [{"name": name, "image": "a"}]}))]);
        let containers = site.template("web")["spec"]["containers"].clone();
        assert_eq!((&containers[0]["name"], &containers[1]), (&json!(name), &Value::Null));
    }
}

fn a_claimed_object_needs_consent(cluster: &'static Cluster) {
    let site = Site::on(cluster);
    site.declare(&[config_map("sibling", json!({}))]).run("install --name @ID@-other").succeeds();
    let claims = [
        ("helm", json!({"annotations": {"meta.helm.sh/release-name": "shop"}})),
        ("argo", json!({"annotations": {"argocd.argoproj.io/tracking-id": "infra:/ConfigMap:a/b"}})),
        ("flux", json!({"labels": {"kustomize.toolkit.fluxcd.io/name": "base"}})),
    ];
    for (name, metadata) in claims {
        site.create("configmaps", &with(config_map(name, json!({})), json!({"metadata": metadata})));
    }
    let names = ["helm", "argo", "flux", "sibling"];
    let uids = || names.map(|name| site.uid(&format!("configmaps/{name}")));
    let before = uids();

    let output =
        site.declare(&names.map(|name| config_map(name, json!({"a": "1"})))).run_without_writing("install --json");
    let output = output.exits(1).says("--adopt");
    let owners =
        ["Helm, as release shop", "Argo CD, as application infra", "Flux, as Kustomization base", "@ID@-other"];
    for (name, owner) in names.into_iter().zip(owners) {
        mentions(&event(&output, "finding", name)["message"], &site.expand(owner));
    }

    site.run("install --adopt").succeeds();
    site.is_settled();
    site.run("uninstall --yes --name @ID@-other").succeeds();
    assert_eq!(uids(), before);
}

#[test]
#[ignore = "reads ../shared"]
fn a_cluster_role_exported_from_argo_cd_is_refused_and_is_a_source() {
    let site = Site::on(kubernetes());
    let roles = "/apis/rbac.authorization.k8s.io/v1/clusterroles";
    let exported = documents(&original("descheduler-clusterrole-live.yaml")).remove(0);
    let exported = with(exported, json!({"metadata": {"name": "@ID@"}}));
    let live = site.create(roles, &with(exported.clone(), json!({"metadata": {"resourceVersion": null, "uid": null}})));
    // A creation credits every field to its sender.
    let managers = json!({"metadata": {"managedFields": exported["metadata"]["managedFields"]}});
    site.patch(&format!("{roles}/@ID@"), managers);

    site.declare(&[exported]).run_without_writing("install").exits(1).says("managed by Argo CD");
    site.run("install --adopt").succeeds();
    let adopted = site.get(&format!("{roles}/@ID@"));
    assert_eq!((&adopted["metadata"]["uid"], &adopted["rules"]), (&live["metadata"]["uid"], &live["rules"]));
    assert!(!adopted["metadata"].to_string().contains("argocd"), "{adopted}");
    site.is_settled();
}
