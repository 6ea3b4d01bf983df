//! A plan, and the planner's state on the way to one. The files beside this add their methods to both.

use std::collections::HashSet;

use super::inputs::Inputs;
use super::step::Step;
use crate::model::{Finding, Ledger, Resource, Severity};
use crate::scheduler::{Graph, StepId};

#[derive(Debug)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub graph: Graph,
    pub findings: Vec<Finding>,
    /// The record's ledger with this plan's intents, to be stored before acting.
    pub ledger: Ledger,
    /// The kinds that the plan's own CRDs define.
    pub defined: Vec<Resource>,
    pub pending: Pending,
}

impl Plan {
    pub fn writes(&self) -> bool {
        self.steps.iter().any(Step::writes)
    }

    pub fn is_refused(&self) -> bool {
        self.findings.iter().any(|finding| finding.severity == Severity::Refused)
    }
}

/// What a plan leaves to the operators that it starts.
#[derive(Debug, Default)]
pub struct Pending {
    /// The namespaces that are still to be made.
    pub namespaces: HashSet<String>,
    /// The steps that write a custom resource whose CRD an operator may change before they do.
    pub schemas: HashSet<StepId>,
}

pub(super) struct Planner<'a> {
    pub inputs: Inputs<'a>,
    pub ledger: Ledger,
    pub findings: Vec<Finding>,
}

pub fn finding(severity: Severity, step: &Step, message: impl Into<String>, help: Option<String>) -> Finding {
    let object = step.verb().map(|_| step.subject_name());
    Finding { severity, component: Some(step.component.clone()), object, message: message.into(), help }
}
