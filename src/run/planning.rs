//! From a goal to a checked plan. All of this only reads, so it needs no lock.

use std::collections::HashMap;

use futures::FutureExt;

use super::job::{Ask, Job, Question};
use super::preflight::rehearse::Rehearsal;
use super::preflight::schemas::Schemas;
use super::preflight::{self, conform};
use super::survey::snapshot;
use super::{Error, Session, log, preview};
use crate::model::Snapshot;
use crate::plan::{self, Action, Declarations, Goal, Inputs, Options, Plan, Step};
use crate::record::Stored;
use crate::scheduler::StepId;

/// What is known before planning.
pub struct Survey {
    pub stored: Stored,
    pub goal: Goal,
    snapshot: Snapshot,
    schemas: Schemas,
}

impl Survey {
    pub async fn take(session: &Session, mut stored: Stored, mut goal: Goal, may_delete: bool) -> Result<Self, Error> {
        session.reporter.grow(|mask| mask.with_targets(&[&goal.target], []).with_record(&stored.record));
        conform::recall(&mut goal, &stored.record.current);
        let goal = goal.with_edits_folded(&stored.record)?;
        session.reporter.progress("Reading the cluster");
        let (declarations, schemas) = (Declarations::of(&goal.target)?, Schemas::default());
        let (snapshot, ()) = tokio::try_join!(
            snapshot::take(session, &stored.record, &goal, &declarations, may_delete),
            conform::prefetch(session, &schemas, &goal, &stored.record.current).map(Ok)
        )?;
        // What others have put in the Secrets that we are about to change is secret too.
        session.reporter.grow(|mask| mask.with_secrets(snapshot.live.values().map(AsRef::as_ref)));
        super::diagnose::recall_job_endings(&session.client, &mut stored.record.ledger, &goal, &snapshot).await;
        Ok(Self { stored, goal, snapshot, schemas })
    }

    pub fn inputs<'a>(&'a self, session: &'a Session, options: Options) -> Inputs<'a> {
        let Self { stored, goal, snapshot, .. } = self;
        Inputs {
            installation: &session.installation,
            facts: &session.facts,
            record: &stored.record,
            goal,
            snapshot,
            options,
        }
    }

    pub async fn checked_plan(
        &mut self,
        session: &Session,
        options: Options,
        previewing: bool,
    ) -> Result<(Plan, HashMap<StepId, Rehearsal>), Error> {
        let mut plan = plan::plan(self.inputs(session, options))?;
        session.reporter.progress("Checking before the first write");
        let conformity = conform::check(session, &self.schemas, self.inputs(session, options), &plan).await?;
        if !conformity.trimmed.is_empty() {
            self.goal.amend(&self.stored.record, |revision| conformity.trimmed.put_into(revision))?;
            plan = plan::plan(self.inputs(session, options))?;
        }
        let rehearsals =
            preflight::check(session, self.inputs(session, options), &mut plan, conformity, previewing).await?;
        log::decisions(&plan);
        Ok((plan, rehearsals))
    }
}

/// Nothing is pruned before every task is known, so the question waits until then.
pub async fn agreed_options(session: &Session, survey: &Survey, job: &Job) -> Result<Options, Error> {
    match &job.ask {
        Ask::BeforePruning(question) if survey.goal.target.is_complete() => {
            Ok(Options { prune: agrees_to_prune(session, survey, job.options, question).await?, ..job.options })
        }
        _ => Ok(job.options),
    }
}

async fn agrees_to_prune(
    session: &Session,
    survey: &Survey,
    options: Options,
    question: &Question,
) -> Result<bool, Error> {
    if plan::stale_objects(&survey.goal, &survey.stored.record.ledger).is_empty() {
        return Ok(false);
    }
    let inputs = survey.inputs(session, Options { prune: true, ..options });
    let plan = plan::plan(inputs)?;
    let is_deletion = |step: &Step| matches!(step.action, Action::Delete(_));
    if plan.is_refused() || !plan.steps.iter().any(is_deletion) {
        return Ok(!plan.is_refused());
    }
    preview::show(session, inputs, &plan, &HashMap::new(), is_deletion);
    Ok(question("These are no longer declared. Delete them?".into()).await)
}
