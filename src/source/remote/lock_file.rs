//! `fitout.lock`: one pin for each source, sorted by the source.

use std::collections::BTreeMap;
use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::pin::Pin;
use crate::model::InputError;
use crate::source::store::unwritable;
use crate::yaml::{self, Node};

const FORMAT: u32 = 1;
const HEADING: &str = "# Written by fitout, and meant to be committed. `fitout lock --update` moves what it pins.\n";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct LockFile {
    format: u32,
    #[serde(default)]
    pub(super) sources: BTreeMap<String, Pin>,
}

impl LockFile {
    pub fn path(home: &Path) -> PathBuf {
        home.join("fitout.lock")
    }

    /// An empty one if there is none.
    pub(super) fn read(home: &Path) -> Result<Self, InputError> {
        let path = Self::path(home);
        let text = if path.exists() { yaml::read(&path)? } else { String::new() };
        let damaged = |error: InputError| error.help("restore it from version control, or delete it to lock all anew");
        let node = Node::parse(&text, &path.display().to_string()).map_err(damaged)?;
        if node.is_null() {
            return Ok(Self { format: FORMAT, sources: BTreeMap::new() });
        }
        if node.get("format").and_then(Node::text).and_then(|format| format.parse().ok()) > Some(FORMAT) {
            return Err(InputError::new("a newer fitout wrote this file").at(node.place()).help("upgrade fitout"));
        }
        let file: Self = node.typed().map_err(damaged)?;
        match file.sources.iter().find(|(_, pin)| !pin.is_well_formed()) {
            Some((source, _)) => {
                Err(damaged(InputError::new("a digest or commit is malformed").at(node.place_of(&["sources", source]))))
            }
            None => Ok(file),
        }
    }

    /// Makes other runs wait to change the file until the result is dropped. The file itself is replaced on each write,
    /// so the lock is on its folder. Not every file system has locks, and then the last writer wins.
    pub(super) fn exclude_others(home: &Path) -> Option<File> {
        let folder = File::open(Path::new(".").join(home)).ok()?;
        folder.lock().ok().map(|()| folder)
    }

    pub(super) fn write(&self, home: &Path) -> Result<(), InputError> {
        let path = Self::path(home);
        let write = || {
            let text = serde_saphyr::to_string(self).map_err(io::Error::other)?;
            let mut builder = tempfile::Builder::new();
            let mut draft =
                builder.permissions(Permissions::from_mode(0o666)).tempfile_in(Path::new(".").join(home))?;
            draft.write_all([HEADING, &text].concat().as_bytes())?;
            draft.persist(&path).map(drop).map_err(|failure| failure.error)
        };
        write().map_err(|error| unwritable(&path, &error).help("run `fitout lock` where it can be written"))
    }
}
