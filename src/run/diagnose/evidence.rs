//! What has been read of the cluster for one diagnosis.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use crate::model::Key;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Query {
    /// An empty version stands for the preferred one.
    Object {
        api_version: String,
        key: Key,
    },
    List {
        group: &'static str,
        kind: &'static str,
        namespace: String,
        labels: String,
    },
    /// About whatever has had this name.
    Events(Key),
    /// The metadata of what has an owner, of the kinds that the operator of this API is likely to make.
    Owned {
        api_version: String,
        namespace: String,
    },
}

/// The objects, or why they cannot be had.
pub type Answer = Result<Arc<[Value]>, String>;

/// The result of reasoning, or the query that must be answered first.
pub type Reasoned<T> = Result<T, Query>;

pub enum Lookup<'a> {
    Found(&'a Value),
    Absent,
    Unreadable,
}

impl<'a> Lookup<'a> {
    pub fn found(self) -> Option<&'a Value> {
        match self {
            Self::Found(object) => Some(object),
            Self::Absent | Self::Unreadable => None,
        }
    }
}

pub struct Evidence {
    pub now: Timestamp,
    answers: BTreeMap<Query, Answer>,
}

impl Evidence {
    pub fn new(now: Timestamp) -> Self {
        Self { now, answers: BTreeMap::new() }
    }

    pub fn add(&mut self, query: Query, answer: Answer) {
        self.answers.insert(query, answer);
    }

    /// None if it cannot be read.
    pub fn read(&self, query: Query) -> Reasoned<Option<&[Value]>> {
        match self.answers.get(&query) {
            Some(answer) => Ok(answer.as_deref().ok()),
            None => Err(query),
        }
    }

    /// What cannot be read is empty.
    pub fn list(&self, query: Query) -> Reasoned<&[Value]> {
        Ok(self.read(query)?.unwrap_or_default())
    }

    pub fn object(&self, api_version: &str, key: &Key) -> Reasoned<Lookup<'_>> {
        Ok(match self.read(Query::Object { api_version: api_version.to_owned(), key: key.clone() })? {
            Some([object, ..]) => Lookup::Found(object),
            Some([]) => Lookup::Absent,
            None => Lookup::Unreadable,
        })
    }

    /// Why some queries have no answer.
    pub fn gaps(&self) -> BTreeSet<&str> {
        self.answers.values().filter_map(|answer| answer.as_ref().err()).map(String::as_str).collect()
    }
}
