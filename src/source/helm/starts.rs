//! The starts of Helm for one attempt at a render: what they print, and what they have looked up.
//!
//! A chart that may make something up is started twice, to tell which fields those are. That is known to matter, and the
//! two go side by side, if there is an earlier render to keep values from. Otherwise it matters only for a Secret's keys.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::command::DryRun;
use super::endpoint::Reply;
use super::opened::Opened;
use super::output::parse;
use super::release::Release;
use super::view::{View, fingerprint};
use super::{generated, hooks, secret_keys};
use crate::model::{InputError, Object};
use crate::source::context::in_namespace;

pub struct Starts<'a> {
    pub release: &'a Release,
    pub opened: &'a Opened,
    pub view: &'a View<'a>,
    /// The release's objects, as the record has them.
    pub recorded: &'a [Object],
    pub own_objects: OwnObjects,
    /// The objects whose generated values are kept. Without any, those of the cluster's Secrets are.
    pub before: Option<&'a [Object]>,
    pub withdrawn: generated::Withdrawn<'a>,
    pub asked: Mutex<Asked>,
}

/// What a `lookup` finds of the release's recorded objects.
#[derive(Clone, Copy, PartialEq)]
pub enum OwnObjects {
    Found,
    /// As before its install.
    Hidden,
}

#[derive(Default)]
pub struct Asked {
    /// By path, a fingerprint of the answer.
    pub lookups: BTreeMap<String, String>,
    found_something: bool,
    /// The values of the Secrets that were found.
    pub secrets: BTreeSet<String>,
}

/// What Helm printed, with the generated values put back.
pub struct Output {
    pub objects: Vec<Object>,
    pub notes: String,
    pub generated: generated::Outcome,
}

impl Starts<'_> {
    /// For a render on the side, on whose answers the attempt does not rest.
    pub fn apart(&self, own_objects: OwnObjects) -> Self {
        Self { own_objects, asked: Mutex::default(), ..*self }
    }

    pub fn output(&self, values: &Value, revision: u64) -> Result<Output, InputError> {
        let once = || self.start(values, revision, &|path| self.answer(path));
        let may_generate = self.opened.usage.may_generate;
        let (first, mut second) = rayon::join(once, || (may_generate && self.before.is_some()).then(once));
        let (mut objects, notes) = first?;
        if may_generate && second.is_none() && secret_keys::has_unmarked(&objects) {
            second = Some(once());
        }
        let again = second.transpose()?.map_or_else(|| objects.clone(), |(again, _)| again);
        let live = if self.before.is_none() { self.live_secrets(&objects, &again) } else { Vec::new() };
        let generated = generated::keep(&mut objects, &again, self.before.unwrap_or(&live), self.withdrawn);
        objects.retain(|object| hooks::is_ever_made(object) || hooks::runs_on_delete(object));
        Ok(Output { objects, notes: generated.renew(&notes), generated })
    }

    /// A chart that finds its password by `lookup` prints the same one twice. Only a render that finds nothing tells.
    pub fn mark_looked_up(&self, objects: &mut [Object]) {
        if !self.asked.lock().found_something || !secret_keys::has_unmarked(objects) {
            return;
        }
        let (values, view) = (&self.release.values, self.view);
        // As an install, since many charts refuse an upgrade that cannot find its passwords.
        match self.start(values, 1, &|path| view.discovery(path).unwrap_or_else(|| view.blind_lookup(path))) {
            Ok((blind, _)) => secret_keys::mark_looked_up(objects, &blind, values),
            Err(_) => secret_keys::mark_likely(objects, values),
        }
    }

    fn start(
        &self,
        values: &Value,
        revision: u64,
        answer: &(dyn Fn(&str) -> Reply + Sync),
    ) -> Result<(Vec<Object>, String), InputError> {
        let Release { name, namespace, .. } = self.release;
        let printed = DryRun { chart: &self.opened.chart.path, name, namespace, values, revision }.run(answer)?;
        Ok((parse(&printed.documents(), name)?, printed.info.notes))
    }

    fn answer(&self, path: &str) -> Reply {
        let (view, Release { name, namespace, .. }) = (self.view, self.release);
        if let Some(reply) = view.discovery(path) {
            return reply;
        }
        let is_own = view.subject_among(path, self.recorded, namespace).is_some();
        if is_own && self.own_objects == OwnObjects::Hidden {
            return view.blind_lookup(path);
        }
        let mut reply = view.lookup(path);
        let mut asked = self.asked.lock();
        asked.lookups.insert(path.to_owned(), fingerprint(&reply));
        asked.found_something |= reply != view.blind_lookup(path);
        asked.secrets.extend(secret_keys::texts_in(&reply.body));
        // Charts tell their own objects by the marks that Helm would have put on them.
        if reply.code == 200 && is_own {
            let annotations = json!({"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace});
            let metadata = json!({"labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": annotations});
            json_patch::merge(&mut reply.body, &json!({"metadata": metadata}));
        }
        reply
    }

    /// With no earlier render, the chart's Secrets may still be there: an uninstall kept them, or the record was lost.
    /// Each random one is given as the cluster has it, under the chart's own name for it.
    fn live_secrets(&self, objects: &[Object], again: &[Object]) -> Vec<Object> {
        let mut found = Vec::new();
        for secret in objects.iter().filter(|object| object.key().is_secret() && !again.contains(object)) {
            if let Some(mut live) = self.view.context.live_secret(&in_namespace(secret.key(), &self.release.namespace))
            {
                live["metadata"] = secret.manifest["metadata"].clone();
                found.push(Object::new(live));
            }
        }
        found
    }
}
