use super::*;

fn inventory(text: &str) -> Project {
    Project::new().file("c/a.yaml", &thing("")).file("inventory.yaml", text)
}

fn chosen(only: &str, skip: &str) -> Project {
    let words = |text: &str| text.split_whitespace().map(str::to_owned).collect();
    let text = "components:
  a: {source: c, needs: b, tags: [web]}
  b: {source: c, needs: [c, off]}
  c: {source: c, tags: base}
  d: {source: c, tags: [web]}
  off: {source: gone, enabled: no, vars: {x: {$env: FITOUT_NEVER_SET}}}";
    Project { tags: Tags { only: words(only), skip: words(skip) }, ..inventory(text) }
}

#[test]
fn tags_take_what_is_needed_and_say_so() {
    for (only, skip, names, note) in [
        ("", "", "a b c d", "b needs off, which is not enabled and is not waited for"),
        ("a", "", "a b c", "c is included because b needs it"),
        ("web", "b", "a d", "a needs b, which is skipped and is not waited for"),
        ("", "base", "a b d", "b needs c, which is skipped and is not waited for"),
        ("off", "", "", "off is left out: it is not enabled"),
    ] {
        let project = chosen(only, skip);
        let rendered: Vec<String> =
            project.render().target.components.into_iter().map(|component| component.name).collect();
        assert_eq!(rendered.join(" "), names);
        let selection = project.load().unwrap();
        assert!(selection.notes.iter().any(|own| own == note), "{:?}", selection.notes);
        assert_eq!((selection.declared.len(), selection.disabled), (4, vec!["off".to_owned()]));
    }
    chosen("wbe", "bse").refuses("unknown tag `wbe`");
    chosen("", "bse").refuses("unknown tag `bse` | did you mean `base`?");
}

#[test]
fn a_bad_inventory_gets_its_line_and_the_nearest_name() {
    for (text, expected) in [
        ("name: a\ncomponets: {}", ":2: unknown key `componets` | did you mean `components`?"),
        ("components:\n  monitorng:", ":2: unknown component `monitorng` | did you mean `monitoring`?"),
        ("components:\n  xyz:", ":2: unknown component `xyz` | give it a `source`"),
        ("components:\n  a:\n    sorce: c", ":3: unknown key `sorce` | did you mean `source`?"),
        ("components:\n  a:\n    source:\n      chart: x\n      verison: 1", ":5: unknown key `verison`…`version`?"),
        ("components:\n  a:\n    source: cc", ":3: a: there is no file or folder cc"),
        ("components:\n  a:\n    source: c\n    enabled: maybe", ":4: expected true or false, found text"),
        ("components:\n  a:\n    source: c\n    namespace: My_Ns", ":4: `My_Ns` is not a valid namespace"),
        ("components:\n  a:\n    source: c\n    vars: {x: 1}", ":4: a: unknown variable `x`"),
        ("components:\n  a.b: {source: c}", ":2: `a.b` is not a valid name for a component"),
        ("components:\n  - a", ":1: expected a map, found a list"),
        ("components:\n  shop: {source: c}\n  b: {source: c, needs: [shpo]}", ":3: the needs of `b`…`shop`?"),
        ("components:\n  a: {source: c, needs: b}\n  b: {source: c, needs: a}", ":3:…cycle: a -> b -> a"),
        ("components:\n  a: {source: c, overrides: [{match: {}, ignore: [x]}]}", ":2: `x` is not a JSON pointer"),
        ("platform: openshift3", ":1: unknown choice `openshift3` | did you mean `openshift-3`?"),
        ("name: a\nrevisions: 0", ":2: `revisions` must be at least 1"),
        ("name: Prod", ":1: `Prod` is not a valid name"),
        ("name: a\n---\nname: b", ":3: a second YAML document"),
    ] {
        inventory(text).refuses(&format!("inventory.yaml{expected}"));
    }
}

#[test]
fn settings_merge_and_resolve_nothing() {
    let project = inventory("name: a\ncontext: 1.10\ncomponents: {c: {source: gone, vars: {x: {$file: gone}}}}");
    let settings = inventory::settings(&project.layer("prod.yaml", "name: b\nrevisions: 9").request).unwrap();
    let expected =
        inventory::Settings { name: "b".into(), context: Some("1.10".into()), revisions: 9, ..Default::default() };
    assert_eq!(settings, expected);
}
