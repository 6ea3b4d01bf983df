//! The later stages of a run.
//!
//! If part of the goal waits for a value that only the run can give, the run goes in stages. Each renders, surveys,
//! plans and checks anew, as the run after a killed one would, but under the same lock and into the same revision.

use std::sync::Arc;

use super::execute::drive::{Ran, StageEnd};
use super::job::Job;
use super::planning::{Survey, agreed_options};
use super::{Error, Session, saved};
use crate::model::{Event, Finding, Provenance, Record};
use crate::plan::{Goal, Plan, revisions};
use crate::record::{Journal, Stored};

/// What the later stages of a run have in common.
pub struct Stages<'a> {
    /// It has the values and the kinds that the stages so far have brought.
    pub session: Session,
    pub job: &'a Job,
    pub provenance: &'a Provenance,
    pub journal: &'a Journal,
    /// The record as the run found it.
    pub before: &'a Record,
    /// Those that have been reported.
    pub findings: Vec<Finding>,
}

impl Stages<'_> {
    /// The plan that follows `ran`, whose record then has its intents. If there is none, the reason has been reported.
    pub async fn prepare(
        &mut self,
        ran: &mut Ran,
        goal: &mut Goal,
        goal_for: &mut impl AsyncFnMut(&Session, &Stored) -> Result<Goal, Error>,
    ) -> Option<Plan> {
        Arc::make_mut(&mut self.session.values).settled.append(&mut ran.values);
        let (asked, reporter) = (self.session.interrupt.asked.clone(), self.session.reporter.clone());
        let error = match asked.run_until_cancelled(self.plan(&ran.record, goal, goal_for)).await {
            None => {
                ran.end = StageEnd::Interrupted;
                return None;
            }
            Some(Ok((plan, _))) if plan.is_refused() => return None,
            Some(Ok((mut plan, next))) => {
                *goal = next;
                match self.record_intents(&mut ran.record, &mut plan, goal).await {
                    Ok(()) => return Some(plan),
                    Err(error) => {
                        ran.cut_off = true;
                        error
                    }
                }
            }
            Some(Err(error)) => error,
        };
        let help = match &error {
            Error::Input(error) => error.help.clone(),
            _ => Some("run the command again: it picks up where this one stopped".into()),
        };
        reporter.emit(Event::Error { message: error.to_string(), help });
        None
    }

    async fn plan(
        &mut self,
        record: &Record,
        earlier: &Goal,
        goal_for: &mut impl AsyncFnMut(&Session, &Stored) -> Result<Goal, Error>,
    ) -> Result<(Plan, Goal), Error> {
        let facts = crate::client::facts(&self.session.client, Some(self.session.facts.platform)).await?;
        self.session.facts = Arc::new(facts);
        let (session, job) = (&self.session, self.job);
        let stored = self.journal.stored(record.clone()).await;
        let mut goal = goal_for(session, &stored).await?;
        // A component that has handed over all its objects is no longer in the record, and may still have leftovers.
        goal.selected.extend(earlier.selected.iter().cloned());
        let mut survey = Survey::take(session, stored, goal, job.may_delete()).await?;
        let options = agreed_options(session, &survey, job).await?;
        let (mut plan, _) = survey.checked_plan(session, options, false).await?;
        saved::check(session, survey.inputs(session, options), &mut plan, job);
        for finding in &plan.findings {
            if !self.findings.contains(finding) {
                session.reporter.emit(Event::Finding(finding.clone()));
                self.findings.push(finding.clone());
            }
        }
        Ok((plan, survey.goal))
    }

    /// The revision is begun anew, so that the run ends with the one that it would have made had it known all along.
    async fn record_intents(&self, record: &mut Record, plan: &mut Plan, goal: &Goal) -> Result<(), Error> {
        *record = self.before.with_ledger(std::mem::take(&mut plan.ledger));
        record.ledger.changed_in.clone_from(&self.before.ledger.changed_in);
        begin_revision(record, goal, self.job, self.provenance);
        self.journal.revise_current();
        Ok(self.journal.commit(record).await?)
    }
}

pub fn begin_revision(record: &mut Record, goal: &Goal, job: &Job, provenance: &Provenance) {
    let time = jiff::Timestamp::now();
    let beginning = revisions::Beginning { purpose: &job.purpose, provenance, keep: job.revisions, time };
    revisions::begin(record, goal.revision(), beginning);
    revisions::follow(record, job.ask.approval().map(|approval| approval.plan.id.as_str()));
}
