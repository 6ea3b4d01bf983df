use serde_json::{Value, json};

use super::markdown::{self, Comment};
use super::{Detail, Review};
use crate::model::{Change, ChangeKind, ComponentChange, Effect, FieldChange, Grant, RestartCause, Verb};

fn change(component: &str, action: Verb, object: &str, fields: &[(&str, Value, Value)]) -> Change {
    let given = |value: &Value| (!value.is_null()).then(|| value.clone());
    let field = |(path, before, after): &(&str, Value, Value)| FieldChange {
        path: (*path).to_owned(),
        before: given(before),
        after: given(after),
    };
    let fields = fields.iter().map(field).collect();
    Change {
        component: component.into(),
        action,
        object: object.into(),
        reason: None,
        unverified: None,
        fields,
        effects: Vec::new(),
    }
}

fn upgrade() -> Review {
    let label = |path| (path, json!("1"), json!("2"));
    let replicas = ("spec.replicas", json!(1), json!(3));
    let schema = |path: &str| format!("spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.{path}");
    let hook = |action| Change {
        reason: (action != Verb::Delete).then(|| "a hook".into()),
        effects: vec![Effect::Hook],
        ..change("shop", action, "Job/shop/migrate", &[])
    };
    let image = Effect::Image {
        before: Some("example.com:5000/db:15@sha256:1".into()),
        after: Some("example.com:5000/db:16".into()),
    };
    let changes = vec![
        change("blog", Verb::Update, "Deployment/blog/web", std::slice::from_ref(&replicas)),
        Change {
            reason: Some("from Helm".into()),
            ..change(
                "blog",
                Verb::Adopt,
                "Service/blog/web",
                &[("metadata.annotations[\"meta.helm.sh/release-name\"]", json!("a"), json!(null))],
            )
        },
        hook(Verb::Create),
        hook(Verb::Delete),
        change(
            "shop",
            Verb::Update,
            "CustomResourceDefinition/carts.example.com",
            &[
                (&schema("size.description"), json!("old"), json!("new")),
                (&schema("description"), json!(null), json!({"type": "string"})),
                (&schema("size.maximum"), json!(null), json!(9)),
                (&schema("a.minLength"), json!(null), json!(1)),
                (&schema("b.minLength"), json!(null), json!(1)),
                (&schema("c.minLength"), json!(null), json!(1)),
                (&schema("list.items.properties.gone"), json!({"type": "string", "description": "long"}), json!(null)),
            ],
        ),
        change("shop", Verb::Update, "Service/shop/db", &[label("metadata.labels.version")]),
        change("shop", Verb::Update, "Deployment/shop/web", &[label("metadata.labels.version"), replicas.clone()]),
        Change {
            effects: vec![image, Effect::Restart { causes: vec![RestartCause::Image, RestartCause::Labels] }],
            ..change(
                "shop",
                Verb::Update,
                "StatefulSet/shop/db",
                &[
                    label("metadata.labels.version"),
                    replicas,
                    label("spec.template.metadata.labels.version"),
                    ("spec.minReadySeconds", json!(null), json!(5)),
                ],
            )
        },
        Change {
            effects: vec![Effect::Allows {
                grants: vec![Grant { verbs: vec!["get".into()], resources: vec!["secrets".into()] }],
            }],
            ..change("shop", Verb::Create, "Role/shop/web", &[])
        },
        change("shop", Verb::Delete, "PersistentVolumeClaim/shop/old", &[]),
    ];
    let (before, after) = (Some("1.0".into()), Some("2.0".into()));
    Review {
        sources: vec![ComponentChange { component: "shop".into(), change: ChangeKind::Changed, before, after }],
        changes,
    }
}

fn text(review: &Review, detail: Detail) -> String {
    review.lines(detail).iter().map(|line| line.render(false) + "\n").collect()
}

#[test]
fn an_upgrade_begins_with_its_summary_and_says_each_thing_once() {
    let folded = text(&upgrade(), Detail::Folded);
    assert!(folded == include_str!("upgrade.diff"), "{folded}");

    let full = text(&upgrade(), Detail::Full);
    assert_eq!(full.matches("labels.version: \"2\"").count(), 4);
    assert!(
        ["- delete Job/shop/migrate", "meta.helm.sh", "size.description: new"].iter().all(|text| full.contains(text))
    );
}

fn comment(review: &Review) -> String {
    markdown::render(Comment {
        headline: "Plan",
        notices: Vec::new(),
        reviews: vec![(None, review)],
        detail: Detail::Folded,
    })
}

#[test]
fn a_comment_fits_and_no_value_leaves_its_fence() {
    let mut review = upgrade();
    let escape = json!("a\n````\n</details>@everyone\n");
    review.changes.push(change("<b>", Verb::Update, "ConfigMap/n/c", &[("data.page", json!(null), escape)]));
    let small = comment(&review);
    assert!(
        small.contains("<details><summary><b>blog</b> · 1 to update, 1 to adopt</summary>\n\n```diff\n"),
        "{small}"
    );
    assert!(
        small.contains("<b>&#60;b&#62;</b>") && small.contains("`````diff\n") && !small.contains("left out"),
        "{small}"
    );

    for (components, objects) in [(3, 3000), (3000, 3)] {
        let mut large = review.clone();
        for (component, object) in
            (0..components).flat_map(|component| (0..objects).map(move |object| (component, object)))
        {
            large.changes.push(change(
                &format!("t{component}"),
                Verb::Delete,
                &format!("Secret/t{component}/é{object}"),
                &[],
            ));
        }
        let text = comment(&large);
        assert!((50_000..65_000).contains(&text.len()), "{}", text.len());
        assert!(text.contains("left out") && text.contains("! adopt Service/blog/web"));
        assert_eq!(text.matches("<details>").count(), text.matches("\n\n</details>").count());
    }
}
