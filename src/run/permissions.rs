//! What to grant an account that cannot even read the record, and so never gets as far as preflight.

use super::planning::Survey;
use super::preflight::access;
use super::session::Session;
use crate::model::{Finding, Severity};
use crate::plan::permissions::{self, Permission};
use crate::plan::{self, Goal, Options};
use crate::record::Stored;

#[derive(Clone, Copy)]
pub enum RecordUse {
    Read,
    Write,
}

/// The role for the record alone.
pub fn lacking_for_record(session: &Session, usage: RecordUse) -> Finding {
    let verbs: &[&str] = match usage {
        RecordUse::Read => &["get"],
        RecordUse::Write => &["get", "list", "create", "update", "delete"],
    };
    let namespace = &session.installation.record_namespace;
    let missing = verbs.iter().map(|verb| Permission::new(verb, "", "secrets", namespace, "")).collect();
    let roles = permissions::roles(&missing, &session.installation);
    Finding {
        severity: Severity::Refused,
        component: None,
        object: None,
        message: "this account lacks permissions on secrets".into(),
        help: Some(format!("have an administrator create this, and bind it to the account:\n{}", roles.trim_end())),
    }
}

/// The roles for the record and for installing `goal` afresh, so that an administrator is asked only once.
/// None if those cannot be worked out.
pub async fn lacking_for_goal(session: &Session, goal: Goal, options: Options) -> Option<Finding> {
    let survey = Survey::take(session, Stored::default(), goal, false).await.ok()?;
    let inputs = survey.inputs(session, options);
    let plan = plan::plan(inputs).ok()?;
    let finding = access::check(session, inputs, &plan).await.ok()??;
    (finding.severity == Severity::Refused).then_some(finding)
}
