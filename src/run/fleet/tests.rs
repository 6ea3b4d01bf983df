use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::attest::{Claim, add, withdraw};
use super::needs::{installed, last_change, soaking};
use crate::model::RevisionState::{Failed, Pending, Succeeded};
use crate::model::{
    Attestation, Component, Fingerprint, Intent, Key, Object, Origin, Receipt, Record, RevisionState, Target, Task,
    Unmet, Until, Wait,
};
use crate::plan::Options;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn inputs(digest: &str, environment: &[(&str, &str)]) -> Fingerprint {
    let environment = environment.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    Fingerprint { digest: digest.into(), environment, ..Fingerprint::default() }
}

/// The component `shop`, as this revision left it.
fn record(revision: u64) -> Record {
    let object = |(api_version, kind)| {
        let manifest = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a", "namespace": "shop"}});
        Intent::Object(Object::new(manifest))
    };
    let kinds =
        [("apps/v1", "Deployment"), ("v1", "Secret"), ("v1", "PersistentVolumeClaim"), ("a.example/v1", "Cart")];
    let tasks = vec![Task { intents: kinds.map(object).into(), ..Task::default() }];
    let components = vec![Component { name: "shop".into(), tasks, ..Component::default() }];
    let mut record = Record { current: Target { components }, ..Record::default() };
    record.ledger.changed_in.insert("shop".into(), revision);
    record
}

fn attest(attestation: &mut Attestation, revision: u64, inputs: Fingerprint, state: RevisionState, second: i64) {
    let record = record(revision);
    withdraw(attestation, &record, &record.current);
    let claim = Claim {
        fingerprints: [("shop".into(), inputs)].into(),
        state,
        time: at(second),
        sandbox: false,
        options: Options::default(),
    };
    add(attestation, &record, claim);
}

#[test]
fn only_a_revision_that_changes_a_component_starts_its_soak_again() {
    let mut attestation = Attestation::default();
    for (second, what, (revision, digest, state), expected) in [
        (1, "the first run begins", (1, "a", Pending), ("a", Pending, 1)),
        (2, "and succeeds", (1, "a", Succeeded), ("a", Succeeded, 2)),
        (3, "a run mends drift", (1, "a", Pending), ("a", Succeeded, 2)),
        (4, "and fails", (1, "a", Failed), ("a", Succeeded, 2)),
        (5, "new inputs render the same", (1, "b", Succeeded), ("b", Succeeded, 2)),
        (6, "a change begins", (2, "c", Pending), ("c", Pending, 6)),
        (7, "and fails", (2, "c", Failed), ("c", Failed, 7)),
        (8, "the next run finishes it", (2, "c", Succeeded), ("c", Succeeded, 8)),
        (9, "a secret alone changes it", (3, "c", Pending), ("c", Pending, 9)),
    ] {
        attest(&mut attestation, revision, inputs(digest, &[]), state, second);
        let shop = &attestation.components["shop"];
        assert_eq!((shop.inputs.digest.as_str(), shop.state, shop.since.as_second()), expected, "{what}");
    }
    let watched = attestation.components["shop"].watched.iter().map(|watched| watched.key().to_string());
    assert_eq!(watched.collect::<Vec<_>>(), ["Cart/shop/a", "Deployment/shop/a"]);

    for (what, record, goal) in
        [("rollback", record(4), record(4).current), ("uninstall", record(3), Target::default())]
    {
        let mut attestation = attestation.clone();
        withdraw(&mut attestation, &record, &goal);
        assert!(attestation.components.is_empty(), "{what}");
    }
}

#[test]
fn a_component_counts_as_installed_only_with_the_same_inputs_and_after_success() {
    let component = || "shop".to_owned();
    let behind =
        |variable: Option<&str>| Some(Unmet::Behind { component: component(), variable: variable.map(String::from) });
    for (state, declared, expected) in [
        (Succeeded, inputs("a", &[("TAG", "1")]), None),
        (Succeeded, inputs("a", &[("OTHER", "1")]), None),
        (Succeeded, inputs("a", &[("TAG", "2")]), behind(Some("TAG"))),
        (Succeeded, inputs("b", &[]), behind(None)),
        (Failed, inputs("b", &[]), behind(None)),
        (Failed, inputs("a", &[]), Some(Unmet::Failed { component: component() })),
        (Pending, inputs("a", &[]), Some(Unmet::Unfinished { component: component() })),
    ] {
        let mut attestation = Attestation::default();
        attest(&mut attestation, 1, inputs("a", &[("TAG", "1")]), state, 0);
        assert_eq!(installed("shop", &declared, &attestation).err(), expected, "{state:?} {declared:?}");
    }
    assert_eq!(installed("shop", &inputs("a", &[]), &Attestation::default()).err(), behind(None));
}

#[test]
fn soak_counts_from_the_latest_change_of_readiness_or_restart() {
    let pod = |restarts: u32| {
        json!({"status": {
            "conditions": [
                {"type": "Ready", "lastTransitionTime": at(100)},
                {"type": "Progressing", "lastTransitionTime": at(900)},
            ],
            "containerStatuses": [{"restartCount": restarts, "state": {"running": {"startedAt": at(200)}}}],
        }})
    };
    assert_eq!([pod(0), pod(1), json!({})].map(|live| last_change(&live)), [Some(at(100)), Some(at(200)), None]);

    for (soak, now, expected) in [(60, 130, Some(30_000)), (60, 160, None), (60, 50, Some(60_000)), (0, 50, None)] {
        let expected = expected.map(|remaining_ms| Unmet::Soaking { component: "shop".into(), remaining_ms });
        assert_eq!(soaking("shop", at(100), Duration::from_secs(soak), at(now)), expected, "{soak}s at {now}");
    }
}

#[test]
fn what_a_run_has_not_tried_is_not_attested() {
    let mut record = record(1);
    let key = Key::new("", "Service", "shop", "old");
    record.ledger.objects.insert(key.clone(), Receipt::new("shop", Origin::Created));
    let wait =
        Wait { api_version: "v1".into(), key, until: Until::Condition("A".into()), fail_when: None, patience: None };
    record.current.components[0].tasks[0].intents.push(Intent::Wait(wait));
    let mut attestation = Attestation::default();
    for (no_wait, prune, expected) in [
        (true, false, (Pending, true)),
        (false, false, (Succeeded, true)),
        (false, true, (Succeeded, false)),
        (true, false, (Succeeded, false)),
    ] {
        let fingerprints = [("shop".into(), inputs("a", &[]))].into();
        let options = Options { no_wait, prune, ..Options::default() };
        add(&mut attestation, &record, Claim { fingerprints, state: Succeeded, time: at(0), sandbox: false, options });
        let shop = &attestation.components["shop"];
        assert_eq!((shop.state, shop.has_leftovers), expected, "{options:?}");
    }
}
