//! What the program does as a process: its log, output that cannot be written, and a terminal that hangs up.

use std::fs::File;
use std::process::Stdio;

use crate::faults::{deployment, release_pods, shop};
use crate::support::{Output, Project, Running, kubernetes};

const LOGIN: &str = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: hunter2-marker}}";

#[test]
fn verbose_logs_decisions_and_then_requests_on_stderr() {
    let project = Project::on(kubernetes());
    let role = r#"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "@ID@-hunter2-marker\u202e"}}"#;
    shop(&project, &format!("{LOGIN}\n---\n{role}"));
    let decision = project.expand("debug [sandbox, run 1] shop: Secret/@NS@/login: Create\n");
    project.run("plan").succeeds().never_says("debug [");
    project.run("plan -v").succeeds().says(&decision).never_says("trace [");

    let output = project.run("install -vv --json").succeeds().says(&decision);
    assert_eq!(output.count("created"), 3);
    let write = project.expand("trace [sandbox, run 1] PATCH /api/v1/namespaces/@NS@/secrets/login?");
    assert!(output.stderr.contains(&write) && output.stderr.contains(r"-(secret)\u202e?"), "{output}");
    let is_ours = |line: &str| line.starts_with("debug [sandbox") || line.starts_with("trace [sandbox");
    assert!(output.stderr.lines().all(is_ours), "{output}");
    output
        .never_says("hunter2")
        .never_says("aHVudGVyMi")
        .never_says(kubernetes().sandbox().token())
        .never_says("\u{202e}");
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_cannot_be_written_is_an_error_but_abandons_no_run() {
    let project = Project::on(kubernetes());
    shop(&project, &(LOGIN.to_owned() + "\n" + &deployment("web", false)));
    project.write(
        "inventory.yaml",
        format!("name: @ID@\nrecord_namespace: @ID@-record\n{}", project.read("inventory.yaml")),
    );
    let commands = "render, render --json, images, graph, components, components --json, init -i new.yaml, schema, \
                    completions bash, --help, --version, plan --check, install, status, history --json";
    for command in commands.split(", ") {
        let mut fitout = project.command(env!("CARGO_BIN_EXE_fitout"));
        fitout.args(command.split(' ')).stdin(Stdio::null()).stdout(File::create("/dev/full").unwrap());
        let ended = fitout.output().unwrap();
        let stderr = String::from_utf8_lossy(&ended.stderr).into_owned();
        let output = Output { command: command.into(), code: ended.status.code(), stdout: String::new(), stderr };
        output.exits(1).says("cannot write the output: No space left on device");
    }
    assert_eq!(project.run("history --json").events_of("revision")[0]["state"], "succeeded");
}

#[test]
fn under_nohup_a_hangup_stops_nothing() {
    let project = Project::on(kubernetes());
    shop(&project, &deployment("web", true));
    let mut nohup = project.command("/usr/bin/nohup");
    let arguments = project.expand("install --json --name @ID@ --record-namespace @ID@-record");
    nohup.arg(env!("CARGO_BIN_EXE_fitout")).args(arguments.split(' '));
    let mut run = Running::of(nohup);
    run.wait_until_it_says("\"waiting\"");
    run.signal("HUP");
    release_pods(kubernetes(), &project, 1);
    run.wait().succeeds();
}
