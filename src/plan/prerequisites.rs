//! Finds the writes that lack their kind, their namespace or their object, and whether an operator may bring it.
//!
//! Nothing says that a workload is an operator, nor what it will make. So a write is given the benefit of the doubt
//! if it follows the readiness of something that runs code, or if such a thing is starting in its own component.
//! A program before it, or a task that is not known yet, may make anything too. It then waits for what it lacks.
//! Any other is refused.

use std::collections::HashSet;

use super::infer::project;
use super::step::{Action, Await, Step};
use super::{Inputs, Pending, Plan, finding};
use crate::kube::readiness::Verdict;
use crate::kube::{known_apis, workload};
use crate::model::{Apis, Finding, Key, Resource, RevisionState, Severity, Verb, nearest};
use crate::scheduler::{StepId, numbered};

#[derive(Clone, PartialEq, Eq, Hash)]
enum Lack {
    Kind {
        api_version: String,
        group: String,
        kind: String,
    },
    Namespace(String),
    /// What a patch is for.
    Object(Key),
}

impl Plan {
    pub(super) fn check_prerequisites(&mut self, inputs: Inputs) {
        if !self.writes() {
            return;
        }
        let stock = Stock::of(self, inputs);
        let lacks: Vec<Vec<Lack>> = self.steps.iter().map(|step| stock.lacks(step)).collect();
        let is_complete = !self.steps.iter().any(|step| matches!(step.action, Action::Deferred { .. }));
        let after_operator = self.graph.follows(|step| {
            let step = &self.steps[step];
            awaited_operator(step).is_some() || awaits_others(step) || step.verb() == Some(Verb::Run)
        });
        let beside_operator = self.components_starting_operators(inputs, &lacks);

        let (mut findings, mut reported) = (Vec::new(), HashSet::new());
        let mut pending = Pending { schemas: self.changeable_schemas(&stock), ..Pending::default() };
        for (index, step) in numbered(&self.steps) {
            for lack in &lacks[index] {
                let may_come = after_operator[index]
                    || !is_complete
                    || lack.is_unavailable(&inputs.facts.apis)
                    || (lack.operators_make_it() && beside_operator.contains(step.component.as_str()));
                if let Lack::Namespace(name) = lack
                    && may_come
                {
                    pending.namespaces.insert(name.clone());
                }
                if reported.insert((lack, may_come)) {
                    findings.push(if may_come { lack.awaited(step) } else { lack.refusal(step, &inputs.facts.apis) });
                }
            }
        }
        self.findings.extend(findings);
        self.pending = pending;
    }

    /// An operator that has long been running would have made by now what it makes. One that itself waits for
    /// something that is lacking cannot bring it.
    fn components_starting_operators(&self, inputs: Inputs, lacks: &[Vec<Lack>]) -> HashSet<&str> {
        let is_resumed = inputs.record.revisions.last().is_some_and(|newest| newest.state != RevisionState::Succeeded);
        let is_held_up = self.graph.follows(|step| !lacks[step].is_empty());
        let mut components = HashSet::new();
        for (index, step) in numbered(&self.steps) {
            let is_starting = match &step.action {
                Action::Write(_) => step.writes() || is_resumed,
                Action::Wait(waiting) => waiting.own.is_some() && is_unsettled(waiting),
                _ => false,
            };
            let is_free = lacks[index].is_empty() && !is_held_up[index];
            if is_starting && is_free && step.subject().is_some_and(|(key, _)| starts_pods(&key)) {
                components.insert(step.component.as_str());
            }
        }
        components
    }

    fn changeable_schemas(&self, stock: &Stock) -> HashSet<StepId> {
        let after_new_operator =
            self.graph.follows(|step| awaited_operator(&self.steps[step]).is_some_and(is_unsettled));
        let is_foreign = |step: &Step| {
            let Some((key, api_version)) = step.subject() else { return false };
            matches!(step.action, Action::Write(_))
                && !known_apis::is_built_in(&key.group)
                && !stock.defines(api_version, &key.kind)
        };
        self.graph.steps().filter(|step| after_new_operator[*step] && is_foreign(&self.steps[*step])).collect()
    }
}

/// A workload, or what has OLM start one.
fn starts_pods(key: &Key) -> bool {
    workload::is_workload(key) || key.group == "operators.coreos.com"
}

/// The wait of a step, if it is for something that may act on the cluster by itself.
fn awaited_operator(step: &Step) -> Option<&Await> {
    let Action::Wait(waiting) = &step.action else { return None };
    let key = &waiting.wait.key;
    let may_act = waiting.own.is_none()
        || workload::is_workload(key)
        || !known_apis::is_built_in(&key.group)
        || key.kind == "APIService";
    may_act.then_some(waiting)
}

fn awaits_others(step: &Step) -> bool {
    matches!(step.action, Action::Read { is_due: true, .. })
}

fn is_unsettled(waiting: &Await) -> bool {
    waiting.verdict != Some(Verdict::Ready)
}

/// What the cluster has, and what the plan makes.
struct Stock<'a> {
    inputs: Inputs<'a>,
    made: HashSet<Key>,
    defined: HashSet<(String, &'a str)>,
}

impl<'a> Stock<'a> {
    fn of(plan: &'a Plan, inputs: Inputs<'a>) -> Self {
        let writes = plan.steps.iter().filter(|step| matches!(step.action, Action::Write(_)));
        let name = |resource: &'a Resource| (resource.api_version(), resource.kind.as_str());
        Self {
            inputs,
            made: writes.filter_map(Step::subject).map(|(key, _)| key).collect(),
            defined: plan.defined.iter().map(name).collect(),
        }
    }

    fn defines(&self, api_version: &str, kind: &str) -> bool {
        self.defined.contains(&(api_version.to_owned(), kind))
    }

    fn has(&self, key: &Key) -> bool {
        self.made.contains(key) || self.inputs.live(key).is_some() || self.inputs.snapshot.unreadable.contains_key(key)
    }

    fn has_namespace(&self, name: &str) -> bool {
        name.is_empty()
            || name == self.inputs.installation.record_namespace
            || self.has(&Key::namespace(name))
            || self.made.contains(&project(name))
    }

    fn lacks(&self, step: &Step) -> Vec<Lack> {
        let is_put = matches!(step.action, Action::Write(_) | Action::Edit { .. } | Action::Operate { .. });
        if !is_put || !step.writes() {
            return Vec::new();
        }
        let Some((key, api_version)) = step.subject() else { return Vec::new() };
        let mut lacks = Vec::new();
        if self.inputs.facts.apis.exact(api_version, &key.kind).is_none() && !self.defines(api_version, &key.kind) {
            lacks.push(Lack::Kind {
                api_version: api_version.into(),
                group: key.group.clone(),
                kind: key.kind.clone(),
            });
        }
        if !self.has_namespace(&key.namespace) {
            lacks.push(Lack::Namespace(key.namespace.clone()));
        }
        let is_patch = matches!(&step.action, Action::Edit { edit, .. } if edit.document.is_none());
        if lacks.is_empty() && is_patch && !self.has(&key) {
            lacks.push(Lack::Object(key));
        }
        lacks
    }
}

impl Lack {
    /// Whether it is a kind whose API is registered and does not answer.
    fn is_unavailable(&self, apis: &Apis) -> bool {
        matches!(self, Self::Kind { api_version, .. } if apis.unavailable.contains(api_version))
    }

    fn operators_make_it(&self) -> bool {
        match self {
            // The group of a CRD has a dot in it.
            Self::Kind { group, .. } => group.contains('.') && !known_apis::is_built_in(group),
            Self::Namespace(_) => true,
            Self::Object(_) => false,
        }
    }

    fn message(&self) -> String {
        match self {
            Self::Kind { api_version, kind, .. } => format!("the cluster does not serve {kind} in {api_version}"),
            Self::Namespace(name) => format!("the namespace {name} does not exist"),
            Self::Object(key) => format!("{key} does not exist, so it cannot be patched"),
        }
    }

    fn awaited(&self, step: &Step) -> Finding {
        finding(
            Severity::Unverified,
            step,
            format!("{} yet; other steps of this run may change that", self.message()),
            None,
        )
    }

    fn refusal(&self, step: &Step, apis: &Apis) -> Finding {
        let help = match self {
            Self::Kind { api_version, group, kind } => unserved_help(apis, api_version, group, kind),
            Self::Namespace(_) => "declare it, or set the component's `namespace`".into(),
            Self::Object(_) => "check its name, or `wait` for it first".into(),
        };
        finding(Severity::Refused, step, self.message(), Some(help))
    }
}

fn unserved_help(apis: &Apis, api_version: &str, group: &str, kind: &str) -> String {
    let siblings = apis.resources.iter().filter(|resource| resource.api_version() == api_version);
    let kinds: Vec<_> = siblings.map(|resource| &resource.kind).collect();
    match (apis.preferred(group, kind), nearest(kind, &kinds)) {
        (Some(served), _) => format!("use {}", served.api_version()),
        (None, Some(kind)) => format!("did you mean `{kind}`?"),
        (None, None) => "install its CRD too, or have it need the operator that does".into(),
    }
}
