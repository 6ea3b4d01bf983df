//! The step that deletes an object which an `absent` task names. Like every deletion, it goes through [`gate`].

use super::gate::{self, Passage};
use super::read;
use super::step::{Backoff, Running, Stop};
use crate::model::{Absent, Outcome};
use crate::policy::deletion::{Purpose, Terms};

pub async fn absent(step: Running<'_>, Absent { api_version, key, .. }: &Absent) -> Result<Outcome, Stop> {
    let session = &step.run.session;
    let Some(resource) = read::served(session, api_version, &key.kind).await? else { return Ok(Outcome::Unchanged) };
    let Some(mut live) = session.client.get(&resource, key).await? else { return Ok(Outcome::Unchanged) };
    let receipt = step.run.record.lock().ledger.objects.get(key).cloned();
    let mut backoff = Backoff::new(step);
    loop {
        // The task names no UID, so whichever object has the name is meant.
        let terms = Terms::new(key, &live, Purpose::Absent, receipt.as_ref(), step.run.delete_data);
        match gate::pass(step, &resource, &terms).await? {
            Passage::Gone => break,
            Passage::Refused(objection) => return Err(gate::overruled(&objection)),
            Passage::Changed(other) => live = other,
        }
        backoff.wait("something keeps making it again".into(), "stop whatever makes it").await?;
    }
    step.run.record.lock().ledger.objects.remove(key);
    Ok(Outcome::Deleted)
}
