//! What users write, good and bad, through `fitout render`.

use crate::support::{Output, Project};

const RENDER: &str = "render --platform kubernetes";

const INVENTORY: &str = "\
components:
  shop:
    source: my shop
    namespace: shop
    vars:
      code: 004
      open: yes
";

const DEFINITION: &str = "\
vars:
  code: {type: string}
  open: {type: bool}
  password: {type: string, secret: true, default: unset}
tasks:
  all: {apply: [plain.yaml, settings.yaml.j2]}
";

const PLAIN: &str = "\
apiVersion: v1
kind: ConfigMap
metadata:
  name: plain
data:
  script: |
    one
    two
";

const SETTINGS: &str = "\
{% set state = 'open' if open else 'shut' %}
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  code: {{ code }}
  text: |
    {{ state }}
    with {{ password }}
";

fn shop_saved_as(save: impl Fn(&str) -> String) -> Project {
    let project = Project::new();
    project.write("inventory.yaml", save(INVENTORY)).write("my shop/component.yaml", save(DEFINITION));
    project.write("my shop/plain.yaml", save(PLAIN)).write("my shop/settings.yaml.j2", save(SETTINGS));
    project
}

fn shop() -> Project {
    shop_saved_as(str::to_owned)
}

#[track_caller]
fn refused(project: &Project, flags: &str) -> Output {
    let output = project.run(&format!("{RENDER} {flags}")).exits(2);
    assert_eq!(output.stdout, "");
    output
}

#[test]
fn files_as_people_save_them_give_the_clean_result() {
    let clean = shop().run(RENDER).succeeds().says("004").says("open\n").stdout;
    let ways: [fn(&str) -> String; 5] = [
        |text| format!("\u{feff}{text}"),
        |text| text.replace('\n', "\r\n"),
        |text| format!("---\n# nothing\n---\n{text}...\n---\n"),
        |text| format!("%YAML 1.1\n---\n{text}\n\n# the end"),
        |text| text.replace("yes", "True"),
    ];
    for save in ways {
        assert_eq!(shop_saved_as(save).run(RENDER).succeeds().stdout, clean, "{:?}", save("text\n"));
    }
}

#[test]
fn bad_input_gets_its_place_and_the_nearest_name() {
    for (file, text, place, advice) in [
        ("inventory.yaml", INVENTORY.replace("namespace", "namespce"), "inventory.yaml:4", "`namespace`?"),
        ("inventory.yaml", INVENTORY.replace("open", "opne"), "inventory.yaml:7", "`open`?"),
        ("inventory.yaml", INVENTORY.replace("yes", "ja"), "inventory.yaml:7", "true or false"),
        ("inventory.yaml", INVENTORY.replace("my shop", "my shpo"), "inventory.yaml:3", "`my shop`?"),
        ("inventory.yaml", INVENTORY.replace("      open", "\topen"), "inventory.yaml:", "tab"),
        ("inventory.yaml", format!("{INVENTORY}    needs: [shop]"), "inventory.yaml:8", "shop -> shop"),
        ("my shop/component.yaml", DEFINITION.replace("apply", "aply"), "my shop/component.yaml:6", "`apply`?"),
        ("my shop/settings.yaml.j2", SETTINGS.replace("{{ code", "{{ cod"), "settings.yaml.j2:7", "`code`?"),
        ("my shop/plain.yaml", PLAIN.repeat(2).replacen("plain", "first", 1), "plain.yaml:11", "`---`"),
    ] {
        let project = shop();
        project.write(file, text);
        refused(&project, "").says(place).says(advice);
    }
    let project = shop();
    refused(&project, "-t shpo").says("`shop`?");
    refused(&project, "-e shop.cod=1").says("`code`?");
    refused(&project, "-i gone.yaml").says("gone.yaml");
    project.write_bytes("my shop/plain.yaml", b"a: 1\nb: caf\xe9\n");
    refused(&project, "").says("plain.yaml:2").says("UTF-8");
    refused(&Project::new(), "").says("fitout init");
}

fn one_file(name: &str, text: impl AsRef<[u8]>) -> Project {
    let project = Project::new();
    project.write("inventory.yaml", format!("components: {{a: {{source: {name}}}}}")).write_bytes(name, text);
    project
}

#[test]
fn each_limit_is_refused_by_name() {
    let nested = |depth: usize| {
        let spec = "{a: ".repeat(depth - 1) + "bottom" + &"}".repeat(depth - 1);
        one_file("a.yaml", format!("{{apiVersion: x.io/v1, kind: A, metadata: {{name: a}}, spec: {spec}}}"))
    };
    nested(200).run(RENDER).succeeds().says("bottom");
    refused(&nested(201), "").says("limit of 200 levels");

    let huge = one_file("a.yaml", "");
    std::fs::File::create(huge.path("a.yaml")).unwrap().set_len((64 << 20) + 1).unwrap();
    refused(&huge, "").says("limit of 64 MiB");

    let many = Project::new();
    let half = format!("{{kind: List, items: [{}]}}", "{}, ".repeat(25_001));
    many.write("inventory.yaml", "components: {a: {source: a}}").write("a/1.yaml", &half).write("a/2.yaml", &half);
    refused(&many, "").says("limit of 50,000 objects");

    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
    let aliases = format!("a0: &a0 x\n{}", (1..12).map(level).collect::<String>());
    refused(&one_file("a.yaml", aliases), "").says("aliases expand past their limit");

    let doubling = "{% set n = namespace(x='x') %}{% for a in range(99) %}{% set n.x = n.x ~ n.x %}{% endfor %}";
    refused(&one_file("a.j2", doubling), "").says("a.j2:1").says("limit for one template");
    refused(&one_file("a.j2", "a: {{ '{:>3000000000}'.format('a') }}"), "").says("a.j2:1").says("64 MiB in one value");

    let copied = Project::new();
    let object = |n| format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a{n}}}}}\n");
    copied.write("a.yaml", (0..4000).map(object).collect::<String>());
    let text = "x".repeat(900 << 10);
    for change in [format!("patch: {{data: {{a: {text}}}}}"), format!("annotations: {{a: {text}}}")] {
        let overrides = format!("[{{match: {{kind: ConfigMap}}, {change}}}]");
        copied.write("inventory.yaml", format!("components: {{a: {{source: a.yaml, overrides: {overrides}}}}}"));
        refused(&copied, "").says("inventory.yaml:1").says("limit of 1 GiB");
    }
}

#[test]
fn a_secret_from_the_environment_is_masked_unless_asked_for() {
    let project = shop().env("SHOP_PASSWORD", "correct-horse");
    project.write("inventory.yaml", format!("{INVENTORY}      password: {{$env: SHOP_PASSWORD}}"));
    project.run(RENDER).succeeds().never_says("correct-horse");
    project.run(&format!("{RENDER} --show-secrets")).succeeds().says("with correct-horse");
}

#[test]
fn sops_decrypts_a_value_or_a_whole_file() {
    let project = shop();
    project.run_tool("age-keygen", &["-o", "key.txt"]).succeeds();
    let recipient = project.run_tool("age-keygen", &["-y", "key.txt"]).succeeds().stdout;
    project.write("s.yaml", "db: {password: 'correct: horse'}\n").write("s.txt", "battery-staple");
    for file in ["s.yaml", "s.txt"] {
        project.run_tool("sops", &["--encrypt", "--age", recipient.trim(), "--in-place", file]).succeeds();
    }
    let set = |project: &Project, code: &str| {
        project.write("inventory.yaml", INVENTORY.replace("004", code));
    };
    set(&project, "{$sops: s.yaml, key: db.password}");
    refused(&project, "").says("inventory.yaml:6").says("`sops` is not on PATH");
    let project = project.with_tool("sops");
    refused(&project, "").says("cannot decrypt s.yaml").says("SOPS_AGE_KEY_FILE");

    let project = project.env("SOPS_AGE_KEY_FILE", "key.txt");
    for (reference, secret) in
        [("{$sops: s.yaml, key: db.password}", "correct: horse"), ("{$sops: s.txt}", "battery-staple")]
    {
        set(&project, reference);
        project.run(RENDER).succeeds().never_says(secret);
        project.run(&format!("{RENDER} --show-secrets")).succeeds().says(secret);
    }
    set(&project, "{$sops: s.yaml, key: db.pasword}");
    refused(&project, "").says("`password`?").never_says("horse");
    assert_eq!(std::fs::read_dir(project.temp_dir()).unwrap().count(), 0);
}

#[test]
fn editors_get_schemas_and_shells_get_completions() {
    let project = Project::new();
    for (command, key) in [("schema", "components"), ("schema component", "tasks")] {
        let schema: serde_json::Value = serde_json::from_str(&project.run(command).succeeds().stdout).unwrap();
        assert!(schema["properties"][key].is_object(), "{command}");
    }
    for shell in ["bash", "zsh", "fish"] {
        project.run(&format!("completions {shell}")).succeeds().says("uninstall").says("skip-tags");
    }
}
