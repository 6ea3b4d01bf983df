//! `status`, `history`, `uninstall` and `rollback`: the commands that work from the record alone.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::args::Removal;
use super::failure::Failure;
use super::invocation::Invocation;
use crate::cluster::Stored;
use crate::component::Tags;
use crate::inventory::{self, Settings};
use crate::model::{Command, Component, Event, InputError, Intent, Record, Summary, Target};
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

pub async fn uninstall(invocation: &Invocation, names: &[String], removal: Removal) -> Result<Summary, Failure> {
    let ask = ask(invocation, removal.yes)?;
    let (settings, session, stored) = open(invocation).await?;
    if !stored.exists() {
        session.reporter.note(format!("nothing is installed as {}", session.installation.name));
    }
    let tags = invocation.tags();
    let tags = Tags { only: [tags.only, names.to_vec()].concat(), ..tags };
    let installed = stored.record.current.components.iter().map(|component| &component.name);
    if let Some(unknown) = names.iter().find(|name| {
        stored.record.current.component(name).is_none() && !stored.record.ledger.components().any(|it| it == *name)
    }) {
        return Err(InputError::unknown("installed component", unknown, installed).into());
    }
    // Names are taken as names, and not as tags that other components may have too.
    let chosen = match invocation.shared.tags.is_empty() && tags.skip.is_empty() {
        true => Some(names.iter().cloned().collect()).filter(|_| !names.is_empty()),
        false => tagged(&stored.record.current, &tags)?,
    };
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
    let earlier = stored.record.revisions.split_last().map_or(&[][..], |(_, earlier)| earlier);
    let revision = revision.or_else(|| revisions::last_good(earlier));
    let revision = revision.ok_or_else(|| {
        InputError::new("there is no earlier good revision").help("`fitout history` lists those that are kept")
    })?;
    let job = Job {
        command: Command::Rollback,
        description: String::new(),
        options: options(invocation, removal),
        ask,
        revisions: settings.revisions,
    };
    put_back(&session, stored, revision, job).await
}

pub async fn put_back(session: &Session, stored: Stored, revision: u64, job: Job) -> Result<Summary, Failure> {
    let options = Options { prune: true, no_hooks: true, ..job.options };
    let job = Job { command: Command::Rollback, description: format!("rollback to {revision}"), options, ..job };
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
        Ok(Goal::rollback(earlier, &stored.record.current))
    });
    Ok(summary.await?)
}
