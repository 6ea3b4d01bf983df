//! Expands a variable's templates on demand, and with them those of the variables that they name.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, LazyLock};

use minijinja::Value as Jinja;
use minijinja::value::{Enumerator, Object, Rest, ValueOrKwargs};
use parking_lot::Mutex;
use regex::{Captures, Regex};
use serde_json::{Map, Value, json};

use super::lookup;
use super::outcome::{Failure, Outcome, Resolved, Variable};
use super::raw::Raw;
use super::store::Store;
use super::tree::ALL;
use crate::model::InputError;
use crate::template::jinja::{self, Fault};

/// How many variables may stand between the one that is asked for and a plain value.
const MAX_CHAIN: usize = 16;
/// How far down in lists and maps a template may be. With the chain, this bounds the stack.
const MAX_NESTING: usize = 16;
const MAX_TEXT: usize = 16 << 20;

/// A variable of the first master.
pub fn resolve(store: &Arc<Store>, name: &str) -> Result<Option<Resolved>, InputError> {
    match outcome(store, Variable { host: store.first_master.clone(), name: name.to_owned() }, &[]) {
        Ok(resolved) => Ok(resolved),
        Err(Failure::Undefined(error) | Failure::Fault(error)) => Err(error),
    }
}

/// The first master's variables, for a component's expressions.
pub fn for_components(store: &Arc<Store>) -> Jinja {
    Scope::new(store, Vec::new(), None).view(Some(store.first_master.clone()))
}

/// `chain` holds the variables that are waiting for this one.
fn outcome(store: &Arc<Store>, variable: Variable, chain: &[Variable]) -> Outcome {
    let vars = store.vars_of(&variable.host).map_err(Failure::Fault)?;
    // Only the inventory's own templates see the roles' defaults: a component has defaults of its own.
    let role_default = || if chain.is_empty() { None } else { store.role_defaults.get(&variable.name) };
    let Some(entry) = vars.get(&variable.name).map(Arc::as_ref).or_else(role_default) else {
        return Ok(magic(store, &variable).map(|value| Resolved { value, secret: false }));
    };
    let placed = |error: InputError| match error.place {
        Some(_) => error,
        None => error.within(&variable.name).at(entry.place.clone()),
    };
    if let Some(start) = chain.iter().position(|waiting| *waiting == variable) {
        let names: Vec<&str> = chain.iter().skip(start).chain([&variable]).map(|link| link.name.as_str()).collect();
        let error = InputError::new(format!("it is defined by itself: {}", names.join(" -> ")));
        return Err(Failure::Fault(placed(error.help("give one of these a plain value"))));
    }
    if chain.len() >= MAX_CHAIN {
        let error = InputError::new(format!("templates name each other past the limit of {MAX_CHAIN} levels"));
        return Err(Failure::Fault(placed(error)));
    }
    store.remember(&variable, || {
        let chain = [chain, std::slice::from_ref(&variable)].concat();
        let mut expansion = Expansion { store, host: &variable.host, chain, vaulted: entry.vaulted, secret: false };
        let value = expansion.value(&entry.value, 0).map_err(|failure| failure.map(placed))?;
        Ok(Some(Resolved { value, secret: expansion.secret }))
    })
}

/// The variables that Ansible itself provides, as far as they need no connection.
fn magic(store: &Store, Variable { host, name }: &Variable) -> Option<Value> {
    Some(match name.as_str() {
        "inventory_hostname" => json!(host),
        "inventory_hostname_short" => json!(host.split('.').next()),
        "inventory_dir" => {
            json!(std::path::absolute(store.folders.first()?.join(".")).ok()?.to_str()?.trim_end_matches('/'))
        }
        "groups" => {
            store.tree.group_names().into_iter().map(|group| (group, json!(store.tree.hosts_of(group)))).collect()
        }
        "group_names" => json!(store.groups_of(host).into_iter().collect::<BTreeSet<_>>()),
        _ => return None,
    })
}

/// The work on one variable.
struct Expansion<'a> {
    store: &'a Arc<Store>,
    host: &'a str,
    chain: Vec<Variable>,
    /// The variable is written in an encrypted file.
    vaulted: bool,
    /// Some part of its value came out of a vault.
    secret: bool,
}

impl Expansion<'_> {
    /// Plain loops take far less stack for each level than `collect` does.
    fn value(&mut self, raw: &Raw, depth: usize) -> Result<Value, Failure> {
        match raw {
            Raw::List(items) => {
                let mut list = Vec::new();
                for item in items {
                    list.push(self.value(item, depth + 1)?);
                }
                list.retain(|item| !jinja::is_omitted(item));
                Ok(list.into())
            }
            Raw::Map(entries) => {
                let mut map = Map::new();
                for (key, entry) in entries {
                    map.insert(key.clone(), self.value(&entry.value, depth + 1)?);
                }
                map.retain(|_, value| !jinja::is_omitted(value));
                Ok(map.into())
            }
            Raw::Final(value) => Ok(self.leaf(value.clone(), false)),
            Raw::Vault(text) => Ok(self.leaf(self.store.vault.decrypt(text).map_err(Failure::Fault)?.into(), true)),
            Raw::Template(text) => self.template(text, depth).map(|(value, secret)| self.leaf(value, secret)),
        }
    }

    fn leaf(&mut self, value: Value, secret: bool) -> Value {
        if secret || self.vaulted {
            self.secret = true;
            // Masking every `true` in the output would hide nothing and make it unreadable.
            for text in texts(&value).into_iter().filter(|text| jinja::read_bool(text).is_none()) {
                self.store.add_secret(text);
            }
        }
        value
    }

    fn template(&self, text: &str, depth: usize) -> Result<(Value, bool), Failure> {
        if depth > MAX_NESTING && jinja::is_template(text) {
            let message = format!("a template is nested past the limit of {MAX_NESTING} levels");
            return Err(Failure::Fault(InputError::new(message)));
        }
        let notes = Arc::new(Mutex::new(Notes::default()));
        let scope = Scope::new(self.store, self.chain.clone(), Some(Arc::clone(&notes)));
        let result =
            jinja::try_expand(&self.store.jinja, &keep_backslashes(text), &scope.view(Some(self.host.to_owned())));
        let Notes { read, secret, undefined, fault } = std::mem::take(&mut *notes.lock());
        match (result, fault) {
            (_, Some(fault)) => Err(Failure::Fault(fault)),
            (Ok(value), _) if texts(&value).iter().map(|text| text.len()).sum::<usize>() > MAX_TEXT => {
                Err(Failure::Fault(InputError::new(format!("it expands past the limit of {} MiB", MAX_TEXT >> 20))))
            }
            (Ok(value), _) => Ok((with_line_ends_of(text, value), secret)),
            (Err(Fault::Undefined(error)), _) => {
                let error = error.help("set it in the inventory or with -e; hosts' facts are not known here");
                Err(Failure::Undefined(undefined.unwrap_or(error)))
            }
            (Err(Fault::Syntax(error)), _) => Err(Failure::Fault(
                error.help("if the braces are not Jinja's, mark the value !unsafe or put it in {% raw %}"),
            )),
            (Err(Fault::Other(error)), _) => Err(Failure::Fault(without_values(error, &read))),
        }
    }
}

/// Ansible gives text at least the final line ends that its template had.
fn with_line_ends_of(template: &str, mut value: Value) -> Value {
    let line_ends = |text: &str| text.len() - text.trim_end_matches('\n').len();
    if let Value::String(text) = &mut value {
        text.push_str(&"\n".repeat(line_ends(template).saturating_sub(line_ends(text))));
    }
    value
}

/// A filter's complaint may quote what it was given.
fn without_values(error: InputError, read: &[Value]) -> InputError {
    let mut lines = read.iter().flat_map(texts).flat_map(str::lines).map(str::trim);
    if lines.any(|line| line.len() > 3 && error.message.contains(line)) {
        return InputError::new("a filter in its template cannot use the value that it is given");
    }
    error
}

fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) if !text.is_empty() => vec![text],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(map) => map.values().flat_map(texts).collect(),
        _ => Vec::new(),
    }
}

/// Ansible takes a backslash in a quoted string within `{{ }}` as it stands, so that `'\.'` and `'\1'` reach a
/// regular expression. Jinja would read an escape.
fn keep_backslashes(text: &str) -> String {
    static PARTS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let string = r#"'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*""#;
        let tags =
            format!(r#"(?s)\{{%[-+]?\s*raw\b.*?endraw\s*[-+]?%\}}|\{{%.*?%\}}|(\{{\{{(?:{string}|[^'"])*?\}}\}})"#);
        [tags, format!("(?s){string}")].map(|pattern| Regex::new(&pattern).expect("a fixed pattern"))
    });
    if !text.contains('\\') {
        return text.to_owned();
    }
    let [tags, strings] = &*PARTS;
    let doubled = |string: &Captures| {
        let (quote, rest) = string[0].split_at(1);
        let body = rest.strip_suffix(quote).unwrap_or(rest);
        format!("{quote}{}{quote}", body.replace('\\', r"\\").replace(quote, &format!(r"\{quote}")))
    };
    let replaced = tags.replace_all(text, |tag: &Captures| match tag.get(1) {
        Some(expression) => strings.replace_all(expression.as_str(), doubled).into_owned(),
        None => tag[0].to_owned(),
    });
    replaced.into_owned()
}

/// What one template met while it ran. Jinja's own errors cannot carry a place or a remedy.
#[derive(Default)]
struct Notes {
    read: Vec<Value>,
    secret: bool,
    undefined: Option<InputError>,
    fault: Option<InputError>,
}

/// What a template sees.
#[derive(Clone)]
struct Scope {
    store: Arc<Store>,
    chain: Vec<Variable>,
    /// `None` in a component's expression, where no failure is covered for.
    notes: Option<Arc<Mutex<Notes>>>,
    /// `None` is `hostvars`, whose keys are hosts.
    host: Option<String>,
}

impl Scope {
    fn new(store: &Arc<Store>, chain: Vec<Variable>, notes: Option<Arc<Mutex<Notes>>>) -> Self {
        Self { store: Arc::clone(store), chain, notes, host: None }
    }

    fn view(&self, host: Option<String>) -> Jinja {
        Jinja::from_object(Self { host, ..self.clone() })
    }

    fn hand_over(&self, outcome: Outcome) -> Option<Jinja> {
        let mut notes = self.notes.as_deref().map(Mutex::lock);
        match (outcome, &mut notes) {
            (Ok(resolved), notes) => resolved.map(|Resolved { value, secret }| {
                let handed = jinja::from_json(&value);
                if let Some(notes) = notes {
                    notes.secret |= secret;
                    if !notes.read.contains(&value) {
                        notes.read.push(value);
                    }
                }
                handed
            }),
            (Err(Failure::Undefined(error)), Some(notes)) => {
                notes.undefined = Some(error);
                None
            }
            (Err(Failure::Undefined(error) | Failure::Fault(error)), notes) => {
                if let Some(notes) = notes {
                    notes.fault.get_or_insert(error.clone());
                }
                Some(jinja::invalid(error.to_string()).with_source(error).into())
            }
        }
    }

    /// `lookup` joins several results with commas; `query` lists them.
    fn lookup(&self, as_list: bool) -> Jinja {
        let scope = self.clone();
        Jinja::from_function(move |arguments: Rest<ValueOrKwargs>| {
            let outcome = lookup::call(&scope.store, &arguments.into_values()).map(|found| {
                let texts: Vec<&str> = found.iter().map(|result| result.text.as_str()).collect();
                let value = if as_list { json!(texts) } else { json!(texts.join(",")) };
                Some(Resolved { value, secret: found.iter().any(|result| result.vaulted) })
            });
            scope.hand_over(outcome.map_err(Failure::Fault))
        })
    }
}

impl Object for Scope {
    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        let name = key.as_str()?;
        let Some(host) = &self.host else {
            let is_known = self.store.tree.has_host(name) || name == self.store.first_master;
            return is_known.then(|| self.view(Some(name.to_owned())));
        };
        let variable = Variable { host: host.clone(), name: name.to_owned() };
        match (outcome(&self.store, variable, &self.chain), name) {
            (Ok(None), "hostvars") => Some(self.view(None)),
            (Ok(None), "lookup" | "query" | "q") if self.notes.is_some() => Some(self.lookup(name != "lookup")),
            (outcome, _) => self.hand_over(outcome),
        }
    }

    /// Listing a host's variables would resolve, and could print, every one of them.
    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match self.host {
            Some(_) => Enumerator::NonEnumerable,
            None => Enumerator::Values(self.store.tree.hosts_of(ALL).into_iter().map(Jinja::from).collect()),
        }
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Ansible variables")
    }
}
