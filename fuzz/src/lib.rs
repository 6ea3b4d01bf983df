//! What each fuzz target checks. The parsers are compiled in from their source files, so the build is small and
//! fitout's library need not export them.

#[allow(dead_code)]
#[path = "../../src/model"]
mod model {
    mod input;
    mod key;
    mod object;

    pub use self::{input::*, key::*, object::*};
}

#[allow(dead_code)]
#[path = "../../src/inventory/ansible"]
mod ansible {
    pub mod ini;
    pub mod literal;
    pub mod range;
    pub mod raw;
    pub mod tree;
}

#[allow(dead_code)]
#[path = "../../src/source/openshift"]
mod openshift {
    mod generate;
    mod process;

    pub use self::process::process;
}

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::ansible::tree::{ALL, Tree};

/// A refusal points at a line of the file. In an accepted inventory, groups and hosts agree on who is in which.
pub fn ini(text: &str) {
    let mut tree = Tree::default();
    if let Err(error) = ansible::ini::parse(text, "hosts", false, &mut tree) {
        let line = error.place.and_then(|place| place.line).expect("every refusal has a line");
        assert!((1..=text.split(['\n', '\r']).count()).contains(&line));
        return;
    }
    for group in tree.group_names().into_iter().filter(|group| *group != ALL).take(8) {
        if let Some(host) = tree.hosts_of(group).first() {
            assert!(tree.groups_of(host, &[]).contains(&group));
        }
    }
}

/// Any text is some value, and that value, written as Python would, reads back the same.
pub fn literal(text: &str) {
    let value = ansible::literal::value(text);
    let written = python(&value);
    // A bare tuple gains a level when it is written, which may take it past the limit.
    if written.matches(['[', '{']).count() < 100 {
        assert_eq!(ansible::literal::value(&written), value);
    }
}

fn python(value: &Value) -> String {
    match value {
        Value::Null => "None".to_owned(),
        Value::Bool(true) => "True".to_owned(),
        Value::Bool(false) => "False".to_owned(),
        Value::Array(items) => format!("[{}]", items.iter().map(python).collect::<Vec<_>>().join(", ")),
        Value::Object(map) => {
            let pairs = map.iter().map(|(key, item)| format!("{}: {}", json!(key), python(item)));
            format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

/// The input is a whole Template in JSON, or three lines: an expression, a parameter's value, and text that refers
/// to both. Processing again with the generated values kept gives the same objects.
pub fn template(text: &str) {
    let template = serde_json::from_str(text).ok().filter(Value::is_object).unwrap_or_else(|| {
        let mut lines = text.splitn(3, '\n');
        let [from, value, body] = [(); 3].map(|()| lines.next().unwrap_or_default());
        json!({
            "parameters": [{"name": "G", "generate": "expression", "from": from}, {"name": "V", "value": value}],
            "labels": {body: body},
            "objects": [body_in_each_position(body)],
        })
    });
    let none = BTreeMap::new();
    let Ok(first) = openshift::process(&template, &none, &none) else { return };
    let Ok(second) = openshift::process(&template, &none, &first.generated) else { panic!("refused the second time") };
    assert_eq!(first.objects, second.objects);
    assert_eq!(first.generated, second.generated);
}

fn body_in_each_position(body: &str) -> Value {
    json!({"metadata": {"namespace": body}, "data": {body: [body]}, "spec": body})
}
