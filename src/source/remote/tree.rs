//! A fetched source as a folder: how archives are unpacked into it, and its digest.
//!
//! Links are made last, so nothing is written through one. A link that does not end within the folder is then pointed
//! at nothing. Large repositories have such links in places that nobody installs from, so only [`enter`] refuses them.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use flate2::read::MultiGzDecoder;
use tar::EntryType;
use walkdir::WalkDir;

use crate::model::InputError;
use crate::source::limits::{MAX_SOURCE_BYTES, MAX_SOURCE_FILES, too_large};
use crate::source::location::walk_fault;
use crate::source::store::{sha256, sha256_of_file};

const NOWHERE: &str = ".outside-its-source";
const GZIP: [u8; 2] = [0x1f, 0x8b];

pub struct Unpacker {
    root: PathBuf,
    bytes: u64,
    entries: usize,
    /// Each link's path and target.
    links: Vec<(PathBuf, PathBuf)>,
}

fn broken(error: io::Error) -> InputError {
    InputError::new(format!("cannot unpack it: {error}"))
}

/// Whether a file is a tar archive, compressed or not.
pub fn is_archive(file: &Path) -> bool {
    let mut head = Vec::new();
    File::open(file).and_then(|file| file.take(262).read_to_end(&mut head)).is_ok()
        && (head.starts_with(&GZIP) || head.get(257..) == Some(b"ustar"))
}

impl Unpacker {
    pub fn new(root: &Path) -> Result<Self, InputError> {
        fs::create_dir_all(root).map_err(broken)?;
        Ok(Self { root: root.to_owned(), bytes: 0, entries: 0, links: Vec::new() })
    }

    pub fn add_archive(&mut self, file: &Path) -> Result<(), InputError> {
        let mut file = BufReader::new(File::open(file).map_err(broken)?);
        let is_compressed = file.fill_buf().map_err(broken)?.starts_with(&GZIP);
        let reader: Box<dyn Read> = if is_compressed { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        // Long names and extended headers are read whole, before any entry's size is seen.
        let mut archive = tar::Archive::new(reader.take(2 * MAX_SOURCE_BYTES));
        for entry in archive.entries().map_err(broken)? {
            let mut entry = entry.map_err(broken)?;
            let Some(path) = self.admit(&entry.path().map_err(broken)?, entry.size())? else { continue };
            let target = entry.link_name().map_err(broken)?.unwrap_or_default().into_owned();
            match entry.header().entry_type() {
                EntryType::Regular | EntryType::Continuous => {
                    let is_program = entry.header().mode().is_ok_and(|mode| mode & 0o100 != 0);
                    let written = write(&path, &mut entry, if is_program { 0o777 } else { 0o666 }).map_err(broken)?;
                    if written != entry.size() {
                        return Err(broken(io::ErrorKind::UnexpectedEof.into()));
                    }
                }
                EntryType::Symlink => self.links.push((path, target)),
                EntryType::Link => {
                    let Some(original) = self.admit(&target, 0)? else { continue };
                    make_parent(&path).and_then(|()| fs::hard_link(original, &path)).map_err(broken)?;
                }
                _ => {}
            }
        }
        // gzip checks its sum only at the very end.
        io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop).map_err(broken)
    }

    /// Takes a file that was downloaded.
    pub fn add_file(&mut self, name: &str, file: &Path) -> Result<(), InputError> {
        let Some(path) = self.admit(Path::new(name), file.metadata().map_err(broken)?.len())? else { return Ok(()) };
        make_parent(&path).and_then(|()| fs::rename(file, path)).map_err(broken)
    }

    /// Where an entry goes. `None` is for git's own files, which git would obey in `vendor/`.
    fn admit(&mut self, name: &Path, size: u64) -> Result<Option<PathBuf>, InputError> {
        self.bytes = self.bytes.saturating_add(size);
        self.entries += 1;
        if self.bytes > MAX_SOURCE_BYTES || self.entries > MAX_SOURCE_FILES {
            return Err(too_large());
        }
        if !name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(InputError::new(format!("it holds {}, which is outside its own folder", name.display())));
        }
        let is_gits = name.iter().any(|part| part.eq_ignore_ascii_case(".git"));
        Ok((!is_gits).then(|| self.root.join(name)))
    }

    /// Makes the links, and returns the folder's [`digest`].
    pub fn finish(self) -> Result<String, InputError> {
        self.make_links().map_err(broken)?;
        digest(&self.root)
    }

    fn make_links(&self) -> io::Result<()> {
        self.links.iter().try_for_each(|(path, _)| make_parent(path))?;
        self.links.iter().try_for_each(|(path, target)| symlink(target, path))?;
        let root = self.root.canonicalize()?;
        let stays = |path: &Path| path.canonicalize().is_ok_and(|end| end.starts_with(&root));
        let strays: Vec<_> = self.links.iter().filter(|(path, target)| target.is_absolute() || !stays(path)).collect();
        for (path, _) in strays {
            fs::remove_file(path)?;
            symlink(NOWHERE, path)?;
        }
        Ok(())
    }
}

fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

fn write(path: &Path, content: &mut impl Read, mode: u32) -> io::Result<u64> {
    make_parent(path)?;
    io::copy(content, &mut OpenOptions::new().write(true).create(true).truncate(true).mode(mode).open(path)?)
}

/// The files and links below a folder, or the file itself, in a fixed order.
fn leaves(root: &Path) -> Result<Vec<PathBuf>, InputError> {
    let mut leaves = Vec::new();
    for entry in WalkDir::new(root).sort_by_file_name() {
        let entry = entry.map_err(|error| InputError::new(format!("cannot read {}", walk_fault(&error))))?;
        if !entry.file_type().is_dir() {
            leaves.push(entry.into_path());
        }
    }
    Ok(leaves)
}

/// Of names, contents and links only, since version control keeps no more than that.
pub fn digest(root: &Path) -> Result<String, InputError> {
    let mut listing = Vec::new();
    for path in leaves(root)? {
        let content = match path.read_link() {
            Ok(target) => format!("link:{}", target.display()),
            Err(_) => sha256_of_file(&path)?,
        };
        listing.push(format!("{}\0{content}\0", path.strip_prefix(root).unwrap_or(&path).display()));
    }
    Ok(sha256(listing.concat().as_bytes()))
}

/// The file or folder that a source's `path` means. A release's archive mostly has one folder at its top, with the
/// version in its name, so that folder need not be named.
pub fn enter(root: &Path, path: &Path) -> Result<PathBuf, InputError> {
    let top: Vec<PathBuf> = root.read_dir().map_err(broken)?.flatten().map(|entry| entry.path()).collect();
    let is_whole = path.as_os_str().is_empty();
    let entered = match top.as_slice() {
        [only] if is_whole => only.clone(),
        _ if is_whole => root.to_owned(),
        [only] if !root.join(path).exists() => only.join(path),
        _ => root.join(path),
    };
    let is_stray = |link: &PathBuf| link.read_link().is_ok_and(|target| target == Path::new(NOWHERE));
    if !entered.exists() && !is_stray(&entered) {
        return Err(InputError::new(format!("it has no file or folder {}", path.display()))
            .help(format!("what was fetched is in {}", root.display())));
    }
    let within = if is_stray(&entered) { vec![entered.clone()] } else { leaves(&entered)? };
    match within.into_iter().find(is_stray) {
        Some(link) => Err(InputError::new(format!(
            "{} is a link that leads outside the source",
            link.strip_prefix(root).unwrap_or(&link).display()
        ))),
        None => Ok(entered),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Unpacks entries of a name, a kind, and a link's target or a size to claim.
    fn unpack(folder: &Path, entries: &[(&str, EntryType, &str)]) -> Result<PathBuf, InputError> {
        let mut bytes = Vec::new();
        for (name, kind, detail) in entries {
            let mut header = tar::Header::new_ustar();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.as_old_mut().linkname[..detail.len()].copy_from_slice(detail.as_bytes());
            header.set_entry_type(*kind);
            header.set_size(detail.parse().unwrap_or(0));
            header.set_mode(0o644);
            header.set_cksum();
            bytes.extend(header.as_bytes());
        }
        let (archive, root) = (folder.join("archive"), folder.join("root"));
        fs::write(&archive, bytes).unwrap();
        fs::write(folder.join("private"), "text").unwrap();
        assert!(is_archive(&archive));
        let mut unpacker = Unpacker::new(&root)?;
        unpacker.add_archive(&archive)?;
        unpacker.finish().map(|_| root)
    }

    #[test]
    fn nothing_is_read_or_written_outside_the_folder() {
        use EntryType::{Link, Regular, Symlink};
        for (entries, expected) in [
            (&[("../made", Regular, "")][..], "outside its own folder"),
            (&[("a", Link, "../private")], "outside its own folder"),
            (&[("up", Symlink, ".."), ("up/made", Regular, "")], "cannot unpack"),
            (&[("up", Symlink, ".."), ("up/made", Symlink, "x")], "cannot unpack"),
            (&[("a", Symlink, "../private")], "a is a link that leads outside"),
            (&[("d/top", Symlink, ".."), ("d/a", Symlink, "top/../private")], "d/a is a link that leads outside"),
            (&[("big", Regular, "600000000")], "limit of 512 MiB"),
            (&[("cut", Regular, "100")], "cannot unpack"),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let error = unpack(folder.path(), entries).and_then(|root| enter(&root, Path::new(""))).unwrap_err();
            assert!(error.message.contains(expected), "{entries:?}: {error}");
            assert!(folder.path().join("made").symlink_metadata().is_err());
        }
    }

    #[test]
    fn a_path_is_found_below_a_single_top_folder_and_a_stray_link_elsewhere_does_no_harm() {
        let folder = tempfile::tempdir().unwrap();
        let entries = [
            ("app-1.0/a.yaml", EntryType::Regular, ""),
            ("app-1.0/deploy/b.yaml", EntryType::Symlink, "../a.yaml"),
            ("app-1.0/tests/c", EntryType::Symlink, "../../../private"),
        ];
        let root = unpack(folder.path(), &entries).unwrap();
        assert!(enter(&root, Path::new("deploy")).unwrap().join("b.yaml").is_file());
        assert!(!root.join("app-1.0/tests/c").exists());
        assert!(enter(&root, Path::new("absent")).unwrap_err().message.contains("no file or folder absent"));
    }
}
