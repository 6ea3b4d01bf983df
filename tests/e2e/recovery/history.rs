//! `history`, `rollback` and `--rollback-on-failure`.

use super::*;
use crate::support::Action;

/// Lines such as `2 succeeded install`.
pub fn history(project: &Project) -> Vec<String> {
    let line = |it: &Value| format!("{} {} {}", it["revision"], it["state"], it["description"]).replace('"', "");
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
        assert_eq!(["a", "early", "late"].map(|it| site.value(it)), [Some("2".into()), None, None]);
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
    let is_the_write = |request: &support::Request| request.is_write() && request.path.ends_with("/configmaps/a");
    site.proxy.clear();
    site.proxy.on_request(move |it| if is_the_write(it) { Action::refuse(409, "in the way") } else { Action::Pass });
    let rollback = site.spawn("rollback --yes");
    support::eventually("it writes", || site.proxy.writes().iter().any(is_the_write));
    rollback.signal("INT");
    rollback.wait().exits(130);

    site.proxy.pass_all();
    site.run("rollback --yes").succeeds();
    assert_eq!(site.value("a").unwrap(), "1");
    assert_eq!(history(&site)[2..], ["3 succeeded rollback to 1"]);
}
