//! What a render can know of a task's value: from this run, from the cluster as it is, or from the record.

use std::collections::BTreeSet;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::kube::answers;
use crate::kube::readiness::Verdict;
use crate::model::InputError;
use crate::model::{Fields, Key, Lookup, Platform, Program, TaskId, Usage};
use crate::source::{Context, named_files};
use crate::template::late::{Board, Late};

/// On OpenShift 4: the name under `cluster`, and the kind, name and field of the object that has it.
const CLUSTER_VALUES: [(&str, &str, &str, &str); 2] = [
    ("apps_domain", "Ingress", "cluster", "/spec/domain"),
    ("openshift_version", "ClusterVersion", "version", "/status/desired/version"),
];

/// The lookup's answer, if it has one that will do. Either way, it is noted that the render depends on it.
pub fn of_lookup(context: &Context, task: &TaskId, lookup: &mut Lookup) -> Option<Arc<Value>> {
    let Some(cluster) = context.cluster else {
        lookup.usage.0 = Usage::Awaited;
        return lookup.is_optional().then(|| Arc::new(answers::value(lookup, Vec::new())));
    };
    if let Some(value) = cluster.values.settled.get(task) {
        lookup.usage.0 = Usage::Settled;
        return Some(value.clone());
    }
    lookup.usage.0 = Usage::Awaited;
    if cluster.values.stale.contains(task) {
        return None;
    }
    // Why it cannot be read is for preflight or for its step to say.
    let found = (cluster.look_up)(lookup).ok().filter(|found| answers::judge(lookup, found) == Verdict::Ready)?;
    let value = Arc::new(answers::value(lookup, found));
    lookup.usage.0 = Usage::Assumed(value.clone());
    Some(value)
}

/// What the program gave, if it is not due. It then loses its call.
pub fn of_program(context: &Context, task: &TaskId, program: &mut Program) -> Option<Arc<Value>> {
    let recorded = || {
        let completion = context.ledger?.memory.get(&task.component)?.programs.get(&task.task)?;
        let call = program.call.as_ref()?;
        let is_done =
            !call.always && completion.digest == program.digest && completion.files == named_files::digest(call);
        is_done.then(|| Arc::new(completion.value()))
    };
    let value = context.cluster.and_then(|cluster| cluster.values.settled.get(task).cloned()).or_else(recorded)?;
    program.call.0 = None;
    Some(value)
}

/// The texts in the Secrets of a lookup's answer.
pub fn secrets_in(answer: &Value) -> BTreeSet<String> {
    let objects = answer.items("/objects").iter().chain([&answer["object"]]);
    let data = objects.filter_map(|secret| secret["data"].as_object()).flat_map(|data| data.values());
    data.filter_map(Value::as_str).map(decoded).filter(|text| !text.trim().is_empty()).collect()
}

/// A value of a Secret's `data`. One that is no text stays encoded.
pub fn decoded(encoded: &str) -> String {
    let text = BASE64_STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    text.unwrap_or_else(|| encoded.to_owned())
}

/// A board with the values of `cluster` that take a request, which is sent only if a template uses them.
pub fn board(context: &Context) -> Board {
    let board = Board::default();
    if context.facts.platform != Platform::OpenShift4 {
        return board;
    }
    for (name, kind, object, pointer) in CLUSTER_VALUES {
        let look_up = context.cluster.map(|cluster| cluster.look_up.clone());
        let fetch = move || {
            let Some(look_up) = &look_up else { return Ok(None) };
            let lookup = Lookup::new("config.openshift.io/v1", Key::new("config.openshift.io", kind, "", object));
            let cause = match look_up(&lookup).map(|found| found.first().map(|live| live.at(pointer).clone())) {
                Ok(Some(value)) if !value.is_null() => return Ok(Some(value)),
                Ok(_) => "the cluster does not have it".to_owned(),
                Err(refusal) => refusal.message,
            };
            let error = InputError::new(format!("cannot read cluster.{name} from {lookup}: {cause}"));
            Err(error.help(format!("the account must be allowed to get that {kind} of config.openshift.io")))
        };
        board.set(format!("cluster.{name}"), Late::OnDemand(Arc::new(fetch)));
    }
    board
}
