//! Which files make up an inventory, and what format each is in.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use super::raw::{Entry, Raw, Vars};
use super::tree::Tree;
use super::vault::{self, Vault};
use super::{document, ini};
use crate::model::{InputError, Place};
use crate::yaml;

const BOM: char = '\u{feff}';
const YAML_ENDINGS: [&str; 3] = ["yml", "yaml", "json"];
const GROUP_KEYS: [&str; 3] = ["hosts", "children", "vars"];
const IGNORED_ENDINGS: [&str; 11] = ["pyc", "pyo", "swp", "bak", "rpm", "md", "txt", "rst", "orig", "cfg", "retry"];
const IGNORED_NAMES: [&str; 3] = ["group_vars", "host_vars", "vars_plugins"];
/// Ends a loop of symbolic links.
const MAX_FOLDER_DEPTH: usize = 8;

/// Whether this is an Ansible inventory and not a native one. A folder always is.
pub fn is_ansible(path: &Path, text: &str) -> bool {
    let text = text.trim_start_matches(BOM);
    if path.is_dir() || vault::is_encrypted(text) || is_ini(path, text) {
        return true;
    }
    match document::parse(text, "", false) {
        Ok(top) => !top.contains_key("components") && top.values().any(is_group),
        // Broken either way, but the right reader gives the better message.
        Err(_) => text.lines().any(|line| line.starts_with("all:") || line.starts_with("OSEv3:")),
    }
}

fn is_group(entry: &Entry) -> bool {
    matches!(&entry.value, Raw::Map(map) if GROUP_KEYS.iter().any(|key| map.contains_key(*key)))
}

/// Judges by the first line that says something: a section header, or a host where YAML would have a key.
fn is_ini(path: &Path, text: &str) -> bool {
    let Some((_, first)) = ini::lines(text).next() else { return false };
    let word = first.split_whitespace().next().unwrap_or_default();
    let is_yaml = word.ends_with(':') || word.starts_with(['-', '{', '%', '"']);
    ini::header(first).is_some() || !(is_yaml || has_ending(path, &YAML_ENDINGS))
}

/// Adds an inventory file, or every one in a folder, to `tree`, and returns warnings.
///
/// A folder often holds other things too, such as a certificate or a script. Like Ansible, this passes over a file
/// that it cannot read, and says so. Unlike Ansible, it does not pass over a broken inventory: the run would go on
/// without its variables, and put defaults in their place.
pub fn read_inventory(path: &Path, vault: &Vault, tree: &mut Tree) -> Result<Vec<String>, InputError> {
    if !path.is_dir() {
        return read_file(path, vault, tree).map(|()| Vec::new());
    }
    let wanted =
        |path: &Path| !has_ending(path, &IGNORED_ENDINGS) && !IGNORED_NAMES.iter().any(|name| path.ends_with(name));
    let files = files_under(path, &wanted, 0)?;
    let mut passed_over = Vec::new();
    for file in &files {
        if is_meant_as_inventory(file) {
            read_file(file, vault, tree)?;
            continue;
        }
        // The first lines of a stray file may pass for hosts.
        let mut trial = tree.clone();
        match read_file(file, vault, &mut trial) {
            Ok(()) => *tree = trial,
            Err(error) => passed_over.push((file, error)),
        }
    }
    if passed_over.len() == files.len() {
        let empty = || InputError::new("this folder holds no inventory").at(Place::file(path.display()));
        return Err(passed_over.pop().map_or_else(empty, |(_, error)| error));
    }
    let warning = |(file, error): (&PathBuf, InputError)| {
        format!("{} is passed over, since it cannot be read as an inventory: {}", file.display(), error.message)
    };
    Ok(passed_over.into_iter().map(warning).collect())
}

/// Whether its name or its content leaves no doubt, even if it is broken.
fn is_meant_as_inventory(path: &Path) -> bool {
    let text = text_of(path).unwrap_or_default();
    let stem = path.file_stem().unwrap_or_default();
    if text.starts_with("#!/") || stem.eq_ignore_ascii_case("readme") {
        return false;
    }
    let has_group_section = || {
        let mut headers = ini::lines(&text).filter_map(|(_, line)| ini::header(line));
        headers.any(|(group, suffix)| suffix != "hosts" || ["masters", "nodes", "etcd"].contains(&group))
    };
    let has_yaml_group = || {
        let nested_key = |line: &str| {
            line.strip_prefix("  ")
                .and_then(|rest| rest.trim().strip_suffix(':'))
                .is_some_and(|key| GROUP_KEYS.contains(&key))
        };
        match document::parse(&text, "", false) {
            Ok(top) => top.values().any(is_group),
            // A playbook has such keys too, but is a list.
            Err(_) => text.lines().any(nested_key) && !text.lines().any(|line| line.starts_with("- ")),
        }
    };
    stem == "hosts"
        || stem == "inventory"
        || has_ending(path, &["ini"])
        || vault::is_encrypted(&text)
        || has_group_section()
        || has_yaml_group()
}

fn read_file(path: &Path, vault: &Vault, tree: &mut Tree) -> Result<(), InputError> {
    let (text, vaulted) = read(path, vault)?;
    let file = path.display().to_string();
    if text.starts_with("#!/") {
        return Err(InputError::new("this is a dynamic inventory, and fitout runs no script")
            .at(Place::file(file))
            .help("save its result with `ansible-inventory --list --yaml`, and give that file to -i"));
    }
    if is_ini(path, &text) {
        return ini::parse(&text, &file, vaulted, tree);
    }
    for (name, group) in document::parse(&text, &file, vaulted)? {
        add_group(&name, group, tree)?;
    }
    Ok(())
}

fn add_group(name: &str, group: Entry, tree: &mut Tree) -> Result<(), InputError> {
    tree.add_group(name).map_err(|error| error.at(group.place.clone()))?;
    for (key, section) in members(group, format_args!("group `{name}`"))? {
        if !GROUP_KEYS.contains(&key.as_str()) {
            return Err(InputError::unknown("key of a group", &key, GROUP_KEYS).at(section.place));
        }
        for (member, entry) in members(names_as_map(section), format_args!("`{key}` of group `{name}`"))? {
            let place = entry.place.clone();
            let added = match key.as_str() {
                "vars" => tree.set(name, &member, entry),
                "hosts" => tree.add_hosts(name, &member, shared(members(entry, format_args!("host `{member}`"))?)),
                _ => tree.add_child(name, &member).and_then(|()| add_group(&member, entry, tree)),
            };
            added.map_err(|error| error.at(place))?;
        }
    }
    Ok(())
}

/// `hosts: one.example` is short for a map of one key.
fn names_as_map(section: Entry) -> Entry {
    let Raw::Template(name) = &section.value else { return section };
    let only = (name.clone(), Entry::templated(Value::Null, &section.place));
    Entry { value: Raw::Map(IndexMap::from([only])), ..section }
}

fn members(entry: Entry, what: std::fmt::Arguments) -> Result<IndexMap<String, Entry>, InputError> {
    match entry.value {
        Raw::Map(map) => Ok(map),
        Raw::Final(Value::Null) => Ok(IndexMap::new()),
        _ => Err(InputError::new(format!("{what} must be a map")).at(entry.place).help(
            "a YAML inventory holds groups, each with hosts, children and vars; a file of variables goes to -e @FILE",
        )),
    }
}

fn shared(map: IndexMap<String, Entry>) -> Vars {
    map.into_iter().map(|(name, entry)| (name, Arc::new(entry))).collect()
}

/// The variables of one group or host, from a `group_vars` or `host_vars` folder.
pub fn vars_in(folder: &Path, name: &str, vault: &Vault) -> Result<Vars, InputError> {
    let mut vars = Vars::new();
    // A name such as a chroot's path must not lead out of the folder.
    if name.contains('/') || matches!(name, "" | "." | "..") {
        return Ok(vars);
    }
    let with_endings = YAML_ENDINGS.iter().map(|ending| folder.join(format!("{name}.{ending}")));
    if let Some(found) = [folder.join(name)].into_iter().chain(with_endings).find(|path| path.exists()) {
        let wanted = |path: &Path| path.extension().is_none() || (has_ending(path, &YAML_ENDINGS) && !path.is_dir());
        for path in files_under(&found, &wanted, 0)? {
            vars.extend(read_vars(&path, vault)?);
        }
    }
    Ok(vars)
}

pub fn read_vars(path: &Path, vault: &Vault) -> Result<Vars, InputError> {
    let (text, vaulted) = read(path, vault)?;
    Ok(shared(document::parse(&text, &path.display().to_string(), vaulted)?))
}

/// A file's text, and whether it had to be decrypted.
pub fn read(path: &Path, vault: &Vault) -> Result<(String, bool), InputError> {
    // A pipe was emptied when its format was judged, and would now pass for a file that sets nothing.
    if path.exists() && !path.is_file() && !path.is_dir() {
        let error = InputError::new("Ansible's files cannot come from a pipe").help("save it to a file first");
        return Err(error.at(Place::file(path.display())));
    }
    let text = text_of(path)?;
    if !vault::is_encrypted(&text) {
        return Ok((text, false));
    }
    let text = vault.decrypt(&text).map_err(|error| error.at(Place::file(path.display())))?;
    Ok((text.trim_start_matches(BOM).to_owned(), true))
}

fn text_of(path: &Path) -> Result<String, InputError> {
    Ok(yaml::read(path)?.trim_start_matches(BOM).to_owned())
}

/// `path` if it is no folder; else its wanted files by name, without hidden ones and editors' backups.
fn files_under(path: &Path, wanted: &dyn Fn(&Path) -> bool, depth: usize) -> Result<Vec<PathBuf>, InputError> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let fault = |message: String| InputError::new(message).at(Place::file(path.display()));
    if depth > MAX_FOLDER_DEPTH {
        return Err(fault(format!("folders are nested past the limit of {MAX_FOLDER_DEPTH}")));
    }
    let listing = path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut children: Vec<PathBuf> = listing.map_err(|error| fault(format!("cannot list the folder: {error}")))?;
    children.sort();
    let mut files = Vec::new();
    for child in children {
        let name = child.file_name().unwrap_or_default().to_string_lossy();
        if !name.starts_with('.') && !name.ends_with('~') && wanted(&child) {
            files.extend(files_under(&child, wanted, depth + 1)?);
        }
    }
    Ok(files)
}

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|ending| endings.iter().any(|wanted| ending == *wanted))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ansible_inventories_are_told_from_native_ones() {
        let cases = [
            ("hosts", "# ours\n[OSEv3:children]\nmasters", true),
            ("hosts.yaml", "[OSEv3:vars]\na=1", true),
            ("hosts", "bastion.example:22 a=1\n[masters]", true),
            ("hosts.yml", "---\nall:\n  vars: {a: !vault x}", true),
            ("hosts", "OSEv3:\n  vars: [", true),
            ("hosts.json", r#"{"masters": {"hosts": {"m": null}}}"#, true),
            ("hosts", "$ANSIBLE_VAULT;1.1;AES256\n00", true),
            ("inventory", "components:\n  vars: {source: .}", false),
            ("inventory.yaml", "component:\n  a:\n    vars: {}", false),
            ("inventory.yaml", "components: [", false),
            ("inventory.yaml", "nonsense", false),
            ("inventory.yaml", "", false),
        ];
        for (name, text, expected) in cases {
            assert_eq!(is_ansible(Path::new(name), text), expected, "{text}");
        }
    }
}
