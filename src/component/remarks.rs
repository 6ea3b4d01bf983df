//! What a definition says beside its tasks: its checks, notes and hidden images.

use super::definition::{Check, Definition};
use crate::model::InputError;
use crate::template::scope::Scope;
use crate::yaml::TextOr;

pub fn check(definition: &Definition, scope: &Scope) -> Result<(), InputError> {
    let mut failures = Vec::new();
    let nodes = definition.node.get("checks").map_or(&[][..], |checks| checks.items());
    for (check, node) in definition.file.checks.iter().zip(nodes) {
        match failure(check, scope) {
            Ok(failure) => failures.extend(failure),
            Err(error) if failures.is_empty() => return Err(error.at(node.place())),
            // It most likely stumbled over what an earlier check has already refused.
            Err(_) => {}
        }
    }
    match failures.as_slice() {
        // A default that no task reads here should still be sound.
        [] => definition.file.vars.keys().try_for_each(|name| scope.get(name).map(drop)),
        [only] => Err(InputError::new(only.trim())),
        many => Err(InputError::new(format!("{} checks failed:\n- {}", many.len(), many.join("\n- ")))),
    }
}

/// The check's message, if it applies and does not hold.
fn failure(check: &Check, scope: &Scope) -> Result<Option<String>, InputError> {
    if !scope.holds(check.when.as_deref())? || scope.holds(Some(&check.that))? {
        return Ok(None);
    }
    scope.text(&check.message).map(Some)
}

pub fn notes(definition: &Definition, scope: &Scope) -> Result<Vec<String>, InputError> {
    let mut notes = Vec::new();
    let nodes = definition.node.get("notes").map_or(&[][..], |notes| notes.items());
    for (note, node) in definition.file.notes.iter().zip(nodes) {
        let at = |error: InputError| error.at(node.place());
        if scope.holds(note.when.as_deref()).map_err(at)? {
            notes.push(scope.text(&note.message).map_err(at)?.trim().to_owned());
        }
    }
    Ok(notes)
}

pub fn images(definition: &Definition, scope: &Scope) -> Result<Vec<String>, InputError> {
    let Some(node) = definition.node.get("images") else { return Ok(Vec::new()) };
    let listed: Vec<Option<TextOr<Vec<String>>>> = scope.expand(node)?.typed()?;
    Ok(listed.iter().flatten().flat_map(TextOr::as_slice).filter(|image| !image.is_empty()).cloned().collect())
}
