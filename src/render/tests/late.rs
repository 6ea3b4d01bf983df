//! Values that come from the cluster, from other tasks and from other components.

use super::*;
use crate::model::{Intent, Usage};
use crate::plan::Goal;

const SETTINGS: &str = "settings: {read: {apiVersion: v1, kind: ConfigMap, name: settings, namespace: x}}";

fn live(kind: &str, name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "x", "labels": {"a": "b"}}, "data": data})
}

/// `a.yaml.j2` is a Thing whose spec is `spec`.
fn with(definition: &str, spec: &str) -> Project {
    let objects = vec![
        live("ConfigMap", "settings", json!({"domain": "d.example"})),
        live("Secret", "login", json!({"password": "aHVudGVyLTIy", "unused": "bm90LW91cnMtYXQtYWxs"})),
    ];
    Project { live: Some(objects), ..Project::new() }
        .file("c/component.yaml", definition)
        .file("c/a.yaml.j2", &thing(&format!("spec: {spec}")))
}

/// Each task as `name < needs`, and `? values` if it is deferred.
fn outline(component: &Component) -> Vec<String> {
    let line = |task: &crate::model::Task| {
        let after = component.unknown.deferred.get(&task.name).into_iter().flatten();
        let after: String = after.map(|id| format!(" ? {id}")).collect();
        format!("{}{}{after}", task.name, task.needs.iter().map(|need| format!(" < {need}")).collect::<String>())
    };
    component.tasks.iter().map(line).collect()
}

#[test]
fn to_use_a_value_is_to_need_its_task() {
    let definition = format!(
        "let: {{domain: '{{{{ tasks.settings.object.data.domain }}}}'}}
tasks:
  {SETTINGS}
  all: {{read: {{apiVersion: v1, kind: ConfigMap, namespace: x, selector: {{a: b}}}}}}
  none: {{read: {{apiVersion: v1, kind: ConfigMap, name: none, optional: true}}}}
  unused: {{read: {{apiVersion: v1, kind: ConfigMap, name: unused}}}}
  a: {{apply: a.yaml.j2}}
  again: {{when: domain, apply: []}}
  off: {{when: tasks.none.object, apply: gone.yaml}}
  last: {{needs: off, apply: []}}"
    );
    let project = with(&definition, "['{{ domain }}', '{{ tasks.all.objects | length }}']");
    assert_eq!(project.objects()[0]["spec"], json!(["d.example", "1"]));
    let component = project.component();
    let expected = ["settings", "all", "none", "unused", "a < all < settings", "again < settings", "last < none"];
    assert_eq!(outline(&component), expected);
    let is_used = |intent: &Intent| Some(!matches!(*intent.as_lookup()?.usage, Usage::Unused));
    assert_eq!(component.intents().filter_map(is_used).collect::<Vec<_>>(), [true, true, true, false]);

    let offline = Project { live: None, ..project }.component();
    let lacking = ["a < settings ? c/settings", "again < settings ? c/settings", "last < none"];
    assert_eq!(outline(&offline)[4..], lacking);
}

#[test]
fn a_default_does_not_hide_that_a_value_is_still_to_come() {
    let definition = "tasks:
  address: {read: {apiVersion: v1, kind: ConfigMap, name: settings, namespace: x, until: object.data.ip}}
  a: {apply: a.yaml.j2}
outputs: {ip: '{{ tasks.address.object.data.ip }}', port: 80}";
    let project = with(definition, "{{ tasks.address.object.data.ip | default('none') }}");
    let component = project.entry("overrides: [{match: {kind: Thing}, annotations: {a: b}}]").component();
    assert_eq!(outline(&component), ["address", "a < address ? c/address", "outputs < address ? c/address"]);
    assert_eq!(json!(component.outputs), json!({"port": {"value": 80, "is_secret": false}}));
}

#[test]
fn what_the_record_has_for_a_deferred_task_stays_declared() {
    let project =
        with(&format!("tasks:\n  {SETTINGS}\n  a: {{apply: a.yaml.j2}}"), "{{ tasks.settings.object.data.domain }}");
    let recorded = project.render().target;
    let renamed = Project { live: Some(Vec::new()), ..project };
    let renamed = renamed.file("c/component.yaml", &format!("tasks:\n  {SETTINGS}\n  b: {{apply: a.yaml.j2}}"));
    let goal = Goal::install(renamed.render().target, &recorded, &["c".into()]);
    assert!(!goal.target.is_complete() && goal.target.objects().eq(recorded.objects()));
}

#[test]
fn what_is_made_from_a_secret_is_secret() {
    let definition = "vars: {made: {generate: {length: 12, alphabet: ab}}}
tasks:
  login: {read: {apiVersion: v1, kind: Secret, name: login, namespace: x}}
  a: {apply: a.yaml.j2}
outputs: {read: '{{ tasks.login.object.data.password | b64decode | upper }}', made: '{{ made | length }}', plain: a}";
    let component = with(definition, "{{ tasks.login.object.data.password | b64decode }}").component();
    let made = &component.generated["$generate/vars.made"];
    assert!(made.len() == 12 && made.chars().all(|c| "ab".contains(c)));
    assert_eq!(component.secrets, ["hunter-22".to_owned(), made.clone()].into());
    let secret: Vec<_> =
        component.outputs.iter().filter(|(_, output)| output.is_secret).map(|(name, _)| name).collect();
    assert_eq!(secret, ["made", "read"]);
}

#[test]
fn a_generated_value_is_kept_through_renames_and_yields_to_a_given_one() {
    let project = || with("vars: {password: {generate: {}}}\ntasks: {a: {apply: a.yaml.j2}}", "{{ password }}");
    let first = project().render().target;
    let made = first.objects().next().unwrap().manifest["spec"].clone();
    let again = |project: Project| Project { previous: Some(first.clone()), ..project }.objects()[0]["spec"].clone();
    assert_ne!(project().objects()[0]["spec"], made);
    assert_eq!(again(project()), made);
    assert_eq!(again(project().entry("vars: {password: my-own-one}")), "my-own-one");
    assert_eq!(again(project().file("inventory.yaml", "components: {d: {source: c}}")), made);
    assert_eq!(again(with("vars: {key: {generate: {}}}\ntasks: {a: {apply: a.yaml.j2}}", "{{ key }}")), made);
    assert_ne!(again(project().file("inventory.yaml", "components: {d: {source: c}, c: {source: c}}")), made);
}

/// `c` offers outputs, and `d` is a Thing whose spec is its variable `x`.
fn two(vars: &str) -> Project {
    let outputs = "{url: 'https://{{ tasks.settings.object.data.domain }}', fixed: [1]}";
    let inventory = format!(
        "vars: {{common: {{$generate: }}}}\ncomponents:\n  d: {{source: d, vars: {{x: {vars}}}}}\n  c: {{source: c}}"
    );
    with(&format!("tasks:\n  {SETTINGS}\noutputs: {outputs}"), "")
        .file("d/a.yaml.j2", &thing("spec: {{ x }}"))
        .file("inventory.yaml", &inventory)
}

#[test]
fn an_inventory_takes_values_from_outputs_and_from_the_cluster() {
    let field = |kind: &str, name: &str, path: &str| {
        format!("{{$cluster: {{apiVersion: v1, kind: {kind}, name: {name}, namespace: x, path: {path}}}}}")
    };
    for (written, expected, needs) in [
        ("{$output: c.url}".to_owned(), json!("https://d.example"), 1),
        ("{$output: c.fixed}".to_owned(), json!([1]), 1),
        ("{$template: '{{ outputs.c.url }}/a'}".to_owned(), json!("https://d.example/a"), 1),
        (field("ConfigMap", "settings", "data.domain"), json!("d.example"), 0),
        (field("Secret", "login", "data.password"), json!("aHVudGVyLTIy"), 0),
        (field("Secret", "login", "stringData.password"), json!("hunter-22"), 0),
    ] {
        let component = two(&written).component();
        assert_eq!((&component.objects().next().unwrap().manifest["spec"], component.needs.len()), (&expected, needs));
        assert_eq!(component.secrets.contains("hunter-22"), written.contains("Secret"), "{written}");
    }

    let early = |written: &str| outline(&Project { live: Some(Vec::new()), ..two(written) }.component());
    assert_eq!(early("{$secret: {$output: c.url}}"), ["source ? c/settings"]);
    assert_eq!(early("{$template: '{{ outputs.c.url }}'}"), ["source ? c/settings"]);
    assert_eq!(early("{$output: c.fixed}"), ["apply"]);
    let read = "$cluster:ConfigMap/x/settings:data.a";
    assert_eq!(
        early(&field("ConfigMap", "settings", "data.a")),
        [read.to_owned(), format!("source < {read} ? d/{read}")]
    );

    let made = two("[{name: a, key: {$generate: {length: 9}}}, {$generate: {name: b}}, {$template: '{{ common }}'}]")
        .component();
    assert_eq!(
        Vec::from_iter(made.generated.keys()),
        ["$generate/b", "$generate/shared.common", "$generate/vars.x[a].key"]
    );
    assert_eq!(made.secrets.len(), 3);
}

#[test]
fn an_output_of_a_component_that_is_skipped_comes_from_the_record() {
    let project = two("{$output: c.url}");
    let previous = Some(project.render().target);
    let mut project = Project { live: Some(Vec::new()), previous, ..project };
    project.tags.skip.push("c".into());
    assert_eq!(project.objects()[0]["spec"], "https://d.example");
    Project { previous: Some(Target::default()), ..project }.refuses("c is not part of this run and is not installed");
}

#[test]
fn an_output_may_be_declared_secret_or_be_omitted() {
    let outputs = "{word: {$secret: '{{ tasks.settings.object.data.domain }}'}, gone: '{{ omit }}'}";
    let expected = json!({"word": {"value": "d.example", "is_secret": true}});
    let defined = with(&format!("tasks:\n  {SETTINGS}\noutputs: {outputs}"), "");
    assert_eq!(json!(defined.component().outputs), expected);
    let added = with(&format!("tasks:\n  {SETTINGS}"), "").entry(&format!("outputs: {outputs}"));
    assert_eq!(json!(added.component().outputs), expected);
}

#[test]
fn an_output_with_a_secret_mark_anywhere_is_secret_or_refused() {
    let project = |output: &str| with(&format!("tasks:\n  {SETTINGS}\noutputs: {{login: {output}}}"), "");
    for (output, value, is_secret) in [
        ("{user: me, pin: {$secret: 012345}}", json!({"user": "me", "pin": "012345"}), true),
        ("[a, {$secret: hunter2}]", json!(["a", "hunter2"]), true),
        ("{$ref: a, $env: b}", json!({"$ref": "a", "$env": "b"}), false),
    ] {
        let expected = json!({"login": {"value": value, "is_secret": is_secret}});
        assert_eq!(json!(project(output).component().outputs), expected, "{output}");
    }
    for (output, complaint) in [
        ("{$secret: hunter2,hunter3}", "`$secret` has another key beside it"),
        ("{a: {$env: b, $secrets: hunter2}}", "unknown reference `$secrets`"),
        ("{$secret:hunter2}", "run together"),
    ] {
        assert!(!project(output).refuses(complaint).contains("hunter"), "{output}");
    }
}

#[test]
fn an_inventory_adds_tasks_and_outputs_to_any_source() {
    let entry = "tasks: {source: {needs: old}, old: {absent: {apiVersion: v1, kind: Pod, name: a}}, \
                 more: {needs: source, apply: more.yaml}}\n    outputs: {a: '{{ cluster.platform }}'}";
    let project =
        Project::new().file("c/a.yaml", &thing("")).file("more.yaml", &thing("").replace("name: a", "name: b"));
    let component = project.entry(entry).component();
    assert_eq!(outline(&component), ["apply < old", "old", "more < apply"]);
    assert_eq!((component.objects().count(), &component.outputs["a"].value), (2, &json!("kubernetes")));
}

#[test]
fn openshift_has_a_domain_and_a_version() {
    let object = |kind: &str, name: &str| {
        let (spec, status) = (json!({"domain": "apps.example"}), json!({"desired": {"version": "4.21.0"}}));
        json!({"apiVersion": "config.openshift.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec, "status": status})
    };
    let spec = "{{ [cluster.apps_domain | default('none'), cluster.openshift_version | default('none')] }}";
    let project = || with("tasks: {a: {apply: a.yaml.j2}}", spec);
    let on_openshift = |live| Project { platform: Platform::OpenShift4, live, ..project() };
    assert_eq!(project().objects()[0]["spec"], json!(["none", "none"]));
    let whole = on_openshift(Some(vec![object("Ingress", "cluster"), object("ClusterVersion", "version")]));
    assert_eq!(whole.objects()[0]["spec"], json!(["apps.example", "4.21.0"]));
    assert!(outline(&on_openshift(None).component())[0].starts_with("a ? c/cluster.apps_domain"));
    on_openshift(Some(Vec::new())).refuses("cannot read cluster.apps_domain from Ingress/cluster");
}

#[test]
fn a_slip_about_a_value_gets_its_line() {
    let secret = "vars: {password: {secret: true, default: ''}}\n";
    for (task, expected) in [
        ("t: {apply: '{{ tasks.setings.object }}'}", ":4: c: task `t`: `tasks.setings` is undefined…`tasks.settings`?"),
        ("t: {read: {apiVersion: v1, kind: Pod, name: '{{ tasks.t.object }}'}}", "in a cycle: t -> t"),
        ("t: {read: {apiVersion: v1, kind: Pod, name: a, selector: b}}", ":4: c: task `t`: it takes either a name"),
        ("t: {read: {apiVersion: v1, kind: Pod, name: a, until: objects}}", ":4: c: task `t`…unknown name `objects`"),
        ("t: {read: {apiVersion: v1, kind: Pod, selector: {a: 'b,c'}}}", "`a: b,c` cannot be a label"),
        ("t: {run: {command: 'ls -l'}}", ":4: c: task `t`: a command is a list of words"),
        ("t: {run: {command: [a, '-p{{ password }}']}}", ":4: c: task `t`: its `command` holds a secret"),
        ("t: {run: {command: [a, '{{ password | upper }}']}}", "task `t`: its `command` holds a secret"),
        ("t: {exec: {command: [a]}}", "`exec` takes either `pod` or a `selector`"),
        ("t: {wait: {http: {url: 'ftp://a'}}}", "`url` is not a URL"),
        ("t: {wait: {http: {url: 'http://a', status: ok}}}", "`ok` is not an HTTP status"),
        ("t: {wait: {http: {url: 'http://a', until: object.a}}}", "unknown name `object`"),
        ("t: {wait: {http: {service: {name: a, path: /../../secrets}}}}", "is not a path such as /healthz"),
        ("t: {wait: {http: {service: {name: a}, headers: {Authorization: b}}}}", "keeps the header"),
        ("t: {wait: {crd: a.b, fail_when: 'objet.a'}}", "did you mean `object`?"),
    ] {
        let project = with(&format!("{secret}tasks:\n  {SETTINGS}\n  {task}"), "").entry("vars: {password: hunter-22}");
        assert!(!project.refuses(expected).contains("hunter-22"));
    }
    two("{$output: c.urls}")
        .refuses("inventory.yaml:3: d: the outputs of c: unknown output `urls` | did you mean `url`?");
    two("[{$generate: {}}]").refuses("a `$generate` needs a `name`");
    two("{$output: e.url}").refuses("inventory.yaml:3: d: unknown component `e`");
    two("{$generate: {alphabet: a-z}}").refuses("inventory.yaml:3: d: `alphabet` is two or more characters");
    let beside_a_late_one = two("[{$output: c.url}, {$file: gone}]");
    Project { live: Some(Vec::new()), ..beside_a_late_one }.refuses("inventory.yaml:3: d: …gone");
}

#[test]
fn a_quoted_value_is_one_word_to_a_shell() {
    let spec = &with("tasks: {a: {apply: a.yaml.j2}}", r#"{{ ['a.b', '', "c'; d"] | map('quote') | list }}"#).objects()
        [0]["spec"];
    assert_eq!(*spec, json!(["a.b", "''", r#"'c'"'"'; d'"#]));
}

#[test]
fn an_expression_takes_values_only_if_it_is_none_without_them() {
    let wait = "tasks: {t: {wait: {crd: a.b, until: \"object.a == {{ 'x' | to_json }}\"}}}";
    assert_eq!(
        json!(with(wait, "").component().tasks[0].intents)[0]["wait"]["until"]["expression"],
        "object.a == \"x\""
    );
}

#[test]
fn a_map_with_a_secret_in_it_makes_an_output_secret_and_still_serves_a_command() {
    let definition = "vars: {db: {type: map}}
tasks: {t: {run: {command: [ping, '{{ db.host }}']}}}
outputs: {part: '{{ db.password[:4] }}'}";
    let component = with(definition, "").entry("vars: {db: {host: h, password: {$secret: hunter-22}}}").component();
    assert!(component.outputs["part"].is_secret);
}

#[test]
fn a_read_follows_the_deferred_task_that_has_written_its_object() {
    use crate::plan::{Declarations, Layout, Part};

    let writer = format!("tasks:\n  {SETTINGS}\n  a: {{apply: a.yaml.j2}}");
    let project = with(&writer, "{{ tasks.settings.object.data.domain }}")
        .file("d/component.yaml", "tasks: {thing: {read: {apiVersion: example.com/v1, kind: Thing, name: a}}}")
        .file("inventory.yaml", "components: {c: {source: c}, d: {source: d}}");
    let recorded = project.render().target;
    let target = Goal::install(Project { live: Some(Vec::new()), ..project }.render().target, &recorded, &[]).target;
    let layout = Layout::new(target.components.iter(), &Declarations::of(&target).unwrap(), &Default::default());
    let follows = layout.graph().follows(|node| matches!(layout.nodes[node].part, Part::Deferred { .. }));
    let mut reads =
        layout.nodes.iter().zip(follows).filter(|(node, _)| matches!(node.part, Part::Read { task: "thing", .. }));
    assert!(reads.next().unwrap().1);
}
