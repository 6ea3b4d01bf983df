use std::collections::BTreeSet;

use super::*;

/// `c` has these variables, and shows the one called `v` as an object's `spec`.
fn with(vars: &str) -> Project {
    Project::new()
        .file("c/component.yaml", &format!("tasks: {{t: {{apply: a.j2}}}}\nvars:\n  {vars}\n"))
        .file("c/a.j2", &thing("spec: {{ v }}"))
}

fn typed(kind: &str) -> Project {
    with(&format!("v: {{type: {kind}, default: null, ansible: [old_v, older_v]}}"))
}

#[track_caller]
fn value(project: Project) -> Value {
    project.objects()[0]["spec"].clone()
}

#[test]
fn a_value_is_read_by_its_type_in_a_file_and_in_a_flag() {
    let table = [
        ("string", json!({"yes": "yes", "004": "004", "1.10": "1.10", "True": "True", "1e3": "1e3", "null": null})),
        ("bool", json!({"True": true, "yes": true, "'no'": false, "0": false})),
        ("int", json!({"010": 10, "'7'": 7, "-1": -1, "0o644": 420})),
        ("duration", json!({"30": "30s", "1m30s": "1m30s"})),
        ("list", json!({"[1, a]": [1, "a"]})),
        ("map", json!({"{a: yes, $ref: x}": {"a": true, "$ref": "x"}})),
        ("labels", json!({"{a: yes, b: 1.10, c: True}": {"a": "yes", "b": "1.10", "c": "true"}, "a=b": {"a": "b"}})),
    ];
    for (kind, cases) in table {
        for (text, expected) in cases.as_object().unwrap() {
            assert_eq!(&value(typed(kind).entry(&format!("vars: {{v: {text}}}"))), expected, "{kind} {text}");
            assert_eq!(&value(typed(kind).extra(&format!("c.v={text}"))), expected, "-e {kind} {text}");
        }
    }
    for (text, expected) in
        [("1.10", json!("1.10")), ("0123", json!("0123")), ("1e5", json!("1e5")), ("1.5", json!(1.5))]
    {
        assert_eq!(value(typed("map").extra(&format!("c.v.tag={text}")))["tag"], expected);
    }
    for text in ["a: b", "one\ntwo\n", "", "[x", "'q'", "a=b", "{{ go }}", "~", " # x"] {
        assert_eq!(value(typed("string").extra(&format!("c.v={text}"))), text);
    }
}

#[test]
fn a_wrong_value_is_placed_and_not_quoted() {
    for (kind, text, expected) in [
        ("bool", "hunter2", "expected true or false, found text"),
        ("int", "1.5", "expected a whole number"),
        ("duration", "hunter2", "expected a duration"),
        ("string", "{a: hunter2}", "expected text, found a map"),
        ("map", "[hunter2]", "expected a map, found a list"),
        ("path", "inventory.yml", "there is no file or folder inventory.yml | did you mean `inventory.yaml`?"),
        ("string", "{$secrets: hunter2}", "unknown reference `$secrets` | did you mean `$secret`?"),
        ("string", "{$secret: ''}", "the secret is empty"),
        ("string", "{$file: nope}", "nope: cannot read it"),
        ("string", "{$env: FITOUT_NEVER_SET}", "the environment variable `FITOUT_NEVER_SET` is not set"),
        ("string", "{$sops: a, kye: b}", "beside `$sops`: unknown key `kye`"),
        ("string, choices: [a]", "{$secret: hunter2}", "unknown choice `(secret)`"),
        ("list, choices: [small]", "[small, smal]", "unknown choice `smal` | did you mean `small`?"),
    ] {
        let project = typed(kind).entry(&format!("vars: {{v: {text}}}"));
        assert!(!project.refuses(&format!("inventory.yaml:4: c: the variable `v`: {expected}")).contains("hunter2"));
    }
    with("v: {}").refuses("inventory.yaml:2: c: the variable `v` is required…-e c.v=");
    with("value: {}").entry("vars: {valeu: 1}").refuses("inventory.yaml:4: c: unknown variable `valeu`…`value`?");
    with("v: {}").extra("d.v=1").refuses("-e: unknown component `d`");
    typed("int").extra("v=1").refuses("unknown variable `v`…-e COMPONENT.v=VALUE");
    typed("int").extra("c.v").refuses("has no `=`");
}

#[test]
fn layers_merge_maps_deeply_and_lists_whole() {
    let base = || with("v: {type: map, default: {d: 1}}").entry("vars: {v: {a: {x: 1}, l: [1, 2], gone: 1}}");
    let layer = |vars: &str| base().layer("prod.yaml", &format!("components:\n  c:\n    vars: {vars}"));
    let merged = layer("{v: {a: {y: 2}, l: [3], gone: null}}").extra("c.v.a.z\\.io=3").extra("c.v={b: 4}");
    assert_eq!(value(merged), json!({"a": {"x": 1, "y": 2, "z.io": 3}, "l": [3], "b": 4}));
    assert_eq!(value(layer("{v: null}")), json!({"d": 1}));
    assert_eq!(value(layer("{v: {$secret: {s: x}}}")), json!({"s": "x"}));
    for silent in ["", "components:", "components: {c: }", "components: {c: {vars: }}"] {
        assert_eq!(value(base().layer("prod.yaml", silent))["gone"], 1, "{silent}");
    }
    for file in ["c: {v: {gone: 2}}", "c.v.gone: 2"] {
        assert_eq!(value(base().file("e.yaml", file).extra("@DIR/e.yaml"))["gone"], 2);
    }
}

#[test]
fn a_path_is_relative_to_the_file_that_holds_it() {
    let layer = |text| format!("components: {{c: {{vars: {{v: {text}}}}}}}");
    let text = typed("string").file("prod/x.txt", "a {{ b }}\r\n").layer("prod/i.yaml", &layer("{$file: x.txt}"));
    assert_eq!(value(text), "a {{ b }}\r\n");
    let path = typed("path").file("prod/x.txt", "").layer("prod/i.yaml", &layer("./x.txt"));
    let expected = path.root.path().join("prod/x.txt");
    assert_eq!(value(path), expected.to_str().unwrap());
}

#[test]
fn defaults_use_each_other_in_any_order() {
    let vars = "v: {type: map, default: {n: '{{ n }}', '{{ k }}': 'on {{ cluster.version }}', m: '{{ minor }}'}}
  n: {type: int, default: '{{ k | length }}'}
  k: {default: \"{{ ansible.nothing | default('key') }}\"}
let: {minor: '{{ cluster.version.minor }}', unused: '{{ nope }}'}";
    assert_eq!(value(with(vars)), json!({"n": 3, "key": "on 1.34", "m": 34}));
    assert_eq!(value(with(vars).extra("c.k=ab"))["ab"], "on 1.34");
    with("v: {default: '{{ a }}'}\n  a: {default: 'x{{ v }}'}").refuses("component.yaml:3…cycle: v -> a -> v");
    with("v: {default: 1}\n  a: {type: int, default: x}").refuses("component.yaml:4…default of `a`: expected a whole");
    let chain = |n| (0..n).map(|i| format!("a{i}: {{default: 'x{{{{ a{} }}}}'}}\n  ", i + 1)).collect::<String>();
    let chained = |n| with(&format!("v: {{default: '{{{{ a0 }}}}'}}\n  {}a{n}: {{default: ''}}", chain(n)));
    assert_eq!(value(chained(18)), "x".repeat(18));
    chained(500).refuses("deeper than the limit");
}

#[test]
fn only_what_the_user_gave_is_secret() {
    let project = with("v: {secret: true, default: public}\n  m: {type: map, default: {}}");
    assert!(project.component().secrets.is_empty());
    let project = project.entry("vars: {v: 007, m: {a: {$secret: inner}, b: open}}");
    assert_eq!(project.component().secrets, BTreeSet::from(["007".to_owned(), "inner".to_owned()]));
    project.extra("c.v=").refuses("the secret is empty");
}

#[test]
fn a_secret_that_looks_like_a_number_keeps_its_spelling() {
    let project = typed("map").entry("vars: {v: {pin: {$secret: 012345}, db: {$secret: {key: 1e5, port: 5432}}}}");
    assert_eq!(value(project), json!({"pin": "012345", "db": {"key": "1e5", "port": 5432}}));
}

#[test]
fn all_failed_checks_are_reported() {
    let checks = "v: {type: int}
checks:
  - {that: v > 0, message: 'v is {{ v }}'}
  - {when: v > 0, that: false, message: never}
  - {that: v is even, message: v must be even}
notes: [{when: v == 0, message: no}, {message: 'v is {{ v }}'}]";
    with(checks).extra("c.v=-1").refuses("2 checks failed:\n- v is -1\n- v must be even |");
    assert_eq!(with(&checks.replace("false", "true")).extra("c.v=2").component().notes, ["v is 2"]);
}

fn ansible(project: Project, vars: &str) -> Project {
    let off = "openshift_cluster_monitoring_operator_install=false";
    project.layer("hosts", &format!("[all:vars]\n{vars}\n{off}\n[masters]\nm1\n"))
}

#[test]
fn ansible_values_are_coerced_and_lose_to_native_ones() {
    for (kind, vars, expected) in [
        ("bool", "old_v=yes", json!(true)),
        ("int", "old_v=\nolder_v='3'", json!(3)),
        ("string", "old_v=True\nolder_v=x", json!("true")),
        ("labels", "old_v={'a': True}", json!({"a": "true"})),
        ("map", "old_v={\"a\": true}", json!({"a": true})),
        ("map", "old_v=a=b,c=d", json!({"a": "b", "c": "d"})),
        ("list", "old_v=a, b", json!(["a", "b"])),
    ] {
        assert_eq!(value(ansible(typed(kind), vars)), expected, "{vars}");
    }
    ansible(typed("bool"), "old_v=ture").refuses("hosts:2: c: the variable `old_v`: expected true or false");
    let both = || ansible(typed("int"), "old_v=1").entry("vars: {v: 2}");
    assert_eq!(value(both()), 2);
    assert_eq!(value(both().extra("old_v=3")), 3);
    assert_eq!(value(typed("int").extra("old_v=4")), 4);
    for flag in ["c.v=5", "@DIR/more.yaml"] {
        assert_eq!(value(both().file("more.yaml", "c.v: 5").extra(flag).extra("old_v=3")), 5);
    }
    both()
        .file("more.yaml", "c.v: 5\nc.v: 6")
        .extra("@DIR/more.yaml")
        .refuses("more.yaml:2: the key `c.v` is already set");
}

#[test]
fn ansible_enables_built_ins_and_strays_get_a_warning() {
    let project = |vars| ansible(typed("int"), vars);
    let vars = "openshift_descheduler_install=true\nopenshift_descheduler_cronjob_shedule=x\nunrelated=1";
    let selection = project(vars).load().unwrap();
    assert_eq!([selection.declared, selection.disabled], [["c", "descheduler"], ["monitoring", "poolboy"]]);
    let [warning] = selection.warnings.as_slice() else { panic!("{:?}", selection.warnings) };
    assert!(warning.contains("hosts:3") && warning.ends_with("`openshift_descheduler_cronjob_schedule`?"), "{warning}");
    project("openshift_descheduler_install=ture").refuses("hosts:2: openshift_descheduler_install: `bool` takes");
    let listed = project("").layer("more.yaml", "components: {poolboy: , monitoring: }");
    assert_eq!(listed.load().unwrap().declared, ["c", "poolboy"]);
}
