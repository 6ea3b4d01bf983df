//! The record as bytes. `docs/record.md` describes the format, and `tests/fixtures` has one of each version.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, BufWriter};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::version;
use crate::client::api::from_json;
use crate::model::{Applied, EditedField, Key, Ledger, Memory, Object, Receipt, RevisionInfo, Target};

/// A Secret holds at most 1 MiB.
pub const CHUNK_BYTES: usize = 900 << 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub format: u64,
    pub installation: String,
    /// Raised by each run that takes the lock.
    pub epoch: u64,
    /// Raised by each write, since the server ignores one that changes nothing.
    pub counter: u64,
    /// The run that wrote this, by which it knows its own write after a lost reply.
    pub writer: String,
    pub lock: Option<Lock>,
    /// Chunk names, in order.
    pub ledger: Vec<String>,
    pub revisions: Vec<StoredRevision>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lock {
    pub holder: String,
    pub since: jiff::Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredRevision {
    #[serde(flatten)]
    pub info: RevisionInfo,
    pub chunks: Vec<String>,
    /// The oldest format that can hold it.
    #[serde(default = "version::oldest")]
    pub format: u64,
}

impl Head {
    pub fn chunks(&self) -> impl Iterator<Item = &String> {
        self.ledger.iter().chain(self.revisions.iter().flat_map(|revision| &revision.chunks))
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct StoredLedger {
    objects: Vec<(Key, Receipt<Held>)>,
    edits: Vec<EditedField>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    retired_secrets: BTreeSet<String>,
    changed_in: BTreeMap<String, u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_attested: bool,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    memory: BTreeMap<String, Memory>,
}

/// Nearly every manifest of the ledger is in the newest revision, and is not stored twice.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Held {
    /// Its position among that revision's objects.
    Index(usize),
    Inline(Object),
}

fn convert<A, B>(receipt: &Receipt<A>, convert: impl Fn(&A) -> Option<B>) -> Option<Receipt<B>> {
    let applied = match &receipt.applied {
        None => None,
        Some(applied) => Some(Arc::new(Applied {
            object: convert(&applied.object)?,
            resource_version: applied.resource_version.clone(),
            generation: applied.generation,
            digest: applied.digest.clone(),
            shared: applied.shared.clone(),
            roll: applied.roll,
            succeeded: applied.succeeded,
        })),
    };
    let attempts = receipt.attempts.iter().map(convert).collect::<Option<_>>()?;
    let (uid, hooks) = (receipt.uid.clone(), receipt.hooks.clone());
    Some(Receipt {
        uid,
        applied,
        attempts,
        roll: receipt.roll,
        hooks,
        ties: receipt.ties.clone(),
        ..Receipt::new(&receipt.component, receipt.origin)
    })
}

impl StoredLedger {
    pub fn of(ledger: &Ledger, newest: &Target) -> Self {
        let positions: HashMap<Key, (usize, &Object)> =
            newest.objects().enumerate().map(|(index, object)| (object.key(), (index, object))).collect();
        let stored = |(key, receipt): (&Key, &Receipt)| {
            let hold = |object: &Object| match positions.get(key) {
                Some((index, recorded)) if *recorded == object => Some(Held::Index(*index)),
                _ => Some(Held::Inline(object.clone())),
            };
            Some((key.clone(), convert(receipt, hold)?))
        };
        Self {
            objects: ledger.objects.iter().filter_map(stored).collect(),
            edits: ledger.edits.clone(),
            retired_secrets: ledger.retired_secrets.clone(),
            changed_in: ledger.changed_in.clone(),
            is_attested: ledger.is_attested,
            memory: ledger.memory.clone(),
        }
    }

    /// None if it refers to an object that `newest` does not have.
    pub fn open(self, newest: &Target) -> Option<Ledger> {
        let recorded: Vec<&Object> = newest.objects().collect();
        let opened = |(key, receipt): (Key, Receipt<Held>)| {
            let receipt = convert(&receipt, |held| match held {
                Held::Index(index) => {
                    recorded.get(*index).filter(|object| object.key() == key).map(|object| (*object).clone())
                }
                Held::Inline(object) => Some(object.clone()),
            })?;
            Some((key, receipt))
        };
        Some(Ledger {
            objects: self.objects.into_iter().map(opened).collect::<Option<_>>()?,
            edits: self.edits,
            retired_secrets: self.retired_secrets,
            changed_in: self.changed_in,
            is_attested: self.is_attested,
            memory: self.memory,
        })
    }
}

/// JSON, compressed with a checksum.
pub fn pack(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 2)?;
    encoder.include_checksum(true)?;
    let mut writer = BufWriter::with_capacity(1 << 16, encoder);
    serde_json::to_writer(&mut writer, value)?;
    writer.into_inner().map_err(io::IntoInnerError::into_error)?.finish()
}

/// The error never quotes the data, which holds secrets.
pub fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let json = zstd::decode_all(bytes).map_err(|error| error.to_string())?;
    from_json(&json).map_err(|error| format!("unexpected content at byte {}", error.column()))
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::prelude::BASE64_STANDARD;
    use serde_json::Value;

    use super::*;
    use crate::model::{Fields, Intent};

    /// Whether `now` has all that `then` has. It may have more fields.
    fn covers(now: &Value, then: &Value) -> bool {
        match (now, then) {
            (Value::Object(now), Value::Object(then)) => {
                then.iter().all(|(name, then)| now.get(name).is_some_and(|now| covers(now, then)))
            }
            (Value::Array(now), Value::Array(then)) => {
                now.len() == then.len() && now.iter().zip(then).all(|(now, then)| covers(now, then))
            }
            _ => now == then,
        }
    }

    #[track_caller]
    fn read_whole<T: DeserializeOwned + Serialize>(stored: &Value) -> T {
        let read = T::deserialize(stored).unwrap();
        assert!(covers(&serde_json::to_value(&read).unwrap(), stored), "something of this was lost: {stored}");
        read
    }

    /// The newest revision and the ledger of a format's fixture, of which nothing may be lost.
    fn fixture(format: u64) -> (Target, Ledger) {
        let fixture =
            std::fs::read(format!("{}/tests/fixtures/record-{format}.json", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let fixture: Value = serde_json::from_slice(&fixture).unwrap();
        let bytes = |name: &str, field: &str| {
            let secret = fixture.items("/items").iter().find(|secret| secret.text("/metadata/name") == name).unwrap();
            BASE64_STANDARD.decode(secret["data"].text(field)).unwrap()
        };
        let joined = |names: &[String]| -> Value {
            unpack(&names.iter().flat_map(|name| bytes(name, "/chunk")).collect::<Vec<_>>()).unwrap()
        };
        let head: Head = read_whole(&serde_json::from_slice(&bytes("fitout.fixture", "/head")).unwrap());
        let targets: Vec<Target> =
            head.revisions.iter().map(|revision| read_whole(&joined(&revision.chunks))).collect();
        let newest = targets.last().unwrap();
        assert_eq!([head.format, version::of(newest)], [format; 2]);
        let ledger = read_whole::<StoredLedger>(&joined(&head.ledger)).open(newest).unwrap();
        assert!(covers(&serde_json::to_value(StoredLedger::of(&ledger, newest)).unwrap(), &joined(&head.ledger)));
        (newest.clone(), ledger)
    }

    #[test]
    fn format_2_is_read_whole_and_can_neither_run_nor_delete() {
        let (newest, ledger) = fixture(2);
        let mut powers = Vec::new();
        for intent in newest.components[0].intents() {
            match intent {
                Intent::Absent(absent) => powers.push(*absent.is_asked),
                Intent::Action(operation) => powers.push(operation.is_due(&Value::Null)),
                _ => {}
            }
        }
        assert_eq!((powers, ledger.memory["web"].generated.len()), (vec![false; 2], 1));
    }

    #[test]
    fn format_1_is_read_whole() {
        let (newest, ledger) = fixture(1);
        let intents = newest.components.iter().flat_map(|component| component.intents());
        let kinds: std::collections::HashSet<_> = intents.map(std::mem::discriminant::<Intent>).collect();
        assert_eq!(kinds.len(), 5);
        assert!(newest.components.iter().any(|component| !component.charts.is_empty()));
        assert!(newest.components.iter().any(|component| !component.generated.is_empty()));
        assert!(ledger.objects.values().any(|receipt| !receipt.attempts.is_empty()));
        assert!(ledger.objects.values().any(|receipt| !receipt.hooks.is_empty()));
        assert!(!ledger.edits.is_empty());
    }
}
