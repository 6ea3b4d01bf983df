//! What the objects of the Operator Lifecycle Manager say about an operator.
//!
//! A Subscription names the CSV that is installed and the one that is to come, and the InstallPlan that leads from
//! the one to the other. It has no `observedGeneration`, and OLM resolves a namespace as a whole, so some of a
//! Subscription's conditions are about its neighbours. See `syncResolvingNamespace` in
//! <https://github.com/operator-framework/operator-lifecycle-manager/blob/master/pkg/controller/operators/catalog/operator.go>.

use serde_json::Value;

use super::conditions::{describe, if_true, reason_and_message};
use super::verdict::Verdict::{self, Failed, Ready, Waiting};
use crate::model::{Fields, Key};

#[cfg(test)]
mod tests;

pub const GROUP: &str = "operators.coreos.com";
pub const SUBSCRIPTION: &str = "Subscription";
pub const OPERATOR_GROUP: &str = "OperatorGroup";
pub const CSV: &str = "ClusterServiceVersion";
pub const INSTALL_PLAN: &str = "InstallPlan";

/// On a Subscription, the CSV up to which fitout approves its InstallPlans.
pub const PIN: &str = "fitout.dev/approve-up-to";

pub fn is_subscription(key: &Key) -> bool {
    key.is(GROUP, SUBSCRIPTION)
}

fn named_by(subscription: &Value, kind: &str, pointer: &str) -> Option<Key> {
    let name = subscription.text(pointer);
    (!name.is_empty()).then(|| Key::new(GROUP, kind, subscription.text("/metadata/namespace"), name))
}

pub fn installed_csv(subscription: &Value) -> Option<Key> {
    named_by(subscription, CSV, "/status/installedCSV")
}

/// The CSV that OLM is heading for, which is the installed one unless an upgrade is under way or on offer.
pub fn current_csv(subscription: &Value) -> Option<Key> {
    named_by(subscription, CSV, "/status/currentCSV")
}

pub fn install_plan(subscription: &Value) -> Option<Key> {
    named_by(subscription, INSTALL_PLAN, "/status/installPlanRef/name")
}

/// Whether the operator of this CSV brings the object's kind.
pub fn owns(csv: &Value, key: &Key) -> bool {
    csv.items("/spec/customresourcedefinitions/owned").iter().any(|crd| {
        crd["kind"] == key.kind && crd.text("/name").split_once('.').is_some_and(|(_, group)| group == key.group)
    })
}

/// The numbers of the version in a CSV's name, which by convention is `NAME.vVERSION`.
fn version(csv: &str) -> Vec<u64> {
    let (_, version) = csv.split_once('.').unwrap_or_default();
    version.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok()).collect()
}

/// What to do about an InstallPlan that awaits approval.
#[derive(Debug, PartialEq)]
pub enum Approval {
    Give,
    Refuse(String),
}

pub struct Operator<'a> {
    pub subscription: &'a Value,
    /// The installed one.
    pub csv: Option<&'a Value>,
    pub plan: Option<&'a Value>,
}

impl Operator<'_> {
    fn installed(&self) -> &str {
        self.subscription.text("/status/installedCSV")
    }

    fn offered(&self) -> &str {
        self.subscription.text("/status/currentCSV")
    }

    fn unreached_pin(&self) -> Option<&str> {
        self.subscription.annotation(PIN).filter(|pin| *pin != self.installed())
    }

    fn unapproved_plan(&self) -> Option<&Value> {
        self.plan.filter(|plan| plan.text("/status/phase") == "RequiresApproval" && plan["spec"]["approved"] != true)
    }

    /// None unless a plan awaits approval and the pinned CSV is still to come. A channel may lead there by way of
    /// other versions, each with a plan of its own.
    pub fn approval(&self) -> Option<Approval> {
        let (pin, plan, offered) = (self.unreached_pin()?, self.unapproved_plan()?, self.offered());
        let name = plan.text("/metadata/name");
        let others: Vec<&str> = plan.texts("/spec/clusterServiceVersionNames").filter(|csv| *csv != offered).collect();
        Some(if !others.is_empty() {
            let others = others.join(", ");
            Approval::Refuse(format!("InstallPlan {name} also installs {others}, so it is for you to approve"))
        } else if offered == pin || version(offered) < version(pin) {
            Approval::Give
        } else {
            Approval::Refuse(format!("its channel leads to {offered}, and not by way of {pin}"))
        })
    }

    pub fn waiting_upgrade(&self) -> Option<String> {
        let (plan, offered) = (self.unapproved_plan()?.text("/metadata/name"), self.offered());
        (offered != self.installed()).then(|| format!("an upgrade to {offered} awaits approval, as InstallPlan {plan}"))
    }

    pub fn verdict(&self) -> Verdict {
        if let Some(verdict) = self.complaint() {
            return verdict;
        }
        let (installed, offered) = (self.installed(), self.offered());
        if let Some(pin) = self.unreached_pin() {
            return match self.approval() {
                _ if version(installed) > version(pin) => {
                    Failed(format!("{installed} is installed, and OLM cannot go back to {pin}"))
                }
                Some(Approval::Refuse(reason)) => Failed(reason),
                _ if offered == installed => Waiting(format!("OLM does not offer {pin} yet")),
                _ => Waiting(format!("OLM is installing {offered}")),
            };
        }
        match self.unapproved_plan() {
            Some(plan) if installed.is_empty() => {
                Waiting(format!("InstallPlan {} awaits approval", plan.text("/metadata/name")))
            }
            None if offered.is_empty() => {
                Waiting("OLM has not resolved it yet; that takes exactly one OperatorGroup in its namespace".into())
            }
            None if offered != installed => Waiting(format!("OLM is installing {offered}")),
            _ => self.csv_verdict(),
        }
    }

    /// What the Subscription's conditions hold against it.
    fn complaint(&self) -> Option<Verdict> {
        let raised = |name| if_true(self.subscription, name);
        let is_arriving = self.installed().is_empty() || self.unreached_pin().is_some();
        let mention = format!("subscription {} ", self.subscription.text("/metadata/name"));
        if let Some(unresolved) = raised("ResolutionFailed")
            && (is_arriving || unresolved.text("/message").contains(&mention))
        {
            // A catalog that is still starting seems to hold nothing.
            let may_pass =
                raised("CatalogSourcesUnhealthy").is_some() || unresolved["reason"] == "ErrorPreventedResolution";
            return Some(if may_pass { Waiting(describe(unresolved)) } else { Failed(describe(unresolved)) });
        }
        if is_arriving && let Some(unpacked) = raised("BundleUnpackFailed") {
            return Some(Failed(describe(unpacked)));
        }
        raised("InstallPlanFailed").map(|failed| Failed(describe(failed)))
    }

    fn csv_verdict(&self) -> Verdict {
        let name = self.installed();
        let Some(csv) = self.csv else { return Waiting(format!("its CSV {name} does not exist")) };
        let why = reason_and_message(csv.at("/status"));
        match csv.text("/status/phase") {
            "Succeeded" => Ready,
            "Failed" => Failed(format!("its CSV {name} has failed: {why}")),
            "" => Waiting(format!("OLM has not seen its CSV {name} yet")),
            phase => Waiting(format!("its CSV {name} is {phase}: {why}")),
        }
    }
}
