//! `operator`: one that OLM installs. It is two plain objects, and the planner knows what OLM makes of those.

use serde_json::json;

use super::action::{Action, schema_of};
use super::job::{Job, Output};
use crate::inventory::Operator;
use crate::kube::olm::{GROUP, OPERATOR_GROUP, PIN, SUBSCRIPTION};
use crate::model::{IF_ABSENT, InputError, Place, Platform, UnknownFields};
use crate::yaml::Node;

pub const ACTION: Action = Action {
    key: "operator",
    description: "An operator from a catalog of the Operator Lifecycle Manager.",
    schema: schema_of::<Operator>,
    lower,
};

fn lower(job: &Job, arguments: &Node) -> Result<Output, InputError> {
    subscribe(job, job.scope.expand(arguments)?.typed()?, arguments.place())
}

pub fn subscribe(job: &Job, operator: Operator, place: Place) -> Result<Output, InputError> {
    // What OLM comes with, on its own and as part of OpenShift.
    let (catalog, catalog_namespace, global_namespace) = match job.context.facts.platform {
        Platform::Kubernetes => ("operatorhubio-catalog", "olm", "operators"),
        _ => ("redhat-operators", "openshift-marketplace", "openshift-operators"),
    };
    let namespace = operator.namespace.as_deref().or(job.entry.namespace_name()).unwrap_or(global_namespace);
    let mut group = json!({
        "apiVersion": format!("{GROUP}/v1"),
        "kind": OPERATOR_GROUP,
        "metadata": {"name": namespace, "namespace": namespace, "annotations": {IF_ABSENT: "true"}},
        "spec": {},
    });
    if !operator.target_namespaces.is_empty() {
        group["spec"]["targetNamespaces"] = json!(operator.target_namespaces);
    }
    let mut subscription = json!({
        "apiVersion": format!("{GROUP}/v1alpha1"),
        "kind": SUBSCRIPTION,
        "metadata": {"name": operator.name, "namespace": namespace},
        "spec": {
            "name": operator.name,
            "source": operator.catalog.as_deref().unwrap_or(catalog),
            "sourceNamespace": operator.catalog_namespace.as_deref().unwrap_or(catalog_namespace),
            "installPlanApproval": "Automatic",
        },
    });
    if let Some(channel) = operator.channel {
        subscription["spec"]["channel"] = channel.into();
    }
    if !operator.config.is_empty() {
        subscription["spec"]["config"] = json!(operator.config);
    }
    if let Some(version) = &operator.version {
        let csv = csv_name(&operator.name, version).map_err(|error| error.at(place.clone()))?;
        let pinned = json!({"metadata": {"annotations": {PIN: csv}}, "spec": {"installPlanApproval": "Manual", "startingCSV": csv}});
        json_patch::merge(&mut subscription, &pinned);
    }
    job.objects(vec![(group, place.clone()), (subscription, place)], UnknownFields::Refuse)
}

/// Most CSVs are named after their package, but not all, so `version` may also be the whole name.
fn csv_name(package: &str, version: &str) -> Result<String, InputError> {
    let is_number = |text: &str| text.strip_prefix('v').unwrap_or(text).starts_with(|c: char| c.is_ascii_digit());
    match version.split_once('.') {
        Some((major, _)) if major.trim_start_matches('v').parse::<u64>().is_ok() => {
            Ok(format!("{package}.v{}", version.trim_start_matches('v')))
        }
        Some((_, rest)) if is_number(rest) => Ok(version.to_owned()),
        _ => Err(InputError::new(format!("`{version}` is not an operator's version"))
            .help(format!("write it as 1.2.3, or as the name of a CSV, such as {package}.v1.2.3"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_a_number_or_the_name_of_a_csv() {
        for (version, expected) in [
            ("1.2.3", Some("db.v1.2.3")),
            ("v1.2.3-4", Some("db.v1.2.3-4")),
            ("3scale.v0.9.1", Some("3scale.v0.9.1")),
            ("other.5.4.2", Some("other.5.4.2")),
            ("latest", None),
            ("", None),
        ] {
            assert_eq!(csv_name("db", version).ok().as_deref(), expected, "{version}");
        }
    }
}
