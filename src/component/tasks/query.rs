//! The arguments that several kinds of task share: which objects are meant, and how long to wait for what.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::job::Job;
use crate::model::{InputError, Key, Lookup, Patience, Until, parse_duration};
use crate::source::normalise::checked_key;
use crate::template::expression;
use crate::yaml::{Content, Node, TextOr};

/// What a task does when it names only one of `retries` and `delay`.
const DEFAULT_PATIENCE: Patience = Patience { retries: 30, delay_ms: 5000 };

/// The keys that hold an expression about what the run will see.
const EXPRESSIONS: [&str; 2] = ["until", "fail_when"];

/// As kubectl's `--selector` takes it, or a map of labels.
pub type Selector = TextOr<BTreeMap<String, String>>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ObjectName {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub namespace: Option<String>,
}

impl ObjectName {
    pub fn key(&self) -> Result<Key, InputError> {
        checked_key(&self.api_version, &self.kind, self.namespace.as_deref(), &self.name)
    }
}

/// Without a `name`, a list. It has its namespace from the start, since a render may take it before the others have.
pub fn lookup(
    job: &Job,
    (api_version, kind): (&str, &str),
    namespace: Option<&str>,
    name: Option<&str>,
    selector: Option<Selector>,
) -> Result<Lookup, InputError> {
    let namespace = match namespace {
        Some("*") if name.is_none() => None,
        written => written.or(job.entry.namespace_name()),
    };
    let mut key = checked_key(api_version, kind, namespace, name.unwrap_or("any"))?;
    let selector = match selector {
        None => String::new(),
        Some(_) if name.is_some() => return Err(InputError::new("it takes either a name or a `selector`")),
        Some(TextOr::Text(text)) => text,
        Some(TextOr::Full(labels)) => {
            labels.iter().map(|(name, value)| term(name, value)).collect::<Result<Vec<_>, _>>()?.join(",")
        }
    };
    if name.is_none() {
        key.name.clear();
    }
    Ok(Lookup { selector, ..Lookup::new(api_version, key) })
}

/// A label with a comma in it would become two terms.
fn term(name: &str, value: &str) -> Result<String, InputError> {
    let is_plain = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    if is_plain(name) && is_plain(value) {
        return Ok(format!("{name}={value}"));
    }
    Err(InputError::new(format!("`{name}: {value}` cannot be a label")).help("use letters, digits, `-`, `_` and `.`"))
}

/// Fills in the templates of `arguments`. An expression is left for the run, and is filled in only if it is no
/// expression as it stands, as in `object.spec.size == {{ size | to_json }}`.
pub fn expand(job: &Job, arguments: &Node) -> Result<Node, InputError> {
    if !arguments.is_map() {
        return job.scope.expand(arguments);
    }
    let mut entries = Vec::new();
    for (key, node) in arguments.entries() {
        let is_expression = EXPRESSIONS.contains(&key.as_str()) && node.text().is_some_and(expression::is_valid);
        if is_expression {
            entries.push((key.clone(), node.clone()));
        } else if key == "http" {
            entries.push((key.clone(), expand(job, node)?));
        } else {
            let entry = arguments.with(Content::Map(vec![(key.clone(), node.clone())]));
            entries.extend_from_slice(job.scope.expand(&entry)?.entries());
        }
    }
    Ok(arguments.with(Content::Map(entries)))
}

/// Refuses an `until` or `fail_when` among `arguments` that reads anything but `names`.
pub fn check_expressions(arguments: &Node, names: &[&str]) -> Result<(), InputError> {
    for node in EXPRESSIONS.iter().filter_map(|key| arguments.get(key)) {
        let Some(text) = node.text() else { continue };
        expression::check_names(text, names).map_err(|error| error.at(node.place()))?;
        if expression::reads(text, "object") && expression::reads(text, "objects") {
            return Err(
                InputError::new("an expression is about either each `object` or all `objects`").at(node.place())
            );
        }
    }
    Ok(())
}

/// The names that an expression about the answer to `lookup` has.
pub fn names_for(lookup: &Lookup) -> &'static [&'static str] {
    if lookup.is_list() { &["object", "objects"] } else { &["object"] }
}

/// How many objects must exist unless the task says. An `until` about all of them speaks for itself.
pub fn default_count(until: Option<&Until>) -> usize {
    usize::from(!matches!(until, Some(Until::Expression(text)) if expression::reads(text, "objects")))
}

pub fn patience(retries: Option<u32>, delay: Option<&str>) -> Result<Option<Patience>, InputError> {
    let delay = delay.map(parse_duration).transpose()?;
    Ok((retries.is_some() || delay.is_some()).then(|| Patience {
        retries: retries.unwrap_or(DEFAULT_PATIENCE.retries),
        delay_ms: delay.map_or(DEFAULT_PATIENCE.delay_ms, |delay| delay.as_millis() as u64),
    }))
}
