//! `fitout uninstall`: removes recorded components, in reverse order.

use std::collections::BTreeSet;

use super::failure::Failure;
use super::flags::Removal;
use super::invocation::Invocation;
use super::tags::{self, has_any};
use crate::model::{Command, Ending, HookPhase, InputError, Purpose, Record, Summary};
use crate::plan::{Goal, Options};
use crate::record::Stored;
use crate::render::Tags;
use crate::run::{self, Ask, Job, Reconciled, RecordUse, Session};

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Delete,
    DeleteWithHooks,
    /// The objects stay, and leave the installation.
    Orphan,
}

pub async fn run(invocation: &Invocation, names: &[String], removal: Removal, mode: Mode) -> Result<Summary, Failure> {
    let ask = invocation.ask_first(removal)?;
    let (settings, session, stored) = invocation.open_record(RecordUse::Write).await?;
    if !stored.exists() {
        session.reporter.note(format!("nothing is installed as {}", session.installation.name));
    }
    // An uninstall was killed while it cleared away the record, and this one is to finish that.
    let is_half_cleared = stored.exists() && stored.record.revisions.is_empty();
    let chosen = if is_half_cleared { None } else { chosen(&stored.record, names, &invocation.flags.tags)? };
    let job = Job {
        command: Command::Uninstall,
        purpose: Purpose::Uninstall { components: chosen.iter().flatten().cloned().collect() },
        options: Options {
            prune: mode != Mode::Orphan,
            orphan: mode == Mode::Orphan,
            ..removal.options(&invocation.flags)
        },
        ask,
        revisions: settings.revisions,
        follows: None,
    };
    let goal = Goal::uninstall(&stored.record, chosen.clone());
    let hooks: Vec<String> =
        goal.delete_hooks(&stored.record).iter().map(|(name, hook)| format!("{} of {name}", hook.key())).collect();
    if !hooks.is_empty() && mode == Mode::DeleteWithHooks {
        session.reporter.note(format!("these delete hooks run, and no guard sees what they do: {}", hooks.join(", ")));
        return with_hooks(&session, stored, job, chosen).await;
    }
    if !hooks.is_empty() && mode == Mode::Delete {
        session.reporter.note(format!("these delete hooks are left out; --run-hooks runs them: {}", hooks.join(", ")));
    }
    let reconciling =
        run::reconcile(&session, stored, &job, async |_, stored| Ok(Goal::uninstall(&stored.record, chosen.clone())));
    Ok(reconciling.await?.summary)
}

/// The whole uninstall is checked and asked about first, since a hook cannot be undone. It then goes in three runs, and
/// stops if any other run comes between.
async fn with_hooks(
    session: &Session,
    stored: Stored,
    mut job: Job,
    chosen: Option<BTreeSet<String>>,
) -> Result<Summary, Failure> {
    let whole = Goal::uninstall(&stored.record, chosen.clone());
    job.follows = Some(stored.writer().to_owned());
    let foreseen = run::foresee(session, stored, whole, job.options).await?;
    let is_declined = match std::mem::replace(&mut job.ask, Ask::Never) {
        _ if foreseen.result == Ending::Refused => true,
        Ask::BeforeAnything(question) => !question("Go ahead?".into()).await,
        _ => false,
    };
    if is_declined {
        return Ok(Summary { result: Ending::Refused, ..Summary::default() });
    }
    let mut total = Summary::default();
    for phase in [Some(HookPhase::Pre), Some(HookPhase::Post), None] {
        let stored = session.store().load().await.map_err(run::Error::from)?;
        let reconciling = run::reconcile(session, stored, &job, async |_, stored| {
            let goal = Goal::uninstall(&stored.record, chosen.clone());
            Ok(phase.into_iter().fold(goal, |goal, phase| goal.with_delete_hooks(&stored.record, phase)))
        });
        let Reconciled { mut summary, writer, .. } = reconciling.await?;
        summary.counts.deleted += total.counts.deleted;
        summary.counts.created += total.counts.created;
        total = summary;
        if total.result != Ending::Done {
            break;
        }
        job.follows = Some(writer);
    }
    Ok(total)
}

/// The components to uninstall; None for all. Names are taken as names, and not as tags that others may have.
fn chosen(record: &Record, names: &[String], tags: &Tags) -> Result<Option<BTreeSet<String>>, InputError> {
    let Record { current, ledger, .. } = record;
    let is_known = |name: &str| current.component(name).is_some() || ledger.components().any(|owner| owner == name);
    if let Some(unknown) = names.iter().find(|name| !is_known(name)) {
        let installed = current.components.iter().map(|component| &component.name);
        return Err(InputError::unknown("installed component", unknown, installed));
    }
    let by_tag = tags::pick(current, tags)?;
    if names.is_empty() {
        return Ok(by_tag);
    }
    let is_skipped = |name: &str| current.component(name).is_some_and(|component| has_any(component, &tags.skip));
    let mut chosen: BTreeSet<String> = names.iter().filter(|name| !is_skipped(name)).cloned().collect();
    if !tags.only.is_empty() {
        chosen.extend(by_tag.unwrap_or_default());
    }
    Ok(Some(chosen))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Component, Target};

    #[test]
    fn names_and_tags_add_up_and_a_skipped_component_is_never_removed() {
        let list = |text: &str| text.split_whitespace().map(String::from).collect::<Vec<_>>();
        let component =
            |(name, tags): (&str, _)| Component { name: name.into(), tags: list(tags), ..Default::default() };
        let components = [("db", "data"), ("shop", "web db"), ("blog", "web")].map(component).into();
        let record = Record { current: Target { components }, ..Record::default() };
        for (names, only, skip, expected) in [
            ("", "", "", None),
            ("db", "", "", Some("db")),
            ("", "db", "", Some("db shop")),
            ("", "", "web", Some("db")),
            ("db", "web", "", Some("blog db shop")),
            ("db shop", "", "data", Some("shop")),
            ("db", "web", "data", Some("blog shop")),
            ("db", "", "data", Some("")),
        ] {
            let chosen = chosen(&record, &list(names), &Tags { only: list(only), skip: list(skip) }).unwrap();
            assert_eq!(chosen.map(Vec::from_iter), expected.map(list), "{names} -t {only} --skip-tags {skip}");
        }
    }
}
