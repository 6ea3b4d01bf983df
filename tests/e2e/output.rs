//! What reaches the reader, and that the reader cannot harm a run.

use std::collections::BTreeSet;
use std::io::{self, PipeWriter};
use std::process::{Child, Stdio};

use crate::support::{Project, eventually, kubernetes};

const INVENTORY: &str = "components: {shop: {source: shop.yaml, namespace: @NS@}}";

/// A component of ConfigMaps, in a namespace that does not exist yet.
fn shop(objects: usize) -> Project {
    let project = Project::on(kubernetes());
    let object =
        |index| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c{index}, labels: {{ours: x}}}}}}");
    project.write("inventory.yaml", INVENTORY);
    project.write("shop.yaml", (0..objects).map(object).collect::<Vec<_>>().join("\n---\n"));
    project
}

fn installed(project: &Project) -> usize {
    kubernetes().list(&project.expand("/api/v1/namespaces/@NS@/configmaps?labelSelector=ours")).len()
}

/// Starts fitout with both its streams going into one pipe.
fn spawn_into(project: &Project, arguments: &str, pipe: PipeWriter) -> Child {
    let arguments = project.expand(&format!("{arguments} --name @ID@ --record-namespace @ID@-record"));
    let mut command = project.command(env!("CARGO_BIN_EXE_fitout"));
    command.args(arguments.split(' ')).stdin(Stdio::null());
    command.stdout(pipe.try_clone().unwrap()).stderr(pipe).spawn().unwrap()
}

#[test]
fn a_closed_pipe_abandons_no_run() {
    for arguments in ["install", "install --json"] {
        let project = shop(20);
        for arguments in ["render", "plan", arguments, "history"] {
            let (reader, writer) = io::pipe().unwrap();
            drop(reader);
            assert_eq!(spawn_into(&project, arguments, writer).wait().unwrap().code(), Some(0), "{arguments}");
        }
        assert_eq!(installed(&project), 20);
        assert_eq!(project.run("history --json").events_of("revision")[0]["state"], "succeeded");
    }
}

#[test]
fn a_stuck_reader_holds_up_no_run_and_misses_nothing() {
    let project = shop(300);
    let (reader, writer) = io::pipe().unwrap();
    let mut child = spawn_into(&project, "install --json", writer);
    eventually("the run is recorded as done", || {
        project.run("history --json").events_of("revision").iter().any(|revision| revision["state"] == "succeeded")
    });
    assert_eq!(installed(&project), 300);
    assert!(child.try_wait().unwrap().is_none(), "the output did not fill the pipe");

    let output = io::read_to_string(reader).unwrap();
    assert_eq!(output.matches(r#""outcome":"created""#).count(), 301);
    assert!(output.lines().last().unwrap().starts_with(r#"{"event":"summary""#));
    assert!(child.wait().unwrap().success());
}

#[test]
fn results_go_to_stdout_and_progress_to_stderr() {
    let project = shop(1);
    let created = project.expand("ConfigMap/@NS@/c0");
    let plan = project.run("plan").succeeds();
    assert!(
        plan.stdout.contains(&format!("\n+ create {created}")) && plan.stdout.contains("Plan: 2 to create"),
        "{plan}"
    );

    let first = project.run("install").succeeds();
    assert!(first.stderr.starts_with("Cluster "), "{first}");
    assert!(first.stderr.contains(&format!("shop: created {created}\n")), "{first}");
    assert!(first.stdout.ends_with(": 2 created (revision 1).\n"), "{first}");

    let second = project.run("install").succeeds().never_says(&created);
    assert!(second.stdout.starts_with("No changes"), "{second}");
}

#[test]
fn control_characters_never_reach_the_reader_raw() {
    let project = shop(1);
    let manifest =
        |text| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c0}}, data: {{motd: \"{text}\"}}}}");
    project.write("shop.yaml", manifest(r"file \e]0;title\a \u009b2J \u202e"));
    project.run("install").succeeds();
    let drift = serde_json::json!({"data": {"motd": "cluster \u{1b}[2J\r\n\u{85}\u{2066}\u{7f}\n"}});
    kubernetes().merge_patch(&project.expand("/api/v1/namespaces/@NS@/configmaps/c0"), drift.clone());
    project.write("bad.yaml", r#"components: {"shop\e[2J\u202e": {}}"#);

    for (arguments, code, shown) in [
        ("plan", 0, r"cluster \u001b[2J\r"),
        ("plan --json", 0, r"\u009b2J \u202e"),
        ("render", 0, "2J"),
        ("plan -i bad.yaml", 2, "[2J"),
        ("plan -i bad.yaml --json", 2, "[2J"),
    ] {
        let output = project.run(arguments).exits(code).says(shown);
        let is_raw = |character: char| {
            (character.is_control() && character != '\n') || matches!(character, '\u{202e}' | '\u{2066}')
        };
        assert!(!output.stdout.contains(is_raw) && !output.stderr.contains(is_raw), "{:?}", output.to_string());
    }

    // Escaping must not change what a program reads back.
    let changes = project.run("plan --json").events_of("change");
    assert_eq!(changes[0]["fields"][0]["before"], drift["data"]["motd"]);
    project.write("shop.yaml", project.run("render").stdout);
    assert_eq!(project.run("plan --json").events_of("change")[0]["fields"], changes[0]["fields"]);
}

#[test]
fn characters_that_yaml_treats_specially_are_stored_as_written() {
    let project = shop(1);
    let text = r"a\u007f b\u0085 c\u2028 d\ufeff e\uffff";
    project.write(
        "shop.yaml",
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c0}}, data: {{a: \"{text}\"}}}}"),
    );
    project.run("install").succeeds();
    let stored = kubernetes().get(&project.expand("/api/v1/namespaces/@NS@/configmaps/c0"));
    assert_eq!(stored["data"]["a"], "a\u{7f} b\u{85} c\u{2028} d\u{feff} e\u{ffff}");
}

#[test]
fn the_report_escapes_text_and_holds_no_secret() {
    let project = shop(0);
    // The server quotes the labels that it rejects, secret and all.
    project.write(
        "shop.yaml",
        "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: hunter2-marker}}\n---\n\
         {apiVersion: v1, kind: ConfigMap, metadata: {name: bad, labels: {a: '!hunter2-marker', b: '<script>'}}}",
    );
    project.run("install --report run.html").exits(1).never_says("hunter2-marker");
    let page = project.read("run.html");
    for wanted in ["Failures", "login", "&lt;script&gt;", r#"class="write failed"#, r#"class="write created"#] {
        assert!(page.contains(wanted), "no {wanted} in {page}");
    }
    for unwanted in ["hunter2-marker", "aHVudGVyMi1tYXJrZXI", "<script", "src=", "href=", "url("] {
        assert!(!page.contains(unwanted), "{unwanted} in {page}");
    }
}

#[test]
fn a_secret_in_a_name_is_masked_in_render_and_in_every_graph() {
    let project = Project::new();
    project.write("inventory.yaml", r#"components: {shop: {source: ., vars: {team: {$secret: 'hunter2+"marker'}}}}"#);
    project.write(
        "component.yaml",
        "{vars: {team: {type: string}}, tasks: {a: {apply: role.yaml.j2}, b: {patch: edit.yaml.j2}}}",
    );
    project.write("edit.yaml.j2", "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata:\n  name: of-{{ team }}\n  labels: {a: b}\n");
    project.write(
        "role.yaml.j2",
        "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata:\n  name: {{ team }}\n",
    );
    project.run("render --platform kubernetes").succeeds().says("merges this into").never_says("hunter2");
    for format in ["text", "dot", "mermaid"] {
        let graph = project.run(&format!("graph --platform kubernetes --format {format}"));
        graph.succeeds().says("apply ClusterRole/").never_says("hunter2");
    }
}

#[test]
fn json_is_one_documented_event_a_line_and_ends_with_the_summary() {
    let manual = include_str!("../../docs/ci-and-json.md");
    let project = shop(2);
    let mut seen = BTreeSet::new();
    for (arguments, code, result) in [
        ("plan --check", 3, "differs"),
        ("install", 0, "done"),
        ("status --check", 0, "done"),
        ("history", 0, "done"),
        ("render", 0, "done"),
        ("install -t nothing", 2, "bad_input"),
        ("uninstall --yes", 0, "done"),
    ] {
        let output = project.run(&format!("{arguments} --json")).exits(code);
        assert_eq!((output.stderr.as_str(), output.events_of("summary").len()), ("", 1), "{output}");
        assert_eq!(output.summary()["result"], result, "{output}");
        for event in output.events() {
            let kind = event["event"].as_str().unwrap();
            let row = manual.lines().find(|line| line.starts_with(&format!("| `{kind}` |"))).expect(kind);
            let fields = row.split('|').nth(2).unwrap().replace("a step", "`id`, `component`, `action`, `object`");
            let documented: Vec<_> = fields.split(',').map(str::trim).collect();
            for name in event.as_object().unwrap().keys().filter(|name| *name != "event") {
                assert!(fields.contains(&format!("`{name}`")), "{name} of {event} is not in the manual");
            }
            for name in documented.iter().filter(|name| !name.ends_with('?')) {
                assert!(event.get(name.trim_matches('`')).is_some(), "{event} lacks {name}");
            }
            seen.insert(kind.to_owned());
        }
    }
    for kind in ["cluster", "change", "plan", "started", "finished", "component", "revision", "output", "error"] {
        assert!(seen.contains(kind), "no {kind} event among {seen:?}");
    }
}
