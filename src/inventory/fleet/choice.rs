//! Which clusters a name, a selector or a shard stands for.

use std::collections::BTreeSet;
use std::str::FromStr;

use super::member::Member;
use crate::model::{InputError, digest};

/// The clusters that `term` names or selects, of which there must be one. `env=prod+region=eu` asks for both labels.
pub fn select<'a>(term: &str, members: &[&'a Member]) -> Result<Vec<&'a str>, InputError> {
    let names = || members.iter().map(|member| member.name.as_str());
    if !term.contains('=') {
        let named = names().find(|name| *name == term);
        return named.map(|name| vec![name]).ok_or_else(|| InputError::unknown("cluster", term, names()));
    }
    let mut selected = members.to_vec();
    for label in term.split('+') {
        let (key, value) = label.split_once('=').unwrap_or((label, ""));
        let has_label = |member: &&Member| member.labels.get(key).is_some_and(|own| own == value);
        if !members.iter().any(has_label) {
            let labels = members.iter().flat_map(|member| &member.labels);
            let known: BTreeSet<String> = labels.map(|(key, value)| format!("{key}={value}")).collect();
            return Err(InputError::unknown("label", label, known));
        }
        selected.retain(has_label);
    }
    if selected.is_empty() {
        return Err(InputError::new(format!("no cluster has all the labels of `{term}`")));
    }
    Ok(selected.into_iter().map(|member| member.name.as_str()).collect())
}

/// One of several jobs that share a fleet between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: u32,
    count: u32,
}

impl Shard {
    /// It follows from the name alone, so a cluster stays in its shard as others come and go.
    pub fn holds(self, cluster: &str) -> bool {
        u32::from_str_radix(&digest(&cluster)[..8], 16).is_ok_and(|hash| hash % self.count == self.index)
    }
}

impl FromStr for Shard {
    type Err = InputError;

    /// An Indexed Job counts from 0 and most CI systems from 1, so `N/N` is another name for `0/N`.
    fn from_str(text: &str) -> Result<Self, InputError> {
        match text.split_once('/').map(|(index, count)| (index.parse::<u32>(), count.parse())) {
            Some((Ok(index), Ok(count))) if count > 0 && index <= count => Ok(Self { index: index % count, count }),
            _ => {
                Err(InputError::new(format!("`{text}` is not a shard such as 0/4, with an index of at most the count")))
            }
        }
    }
}
