//! `status`, `history`, `uninstall` and `rollback`: the commands that work from the record alone.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::args::Removal;
use super::failure::Failure;
use super::invocation::Invocation;
use crate::component::Tags;
use crate::inventory::{self, Settings};
use crate::kube::convert;
use crate::model::{Command, Component, Event, InputError, Intent, Key, Record, Summary, Target};
use crate::plan::{Goal, Options, revisions};
use crate::record::Stored;
use crate::run::{self, Ask, Job, Session};

async fn open(invocation: &Invocation) -> Result<(Settings, Session, Stored), Failure> {
    let settings = inventory::settings(&invocation.request())?;
    let (session, stored) = invocation.open(&settings).await?;
    Ok((settings, session, stored))
}

fn tags_of(component: &Component) -> impl Iterator<Item = &String> {
    component.tags.iter().chain([&component.name])
}

fn has_any(component: &Component, tags: &[String]) -> bool {
    tags_of(component).any(|tag| tags.contains(tag))
}

/// The recorded components that the tags pick; None if no tags are given. What they need is not added.
fn tagged(target: &Target, Tags { only, skip }: &Tags) -> Result<Option<BTreeSet<String>>, InputError> {
    let known: BTreeSet<&String> = target.components.iter().flat_map(tags_of).collect();
    if let Some(unknown) = only.iter().chain(skip).find(|tag| !known.contains(tag)) {
        return Err(InputError::unknown("tag", unknown, known));
    }
    let picked = target.components.iter().filter(|it| (only.is_empty() || has_any(it, only)) && !has_any(it, skip));
    Ok((!only.is_empty() || !skip.is_empty()).then(|| picked.map(|component| component.name.clone()).collect()))
}

pub async fn status(invocation: &Invocation) -> Result<Summary, Failure> {
    let (_, session, stored) = open(invocation).await?;
    let mut goal = Goal::whole(stored.record.current.clone());
    goal.selected = tagged(&goal.target, &invocation.tags())?.unwrap_or(goal.selected);
    Ok(run::status(&session, stored, goal).await?)
}

pub async fn history(invocation: &Invocation) -> Result<Summary, Failure> {
    let (_, session, Stored { record: Record { revisions, .. }, .. }) = open(invocation).await?;
    let revision = revisions.last().map(|newest| newest.revision);
    revisions.into_iter().for_each(|info| session.reporter.emit(Event::Revision(info)));
    Ok(Summary { revision, ..Summary::default() })
}

fn ask(invocation: &Invocation, yes: bool) -> Result<Ask, InputError> {
    let nobody =
        || InputError::new("this command asks before it acts, and there is no terminal to ask on").help("pass --yes");
    if yes { Ok(Ask::Never) } else { invocation.question().map(Ask::BeforeAnything).ok_or_else(nobody) }
}

fn options(invocation: &Invocation, removal: Removal) -> Options {
    Options { prune: true, delete_data: removal.delete_data, no_wait: invocation.shared.no_wait, ..Options::default() }
}

/// The components to uninstall; None for all. Names are taken as names, and not as tags that others may have.
fn chosen(record: &Record, names: &[String], tags: &Tags) -> Result<Option<BTreeSet<String>>, InputError> {
    let Record { current, ledger, .. } = record;
    let is_known = |name: &str| current.component(name).is_some() || ledger.components().any(|it| it == name);
    if let Some(unknown) = names.iter().find(|name| !is_known(name)) {
        return Err(InputError::unknown("installed component", unknown, current.components.iter().map(|it| &it.name)));
    }
    let by_tag = tagged(current, tags)?;
    if names.is_empty() {
        return Ok(by_tag);
    }
    let named = names.iter().filter(|name| !current.component(name).is_some_and(|it| has_any(it, &tags.skip)));
    Ok(Some(named.cloned().chain(by_tag.filter(|_| !tags.only.is_empty()).unwrap_or_default()).collect()))
}

pub async fn uninstall(invocation: &Invocation, names: &[String], removal: Removal) -> Result<Summary, Failure> {
    let ask = ask(invocation, removal.yes)?;
    let (settings, session, stored) = open(invocation).await?;
    if !stored.exists() {
        session.reporter.note(format!("nothing is installed as {}", session.installation.name));
    }
    // An uninstall was killed while it cleared away the record, and this one is to finish that.
    let is_half_cleared = stored.exists() && stored.record.revisions.is_empty();
    let chosen = if is_half_cleared { None } else { chosen(&stored.record, names, &invocation.tags())? };
    let description =
        ["uninstall".to_owned()].into_iter().chain(chosen.iter().flatten().cloned()).collect::<Vec<_>>().join(" ");
    let job = Job {
        command: Command::Uninstall,
        description,
        options: options(invocation, removal),
        ask,
        revisions: settings.revisions,
    };
    Ok(run::reconcile(&session, stored, &job, async |_, stored| Ok(Goal::uninstall(&stored.record, chosen.clone())))
        .await?)
}

pub async fn rollback(invocation: &Invocation, revision: Option<u64>, removal: Removal) -> Result<Summary, Failure> {
    if !invocation.shared.tags.is_empty() || !invocation.shared.skip_tags.is_empty() {
        return Err(InputError::new("rollback puts back a whole revision")
            .help("leave out --tags and --skip-tags")
            .into());
    }
    let ask = ask(invocation, removal.yes)?;
    let (settings, session, stored) = open(invocation).await?;
    let (revision, description) = revisions::to_restore(&stored.record.revisions, revision).ok_or_else(|| {
        InputError::new("there is no earlier good revision").help("`fitout history` lists those that are kept")
    })?;
    let options = options(invocation, removal);
    let job = Job { command: Command::Rollback, description, options, ask, revisions: settings.revisions };
    put_back(&session, stored, revision, &BTreeSet::new(), job).await
}

/// Deletes what `revision` lacks, except for the `older` objects.
pub async fn put_back(
    session: &Session,
    stored: Stored,
    revision: u64,
    older: &BTreeSet<Key>,
    job: Job,
) -> Result<Summary, Failure> {
    let job =
        Job { command: Command::Rollback, options: Options { prune: true, no_hooks: true, ..job.options }, ..job };
    let summary = run::reconcile(session, stored, &job, async |session, stored| {
        let missing = || {
            InputError::new(format!("there is no revision {revision}"))
                .help("`fitout history` lists those that are kept")
        };
        let mut earlier = session.store().revision(stored, revision).await?.ok_or_else(missing)?;
        // The cluster may have been upgraded since.
        for intent in earlier.components.iter_mut().flat_map(|it| &mut it.tasks).flat_map(|task| &mut task.intents) {
            if let Intent::Object(object) = intent
                && let Some(note) = convert::to_served(Arc::make_mut(&mut object.manifest), &session.facts)?
            {
                session.reporter.note(note);
            }
        }
        let goal = Goal::rollback(earlier, &stored.record.current).sparing(&stored.record.ledger, older);
        for name in goal.target.components.iter().map(|it| &it.name).filter(|name| !goal.selected.contains(*name)) {
            session
                .reporter
                .note(format!("{name} came later and stays installed; `fitout uninstall {name}` removes it"));
        }
        Ok(goal)
    });
    Ok(summary.await?)
}

#[cfg(test)]
mod tests {
    use super::*;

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
