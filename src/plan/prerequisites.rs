//! Finds the writes that the server is sure to refuse, for want of their kind, namespace or object.

use std::collections::HashSet;

use super::{Action, Inputs, Plan, finding};
use crate::kube::workload;
use crate::model::{Facts, Key, Severity, nearest};

impl Plan {
    /// Finds writes whose kind, namespace or object neither exists nor is made by this plan.
    pub(super) fn check_prerequisites(&mut self, inputs: Inputs) {
        let starts_operator = |step: usize| match &self.steps[step].action {
            Action::Wait(it) => {
                it.own.is_none()
                    || workload::is_workload(&it.wait.key)
                    || !crate::kube::known_apis::is_built_in(&it.wait.key.group)
                    || it.wait.key.kind == "APIService"
            }
            _ => false,
        };
        let after_operator = self.graph.follows(starts_operator);
        let written = self.steps.iter().filter(|step| matches!(step.action, Action::Write(_)));
        let made: HashSet<Key> = written.filter_map(|step| Some(step.subject()?.0)).collect();
        let exists = |key: &Key| {
            made.contains(key) || inputs.live(key).is_some() || inputs.snapshot.unreadable.contains_key(key)
        };
        let mut reported = HashSet::new();
        for (index, step) in self.steps.iter().enumerate().filter(|(_, step)| step.writes()) {
            let (Action::Write(_) | Action::Edit { .. } | Action::JoinGlobalNetwork { .. }, Some((key, api_version))) =
                (&step.action, step.subject())
            else {
                continue;
            };
            let defined = self.defined.iter().any(|it| it.kind == key.kind && it.api_version() == api_version);
            let namespace = key.namespace.as_str();
            let has_namespace = ["", &inputs.installation.record_namespace].contains(&namespace)
                || exists(&Key::namespace(namespace))
                || made.contains(&Key::new("project.openshift.io", "Project", "", namespace));
            let (message, help) = if !defined && inputs.facts.apis.exact(api_version, &key.kind).is_none() {
                (
                    format!("the cluster does not serve {} in {api_version}", key.kind),
                    unserved_help(inputs.facts, &key, api_version),
                )
            } else if !has_namespace {
                (
                    format!("the namespace {namespace} does not exist"),
                    "declare it, or set the component's `namespace`".into(),
                )
            } else if matches!(&step.action, Action::Edit { edit, .. } if edit.document.is_none()) && !exists(&key) {
                (
                    format!("{key} does not exist, so it cannot be patched"),
                    "check its name, or `wait` for it first".into(),
                )
            } else {
                continue;
            };
            let comes_later = after_operator[index] || inputs.facts.apis.unavailable.iter().any(|it| it == api_version);
            if !reported.insert((message.clone(), comes_later)) {
                continue;
            }
            self.findings.push(match comes_later {
                true => finding(
                    Severity::Unverified,
                    step,
                    format!("{message} yet; the steps before it may change that"),
                    None,
                ),
                false => finding(Severity::Refused, step, message, Some(help)),
            });
        }
    }
}

fn unserved_help(facts: &Facts, key: &Key, api_version: &str) -> String {
    let kinds: Vec<_> =
        facts.apis.resources.iter().filter(|it| it.api_version() == api_version).map(|it| &it.kind).collect();
    match (facts.apis.preferred(&key.group, &key.kind), nearest(&key.kind, &kinds)) {
        (Some(served), _) => format!("use {}", served.api_version()),
        (None, Some(kind)) => format!("did you mean `{kind}`?"),
        (None, None) => "install its CRD too, or have it need the operator that does".into(),
    }
}
