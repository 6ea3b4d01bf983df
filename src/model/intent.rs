//! The few primitives that every kind of task is lowered to. The planner and the executor know only these.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Absent, Edit, Lookup, Object, Operation, Probe, Program, Read, Wait};

#[derive(Clone, Debug, PartialEq)]
pub enum Intent {
    Object(Object),
    Edit(Edit),
    Absent(Absent),
    Read(Read),
    Wait(Wait),
    Action(Operation),
}

impl Intent {
    pub fn as_object(&self) -> Option<&Object> {
        match self {
            Self::Object(object) => Some(object),
            _ => None,
        }
    }

    pub fn as_lookup(&self) -> Option<&Lookup> {
        match self {
            Self::Read(Read::Objects(lookup)) => Some(lookup),
            _ => None,
        }
    }
}

/// An intent as a revision holds it. The names are flat, as format 1 of the record has them.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stored<'a> {
    Object(Cow<'a, Object>),
    Edit(Cow<'a, Edit>),
    Wait(Cow<'a, Wait>),
    RequireNodes(Cow<'a, BTreeMap<String, String>>),
    JoinGlobalNetwork(Cow<'a, str>),
    Absent(Cow<'a, Absent>),
    Lookup(Cow<'a, Lookup>),
    Probe(Cow<'a, Probe>),
    Program(Cow<'a, Program>),
}

impl Serialize for Intent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stored = match self {
            Self::Object(object) => Stored::Object(Cow::Borrowed(object)),
            Self::Edit(edit) => Stored::Edit(Cow::Borrowed(edit)),
            Self::Wait(wait) => Stored::Wait(Cow::Borrowed(wait)),
            Self::Absent(absent) => Stored::Absent(Cow::Borrowed(absent)),
            Self::Read(Read::Objects(lookup)) => Stored::Lookup(Cow::Borrowed(lookup)),
            Self::Read(Read::Http(probe)) => Stored::Probe(Cow::Borrowed(probe)),
            Self::Read(Read::Nodes(labels)) => Stored::RequireNodes(Cow::Borrowed(labels)),
            Self::Action(Operation::Program(program)) => Stored::Program(Cow::Borrowed(program)),
            Self::Action(Operation::JoinGlobalNetwork(namespace)) => Stored::JoinGlobalNetwork(namespace.into()),
        };
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Intent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match Stored::deserialize(deserializer)? {
            Stored::Object(object) => Self::Object(object.into_owned()),
            Stored::Edit(edit) => Self::Edit(edit.into_owned()),
            Stored::Wait(wait) => Self::Wait(wait.into_owned()),
            Stored::Absent(absent) => Self::Absent(absent.into_owned()),
            Stored::Lookup(lookup) => Self::Read(Read::Objects(lookup.into_owned())),
            Stored::Probe(probe) => Self::Read(Read::Http(probe.into_owned())),
            Stored::RequireNodes(labels) => Self::Read(Read::Nodes(labels.into_owned())),
            Stored::Program(program) => Self::Action(Operation::Program(program.into_owned())),
            Stored::JoinGlobalNetwork(namespace) => Self::Action(Operation::JoinGlobalNetwork(namespace.into_owned())),
        })
    }
}
