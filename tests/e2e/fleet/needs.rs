//! Production gets no write before staging has proved the change.

use super::*;

const GOOD: &str = "registry.example/shop:1";
const BAD: &str = "registry.invalid/shop:2";

impl Fleet {
    fn of_two() -> Self {
        let fleet = Self::new(&["staging", "prod"]);
        let binding = json!({
            "metadata": {"name": fleet.id()},
            "roleRef": {"kind": "ClusterRole", "name": "view"},
            "subjects": [{"kind": "User", "name": fleet.id()}],
        });
        fleet.server("staging").create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding);
        fleet.write("staging.key", "correct-horse");
        fleet
    }

    fn with_soak(&self, soak: &str) {
        let staging = format!(
            "soak: {soak}, labels: {{env: staging}}, vars: {{shop: {{key: {{$secret: {{$file: staging.key}}}}}}}}"
        );
        self.describe("max_failures: 1", &[("staging", &staging), ("prod", "needs: [env=staging]")]);
    }

    /// Production is chosen alone, by a job that lacks staging's key, and may only `view` there.
    #[track_caller]
    fn install_prod(&self) -> Output {
        let key = self.read("staging.key");
        std::fs::remove_file(self.path("staging.key")).unwrap();
        let kubeconfig = self.proxy("staging").kubeconfig();
        let of_admin = std::fs::read_to_string(kubeconfig).unwrap();
        let mut of_viewer: Value = serde_json::from_str(&of_admin).unwrap();
        of_viewer["users"][0]["user"]["as"] = self.id().into();
        std::fs::write(kubeconfig, of_viewer.to_string()).unwrap();
        let output = self.fleet("install --json --clusters prod");
        std::fs::write(kubeconfig, of_admin).unwrap();
        self.write("staging.key", key);
        let requests = self.proxy("staging").requests();
        assert!(
            requests.iter().all(|request| request.method == "GET" && !request.path.contains("secrets")),
            "{requests:?}"
        );
        output
    }

    #[track_caller]
    fn assert_prod_is_held(&self, state: &str) {
        let output = self.install_prod().exits(1);
        assert_eq!(self.written(), [""; 0], "{output}");
        assert_outcomes(&output, json!({"prod": "blocked"}));
        let hold = &result_of(&output, "prod")["hold"];
        assert_eq!([&hold["need"], &hold["state"], &hold["component"]], ["staging", state, "shop"], "{output}");
    }
}

#[test]
fn production_waits_while_staging_is_behind_failed_soaking_or_unhealthy() {
    let fleet = Fleet::of_two();
    let staging = fleet.server("staging");
    fleet.with_soak("1h");
    fleet.declare("one", BAD);
    fleet.assert_prod_is_held("behind");

    let output = fleet.fleet("install --json --timeout 1s").exits(1);
    assert_outcomes(&output, json!({"staging": "failed", "prod": "blocked"}));
    assert_eq!(fleet.written(), ["staging"]);
    fleet.assert_prod_is_held("failed");

    fleet.declare("one", GOOD);
    fleet.fleet("install --timeout 2m").exits(1).says("[prod] blocked: shop is soaking on staging for another 59m");
    assert_eq!(fleet.written(), ["staging"]);
    fleet.assert_prod_is_held("soaking");

    // However long ago the revision succeeded, its pods have only just become ready.
    let url = fleet.of_record("staging", "configmaps");
    let stored = staging.get(&url)["data"]["attestation"].as_str().unwrap().to_owned();
    let mut attestation: Value = serde_json::from_str(&stored).unwrap();
    attestation["components"]["shop"]["since"] = json!("2020-01-01T00:00:00Z");
    staging.merge_patch(&url, json!({"data": {"attestation": attestation.to_string()}}));
    fleet.assert_prod_is_held("soaking");

    fleet.with_soak("0s");
    let deployment = fleet.expand("/apis/apps/v1/namespaces/default/deployments/@ID@-staging");
    let with_image = |image| json!({"spec": {"template": {"spec": {"containers": [{"name": "web", "image": image}]}}}});
    staging.merge_patch(&deployment, with_image(BAD));
    fleet.assert_prod_is_held("unhealthy");

    // Drift is no reason to wait.
    let generation = staging.merge_patch(&deployment, with_image(GOOD))["metadata"]["generation"].clone();
    staging.merge_patch(&fleet.config_map("staging"), json!({"data": {"value": "edited"}}));
    staging.wait_for(&deployment, |live| {
        live["status"]["observedGeneration"] == generation && live["status"]["replicas"] == 1
    });
    fleet.install_prod().succeeds();
    assert_eq!([fleet.value("staging"), fleet.value("prod")], ["edited", "one"]);

    // With nothing to change, production does not even ask.
    fleet.install_prod().succeeds();
    assert_eq!((fleet.written().len(), fleet.proxy("staging").requests().len()), (0, 0));
}

#[test]
fn a_rollout_sits_out_the_soak_and_no_other_command_leaves_a_stale_claim() {
    let fleet = Fleet::of_two();
    let staging = fleet.server("staging");
    fleet.with_soak("1s");
    fleet.fleet("install").succeeds().says("2 clusters in").never_says("correct-horse");
    let attested = |name: &str| -> jiff::Timestamp {
        let live = fleet.server(name).get(&fleet.of_record(name, "configmaps"));
        let attestation: Value = serde_json::from_str(live["data"]["attestation"].as_str().unwrap()).unwrap();
        attestation["components"]["shop"]["since"].as_str().unwrap().parse().unwrap()
    };
    assert!(attested("prod").duration_since(attested("staging")).as_secs() >= 1);
    fleet.fleet("install").succeeds();
    assert_eq!(fleet.written(), [""; 0]);

    // Staging takes a change, and someone rolls it back with no fleet in sight.
    fleet.with_soak("0s");
    fleet.declare("two", "");
    fleet.fleet("install --clusters staging").succeeds();
    let alone = format!("-i staging.yaml --kubeconfig {}", fleet.proxy("staging").kubeconfig().display());
    fleet.run(&format!("rollback --yes {alone}")).succeeds();
    fleet.assert_prod_is_held("behind");

    fleet.fleet("install --clusters prod --ignore-needs").succeeds();
    assert_eq!([fleet.value("staging"), fleet.value("prod")], ["one", "two"]);
    fleet.fleet("history --clusters prod").succeeds().says("install, ignoring needs");

    // A rollback waits for no need, and when repeated does not go back to what it left.
    fleet.fleet("rollback").exits(2).says("--yes");
    fleet.fleet("rollback 1 --yes").exits(2).says("numbers its revisions");
    fleet.fleet("rollback --yes --tags shpo").exits(2).says("shop");
    fleet.fleet("rollback --yes").succeeds().says("[staging] note: it is rolled back already");
    assert_eq!((fleet.written(), fleet.value("prod").as_str()), (vec!["prod"], "one"));

    // A removal is a change like any other.
    fleet.write("platform.yaml", "components: {shop: {source: shop.yaml.j2, installed: false}}");
    fleet.fleet("install --prune --clusters prod").exits(1).says("staging is behind on shop");
    fleet.fleet("install --prune").succeeds();
    assert_eq!([fleet.value("staging"), fleet.value("prod")], ["", ""]);

    // A fitout that would not withdraw the attestation must not change the installation.
    assert_eq!(fleet.head("staging")["format"], 2);
    fleet.run(&format!("uninstall --yes {alone}")).succeeds();
    assert_eq!(staging.try_get(&fleet.of_record("staging", "configmaps")), None);
}

#[test]
fn what_is_edited_during_a_rollout_reaches_no_further_cluster() {
    let fleet = Fleet::new(&["staging", "prod"]);
    fleet.describe("", &[("staging", ""), ("prod", "needs: staging")]);
    let template = fleet.path("shop.yaml.j2");
    let edited = fleet.expand(SHOP).replace("{{ value }}", "untried {{ value }}");
    fleet.proxy("staging").on_request(move |request| {
        if request.is_write() {
            std::fs::write(&template, &edited).unwrap();
        }
        support::Action::Pass
    });
    fleet.fleet("install").exits(1).says("[prod] error: the inputs of shop have changed since the run began");
    assert_eq!((fleet.written(), fleet.value("staging").as_str()), (vec!["staging"], "one"));
}

#[test]
fn an_operator_is_as_healthy_as_what_its_subscription_has_installed() {
    let fleet = Fleet::new(&["prod", "staging"]);
    let staging = fleet.server("staging");
    fleet.describe("", &[("staging", ""), ("prod", "needs: staging")]);
    fleet.write("op/component.yaml", "{vars: {value: {}, image: {}}, tasks: {operator: {operator: {name: any}}}}");
    fleet.write("staging.yaml", "record_namespace: @ID@-staging\ncomponents: {shop: {source: op, namespace: @NS@}}");
    fleet.fleet("install --clusters staging").succeeds();
    let csvs = fleet.expand("/apis/operators.coreos.com/v1alpha1/namespaces/@NS@/clusterserviceversions");
    let csv = format!("{csvs}/{}", staging.list(&csvs)[0]["metadata"]["name"].as_str().unwrap());
    staging.merge_patch(&csv, json!({"metadata": {"annotations": {"sandbox.fitout.dev/stage": "fail"}}}));
    staging.wait_for(&csv, |live| live["status"]["phase"] == "Failed");
    fleet.fleet("install --clusters prod").exits(1).says("shop is unhealthy on staging: Subscription/");
}
