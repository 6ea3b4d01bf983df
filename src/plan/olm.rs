//! What a plan must know about operators that OLM installs: their order, and how they share a namespace.
//!
//! OLM treats a namespace as a whole. A second OperatorGroup there breaks every operator, and one InstallPlan may
//! move them all. `removal::operators` has the other half: what goes with a Subscription.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::inputs::Inputs;
use super::layout::{Layout, Placed};
use crate::kube::olm::{self, CSV, GROUP, OPERATOR_GROUP, PIN, SUBSCRIPTION};
use crate::kube::{known_apis, related};
use crate::model::{Apis, Fields, Finding, IF_ABSENT, Key, Object, Related, Severity};
use crate::policy::data::some_of;

/// Has each object for which `follows(subscription, object)` holds wait until that operator is ready.
pub fn follow_operators(layout: &mut Layout, follows: impl Fn(&Placed, &Placed) -> bool) {
    let mut edges = Vec::new();
    for subscription in layout.objects.iter().filter(|placed| olm::is_subscription(&placed.key)) {
        let followers =
            layout.objects.iter().filter(|placed| placed.key.group != GROUP && follows(subscription, placed));
        edges.extend(followers.map(|follower| (subscription.ready, follower.write)));
    }
    layout.soft.extend(edges);
}

/// The edges that need no look at the cluster. A kind that is served already may be one that the operator needs, such
/// as a SecurityContextConstraints, so only the others follow it.
pub fn add_edges(layout: &mut Layout, apis: &Apis) {
    let rank = |placed: &Placed| [OPERATOR_GROUP, CSV, SUBSCRIPTION].iter().position(|kind| placed.key.is(GROUP, kind));
    let of_olm: Vec<&Placed> = layout.objects.iter().filter(|placed| placed.key.group == GROUP).collect();
    if of_olm.is_empty() {
        return;
    }
    let mut edges = Vec::new();
    for then in &of_olm {
        let manifest = &then.object.manifest;
        let catalog =
            Key::new(GROUP, "CatalogSource", manifest.text("/spec/sourceNamespace"), manifest.text("/spec/source"));
        let comes_first = |first: &&&Placed| {
            first.key == catalog
                || (first.key.namespace == then.key.namespace && rank(first).is_some() && rank(first) < rank(then))
        };
        edges.extend(of_olm.iter().filter(comes_first).map(|first| (first.write, then.write)));
    }
    layout.soft.extend(edges);

    let crds = layout.objects.iter().filter(|placed| placed.key.is_crd()).map(|crd| &crd.object.manifest);
    let defined: HashSet<String> = crds.map(|crd| crd.text("/spec/group").to_owned()).collect();
    follow_operators(layout, |subscription, placed| {
        let Key { group, kind, .. } = &placed.key;
        subscription.component == placed.component && apis.preferred(group, kind).is_none() && !defined.contains(group)
    });
}

/// Whether the live operator of a Subscription brings the kind of `key`.
pub fn brings(inputs: Inputs, subscription: &Key, key: &Key) -> bool {
    if known_apis::is_built_in(&key.group) {
        return false;
    }
    let csv = inputs.live(subscription).and_then(|live| related::operator(live, &inputs.snapshot.related).csv);
    csv.is_some_and(|csv| olm::owns(csv, key))
}

/// The edges that the cluster shows: to an installed operator's resources, and to a namespace that nothing else makes.
pub fn add_live_edges(layout: &mut Layout, inputs: Inputs) {
    let makers = layout.objects.iter().filter(|placed| matches!(placed.key.kind.as_str(), "Namespace" | "Project"));
    let made: HashSet<String> = makers.map(|placed| placed.key.name.clone()).collect();
    let is_absent = |name: &str| {
        let key = Key::namespace(name);
        let may_exist = inputs.live(&key).is_some() || inputs.snapshot.unreadable.contains_key(&key);
        !name.is_empty() && !may_exist && !made.contains(name)
    };
    follow_operators(layout, |subscription, placed| {
        brings(inputs, &subscription.key, &placed.key)
            || (subscription.component == placed.component && is_absent(&placed.key.namespace))
    });
}

/// The live objects of one of OLM's kinds in a namespace.
pub fn live_in<'a>(inputs: Inputs<'a>, kind: &str, namespace: &str) -> &'a [Value] {
    inputs.snapshot.related.get(&Related::every(GROUP, kind, namespace))
}

pub fn declared_in<'a>(inputs: Inputs<'a>, kind: &'a str, namespace: &'a str) -> impl Iterator<Item = &'a Object> {
    inputs.goal.target.objects().filter(move |object| {
        let manifest = &object.manifest;
        manifest["kind"] == kind && manifest.text("/metadata/namespace") == namespace && object.key().group == GROUP
    })
}

fn is_optional_group(object: &Object) -> bool {
    object.manifest["kind"] == OPERATOR_GROUP && object.key().group == GROUP && object.marked(IF_ABSENT)
}

/// Whether it is an `if-absent` OperatorGroup, and its namespace has or gets one of another name.
pub fn is_spare_group(inputs: Inputs, object: &Object) -> bool {
    if !is_optional_group(object) {
        return false;
    }
    let key = object.key();
    let is_other = |group: &Value| group.text("/metadata/name") != key.name && !group.is_terminating();
    live_in(inputs, OPERATOR_GROUP, &key.namespace).iter().any(is_other)
        || declared_in(inputs, OPERATOR_GROUP, &key.namespace)
            .any(|group| !group.marked(IF_ABSENT) && is_other(&group.manifest))
}

pub fn findings(inputs: Inputs) -> Vec<Finding> {
    let mut findings = Vec::new();
    for component in inputs.goal.components() {
        for object in component.objects() {
            let problem = if is_optional_group(object) {
                check_group(inputs, object)
            } else if object.manifest["kind"] == SUBSCRIPTION && object.key().group == GROUP {
                check_pin(inputs, object)
            } else {
                None
            };
            findings.extend(problem.map(|(severity, message, help)| Finding {
                severity,
                component: Some(component.name.clone()),
                object: Some(object.key().to_string()),
                message,
                help: Some(help.into()),
            }));
        }
    }
    findings
}

type Problem = (Severity, String, &'static str);

fn check_group(inputs: Inputs, group: &Object) -> Option<Problem> {
    let namespace = group.key().namespace;
    if let Some(cause) = inputs.snapshot.related.unreadable(&Related::every(GROUP, OPERATOR_GROUP, &namespace)) {
        let message = format!("its namespace may have an OperatorGroup already, and a second would break it: {cause}");
        return Some((Severity::Refused, message, "allow this account to list operatorgroups there"));
    }
    let targets =
        |group: &Value| -> BTreeSet<String> { group.texts("/spec/targetNamespaces").map(String::from).collect() };
    let wanted = targets(&group.manifest);
    let is_unlike =
        |live: &&Value| !inputs.installation.has_stamped(live) && !wanted.is_empty() && targets(live) != wanted;
    let unlike = live_in(inputs, OPERATOR_GROUP, &namespace).iter().find(is_unlike)?;
    let message = format!("target_namespaces has no effect, since {} is there and has others", Key::of(unlike));
    Some((Severity::Warning, message, "patch that OperatorGroup, or give the operator a namespace of its own"))
}

/// Refuses a pinned Subscription beside another, whichever of the two is ours or new.
fn check_pin(inputs: Inputs, subscription: &Object) -> Option<Problem> {
    let key = subscription.key();
    // OLM makes such a Subscription for what an operator depends on, in a plan that a person has approved.
    let live = live_in(inputs, SUBSCRIPTION, &key.namespace)
        .iter()
        .filter(|live| live.annotation("olm.generated-by").is_none());
    let declared: Vec<&Value> =
        declared_in(inputs, SUBSCRIPTION, &key.namespace).map(|object| object.manifest.as_ref()).collect();
    let is_pinned = declared.iter().any(|declared| declared.annotation(PIN).is_some());
    let names: BTreeSet<&str> = live.chain(declared).map(|subscription| subscription.text("/metadata/name")).collect();
    let others: Vec<String> = names.into_iter().filter(|name| *name != key.name).map(String::from).collect();
    if !is_pinned || others.is_empty() {
        return None;
    }
    let message = format!(
        "it shares its namespace with {}, and a pinned `version` there would hold back or move them all",
        some_of(&others)
    );
    Some((Severity::Refused, message, "give the pinned operator a namespace of its own, or leave `version` out"))
}
