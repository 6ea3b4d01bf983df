//! Whether the answer to a read will do, and the value that it gives to templates.

use serde_json::{Value, json};

use super::readiness::{self, Verdict};
use crate::model::{Fields, Key, LAST_APPLIED, Lookup, Probe, Until};
use crate::template::expression;

/// Judges the objects that a lookup has found. One that is being deleted does not count.
pub fn judge(lookup: &Lookup, found: &[Value]) -> Verdict {
    let found: Vec<&Value> = found.iter().filter(|object| !object.is_terminating()).collect();
    let all = || json!(found);
    let about = |object: &Value, reason: String| {
        if lookup.is_list() { format!("{}: {reason}", object.text("/metadata/name")) } else { reason }
    };
    match &lookup.fail_when {
        Some(text) if expression::reads(text, "objects") => {
            if let Some(reason) = readiness::failure(text, "objects", &all()) {
                return Verdict::Failed(reason);
            }
        }
        Some(text) => {
            for object in &found {
                if let Some(reason) = readiness::failure(text, "object", object) {
                    return Verdict::Failed(about(object, reason));
                }
            }
        }
        None => {}
    }

    let mut first_waiting = None;
    match &lookup.until {
        Some(Until::Expression(text)) if expression::reads(text, "objects") => {
            first_waiting = unmet(text, "objects", &all());
        }
        Some(until) => {
            for object in &found {
                match readiness::judge(&Key::of(object), until, object) {
                    Verdict::Ready => {}
                    Verdict::Failed(reason) => return Verdict::Failed(about(object, reason)),
                    Verdict::Waiting(reason) => first_waiting = first_waiting.or(Some(about(object, reason))),
                }
            }
        }
        None => {}
    }
    match found.len() {
        count if count >= lookup.count => first_waiting.map_or(Verdict::Ready, Verdict::Waiting),
        0 if !lookup.is_list() => Verdict::Waiting("not found".into()),
        count => Verdict::Waiting(format!("{count} of {} found", lookup.count)),
    }
}

/// As `tasks.NAME`. What only the server's bookkeeping needs is left out: it is bulky, and may repeat a Secret's data.
pub fn value(lookup: &Lookup, mut found: Vec<Value>) -> Value {
    found.retain(|object| !object.is_terminating());
    for object in &mut found {
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.remove("managedFields");
            if let Some(annotations) = metadata.get_mut("annotations").and_then(Value::as_object_mut) {
                annotations.remove(LAST_APPLIED);
            }
        }
    }
    if lookup.is_list() { json!({"objects": found}) } else { json!({"object": found.pop()}) }
}

/// A reason never quotes the body, which may hold anything.
pub fn judge_response(probe: &Probe, status: u16, body: &[u8]) -> Verdict {
    let parsed: Value = serde_json::from_slice(body).unwrap_or_default();
    let response = json!({"status": status, "text": String::from_utf8_lossy(body), "json": parsed});
    if let Some(text) = &probe.fail_when
        && let Some(reason) = readiness::failure(text, "response", &response)
    {
        return Verdict::Failed(format!("HTTP {status}, and {reason}"));
    }
    let is_wanted = match probe.statuses.as_slice() {
        [] => (200..300).contains(&status),
        wanted => wanted.contains(&status),
    };
    if !is_wanted {
        return Verdict::Waiting(format!("HTTP {status}"));
    }
    match probe.until.as_ref().and_then(|text| unmet(text, "response", &response)) {
        Some(reason) => Verdict::Waiting(format!("HTTP {status}, but {reason}")),
        None => Verdict::Ready,
    }
}

fn unmet(text: &str, name: &str, value: &Value) -> Option<String> {
    match expression::holds_of(text, name, value) {
        Ok(true) => None,
        Ok(false) => Some(format!("{} is not true yet", readiness::quoted(text))),
        Err(cause) => Some(format!("{}: {cause}", readiness::quoted(text))),
    }
}

/// Whether an object may be among a lookup's answers. Of a selector, only the terms `name=value` are looked at.
pub fn may_find(lookup: &Lookup, manifest: &Value) -> bool {
    let (wanted, key) = (&lookup.key, Key::of(manifest));
    if !lookup.is_list() {
        return key == *wanted;
    }
    let fits = |term: &str| match term.split_once("==").or(term.split_once('=')) {
        Some((name, value)) if !name.ends_with('!') => manifest.label(name.trim()) == Some(value.trim()),
        _ => true,
    };
    key.is(&wanted.group, &wanted.kind)
        && (wanted.namespace.is_empty() || wanted.namespace == key.namespace)
        && lookup.selector.split(',').all(fits)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Address, Trust};

    fn said(verdict: Verdict) -> String {
        match verdict {
            Verdict::Ready => "ready".into(),
            Verdict::Waiting(reason) => format!("waiting: {reason}"),
            Verdict::Failed(reason) => format!("failed: {reason}"),
        }
    }

    #[test]
    fn enough_objects_must_exist_and_all_must_do() {
        let thing = |phase: &str| {
            let deleted = (phase == "Going").then_some("2026-01-01T00:00:00Z");
            let metadata = json!({"name": phase.to_lowercase(), "deletionTimestamp": deleted});
            json!({"apiVersion": "a.example/v1", "kind": "Thing", "metadata": metadata, "status": {"phase": phase}})
        };
        let is_up = "object.status.phase == 'Up'";
        for (count, until, phases, expected) in [
            (1, is_up, "", "waiting: 0 of 1 found"),
            (2, is_up, "Up Going", "waiting: 1 of 2 found"),
            (1, is_up, "Up Going", "ready"),
            (1, is_up, "Up Slow", "waiting: slow: `object.status.phase == 'Up'` is not true yet"),
            (3, is_up, "Slow Bad", "failed: bad: `object.status.phase == 'Bad'` is true"),
            (0, "objects | length == 0", "Up", "waiting: `objects | length == 0` is not true yet"),
            (0, "objects | length == 0", "Going", "ready"),
        ] {
            let lookup = Lookup {
                count,
                until: Some(Until::Expression(until.into())),
                fail_when: Some("object.status.phase == 'Bad'".into()),
                ..Lookup::new("a.example/v1", Key::new("a.example", "Thing", "", ""))
            };
            let found: Vec<_> = phases.split_whitespace().map(thing).collect();
            let verdict = said(judge(&lookup, &found));
            assert!(verdict.starts_with(expected), "{phases}: {verdict}");
        }
    }

    #[test]
    fn a_response_needs_its_status_and_its_condition() {
        for (statuses, status, body, expected) in [
            (vec![], 204, r#"{"up": true}"#, "ready"),
            (vec![], 503, r#"{"up": true}"#, "waiting: HTTP 503"),
            (vec![401], 200, r#"{"up": true}"#, "waiting: HTTP 200"),
            (vec![401], 401, r#"{"up": true}"#, "ready"),
            (vec![], 200, "<html>", "waiting: HTTP 200, but `response.json.up` is not true yet"),
            (vec![], 500, "fatal", "failed: HTTP 500, and `'fatal' in response.text` is true"),
        ] {
            let probe = Probe {
                address: Address::Url { url: String::new(), trust: Trust::System },
                headers: Default::default(),
                statuses,
                until: Some("response.json.up".into()),
                fail_when: Some("'fatal' in response.text".into()),
                patience: None,
            };
            assert_eq!(said(judge_response(&probe, status, body.as_bytes())), expected);
        }
    }
}
