//! What the removal of an operator takes with it, and what it leaves behind.
//!
//! OLM keeps an operator running when its Subscription is deleted. So the CSV becomes a leftover too, with a receipt
//! that is stored before the Subscription goes: a run that is killed between the two leaves no orphan.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Value, json};

use super::leftovers::{Leftover, Leftovers};
use crate::kube::olm::{self, SUBSCRIPTION};
use crate::kube::{known_apis, workload};
use crate::model::{Applied, Fields, Finding, Key, Ledger, Object, Origin, Receipt, Severity};
use crate::plan::olm::{brings, declared_in, follow_operators};
use crate::plan::{Inputs, Layout};
use crate::policy::data::some_of;
use crate::policy::deletion::{Purpose, Terms};

/// Adds the CSVs of the Subscriptions that the run may delete.
pub fn add_csvs<'a>(inputs: Inputs<'a>, leftovers: &mut Leftovers<'a>, ledger: &mut Ledger) {
    let may_go = |key: &Key| inputs.options.prune && olm::is_subscription(key) && !inputs.goal.spared.contains(key);
    let mut csvs = Vec::new();
    for (key, subscription) in leftovers.iter().filter(|(key, _)| may_go(key)) {
        let package = subscription.live.at("/spec/name");
        if declared_in(inputs, SUBSCRIPTION, &key.namespace).any(|heir| heir.manifest.at("/spec/name") == package) {
            continue;
        }
        for key in [olm::installed_csv(subscription.live), olm::current_csv(subscription.live)].into_iter().flatten() {
            let Some(live) = inputs.snapshot.related.get(&key).first() else { continue };
            let (component, object) = (subscription.component.clone(), outline(live));
            let receipt = receipt(&component, &object, live);
            let terms = Terms::new(&key, live, Purpose::Removal, Some(&receipt), subscription.terms.delete_data);
            ledger.objects.entry(key.clone()).or_insert(receipt);
            csvs.push((key, Leftover { component, object, live, terms, kept: None }));
        }
    }
    for (key, csv) in csvs {
        leftovers.entry(key).or_insert(csv);
    }
}

/// Stands for a CSV's manifest. Its marks are its bundle's, so they are nobody's claim to it.
fn outline(csv: &Value) -> Object {
    let mut metadata = json!({});
    for field in ["name", "namespace", "labels", "annotations"] {
        if let Some(value) = csv["metadata"].get(field) {
            metadata[field] = value.clone();
        }
    }
    Object::new(json!({"apiVersion": csv["apiVersion"], "kind": csv["kind"], "metadata": metadata}))
}

fn receipt(component: &str, object: &Object, live: &Value) -> Receipt {
    let applied = Applied {
        object: object.clone(),
        resource_version: live.resource_version().into(),
        generation: None,
        digest: String::new(),
        shared: None,
        roll: 0,
        succeeded: None,
    };
    Receipt { uid: Some(live.uid().into()), applied: Some(applied.into()), ..Receipt::new(component, Origin::Created) }
}

/// Has custom resources go while the operator that clears their finalizers still runs.
pub fn remove_resources_first(layout: &mut Layout, inputs: Inputs) {
    follow_operators(layout, |subscription, placed| {
        let is_beside = subscription.component == placed.component && !known_apis::is_built_in(&placed.key.group);
        is_beside || brings(inputs, &subscription.key, &placed.key)
    });
}

/// Warns of resources that stay with a finalizer, when the operator that came with their CRD goes.
pub fn stranded(inputs: Inputs, leftovers: &Leftovers) -> Vec<Finding> {
    let going = || leftovers.iter().filter(|(_, leftover)| leftover.kept.is_none());
    let stopping: HashSet<&str> =
        going().filter(|(key, _)| workload::rolls(key)).map(|(_, operator)| operator.component.as_str()).collect();
    let going: HashSet<&Key> = going().map(|(key, _)| key).collect();
    let mut findings = Vec::new();
    for (key, crd) in leftovers.iter().filter(|(key, crd)| key.is_crd() && crd.kept.is_some()) {
        let component = crd.component.as_str();
        let residents = inputs.snapshot.stakes.contents.get(key).into_iter().flat_map(|census| &census.residents);
        let held: Vec<_> =
            residents.filter(|resident| resident.has_finalizer() && !going.contains(&resident.key)).collect();
        if held.is_empty() || !stopping.contains(component) {
            continue;
        }
        let mut names: Vec<String> = held.iter().map(|resident| resident.key.to_string()).collect();
        names.sort();
        let finalizers: BTreeSet<&str> =
            held.iter().flat_map(|resident| resident.object.texts("/metadata/finalizers")).collect();
        findings.push(Finding {
            severity: Severity::Warning,
            component: Some(component.to_owned()),
            object: Some(key.to_string()),
            message: format!(
                "once the operator is gone, nothing clears the finalizer {} of {}, so neither they nor their namespaces can be deleted",
                Vec::from_iter(finalizers).join(", "),
                some_of(&names),
            ),
            help: Some(format!("delete them first, or add --delete-data; if it is too late, install {component} again")),
        });
    }
    findings
}
