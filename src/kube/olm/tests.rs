use serde_json::json;

use super::*;

/// A Subscription to `a` at `a.v1.9.0`, with these changes merged into it, its CSV and its plan.
fn judge(subscription: Value, csv: Value, plan: Value) -> (Verdict, Option<Approval>) {
    let mut objects = json!({
        "subscription": {"metadata": {"name": "a"}, "status": {"installedCSV": "a.v1.9.0", "currentCSV": "a.v1.9.0"}},
        "csv": {"status": {"phase": "Succeeded"}},
        "plan": {"metadata": {"name": "p"}, "status": {"phase": "Complete"}},
    });
    json_patch::merge(&mut objects, &json!({"subscription": subscription, "csv": csv, "plan": plan}));
    let operator =
        Operator { subscription: &objects["subscription"], csv: objects.get("csv"), plan: objects.get("plan") };
    (operator.verdict(), operator.approval())
}

fn unapproved(csvs: &[&str]) -> Value {
    json!({"spec": {"clusterServiceVersionNames": csvs, "approved": false}, "status": {"phase": "RequiresApproval"}})
}

#[test]
fn an_operator_is_as_ready_as_its_csv() {
    let raised = |kind: &str, message: &str| json!({"type": kind, "status": "True", "message": message});
    let status = |status: Value| json!({"status": status});
    let unresolved = raised("ResolutionFailed", "subscription a exists");
    let same = json!({});
    for (subscription, csv, plan, expected) in [
        (&same, &same, &same, "Ready"),
        (&same, &Value::Null, &same, "Waiting(\"its CSV a.v1.9.0 does not exist"),
        (
            &same,
            &status(json!({"phase": "Installing", "message": "why"})),
            &same,
            "Waiting(\"its CSV a.v1.9.0 is Installing: why",
        ),
        (
            &same,
            &status(json!({"phase": "Failed", "message": "why"})),
            &same,
            "Failed(\"its CSV a.v1.9.0 has failed: why",
        ),
        (&status(Value::Null), &Value::Null, &Value::Null, "Waiting(\"OLM has not resolved it"),
        (&status(json!({"currentCSV": "a.v2"})), &same, &same, "Waiting(\"OLM is installing a.v2"),
        (&status(json!({"currentCSV": "a.v2"})), &same, &unapproved(&["a.v2"]), "Ready"),
        (
            &status(json!({"installedCSV": null})),
            &Value::Null,
            &unapproved(&["a.v1.9.0"]),
            "Waiting(\"InstallPlan p awaits",
        ),
        (&status(json!({"conditions": [unresolved]})), &same, &same, "Failed(\"ResolutionFailed"),
        (
            &status(json!({"conditions": [unresolved, raised("CatalogSourcesUnhealthy", "")]})),
            &same,
            &same,
            "Waiting(\"Resol",
        ),
        (&status(json!({"conditions": [raised("ResolutionFailed", "subscription ab exists")]})), &same, &same, "Ready"),
        (&status(json!({"conditions": [raised("BundleUnpackFailed", "a neighbour's")]})), &same, &same, "Ready"),
        (
            &status(json!({"conditions": [raised("InstallPlanFailed", "why")]})),
            &same,
            &same,
            "Failed(\"InstallPlanFailed",
        ),
    ] {
        let (verdict, approval) = judge(subscription.clone(), csv.clone(), plan.clone());
        assert!(format!("{verdict:?}").starts_with(expected), "{subscription} {csv} {plan}: {verdict:?}");
        assert_eq!(approval, None);
    }
}

#[test]
fn only_plans_on_the_way_to_the_pin_are_approved() {
    for (pin, planned, is_approved, expected) in [
        ("a.v1.9.0", &["a.v1.10.0"][..], false, "Ready"),
        ("a.v1.10.0", &["a.v1.10.0"], true, "Waiting"),
        ("a.v1.11.0", &["a.v1.10.0"], true, "Waiting"),
        ("a.v1.9.5", &["a.v1.10.0"], false, "Failed(\"its channel leads to a.v1.10.0"),
        ("a.v1.8.0", &["a.v1.10.0"], false, "Failed(\"a.v1.9.0 is installed, and OLM cannot go back"),
        ("a.v1.10.0", &["a.v1.10.0", "b.v2"], false, "Failed(\"InstallPlan p also installs b.v2"),
    ] {
        let subscription = json!({"metadata": {"annotations": {PIN: pin}}, "status": {"currentCSV": "a.v1.10.0"}});
        let (verdict, approval) = judge(subscription, json!({}), unapproved(planned));
        assert!(format!("{verdict:?}").starts_with(expected), "{pin}: {verdict:?}");
        assert_eq!(approval == Some(Approval::Give), is_approved, "{pin}");
    }
}
