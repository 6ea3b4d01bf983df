//! What `status` says of a task that owns nothing. A read is asked once, and no program is run.

use super::Session;
use super::execute::read;
use crate::kube::answers;
use crate::kube::readiness::{self, Verdict};
use crate::model::{Health, Ledger, Program, Read, Until};

/// None if all is well.
pub async fn read(session: &Session, read: &Read) -> Option<(Health, String)> {
    let verdict = match read {
        Read::Nodes(_) => return None,
        Read::Objects(lookup) if lookup.is_optional() => return None,
        Read::Objects(lookup) => {
            let found = match session.facts.apis.nearest(&lookup.api_version, &lookup.key.kind) {
                Some(resource) => session.client.brief().look_up(resource, lookup).await,
                None => Ok(Vec::new()),
            };
            let needs_operator = readiness::needs_operator(&lookup.key, lookup.until.as_ref().unwrap_or(&Until::Ready));
            match found.map(|found| answers::judge(lookup, &found)) {
                Ok(Verdict::Waiting(reason)) if session.facts.sandbox && needs_operator => {
                    return Some((Health::Unverified, format!("{reason}; no operator runs in a sandbox")));
                }
                verdict => verdict,
            }
        }
        Read::Http(probe) => match read::out_of_reach(session, probe) {
            Some(reason) => return Some((Health::Unverified, reason)),
            None => read::ask(session, probe, read::LONGEST_REQUEST).await,
        },
    };
    match verdict {
        Ok(Verdict::Ready) => None,
        Ok(Verdict::Waiting(reason)) => Some((Health::NotReady, reason)),
        Ok(Verdict::Failed(reason)) => Some((Health::Failed, reason)),
        Err(error) => Some((Health::Unverified, format!("it cannot be read: {error}"))),
    }
}

pub fn program(
    session: &Session,
    ledger: &Ledger,
    component: &str,
    task: &str,
    program: &Program,
) -> Option<(Health, String)> {
    match ledger.memory.get(component).and_then(|memory| memory.programs.get(task)) {
        Some(completion) if completion.digest == program.digest => None,
        // As after a rollback, which runs nothing.
        Some(_) => Some((Health::Unverified, "its last success was with other arguments".into())),
        None if session.facts.sandbox => Some((Health::Unverified, "it has not been run in this sandbox".into())),
        None => Some((Health::NotReady, "it has not run to its end".into())),
    }
}
