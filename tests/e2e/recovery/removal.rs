//! Pruning and `uninstall`: what goes, in which order, and who is asked.

use super::*;

#[test]
fn a_leftover_stays_in_the_record_until_it_is_pruned() {
    on_both(|cluster| {
        let site = Site::new(cluster);
        let all = [config("a", "1"), config("old", "1"), config("replaced", "1"), kept(config("precious", "1"))];
        site.declare("app", &[&all[..], &[config("saved", "1")]].concat()).run("install").succeeds();
        site.patch("configmaps/saved", kept(json!({})));
        cluster.delete(&site.url("configmaps/replaced"));
        site.create("configmaps", config("replaced", "theirs"));

        site.declare("app", &all[..1]).run("install").succeeds().says("/old").says("--prune");
        assert_eq!(site.run_idle("install --json").succeeds().count("kept"), 1);
        site.run_idle("plan --prune --check").exits(3).says("/old");
        site.run("install --prune --delete-data").succeeds();
        assert_eq!(site.deletions(), ["configmaps/old"]);
        for name in ["precious", "saved", "replaced"] {
            assert_eq!(site.get(&format!("configmaps/{name}"))["metadata"]["labels"][STAMP], Value::Null);
        }
        site.run_idle("install --prune").succeeds().never_says("precious");
    });
}

#[test]
fn uninstall_goes_in_reverse_and_leaves_no_record() {
    on_both(|cluster| {
        let site = Site::without_namespace(cluster);
        site.inventory(&["app, needs: [base]", "base"]);
        site.declare("base", &[deployment("operator"), config("settings", "1"), crd()]);
        site.write("app/component.yaml", "tasks: {z: {apply: z.yaml}, a: {needs: [z], apply: a.yaml}}");
        site.file("app/z.yaml", &[widget("first")]).file("app/a.yaml", &[config("second", "1")]);
        site.run("install").succeeds();
        site.run_idle("uninstall base --yes").exits(1).says("app still needs it");
        site.run_idle("uninstall").exits(2).says("--yes");
        site.run_idle("uninstall bsae --yes").exits(2).says("base");

        std::fs::remove_file(site.path("inventory.yaml")).unwrap();
        let output = site.run("uninstall --yes --json").succeeds();
        assert_eq!(output.count("deleted"), 6, "{output}");
        let order = [
            "configmaps/second",
            "widgets/first",
            "customresourcedefinitions/widgets.@ID@.example.com",
            "deployments/operator",
            "configmaps/settings",
            "namespaces/@ID@-ns",
        ];
        assert_eq!(site.deletions(), order);
        site.assert_lacks(&["/api/v1/namespaces/@NS@", &crd_url()]);
        assert_eq!(site.record(), [""; 0]);
        site.run_idle("uninstall --yes").succeeds().says("nothing is installed");
    });
}

#[test]
fn a_component_whose_kinds_another_uses_is_needed() {
    let site = Site::new(support::kubernetes());
    site.inventory(&["app, tags: [top]", "base"]).declare("base", &[crd()]).declare("app", &[widget("w")]);
    site.run("install").succeeds();
    site.run_idle("uninstall base --yes").exits(1).says("app still needs it");
    site.run("uninstall --tags top --yes").succeeds();
    assert_eq!(site.deletions(), ["widgets/w"]);
    site.run("uninstall base --yes").succeeds();
    assert_eq!(site.record(), [""; 0]);
}

#[test]
fn only_uninstall_removes_a_component() {
    let site = Site::new(support::kubernetes());
    site.inventory(&["app", "off", "dropped"]);
    for name in ["app", "off", "dropped"] {
        site.declare(name, &[config(name, "1")]);
    }
    site.run("install").succeeds();
    site.inventory(&["app", "off, enabled: false"]).declare("app", &[config("app", "2")]);
    site.run("install --prune --delete-data").succeeds().says("fitout uninstall off").says("fitout uninstall dropped");
    assert_eq!(site.deletions(), [""; 0]);
    site.run("uninstall dropped --yes").succeeds();
    assert_eq!(site.deletions(), ["configmaps/dropped"]);
}

#[test]
fn a_move_or_a_rename_keeps_the_object_and_a_clash_is_refused() {
    on_both(|cluster| {
        let site = Site::new(cluster);
        site.inventory(&["app", "other"]).declare("app", &[config("a", "1"), config("moving", "1")]);
        site.declare("other", &[config("b", "1"), config("moving", "2")]);
        site.run_idle("install").exits(2).says("ConfigMap/").says("differently");
        site.declare("other", &[config("b", "1")]).run("install").succeeds();
        let uids = || ["a", "moving"].map(|name| site.get(&format!("configmaps/{name}"))["metadata"]["uid"].clone());
        let before = uids();

        site.inventory(&["renamed", "other"]).declare("renamed", &[config("a", "1")]);
        site.declare("other", &[config("b", "1"), config("moving", "1")]).run("install --prune").succeeds();
        assert_eq!((uids(), site.deletions()), (before, vec![]));
        site.run("uninstall app --yes").exits(2);
        site.run("uninstall other --yes").succeeds();
        site.assert_lacks(&["configmaps/b", "configmaps/moving"]);
        site.assert_has(&["configmaps/a"]);
    });
}

#[test]
fn a_finalizer_is_named_and_its_operator_outlives_it() {
    on_both(|cluster| {
        let site = Site::new(cluster);
        site.write("app/component.yaml", "tasks: {z: {apply: z.yaml}, a: {needs: [z], apply: a.yaml}}");
        site.file("app/z.yaml", &[crd(), widget("w")]);
        site.file("app/a.yaml", &[deployment("operator"), config("settings", "1")]).run("install").succeeds();
        site.patch("widgets/w", json!({"metadata": {"finalizers": ["example.com/drain"]}}));

        site.run("uninstall --yes --timeout 2s").exits(1).says("finalizer example.com/drain");
        assert_eq!(site.deletions(), ["widgets/w"]);
        let mut again = site.spawn("uninstall --yes --json");
        again.wait_until_it_says("example.com/drain");
        site.assert_has(&["deployments/operator"]);
        site.patch("widgets/w", json!({"metadata": {"finalizers": null}}));
        again.wait().succeeds();
        site.assert_lacks(&["deployments/operator", &crd_url()]);
    });
}

#[test]
fn edits_are_undone_unless_changed_since() {
    on_both(|cluster| {
        let site = Site::new(cluster);
        let theirs = json!({"data": {"c.yaml": "a: old\nz: 1\n"}});
        site.create("configmaps", with(labelling(json!({"a": "old", "b": "old", "gone": "old"})), theirs));
        let merge = |name: &str| {
            format!(
                "{{merge_config: {{configmap: {name}, namespace: @NS@, key: c.yaml, values: {{a: new, b: {{c: 1}}}}}}}}"
            )
        };
        let tasks = format!("tasks: {{p: {{patch: p.yaml}}, m: {}, n: {}}}", merge("theirs"), merge("made"));
        site.write("app/component.yaml", tasks);
        site.file("app/p.yaml", &[labelling(json!({"a": "new", "b": "new", "c": "new", "gone": null}))]);
        site.run("install").succeeds();
        let labels = || site.get("configmaps/theirs")["metadata"]["labels"].clone();
        assert_eq!(labels(), json!({"a": "new", "b": "new", "c": "new"}));

        site.file("app/p.yaml", &[labelling(json!({"a": "newer", "b": "new", "gone": null}))]);
        site.run("install").succeeds();
        assert_eq!(labels(), json!({"a": "newer", "b": "new"}));

        let since = json!({"data": {"c.yaml": "a: new\nb: {c: 1}\nz: 2\n"}});
        site.patch("configmaps/theirs", with(labelling(json!({"b": "changed"})), since));
        site.run("uninstall --yes").succeeds();
        assert_eq!(labels(), json!({"a": "old", "b": "changed", "gone": "old"}));
        assert_eq!(site.get("configmaps/theirs")["data"]["c.yaml"], "a: old\nz: 2\n");
        site.assert_lacks(&["configmaps/made"]);
    });
}

#[test]
fn a_terminal_is_asked_first() {
    let site = Site::new(support::kubernetes());
    site.declare("app", &[config("a", "1"), config("old", "1")]).run("install").succeeds();
    site.declare("app", &[config("a", "2")]).answer("install", "n", || ()).succeeds().says("/old");
    assert_eq!((site.value("a"), site.value("old")), (Some("2".into()), Some("1".into())));
    site.answer("install", "y", || ()).succeeds();
    site.assert_lacks(&["configmaps/old"]);

    site.proxy.clear();
    site.answer("rollback", "", || ()).exits(1).says("/old");
    site.answer("uninstall", "no", || ()).exits(1).says("/a");
    assert!(site.proxy.writes().is_empty());
    site.answer("uninstall", "y", || site.patch("configmaps/a", kept(json!({})))).exits(1).says("now marked");
    site.answer("uninstall", "yes", || ()).succeeds();
    site.assert_has(&["configmaps/a"]);
    assert_eq!(site.record(), [""; 0]);
}

#[test]
fn others_resources_go_while_their_operator_still_runs() {
    on_both(|cluster| {
        let site = Site::new(cluster);
        site.write("app/component.yaml", "tasks: {crds: {apply: crds.yaml}, operator: {needs: [crds], apply: a.yaml}}");
        site.file("app/crds.yaml", &[crd()]).file("app/a.yaml", &[deployment("operator"), config("settings", "1")]);
        site.run("install").succeeds();
        let finalized = |name| with(widget(name), json!({"metadata": {"finalizers": ["example.com/drain"]}}));
        let pool = site.create("widgets", finalized("pool"));
        let mut handle = data::owned_by(finalized("handle"), &pool);
        handle["metadata"]["ownerReferences"][0]["controller"] = true.into();
        site.create("widgets", handle);

        let run = site.spawn("uninstall --yes --delete-data");
        for resource in ["widgets/pool", "widgets/handle"] {
            support::eventually("it is being deleted", || !site.has(resource));
            site.assert_has(&["deployments/operator"]);
            site.patch(resource, json!({"metadata": {"finalizers": null}}));
        }
        run.wait().succeeds();
        let order = ["widgets/pool", "customresourcedefinitions/widgets.@ID@.example.com", "deployments/operator"];
        assert_eq!(site.deletions()[..3], order);
    });
}
