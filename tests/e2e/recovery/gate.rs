//! Every kind of deletion passes the same checks, in the plan and again at its step.

use super::data::{claim, owned_by, stateful_set};
use super::*;
use crate::support::Action;

const ROLES: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles";
const JOBS: &str = "/apis/batch/v1/namespaces/@NS@/jobs";

fn recreatable(object: Value) -> Value {
    with(object, json!({"metadata": {"annotations": {"fitout.dev/recreate": "true"}}}))
}

/// Its `type` is immutable on every server.
fn secret(name: &str, kind: &str) -> Value {
    object("v1", "Secret", name, json!({"type": format!("example.com/{kind}"), "data": {"a": "YQ=="}}))
}

/// Does something once the plan is made: before the run's first write, which takes the lock.
fn after_the_plan(site: &Site, meanwhile: impl FnOnce(&support::Api) + Send + 'static) {
    let (api, mut meanwhile) = (support::Api::clone(site.cluster), Some(meanwhile));
    site.proxy.on_request(move |request| {
        if request.is_write()
            && let Some(meanwhile) = meanwhile.take()
        {
            meanwhile(&api);
        }
        Action::Pass
    });
}

#[test]
fn what_the_garbage_collector_would_take_keeps_its_owner() {
    on_both(|cluster| {
        let site = Site::new(cluster);
        let role = object("rbac.authorization.k8s.io/v1", "ClusterRole", "@ID@", json!({}));
        let maps = ["of-secret", "of-kept", "of-nothing"].map(|name| config(name, "1"));
        site.declare("app", &[&maps[..], &[crd(), widget("top"), role]].concat()).run("install").succeeds();
        let middle = site.create("widgets", owned_by(widget("middle"), &site.get("widgets/top")));
        site.create("persistentvolumeclaims", owned_by(claim("deep"), &middle));
        let role = format!("{ROLES}/@ID@");
        site.create(
            "/api/v1/namespaces",
            owned_by(object("v1", "Namespace", "@ID@-owned", json!({})), &site.get(&role)),
        );
        site.create("secrets", owned_by(secret("theirs", "a"), &site.get("configmaps/of-secret")));
        let account = |name| object("v1", "ServiceAccount", name, json!({}));
        site.create("serviceaccounts", owned_by(kept(account("precious")), &site.get("configmaps/of-kept")));
        site.create("serviceaccounts", owned_by(account("plain"), &site.get("configmaps/of-nothing")));

        site.run("uninstall --yes").succeeds().says("/deep").says("-owned").says("/theirs").says("/precious");
        assert_eq!(site.deletions(), ["configmaps/of-nothing"]);

        site.run("uninstall --yes --delete-data").succeeds();
        site.assert_lacks(&[&role, &crd_url(), "configmaps/of-secret"]);
        site.assert_has(&["configmaps/of-kept", "serviceaccounts/precious"]);
        assert_eq!(site.record(), [""; 0]);
    });
}

#[test]
fn what_is_gained_after_the_plan_stops_a_deletion() {
    on_both(|cluster| {
        let site = Site::new(cluster);
        site.inventory(&["app", "other"]).declare("other", &[recreatable(secret("remade", "a"))]);
        let leaving = ["owner", "marked", "taken"].map(|name| config(name, "1"));
        site.declare("app", &[&leaving[..], &[crd()]].concat()).run("install").succeeds();

        let middle = site.create("widgets", owned_by(widget("middle"), &site.get("configmaps/owner")));
        let [claims, marked, taken, remade] =
            ["persistentvolumeclaims", "configmaps/marked", "configmaps/taken", "secrets/remade"]
                .map(|path| site.url(path));
        after_the_plan(&site, move |api| {
            api.create(&claims, owned_by(claim("late"), &middle));
            api.merge_patch(&marked, kept(json!({})));
            api.merge_patch(&remade, kept(json!({})));
            api.merge_patch(&taken, json!({"metadata": {"annotations": {"meta.helm.sh/release-name": "web"}}}));
        });
        site.declare("app", &[crd()]).declare("other", &[recreatable(secret("remade", "b"))]);
        let output = site.run("install --prune --json").exits(1).says("/late").says("now marked").says("Helm");
        assert_eq!((output.count("failed"), site.deletions()), (4, vec![]), "{output}");
    });
}

#[test]
fn a_mark_that_races_the_delete_wins() {
    let site = Site::new(support::kubernetes());
    site.declare("app", &[config("a", "1")]).run("install").succeeds();
    let (api, path) = (support::Api::clone(site.cluster), site.url("configmaps/a"));
    site.proxy.on_request(move |request| {
        if request.method == "DELETE" && request.path == path {
            api.merge_patch(&path, kept(json!({})));
        }
        Action::Pass
    });
    site.run("uninstall --yes").exits(1).says("now marked");
    site.assert_has(&["configmaps/a"]);
}

#[test]
fn an_object_that_owns_a_claim_is_not_made_again_unasked() {
    on_both(|cluster| {
        let site = Site::new(cluster);
        let job = |image: &str| {
            let pod = json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": image}]});
            object(
                "batch/v1",
                "Job",
                "once",
                json!({"spec": {"ttlSecondsAfterFinished": 3600, "template": {"spec": pod}}}),
            )
        };
        let ours = recreatable(secret("replaced", "a"));
        site.declare("app", &[job("a:1"), ours.clone()]).run("install --no-wait").succeeds();
        site.create("persistentvolumeclaims", owned_by(claim("of-job"), &site.get(&format!("{JOBS}/once"))));
        site.declare("app", &[job("a:2"), ours.clone()]);
        site.run_idle("install").exits(1).says("/of-job").says("--delete-data");

        cluster.delete(&site.url("secrets/replaced"));
        let theirs = site.create("secrets", secret("replaced", "b"));
        site.create("persistentvolumeclaims", owned_by(claim("of-secret"), &theirs));
        site.declare("app", &[job("a:1"), ours]);
        site.run_idle("install").exits(1).says("/of-secret").says("--delete-data");
        site.run_idle("plan --delete-data").succeeds().says("takes down").says("/of-secret");
        site.run("install --delete-data --no-wait").succeeds();
        assert_eq!(site.get("secrets/replaced")["type"], "example.com/a");
    });
}

#[test]
fn a_write_that_meets_an_immutable_field_asks_the_same_question() {
    on_both(|cluster| {
        let site = Site::new(cluster);
        let versioned = |name, value| recreatable(with(secret(name, "a"), json!({"data": {"a": value}})));
        let declare = |value| site.declare("app", &[versioned("free", value), versioned("owner", value)]);
        declare("YQ==").run("install").succeeds();

        let (secrets, claims) = (site.url("secrets"), site.url("persistentvolumeclaims"));
        after_the_plan(&site, move |api| {
            let [_, owner] = ["free", "owner"].map(|name| {
                api.delete(&format!("{secrets}/{name}"));
                api.create(&secrets, secret(name, "b"))
            });
            api.create(&claims, owned_by(claim("late"), &owner));
        });
        declare("Yg==").run("install").exits(1).says("/late");
        assert_eq!(site.deletions(), ["secrets/free"]);
        assert_eq!(site.get("secrets/free")["type"], "example.com/a");
    });
}

#[test]
fn a_stateful_set_that_is_made_again_keeps_its_pods() {
    on_both(|cluster| {
        let site = Site::new(cluster);
        let sized = |size: &str| {
            let template = with(claim("data"), json!({"spec": {"resources": {"requests": {"storage": size}}}}));
            let spec = json!({"volumeClaimTemplates": [template], "persistentVolumeClaimRetentionPolicy": null});
            [config("settings", "1"), recreatable(with(stateful_set("db", "Retain"), json!({"spec": spec})))]
        };
        site.declare("app", &sized("1Mi")).run("install").succeeds();
        let uid = |object| site.get(object)["metadata"]["uid"].clone();
        let (set, pod) = (uid("statefulsets/db"), uid("pods/db-0"));

        site.declare("app", &sized("2Mi")).run_idle("plan").succeeds().says("its pods keep running");
        site.run("install").succeeds().says("its claims stay as they are");
        assert_ne!(uid("statefulsets/db"), set);
        let metadata = &site.get("pods/db-0")["metadata"];
        assert_eq!((&metadata["uid"], &metadata["ownerReferences"][0]["uid"]), (&pod, &uid("statefulsets/db")));
    });
}

#[test]
fn what_helm_has_taken_is_released_and_what_was_taken_from_helm_is_not() {
    let cluster = support::kubernetes();
    let site = Site::new(cluster);
    let marks = json!({"metadata": {"annotations": {"meta.helm.sh/release-name": "old"}}});
    site.create("configmaps", with(config("adopted", "1"), marks));
    site.declare("app", &["a", "taken", "adopted"].map(|name| config(name, "1"))).run("install --adopt").succeeds();

    let helm = Project::on(cluster).with_tool("helm");
    helm.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    helm.write("chart/templates/a.yaml", config("taken", "1").to_string());
    helm.run_tool("helm", &["install", "web", "./chart", "-n", &site.namespace(), "--take-ownership"]).succeeds();

    site.declare("app", &[config("a", "1")]);
    site.run("install --prune").succeeds().says("taken over by Helm, as release web");
    assert_eq!(site.deletions(), ["configmaps/adopted"]);
    assert_eq!(site.get("configmaps/taken")["metadata"]["labels"][STAMP], Value::Null);
}

#[test]
fn a_stateful_set_that_is_made_again_keeps_an_autoscalers_replicas() {
    let site = Site::new(support::kubernetes());
    let sized = |size: &str| {
        let template = with(claim("data"), json!({"spec": {"resources": {"requests": {"storage": size}}}}));
        let spec = json!({"replicas": 1, "volumeClaimTemplates": [template]});
        [config("settings", "1"), recreatable(with(stateful_set("db", "Retain"), json!({"spec": spec})))]
    };
    site.declare("app", &sized("1Mi")).run("install").succeeds();
    site.patch("statefulsets/db/scale?fieldManager=keda", json!({"spec": {"replicas": 2}}));
    site.declare("app", &sized("2Mi")).run("install").succeeds();
    assert_eq!(site.get("statefulsets/db")["spec"]["replicas"], 2);
    site.run_idle("install").succeeds();
}

#[test]
fn a_denial_does_not_make_a_namesake_a_rival_and_a_job_takes_its_pods() {
    let site = Site::new(support::kubernetes());
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]});
    let job = object("batch/v1", "Job", "web", json!({"spec": {"template": {"spec": pod}}}));
    site.declare("app", std::slice::from_ref(&job)).run("install").succeeds();
    site.proxy.on_request(|request| {
        if request.method == "PATCH" && request.path.ends_with("/default/jobs/web") {
            return Action::refuse(
                403,
                "jobs.batch \"web\" is forbidden: ValidatingAdmissionPolicy 'p' denied request",
            );
        }
        Action::Pass
    });
    site.declare("app", &[with(job, json!({"metadata": {"namespace": "default"}}))]);
    site.run_idle("install --prune").exits(1).says("denied request");

    site.run("uninstall --yes").succeeds();
    support::eventually("the Job's pod is gone", || site.cluster.list(&site.url("pods")).is_empty());
}

#[test]
fn the_platforms_objects_are_released_and_the_question_names_adopted_ones() {
    let site = Site::new(support::openshift4());
    let (proxy, system) = ("/apis/config.openshift.io/v1/proxies/cluster", "/api/v1/namespaces/kube-system/configmaps");
    let in_system = |name| with(config(name, "1"), json!({"metadata": {"namespace": "kube-system"}}));
    site.create(system, in_system("@ID@-auth"));
    site.create("configmaps", config("earlier", "1"));
    // As the add-on manager applies it, so that the adoption takes its label off.
    let addon =
        with(config("addon", "1"), json!({"metadata": {"labels": {"addonmanager.kubernetes.io/mode": "Reconcile"}}}));
    site.cluster.apply(&site.url("configmaps/addon"), "kubectl", addon);
    let singleton = object("config.openshift.io/v1", "Proxy", "cluster", json!({"spec": {"noProxy": "a.example"}}));
    let objects =
        [singleton, in_system("@ID@-auth"), in_system("@ID@-ours"), config("addon", "1"), config("earlier", "1")];
    site.declare("app", &objects).run("install").succeeds();

    site.answer("uninstall", "n", || ()).exits(1).says("it existed before fitout");
    site.run("uninstall --yes --delete-data").succeeds().says("belongs to the platform");
    let mut deleted = site.deletions();
    deleted.sort();
    assert_eq!(deleted, ["configmaps/@ID@-ours", "configmaps/earlier"]);
    for path in [proxy, &format!("{system}/@ID@-auth"), "configmaps/addon"] {
        assert_eq!(site.get(path)["metadata"]["labels"][STAMP], Value::Null, "{path}");
    }
    assert_eq!(site.get(proxy)["spec"]["noProxy"], "a.example");
    assert_eq!(site.record(), [""; 0]);
}

#[test]
fn a_leftover_goes_first_if_its_successor_is_refused_beside_it() {
    let site = Site::new(support::kubernetes());
    let ingresses = "/apis/networking.k8s.io/v1/namespaces/@NS@/ingresses";
    let ingress =
        |name| object("networking.k8s.io/v1", "Ingress", name, json!({"spec": {"rules": [{"host": "a.example"}]}}));
    site.declare("app", &[ingress("old")]).run("install --no-wait").succeeds();
    let (api, collection) = (support::Api::clone(site.cluster), site.url(ingresses));
    site.proxy.on_request(move |request| {
        let is_refused = match request.path.strip_prefix(&collection) {
            Some("/new") => api.try_get(&format!("{collection}/old")).is_some(),
            name => name == Some("/forbidden"),
        };
        if request.method == "PATCH" && is_refused {
            return Action::refuse(400, "admission webhook \"ingress.example\" denied the request: no");
        }
        Action::Pass
    });
    let [old, new] = ["old", "new"].map(|name| format!("{ingresses}/{name}"));

    site.declare("app", &[ingress("forbidden")]).run("install --prune --no-wait").exits(1).says("put back");
    site.assert_has(&[&old]);
    site.declare("app", &[ingress("new")]).run("install --no-wait").exits(1).says("denied the request");
    site.run("install --prune --no-wait").succeeds().says("deleted first");
    site.assert_has(&[&new]);
    site.assert_lacks(&[&old]);
}

#[test]
fn a_renamed_service_gets_its_node_port() {
    on_both(|cluster| {
        let site = Site::new(cluster);
        let service = |name, port: &Value| {
            object(
                "v1",
                "Service",
                name,
                json!({"spec": {"type": "NodePort", "ports": [{"port": 80, "nodePort": port}]}}),
            )
        };
        // The server chooses ports for others from further up its range.
        let port = json!(30007);
        site.declare("app", &[service("old", &port)]).run("install").succeeds();
        site.declare("app", &[service("new", &port)]).run("install --prune").succeeds();
        assert_eq!(site.get("services/new")["spec"]["ports"][0]["nodePort"], port);
        site.assert_lacks(&["services/old"]);
    });
}

#[test]
fn steps_that_start_together_share_their_lists() {
    let site = Site::new(support::kubernetes());
    let objects: Vec<_> = (0..200).map(|number| config(&format!("c{number}"), "1")).collect();
    site.declare("app", &objects).run("install").succeeds();
    site.proxy.clear();
    assert_eq!(site.run("uninstall --yes --json").succeeds().count("deleted"), 200);
    let lists =
        site.proxy.requests().iter().filter(|request| request.path.ends_with("/persistentvolumeclaims")).count();
    assert!((2..120).contains(&lists), "{lists}");
}

#[test]
fn no_custom_kind_is_listed_once_for_each_namespace() {
    let site = Site::new(support::kubernetes());
    let pair = |number| {
        let (kind, plural) = (format!("Kind{number}"), format!("kind{number}s"));
        let names = json!({"kind": kind, "plural": plural});
        let definition = json!({"metadata": {"name": format!("{plural}.@ID@.example.com")}, "spec": {"names": names}});
        [with(crd(), definition), object("v1", "Namespace", &format!("@ID@-{number}"), json!({}))]
    };
    site.declare("app", &(0..12).flat_map(pair).collect::<Vec<_>>()).run("install").succeeds();
    site.proxy.clear();
    assert_eq!(site.run("uninstall --yes --json").succeeds().count("deleted"), 24);
    let group = site.expand("/apis/@ID@.example.com/");
    let lists: Vec<_> = site.proxy.requests().into_iter().filter(|request| request.path.starts_with(&group)).collect();
    assert!(lists.len() >= 12 && !lists.iter().any(|request| request.path.contains("/namespaces/")), "{lists:?}");
}
