//! Plans the writes in an order that lets a workload roll when its configuration changes.

use std::collections::HashSet;

use serde_json::Value;

use super::{Action, Layout, Planner, Step};
use crate::kube::{fields, workload};
use crate::model::{Key, Object};

impl Planner<'_> {
    pub(super) fn plan_writes(&mut self, layout: &Layout, steps: &mut [Step]) {
        // Configuration first, since whether a workload changes depends on it.
        let (workloads, others): (Vec<_>, Vec<_>) =
            layout.objects.iter().partition(|placed| workload::rolls(&placed.key));
        let mut reconfigured = HashSet::new();
        for placed in others {
            steps[placed.write] = self.write(placed.component, placed.object, false);
            if self.changes_data(&placed.key, &steps[placed.write]) {
                reconfigured.insert(placed.key.clone());
            }
        }
        let must_roll = |object: &Object| {
            let uses = || {
                workload::configuration(&object.key(), &object.manifest).iter().any(|key| reconfigured.contains(key))
            };
            !reconfigured.is_empty() && workload::rolls(&object.key()) && uses()
        };
        for placed in workloads {
            steps[placed.write] = self.write(placed.component, placed.object, must_roll(placed.object));
        }
        // A workload outside the selection rolls when it is next selected.
        for object in self.inputs.goal.target.objects().filter(|it| must_roll(it) && layout.placed(it).is_none()) {
            self.ledger.objects.entry(object.key()).and_modify(|receipt| receipt.roll += 1);
        }
    }

    fn changes_data(&self, key: &Key, step: &Step) -> bool {
        let Action::Write(write) = &step.action else { return false };
        if !step.writes() || !(key.is_secret() || key.is("", "ConfigMap")) {
            return false;
        }
        let differ = |a: &Value, b: &Value| {
            ["data", "binaryData"]
                .iter()
                .any(|name| a[name] != b[name] && !(fields::is_empty(&a[name]) && fields::is_empty(&b[name])))
        };
        match &write.live {
            Some(live) => differ(live, &write.desired.merged(self.inputs.installation, live)),
            None => {
                let before = self.inputs.record.ledger.objects.get(key).and_then(|receipt| receipt.applied.as_ref());
                before.is_none_or(|applied| differ(&applied.object.manifest, &write.desired.object.manifest))
            }
        }
    }
}
