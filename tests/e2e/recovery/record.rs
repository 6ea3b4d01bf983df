//! The record's Secrets and the lock.

use std::sync::{Arc, Mutex};

use super::history::history;
use super::*;
use crate::support::Action;

impl Site {
    fn set_head(&self, text: &str) {
        self.patch(&self.record_url("/fitout.@ID@"), json!({"data": {"head": BASE64_STANDARD.encode(text)}}));
    }

    /// Every command that reads the record fails with this message, and writes nothing.
    #[track_caller]
    fn assert_refuses(&self, message: &str) {
        for command in ["install --prune", "uninstall --yes", "rollback 1 --yes", "status"] {
            self.run_idle(command).exits(1).says(message).says("nothing was changed");
        }
    }
}

#[test]
fn a_second_run_names_the_holder_and_takes_its_turn() {
    on_both(|cluster| {
        let site = Site::new(cluster);
        let wait = "wait: {object: {apiVersion: v1, kind: ConfigMap, name: go}}";
        site.write("app/component.yaml", format!("tasks: {{w: {{{wait}}}, a: {{needs: [w], apply: objects.yaml}}}}"));
        let mut first = site.declare("app", &[config("a", "1"), config("first", "1")]).spawn("install --json");
        first.wait_until_it_says("not found");
        let holder = format!("(process {})", first.pid());
        site.run("plan").succeeds().says(&holder);

        let mut second = site.declare("app", &[config("a", "2")]).spawn("install --prune");
        second.wait_until_it_says(&holder);
        // Renewals for longer than a takeover needs.
        let counter = || site.head()["counter"].as_u64().unwrap();
        let start = counter();
        support::eventually("the lock is renewed", || counter() > start + 6);
        assert!(second.is_running() && site.head()["epoch"] == 1);

        site.create("configmaps", config("go", ""));
        first.wait().succeeds();
        second.wait().succeeds().never_says("taking over");
        assert_eq!((site.value("a"), site.value("first")), (Some("2".into()), None));
        assert_eq!(history(&site), ["1 succeeded install", "2 succeeded install"]);
    });
}

#[test]
fn runs_that_start_together_lose_nothing_of_each_other() {
    on_both(|cluster| {
        let site = Site::new(cluster);
        let names = ["a", "b", "c", "d"];
        site.inventory(&names);
        for name in names {
            site.declare(name, &[config(name, "1")]);
        }
        for run in names.map(|name| site.spawn(&format!("install --tags {name}"))) {
            run.wait().succeeds();
        }
        assert_eq!(history(&site).len(), 4);
        site.run_idle("install").succeeds();
        assert_eq!(site.run("uninstall --yes --json").succeeds().count("deleted"), 4);
        assert_eq!(site.record(), [""; 0]);
    });
}

#[test]
fn a_conflict_on_a_quota_is_not_taken_for_a_written_chunk() {
    let site = Site::new(support::kubernetes());
    let refused = Arc::new(Mutex::new(Vec::new()));
    let log = refused.clone();
    site.proxy.on_request(move |request| {
        let mut log = log.lock().unwrap();
        let secret = request.json();
        if !request.is_write() || !secret["data"]["chunk"].is_string() || log.len() == 3 {
            return Action::Pass;
        }
        log.push(secret["metadata"]["name"].as_str().unwrap().to_owned());
        Action::refuse(409, "Operation cannot be fulfilled on resourcequotas \"q\": the object has been modified")
    });
    site.declare("app", &[config("a", "1")]).run("install").succeeds();
    let refused = refused.lock().unwrap().clone();
    assert_eq!(refused.len(), 3);
    let writes = site.proxy.writes();
    for name in refused.iter() {
        let sent = writes.iter().filter(|request| request.json()["metadata"]["name"] == **name).count();
        assert_eq!(sent, 1 + refused.iter().filter(|other| *other == name).count(), "{name}");
    }
    site.run("status --check").succeeds();
}

#[test]
fn an_account_that_cannot_read_the_record_gets_roles_that_suffice() {
    let cluster = support::kubernetes();
    let site = Site::new(cluster);
    cluster.create_namespace(&site.record_namespace());
    site.declare("app", &[config("a", "1")]);
    let roles = |command: &str| {
        let output = site.run_idle(&format!("{command} --json --as @ID@")).exits(1).says("cannot read the record");
        assert_eq!(output.summary()["result"], "refused");
        support::documents(output.events_of("finding")[0]["help"].as_str().unwrap().split_once('\n').unwrap().1)
    };
    assert_eq!(roles("status")[0]["rules"], json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]));
    assert_eq!(roles("uninstall --yes")[0]["rules"][0]["verbs"], json!(["create", "delete", "get", "list", "update"]));
    assert_eq!(roles("plan"), roles("install"));

    for role in roles("install") {
        let Value::Object(metadata) = &role["metadata"] else { panic!("{role}") };
        let rbac = format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{}", metadata["namespace"].as_str().unwrap());
        let binding = json!({
            "metadata": metadata,
            "roleRef": {"kind": "Role", "name": metadata["name"]},
            "subjects": [{"kind": "User", "name": "@ID@"}],
        });
        site.create(&format!("{rbac}/rolebindings"), binding);
        site.create(&format!("{rbac}/roles"), role);
    }
    support::eventually("the roles are in force", || site.run("plan --as @ID@").code == Some(0));
    site.run("install --as @ID@").succeeds();
    assert_eq!(site.value("a").unwrap(), "1");
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let site = Site::new(support::kubernetes());
    site.declare("app", &[config("a", "1")]).run("install").succeeds();
    site.set_head(r#"{"format": 3, "anything": []}"#);
    site.assert_refuses("has format 3");
}

#[test]
fn a_damaged_record_deletes_nothing_and_its_advice_works() {
    on_both(|cluster| {
        let site = Site::new(cluster);
        for value in ["1", "2", "3", "4"] {
            site.declare("app", &[config("a", value), config("b", value)]).run("install").succeeds();
        }
        let (head, uid) = (site.head(), site.get("configmaps/a")["metadata"]["uid"].clone());
        let chunk = head["revisions"][3]["chunks"][0].as_str().unwrap();
        site.declare("app", &[config("a", "5")]);
        let damages = [
            ("{".to_owned(), "not JSON"),
            (with(head.clone(), json!({"ledger": []})).to_string(), "does not name all of its chunks"),
            (with(head.clone(), json!({"ledger": [chunk]})).to_string(), "unexpected content"),
        ];
        for (text, cause) in damages {
            site.set_head(&text);
            site.run_idle("uninstall --yes").exits(1).says("is damaged").says(cause);
        }
        site.set_head(&head.to_string());
        cluster.delete(&site.record_url(&format!("/{chunk}")));
        site.assert_refuses(&format!("{chunk} is missing"));

        site.run("install").says(&site.expand("`kubectl -n @ID@-record delete secret fitout.@ID@`"));
        cluster.delete(&site.record_url("/fitout.@ID@"));
        site.run("install --prune").succeeds();
        assert_eq!(site.get("configmaps/a")["metadata"]["uid"], uid);
        assert_eq!((site.value("a"), site.value("b")), (Some("5".into()), Some("4".into())));
        site.assert_tidy_record();
    });
}

#[test]
fn megabytes_that_compress_badly_are_recorded_whole() {
    on_both(|cluster| {
        let site = Site::new(cluster);
        let mut random = fastrand::Rng::with_seed(1);
        let values =
            [(); 4].map(|()| std::iter::repeat_with(|| random.alphanumeric()).take(700_000).collect::<String>());
        let big: Vec<_> =
            values.iter().enumerate().map(|(index, value)| config(&format!("big-{index}"), value)).collect();
        site.declare("app", &big).run("install").succeeds();
        assert!(site.head()["revisions"][0]["chunks"].as_array().unwrap().len() > 2);
        site.declare("app", &[config("small", "1")]).run("install --prune").succeeds();
        site.run("rollback --yes").succeeds();
        for (index, value) in values.iter().enumerate() {
            assert!(site.value(&format!("big-{index}")).as_ref() == Some(value));
        }
        site.run("uninstall --yes").succeeds();
    });
}

#[test]
fn a_recorded_version_that_is_no_longer_served_is_resolved_at_use() {
    on_both(|cluster| {
        let site = Site::new(cluster);
        let crd = site.create(CRDS, crd());
        support::eventually("it is served", || site.has("/apis/@ID@.example.com/v1"));
        site.declare("app", &[widget("w")]).run("install").succeeds();

        let old = &crd["spec"]["versions"][0];
        let versions =
            [with(old.clone(), json!({"served": false})), with(old.clone(), json!({"name": "v2", "storage": false}))];
        site.patch(&crd_url(), json!({"spec": {"versions": versions}}));
        let moved = "/apis/@ID@.example.com/v2/namespaces/@NS@/widgets/w";
        support::eventually("it has moved", || site.has(moved) && !site.has("/apis/@ID@.example.com/v1"));
        site.run("status --check").succeeds();
        site.run("uninstall --yes").succeeds();
        site.assert_lacks(&[moved]);
    });
}

#[test]
fn a_record_of_format_1_can_be_rolled_back() {
    let fixture = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/record-1.json")).unwrap();
    let fixture: Value = serde_json::from_slice(&fixture).unwrap();
    on_both(|cluster| {
        let at = |rest: &str| format!("/api/v1/namespaces/format-1/{rest}");
        cluster.create_namespace("format-1");
        cluster.create(&at("configmaps"), labelling(json!({"shared": "2"})));
        for secret in fixture["items"].as_array().unwrap() {
            cluster.create(&at("secrets"), secret.clone());
        }
        let project = Project::on(cluster).with_default_record();
        project.write("inventory.yaml", "{name: fixture, record_namespace: format-1, components: {}}");
        assert_eq!(history(&project), ["1 succeeded install", "2 failed install"]);

        project.run("rollback --yes").succeeds();
        assert_eq!(history(&project)[2], "3 succeeded rollback to 1");
        for name in ["settings", "from-chart"] {
            assert_eq!(cluster.get(&at(&format!("configmaps/{name}")))["data"]["value"], "1");
        }
        assert_eq!(cluster.get(&at("secrets/generated"))["data"]["password"].as_str().unwrap().len(), 16);
        project.run("uninstall --yes").succeeds();
        assert_eq!(cluster.get(&at("configmaps/theirs"))["metadata"]["labels"]["shared"], "theirs");
    });
}
