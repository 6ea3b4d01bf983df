use super::*;

fn with(tasks: &str) -> Project {
    let text = format!("vars: {{ns: {{default: shop}}, n: {{type: int, default: 3}}}}\ntasks:\n  {tasks}\n");
    Project::new().file("c/component.yaml", &text).file("c/a.yaml", &thing(""))
}

#[track_caller]
fn intent(project: Project) -> Value {
    json!(project.component().intents().last())
}

#[test]
fn a_need_on_a_task_that_is_left_out_passes_to_its_needs() {
    let tasks = "last: {needs: [off, b], apply: a.yaml}
  off: {when: n > 5, needs: [also_off, b], apply: '{{ never.read }}'}
  also_off: {when: false, needs: a, apply: gone.yaml}
  a: {when: \"cluster.serves('apps/v1') and not cluster.serves('x/v1')\", apply: []}
  b: {when: yes, join_global_network: '{{ ns }}'}";
    let tasks: Vec<_> = with(tasks).component().tasks.into_iter().map(|task| json!([task.name, task.needs])).collect();
    assert_eq!(json!(tasks), json!([["last", ["a", "b"]], ["a", []], ["b", []]]));
}

#[test]
fn each_action_gives_its_intent() {
    let key =
        |group, kind, namespace, name| json!({"group": group, "kind": kind, "namespace": namespace, "name": name});
    assert_eq!(
        intent(with("t: {require_nodes: {infra: true, zone: 1.10, size: '{{ n }}'}}")),
        json!({"require_nodes": {"infra": "true", "zone": "1.10", "size": "3"}})
    );
    assert_eq!(
        intent(with("t: {wait: {crd: as.b.io, retries: '{{ n }}', delay: 2}}"))["wait"],
        json!({
            "api_version": "apiextensions.k8s.io/v1", "key": key("apiextensions.k8s.io", "CustomResourceDefinition", "", "as.b.io"),
            "until": "ready", "patience": {"retries": 3, "delay_ms": 2000},
        })
    );
    let wait = with("t: {wait: {object: {apiVersion: v1, kind: Pod, name: '{{ ns }}'}, until: \"object.x == '{{'\"}}");
    assert_eq!(
        intent(wait.entry("namespace: own"))["wait"],
        json!({"api_version": "v1", "key": key("", "Pod", "own", "shop"), "until": {"expression": "object.x == '{{'"}, "patience": null})
    );
    assert_eq!(
        intent(with("t: {merge_config: {configmap: m, key: k, values: {a: '{{ n }}', b: null}}}"))["edit"],
        json!({"api_version": "v1", "key": key("", "ConfigMap", "default", "m"), "document": "k", "values": {"a": 3, "b": null}})
    );
    let patch = "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: x}, stringData: {a: b, gone: null}}";
    assert_eq!(
        intent(with("t: {patch: p.yaml}").file("c/p.yaml", patch))["edit"],
        json!({"api_version": "v1", "key": key("", "Secret", "x", "s"), "document": null, "values": {"data": {"a": "Yg==", "gone": null}}})
    );
}

const TEMPLATE: &str = "
apiVersion: template.openshift.io/v1
kind: Template
parameters: [{name: CODE, value: own}, {name: PASSWORD, generate: expression, from: '[a-z]{20}'}]
objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {code: '${CODE}', password: '${PASSWORD}'}}]";

#[test]
fn a_template_s_generated_values_are_secret_and_kept() {
    let project = with("t: {openshift_template: {file: t.yaml, params: {CODE: '{{ n }}'}}}").file("c/t.yaml", TEMPLATE);
    let first = project.component();
    let password = &first.generated["t/PASSWORD"];
    assert_eq!(first.objects().next().unwrap().manifest["data"], json!({"code": "3", "password": password}));
    assert!(first.secrets.contains(password));
    assert_ne!(project.component(), first);
    let again = Project { previous: Some(Target { components: vec![first.clone()] }), ..project };
    assert_eq!(again.component(), first);
}

#[test]
fn a_template_is_a_source_whose_variables_are_its_parameters() {
    let project = || Project::new().file("c", TEMPLATE);
    assert_eq!(project().entry("vars: {CODE: 004}").objects()[0]["data"]["code"], "004");
    project().entry("vars: {code: 1}").refuses("inventory.yaml:4: c: unknown parameter `code` | did you mean `CODE`?");
}

#[test]
fn a_bad_definition_gets_its_line() {
    for (tasks, expected) in [
        ("t: {aply: a.yaml}", ":3: c: unknown key `aply` | did you mean `apply`?"),
        ("t: {needs: []}", ":3: c: task `t`: it has no action"),
        ("t: {apply: a.yaml, patch: a.yaml}", ":3: c: task `t`: it has both `apply` and `patch`"),
        ("t: {apply: a.yml}", ":3: c: task `t`: there is no file or folder c/a.yml | did you mean `a.yaml`?"),
        ("t:\n    apply: a.yaml\n    when: nss", ":5: c: task `t`: `nss` is undefined | did you mean `ns`?"),
        ("t: {apply: a.yaml, when: '{{ n }}'}", ":3: c: task `t`: a condition is a bare expression"),
        ("t: {apply: a.yaml, needs: t}", ":3: c: tasks need each other in a cycle: t -> t"),
        ("t:\n    wait:\n      crd: a.b\n      retrys: 1", ":6: c: task `t`: unknown key `retrys`…`retries`?"),
        ("t:\n    helm:\n      chart: a\n      valeus: {}", ":6: c: task `t`: unknown key `valeus`…`values`?"),
        ("t:\n    helm:\n      chart: a\n      repo: [b]", ":6: c: task `t`: expected a string, found a list"),
        ("t: {wait: {retries: 1}}", ":3: c: task `t`: `wait` takes either `crd` or `object`"),
        ("t: {wait: {crd: a.b, delay: soon}}", ":3: c: task `t`: `soon` is not a duration"),
        ("t: {openshift_template: {file: a.yaml}}", ":3: c: task `t`: c/a.yaml is not one OpenShift Template"),
        ("t: {apply: a.yaml}\nlet: {ns: 1}", ":4: c: the name `ns` is taken"),
    ] {
        with(tasks).refuses(&format!("c/component.yaml{expected}"));
    }
}
