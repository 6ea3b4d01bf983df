//! The names that a component's expressions and templates see.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use minijinja::value::{Object, ObjectRepr};
use minijinja::{Value as Jinja, context};

use super::body::Body;
use super::definition::Definition;
use crate::inventory::{Ansible, Entry, Inventory};
use crate::model::{Facts, KubeVersion};
use crate::secret::values::each_text;
use crate::template::jinja;
use crate::template::late::Board;
use crate::template::scope::{Names, Scope};

/// Only `ansible`, which is all there is before a cluster is known.
pub fn before_cluster(ansible: Option<&Ansible>) -> Names {
    let mut names = Names::new();
    names.add("ansible", ansible.map_or_else(|| context! {}, |ansible| ansible.variables.to_template_value()));
    names
}

/// Of two names that are the same, the one added later counts: a given value replaces its default.
pub fn of(
    entry: &Entry,
    body: &Body,
    secrets: &BTreeSet<String>,
    inventory: &Inventory,
    facts: &Facts,
    board: &Board,
) -> Scope {
    let mut names = before_cluster(inventory.ansible.as_ref());
    names.add_group("cluster", board, cluster(facts, inventory));
    names.add_group("tasks", board, Jinja::UNDEFINED);
    let mirrors = inventory.mirrors.clone();
    names.add_text_filter("mirror", move |image| mirrors.rewrite(image));
    let folder = body.folder();
    names.include_with(move |name| Ok(folder.join(name).read()?.into_owned()));
    if let Some(namespace) = entry.namespace_name() {
        names.add("namespace", namespace.into());
    }
    if let Body::Defined { definition, .. } = body {
        add_defaults(&mut names, definition);
    }
    if let Body::Defined { given, .. } | Body::Manifests { given, .. } = body {
        for (name, value) in given {
            let mut holds_secret = false;
            each_text(value, &mut |text| holds_secret |= secrets.iter().any(|secret| text.contains(secret)));
            if value.as_str().is_some_and(|text| secrets.contains(text)) {
                names.add_secret(name, jinja::from_json(value));
            } else if holds_secret {
                names.add_suspect(name, jinja::from_json(value));
            } else {
                names.add(name, jinja::from_json(value));
            }
        }
    }
    names.into_scope()
}

fn add_defaults(names: &mut Names, definition: &Definition) {
    for (name, variable) in &definition.file.vars {
        if let Some(default) = definition.default_of(name) {
            let rule = variable.rule();
            let what = format!("the default of `{name}`");
            names.add_lazy(name, default, move |node| rule.read(&node).map_err(|error| error.within(&what)));
        }
    }
    for (name, node) in definition.node.get("let").iter().flat_map(|node| node.entries()) {
        names.add_lazy(name, node, |node| Ok(node.into_value()));
    }
}

pub fn cluster(facts: &Facts, inventory: &Inventory) -> Jinja {
    let member = inventory.member.as_ref();
    let apis = facts.apis.clone();
    context! {
        name => member.map_or(Jinja::UNDEFINED, |member| member.name.as_str().into()),
        labels => member.map_or_else(|| context! {}, |member| jinja::from_json(&serde_json::json!(member.labels))),
        platform => facts.platform.to_string(),
        version => Jinja::from_object(Version(facts.version)),
        multitenant => facts.multitenant,
        serves => Jinja::from_function(move |api_version: &str| apis.serves(api_version)),
    }
}

/// Prints as `1.34`, and has no order: as text or as a number, 1.9 would come after it.
#[derive(Debug)]
struct Version(KubeVersion);

impl Object for Version {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        match key.as_str()? {
            "major" => Some(self.0.major.into()),
            "minor" => Some(self.0.minor.into()),
            _ => None,
        }
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)
    }
}
