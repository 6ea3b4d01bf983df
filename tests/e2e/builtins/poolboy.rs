use fitout::Platform;
use serde_json::{Value, json};

use super::{CRDS, assert_changed_nothing, configure, may, render, shared};
use crate::support::{self, Cluster, Project, eventually};

const VARS: &str = "namespace: @NS@, service_name: @ID@, operator_domain: @ID@.example.com";

/// Creates a claim and a provider that are full of undeclared fields. Returns the check that they are still whole.
fn create_free_form<'a>(cluster: &'a Cluster, project: &Project) -> impl Fn() + use<'a> {
    let free = json!({"kind": "Database", "metadata": {"labels": {"a": "b"}}, "spec": {"sizes": [1, {"x": "y"}]}});
    let base = project.expand("/apis/@ID@.example.com/v1/namespaces/@NS@");
    let specs = [
        ("ResourceClaim", json!({"resources": [{"template": free, "name": "undeclared"}]})),
        ("ResourceProvider", json!({"match": free, "override": free, "resourceRequiresClaim": true})),
    ];
    let created = specs.map(|(kind, spec)| {
        let collection = format!("{base}/{}s", kind.to_lowercase());
        let api_version = project.expand("@ID@.example.com/v1");
        cluster.create(
            &collection,
            json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}, "spec": spec}),
        );
        (format!("{collection}/a"), spec)
    });
    let status = json!({"resources": [{"state": free}], "kopf": {"progress": {}}});
    cluster.patch_status(&created[0].0, status.clone());
    move || {
        // A write is what makes pruning permanent.
        let touch =
            |path| cluster.merge_patch(path, json!({"metadata": {"labels": {"n": fastrand::u32(..).to_string()}}}));
        for (path, spec) in &created {
            assert_eq!(touch(path)["spec"], *spec);
        }
        assert_eq!(cluster.get(&created[0].0)["status"], status);
    }
}

#[test]
fn free_form_templates_survive() {
    for cluster in [support::kubernetes(), support::openshift3()] {
        let project = Project::on(cluster);
        configure(&project, "poolboy", &format!("{{{VARS}, image: 'quay.io/redhat-cop/poolboy:v0.3.7'}}"));
        project.run("install").succeeds();
        let check = create_free_form(cluster, &project);
        check();
        // An installation keeps its release until it is told to move.
        configure(&project, "poolboy", &format!("{{{VARS}}}"));
        assert_changed_nothing(project.run("install --json"));

        let claims = project.expand("/apis/@ID@.example.com/v1/namespaces/@NS@/resourceclaims");
        let mut empty = cluster.get(&format!("{claims}/a"));
        (empty["metadata"], empty["spec"]) = (json!({"name": "b"}), json!({"resources": [{}]}));
        assert_eq!(cluster.request("POST", &claims, &[("content-type", "application/json")], Some(&empty)).code, 422);

        configure(&project, "poolboy", &format!("{{{VARS}, image: 'quay.io/redhat-cop/poolboy:v1.12.0'}}"));
        project.run("install").succeeds();
        check();
        let handle_status = project.expand("resourcehandles/status.@ID@.example.com");
        eventually("version 1 may report on handles", || {
            may(cluster, &project.namespace(), project.id(), "patch", &handle_status)
        });
        let handles = cluster.get(&project.expand(&format!("{CRDS}/resourcehandles.@ID@.example.com")));
        assert_eq!(handles["spec"]["versions"][0]["subresources"], json!({"status": {}}));
    }
}

#[test]
fn declares_pools_and_warns_of_claims_that_it_strands() {
    let cluster = support::kubernetes();
    let project = Project::on(cluster);
    let declared = "providers: {db: {match: {kind: Db}}}, provider_rules: [{apiGroups: [''], resources: [configmaps], verbs: [create]}],
        pools: {small: {minAvailable: 2, resources: [{provider: db, template: {kind: Db}}]}}";
    configure(&project, "poolboy", &format!("{{{VARS}, {declared}}}"));
    project.run("install").succeeds();
    let operator = cluster.get(&project.expand("/apis/apps/v1/namespaces/@NS@/deployments/@ID@"));
    assert_eq!(operator["spec"]["template"]["spec"]["containers"][0]["image"], "quay.io/redhat-cop/poolboy:v1.12.0");
    project.run("plan --check").succeeds();
    let group = project.expand("/apis/@ID@.example.com/v1/namespaces/@NS@");
    let provider = &cluster.get(&format!("{group}/resourcepools/small"))["spec"]["resources"][0]["provider"];
    assert_eq!([&provider["name"], &provider["namespace"]], ["db", &project.namespace()]);
    assert!(may(cluster, &project.namespace(), project.id(), "create", "configmaps"));

    let domain = project.expand("@ID@.example.com");
    let metadata = json!({"name": "held", "finalizers": [domain]});
    let claim =
        json!({"apiVersion": format!("{domain}/v1"), "kind": "ResourceClaim", "metadata": metadata, "spec": {}});
    cluster.create(&format!("{group}/resourceclaims"), claim);
    let warning = project.expand("nothing clears the finalizer @ID@.example.com of ResourceClaim/@NS@/held");
    project.run("uninstall --yes").succeeds().says(&warning);
}

#[test]
fn only_early_images_get_the_schemas_that_require_templates() {
    for (tag, requires) in
        [("v0.3.7", true), ("v0.6.1", true), ("v0.7.0", false), ("v0.12.0", false), ("v1.0.0", false)]
    {
        let objects = render("poolboy", &format!("{{image: 'r.example/poolboy:{tag}'}}"), "kubernetes");
        let claims = objects.get("CustomResourceDefinition", "resourceclaims.poolboy.gpte.redhat.com");
        assert_eq!(claims.to_string().contains(r#""required":["template"]"#), requires, "{tag}");
    }
}

#[test]
fn its_crds_suit_kubernetes_1_11() {
    let objects = render("poolboy", "{}", "openshift-3 --kube-version 1.11");
    assert_eq!(objects.all("CustomResourceDefinition").count(), 4);
    for crd in objects.all("CustomResourceDefinition") {
        assert_eq!(crd["apiVersion"], "apiextensions.k8s.io/v1beta1");
        assert!(!crd.to_string().contains("x-kubernetes"), "{crd}");
        let has_root_type = crd["spec"]["validation"]["openAPIV3Schema"].get("type").is_some();
        assert_ne!(has_root_type, crd["spec"].get("subresources").is_some(), "{crd}");
    }
}

#[test]
#[ignore = "reads ../shared"]
fn takes_over_what_the_original_template_made() {
    let cluster = Cluster::private(Platform::OpenShift3);
    let project = Project::on(&cluster);
    let template = shared("originals/poolboy-template.yaml");
    let parameters = ["NAMESPACE=@NS@", "SERVICE_NAME=@ID@", "OPERATOR_DOMAIN=@ID@.example.com"];
    let processed = project.run_tool("oc", &[&["process", "--local", "-f", &template], &parameters[..]].concat());
    project.write("original.json", processed.succeeds().stdout);
    project.run_tool("kubectl", &["apply", "--validate=false", "-f", "original.json"]).succeeds();
    let live = |field: &str| -> Vec<Value> {
        let list = project.run_tool("kubectl", &["get", "-o", "json", "-f", "original.json"]).succeeds().stdout;
        let list: Value = serde_json::from_str(&list).unwrap();
        list["items"].as_array().unwrap().iter().filter_map(|item| item.pointer(field).cloned()).collect()
    };
    cluster.wait_for(&project.expand("/apis/@ID@.example.com/v1"), |api| api.to_string().contains("resourceproviders"));
    let check = create_free_form(&cluster, &project);
    let (uids, schemas) = (live("/metadata/uid"), live("/spec/validation/openAPIV3Schema/properties"));
    assert_eq!(uids.len(), 12);

    configure(&project, "poolboy", &format!("{{{VARS}}}"));
    assert_eq!(project.run("install --json").succeeds().count("created"), 0);
    assert_eq!(live("/metadata/uid"), uids);
    let ours = live("/spec/validation/openAPIV3Schema/properties");
    assert_eq!(without_descriptions(ours.into()), without_descriptions(schemas.into()));
    check();
}

fn without_descriptions(schema: Value) -> Value {
    match schema {
        Value::Object(map) => map
            .into_iter()
            .filter(|(key, _)| key != "description")
            .map(|(key, field)| (key, without_descriptions(field)))
            .collect(),
        Value::Array(items) => items.into_iter().map(without_descriptions).collect(),
        scalar => scalar,
    }
}
