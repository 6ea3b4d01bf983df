//! What an Ansible inventory means for a component as a whole: whether it is wanted, and which of
//! the variables that seem meant for it have no effect.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::definition::{Definition, FILE_NAME};
use super::scope;
use crate::inventory::{Ansible, Entry};
use crate::model::{InputError, nearest};

/// `listed` says that a native inventory names the component, which asks for it unless the Ansible
/// inventory speaks to the matter.
pub fn is_enabled(entry: &Entry, listed: bool, definition: &Definition, ansible: &Ansible) -> Result<bool, InputError> {
    let Some(expression) = &definition.file.ansible_enabled else { return Ok(entry.enabled.unwrap_or(listed)) };
    let set: Vec<&str> = names_in(expression).filter(|name| ansible.variables.place(name).is_some()).collect();
    match entry.enabled {
        Some(enabled) if !set.iter().any(|name| ansible.overriding.contains(*name)) => return Ok(enabled),
        None if set.is_empty() && (listed || ansible.file.is_none()) => return Ok(listed),
        _ => {}
    }
    scope::before_cluster(Some(ansible)).into_scope().holds(Some(expression)).map_err(|error| match set.first() {
        Some(name) => error.within(set.join(" or ")).at(ansible.variables.place(name)),
        None => error.at(definition.node.place_of(&["ansible_enabled"])),
    })
}

/// Warnings of variables that nothing reads. Without an Ansible inventory, an `-e` of one is an error.
pub fn check_names<'a>(
    definitions: impl Iterator<Item = &'a Definition>,
    ansible: &Ansible,
) -> Result<Vec<String>, InputError> {
    let (mut known, mut prefixes) = (BTreeSet::new(), Vec::new());
    for definition in definitions {
        known.extend(names_of(definition)?);
        prefixes.extend(&definition.file.ansible_prefixes);
    }
    let known: Vec<String> = known.into_iter().collect();
    let fits = |name: &str, pattern: &String| {
        pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
    };
    let mut warnings = Vec::new();
    for name in ansible.variables.names().filter(|name| !known.iter().any(|pattern| fits(name, pattern))) {
        let prefix = prefixes.iter().find(|prefix| name.to_ascii_lowercase().starts_with(&prefix.to_ascii_lowercase()));
        let near = prefix.and_then(|prefix| {
            // With the long prefix left on, every name is near every other.
            let endings: Vec<&str> = known.iter().filter_map(|known| known.strip_prefix(prefix.as_str())).collect();
            nearest(&name[prefix.len()..], &endings).map(|ending| format!("did you mean `{prefix}{ending}`?"))
        });
        let error = InputError::new(format!("unknown variable `{name}`")).at(ansible.variables.place(name));
        if ansible.file.is_none() {
            return Err(error
                .help(near.unwrap_or_else(|| format!("a component's variable is set as -e COMPONENT.{name}=VALUE"))));
        }
        if prefix.is_some() {
            warnings.push(format!("{error} has no effect{}", near.map(|near| format!("; {near}")).unwrap_or_default()));
        }
    }
    Ok(warnings)
}

/// The Ansible names that a component reads or ignores.
fn names_of(definition: &Definition) -> Result<Vec<String>, InputError> {
    let mut names = definition.file.ansible_ignored.clone();
    names.extend(definition.file.vars.values().flat_map(|variable| variable.ansible_names()).cloned());
    let templates = definition.folder.files()?.into_iter().filter(|file| file.is_template());
    for file in templates.chain([definition.folder.join(FILE_NAME)]) {
        names.extend(names_in(&file.read()?).map(str::to_owned));
    }
    Ok(names)
}

/// Each `x` of `ansible.x` and `ansible['x']`.
fn names_in(text: &str) -> impl Iterator<Item = &str> {
    static USE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?-u)\bansible(?:\.|\[['"])(\w+)"#).expect("the pattern is valid"));
    USE.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()))
}
