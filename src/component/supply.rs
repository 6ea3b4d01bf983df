//! Supplies one component's `$output`, `$cluster` and `$generate`, and the late values of its `$template`s.
//!
//! A `$cluster` becomes a read task that goes before all the component's others, so it is planned, waited for and
//! looked at again just as a `read` is. If any value is lacking, the whole component is deferred.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use minijinja::Value as Jinja;
use serde::Deserialize;
use serde_json::Value;

use super::generate::{self, Generator, Recipe};
use super::offer::{Offer, Offers};
use super::{answers, scope};
use crate::inventory::{CLUSTER, Entry, GENERATE, Inventory, Supplier, split_dotted};
use crate::model::{InputError, Intent, Lookup, Read, Task, TaskId, Until};
use crate::secret::values::each_text;
use crate::source::Context;
use crate::source::normalise::checked_key;
use crate::template::late::{Board, Late, Tracker};
use crate::yaml::Node;

/// What a component's references have brought with them.
#[derive(Default)]
pub struct Supplied {
    pub generated: BTreeMap<String, String>,
    pub secrets: BTreeSet<String>,
    pub reads: Vec<Task>,
    /// The tasks whose values it lacks.
    pub lacks: BTreeSet<TaskId>,
}

pub struct Supply<'a> {
    entry: &'a Entry,
    context: &'a Context<'a>,
    generator: &'a Generator<'a>,
    /// All that the component generates, if that is known.
    generated_names: Option<BTreeSet<String>>,
    /// Of the components that it needs. One that is neither in this run nor in the record has none.
    offers: Offers,
    board: Board,
    tracker: Tracker,
    supplied: RefCell<Supplied>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct ClusterField {
    api_version: String,
    kind: String,
    name: String,
    namespace: Option<String>,
    path: String,
}

impl<'a> Supply<'a> {
    pub fn new(
        entry: &'a Entry,
        context: &'a Context<'a>,
        generator: &'a Generator<'a>,
        generated_names: Option<BTreeSet<String>>,
        rendered: &Offers,
    ) -> Self {
        let (board, mut offers) = (answers::board(context), Offers::new());
        for need in &entry.needs {
            let Some(offer) = rendered.get(need).cloned().or_else(|| from_record(context, need)) else { continue };
            for (name, output) in &offer.known {
                board.set(format!("outputs.{need}.{name}"), Late::known(&output.value, output.is_secret));
            }
            offer.pending.keys().for_each(|name| board.set(format!("outputs.{need}.{name}"), Late::Pending));
            if offer.is_unknown {
                board.set(format!("outputs.{need}"), Late::Pending);
            }
            offers.insert(need.clone(), offer);
        }
        let (tracker, supplied) = Default::default();
        Self { entry, context, generator, generated_names, offers, board, tracker, supplied }
    }

    /// What a `$template` sees besides the shared variables.
    pub fn names(&self, inventory: &Inventory) -> BTreeMap<String, Jinja> {
        let group = |name: &str, fixed| (name.to_owned(), self.board.group(name, fixed, &self.tracker));
        [group("cluster", scope::cluster(self.context.facts, inventory)), group("outputs", Jinja::UNDEFINED)].into()
    }

    pub fn generate(&self, name: &str, recipe: &Recipe) -> Result<String, InputError> {
        recipe.check()?;
        let value = self.generator.value(self.entry, name, recipe, self.generated_names.as_ref())?;
        let mut supplied = self.supplied.borrow_mut();
        supplied.generated.insert(generate::key_of(name), value.clone());
        supplied.secrets.insert(value.clone());
        Ok(value)
    }

    pub fn finish(self) -> Supplied {
        let (uses, mut supplied) = (self.tracker.uses(), self.supplied.into_inner());
        for (component, offer) in &self.offers {
            let is_used = |name: &str| uses.late.contains(&format!("outputs.{component}.{name}"));
            let secrets = offer.known.iter().filter(|(name, output)| output.is_secret && is_used(name));
            for (_, output) in secrets {
                each_text(&output.value, &mut |text| {
                    supplied.secrets.extend((!text.is_empty()).then(|| text.to_owned()))
                });
            }
            let pending = offer.pending.iter().filter(|(name, _)| is_used(name));
            supplied.lacks.extend(pending.flat_map(|(_, after)| after).cloned());
            if uses.missing.contains(&format!("outputs.{component}")) {
                supplied.lacks.insert(TaskId::new(component, "outputs"));
            }
        }
        let of_cluster = uses.missing.iter().filter(|name| name.starts_with("cluster."));
        supplied.lacks.extend(of_cluster.map(|name| TaskId::new(&self.entry.name, name)));
        supplied
    }

    fn output(&self, argument: &Node) -> Result<(Value, bool), InputError> {
        let Some((component, name)) = argument.text().and_then(|text| text.rsplit_once('.')) else {
            return Err(InputError::new("`$output` takes COMPONENT.NAME"));
        };
        let Some(offer) = self.offers.get(component) else {
            if !self.entry.needs.iter().any(|need| need == component) {
                return Err(InputError::new(format!("it uses an output of {component}, and does not need it")).help(
                    format!("add `needs: [{component}]`: only an output that the inventory itself names implies that"),
                ));
            }
            return Err(InputError::new(format!(
                "{component} is not part of this run and is not installed, so it has no outputs"
            ))
            .help(format!("install {component} first, or in the same run")));
        };
        if let Some(output) = offer.known.get(name) {
            return Ok((output.value.clone(), output.is_secret));
        }
        let after = match offer.pending.get(name) {
            Some(after) => after.clone(),
            None if offer.is_unknown => [TaskId::new(component, "outputs")].into(),
            None => {
                let names = offer.known.keys().chain(offer.pending.keys());
                return Err(
                    InputError::unknown("output", name, names).within(format_args!("the outputs of {component}"))
                );
            }
        };
        self.supplied.borrow_mut().lacks.extend(after);
        Ok((Value::Null, false))
    }

    fn cluster_field(&self, argument: &Node) -> Result<(Value, bool), InputError> {
        let ClusterField { api_version, kind, name, namespace, path } = argument.typed()?;
        let is_namespaced = self.context.facts.apis.nearest(&api_version, &kind).is_none_or(|served| served.namespaced);
        let namespace = if is_namespaced { namespace.as_deref().or(self.entry.namespace_name()) } else { None };
        let key = checked_key(&api_version, &kind, namespace, &name)?;
        let mut parts = split_dotted(&path.replace('[', ".").replace(']', ""));
        if parts.iter().any(String::is_empty) {
            return Err(InputError::new(format!("`{path}` is not a path such as spec.domain or status.ingress[0].ip")));
        }
        let is_decoded = key.is_secret() && parts.len() == 2 && parts[0] == "stringData";
        if is_decoded {
            parts[0] = "data".to_owned();
        }

        let (task, is_secret) = (format!("{CLUSTER}:{key}:{path}"), key.is_secret());
        let mut lookup = Lookup { until: Some(has_field(&parts)), ..Lookup::new(&api_version, key) };
        let id = TaskId::new(&self.entry.name, &task);
        let answer = answers::of_lookup(self.context, &id, &mut lookup);
        let mut supplied = self.supplied.borrow_mut();
        if !supplied.reads.iter().any(|read| read.name == task) {
            supplied.reads.push(Task {
                name: task,
                needs: Vec::new(),
                intents: vec![Intent::Read(Read::Objects(lookup))],
            });
        }
        let Some(answer) = answer else {
            supplied.lacks.insert(id);
            return Ok((Value::Null, false));
        };
        let value = parts.iter().fold(&answer["object"], |parent, part| match part.parse::<usize>() {
            Ok(index) if parent.is_array() => &parent[index],
            _ => &parent[part],
        });
        if is_secret && parts[0] == "data" {
            let encoded = value.as_object().into_iter().flat_map(|data| data.values()).chain([value]);
            supplied
                .secrets
                .extend(encoded.filter_map(Value::as_str).map(answers::decoded).filter(|text| !text.is_empty()));
        }
        match value.as_str() {
            Some(encoded) if is_decoded => Ok((answers::decoded(encoded).into(), true)),
            _ => Ok((value.clone(), is_secret)),
        }
    }
}

impl Supplier for Supply<'_> {
    fn supply(&self, kind: &str, argument: &Node) -> Result<(Value, bool), InputError> {
        match kind {
            CLUSTER => self.cluster_field(argument),
            GENERATE => {
                let recipe = argument.without(&["name"]).typed()?;
                let Some(name) = argument.get("name").and_then(Node::text) else {
                    return Err(InputError::new(
                        "a `$generate` needs a `name` to be kept by, in -e and in an item of a list that has none",
                    )
                    .help("write it as {$generate: {name: admin}}"));
                };
                Ok((self.generate(name, &recipe)?.into(), true))
            }
            _ => self.output(argument),
        }
    }

    fn lacks_any(&self) -> bool {
        !self.supplied.borrow().lacks.is_empty() || !self.tracker.uses().missing.is_empty()
    }
}

/// Without a cluster there is no record either, so the outputs are simply not known.
fn from_record(context: &Context, component: &str) -> Option<Offer> {
    if context.cluster.is_none() && context.previous.is_none() {
        return Some(Offer { is_unknown: true, ..Offer::default() });
    }
    Some(Offer { known: context.previous?.component(component)?.outputs.clone(), ..Offer::default() })
}

fn has_field(parts: &[String]) -> Until {
    let is_name = |part: &str| part.starts_with(char::is_alphabetic) && part.chars().all(|c| c.is_ascii_alphanumeric());
    let step = |part: &String| match part.parse::<usize>() {
        Ok(index) => format!("[{index}]"),
        Err(_) if is_name(part) => format!(".{part}"),
        Err(_) => format!("[{}]", Value::from(part.as_str())),
    };
    Until::Expression(format!("(object{} | default(none)) is not none", parts.iter().map(step).collect::<String>()))
}
