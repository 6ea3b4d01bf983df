//! `history`, `rollback` and `--rollback-on-failure`.

use std::sync::mpsc;

use super::*;
use crate::support::{Action, Request};

/// Lines such as `2 succeeded install`.
pub fn history(project: &Project) -> Vec<String> {
    let line = |revision: &Value| {
        format!("{} {} {}", revision["revision"], revision["state"], revision["description"]).replace('"', "")
    };
    project.run("history --json").succeeds().events_of("revision").iter().map(line).collect()
}

/// Has the server refuse to write the objects of this name, once the run has begun.
fn refuse(site: &Site, name: &'static str) {
    site.proxy.on_request(move |request| {
        match request.is_write()
            && (request.path.ends_with(&format!("/{name}")) || request.json()["metadata"]["name"] == name)
        {
            true => Action::refuse(422, "not today"),
            false => Action::Pass,
        }
    });
}

#[test]
fn a_rollback_is_a_new_revision_and_old_ones_expire() {
    on_both(|cluster| {
        let site = Site::new(cluster);
        site.write("inventory.yaml", "{revisions: 3, components: {app: {source: ./app, namespace: @NS@}}}");
        site.declare("app", &[config("a", "1"), config("early", "1")]).run("install").succeeds();
        site.run_idle("rollback --yes").exits(2).says("no earlier good revision");
        site.declare("app", &[config("a", "2")]).run("install --prune").succeeds();
        site.declare("app", &[config("a", "3"), config("late", "1")]).run("install").succeeds();

        site.run_idle("rollback").exits(2).says("--yes");
        site.run("rollback --yes").succeeds();
        assert_eq!(["a", "early", "late"].map(|name| site.value(name)), [Some("2".into()), None, None]);
        assert_eq!(history(&site), ["2 succeeded install", "3 succeeded install", "4 succeeded rollback to 2"]);
        site.run_idle("rollback 1 --yes").exits(2).says("no revision 1");
        site.run("rollback 3 --yes").succeeds();
        site.run_idle("plan --check").succeeds();
        site.assert_tidy_record();
    });
}

#[test]
fn a_rollback_spares_crds_adopted_objects_and_later_components() {
    on_both(|cluster| {
        let site = Site::new(cluster);
        site.create("configmaps", config("adopted", "theirs"));
        site.declare("app", &[config("a", "1")]).run("install").succeeds();
        site.declare("app", &[config("a", "2"), crd()]).run("install").succeeds();
        let newer = with(crd(), json!({"spec": {"names": {"shortNames": ["wd"]}}}));
        site.inventory(&["app", "later"]).declare("later", &[config("later", "1")]);
        site.declare("app", &[config("a", "3"), newer, config("adopted", "ours")]).run("install").succeeds();

        for revision in ["2", "1"] {
            site.run(&format!("rollback {revision} --yes")).succeeds().says("fitout uninstall later");
            assert_eq!(site.value("a").unwrap(), revision);
            assert_eq!(site.get(&crd_url())["spec"]["names"]["shortNames"], json!(["wd"]));
        }
        assert_eq!(site.deletions(), [""; 0]);
    });
}

#[test]
fn rollback_on_failure_deletes_only_what_the_failed_run_created() {
    on_both(|cluster| {
        let site = Site::new(cluster);
        site.create("configmaps", config("adopted", "theirs"));
        site.declare("app", &[config("a", "1"), config("leftover", "1")]).run("install").succeeds();
        site.declare("app", &[config("a", "2")]).run("install").succeeds();

        refuse(&site, "bad");
        site.declare("app", &[config("a", "3"), config("new", "1"), config("adopted", "ours"), config("bad", "1")]);
        site.run("install --rollback-on-failure").exits(1).says("not today").says("rolled back to revision 2");
        assert_eq!((site.value("a"), site.deletions()), (Some("2".into()), vec!["configmaps/new".into()]));
        assert_eq!(history(&site)[2..], ["3 failed install", "4 succeeded rollback to 2"]);
        site.run("status --check").succeeds();
    });
}

/// Where a failed run is in its rollback when another has its turn.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Moment {
    ReadingTheRecord,
    Surveying,
    WritingChunks,
    TakingTheLock,
}

impl Moment {
    fn is_at(self, request: &Request, head: &str) -> bool {
        match self {
            Self::ReadingTheRecord => request.method == "GET" && request.path == head,
            Self::Surveying => request.path.contains("/configmaps"),
            Self::WritingChunks => request.is_write() && request.json()["data"]["chunk"].is_string(),
            Self::TakingTheLock => request.is_write() && request.path == head,
        }
    }
}

fn overtaken_at(moment: Moment) {
    let site = Site::new(support::kubernetes());
    site.declare("app", &[config("a", "good")]).run("install").succeeds();
    let other = Project::on(site.cluster).with_default_record();
    let inventory =
        "{name: @ID@, record_namespace: @ID@-record, components: {app: {source: app.yaml, namespace: @NS@}}}";
    other.write("inventory.yaml", site.expand(inventory));
    other.write("app.yaml", format!("{}\n---\n{}", config("a", "theirs"), config("b", "theirs")));

    // The failing run stops twice, until it is told to go on: as it releases the lock, and at the moment.
    let (stopped, has_stopped) = mpsc::channel();
    let (go_on, may_go_on) = mpsc::channel();
    let head = site.record_url("/fitout.@ID@");
    let mut stops = 0;
    site.proxy.on_request(move |request| {
        let unlocks = || request.method == "PUT" && request.path == head && head_of(&request.json())["lock"].is_null();
        if (stops == 0 && unlocks()) || (stops == 1 && moment.is_at(request, &head)) {
            stops += 1;
            stopped.send(()).unwrap();
            may_go_on.recv().unwrap()
        }
        if request.is_write() && request.path.ends_with("/bad") {
            Action::refuse(422, "not today")
        } else {
            Action::Pass
        }
    });
    let failing =
        site.declare("app", &[config("a", "failed"), config("bad", "1")]).spawn("install --rollback-on-failure");
    let await_stop = || support::eventually("the failing run stops", || has_stopped.try_recv().is_ok());
    await_stop();
    let waiting = (moment == Moment::ReadingTheRecord).then(|| {
        let mut waiting = other.spawn("install");
        waiting.wait_until_it_says("waiting for the lock");
        waiting
    });
    go_on.send(()).unwrap();
    await_stop();
    waiting.unwrap_or_else(|| other.spawn("install")).wait().succeeds();
    go_on.send(()).unwrap();

    failing.wait().exits(1).says("not today").says("not rolled back: another run");
    assert_eq!(["a", "b"].map(|name| site.value(name).unwrap()), ["theirs"; 2], "{moment:?}");
    assert_eq!(history(&site), ["1 succeeded install", "2 failed install", "3 succeeded install"], "{moment:?}");
}

#[test]
fn rollback_on_failure_leaves_the_work_of_a_run_that_came_between() {
    for moment in [Moment::ReadingTheRecord, Moment::Surveying, Moment::WritingChunks, Moment::TakingTheLock] {
        overtaken_at(moment);
    }
}

#[test]
fn a_failed_revision_becomes_good_when_its_changes_succeed() {
    let site = Site::new(support::kubernetes());
    site.inventory(&["app", "other"]).declare("app", &[config("a", "1")]).declare("other", &[config("b", "1")]);
    site.run("install").succeeds();
    refuse(&site, "a");
    site.declare("app", &[config("a", "2")]).run("install --tags app").exits(1);
    site.proxy.pass_all();
    site.run("install --tags other").succeeds();
    assert_eq!(history(&site)[1], "2 failed install");
    site.run("install --tags app").succeeds();
    assert_eq!(history(&site), ["1 succeeded install", "2 succeeded install"]);
}

#[test]
fn an_interrupted_rollback_is_picked_up_and_not_undone() {
    let site = Site::new(support::kubernetes());
    for value in ["1", "2"] {
        site.declare("app", &[config("a", value)]).run("install").succeeds();
    }
    let is_the_write = |request: &Request| request.is_write() && request.path.ends_with("/configmaps/a");
    site.proxy.clear();
    site.proxy.on_request(
        move |request| if is_the_write(request) { Action::refuse(409, "in the way") } else { Action::Pass },
    );
    let rollback = site.spawn("rollback --yes");
    support::eventually("it writes", || site.proxy.writes().iter().any(is_the_write));
    rollback.signal("INT");
    rollback.wait().exits(130);

    site.proxy.pass_all();
    site.run("rollback --yes").succeeds();
    assert_eq!(site.value("a").unwrap(), "1");
    assert_eq!(history(&site)[2..], ["3 succeeded rollback to 1"]);
}
