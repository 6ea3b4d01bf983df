//! What a component's expressions and templates can see and call.
//!
//! A default, or a name under `let`, is worked out when it is first read. So they may use each
//! other in any order, and one that makes no sense on this platform is never in the way.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use minijinja::value::{Enumerator, Object, ObjectRepr, Rest, ValueOrKwargs};
use minijinja::{Environment, Value as Jinja, context};
use serde_json::Value;

use super::manifest;
use crate::component::kind::Rule;
use crate::inventory::{Ansible, Mirrors};
use crate::model::{Facts, InputError, KubeVersion};
use crate::source::location::Location;
use crate::template::jinja;
use crate::yaml::{Content, Node};

/// How many defaults may wait on each other. Each takes stack.
const MAX_CHAIN: usize = 20;

/// A scope while it is being put together.
pub struct Names {
    env: Environment<'static>,
    values: BTreeMap<String, Named>,
}

enum Named {
    Known(Jinja),
    Lazy { node: Node, rule: Option<Rule>, value: OnceLock<Jinja> },
}

impl Names {
    /// Only `ansible`, which is all there is before a cluster is known.
    pub fn new(ansible: Option<&Ansible>) -> Self {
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
        let ansible = ansible.map_or_else(|| context! {}, |ansible| ansible.variables.to_template_value());
        Self { env, values: BTreeMap::from([("ansible".to_owned(), Named::Known(ansible))]) }
    }

    pub fn add_cluster(&mut self, facts: &Facts) {
        let apis = facts.apis.clone();
        let cluster = context! {
            platform => facts.platform.to_string(),
            version => Jinja::from_object(Version(facts.version)),
            multitenant => facts.multitenant,
            serves => Jinja::from_function(move |api_version: &str| apis.serves(api_version)),
        };
        self.values.insert("cluster".to_owned(), Named::Known(cluster));
    }

    pub fn add_mirrors(&mut self, mirrors: Mirrors) {
        self.env.add_filter("mirror", move |image: &str| mirrors.rewrite(image));
    }

    /// Lets templates import and include the files of `folder`.
    pub fn add_folder(&mut self, folder: Location) {
        self.env.set_loader(move |name: &str| {
            let text = folder.join(name).read().and_then(|text| jinja::check_tags(&text).map(|()| text));
            let text = text.map_err(|error| jinja::invalid(error.to_string()))?;
            Ok(Some(manifest::without_bom(&text).to_owned()))
        });
    }

    pub fn add(&mut self, name: &str, value: &Value) {
        self.values.insert(name.to_owned(), Named::Known(jinja::from_json(value)));
    }

    pub fn add_lazy(&mut self, name: &str, node: &Node, rule: Option<Rule>) {
        self.values.insert(name.to_owned(), Named::Lazy { node: node.clone(), rule, value: OnceLock::new() });
    }

    pub fn into_scope(self) -> Scope {
        Scope { names: Arc::new(self), waiting: Vec::new() }
    }
}

#[derive(Clone)]
pub struct Scope {
    names: Arc<Names>,
    /// The names whose values are being worked out, outermost first.
    waiting: Vec<String>,
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

impl Object for Scope {
    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        let carry = |error: InputError| Some(jinja::invalid(error.to_string()).with_source(error).into());
        self.get(key.as_str()?).unwrap_or_else(carry)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.names.values.keys().map(Jinja::from).collect())
    }
}

impl Scope {
    pub fn env(&self) -> &Environment<'static> {
        &self.names.env
    }

    pub fn context(&self) -> Jinja {
        Jinja::from_object(self.clone())
    }

    pub fn get(&self, name: &str) -> Result<Option<Jinja>, InputError> {
        Ok(match self.names.values.get(name) {
            None => None,
            Some(Named::Known(value)) => Some(value.clone()),
            Some(Named::Lazy { value, .. }) if value.get().is_some() => value.get().cloned(),
            Some(Named::Lazy { node, rule, value }) => {
                // Two threads may both work it out, which is better than one waiting for the other.
                let expanded = self.inside(name).map_err(|error| error.at(node.place()))?.expand(node)?;
                let fresh = match rule {
                    Some(rule) => {
                        rule.read(&expanded).map_err(|it| it.within(format_args!("the default of `{name}`")))?
                    }
                    None => expanded.into_value(),
                };
                Some(value.get_or_init(|| jinja::from_json(&fresh)).clone())
            }
        })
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

    /// Fills in the templates of every string within `node`, keys too.
    pub fn expand(&self, node: &Node) -> Result<Node, InputError> {
        let content = match &node.content {
            Content::Plain(text) | Content::Text(text) if jinja::is_template(text) => {
                let value = jinja::expand(self.env(), text, self.context());
                return value.map(|value| node.holding(value)).map_err(|error| error.at(node.place()));
            }
            Content::List(items) => {
                Content::List(items.iter().map(|item| self.expand(item)).collect::<Result<_, _>>()?)
            }
            Content::Map(entries) => {
                let entry = |(key, node): &(String, Node)| {
                    Ok((self.text(key).map_err(|error| error.at(node.place()))?, self.expand(node)?))
                };
                Content::Map(entries.iter().map(entry).collect::<Result<_, InputError>>()?)
            }
            scalar => scalar.clone(),
        };
        Ok(node.with(content))
    }
}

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
