//! An action that a controller carries out when an annotation asks it to. The step ends with the controller's answer.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::step::{Running, Stop};
use super::wait::{Watcher, await_present};
use crate::client::Patch;
use crate::kube::readiness::Verdict;
use crate::model::{AnnotationRequest, Fields, Operation, Outcome};

pub async fn ask_controller(step: Running<'_>, operation: &Operation) -> Result<Outcome, Stop> {
    let (Some((key, api_version)), Some(request)) = (operation.subject(), operation.request()) else {
        return Ok(Outcome::Unchanged);
    };
    let AnnotationRequest { annotation, value, controller, help } = request;
    let client = &step.run.session.client;
    let resource = step.resource(api_version, &key).await?;
    let patch = json!({"metadata": {"annotations": {annotation: value}}});
    let asked = loop {
        match client.get(&resource, &key).await? {
            None => await_present(step, &resource, &key).await?,
            Some(live) if !operation.is_due(&live) => return Ok(Outcome::Unchanged),
            Some(_) => break client.patch(&resource, &key, Patch::Merge, &patch, false).await?,
        }
    };
    let judge = |live: Option<&Value>| match live {
        Some(live) if !operation.is_due(live) => Verdict::Ready,
        Some(live) if live.annotation(annotation).is_none() => {
            Verdict::Failed(format!("{controller} left {}", unchanged_fields(&operation.effect(), live)))
        }
        _ => Verdict::Waiting(format!("{controller} has not answered")),
    };
    let watcher = Watcher { delay: Some(Duration::from_secs(1)), ..Watcher::new(step, &resource, &key) };
    match watcher.keep(Some(Arc::new(asked)), judge).await? {
        Verdict::Failed(reason) => Err(Stop::failed(reason, help)),
        _ => Ok(Outcome::Updated),
    }
}

fn unchanged_fields(effect: &Value, live: &Value) -> String {
    let unchanged = effect.as_object().into_iter().flatten().filter(|(name, wanted)| live[name] != **wanted);
    Vec::from_iter(unchanged.map(|(name, _)| format!("its {name} at {}", live[name]))).join(" and ")
}
