//! Summaries, diffs, findings, tables and the report.

use serde_json::{Value, json};

use super::*;
use crate::ui::report;

#[test]
fn a_failure_says_what_why_what_it_blocked_and_what_to_do() {
    let mut play = failed(Play::live());
    let counts = Counts { created: 1, updated: 1, unchanged: 1, failed: 2, blocked: 2, ..Counts::default() };
    play.end(Command::Install, Ending::Failed, counts);
    assert_text(
        &play.output().0,
        "
Failed:
  monitoring: Deployment/monitoring/grafana
    not ready after 5m: 0 of 1 available
    help: kubectl -n monitoring describe deployment grafana
  poolboy: Deployment/poolboy/poolboy
    spec.replicas: must not be negative

Blocked:
  by Deployment/monitoring/grafana:
    Deployment/shop/web

Failed after 1.2s: 2 failed, 2 blocked, 1 created, 1 updated, 1 unchanged.
Put the cause right and run the command again: it does only what is left.",
    );
}

#[test]
fn a_long_run_names_its_critical_path_and_groups_what_it_kept() {
    let mut play = Play::live();
    let claims = (0..9).map(|index| ("shop", Verb::Keep, format!("PersistentVolumeClaim/shop/data-{index}")));
    let web = [Verb::Create, Verb::Wait].map(|action| ("shop", action, "Deployment/shop/web".to_owned()));
    play.plan(claims.chain(web));
    (0..9).for_each(|id| play.explain(id, Outcome::Kept, "it holds data", Some("pass --delete-data"), 0));
    let critical = |id: usize, took_ms| CriticalStep { step: play.steps[id].clone(), took_ms };
    play.send(Event::Summary(Summary {
        counts: Counts { created: 1, kept: 9, ..Counts::default() },
        revision: Some(3),
        elapsed_ms: 8400,
        critical_path: vec![critical(9, 20), critical(10, 8000)],
        notes: vec!["descheduler: dry run is on".into()],
        ..Summary::default()
    }));
    assert_text(
        &play.output().0,
        "
Kept:
  shop: PersistentVolumeClaim/shop/data-0
  shop: PersistentVolumeClaim/shop/data-1
  shop: PersistentVolumeClaim/shop/data-2
  shop: PersistentVolumeClaim/shop/data-3
  … and 5 more
    it holds data
    help: pass --delete-data

Critical path (2 steps, 8.0s):
    8.0s  wait for Deployment/shop/web

note: descheduler: dry run is on

Installed in 8.4s: 1 created, 9 kept (revision 3).",
    );
}

#[test]
fn the_verdict_follows_the_command_and_its_ending() {
    let none = Counts::default();
    let same = Counts { unchanged: 5, ..none };
    let some = Counts { created: 2, deleted: 1, ..same };
    for (command, result, counts, expected) in [
        (Command::Install, Ending::Done, same, "No changes, checked in 1.2s: 5 unchanged."),
        (Command::Install, Ending::Done, some, "Installed in 1.2s: 2 created, 1 deleted, 5 unchanged."),
        (Command::Install, Ending::BadInput, none, ""),
        (Command::Install, Ending::Failed, none, "Failed after 1.2s."),
        (Command::Install, Ending::Interrupted, none, "Interrupted after 1.2s."),
        (Command::Plan, Ending::Done, same, "No changes: 5 unchanged."),
        (Command::Plan, Ending::Differs, some, "Plan: 2 to create, 1 to delete, 5 unchanged."),
        (Command::Uninstall, Ending::Done, none, "Nothing to remove."),
        (Command::Uninstall, Ending::Refused, none, "Stopped. Nothing was written."),
        (Command::Rollback, Ending::Done, some, "Rolled back in 1.2s: 2 created, 1 deleted, 5 unchanged."),
        (Command::Status, Ending::Done, none, "Nothing is installed."),
        (Command::History, Ending::Done, none, "No revisions are recorded."),
        (Command::Other, Ending::Done, some, ""),
    ] {
        let mut play = Play::default();
        play.end(command, result, counts);
        assert_text(&play.output().0, expected);
    }
}

#[test]
fn a_rollback_is_called_good_only_if_it_was() {
    for (outcome, expected) in [(Outcome::Updated, "was put back"), (Outcome::Failed, "failed too")] {
        let mut play = failed(Play::default());
        play.plan([("poolboy", Verb::Update, "Deployment/poolboy/poolboy")]);
        play.finish(0, outcome, 10);
        play.end(Command::Install, Ending::Failed, Counts::default());
        let (stdout, _) = play.output();
        assert!(stdout.contains(expected) && stdout.contains("not ready after 5m"), "{stdout}");
    }
}

fn change(component: &str, action: Verb, object: &str) -> Change {
    let (component, object) = (component.to_owned(), object.to_owned());
    Change { component, action, object, reason: None, unverified: None, fields: Vec::new(), effects: Vec::new() }
}

fn field(path: &str, before: Option<Value>, after: Option<Value>) -> FieldChange {
    FieldChange { path: path.to_owned(), before, after }
}

#[test]
fn a_plan_reads_as_a_diff() {
    let script = |seventh: &str| json!(format!("1\n2\n3\n4\n5\n6\n{seventh}\n8\n9\n10\n11\n12\n"));
    let fields = vec![
        field("spec.replicas", Some(json!(1)), Some(json!(2))),
        field("metadata.labels.public", Some(json!("true")), None),
        field("spec.tolerations", None, Some(json!([{"key": "infra", "effect": "NoSchedule"}]))),
        field("spec.args", Some(json!(["--a", "--b"])), Some(json!(["--a", "--c"]))),
        field("data.script", Some(script("7")), Some(script("seven"))),
        field("data.motd", Some(json!("hello")), Some(json!("hello\n"))),
        field("data.dos", Some(json!("a\n")), Some(json!("a\r\n"))),
    ];
    let unverified = Some("its namespace does not exist yet".to_owned());
    let mut play = Play::default();
    for change in [
        Change {
            reason: Some("changed in the cluster".into()),
            fields,
            ..change("shop", Verb::Update, "Shop/shop/web")
        },
        change("shop", Verb::Delete, "ConfigMap/shop/old"),
        Change { reason: Some("it holds data".into()), ..change("shop", Verb::Keep, "PersistentVolume/data") },
        Change { unverified: unverified.clone(), ..change("blog", Verb::Create, "Service/blog/web") },
        Change { unverified, ..change("blog", Verb::Create, "Secret/blog/web") },
    ] {
        play.send(Event::Change(change));
    }
    play.end(Command::Plan, Ending::Done, Counts { created: 2, updated: 1, deleted: 1, kept: 1, ..Counts::default() });
    let (stdout, stderr) = play.output();
    assert_eq!(stderr, "");
    assert_text(
        &stdout,
        r#"
# Summary
  Deleted    ConfigMap/shop/old

# shop
! update Shop/shop/web (changed in the cluster)
-     spec.replicas: 1
+     spec.replicas: 2
-     metadata.labels.public: "true"
+     spec.tolerations:
+       - effect: NoSchedule
+         key: infra
      spec.args:
        - --a
-       - --b
+       - --c
      data.script: |
        … line 4
        4
        5
        6
-       7
+       seven
        8
        9
        10
      data.motd: |
-       hello (no newline at the end)
+       hello
      data.dos: |
-       a
+       a\r
- delete ConfigMap/shop/old
  keep PersistentVolume/data (it holds data)

# blog
+ create Service/blog/web [unverified 1]
+ create Secret/blog/web [unverified 1]
  [unverified 1] its namespace does not exist yet

Plan: 2 to create, 1 to update, 1 to delete, 1 to keep."#,
    );
}

#[test]
fn findings_are_one_report_and_a_role_can_be_pasted() {
    let finding = |severity, object: Option<&str>, message: &str, help: Option<&str>| {
        let (component, object) = (object.map(|_| "shop".to_owned()), object.map(str::to_owned));
        Event::Finding(Finding { severity, component, object, message: message.into(), help: help.map(str::to_owned) })
    };
    let role = "this role grants them:\nkind: ClusterRole\nrules:\n  - verbs: [create]\n";
    let mut play = Play::default();
    play.send(finding(Severity::Unverified, None, "nodes may not be listed", None));
    play.send(finding(Severity::Refused, Some("Service/shop/a"), "Helm claims it", Some("pass --adopt")));
    play.send(finding(Severity::Refused, None, "1 permission is missing", Some(role)));
    play.send(finding(Severity::Refused, Some("Service/shop/b"), "Helm claims it", Some("pass --adopt")));
    play.end(Command::Install, Ending::Refused, Counts::default());
    let (stdout, stderr) = play.output();
    assert_eq!(stdout, "Refused by preflight. Nothing was written.\n");
    assert_text(
        &stderr,
        "
Preflight found 3 problems:
  shop: Service/shop/a
  shop: Service/shop/b
    Helm claims it
    help: pass --adopt

  1 permission is missing
    help: this role grants them:
kind: ClusterRole
rules:
  - verbs: [create]

Preflight left 1 check unverified:
  nodes may not be listed",
    );
}

#[test]
fn an_error_comes_with_its_help() {
    let mut play = Play::default();
    play.send(Event::Error { message: "a cycle:\na -> b -> a".into(), help: Some("drop one \u{1b}need".into()) });
    assert_text(&play.output().1, "error: a cycle:\n       a -> b -> a\nhelp: drop one \\u001bneed");
    play.end(Command::Install, Ending::Failed, Counts::default());
    assert_eq!(play.output().0, "", "the error has said it all");
}

#[test]
fn status_is_a_table_and_then_the_reasons() {
    let mut play = Play::default();
    let problem = Problem {
        object: "Deployment/shop/web".into(),
        reason: "0 of 1 available".into(),
        help: None,
        diagnosis: None,
    };
    for (name, health, drifted, problems) in
        [("monitoring", Health::Ready, 0, vec![]), ("shop", Health::NotReady, 1, vec![problem])]
    {
        let component = name.to_owned();
        play.send(Event::Component(ComponentStatus {
            component,
            revision: 2,
            version: None,
            objects: 14,
            health,
            drifted,
            problems,
        }));
    }
    play.end(Command::Status, Ending::Differs, Counts::default());
    assert_text(
        &play.output().0,
        "
COMPONENT   REVISION  OBJECTS  HEALTH     DRIFT
monitoring  2         14       ready      none
shop        2         14       not ready  1 object

shop:
  Deployment/shop/web
    0 of 1 available

2 components: 1 not ready, 1 drifted.
`fitout plan` shows the drift field by field; `fitout install` undoes it.",
    );
}

#[test]
fn history_is_a_table() {
    let mut play = Play::default();
    for (revision, state, description, components) in
        [(1, RevisionState::Failed, "install", 2), (2, RevisionState::Succeeded, "rollback to 1", 40)]
    {
        let components = (0..components).map(|index| format!("c{index}")).collect();
        let time = "2026-03-04T05:06:07Z".parse().unwrap();
        play.send(Event::Revision(RevisionInfo {
            unproven: Default::default(),
            provenance: None,
            changed: None,
            saved_run: None,
            revision,
            time,
            state,
            purpose: crate::model::Purpose::Install,
            description: description.into(),
            components,
        }));
    }
    play.end(Command::History, Ending::Done, Counts::default());
    assert_text(
        &play.output().0,
        "
REVISION  TIME (UTC)        STATE      ACTION         COMPONENTS
1         2026-03-04 05:06  failed     install        c0, c1
2         2026-03-04 05:06  succeeded  rollback to 1  40 components",
    );
}

#[test]
fn the_report_places_and_marks_its_bars() {
    let mut play = Play::default();
    play.plan([("<b>", Verb::Create, "a\"><script>"), ("<b>", Verb::Wait, "b"), ("<b>", Verb::None, "c")]);
    play.finish(2, Outcome::Unchanged, 0);
    play.start(0, 0);
    play.finish(0, Outcome::Created, 250);
    play.start(1, 250);
    play.explain(1, Outcome::Failed, "<img src=x>\u{202e}", Some("</p>"), 1000);
    let critical_path = vec![CriticalStep { step: play.steps[0].clone(), took_ms: 250 }];
    play.send(Event::Summary(Summary { result: Ending::Failed, critical_path, ..Summary::default() }));
    let page = report::page(&play.transcript.story);
    for wanted in [
        r#"<i class="write created critical" style="left:0.00%;width:25.00%">"#,
        r#"<i class="wait failed" style="left:25.00%;width:75.00%">"#,
        r"&lt;img src=x&gt;\u202e",
        "1 step had nothing to do",
    ] {
        assert!(page.contains(wanted), "no {wanted} in {page}");
    }
    assert!(!page.contains("<script") && !page.contains("<img") && !page.contains("<b><b>"), "{page}");
}

#[test]
fn the_report_explains_an_empty_lane_and_the_time_that_no_lane_shows() {
    let mut play = failed(Play::default());
    play.send(Event::Summary(Summary { result: Ending::Failed, elapsed_ms: 302_700, ..Summary::default() }));
    let page = report::page(&play.transcript.story);
    let lanes = page.split("<summary").skip(1).map(|lane| lane.split_once("</summary>").unwrap().0);
    assert_eq!(
        lanes.map(|lane| lane.contains("blocked by Deployment")).collect::<Vec<_>>(),
        [false, false, false, true]
    );
    assert!(page.contains("leaves out 2.5s"), "{page}");
}

#[test]
fn a_narrow_terminal_breaks_prose_between_words_and_nothing_else() {
    let mut play = Play::default();
    let help = "see `kubectl describe deployment web`, then run again with this:\nrules: [{verbs: [create, patch]}]";
    let message = "the server does not know Deployment/monitoring/kube-state-metrics at all";
    play.send(Event::Error { message: message.into(), help: Some(help.into()) });
    play.send(Event::Change(change("shop", Verb::Create, "ConfigMap/shop/settings-for-the-shop")));
    play.end(Command::Plan, Ending::Done, Counts { created: 1, unchanged: 120, kept: 3, ..Counts::default() });
    let lines: Vec<_> = play.transcript.take().into_iter().flat_map(|(_, line)| line.wrap(30)).collect();
    assert_text(
        &text(&lines),
        "
error: the server does not
       know
       Deployment/monitoring/kube-state-metrics
       at all
help: see
      `kubectl describe deployment web`,
      then run again with
      this:
rules: [{verbs: [create, patch]}]

# shop
+ create ConfigMap/shop/settings-for-the-shop

Plan: 1 to create, 3 to keep,
120 unchanged.",
    );
}
