//! Tracing and undoing the changes of single components.

use super::*;

/// Each of the components `a` and `b` has a value, and fails if that is `bad`.
fn declare(site: &Site, values: [&str; 2]) {
    site.inventory(&["a", "b"]);
    for (name, value) in ["a", "b"].into_iter().zip(values) {
        let wait = json!({
            "object": {"apiVersion": "v1", "kind": "ConfigMap", "name": name, "namespace": "@NS@"},
            "until": "object.data.value != 'bad'", "retries": 1, "delay": "1s",
        });
        let tasks = json!({"all": {"apply": "objects.yaml"}, "works": {"needs": ["all"], "wait": wait}});
        site.declare(name, &[config(name, value)])
            .write(&format!("{name}/component.yaml"), json!({"tasks": tasks}).to_string());
    }
}

fn values(site: &Site) -> [String; 2] {
    ["a", "b"].map(|name| site.value(name).unwrap())
}

#[test]
fn each_component_goes_back_to_its_own_last_good_state() {
    let site = Site::new(support::kubernetes());
    declare(&site, ["1", "1"]);
    site.run("install").succeeds();
    site.run_idle("rollback --yes -t a").exits(2).says("no earlier good revision of a");
    declare(&site, ["2", "bad"]);
    site.run("install").exits(1);
    declare(&site, ["3", "bad"]);
    site.run("install -t a").succeeds();

    // Revision 2 failed, but not for a; revision 3 succeeded, but not for b.
    site.run("rollback --yes -t a").succeeds();
    assert_eq!(values(&site), ["2", "bad"]);
    site.run("rollback --yes -t b").succeeds();
    assert_eq!(values(&site), ["2", "1"]);

    declare(&site, ["4", "bad"]);
    site.run("install --rollback-on-failure=failed").exits(1).says("rolled back b to revision 5");
    assert_eq!(values(&site), ["4", "1"]);
    site.run_idle("status --check").succeeds();
    site.run("history").succeeds().says("rollback b to 5");
}

#[test]
fn history_says_who_changed_what_and_from_where() {
    let site = Site::new(support::kubernetes());
    let project = site.project.env("USER", "casey").with_tool("helm").with_tool("git");
    let site = Site { project, ..site };
    let release = |version: &str, password: &str| {
        site.write("app/Chart.yaml", format!("{{apiVersion: v2, name: app, version: {version}}}"));
        let secret = object("v1", "Secret", "login", json!({"stringData": {"password": password}}));
        site.file("app/templates/all.yaml", &[config("settings", version), secret]);
    };
    release("1.0.0", "hunter2-first");
    site.write("prod.yaml", "{}");
    for command in ["init", "add app", "-c user.name=c -c user.email=c@example.com commit -m first"] {
        site.run_tool("git", &command.split(' ').collect::<Vec<_>>()).succeeds();
    }
    let commit = site.run_tool("git", &["rev-parse", "HEAD"]).stdout;
    site.run("install -i inventory.yaml -i ./prod.yaml --message CHG-7").succeeds();

    release("1.1.0", "hunter2-second");
    let comment = site.run("plan --format markdown").succeeds().stdout;
    let warning = "the inventory is inventory.yaml, but revision 1 was installed from inventory.yaml, prod.yaml";
    assert!(comment.starts_with("### Plan: 2 to update") && comment.contains(warning), "{comment}");
    assert!(comment.contains("app 1.0.0 → 1.1.0") && comment.contains("<summary><b>app</b>"), "{comment}");
    site.run("install -i inventory.yaml -i prod.yaml").succeeds().never_says("warning");

    let table = site.run("history").succeeds().stdout;
    let [_, first, second] = table.lines().collect::<Vec<_>>()[..] else { panic!("{table}") };
    let from = format!("inventory.yaml, prod.yaml at {}", &commit[..10]);
    assert!(["casey@", &from, "app 1.0.0 (new)", "CHG-7"].iter().all(|text| first.contains(text)), "{table}");
    assert!(second.contains("(modified)") && second.ends_with("app 1.0.0 → 1.1.0"), "{table}");
    site.run("status").succeeds().says("1.1.0");
    let changes = site.run_idle("history 2").succeeds().never_says("hunter2").never_says("aHVudGVy");
    changes.says("login: changes password").says("+     data.value: \"1.1.0\"");
    site.run("history 3").exits(2).says("there is no revision 3");
}
