//! What a task asks for, other than an object: an edit, a wait, a read, an absence or an action.
//!
//! These types are stored in revisions. Whoever may write the record must not be able to make fitout run a command
//! or delete someone's object, so the part of an intent that allows that is [`Unrecorded`]: only a render makes it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Access, FAIL_WHEN, Fields, Key, Object, Unrecorded};

/// Some fields of an object that someone else owns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub api_version: String,
    pub key: Key,
    /// For `merge_config`, the ConfigMap key whose YAML document is edited, in place of the object.
    pub document: Option<String>,
    /// The fields to set, without `apiVersion`, `kind`, name or namespace. A null removes its field.
    pub values: Value,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub merge_keys: MergeKeys,
    /// With these, `values` is empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub json_patch: Option<Operations>,
}

impl Edit {
    pub fn new(api_version: String, key: Key, values: Value) -> Self {
        Self { api_version, key, document: None, values, merge_keys: MergeKeys::new(), json_patch: None }
    }

    /// As it is once all of it has become part of a manifest.
    pub fn is_empty(&self) -> bool {
        self.json_patch.is_none() && self.values.as_object().is_some_and(|values| values.is_empty())
    }
}

/// By a JSON pointer to a list, the field that identifies its items.
pub type MergeKeys = BTreeMap<String, String>;

/// A JSON patch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Operations {
    /// By its task, a patch whose operations have changed is known for the one that it replaces.
    pub task: String,
    pub operations: Vec<Value>,
}

/// A wait for one object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    /// For a CRD, `apiextensions.k8s.io/v1`; any served version will do.
    pub api_version: String,
    pub key: Key,
    pub until: Until,
    /// An expression over `object` that ends the wait as a failure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fail_when: Option<String>,
    /// Without it, the run's `--timeout` holds.
    pub patience: Option<Patience>,
}

impl Wait {
    /// The wait for an object that fitout writes.
    pub fn for_own(object: &Object, until: Until) -> Self {
        let fail_when = object.manifest.annotation(FAIL_WHEN).map(String::from);
        Self { api_version: object.api_version().into(), key: object.key(), until, fail_when, patience: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Until {
    /// It exists and is ready by the rules of its kind; a CRD is established.
    Ready,
    /// The condition of this type is `True`.
    Condition(String),
    /// An expression over `object` is true.
    Expression(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Patience {
    pub retries: u32,
    pub delay_ms: u64,
}

impl Patience {
    pub fn delay(self) -> Duration {
        Duration::from_millis(self.delay_ms)
    }

    pub fn limit(self) -> Duration {
        self.delay().saturating_mul(self.retries)
    }
}

/// A question that is asked until the answer will do. It changes nothing.
#[derive(Clone, Debug, PartialEq)]
pub enum Read {
    Objects(Lookup),
    Http(Probe),
    /// A schedulable node has these labels. It is asked once, in preflight.
    Nodes(BTreeMap<String, String>),
}

impl fmt::Display for Read {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Objects(lookup) => lookup.fmt(f),
            Self::Http(probe) => probe.address.fmt(f),
            Self::Nodes(labels) => {
                write!(f, "nodes")?;
                labels.iter().try_for_each(|(name, value)| write!(f, " {name}={value}"))
            }
        }
    }
}

/// One object by its name, or those of a kind by their labels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lookup {
    pub api_version: String,
    /// Without a name it stands for a list, and then without a namespace for all of them.
    pub key: Key,
    /// As kubectl's `--selector` takes it.
    pub selector: String,
    /// How many must exist.
    pub count: usize,
    /// What each of them must meet. An expression over `objects` speaks of all at once.
    pub until: Option<Until>,
    pub fail_when: Option<String>,
    pub patience: Option<Patience>,
    #[serde(skip)]
    pub usage: Unrecorded<Usage>,
}

impl Lookup {
    /// Of an object that must exist.
    pub fn new(api_version: &str, key: Key) -> Self {
        Self {
            api_version: api_version.to_owned(),
            key,
            selector: String::new(),
            count: 1,
            until: None,
            fail_when: None,
            patience: None,
            usage: Unrecorded::default(),
        }
    }

    pub fn is_list(&self) -> bool {
        self.key.name.is_empty()
    }

    /// Whether any answer will do, so that it never waits.
    pub fn is_optional(&self) -> bool {
        self.count == 0 && self.until.is_none()
    }
}

impl fmt::Display for Lookup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.is_list(), self.selector.as_str()) {
            (false, _) => self.key.fmt(f),
            (true, "") => write!(f, "{}*", self.key),
            (true, selector) => write!(f, "{}[{selector}]", self.key),
        }
    }
}

/// What a render has made of a lookup's answer.
#[derive(Clone, Debug, Default)]
pub enum Usage {
    #[default]
    Unused,
    /// Something is left out until it is known.
    Awaited,
    /// It was rendered with this, which the cluster said beforehand. The steps before the lookup may change it.
    Assumed(Arc<Value>),
    /// Its step has been taken, earlier in this run.
    Settled,
}

/// An HTTP GET, and the response that is wanted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    pub address: Address,
    pub headers: BTreeMap<String, String>,
    /// Empty for any 2xx.
    pub statuses: Vec<u16>,
    /// Expressions over `response`.
    pub until: Option<String>,
    pub fail_when: Option<String>,
    pub patience: Option<Patience>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Address {
    Url {
        url: String,
        trust: Trust,
    },
    /// Reached through the API server. `port` may begin with `https:`.
    Service {
        key: Key,
        port: String,
        path: String,
    },
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url { url, .. } => f.write_str(url),
            Self::Service { key, port, path } if port.is_empty() => write!(f, "{key}{path}"),
            Self::Service { key, port, path } => write!(f, "{key}:{port}{path}"),
        }
    }
}

/// Whose certificates an `https://` address may show.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trust {
    System,
    /// As PEM.
    Authority(String),
    Anyone,
}

/// An object that must not exist.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Absent {
    pub api_version: String,
    pub key: Key,
    /// Without it, the object's return is reported and nothing is deleted.
    #[serde(skip)]
    pub is_asked: Unrecorded<bool>,
}

/// Something that is done, and that no later run undoes.
#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    Program(Program),
    /// This namespace becomes part of OpenShift's global network.
    JoinGlobalNetwork(String),
}

/// An annotation that asks a controller to change its object. The controller removes it when it has tried.
pub struct AnnotationRequest {
    pub annotation: &'static str,
    pub value: &'static str,
    /// For messages.
    pub controller: &'static str,
    /// What to do if the controller declines.
    pub help: &'static str,
}

impl Operation {
    /// How it is done, if it is no program.
    pub fn request(&self) -> Option<AnnotationRequest> {
        match self {
            Self::Program(_) => None,
            // As `oc adm pod-network make-projects-global` does it.
            Self::JoinGlobalNetwork(_) => Some(AnnotationRequest {
                annotation: "pod.network.openshift.io/multitenant.change-network",
                value: "global",
                controller: "the network controller",
                help: "check that the network plugin allows projects to be joined",
            }),
        }
    }

    /// The object that shows whether it has been done, and an API version of it.
    pub fn subject(&self) -> Option<(Key, &'static str)> {
        match self {
            Self::Program(_) => None,
            Self::JoinGlobalNetwork(namespace) => {
                Some((Key::new("network.openshift.io", "NetNamespace", "", namespace), "network.openshift.io/v1"))
            }
        }
    }

    /// The fields that its subject has once it is done.
    pub fn effect(&self) -> Value {
        match self {
            Self::Program(_) => Value::Null,
            Self::JoinGlobalNetwork(_) => serde_json::json!({"netid": 0}),
        }
    }

    /// `live` is its subject, or null.
    pub fn is_due(&self, live: &Value) -> bool {
        match self {
            Self::Program(program) => program.call.is_some(),
            Self::JoinGlobalNetwork(_) => live["netid"] != 0,
        }
    }

    /// The namespace that must exist first.
    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Program(program) => match &program.call.as_ref()?.site {
                Site::Local { .. } => None,
                Site::Pod { pods, .. } => Some(&pods.key.namespace),
            },
            Self::JoinGlobalNetwork(namespace) => Some(namespace),
        }
    }
}

/// A `run` or an `exec`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Program {
    /// Of its arguments.
    pub digest: String,
    /// None if it is not due.
    #[serde(skip)]
    pub call: Unrecorded<Option<Arc<Call>>>,
}

/// All that it takes to run a program. `stdin` and the environment may hold secrets; `command` holds none.
#[derive(Clone, Debug)]
pub struct Call {
    pub command: Vec<String>,
    pub stdin: Option<String>,
    pub site: Site,
    /// It is due even if it has run with these arguments.
    pub always: bool,
    /// What it prints is a secret.
    pub prints_secret: bool,
    /// Without it, the first failure is final.
    pub patience: Option<Patience>,
}

#[derive(Clone, Debug)]
pub enum Site {
    Local { folder: PathBuf, environment: BTreeMap<String, String>, access: Access },
    Pod { pods: Lookup, container: Option<String> },
}
