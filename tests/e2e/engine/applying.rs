//! What a write changes, and what it leaves.

use super::*;
use crate::support::Action;

on_both!(
    a_second_run_writes_nothing,
    what_is_no_longer_declared_goes,
    what_others_manage_stays,
    workloads_roll_with_their_configuration,
    an_expired_job_counts_as_done,
    an_if_absent_object_is_never_overwritten,
);

fn a_second_run_writes_nothing(cluster: &'static Cluster) {
    let site = Site::on(cluster);
    let resources = json!({"limits": {"cpu": "1000m", "memory": "1000M"}});
    let containers = json!([{"name": "main", "image": "a", "resources": resources, "ports": [{"containerPort": 80}]}]);
    let property = |n| (format!("p{n}"), json!({"type": "string", "description": "x".repeat(4096)}));
    site.install(&[
        with_pod(deployment("web", "a"), json!({"containers": containers, "hostNetwork": false, "volumes": []})),
        object("v1", "Service", "web", json!({"spec": {"clusterIP": "", "ports": [{"port": 80}]}})),
        secret("key", json!({"a": "1"})),
        binding("RoleBinding", "b", "ClusterRole", "view", "someone"),
        crd_in("@ID@.example", (0..100).map(property).collect()),
        thing("a", json!({"p1": "x"})),
    ]);
    let live = site.get(&format!("{CRDS}/things.@ID@.example"));
    assert!(live["spec"].to_string().len() > 400 << 10 && live["metadata"]["annotations"].is_null());

    // A new resourceVersion makes fitout compare the values.
    for object in ["deployments/web", "services/web", "secrets/key", "rolebindings/b", "things/a"] {
        site.patch(object, json!({"metadata": {"labels": {"theirs": "1"}}}));
    }
    site.run_without_writing("plan --check").succeeds();
    assert_eq!(site.run_without_writing("install --json").succeeds().count("unchanged"), 7);
}

fn what_is_no_longer_declared_goes(cluster: &'static Cluster) {
    let site = Site::on(cluster);
    let service =
        |kind: Value| object("v1", "Service", "web", json!({"spec": {"type": kind, "ports": [{"port": 80}]}}));
    let account = object("v1", "ServiceAccount", "strong", json!({}));
    let objects = |key: &str, spec, web, kind| {
        [secret("s", json!({key: "1"})), crd(), thing("a", spec), web, service(kind), account.clone()]
    };
    let web = with_pod(deployment("web", "a"), json!({"serviceAccountName": "strong"}));
    site.install(&objects("old", json!({"size": 1, "colour": "red"}), web, json!("NodePort")));

    let web = with(deployment("web", "a"), json!({"spec": {"strategy": {"type": "Recreate"}}}));
    // As when the controller writes the status between the requests that this change takes.
    let mut conflicts = 0..1;
    site.proxy.on_request(move |request| {
        if request.json()["metadata"]["managedFields"].is_array() && conflicts.next().is_some() {
            crate::support::Action::refuse(409, "the object has been modified")
        } else {
            crate::support::Action::Pass
        }
    });
    site.install(&objects("new", json!({"size": 1}), web, Value::Null));
    assert_eq!(site.proxy.faults(), usize::from(site.is_modern()));
    assert_eq!(site.get("secrets/s")["data"], json!({"new": "MQ=="}));
    assert_eq!(site.get("things/a")["spec"], json!({"size": 1}));
    assert_eq!(site.get("services/web")["spec"]["type"], "ClusterIP");
    assert_eq!(site.template("web")["spec"]["serviceAccountName"], Value::Null);
    assert_eq!(site.get("deployments/web")["spec"]["strategy"], json!({"type": "Recreate"}));

    site.install(&objects("new", json!({"size": 1}), deployment("web", "a"), Value::Null));
    assert_eq!(site.get("deployments/web")["spec"]["strategy"]["type"], "RollingUpdate");
    site.is_settled();
}

fn what_others_manage_stays(cluster: &'static Cluster) {
    let site = Site::on(cluster);
    let objects = |version: &str| {
        let account = object("v1", "ServiceAccount", "app", json!({"imagePullSecrets": [{"name": version}]}));
        [with(deployment("web", version), json!({"spec": {"replicas": 2}})), account]
    };
    site.install(&objects("one"));
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let spec = json!({"spec": {"scaleTargetRef": target, "minReplicas": 5, "maxReplicas": 5}});
    site.create("horizontalpodautoscalers", &object("autoscaling/v1", "HorizontalPodAutoscaler", "web", spec));
    site.patch("deployments/web/scale", json!({"spec": {"replicas": 5}}));
    site.patch("serviceaccounts/app", json!({"imagePullSecrets": [{"name": "one"}, {"name": "app-dockercfg"}]}));
    site.is_settled();

    assert_eq!(site.install(&objects("two")).count("updated"), 2);
    assert_eq!(site.get("deployments/web")["spec"]["replicas"], 5);
    assert_eq!(
        site.get("serviceaccounts/app")["imagePullSecrets"],
        json!([{"name": "two"}, {"name": "app-dockercfg"}])
    );
    site.is_settled();
}

fn workloads_roll_with_their_configuration(cluster: &'static Cluster) {
    let site = Site::on(cluster);
    let mounting =
        |name, volume| with_pod(deployment(name, "a"), json!({"volumes": [with(json!({"name": "v"}), volume)]}));
    let rolled = |setting: &str, password: &str, note: &str| {
        let templates =
            || ["by-map", "by-secret"].map(|name| cluster.try_get(&site.url(&format!("deployments/{name}"))));
        let before = templates();
        site.install(&[
            annotated(config_map("c", json!({"a": setting})), "note", note),
            config_map("unused", json!({"a": note})),
            secret("s", json!({"a": password})),
            annotated(mounting("by-map", json!({"configMap": {"name": "c"}})), "note", note),
            mounting("by-secret", json!({"secret": {"secretName": "s"}})),
        ]);
        let template =
            |workload: &Option<Value>| workload.as_ref().map(|workload| workload["spec"]["template"].clone());
        [0, 1].map(|n| template(&before[n]) != template(&templates()[n]))
    };
    rolled("1", "1", "1");
    assert_eq!(rolled("2", "1", "1"), [true, false]);
    assert_eq!(rolled("2", "1", "2"), [false, false]);
    assert_eq!(rolled("2", "2", "2"), [false, true]);
    cluster.delete(&site.url("configmaps/c"));
    assert_eq!(rolled("2", "2", "2"), [false, false]);
    site.is_settled();
}

fn an_expired_job_counts_as_done(cluster: &'static Cluster) {
    let site = Site::on(cluster);
    let job = |image| {
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]});
        [with_pod(object("batch/v1", "Job", "once", json!({"spec": {"ttlSecondsAfterFinished": 0}})), pod)]
    };
    site.install(&job("one"));
    // The old server has no controller for the field.
    if !site.is_modern() {
        cluster.delete(&site.url("jobs/once"));
    }
    cluster.wait_until_gone(&site.url("jobs/once"));
    site.is_settled();
    site.run("status --check").succeeds();
    assert_eq!(site.install(&job("two")).count("created"), 1);
}

fn an_if_absent_object_is_never_overwritten(cluster: &'static Cluster) {
    let site = Site::on(cluster).with_namespace();
    let theirs = site.create("configmaps", &config_map("theirs", json!({"a": "hand"})));
    let objects = |value: &str| {
        ["theirs", "ours", "edited"]
            .map(|name| annotated(config_map(name, json!({"a": value})), "fitout.dev/if-absent", "true"))
    };
    site.install(&objects("1"));
    site.patch("configmaps/edited", json!({"data": {"a": "hand"}}));
    site.install(&objects("2"));
    assert_eq!(
        ["ours", "edited"].map(|name| site.get(&format!("configmaps/{name}"))["data"]["a"].clone()),
        ["2", "hand"]
    );
    site.is_settled();
    site.run("uninstall --yes").succeeds();
    assert_eq!(site.get("configmaps/theirs"), theirs);
}

/// That an apply with `resourceVersion: "1"` only creates is not documented.
#[test]
fn a_creation_never_overwrites_what_has_appeared_since_the_plan() {
    let site = Site::on(crate::support::kubernetes());
    site.install(&[crd()]);
    let objects = [
        config_map("raced", json!({})),
        thing("raced", json!({})),
        object("v1", "Service", "raced", json!({"spec": {"ports": [{"port": 80}]}})),
        rbac("Role", "raced", json!({})),
    ];
    let api = crate::support::Api::clone(site.cluster);
    site.proxy.on_request(move |request| {
        if request.is_write() && request.path.ends_with("/raced") && api.try_get(&request.path).is_none() {
            assert_eq!(request.json()["metadata"]["resourceVersion"], "1");
            let metadata =
                json!({"resourceVersion": null, "labels": null, "annotations": {"meta.helm.sh/release-name": "rival"}});
            api.apply(&request.path, "helm", with(request.json(), json!({"metadata": metadata})));
        }
        Action::Pass
    });
    let output = site.declare(&[&objects[..], &[crd()]].concat()).run("install --json").exits(1).says("release rival");
    assert_eq!(output.count("failed"), 4);
    for kind in ["configmaps", "things", "services", "roles"] {
        assert_eq!(site.get(&format!("{kind}/raced"))["metadata"]["labels"], Value::Null);
    }
}
