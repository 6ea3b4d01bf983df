//! Accounts that may not do everything.

use super::*;
use crate::support::{Action, documents, eventually};

on_both!(the_printed_roles_suffice, an_account_limited_to_its_namespaces_can_do_everything_there);

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

/// Creates a role, binds it to the user `@ID@`, and waits until the server honours it.
pub fn grant(site: &Site, role: &Value) {
    let (kind, name) = (role["kind"].as_str().unwrap(), role["metadata"]["name"].as_str().unwrap());
    let namespace = site.expand(role["metadata"]["namespace"].as_str().unwrap_or_default());
    let scope = if namespace.is_empty() { RBAC.into() } else { format!("{RBAC}/namespaces/{namespace}") };
    let roles = format!("{scope}/{}", kind.to_lowercase());
    site.create(&format!("{roles}s"), role);
    site.create(&format!("{roles}bindings"), &binding(&format!("{kind}Binding"), name, kind, name, "@ID@"));

    let rule = role["rules"].as_array().unwrap().iter().find(|rule| rule["resources"].is_array()).unwrap();
    let attributes = json!({
        "namespace": namespace, "verb": rule["verbs"][0], "group": rule["apiGroups"][0], "resource": rule["resources"][0],
        "name": rule["resourceNames"][0],
    });
    let review = json!({"spec": {"user": "@ID@", "resourceAttributes": attributes}});
    eventually("the role is in force", || {
        site.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review)["status"]["allowed"] == true
    });
}

pub fn role(namespace: &str, rules: Value) -> Value {
    rbac("Role", "given", json!({"metadata": {"namespace": namespace}, "rules": rules}))
}

/// A site whose namespaces exist, and whose user may keep a record.
pub fn tenant(cluster: &'static Cluster) -> Site {
    let site = Site::on(cluster).with_namespace();
    cluster.create_namespace(&site.record_namespace());
    grant(&site, &role("@ID@-record", json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["*"]}])));
    site
}

fn the_printed_roles_suffice(cluster: &'static Cluster) {
    let site = tenant(cluster);
    let rules = json!([
        {"apiGroups": [""], "resources": ["nodes", "pods/log"], "verbs": ["list", "get"]},
        {"nonResourceURLs": ["/metrics"], "verbs": ["get"]},
    ]);
    site.declare(&[
        deployment("web", "a"),
        crd(),
        thing("a", json!({})),
        rbac("ClusterRole", "@ID@", json!({"rules": rules})),
        binding("ClusterRoleBinding", "@ID@", "ClusterRole", "@ID@", "someone"),
        binding("RoleBinding", "viewers", "ClusterRole", "view", "someone"),
    ]);
    let output = site.run_without_writing("install --json --as @ID@").exits(1);
    let refusals: Vec<_> =
        output.events_of("finding").into_iter().filter(|finding| finding["severity"] == "refused").collect();
    assert_eq!(refusals.len(), 1, "{output}");
    let roles = documents(refusals[0]["help"].as_str().unwrap().split_once('\n').unwrap().1);
    assert!(!json!(roles).to_string().contains('*'), "{roles:?}");
    roles.iter().for_each(|role| grant(&site, role));

    assert_eq!(site.run("install --json --as @ID@").succeeds().count("created"), 6);
    site.run_without_writing("install --as @ID@").succeeds();
}

#[test]
fn to_make_an_object_again_takes_the_right_to_delete_it() {
    let site = tenant(crate::support::kubernetes());
    let rules = json!([{"rule": "self == oldSelf", "message": "Value is immutable"}]);
    site.create(CRDS, &crd_in("@ID@.example", json!({"size": {"type": "integer", "x-kubernetes-validations": rules}})));
    let verbs = ["get", "create", "patch", "list"];
    grant(&site, &role("@NS@", json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": verbs}])));
    let sized = |size: u8| [annotated(thing("a", json!({"size": size})), "fitout.dev/recreate", "true")];
    eventually("the kind is served", || site.has("things"));
    site.declare(&sized(1)).run("install --as @ID@").succeeds();

    // Only the server knows that this field is immutable.
    site.declare(&sized(2)).run_without_writing("install --as @ID@").exits(1).says("lacks permissions on things");
    site.run("install").succeeds();
    assert_eq!(site.get("things/a")["spec"]["size"], 2);
}

fn an_account_limited_to_its_namespaces_can_do_everything_there(cluster: &'static Cluster) {
    let site = tenant(cluster);
    let resources = ["configmaps", "deployments", "persistentvolumeclaims"];
    grant(&site, &role("@NS@", json!([{"apiGroups": ["", "apps"], "resources": resources, "verbs": ["*"]}])));
    let objects = |value: &str| {
        let maps = (0..5).map(|n| config_map(&format!("c{n}"), json!({"a": value})));
        maps.chain([deployment("web", value)]).collect::<Vec<_>>()
    };
    assert_eq!(site.declare(&objects("one")).run("install --json --as @ID@").succeeds().count("created"), 6);
    site.run_without_writing("install --as @ID@").succeeds();
    site.run("status --check --as @ID@").succeeds();
    assert_eq!(site.declare(&objects("two")).run("install --json --as @ID@").succeeds().count("updated"), 6);
    assert_eq!(site.run("uninstall --yes --json --as @ID@").succeeds().count("deleted"), 6);
    assert!(!site.has("deployments/web"));
}

/// The proxy answers access reviews as such an authorizer would. RBAC lets the writes themselves through, and the
/// server's own check on escalation is real.
#[test]
fn an_authorizer_that_allows_nearly_all_does_not_let_a_role_be_written() {
    let site = tenant(crate::support::kubernetes());
    let verbs = ["get", "list", "create", "patch"];
    let rules = json!([{"apiGroups": ["*"], "resources": ["roles", "rolebindings", "configmaps"], "verbs": verbs}]);
    grant(&site, &role("@NS@", rules));
    site.proxy.on_request(|request| {
        if !request.path.ends_with("/selfsubjectaccessreviews") {
            return Action::Pass;
        }
        let verb = request.json()["spec"]["resourceAttributes"]["verb"].take();
        Action::Answer(json!({"status": {"allowed": verb != "escalate" && verb != "bind"}}))
    });
    let reading = |resource: &str| {
        let rules = json!([{"apiGroups": [""], "resources": [resource], "verbs": ["get"]}]);
        [rbac("Role", resource, json!({"rules": rules})), binding("RoleBinding", resource, "Role", resource, "someone")]
    };
    site.declare(&reading("configmaps")).run("install --as @ID@").succeeds();

    let output = site.declare(&reading("pods")).run_without_writing("install --json --as @ID@").exits(1);
    let refusal = output.events_of("finding").into_iter().find(|finding| finding["severity"] == "refused").unwrap();
    mentions(&refusal["message"], "lacks permissions on pods");
    for role in documents(refusal["help"].as_str().unwrap().split_once('\n').unwrap().1) {
        grant(&site, &role);
    }
    site.run("install --as @ID@").succeeds();
}
