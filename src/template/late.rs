//! Values that a template may ask for before they exist, such as `tasks.address`, and a record of who asked.
//!
//! Nothing is found out by reading a template: it is run, and a [`Tracker`] notes each late value that it touches,
//! through any `let`, macro or include. To touch one that is pending is an error, but the note is what counts, since a
//! template can swallow an error with `default`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use minijinja::Value as Jinja;
use minijinja::value::{Enumerator, Object};
use parking_lot::{Mutex, RwLock};
use serde_json::Value;

use super::jinja;
use crate::model::InputError;

/// Gives `None` if it cannot be known here.
pub type Fetch = Arc<dyn Fn() -> Result<Option<Value>, InputError> + Send + Sync>;

#[derive(Clone)]
pub enum Late {
    Pending,
    /// It will never exist, as the value of a task that is left out.
    Undefined,
    Known {
        value: Jinja,
        is_secret: bool,
    },
    /// Known, and perhaps made from a secret.
    Suspect(Jinja),
    OnDemand(Fetch),
}

impl Late {
    pub fn known(value: &Value, is_secret: bool) -> Self {
        Self::Known { value: jinja::from_json(value), is_secret }
    }
}

/// Late values by their dotted names. Its clones share them.
#[derive(Clone, Default)]
pub struct Board(Arc<RwLock<BTreeMap<String, Late>>>);

impl Board {
    pub fn set(&self, name: impl Into<String>, late: Late) {
        self.0.write().insert(name.into(), late);
    }

    /// The next part of each name that begins with `prefix`.
    fn members(&self, prefix: &str) -> BTreeSet<String> {
        let board = self.0.read();
        let rests = board.range(prefix.to_owned()..).map_while(|(name, _)| name.strip_prefix(prefix));
        rests.map(|rest| rest.split('.').next().unwrap_or(rest).to_owned()).collect()
    }

    /// The value called `name`: a map of the late values below it, and of whatever `fixed` has.
    pub fn group(&self, name: &str, fixed: Jinja, tracker: &Tracker) -> Jinja {
        Jinja::from_object(Group { board: self.clone(), prefix: format!("{name}."), fixed, tracker: tracker.clone() })
    }
}

/// What some templates have touched.
#[derive(Clone, Debug, Default)]
pub struct Uses {
    pub late: BTreeSet<String>,
    /// Those of `late` that were pending.
    pub missing: BTreeSet<String>,
    pub has_secret: bool,
    /// Of a map with a secret in it, say, of which they may have used only the rest.
    pub has_suspect: bool,
}

impl Uses {
    pub fn may_have_secret(&self) -> bool {
        self.has_secret || self.has_suspect
    }
}

/// Its clones share one record.
#[derive(Clone, Default)]
pub struct Tracker(Arc<Mutex<Uses>>);

impl Tracker {
    pub fn uses(&self) -> Uses {
        self.0.lock().clone()
    }

    pub fn add(&self, more: &Uses) {
        if more.late.is_empty() && !more.may_have_secret() {
            return;
        }
        let mut uses = self.0.lock();
        uses.late.extend(more.late.iter().cloned());
        uses.missing.extend(more.missing.iter().cloned());
        uses.has_secret |= more.has_secret;
        uses.has_suspect |= more.has_suspect;
    }

    pub fn note_secret(&self) {
        self.0.lock().has_secret = true;
    }

    pub fn note_suspect(&self) {
        self.0.lock().has_suspect = true;
    }

    fn touch(&self, name: String, late: Late) -> Result<Option<Jinja>, InputError> {
        self.0.lock().late.insert(name.clone());
        match late {
            Late::Undefined => return Ok(None),
            Late::Known { value, is_secret } => {
                self.0.lock().has_secret |= is_secret;
                return Ok(Some(value));
            }
            Late::Suspect(value) => {
                self.note_suspect();
                return Ok(Some(value));
            }
            Late::OnDemand(fetch) => {
                if let Some(value) = fetch()? {
                    return Ok(Some(jinja::from_json(&value)));
                }
            }
            Late::Pending => {}
        }
        let error = InputError::new(format!("`{name}` is not known yet"));
        self.0.lock().missing.insert(name);
        Err(error)
    }
}

struct Group {
    board: Board,
    prefix: String,
    fixed: Jinja,
    tracker: Tracker,
}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Group").finish_non_exhaustive()
    }
}

impl Object for Group {
    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        if let Some(fixed) = self.fixed.get_item(key).ok().filter(|value| !value.is_undefined()) {
            return Some(fixed);
        }
        let name = format!("{}{}", self.prefix, key.as_str()?);
        let late = self.board.0.read().get(&name).cloned();
        match late {
            Some(late) => self.tracker.touch(name, late).unwrap_or_else(|error| Some(carried(error))),
            None if self.board.members(&format!("{name}.")).is_empty() => None,
            None => Some(self.board.group(&name, Jinja::UNDEFINED, &self.tracker)),
        }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let fixed = self.fixed.try_iter().into_iter().flatten();
        Enumerator::Values(fixed.chain(self.board.members(&self.prefix).into_iter().map(Jinja::from)).collect())
    }
}

/// A value that fails whatever uses it, with this very error.
pub(super) fn carried(error: InputError) -> Jinja {
    jinja::invalid(error.to_string()).with_source(error).into()
}
