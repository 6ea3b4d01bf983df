//! Objects that controllers and people write to as well.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::*;
use crate::support::{Action, kubernetes};

on_both!(
    what_controllers_set_stays_through_every_command,
    a_controller_that_takes_a_field_back_keeps_it,
    a_persons_edit_is_mended_and_never_blocks_a_change,
    a_placeholder_filled_after_the_plan_is_not_emptied,
    a_restored_or_replaced_object_comes_to_its_manifest,
    an_object_whose_status_never_rests_is_adopted,
);

const WEBHOOK: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/@ID@";
const THINGS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/things.@ID@.example";

impl Site {
    #[track_caller]
    fn patch_as(&self, manager: &str, object: &str, patch: Value) {
        self.cluster.merge_patch(&format!("{}?fieldManager={manager}", self.url(object)), patch);
    }

    /// Reads, changes and writes back the whole object, as most controllers do.
    #[track_caller]
    fn update_as(&self, manager: &str, object: &str, change: impl Fn(&mut Value)) {
        let path = format!("{}?fieldManager={manager}", self.url(object));
        crate::support::eventually("the update meets no conflict", || {
            let mut live = self.get(object);
            change(&mut live);
            let reply = self.cluster.request("PUT", &path, &[("content-type", "application/json")], Some(&live));
            reply.code != 409 && !reply.ok().is_null()
        });
    }

    #[track_caller]
    fn at(&self, object: &str, pointer: &str) -> Value {
        self.get(object).pointer(pointer).cloned().unwrap_or_default()
    }

    #[track_caller]
    fn has_no_drift(&self) {
        self.run_without_writing("status --check").succeeds();
        self.is_settled();
    }
}

/// It has no pods to wait for.
fn paused(name: &str) -> Value {
    with(deployment(name, "a"), json!({"spec": {"paused": true, "replicas": 1}}))
}

fn service(ports: Value) -> Value {
    object("v1", "Service", "web", json!({"spec": {"selector": {"app": "web"}, "ports": ports}}))
}

/// It is asked about nothing.
fn webhook(name: &str) -> Value {
    let hook = json!({
        "name": name, "failurePolicy": "Ignore", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": "https://127.0.0.1:1", "caBundle": ""},
        "namespaceSelector": {"matchExpressions": [{"key": "ours", "operator": "Exists"}]},
    });
    object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "@ID@", json!({"webhooks": [hook]}))
}

fn what_controllers_set_stays_through_every_command(cluster: &'static Cluster) {
    let site = Site::on(cluster);
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let names = json!({"kind": "ScaledObject", "plural": "scaledobjects"});
    let scalers = with(
        crd_in("@ID@.example", json!({"scaleTargetRef": open})),
        json!({"metadata": {"name": "scaledobjects.@ID@.example"}, "spec": {"names": names}}),
    );
    let objects = |version: &str, replicas: Value| {
        let objects = [
            object("v1", "Secret", "token", json!({"data": {"token": ""}})),
            webhook("validation.istio.io"),
            service(json!([{"port": 80}])),
            with(paused("web"), json!({"spec": {"replicas": replicas}})),
            scalers.clone(),
        ];
        objects.map(|object| annotated(object, "version", version))
    };
    site.install(&objects("1", json!(1)));

    site.patch_as("token-controller", "secrets/token", json!({"data": {"token": "ZmlsbGVk"}}));
    site.update_as("pilot-discovery", WEBHOOK, |live| {
        live["webhooks"][0]["failurePolicy"] = json!("Fail");
        live["webhooks"][0]["clientConfig"]["caBundle"] = json!("Y2E=");
    });
    site.patch_as("canary-controller", "services/web", json!({"spec": {"selector": {"hash": "1"}}}));
    let scaler = object("@ID@.example/v1", "ScaledObject", "web", json!({"spec": {"scaleTargetRef": {"name": "web"}}}));
    site.create("/apis/@ID@.example/v1/namespaces/@NS@/scaledobjects", &scaler);
    site.patch_as("keda", "deployments/web/scale", json!({"spec": {"replicas": 4}}));

    let all_stays = || {
        assert_eq!(site.at("secrets/token", "/data/token"), "ZmlsbGVk");
        assert_eq!(site.at(WEBHOOK, "/webhooks/0/failurePolicy"), "Fail");
        assert_eq!(site.at(WEBHOOK, "/webhooks/0/clientConfig/caBundle"), "Y2E=");
        assert_eq!(site.at("services/web", "/spec/selector"), json!({"app": "web", "hash": "1"}));
        assert_eq!(site.at("deployments/web", "/spec/replicas"), 4);
        site.has_no_drift();
    };
    all_stays();
    assert_eq!(site.install(&objects("2", json!(1))).count("updated"), 5);
    all_stays();
    site.run("rollback --yes").succeeds();
    // A rollback leaves a CRD as it is.
    let mut earlier = objects("1", json!(1));
    earlier[4] = annotated(scalers.clone(), "version", "2");
    site.declare(&earlier);
    all_stays();
    site.install(&objects("3", Value::Null));
    all_stays();

    // A new value in the manifest is the user's word, and outranks them.
    let output = site.install(&objects("3", json!(2)));
    assert_eq!(site.at("deployments/web", "/spec/replicas"), 2);
    assert_eq!(output.contains("takes spec.replicas from keda"), site.is_modern(), "{output}");
}

#[test]
fn an_image_that_a_trigger_has_set_stays() {
    for cluster in [crate::support::openshift3(), crate::support::openshift4()] {
        let site = Site::on(cluster);
        let path = "/apis/apps.openshift.io/v1/namespaces/@NS@/deploymentconfigs/web";
        let config = |version: &str| {
            let trigger =
                json!({"type": "ImageChange", "imageChangeParams": {"automatic": true, "containerNames": ["main"]}});
            let template = json!({"spec": {"containers": [{"name": "main", "image": " ", "args": [version]}]}});
            let spec = json!({"spec": {"triggers": [trigger], "template": template}});
            [annotated(
                object("apps.openshift.io/v1", "DeploymentConfig", "web", spec),
                "fitout.dev/ready-when",
                "true",
            )]
        };
        site.declare(&config("1")).run("install --no-wait").succeeds();
        site.update_as("openshift-controller-manager", path, |live| {
            live["spec"]["template"]["spec"]["containers"][0]["image"] = json!("built");
            live["spec"]["triggers"][0]["imageChangeParams"]["lastTriggeredImage"] = json!("built");
        });
        site.run_without_writing("plan --check").succeeds();
        site.declare(&config("2")).run("install --no-wait").succeeds();
        assert_eq!(
            site.at(path, "/spec/template/spec/containers/0"),
            json!({"name": "main", "image": "built", "args": ["2"]})
        );
        assert_eq!(site.at(path, "/spec/triggers/0/imageChangeParams/lastTriggeredImage"), "built");
        site.run_without_writing("plan --check").succeeds();
    }
}

fn a_controller_that_takes_a_field_back_keeps_it(cluster: &'static Cluster) {
    let site = Site::on(cluster);
    let role = rbac("Role", "reader", json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}));
    let objects = |version: &str| [annotated(webhook("a.example.com"), "version", version), role.clone()];
    let expressions = || site.at(WEBHOOK, "/webhooks/0/namespaceSelector/matchExpressions").as_array().unwrap().len();
    let fight = || {
        site.update_as("enforcer", WEBHOOK, |live| {
            let expressions = live["webhooks"][0]["namespaceSelector"]["matchExpressions"].as_array_mut().unwrap();
            expressions.push(json!({"key": "theirs", "operator": "DoesNotExist"}));
        })
    };
    let grant = || site.update_as("enforcer", "roles/reader", |live| live["rules"][0]["verbs"] = json!(["*"]));
    site.install(&objects("1"));
    fight();
    grant();
    assert_eq!(site.install(&objects("1")).count("updated"), 2);
    assert_eq!(expressions(), 1);

    fight();
    let output = site.run_without_writing("install --json").succeeds();
    let [finding] = &output.events_of("finding")[..] else { panic!("it is not reported once: {output}") };
    mentions(&finding["message"], "namespaceSelector.matchExpressions is contested");
    site.run_without_writing("status --check").succeeds().says("is contested");

    grant();
    site.install(&objects("2"));
    assert_eq!((expressions(), site.at("roles/reader", "/rules/0/verbs")), (2, json!(["get"])));

    let settlement = finding["help"].as_str().unwrap().lines().last().unwrap();
    assert_eq!(settlement.contains("ignore_managers"), site.is_modern(), "{settlement}");
    site.write("inventory.yaml", format!("components: {{app: {{source: app.yaml, namespace: @NS@, {settlement}}}}}"));
    site.install(&objects("2")).never_says("contested");
    assert_eq!(expressions(), 2);
    site.has_no_drift();
}

fn a_persons_edit_is_mended_and_never_blocks_a_change(cluster: &'static Cluster) {
    let site = Site::on(cluster);
    let class = object(
        "storage.k8s.io/v1",
        "StorageClass",
        "@ID@",
        json!({"provisioner": "example.com/x", "allowVolumeExpansion": true}),
    );
    let resources = json!({"requests": {"storage": "1Gi"}});
    let claim = json!({"spec": {"storageClassName": "@ID@", "accessModes": ["ReadWriteOnce"], "resources": resources}});
    let claim = object("v1", "PersistentVolumeClaim", "data", claim);
    let dns = json!([{"name": "tcp", "port": 53}, {"name": "udp", "port": 53, "protocol": "UDP"}]);
    let dns = with(service(dns), json!({"metadata": {"name": "dns"}}));
    let objects = |version: &str, env: Value| {
        let web = with_pod(paused("web"), json!({"containers": [{"name": "main", "image": "a", "env": env}]}));
        [web, service(json!([{"port": 80}])), dns.clone(), class.clone(), annotated(claim.clone(), "version", version)]
    };
    site.install(&objects("1", json!([])));

    for _ in 0..2 {
        site.update_as("kubectl-edit", "services/web", |live| live["spec"]["ports"][0]["port"] = json!(8080));
        site.run_without_writing("status --check").exits(3).says("spec.ports");
        site.run("install").succeeds();
        let ports = site.at("services/web", "/spec/ports");
        assert_eq!((&ports[0]["port"], &ports[1]), (&json!(80), &Value::Null));
    }
    site.update_as("kubectl-edit", "services/dns", |live| live["spec"]["ports"][1]["port"] = json!(54));
    site.patch_as(
        "kubectl-patch",
        "persistentvolumeclaims/data",
        json!({"spec": {"resources": {"requests": {"storage": "2Gi"}}}}),
    );
    site.tool("kubectl set env deployment/web A=x");

    let from_field =
        json!([{"name": "A", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}}]);
    let plan = site.declare(&objects("2", from_field.clone())).run_without_writing("plan --json").succeeds();
    let fields = event(&plan, "change", &site.expand("Deployment/@NS@/web"))["fields"].clone();
    let goes =
        |field: &Value| field["path"].as_str().unwrap().ends_with("env[name=A].value") && field["after"].is_null();
    assert!(fields.as_array().unwrap().iter().any(goes), "{fields}");

    site.run("install").succeeds().says("grown to 2Gi");
    assert_eq!(site.template("web")["spec"]["containers"][0]["env"], from_field);
    assert_eq!(site.at("persistentvolumeclaims/data", "/spec/resources/requests/storage"), "2Gi");
    assert_eq!(
        site.at("services/dns", "/spec/ports").as_array().unwrap().iter().map(|port| &port["port"]).collect::<Vec<_>>(),
        [53, 53]
    );
    site.has_no_drift();
}

fn a_placeholder_filled_after_the_plan_is_not_emptied(cluster: &'static Cluster) {
    let site = Site::on(cluster);
    let token = |version: &str| {
        [annotated(object("v1", "Secret", "token", json!({"data": {"token": ""}})), "version", version)]
    };
    site.install(&token("1"));
    let (api, mut once) = (crate::support::Api::clone(cluster), 0..1);
    site.proxy.on_request(move |request| {
        if request.is_write() && request.path.ends_with("/secrets/token") && once.next().is_some() {
            api.merge_patch(&request.path, json!({"data": {"token": "bGF0ZQ=="}}));
        }
        Action::Pass
    });
    site.install(&token("2"));
    assert_eq!(site.at("secrets/token", "/data/token"), "bGF0ZQ==");
    assert_eq!(site.at("secrets/token", "/metadata/annotations/version"), "2");
}

fn a_restored_or_replaced_object_comes_to_its_manifest(cluster: &'static Cluster) {
    let site = Site::on(cluster);
    let replace = |object: &str, manager: &str, patch: Value| {
        let metadata = json!({"uid": null, "resourceVersion": null, "managedFields": null});
        let copy = with(with(site.get(object), json!({"metadata": metadata, "status": null})), patch);
        let path = site.url(object);
        cluster.delete(&path);
        cluster.wait_until_gone(&path);
        cluster.create(&format!("{}?fieldManager={manager}", path.rsplit_once('/').unwrap().0), copy);
    };
    let client = json!({"url": "https://127.0.0.1:1"});
    let converting =
        json!({"strategy": "Webhook", "webhook": {"clientConfig": client, "conversionReviewVersions": ["v1"]}});
    let objects =
        |keys: Value, conversion: &Value| [secret("s", keys), with(crd(), json!({"spec": {"conversion": conversion}}))];
    site.install(&objects(json!({"a": "1", "b": "2"}), &converting));

    replace("secrets/s", "velero", json!({"data": {"theirs": "Mw=="}}));
    let bundle = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, cluster.sandbox().certificate_authority());
    site.patch_as(
        "cainjector",
        THINGS,
        json!({"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": bundle}}}}}),
    );
    site.has_no_drift();
    let plain = objects(json!({"a": "1"}), &json!({"strategy": "None"}));
    site.install(&plain);
    assert_eq!(site.at("secrets/s", "/data"), json!({"a": "MQ==", "theirs": "Mw=="}));
    assert_eq!(site.at(THINGS, "/spec/conversion"), json!({"strategy": "None"}));

    // Made anew, it has the generation that a replacement has too.
    cluster.delete(&site.url(THINGS));
    cluster.wait_until_gone(&site.url(THINGS));
    site.install(&plain);
    let other = crd_in("", json!({"size": {"type": "string"}}));
    replace(THINGS, "operator", json!({"spec": {"versions": other["spec"]["versions"]}}));
    site.run_without_writing("status --check").exits(3).says("changed in the cluster");
    site.install(&plain);
    assert_eq!(site.at(THINGS, "/spec/versions/0/schema"), crd()["spec"]["versions"][0]["schema"]);
    site.has_no_drift();
}

fn an_object_whose_status_never_rests_is_adopted(cluster: &'static Cluster) {
    let site = Site::on(cluster);
    site.install(&[crd()]);
    site.create("things", &thing("busy", json!({"size": 1})));
    let (api, path) = (crate::support::Api::clone(cluster), site.url("things/busy"));
    // The status moves between any read and the write that follows it, however fast the machine is.
    let mut beats = 0..;
    site.proxy.on_request(move |request| {
        if request.path == path && request.method != "GET" {
            api.merge_patch(&format!("{path}?fieldManager=operator"), json!({"status": {"beat": beats.next()}}));
        }
        Action::Delay(Duration::from_millis(10))
    });
    for size in [2, 3] {
        site.declare(&[crd(), thing("busy", json!({"size": size}))]).run("install --timeout 60s").succeeds();
        assert_eq!(site.at("things/busy", "/spec/size"), size);
    }
    assert!(site.at("things/busy", "/status/beat").as_u64() >= Some(3));
    site.is_settled();
}

#[test]
fn argo_cds_own_programs_are_controllers_and_not_owners() {
    let site = Site::on(kubernetes()).with_namespace();
    let made = annotated(config_map("argocd-cm", json!({"url": "a"})), "meta.helm.sh/release-name", "argo");
    site.cluster.apply(&site.url("configmaps/argocd-cm"), "helm", made);
    site.patch_as("argocd-server", "configmaps/argocd-cm", json!({"data": {"added": "x"}}));
    site.declare(&[config_map("argocd-cm", json!({"url": "b"}))])
        .run("install --adopt")
        .succeeds()
        .never_says("Argo CD");
    assert_eq!(site.at("configmaps/argocd-cm", "/data"), json!({"url": "b", "added": "x"}));
    site.has_no_drift();
}

#[test]
fn a_change_that_a_webhook_undoes_is_no_success() {
    let site = Site::on(kubernetes());
    site.install(&[config_map("c", json!({"a": "1"}))]);
    // The proxy stands for the webhook: the server gets the old value, whatever fitout sent.
    let (api, has_fired) = (crate::support::Api::clone(site.cluster), std::sync::Arc::new(AtomicBool::new(false)));
    let fired = has_fired.clone();
    site.proxy.on_request(move |request| {
        if !request.is_write() || !request.path.ends_with("/configmaps/c") {
            return Action::Pass;
        }
        fired.store(true, Ordering::SeqCst);
        Action::Answer(api.get(&request.path))
    });
    site.declare(&[config_map("c", json!({"a": "2"}))]).run("install").exits(1).says("did not change data.a");
    assert!(has_fired.load(Ordering::SeqCst));
    site.proxy.pass_all();
    site.run("install").succeeds();
    assert_eq!(site.at("configmaps/c", "/data/a"), "2");
}
