//! A digest of all that the user gives a component, made without a cluster and without decrypting anything.
//!
//! It is published where no Secret's reader need be, so no declared secret goes into it: an encrypted file counts by
//! its ciphertext, and any other secret only by being there.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::declared::Declared;
use super::kind::Kind;
use super::variables;
use crate::inventory::{Ansible, Inventory, Source, TEMPLATE};
use crate::model::{Fingerprint, InputError, Unrecorded, digest};
use crate::source::location::Location;
use crate::source::{Contents, helm};
use crate::yaml::{Content, Node};

pub fn fingerprint(declared: &Declared, inventory: &Inventory, contents: &Contents) -> Result<Fingerprint, InputError> {
    let mut inputs = Inputs { contents, environment: BTreeMap::new(), secrets: Vec::new(), has_template: false };
    let entry = &declared.entry;
    let all = json!({
        "entry": inputs.value(&entry.node.without(&["vars", "vars_files", "tags", "enabled", "timeout"])),
        "source": inputs.source(declared),
        "tasks": entry.node.get("tasks").map(|tasks| contents.digest_named(tasks)),
        "vars_files": entry.vars_files.iter().map(|written| inputs.vars_file(declared, written)).collect::<Value>(),
        "vars": inputs.vars(declared, &written_vars(declared, inventory)?),
        "shared": inventory.shared.as_ref().and_then(|shared| inputs.shared(shared)),
        "registries": inventory.mirrors,
        "cluster": inventory.member.as_ref().map(|member| (&member.name, &member.labels)),
        "ansible": inventory.ansible.as_ref().map(|ansible| inputs.ansible(ansible)),
    });
    let whole = digest(&all);
    let withheld = Unrecorded(digest(&(&inputs.secrets, &inputs.environment)));
    let environment = inputs.environment.into_iter().map(|(name, value)| (name, digest(&(&whole, value)))).collect();
    Ok(Fingerprint { digest: whole, environment, is_gone: entry.is_gone, withheld })
}

fn written_vars(declared: &Declared, inventory: &Inventory) -> Result<Node, InputError> {
    // Without a definition, whether an `-e` is text depends on the kind of source, which is not read here.
    let written = |is_text| variables::written(&declared.entry, &inventory.assignments, |_| is_text);
    declared.vars(inventory)?.map_or_else(|| written(false).or_else(|_| written(true)), Ok)
}

struct Inputs<'a> {
    contents: &'a Contents,
    /// The variables that have been met, with their values.
    environment: BTreeMap<String, String>,
    /// The secrets that have been met, but for those of sops.
    secrets: Vec<Value>,
    /// Something has been met that sees the shared variables.
    has_template: bool,
}

/// Whether a value lies within something that is declared secret.
#[derive(Clone, Copy, PartialEq)]
enum Secrecy {
    Open,
    Secret,
}

impl Inputs<'_> {
    fn file(&self, path: PathBuf) -> Value {
        self.contents.digest(&Location::Disk(path)).into()
    }

    fn source(&self, declared: &Declared) -> Value {
        if let Some(fetched) = &declared.entry.fetched {
            return fetched.version.as_str().into();
        }
        match (&declared.definition, &declared.entry.source) {
            _ if declared.entry.is_gone => Value::Null,
            (Some(definition), _) => self.contents.digest(&definition.folder).into(),
            (None, Some(Source::Path(path))) => self.file(path.clone()),
            (None, Some(Source::Chart(chart))) if let Ok(helm::Chart::Local(path)) = helm::Chart::locate(chart) => {
                self.file(path)
            }
            (None, Some(Source::Chart(chart))) => json!([chart.version, chart.digest]),
            _ => Value::Null,
        }
    }

    fn vars_file(&mut self, declared: &Declared, written: &Node) -> Value {
        let location = Location::Disk(written.path(written.text().unwrap_or_default()));
        self.has_template |= location.is_template();
        // Read as values, it leads to the files that it refers to. A sops file's are its ciphertext.
        match location.read().and_then(|text| Node::parse(&text, &location.name())) {
            Ok(vars) if vars.is_map() && !location.is_template() => self.vars(declared, &vars),
            _ => self.contents.digest(&location).into(),
        }
    }

    fn shared(&mut self, shared: &Node) -> Option<Value> {
        self.has_template.then(|| self.value(shared))
    }

    fn vars(&mut self, declared: &Declared, vars: &Node) -> Value {
        let Some(definition) = &declared.definition else { return self.value(vars) };
        let mut values = serde_json::Map::new();
        for (name, node) in vars.entries() {
            let value = match (definition.file.vars.get(name), node.text()) {
                (Some(variable), _) if variable.secret => self.walk(node, Secrecy::Secret),
                (Some(variable), Some(path)) if variable.kind == Kind::Path => self.file(node.path(path)),
                _ => self.value(node),
            };
            values.insert(name.clone(), value);
        }
        values.into()
    }

    /// Any of its variables may reach any component.
    fn ansible(&self, ansible: &Ansible) -> Value {
        let mut parts = Vec::new();
        for path in &ansible.files {
            let folder = path.parent().unwrap_or(Path::new(""));
            parts.extend(
                [path.clone(), folder.join("group_vars"), folder.join("host_vars")].map(|path| self.file(path)),
            );
        }
        for flag in &ansible.extra {
            parts.push(flag.strip_prefix('@').map_or_else(|| flag.as_str().into(), |path| self.file(path.into())));
        }
        parts.into()
    }

    fn value(&mut self, node: &Node) -> Value {
        self.walk(node, Secrecy::Open)
    }

    fn walk(&mut self, node: &Node, secrecy: Secrecy) -> Value {
        let argument = |reference: &str| node.get(reference).and_then(Node::text);
        self.has_template |= node.get(TEMPLATE).is_some();
        if let Some(secret) = node.get("$secret") {
            return json!({"$secret": self.walk(secret, Secrecy::Secret)});
        }
        if let Some(path) = argument("$sops") {
            return json!({"$sops": self.file(node.path(path)), "key": argument("key")});
        }
        if let Some(path) = argument("$file") {
            let file = self.file(node.path(path));
            match secrecy {
                Secrecy::Open => return json!({"$file": file}),
                Secrecy::Secret => self.secrets.push(file),
            }
        }
        if let Some(name) = argument("$env")
            && let Ok(value) = std::env::var(name)
        {
            match secrecy {
                Secrecy::Open => drop(self.environment.insert(name.to_owned(), value)),
                Secrecy::Secret => self.secrets.push(value.into()),
            }
        }
        match &node.content {
            Content::Map(entries) => {
                entries.iter().map(|(key, node)| (key.clone(), self.walk(node, secrecy))).collect()
            }
            Content::List(items) => items.iter().map(|item| self.walk(item, secrecy)).collect(),
            _ if secrecy == Secrecy::Secret => {
                self.secrets.push(node.text().into());
                Value::Null
            }
            // As a number 1.10 is 1.1, and as text `true` is "true".
            _ => json!([node.text(), node.to_value()]),
        }
    }
}
