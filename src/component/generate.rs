//! `generate` and `$generate`: secrets that are made once and kept.
//!
//! A value is kept in the ledger under its component and name, so no rollback reaches it. To make a new one by
//! mistake locks a database's owner out, and to reuse one by mistake does little harm. So where a component or a
//! variable looks renamed, it gets the old value.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;
use ring::rand::SystemRandom;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::inventory::{Entry, Inventory, SHARED_NAME};
use crate::model::{GENERATED_VARIABLE, InputError};
use crate::source::Context;

const LETTERS_AND_DIGITS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
const DEFAULT_LENGTH: usize = 24;
const MAX_LENGTH: usize = 4096;

/// A secret that is made once and kept.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Generate")]
pub struct Recipe {
    /// The default is 24.
    #[schemars(range(min = 1, max = MAX_LENGTH))]
    length: Option<usize>,
    /// The characters to draw from, each written out. The default is letters and digits.
    alphabet: Option<String>,
}

impl Recipe {
    fn length(&self) -> usize {
        self.length.unwrap_or(DEFAULT_LENGTH)
    }

    fn alphabet(&self) -> Vec<char> {
        self.alphabet.as_deref().unwrap_or(LETTERS_AND_DIGITS).chars().collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn check(&self) -> Result<(), InputError> {
        if !(1..=MAX_LENGTH).contains(&self.length()) {
            return Err(InputError::new(format!("`length` is from 1 to the limit of {MAX_LENGTH}")));
        }
        let is_range = |text: &str| ["a-z", "A-Z", "a-f", "A-F", "0-9"].iter().any(|range| text.contains(range));
        if self.alphabet().len() < 2 || self.alphabet.as_deref().is_some_and(is_range) {
            return Err(InputError::new("`alphabet` is two or more characters, and has no ranges")
                .help("write each one out, as in 0123456789abcdef"));
        }
        Ok(())
    }

    fn make(&self) -> Result<String, InputError> {
        let (alphabet, random) = (self.alphabet(), SystemRandom::new());
        let draw = |_| {
            let bytes =
                ring::rand::generate(&random).map_err(|_| InputError::new("the system gave no random numbers"))?;
            Ok(alphabet[(u64::from_le_bytes(bytes.expose()) % alphabet.len() as u64) as usize])
        };
        (0..self.length()).map(draw).collect()
    }
}

/// Serves all the components of one render.
pub struct Generator<'a> {
    context: &'a Context<'a>,
    inventory: &'a Inventory,
    /// What this render has made, by owner and key.
    made: Mutex<BTreeMap<(String, String), String>>,
}

/// The key of a value in [`crate::model::Component::generated`].
pub fn key_of(name: &str) -> String {
    format!("{GENERATED_VARIABLE}{name}")
}

impl<'a> Generator<'a> {
    pub fn new(context: &'a Context<'a>, inventory: &'a Inventory) -> Self {
        Self { context, inventory, made: Mutex::default() }
    }

    /// `all_names` are all that the component generates, if those are known.
    pub fn value(
        &self,
        entry: &Entry,
        name: &str,
        recipe: &Recipe,
        all_names: Option<&BTreeSet<String>>,
    ) -> Result<String, InputError> {
        let key = key_of(name);
        let is_shared = name.split(['.', '[']).next() == Some(SHARED_NAME);
        let kept = if is_shared {
            self.recorded_components().into_iter().find_map(|component| self.kept(component, &key))
        } else if let Some(own) = self.kept(&entry.name, &key) {
            Some(own)
        } else if self.recorded_components().contains(entry.name.as_str()) {
            // An earlier stage may have recorded the new name before this value was asked for.
            let renamed = all_names.and_then(|names| self.under_former_name(entry, names, recipe));
            renamed.or_else(|| self.of_former_component(entry, &key).ok().flatten())
        } else {
            self.of_former_component(entry, &key)?
        };
        if let Some(kept) = kept {
            return Ok(kept.clone());
        }
        let owner = if is_shared { String::new() } else { entry.name.clone() };
        let fresh = recipe.make()?;
        Ok(self.made.lock().entry((owner, key)).or_insert(fresh).clone())
    }

    fn recorded_components(&self) -> BTreeSet<&'a str> {
        let current =
            self.context.previous.iter().flat_map(|target| &target.components).map(|component| &component.name);
        let remembered = self.context.ledger.iter().flat_map(|ledger| ledger.memory.keys());
        current.chain(remembered).map(String::as_str).collect()
    }

    fn kept(&self, component: &str, key: &str) -> Option<&'a String> {
        let remembered = self.context.remembered(component).and_then(|values| values.get(key));
        remembered.or_else(|| self.context.previous?.component(component)?.generated.get(key))
    }

    /// One name has gone, one has come, and the value fits.
    fn under_former_name(&self, entry: &Entry, names: &BTreeSet<String>, recipe: &Recipe) -> Option<&'a String> {
        let keys: BTreeSet<String> = names.iter().map(|name| key_of(name)).collect();
        let recorded = &self.context.previous?.component(&entry.name)?.generated;
        let is_own = |key: &str| key.starts_with(GENERATED_VARIABLE) && !key.starts_with(&key_of(SHARED_NAME));
        let gone: Vec<_> = recorded.iter().filter(|(key, _)| is_own(key) && !keys.contains(*key)).collect();
        let come = keys.iter().filter(|key| self.kept(&entry.name, key).is_none()).count();
        match gone[..] {
            // An item of a list that takes another's place is someone else.
            [(key, value)] if come == 1 && !key.contains('[') && value.chars().count() == recipe.length() => {
                Some(value)
            }
            _ => None,
        }
    }

    /// The value of a component that has left the inventory, and that lived where this new one will.
    fn of_former_component(&self, entry: &Entry, key: &str) -> Result<Option<&'a String>, InputError> {
        let is_listed = |name: &str| self.inventory.entries.iter().any(|other| other.name == name && !other.is_gone);
        let lived_here = |name: &str| {
            let Some(namespace) = entry.namespace_name() else { return true };
            let recorded = self.context.previous.and_then(|target| target.component(name));
            let declared = recorded.into_iter().flat_map(|component| component.objects()).map(|object| object.key());
            let receipts = self.context.ledger.iter().flat_map(|ledger| &ledger.objects);
            let owned = receipts.filter(|(_, receipt)| receipt.component == name).map(|(key, _)| key.clone());
            declared.chain(owned).any(|key| key.namespace == namespace)
        };
        let mut former = self.recorded_components();
        former.retain(|name| !is_listed(name) && self.kept(name, key).is_some() && lived_here(name));
        match Vec::from_iter(former)[..] {
            [] => Ok(None),
            [only] => Ok(self.kept(only, key)),
            ref several => {
                let message = format!("it may be {} renamed, and each has a generated value", several.join(" or "));
                Err(InputError::new(message).help("rename one component at a time, or uninstall those that are gone"))
            }
        }
    }
}
