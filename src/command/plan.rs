//! `fitout plan`: shows what `install` would do.

use super::failure::Failure;
use super::flags::Consent;
use super::goal;
use super::invocation::Invocation;
use crate::model::{Command, Ending, Summary};
use crate::record::Stored;
use crate::run::{self, Ask, Job};

/// The result is `Differs` if anything would change.
pub async fn run(invocation: &Invocation, consent: Consent) -> Result<Summary, Failure> {
    let inventory = invocation.inventory().await?;
    let (selection, session, stored) = invocation.select_and_open(&inventory).await?;
    let goal = goal::from_inventory(invocation, selection, &session, &stored).await?;
    let options = consent.options(&invocation.flags);
    if invocation.flags.sandbox.is_none() {
        return Ok(run::foresee(&session, stored, goal, options).await?);
    }
    let summary = run::foresee(&session, stored, goal.clone(), options).await?;
    if summary.result != Ending::Differs {
        return Ok(summary);
    }

    // In a sandbox of its own, a plan can be tried for real, so that CRDs get to judge their resources.
    let job = Job { command: Command::Plan, description: "rehearsal".into(), options, ask: Ask::Never, revisions: 1 };
    let ran = run::reconcile(&session, Stored::default(), &job, async |_, _| Ok(goal.clone())).await?;
    let result = if ran.result == Ending::Done { Ending::Differs } else { ran.result };
    Ok(Summary { result, revision: None, ..ran })
}
