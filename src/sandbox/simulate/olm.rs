//! A stand-in for the Operator Lifecycle Manager, with the states, conditions and messages of its source:
//! <https://github.com/operator-framework/operator-lifecycle-manager/tree/master/pkg/controller/operators>.
//!
//! A Subscription resolves to an InstallPlan, an approved plan makes CRDs and a CSV, and the CSV succeeds. As in OLM,
//! one manual Subscription makes every plan in its namespace manual, and deleting a Subscription leaves its CSV.
//! Unlike OLM, a plan is for one Subscription alone, and no Deployment is made.

use std::time::Duration;

use serde_json::{Value, json};

use super::catalog::Package;
use super::controller::{Next, RETRY};
use super::object::{STAGE, Trouble, name, staged, uid};
use super::openshift::NAMESPACES;
use crate::kube::conditions;
use crate::model::{Fields, digest};
use crate::sandbox::api::{Api, Result};
use crate::sandbox::kinds;

pub const SUBSCRIPTIONS: &str = "/apis/operators.coreos.com/v1alpha1/subscriptions";
pub const INSTALL_PLANS: &str = "/apis/operators.coreos.com/v1alpha1/installplans";
pub const CSVS: &str = "/apis/operators.coreos.com/v1alpha1/clusterserviceversions";
const API_VERSION: &str = "operators.coreos.com/v1alpha1";
/// On a CSV, the namespaces that its operator makes, with commas between.
const MAKES: &str = "sandbox.fitout.dev/namespaces";
/// For what lasts until a person acts.
const SLOWLY: Duration = Duration::from_secs(1);

/// A collection in the namespace of `object`.
fn beside(object: &Value, plural: &str) -> String {
    format!("/apis/{API_VERSION}/namespaces/{}/{plural}", object.text("/metadata/namespace"))
}

fn path_beside(object: &Value, plural: &str, name: &str) -> String {
    format!("{}/{name}", beside(object, plural))
}

async fn count_groups(api: &Api, object: &Value) -> Result<usize> {
    let path =
        format!("/apis/operators.coreos.com/v1/namespaces/{}/operatorgroups", object.text("/metadata/namespace"));
    Ok(api.get(&path).await?.items("/items").len())
}

fn raised(kind: &str, reason: &str, message: &str) -> Value {
    json!([{"type": kind, "status": "True", "reason": reason, "message": message}])
}

/// The catalog operator's work on a Subscription.
pub(super) async fn resolve(api: Api, subscription: Value) -> Result<Next> {
    // Without exactly one group, OLM gives up on the namespace and writes no status.
    if count_groups(&api, &subscription).await? != 1 {
        return Ok(Next::After(RETRY));
    }
    let (status, next) = resolved(&api, &subscription).await?;
    let patch = json!({"metadata": {"resourceVersion": subscription.resource_version()}, "status": status});
    api.merge(&format!("{}/status", path_beside(&subscription, "subscriptions", name(&subscription))), &patch).await?;
    Ok(next)
}

async fn resolved(api: &Api, subscription: &Value) -> Result<(Value, Next)> {
    let unsatisfiable = |cause: &str| {
        let message = format!("constraints not satisfiable: {cause}, subscription {} exists", name(subscription));
        (json!({"conditions": raised("ResolutionFailed", "ConstraintsNotSatisfiable", &message)}), Next::After(SLOWLY))
    };
    let [source, home] = ["/spec/source", "/spec/sourceNamespace"].map(|field| subscription.text(field));
    let catalog = api.find(&format!("/apis/{API_VERSION}/namespaces/{home}/catalogsources/{source}")).await?;
    let package = match Package::of(subscription, catalog.as_ref()) {
        Ok(package) => package,
        Err(cause) => return Ok(unsatisfiable(&cause)),
    };
    let has_csv = async |csv: &str| {
        api.find(&path_beside(subscription, "clusterserviceversions", csv)).await.map(|found| found.is_some())
    };
    let current = subscription.text("/status/currentCSV");
    if !current.is_empty() && !has_csv(current).await? {
        return pending(api, subscription).await;
    }
    let installed = (!current.is_empty()).then_some(current);
    let Some(next) = package.next(subscription, current) else {
        return Ok((json!({"state": "AtLatestKnown", "installedCSV": installed, "conditions": []}), Next::OnChange));
    };
    let plan_name = format!("install-{}", &digest(&(uid(subscription), &next))[..5]);
    let plans = beside(subscription, "installplans");
    if api.find(&format!("{plans}/{plan_name}")).await?.is_none_or(|plan| plan["status"].is_null()) {
        if has_csv(&next).await? {
            return Ok(unsatisfiable(&format!(
                "clusterserviceversion {next} exists and is not referenced by a subscription"
            )));
        }
        let neighbours = api.get(&beside(subscription, "subscriptions")).await?;
        let is_manual =
            neighbours.items("/items").iter().any(|other| other.text("/spec/installPlanApproval") == "Manual");
        let mut plan = install_plan(subscription, &package, &next, is_manual);
        plan["metadata"]["name"] = plan_name.as_str().into();
        if let Some(trouble) = catalog.as_ref().and_then(|catalog| catalog.annotation(STAGE)) {
            plan["metadata"]["annotations"] = json!({STAGE: trouble});
        }
        api.create_with_status(&plans, &plan).await?;
    }
    let namespace = subscription.text("/metadata/namespace");
    let reference =
        json!({"apiVersion": API_VERSION, "kind": "InstallPlan", "name": plan_name, "namespace": namespace});
    let status = json!({
        "state": "UpgradePending", "currentCSV": next, "installedCSV": installed, "installPlanRef": reference, "conditions": [],
    });
    Ok((status, Next::OnChange))
}

/// The conditions of a Subscription whose plan has not made its CSV yet.
async fn pending(api: &Api, subscription: &Value) -> Result<(Value, Next)> {
    let path = path_beside(subscription, "installplans", subscription.text("/status/installPlanRef/name"));
    let Some(plan) = api.find(&path).await? else {
        let conditions = raised("InstallPlanMissing", "ReferencedInstallPlanNotFound", "");
        return Ok((json!({"conditions": conditions}), Next::After(SLOWLY)));
    };
    Ok(match plan.text("/status/phase") {
        "Failed" => {
            let conditions = raised("InstallPlanFailed", "InstallComponentFailed", plan.text("/status/message"));
            (json!({"conditions": conditions}), Next::OnChange)
        }
        phase @ "RequiresApproval" => {
            (json!({"conditions": raised("InstallPlanPending", phase, "")}), Next::After(SLOWLY))
        }
        phase => (json!({"conditions": raised("InstallPlanPending", phase, "")}), Next::After(RETRY)),
    })
}

fn install_plan(subscription: &Value, package: &Package, csv_name: &str, is_manual: bool) -> Value {
    let mut csv = json!({
        "apiVersion": API_VERSION,
        "kind": "ClusterServiceVersion",
        "metadata": {"name": csv_name, "annotations": {MAKES: package.namespaces.join(",")}},
        "spec": {"replaces": subscription.text("/status/currentCSV"), "customresourcedefinitions": {"owned": package.owned()}},
    });
    if let Some(trouble) = subscription.annotation(STAGE) {
        csv["metadata"]["annotations"][STAGE] = trouble.into();
    }
    let step = |kind: &str, manifest: Value| json!({"resolving": csv_name, "resource": {"kind": kind, "name": name(&manifest), "manifest": manifest.to_string()}});
    let mut steps: Vec<Value> = package
        .resources()
        .iter()
        .map(|resource| step("CustomResourceDefinition", kinds::definition(resource)))
        .collect();
    steps.push(step("ClusterServiceVersion", csv));
    let (approval, phase) = if is_manual { ("Manual", "RequiresApproval") } else { ("Automatic", "Installing") };
    let owner = json!({"apiVersion": API_VERSION, "kind": "Subscription", "name": name(subscription), "uid": uid(subscription)});
    json!({
        "apiVersion": API_VERSION,
        "kind": "InstallPlan",
        "metadata": {"ownerReferences": [owner]},
        "spec": {"clusterServiceVersionNames": [csv_name], "approval": approval, "approved": !is_manual},
        "status": {"phase": phase, "plan": steps},
    })
}

/// The catalog operator's work on an InstallPlan.
pub(super) async fn execute(api: Api, plan: Value) -> Result<Next> {
    let status = match (plan.text("/status/phase"), staged(&plan)) {
        ("RequiresApproval", _) if plan["spec"]["approved"] == true => json!({"phase": "Installing"}),
        ("Installing", Some(Trouble::Fail)) => json!({"phase": "Failed", "message": "its catalog is staged to fail"}),
        ("Installing", None) => {
            for step in plan.items("/status/plan") {
                let manifest: Value = serde_json::from_str(step.text("/resource/manifest")).unwrap_or_default();
                if step.text("/resource/kind") == "CustomResourceDefinition" {
                    api.create(kinds::DEFINITIONS, &manifest).await?;
                    // OLM too starts no operator whose CRDs are not established.
                    let made = api.get(&format!("{}/{}", kinds::DEFINITIONS, name(&manifest))).await?;
                    if conditions::if_true(&made, "Established").is_none() {
                        return Ok(Next::After(RETRY));
                    }
                } else {
                    api.create(&beside(&plan, "clusterserviceversions"), &manifest).await?;
                }
            }
            json!({"phase": "Complete"})
        }
        _ => return Ok(Next::OnChange),
    };
    api.set_status(&path_beside(&plan, "installplans", name(&plan)), &plan, status).await?;
    Ok(Next::OnChange)
}

/// The OLM operator's work on a CSV, and the first steps of the operator that it stands for.
pub(super) async fn install(api: Api, csv: Value) -> Result<Next> {
    let (phase, reason, message) = match (count_groups(&api, &csv).await?, staged(&csv)) {
        (0, _) => ("Failed", "NoOperatorGroup", "csv in namespace with no operatorgroups"),
        (2.., _) => (
            "Failed",
            "TooManyOperatorGroups",
            "csv created in namespace with multiple operatorgroups, can't pick one automatically",
        ),
        (_, Some(Trouble::Fail)) => ("Failed", "InstallCheckFailed", "install timeout"),
        (_, Some(Trouble::Hang)) => {
            ("Installing", "InstallWaiting", "installing: waiting for deployment to become ready")
        }
        (_, None) => ("Succeeded", "InstallSucceeded", "install strategy completed with no errors"),
    };
    if phase == "Succeeded" && csv.text("/status/phase") != phase {
        for namespace in csv.annotation(MAKES).unwrap_or_default().split_terminator(',') {
            api.create(NAMESPACES, &json!({"metadata": {"name": namespace}})).await?;
        }
        let replaced = csv.text("/spec/replaces");
        let path = path_beside(&csv, "clusterserviceversions", replaced);
        if !replaced.is_empty()
            && let Some(old) = api.find(&path).await?
        {
            api.delete_now(&path, &old).await?;
        }
    }
    let status = json!({"phase": phase, "reason": reason, "message": message});
    api.set_status(&path_beside(&csv, "clusterserviceversions", name(&csv)), &csv, status).await?;
    Ok(if phase == "Failed" { Next::After(SLOWLY) } else { Next::OnChange })
}
