//! A set of named values, and the templates and expressions that are filled in from it.
//!
//! A lazy value, such as a variable's default, is worked out when it is first read. So they may use each other in any
//! order, and one that makes no sense on this platform is never in the way.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use minijinja::value::{Enumerator, Object, Rest, ValueOrKwargs};
use minijinja::{Environment, Value as Jinja};
use serde_json::Value;

use super::late::{self, Board, Tracker, Uses};
use super::{jinja, manifest};
use crate::model::{InputError, Place};
use crate::yaml::{Content, Node};

/// How many defaults may wait on each other. Each takes stack.
const MAX_CHAIN: usize = 20;

/// A scope while it is being put together.
pub struct Names {
    env: Environment<'static>,
    values: BTreeMap<String, Named>,
}

/// Makes a value of a node whose templates have been filled in.
type Read = dyn Fn(Node) -> Result<Value, InputError> + Send + Sync;

enum Named {
    Known(Jinja),
    Secret(Jinja),
    Suspect(Jinja),
    /// The late values below this name, beside those of `fixed`.
    Group {
        board: Board,
        fixed: Jinja,
    },
    Lazy {
        node: Node,
        read: Box<Read>,
        value: OnceLock<(Jinja, Uses)>,
    },
}

impl Names {
    pub fn new() -> Self {
        let mut env = jinja::environment();
        env.set_formatter(manifest::format);
        for name in ["indent", "safe"] {
            env.add_filter(name, move |_: Rest<ValueOrKwargs>| {
                Err::<Jinja, _>(jinja::invalid(format!(
                    "`{name}` has no use here, since a value never becomes YAML syntax: write {{{{ x }}}}, \
                     or {{{{ x | to_yaml }}}} for an embedded document"
                )))
            });
        }
        Self { env, values: BTreeMap::new() }
    }

    pub fn add(&mut self, name: &str, value: Jinja) {
        self.values.insert(name.to_owned(), Named::Known(value));
    }

    /// Whatever reads it is known to be made from a secret.
    pub fn add_secret(&mut self, name: &str, value: Jinja) {
        self.values.insert(name.to_owned(), Named::Secret(value));
    }

    /// For a value that has a secret somewhere within it.
    pub fn add_suspect(&mut self, name: &str, value: Jinja) {
        self.values.insert(name.to_owned(), Named::Suspect(value));
    }

    pub fn add_group(&mut self, name: &str, board: &Board, fixed: Jinja) {
        self.values.insert(name.to_owned(), Named::Group { board: board.clone(), fixed });
    }

    /// `read` gets the node with its templates filled in.
    pub fn add_lazy(
        &mut self,
        name: &str,
        node: &Node,
        read: impl Fn(Node) -> Result<Value, InputError> + Send + Sync + 'static,
    ) {
        let lazy = Named::Lazy { node: node.clone(), read: Box::new(read), value: OnceLock::new() };
        self.values.insert(name.to_owned(), lazy);
    }

    pub fn add_text_filter(&mut self, name: &'static str, filter: impl Fn(&str) -> String + Send + Sync + 'static) {
        self.env.add_filter(name, move |text: &str| filter(text));
    }

    /// Lets templates import and include the files that `read` gives by name.
    pub fn include_with(&mut self, read: impl Fn(&str) -> Result<String, InputError> + Send + Sync + 'static) {
        self.env.set_loader(move |name: &str| {
            let text = read(name).and_then(|text| jinja::check_tags(&text).map(|()| text));
            let text = text.map_err(|error| jinja::invalid(error.to_string()))?;
            Ok(Some(manifest::without_bom(&text).to_owned()))
        });
    }

    pub fn into_scope(self) -> Scope {
        Scope { names: Arc::new(self), waiting: Vec::new(), tracker: Tracker::default() }
    }
}

#[derive(Clone)]
pub struct Scope {
    names: Arc<Names>,
    /// The names whose values are being worked out, outermost first.
    waiting: Vec<String>,
    tracker: Tracker,
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

impl Object for Scope {
    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        self.get(key.as_str()?).unwrap_or_else(|error| Some(late::carried(error)))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.names.values.keys().map(Jinja::from).collect())
    }
}

impl Scope {
    fn env(&self) -> &Environment<'static> {
        &self.names.env
    }

    fn context(&self) -> Jinja {
        Jinja::from_object(self.clone())
    }

    pub fn get(&self, name: &str) -> Result<Option<Jinja>, InputError> {
        Ok(match self.names.values.get(name) {
            None => None,
            Some(Named::Known(value)) => Some(value.clone()),
            Some(Named::Secret(value)) => {
                self.tracker.note_secret();
                Some(value.clone())
            }
            Some(Named::Suspect(value)) => {
                self.tracker.note_suspect();
                Some(value.clone())
            }
            Some(Named::Group { board, fixed }) => Some(board.group(name, fixed.clone(), &self.tracker)),
            Some(Named::Lazy { value, .. }) if let Some((known, uses)) = value.get() => {
                self.tracker.add(uses);
                Some(known.clone())
            }
            Some(Named::Lazy { node, read, value }) => {
                // Two threads may both work it out, which is better than one waiting for the other.
                let inner = self.inside(name).map_err(|error| error.at(node.place()))?.tracked();
                let (expanded, uses) = (inner.expand(node), inner.uses());
                self.tracker.add(&uses);
                let fresh = jinja::from_json(&read(expanded?)?);
                Some(if uses.missing.is_empty() { value.get_or_init(|| (fresh, uses)).0.clone() } else { fresh })
            }
        })
    }

    /// The same names, with a new record of the late values that are touched through it.
    pub fn tracked(&self) -> Self {
        Self { tracker: Tracker::default(), ..self.clone() }
    }

    pub fn uses(&self) -> Uses {
        self.tracker.uses()
    }

    fn inside(&self, name: &str) -> Result<Self, InputError> {
        let mut inner = self.clone();
        inner.waiting.push(name.to_owned());
        if let Some(first) = self.waiting.iter().position(|waiting| waiting == name) {
            let cycle = inner.waiting[first..].join(" -> ");
            return Err(InputError::new(format!("variables use each other in a cycle: {cycle}")));
        }
        if self.waiting.len() >= MAX_CHAIN {
            return Err(InputError::new(format!("variables use each other deeper than the limit of {MAX_CHAIN}")));
        }
        Ok(inner)
    }

    /// Whether a `when` or `that` holds. With none, it does.
    pub fn holds(&self, condition: Option<&str>) -> Result<bool, InputError> {
        let Some(expression) = condition else { return Ok(true) };
        if expression.trim_start().starts_with("{{") {
            return Err(InputError::new("a condition is a bare expression").help("remove the {{ and }}"));
        }
        match expression.to_lowercase().as_str() {
            "yes" => Ok(true),
            "no" => Ok(false),
            _ => Ok(jinja::from_json(&jinja::evaluate(self.env(), expression, self.context())?).is_true()),
        }
    }

    pub fn text(&self, template: &str) -> Result<String, InputError> {
        jinja::expand(self.env(), template, self.context()).map(|value| jinja::print(&value))
    }

    /// The documents of a `.j2` manifest, each with its place in `file`.
    pub fn documents(&self, source: &str, file: &str) -> Result<Vec<(Value, Place)>, InputError> {
        manifest::render(self.env(), &self.context(), source, file)
    }

    /// Fills in the templates of every string within `node`, keys too.
    pub fn expand(&self, node: &Node) -> Result<Node, InputError> {
        let content = match &node.content {
            Content::Plain(text) | Content::Text(text) if jinja::is_template(text) => {
                let value = jinja::expand(self.env(), text, self.context());
                return value.map(|value| node.holding(value)).map_err(|error| error.at(node.place()));
            }
            Content::List(items) => {
                let mut items: Vec<Node> = items.iter().map(|item| self.expand(item)).collect::<Result<_, _>>()?;
                items.retain(|item| !is_omitted(item));
                Content::List(items)
            }
            Content::Map(entries) => {
                let entry = |(key, node): &(String, Node)| {
                    Ok((self.text(key).map_err(|error| error.at(node.place()))?, self.expand(node)?))
                };
                let entries: Vec<(String, Node)> = entries.iter().map(entry).collect::<Result<_, InputError>>()?;
                Content::Map(entries.into_iter().filter(|(_, node)| !is_omitted(node)).collect())
            }
            scalar => scalar.clone(),
        };
        Ok(node.with(content))
    }
}

fn is_omitted(node: &Node) -> bool {
    matches!(&node.content, Content::Text(text) if text == jinja::OMIT)
}
