//! `fitout plan`: shows what `install` would do.

use super::failure::Failure;
use super::flags::Consent;
use super::invocation::Invocation;
use super::plan_file::PlanFile;
use super::{goal, saved};
use crate::model::{Command, Ending, Purpose, Summary};
use crate::record::Stored;
use crate::run::{self, Ask, Job, Pinning};

/// The result is `Differs` if anything would change.
pub async fn run(invocation: &Invocation, consent: Consent) -> Result<Summary, Failure> {
    let inventory = invocation.inventory().await?;
    let options = consent.options(&invocation.flags);
    let (selection, session, stored) = goal::open(invocation, &inventory, options).await?;
    let goal = goal::from_inventory(invocation, selection, &session, &stored, options).await?;
    if let PlanFile::Write(draft) = &invocation.flags.plan_file {
        let again =
            goal::from_inventory(invocation, invocation.select(&inventory).await?, &session, &stored, options).await?;
        let pinning = Pinning {
            cluster: saved::name_in_fleet(&invocation.flags),
            identity: saved::identity(&session).await,
            key: draft.key.clone(),
            renders: [goal.target.clone(), again.target],
            fingerprints: saved::fingerprints(&invocation.flags, &inventory)?,
        };
        let (summary, pinned) = run::foresee_and_pin(&session, stored, goal, options, Some(pinning)).await?;
        pinned.into_iter().for_each(|plan| draft.add(plan));
        return Ok(summary);
    }
    if invocation.flags.sandbox.is_none() {
        return Ok(run::foresee(&session, stored, goal, options).await?);
    }
    let summary = run::foresee(&session, stored, goal.clone(), options).await?;
    if summary.result != Ending::Differs {
        return Ok(summary);
    }

    // In a sandbox of its own, a plan can be tried for real, so that CRDs get to judge their resources.
    let job = Job {
        command: Command::Plan,
        purpose: Purpose::Install,
        options,
        ask: Ask::Never,
        revisions: 1,
        follows: None,
    };
    let mut first = Some(goal);
    let reconciling = run::reconcile(&session, Stored::default(), &job, async |session, stored| match first.take() {
        Some(goal) => Ok(goal),
        None => {
            Ok(goal::from_inventory(invocation, invocation.select(&inventory).await?, session, stored, options).await?)
        }
    });
    let ran = reconciling.await?.summary;
    let result = if ran.result == Ending::Done { Ending::Differs } else { ran.result };
    Ok(Summary { result, revision: None, ..ran })
}
