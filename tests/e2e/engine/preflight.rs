//! What is refused before the first write.

use super::*;

on_both!(all_findings_come_in_one_report, only_a_valid_object_is_made_again, a_crd_may_not_strand_its_data);

fn reselected(workload: Value) -> Value {
    let labels = json!({"tier": "front"});
    with(workload, json!({"spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}}))
}

fn all_findings_come_in_one_report(cluster: &'static Cluster) {
    let site = Site::on(cluster);
    let bound = |role| binding("RoleBinding", "access", "ClusterRole", role, "someone");
    site.install(&[deployment("web", "a"), bound("view")]);
    site.create("configmaps", &annotated(config_map("claimed", json!({})), "meta.helm.sh/release-name", "shop"));
    site.write("inventory.yaml", "components: {app: {source: app.yaml, namespace: @NS@}, placed: {source: placed}}");
    site.write("placed/component.yaml", "tasks: {nodes: {require_nodes: {disk: @ID@}}}");
    site.declare(&[
        reselected(deployment("web", "a")),
        bound("edit"),
        config_map("claimed", json!({})),
        config_map("harmless", json!({})),
        with(config_map("homeless", json!({})), json!({"metadata": {"namespace": "@ID@-absent"}})),
        thing("unserved", json!({})),
    ]);

    for command in ["install --json", "plan --json"] {
        let output = site.run_without_writing(command).exits(1).says("no schedulable node has the labels disk=");
        let expected = [
            ("/web", "spec.selector is immutable"),
            ("/access", "roleRef.name is immutable"),
            ("/claimed", "managed by Helm"),
            ("/homeless", "does not exist"),
            ("/unserved", "does not serve Thing"),
        ];
        for (object, message) in expected {
            mentions(&event(&output, "finding", object)["message"], message);
        }
        assert_eq!(output.events_of("finding").len(), expected.len() + 1, "{output}");
    }
}

fn only_a_valid_object_is_made_again(cluster: &'static Cluster) {
    let site = Site::on(cluster);
    let web = annotated(deployment("web", "a"), "fitout.dev/recreate", "true");
    site.install(std::slice::from_ref(&web));
    let uid = site.uid("deployments/web");

    for workload in [web.clone(), reselected(web.clone())] {
        site.declare(&[with(workload, json!({"spec": {"replicas": -1}}))])
            .run("install")
            .exits(1)
            .says("spec.replicas");
        assert_eq!(site.uid("deployments/web"), uid);
    }
    site.install(&[reselected(web)]);
    assert_ne!(site.uid("deployments/web"), uid);
    site.is_settled();
}

fn a_crd_may_not_strand_its_data(cluster: &'static Cluster) {
    let site = Site::on(cluster);
    site.install(&[crd()]);
    site.create("things", &thing("theirs", json!({"colour": "red"})));

    let mut renamed = crd();
    renamed["spec"]["versions"][0]["name"] = json!("v2");
    site.declare(&[renamed]).run_without_writing("install").exits(1).says("it drops v1").says("storedVersions");

    let with_v2 = |v2: Value| {
        let v1 = with(crd()["spec"]["versions"][0].clone(), json!({"storage": false}));
        [with(
            crd(),
            json!({"spec": {"versions": [v1, with(v2["spec"]["versions"][0].clone(), json!({"name": "v2"}))]}}),
        )]
    };
    site.declare(&with_v2(crd())).run("plan").succeeds();
    let narrower = crd_in("@ID@.example", json!({"size": {"type": "integer"}}));
    site.declare(&with_v2(narrower)).run_without_writing("install").exits(1).says("would drop fields").says("/theirs");

    let only = |name: &str, kind| [crd_in("@ID@.example", json!({name: {"type": kind}}))];
    let output = site.declare(&only("size", "integer")).run_without_writing("install");
    output.exits(1).says("/theirs (spec.colour)").says("--delete-data");
    site.install(&only("colour", "string"));
    assert_eq!(site.get("things/theirs")["spec"]["colour"], "red");
}
