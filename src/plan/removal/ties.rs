//! Notes in the receipts what a later deletion must know, while the cluster still shows it.

use std::collections::{BTreeSet, HashMap};

use super::leftovers::{Leftover, Leftovers};
use crate::kube::workload;
use crate::model::{CORE, Fields, Key, Ledger, Stakes};
use crate::plan::{Action, Change, Inputs, Step};
use crate::policy::{data, deletion, platform};

/// Notes whose marks each adopted object bears, since the adoption takes some of them off and leaves others.
pub fn note_adoptions(inputs: Inputs, steps: &[Step], ledger: &mut Ledger) {
    for step in steps.iter().filter(|step| step.writes()) {
        let Action::Write(write) = &step.action else { continue };
        let object = &write.desired.object;
        let Some(receipt) = ledger.objects.get_mut(&object.key()) else { continue };
        match (write.change, &write.live) {
            (Change::Adopt, Some(live)) => {
                let mut after = write.desired.merged(inputs.installation, live);
                // The adoption takes over the fields of the installers among them.
                after["metadata"]["managedFields"].take();
                receipt.ties.former_claimant = deletion::claimant(inputs.installation, &[object], &after);
                receipt.ties.of_platform = platform::is_marked(live);
            }
            (Change::Create | Change::Recreate, _) => receipt.ties.former_claimant = None,
            _ => {}
        }
    }
}

/// Notes which claims each leftover Secret may open: those of the leftover workloads that use it, and if it was
/// generated, all of its component's. Once those workloads are gone, nothing else tells.
pub fn note_opened_claims(stakes: &Stakes, leftovers: &mut Leftovers, ledger: &mut Ledger) {
    let mut by_secret: HashMap<Key, BTreeSet<Key>> = HashMap::new();
    let mut by_home: HashMap<(String, String), BTreeSet<Key>> = HashMap::new();
    for (key, leftover) in leftovers.iter() {
        let claims = claims_of(stakes, key, leftover);
        if claims.is_empty() {
            continue;
        }
        for secret in workload::configuration(key, leftover.live).into_iter().filter(Key::is_secret) {
            by_secret.entry(secret).or_default().extend(claims.iter().cloned());
        }
        for claim in claims {
            by_home.entry((leftover.component.clone(), claim.namespace.clone())).or_default().insert(claim);
        }
    }
    for (key, secret) in leftovers.iter_mut().filter(|(key, _)| key.is_secret()) {
        let Some(receipt) = ledger.objects.get_mut(key) else { continue };
        receipt.ties.opens.extend(by_secret.remove(key).unwrap_or_default());
        // An older record names generated keys only as fields that are left to others.
        if !secret.object.generated.is_empty() || !secret.object.ignore.is_empty() {
            let home = (secret.component.clone(), key.namespace.clone());
            receipt.ties.opens.extend(by_home.get(&home).into_iter().flatten().cloned());
        }
        secret.terms.receipt = Some(Box::new(receipt.clone()));
    }
}

/// The claims that an object is, owns, mounts or has had made from its templates.
fn claims_of(stakes: &Stakes, key: &Key, leftover: &Leftover) -> Vec<Key> {
    let live = leftover.live;
    let owned = data::descendants(stakes, [live.uid()]).into_iter().map(|resident| resident.key.clone());
    let mut claims: Vec<Key> = owned.chain(workload::named_objects(key, live)).chain([key.clone()]).collect();
    claims.retain(data::is_claim);
    for template in live.items("/spec/volumeClaimTemplates") {
        let prefix = format!("{}-{}-", template.text("/metadata/name"), key.name);
        let named =
            |ordinal: &str| Key::new(CORE, "PersistentVolumeClaim", &key.namespace, &format!("{prefix}{ordinal}"));
        // A colon sorts after every digit.
        claims.extend(stakes.claims.range(named("0")..named(":")).map(|(claim, _)| claim.clone()));
        if stakes.unlisted.contains_key(&key.namespace) {
            claims.push(named("0"));
        }
    }
    claims
}
