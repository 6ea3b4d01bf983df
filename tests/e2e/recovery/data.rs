//! No data is lost unasked.

use super::*;

const NAMESPACE: &str = "/api/v1/namespaces/@NS@";

pub fn claim(name: &str) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}});
    object("v1", "PersistentVolumeClaim", name, json!({"spec": spec}))
}

fn policies() -> [Value; 2] {
    [
        object("networking.k8s.io/v1", "NetworkPolicy", "deny", json!({"spec": {"podSelector": {}}})),
        object("v1", "LimitRange", "limits", json!({"spec": {"limits": [{"type": "Pod", "max": {"cpu": "1"}}]}})),
    ]
}

pub fn stateful_set(name: &str, when_deleted: &str) -> Value {
    let spec = json!({
        "serviceName": name, "volumeClaimTemplates": [claim("data")],
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": when_deleted},
    });
    with(deployment(name), json!({"kind": "StatefulSet", "spec": spec}))
}

pub fn owned_by(object: Value, owner: &Value) -> Value {
    let Value::Object(metadata) = &owner["metadata"] else { panic!("{owner}") };
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"]});
    with(object, json!({"metadata": {"ownerReferences": [reference]}}))
}

#[test]
fn claims_and_volumes_go_only_with_delete_data() {
    on_both(|cluster| {
        let site = Site::new(cluster);
        let spec = json!({
            "accessModes": ["ReadOnlyMany"], "capacity": {"storage": "1Mi"}, "hostPath": {"path": "/srv"},
            "storageClassName": "@ID@",
        });
        let volume = object("v1", "PersistentVolume", "@ID@", json!({"spec": spec}));
        site.declare("app", &[claim("stays"), claim("goes"), volume]).run("install").succeeds();
        let pruned = ["persistentvolumeclaims/goes", "/api/v1/persistentvolumes/@ID@"];

        site.declare("app", &[claim("stays")]).run("install --prune").succeeds().says("--delete-data");
        site.assert_has(&pruned);
        site.run("install --delete-data").succeeds();
        site.assert_has(&pruned);
        site.run("install --prune --delete-data").succeeds();
        site.assert_lacks(&pruned);

        site.run("uninstall --yes").succeeds().says("/stays").says("holds data");
        site.assert_has(&["persistentvolumeclaims/stays"]);
        site.run("uninstall --yes --delete-data").succeeds();
        site.assert_lacks(&["persistentvolumeclaims/stays"]);
        assert_eq!(site.record(), [""; 0]);
    });
}

#[test]
fn what_would_take_claims_with_it_is_kept() {
    let site = Site::new(support::kubernetes());
    let base = [config("settings", "1"), crd()];
    let leaving = [stateful_set("deleting", "Delete"), stateful_set("retaining", "Retain"), widget("database")];
    site.declare("app", &[&base[..], &leaving].concat()).run("install").succeeds();
    // As its operator would.
    let set = owned_by(stateful_set("operated", "Retain"), &site.get("widgets/database"));
    let set = site.create("statefulsets", with(set, json!({"spec": {"replicas": 0}})));
    site.create("persistentvolumeclaims", owned_by(claim("operated"), &set));

    site.declare("app", &base).run("install --prune").succeeds().says("its claims").says("/operated");
    assert_eq!(site.deletions(), ["statefulsets/retaining"]);
    site.run("install --prune --delete-data").succeeds();
    site.assert_lacks(&["statefulsets/deleting", "widgets/database"]);
    site.assert_has(&["persistentvolumeclaims/data-retaining-0"]);
}

#[test]
fn a_stateful_set_is_not_scaled_down_unasked_if_its_claims_would_go() {
    let site = Site::new(support::kubernetes());
    let spec = json!({"replicas": 0, "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}});
    site.declare("app", &[with(stateful_set("db", "Retain"), json!({"spec": spec}))]).run("install").succeeds();
    site.patch("statefulsets/db", json!({"spec": {"replicas": 2}}));

    site.run("install").exits(1).says("whenScaled").says("--delete-data");
    assert_eq!(site.get("statefulsets/db")["spec"]["replicas"], 2);
    site.run("install --delete-data --no-wait").succeeds();
    assert_eq!(site.get("statefulsets/db")["spec"]["replicas"], 0);
}

#[test]
fn a_patch_neither_scales_claims_away_nor_fights_an_autoscaler() {
    let site = Site::new(support::kubernetes());
    let spec = json!({"replicas": 1, "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}});
    site.create("statefulsets", with(stateful_set("db", "Retain"), json!({"spec": spec})));
    site.write("inventory.yaml", "components: {app: {source: ./edit, namespace: @NS@}}");
    site.write("edit/component.yaml", "tasks: {scale: {patch: db.yaml}}");
    let scale_to = |replicas: u8| {
        site.file("edit/db.yaml", &[object("apps/v1", "StatefulSet", "db", json!({"spec": {"replicas": replicas}}))]);
    };
    scale_to(0);
    site.run_idle("install").exits(1).says("whenScaled");
    scale_to(2);
    site.run("install --no-wait").succeeds();
    site.run_idle("uninstall --yes").exits(1).says("whenScaled");

    site.patch("statefulsets/db/scale?fieldManager=keda", json!({"spec": {"replicas": 3}}));
    site.run_idle("install --no-wait").succeeds();
}

#[test]
fn a_resource_of_the_whole_cluster_is_kept_for_what_it_owns_or_where_that_cannot_be_listed() {
    let site = Site::new(support::kubernetes());
    let base = [with(crd(), json!({"spec": {"scope": "Cluster"}})), config("settings", "1")];
    site.declare("app", &[&base[..], &["database", "tenant", "idle"].map(widget)].concat()).run("install").succeeds();
    let [database, tenant, idle] =
        ["database", "tenant", "idle"].map(|name| format!("/apis/@ID@.example.com/v1/widgets/{name}"));
    site.create("persistentvolumeclaims", owned_by(claim("operated"), &site.get(&database)));
    site.create("/api/v1/namespaces", owned_by(object("v1", "Namespace", "@ID@-owned", json!({})), &site.get(&tenant)));

    site.proxy.on_request(|request| {
        if request.path.ends_with("/persistentvolumeclaims") {
            support::Action::refuse(403, "forbidden")
        } else {
            support::Action::Pass
        }
    });
    site.declare("app", &base).run("install --prune").succeeds().says("persistentvolumeclaims cannot be listed");
    site.assert_has(&[&database, &idle]);

    site.proxy.pass_all();
    site.run("install --prune").succeeds().says("/operated").says("-owned");
    site.assert_has(&[&database, &tenant]);
    site.assert_lacks(&[&idle]);
}

#[test]
fn an_owner_among_many_namespaces_is_kept_whether_or_not_the_whole_cluster_can_be_listed() {
    let site = Site::new(support::kubernetes());
    let spaces = ["a", "b", "c", "d", "e"].map(|letter| format!("@ID@-{letter}"));
    let base = spaces.clone().map(|space| object("v1", "Namespace", &space, json!({})));
    let owners = spaces.clone().map(|space| with(config("owner", "1"), json!({"metadata": {"namespace": space}})));
    let urls = spaces.map(|space| format!("/api/v1/namespaces/{space}/configmaps/owner"));
    site.declare("app", &[base.clone(), owners.clone()].concat()).run("install").succeeds();
    site.create("/api/v1/namespaces/@ID@-c/persistentvolumeclaims", owned_by(claim("operated"), &site.get(&urls[2])));
    let prune = || {
        site.declare("app", &base).run("install --prune").succeeds().says("-c/operated");
        assert_eq!(urls.clone().map(|url| site.has(&url)), [false, false, true, false, false]);
    };
    prune();

    site.declare("app", &[base.clone(), owners].concat()).run("install").succeeds();
    site.proxy.on_request(|request| match request.path.as_str() {
        "/api/v1/persistentvolumeclaims" => support::Action::refuse(403, "forbidden"),
        _ => support::Action::Pass,
    });
    prune();
    assert!(site.proxy.faults() > 0);
}

#[test]
fn a_namespace_or_crd_that_holds_others_objects_is_kept() {
    on_both(|cluster| {
        let site = Site::without_namespace(cluster);
        site.declare("app", &[&policies()[..], &[crd(), widget("ours"), config("ours", "1")]].concat());
        site.run("install").succeeds();
        site.create("widgets", widget("theirs"));
        site.create("configmaps", config("notes", "1"));

        site.write("inventory.yaml", "components: {app: {source: ./app}}");
        site.declare("app", &[object("rbac.authorization.k8s.io/v1", "ClusterRole", "@ID@", json!({}))]);
        let output = site.run("install --prune").succeeds();
        output.says(&site.expand("Widget/@NS@/theirs")).says(&site.expand("ConfigMap/@NS@/notes"));
        site.assert_has(&[NAMESPACE, &crd_url(), "widgets/theirs", "networkpolicies/deny", "limitranges/limits"]);
        site.assert_lacks(&["widgets/ours", "configmaps/ours"]);

        site.patch("configmaps/notes", kept(json!({})));
        site.run("install --prune --delete-data").succeeds();
        site.assert_has(&[NAMESPACE, "networkpolicies/deny"]);
        site.assert_lacks(&[&crd_url()]);

        site.patch("configmaps/notes", json!({"metadata": {"annotations": null}}));
        site.run("uninstall --yes --delete-data").succeeds();
        site.assert_lacks(&[NAMESPACE]);
    });
}

#[test]
fn a_namespace_that_fitout_did_not_create_is_never_deleted() {
    on_both(|cluster| {
        let site = Site::new(cluster);
        site.declare("app", &[object("v1", "Namespace", "@NS@", json!({"metadata": {"labels": {"a": "b"}}}))]);
        site.run("install").succeeds();
        site.run("uninstall --yes --delete-data").succeeds().says("did not create it");
        assert_eq!(site.deletions(), [""; 0]);
        assert_eq!(site.get(NAMESPACE)["metadata"]["labels"][STAMP], Value::Null);
    });
}

#[test]
fn a_namespace_marked_keep_keeps_its_policies() {
    let site = Site::without_namespace(support::kubernetes());
    let namespace = kept(object("v1", "Namespace", "@NS@", json!({})));
    site.declare("app", &[&policies()[..], &[namespace, config("a", "1")]].concat()).run("install").succeeds();
    site.run("uninstall --yes --delete-data").succeeds();
    assert_eq!(site.deletions(), ["configmaps/a"]);
}

#[test]
fn a_shared_namespace_goes_with_the_last_component() {
    let site = Site::without_namespace(support::kubernetes());
    site.write("inventory.yaml", "components: {app: {source: ./app, namespace: @NS@}, guest: {source: ./guest}}");
    let merge = "merge_config: {configmap: made, namespace: @NS@, key: c.yaml, values: {a: 1}}";
    site.write("guest/component.yaml", format!("tasks: {{a: {{apply: objects.yaml}}, b: {{{merge}}}}}"));
    site.declare("guest", &[with(config("guest", "1"), json!({"metadata": {"namespace": "@NS@"}}))]);
    site.declare("app", &policies()).run("install").succeeds();

    site.run("uninstall app --yes --delete-data").succeeds().says("/guest");
    site.assert_has(&[NAMESPACE, "networkpolicies/deny"]);
    site.run("uninstall guest --yes").succeeds();
    site.assert_lacks(&[NAMESPACE]);
    assert_eq!(site.record(), [""; 0]);
}

#[test]
fn a_kind_that_vanishes_during_the_census_keeps_no_namespace() {
    let site = Site::without_namespace(support::kubernetes());
    site.declare("app", &[config("a", "1")]).run("install").succeeds();
    let mut refusals = 0..1;
    site.proxy.on_request(move |request| {
        if request.path.ends_with("/services") && refusals.next().is_some() {
            support::Action::refuse(404, "the server could not find the requested resource")
        } else {
            support::Action::Pass
        }
    });
    site.run("uninstall --yes").succeeds();
    assert_eq!(site.proxy.faults(), 1);
    site.assert_lacks(&[NAMESPACE]);
}

#[test]
fn what_arrives_after_the_plan_or_cannot_be_listed_keeps_a_namespace() {
    let site = Site::without_namespace(support::kubernetes());
    site.declare("app", &[config("a", "1")]).run("install").succeeds();
    let arrives = || drop(site.create("configmaps", config("late", "1")));
    site.answer("uninstall", "y", arrives).exits(1).says("now holds");
    site.cluster.delete(&site.url("configmaps/late"));

    site.proxy.on_request(|request| {
        if request.path.ends_with("/services") {
            support::Action::refuse(403, "forbidden")
        } else {
            support::Action::Pass
        }
    });
    site.run("uninstall --yes").succeeds().says("services, which cannot be listed");
    assert_eq!(site.deletions(), ["configmaps/a"]);
}

#[test]
fn what_is_kept_for_its_data_is_deleted_only_by_name_and_a_later_install_takes_it_back() {
    on_both(|cluster| {
        let site = Site::new(cluster);
        let token = object("v1", "Secret", "token", json!({"data": {"token": ""}}));
        site.inventory(&["app", "other"]).declare("app", &[claim("a"), token]).declare("other", &[claim("b")]);
        site.run("install").succeeds();
        site.patch("secrets/token", json!({"data": {"token": "ZmlsbGVk"}}));
        let (ours, theirs) = (["persistentvolumeclaims/a", "secrets/token"], ["persistentvolumeclaims/b"]);

        site.run("uninstall --yes").succeeds().says("filled its keys token").says("uninstall app --delete-data");
        assert_eq!(site.run("install --json").succeeds().count("created"), 0);
        site.run("uninstall app --yes").succeeds();
        site.run("uninstall other --yes --delete-data").succeeds();
        site.assert_lacks(&theirs);
        site.assert_has(&ours);
        site.run("uninstall app --yes --delete-data").succeeds();
        site.assert_lacks(&ours);
        assert_eq!(site.record(), [""; 0]);
    });
}

#[test]
fn the_secrets_that_open_kept_data_are_kept_with_it() {
    let site = Site::new(support::kubernetes());
    let site = Site { project: site.project.with_tool("helm"), ..site };
    let secret = |name, value| object("v1", "Secret", name, json!({"stringData": {"password": value}}));
    let container = json!({"name": "a", "image": "a:1", "envFrom": [{"secretRef": {"name": "used"}}]});
    let set = with(stateful_set("db", "Retain"), json!({"spec": {"template": {"spec": {"containers": [container]}}}}));
    let objects =
        [set, secret("generated", "{{ randAlphaNum 24 }}"), secret("used", "given"), secret("other", "given")];
    site.write("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    site.file("app/templates/a.yaml", &objects);
    site.run("install").succeeds();
    let password = site.get("secrets/generated")["data"].clone();

    // The second time, the StatefulSet is no longer there to say what it used.
    for _ in 0..2 {
        site.run("uninstall --yes").succeeds().says("/data-db-0");
        site.assert_has(&["secrets/generated", "secrets/used"]);
        site.assert_lacks(&["secrets/other", "statefulsets/db"]);
    }
    site.run("install").succeeds();
    assert_eq!(site.get("secrets/generated")["data"], password);
    site.run("uninstall --yes --delete-data").succeeds();
    site.assert_lacks(&["secrets/generated", "secrets/used"]);
}

#[test]
fn what_is_copied_into_every_namespace_keeps_none() {
    on_both(|cluster| {
        let site = Site::without_namespace(cluster);
        site.declare("app", &[config("a", "1")]).run("install").succeeds();
        site.create("configmaps", config("istio-ca-root-cert", "1"));
        for namespace in ["@NS@", "default", "@ID@-record"] {
            let maps = format!("/api/v1/namespaces/{namespace}/configmaps");
            site.create(&maps, config("@ID@-mesh", "root"));
            site.create(&maps, config("@ID@-namesake", namespace));
        }
        site.run("uninstall --yes").succeeds().says("-namesake").never_says("-mesh").never_says("istio");
        site.assert_has(&[NAMESPACE]);

        cluster.delete(&site.url("configmaps/@ID@-namesake"));
        site.run("uninstall --yes").succeeds();
        site.assert_lacks(&[NAMESPACE]);
    });
}
