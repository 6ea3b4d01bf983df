//! `fitout outputs`: the components' outputs, from the record alone.

use std::collections::BTreeMap;

use serde_json::Value;

use super::failure::Failure;
use super::invocation::Invocation;
use crate::model::{Component, InputError, RevisionState, Target};
use crate::run::{self, RecordUse};
use crate::template::jinja;

/// By component and name.
pub type Outputs = BTreeMap<String, BTreeMap<String, Value>>;

/// The text to print, and the same outputs as data.
pub async fn run(
    invocation: &Invocation,
    chosen: Option<&str>,
    show_secrets: bool,
) -> Result<(String, Outputs), Failure> {
    let (_, session, stored) = invocation.open_record(RecordUse::Read).await?;
    let record = &stored.record;
    match record.revisions.last() {
        None => session.reporter.note(format!("nothing is installed as {}", session.installation.name)),
        Some(newest) if newest.state != RevisionState::Succeeded => {
            session.reporter.note(format!("the run of revision {} has not succeeded", newest.revision));
        }
        Some(_) => {}
    }
    session.reporter.grow(|mask| mask.with_record(record));
    let (components, name) = choose(&record.current, chosen)?;
    let mask = session.reporter.mask();
    let mut outputs = run::outputs::shown(components.into_iter(), (!show_secrets).then_some(&mask));

    let mut lines = Vec::new();
    for (component, values) in &mut outputs {
        values.retain(|own, _| name.is_none_or(|name| name == own));
        for (own, value) in values.iter() {
            let text = jinja::print(value);
            lines.push(match name {
                Some(_) => text,
                // One line for each, whatever it holds.
                None if text.contains('\n') => format!("{component}.{own}: {value}"),
                None => format!("{component}.{own}: {text}"),
            });
        }
    }
    Ok((lines.join("\n"), outputs))
}

/// The components that `COMPONENT[.NAME]` means, and the name.
fn choose<'a>(
    target: &'a Target,
    chosen: Option<&'a str>,
) -> Result<(Vec<&'a Component>, Option<&'a str>), InputError> {
    let Some(chosen) = chosen else { return Ok((target.components.iter().collect(), None)) };
    let (component, name) = match chosen.rsplit_once('.') {
        Some((component, name)) if target.component(chosen).is_none() => (component, Some(name)),
        _ => (chosen, None),
    };
    let installed = target.components.iter().map(|component| &component.name);
    let component =
        target.component(component).ok_or_else(|| InputError::unknown("component", component, installed))?;
    match name {
        Some(name) if !component.outputs.contains_key(name) => {
            Err(InputError::unknown("output", name, component.outputs.keys()).within(&component.name))
        }
        _ => Ok((vec![component], name)),
    }
}
