//! `status`, `history`, `uninstall` and `rollback`: the commands that work from the record alone.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::args::Removal;
use super::failure::Failure;
use super::invocation::Invocation;
use crate::cluster::Stored;
use crate::component::Tags;
use crate::inventory::{self, Settings};
use crate::model::{Command, Component, Event, InputError, Intent, Key, Record, Summary, Target};
use crate::plan::{Goal, Options, revisions};
use crate::rules::convert;
use crate::run::{self, Ask, Job, Session};

async fn open(invocation: &Invocation) -> Result<(Settings, Session, Stored), Failure> {
    let settings = inventory::settings(&invocation.request())?;
    let (session, stored) = invocation.open(&settings).await?;
    Ok((settings, session, stored))
}

/// The recorded components that the tags pick; None if no tags are given. What they need is not added.
fn tagged(target: &Target, Tags { only, skip }: &Tags) -> Result<Option<BTreeSet<String>>, InputError> {
    let tags_of = |component: &Component| component.tags.iter().chain([&component.name]).cloned().collect::<Vec<_>>();
    let known: BTreeSet<String> = target.components.iter().flat_map(tags_of).collect();
    if let Some(unknown) = only.iter().chain(skip).find(|tag| !known.contains(*tag)) {
        return Err(InputError::unknown("tag", unknown, &known));
    }
    let has_any = |component: &Component, wanted: &[String]| tags_of(component).iter().any(|tag| wanted.contains(tag));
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
fn chosen(stored: &Stored, names: &[String], tags: &Tags) -> Result<Option<BTreeSet<String>>, InputError> {
    let Record { revisions, current, ledger } = &stored.record;
    // An uninstall was killed while it cleared away the record, and this one is to finish that.
    if stored.exists() && revisions.is_empty() {
        return Ok(None);
    }
    let is_known = |name: &str| current.component(name).is_some() || ledger.components().any(|it| it == name);
    if let Some(unknown) = names.iter().find(|name| !is_known(name)) {
        return Err(InputError::unknown("installed component", unknown, current.components.iter().map(|it| &it.name)));
    }
    let named: BTreeSet<String> = names.iter().cloned().collect();
    Ok(match tagged(current, tags)? {
        by_tag if named.is_empty() => by_tag,
        None => Some(named),
        Some(not_skipped) if tags.only.is_empty() => Some(&named & &not_skipped),
        Some(by_tag) => Some(&named | &by_tag),
    })
}

pub async fn uninstall(invocation: &Invocation, names: &[String], removal: Removal) -> Result<Summary, Failure> {
    let ask = ask(invocation, removal.yes)?;
    let (settings, session, stored) = open(invocation).await?;
    if !stored.exists() {
        session.reporter.note(format!("nothing is installed as {}", session.installation.name));
    }
    let chosen = chosen(&stored, names, &invocation.tags())?;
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
