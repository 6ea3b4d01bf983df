use super::*;
use crate::model::IF_ABSENT;

fn with(manifests: &str) -> Project {
    Project::new().file("c/a.yaml", manifests)
}

fn named(api_version: &str, kind: &str, name: &str) -> String {
    format!("---\n{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: {name}}}}}\n")
}

fn keys(project: &Project) -> Vec<String> {
    project.render().target.objects().map(|object| object.key().to_string()).collect()
}

#[test]
fn folders_are_read_in_sorted_order_and_lists_are_opened() {
    let role_list = "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleList, items: [{metadata: {name: c}}]}";
    let project = with(&format!("{{apiVersion: v1, kind: List, items: [{role_list}]}}\n---\n{{kind: List, items: }}"))
        .file("c/z.yml", &named("x/v1", "AllowList", "z"))
        .file("c/b/deep/d.JSON", r#"{"apiVersion": "x/v1", "kind": "T", "metadata": {"name": "d"}}"#)
        .file("c/e.yaml.j2", "{% from '_m.j2' import m %}{apiVersion: x/v1, kind: T, metadata: {name: {{ m(e) }} }}")
        .file("c/_m.j2", "{% macro m(x) %}{{ x }}!{% endmacro %}")
        .file("c/README.md", "no")
        .file("c/.hidden/x.yaml", "no")
        .file("c/empty.yaml", "# nothing")
        .entry("vars: {e: e}");
    assert_eq!(keys(&project), ["Role/default/c", "T/d", "T/e!", "AllowList/z"]);
}

#[test]
fn of_two_variables_with_one_name_the_last_stays() {
    let pod = |value: &str| {
        let env = format!(
            "[{{name: A, value: a}}, {{name: B, value: '{value}'}}, {{name: A, value: z}}, {{name: C, value: $(A)}}]"
        );
        with(&format!("{{apiVersion: v1, kind: Pod, metadata: {{name: p}}, spec: {{containers: [{{env: {env}}}]}}}}"))
    };
    let rendered = pod("b").render();
    let env = &rendered.target.objects().next().unwrap().manifest["spec"]["containers"][0]["env"];
    assert_eq!(*env, json!([{"name": "B", "value": "b"}, {"name": "A", "value": "z"}, {"name": "C", "value": "$(A)"}]));
    pod("$(A)").refuses("sets the variable A twice");
}

#[test]
fn an_exported_object_loses_what_the_server_wrote() {
    let exported = "
apiVersion: v1
kind: Service
metadata:
  name: a
  uid: u
  resourceVersion: '1'
  creationTimestamp: null
  managedFields: [{}]
  ownerReferences: [{uid: x}]
  labels: {fitout.dev/installation: x}
  annotations: {kubectl.kubernetes.io/last-applied-configuration: '{}', fitout.dev/keep: yes}
spec: {clusterIP: 10.0.0.1, selector: null, ports: [{port: 1, name: null}]}
status: {}";
    let metadata = json!({"name": "a", "namespace": "default", "annotations": {"fitout.dev/keep": "true"}});
    let expected =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"ports": [{"port": 1}]}});
    assert_eq!(with(exported).objects(), [expected]);
}

#[test]
fn nulls_stay_where_they_are_data_and_string_data_is_folded() {
    let crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a.b},
      spec: {conversion: null, versions: [{schema: {openAPIV3Schema: {default: null}}}]}}";
    let secret =
        "{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: eA==, b: \"e\\nA==\"}, stringData: {a: 'y'}}";
    let objects = with(&format!("{}---\n{crd}\n---\n{secret}", thing("spec: {a: null}"))).objects();
    assert_eq!(objects[0]["spec"], json!({"a": null}));
    assert_eq!(objects[1]["spec"], json!({"versions": [{"schema": {"openAPIV3Schema": {"default": null}}}]}));
    assert_eq!((&objects[2]["data"], objects[2].get("stringData")), (&json!({"a": "eQ==", "b": "eA=="}), None));
}

#[test]
fn a_removed_version_is_converted_with_a_note() {
    let rendered = with(&named("rbac.authorization.k8s.io/v1beta1", "Role", "a")).render();
    assert_eq!(rendered.target.objects().next().unwrap().api_version(), "rbac.authorization.k8s.io/v1");
    assert!(rendered.notes[0].starts_with("c: ") && rendered.notes[0].contains("v1beta1"));
}

#[test]
fn namespaces_are_settled_by_scope() {
    let crd = |kind, scope| {
        let spec = json!({"group": "x", "names": {"kind": kind}, "scope": scope});
        json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": kind}, "spec": spec})
    };
    let manifests = [
        named("v1", "ConfigMap", "a"),
        named("v1", "ConfigMap", "b, namespace: written"),
        named("v1", "PersistentVolume", "c, namespace: written"),
        named("x/v1", "Wide", "d, namespace: written"),
        named("x/v1", "Narrow", "e"),
        named("x/v1", "Unknown", "f"),
    ];
    let project = |entry: &str| {
        with(&manifests.concat())
            .file("crds.json", &json!([crd("Wide", "Cluster"), crd("Narrow", "Namespaced")]).to_string())
            .entry(&format!("{entry}\n  crds: {{source: crds.json}}"))
    };
    let bare = "ConfigMap/default/a ConfigMap/written/b PersistentVolume/c Wide/d Narrow/default/e Unknown/f";
    assert_eq!(keys(&project(""))[..6].join(" "), bare);
    let own = "Namespace/own ConfigMap/own/a ConfigMap/written/b PersistentVolume/c Wide/d Narrow/own/e Unknown/own/f";
    assert_eq!(keys(&project("namespace: own"))[..7].join(" "), own);
}

#[test]
fn a_component_s_namespace_is_declared_once() {
    let metadata = |project: Project| -> Vec<Value> {
        project
            .objects()
            .iter()
            .filter(|object| object["kind"] == "Namespace")
            .map(|object| object["metadata"].clone())
            .collect()
    };
    let labelled = "namespace: {name: own, labels: {a: 1}}";
    let declares = named("v1", "Namespace", "own, labels: {b: c}");
    assert_eq!(
        metadata(with("").entry("namespace: own")),
        [json!({"name": "own", "annotations": {IF_ABSENT: "true"}})]
    );
    assert_eq!(metadata(with("").entry(labelled)), [json!({"name": "own", "labels": {"a": "1"}})]);
    assert_eq!(metadata(with(&declares).entry(labelled)), [json!({"name": "own", "labels": {"a": "1", "b": "c"}})]);
    let by_another = with("").file("d.yaml", &declares).entry("namespace: own\n  d: {source: d.yaml}");
    assert_eq!(metadata(by_another), [json!({"name": "own", "labels": {"b": "c"}})]);
}

#[test]
fn a_bad_manifest_gets_its_line_and_the_cure() {
    let secret = |rest| format!("{{apiVersion: v1, kind: Secret, metadata: {{name: a}}, {rest}}}");
    for (text, expected) in [
        ("hunter2".to_owned(), "this is not a Kubernetes object"),
        ("{apiversion: v1, kind: A}".to_owned(), "A: it has no `apiVersion` | is `apiversion` meant"),
        ("{apiVersion: v1, kind: A, metadata: 1}".to_owned(), "A: it has no `metadata`"),
        ("{apiVersion: v1, kind: A, metadata: {generateName: a}}".to_owned(), "no `name` | with `generateName`"),
        (named("v1", "A", "1.10"), "`metadata.name` must be text | put quotes"),
        (named("v1", "A", "a/b"), "`a/b` is not a valid name"),
        (named("v1", "ConfigMap.", "a"), "`ConfigMap.` is not a kind"),
        (named("a/b/c", "A", "a"), "`a/b/c` is not an apiVersion"),
        (named("v1", "A", "a, labels: {version: 1.10}"), "A/a: `metadata.labels.version` must be text | put quotes"),
        (named("v1", "A", "a, annotations: [x]"), "`metadata.annotations` must be a map"),
        (named("v1", "A", "a, annotations: {fitout.dev/kep: 'true'}"), "did you mean `fitout.dev/keep`?"),
        (named("v1", "A", "a, annotations: {fitout.dev/keep: flase}"), "must be \"true\" or \"false\""),
        (secret("data: {k: hunter2}"), "`data.k` is not base64"),
        (secret("stringData: {k: 1234}"), "`stringData.k` must be text"),
    ] {
        let project = with(&format!("{}---\n{}", thing(""), text.trim_start_matches("---\n")));
        assert!(!project.refuses(&format!("c/a.yaml:6: c: …{expected}")).contains("hunter2"));
    }
}

#[test]
fn what_a_failed_export_leaves_gets_a_warning() {
    assert_eq!(with("").render().warnings, ["c: its source holds no object"]);
    assert_eq!(with(&thing("")).render().warnings, [""; 0]);
    assert_eq!(with("").file("inventory.yaml", "").load().unwrap().warnings, ["the inventory enables no component"]);
}

#[test]
fn a_link_to_nowhere_is_an_error_unless_it_is_hidden() {
    let project = Project::new().file("c/a.yaml", &thing(""));
    let link = |name| std::os::unix::fs::symlink("nowhere", project.root.path().join(name)).unwrap();
    link("c/.#a.yaml");
    assert_eq!(project.objects().len(), 1);
    link("c/b.yaml");
    project.refuses("inventory.yaml:3: c: cannot read c/b.yaml: No such file");
}
