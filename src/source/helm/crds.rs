//! A chart's `crds/`. Helm creates them and never touches them again; fitout also upgrades those that are the chart's.
//!
//! They are never deleted. One that fitout finds in the cluster is left alone, unless it comes with an adopted release.

use std::collections::HashMap;

use rayon::prelude::*;
use serde_json::Value;

use super::contents::Contents;
use super::output::{mark, parse};
use super::release::Release;
use super::view::covers;
use crate::model::{Fields, IF_ABSENT, InputError, KEEP, Key, Object, Origin, STAMP};
use crate::source::context::Context;

pub fn read(contents: &Contents, release: &Release) -> Result<Vec<Object>, InputError> {
    let mut text = String::new();
    for (path, bytes) in contents.crds(&release.values) {
        text += &format!("---\n# Source: {path}\n{}\n", String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}'));
    }
    let mut crds = parse(&text, &release.name)?;
    crds.iter_mut().for_each(|crd| mark(crd, KEEP));
    Ok(crds)
}

/// How the chart comes by CRDs that are in the cluster already.
#[derive(Clone, Copy)]
pub enum Claim<'a> {
    /// It adopts a Helm release.
    WhatHelmMade,
    /// It had these before.
    Recorded(&'a [Object]),
}

/// Marks those that are not the chart's to take, and warns of each that will stay different.
pub fn claim(crds: &mut [Object], claim: Claim, context: &Context) -> Vec<String> {
    let claim_one = |crd: &mut Object| {
        let key = crd.key();
        if let Claim::Recorded(before) = claim
            && before.iter().any(|old| old.key() == key && !old.marked(IF_ABSENT))
        {
            return None;
        }
        let receipt = context.ledger.and_then(|ledger| ledger.objects.get(&key));
        let is_ours = receipt.is_some_and(|receipt| receipt.origin == Origin::Created);
        let is_served =
            context.facts.apis.resources.iter().any(|resource| resource.group == crd.manifest.text("/spec/group"));
        let live = if is_served && !is_ours { context.cluster.and_then(|cluster| (cluster.read)(&key)) } else { None };
        if matches!(claim, Claim::WhatHelmMade) && live.as_ref().is_some_and(is_from_a_crds_folder) {
            return None;
        }
        mark(crd, IF_ABSENT);
        let differs = !covers(live?.at("/spec/versions"), crd.manifest.at("/spec/versions")) && crd.marked(IF_ABSENT);
        differs.then(|| {
            format!(
                "{key} is someone else's, and differs from the chart's, so it is left as it is; \
                 to take it over, override its {IF_ABSENT} with \"false\""
            )
        })
    };
    crds.par_iter_mut().filter_map(claim_one).collect()
}

/// Helm leaves no mark on those, unlike on a template's. People then upgrade them with kubectl.
fn is_from_a_crds_folder(live: &Value) -> bool {
    let is_claimed = live.annotation("meta.helm.sh/release-name").is_some()
        || live.annotation("argocd.argoproj.io/tracking-id").is_some()
        || [STAMP, "olm.managed", "kustomize.toolkit.fluxcd.io/name", "addonmanager.kubernetes.io/mode"]
            .iter()
            .any(|label| live.label(label).is_some());
    let managers = live.items("/metadata/managedFields");
    !is_claimed && (managers.is_empty() || managers.iter().any(|entry| entry["manager"] == "helm"))
}

/// Has each chart's `crds/` yield to an ordinary declaration of the same CRD, and else to the first chart by name.
/// Returns, by the index of a chart, a warning for each that yields to a different one.
pub fn settle_shared_crds<'a>(
    ordinary: impl Iterator<Item = (&'a str, &'a Object)>,
    charts: &mut [(&'a str, &mut Vec<Object>)],
) -> Vec<(usize, String)> {
    let declared = ordinary.filter(|(_, object)| object.key().is_crd() && !object.marked(IF_ABSENT));
    let mut holders: HashMap<Key, (&str, Object)> =
        declared.map(|(name, crd)| (crd.key(), (name, crd.clone()))).collect();
    let mut order: Vec<(usize, usize)> =
        charts.iter().enumerate().flat_map(|(chart, (_, crds))| (0..crds.len()).map(move |crd| (chart, crd))).collect();
    order.sort_by_key(|(chart, crd)| (charts[*chart].1[*crd].marked(IF_ABSENT), charts[*chart].0));
    let mut warnings = Vec::new();
    for (chart, index) in order {
        let (name, crds) = &mut charts[chart];
        let crd = &mut crds[index];
        let Some((holder, held)) = holders.get(&crd.key()) else {
            holders.insert(crd.key(), (name, crd.clone()));
            continue;
        };
        if held.manifest["spec"] != crd.manifest["spec"] {
            warnings
                .push((chart, format!("{holder} has {} too, and the two differ; that of {holder} counts", crd.key())));
        }
        mark(crd, IF_ABSENT);
    }
    warnings
}
