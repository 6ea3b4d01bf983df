//! `install` and `plan`: the commands whose goal comes from the inventory.

use std::collections::BTreeSet;
use std::path::Path;

use super::args::Consent;
use super::failure::Failure;
use super::invocation::Invocation;
use super::recorded;
use crate::component::Selection;
use crate::model::{Command, Ending, InputError, Key, Place, Summary};
use crate::plan::{Goal, Options, revisions};
use crate::record::Stored;
use crate::run::{self, Ask, Job, Session};

fn options(invocation: &Invocation, Consent { adopt, prune, delete_data }: Consent) -> Options {
    Options { adopt, prune, delete_data, no_wait: invocation.shared.no_wait, no_hooks: false }
}

async fn goal(
    invocation: &Invocation,
    selection: Selection,
    session: &Session,
    stored: &Stored,
) -> Result<Goal, InputError> {
    let (declared, disabled, current) =
        (selection.declared.clone(), selection.disabled.clone(), &stored.record.current);
    let rendered = invocation.render(selection, &session.facts, Some(&stored.record)).await?;
    let goal = Goal::install(rendered.target, current, &declared);
    for name in goal.target.components.iter().map(|it| &it.name).filter(|name| !declared.contains(name)) {
        let why = if disabled.contains(name) { "is switched off" } else { "is not in the inventory" };
        session.reporter.note(format!("{name} {why} and stays installed; `fitout uninstall {name}` removes it"));
    }
    Ok(goal)
}

pub async fn install(
    invocation: &Invocation,
    consent: Consent,
    rollback_on_failure: bool,
    report: Option<&Path>,
) -> Result<Summary, Failure> {
    if let Some(path) = report.filter(|path| path.is_dir() || path.parent().is_some_and(|it| it != "" && !it.is_dir()))
    {
        let error = InputError::new(format!("cannot write the file {}", path.display()))
            .help("name a file in a folder that exists");
        return Err(error.at(Place::file("--report")).into());
    }
    let inventory = invocation.inventory().await?;
    let (selection, session, stored) = invocation.select_and_open(&inventory).await?;
    let ask = invocation.question().filter(|_| !consent.prune).map_or(Ask::Never, Ask::BeforePruning);
    let revisions = inventory.settings.revisions;
    let job = Job {
        command: Command::Install,
        description: "install".into(),
        options: options(invocation, consent),
        ask,
        revisions,
    };
    let (mut first, mut older) = (Some(selection), BTreeSet::new());
    let summary = run::reconcile(&session, stored, &job, async |session, stored| {
        older = stored.record.ledger.objects.keys().filter(|_| rollback_on_failure).cloned().collect();
        let selection = match first.take() {
            Some(selection) => selection,
            None => invocation.select(&inventory).await?,
        };
        Ok(goal(invocation, selection, session, stored).await?)
    });
    match summary.await? {
        failed if rollback_on_failure && failed.result == Ending::Failed => {
            roll_back(&session, job, &older, failed).await
        }
        summary => Ok(summary),
    }
}

/// The install has failed whatever comes of this, and its counts are the ones reported. Nobody is asked,
/// so only what that run created is deleted, and none of the `older` objects.
async fn roll_back(session: &Session, job: Job, older: &BTreeSet<Key>, failed: Summary) -> Result<Summary, Failure> {
    let stored = session.store().load().await.map_err(run::Error::from)?;
    let good = revisions::last_good(&stored.record.revisions).filter(|good| Some(*good) != failed.revision);
    let Some((good, description)) = good.and_then(|good| revisions::to_restore(&stored.record.revisions, Some(good)))
    else {
        session.reporter.note("there is no earlier good revision to roll back to");
        return Ok(failed);
    };
    session.reporter.note(format!("the run failed; rolling back to revision {good}"));
    let options = Options { delete_data: false, ..job.options };
    let job = Job { ask: Ask::Never, description, options, ..job };
    let rolled = recorded::put_back(session, stored, good, older, job).await?;
    let note = match rolled.result {
        Ending::Done => format!("rolled back to revision {good}"),
        _ => format!("the rollback to revision {good} did not succeed either"),
    };
    let result = if rolled.result == Ending::Interrupted { rolled.result } else { failed.result };
    Ok(Summary { result, revision: rolled.revision, notes: vec![note], ..failed })
}

pub async fn plan(invocation: &Invocation, consent: Consent) -> Result<Summary, Failure> {
    let inventory = invocation.inventory().await?;
    let (selection, session, stored) = invocation.select_and_open(&inventory).await?;
    let (goal, options) = (goal(invocation, selection, &session, &stored).await?, options(invocation, consent));
    let rehearsed = invocation.shared.sandbox.map(|_| goal.clone());
    let summary = run::foresee(&session, stored, goal, options).await?;
    let Some(goal) = rehearsed.filter(|_| summary.result == Ending::Differs) else { return Ok(summary) };

    // In a sandbox of its own, a plan can be tried for real, so that CRDs get to judge their resources.
    let job = Job { command: Command::Plan, description: "rehearsal".into(), options, ask: Ask::Never, revisions: 1 };
    let ran = run::reconcile(&session, Stored::default(), &job, async |_, _| Ok(goal.clone())).await?;
    Ok(Summary { result: if ran.result == Ending::Done { Ending::Differs } else { ran.result }, revision: None, ..ran })
}
