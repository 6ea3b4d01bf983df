//! `plan --out` and `install --plan`: between the flags, the file and the run.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::failure::Failure;
use super::flags::{Consent, Flags};
use super::plan_file::{Draft, KEY_VARIABLE, Opened, PlanFile};
use crate::inventory::Inventory;
use crate::model::{
    ClusterIdentity, Ending, Event, Fields, Finding, Fingerprints, InputError, Key, SavedFlags, Severity, Summary,
};
use crate::render;
use crate::run::{Approval, Reporter, Session};
use crate::source::Contents;

/// Has the plans of `flags` collected for [`finish`].
pub fn begin(path: &Path, flags: &mut Flags, consent: Consent, reporter: &Reporter) {
    let saved = SavedFlags {
        inventory: flags.inventory.files.iter().map(|file| file.display().to_string()).collect(),
        name: flags.name.clone(),
        record_namespace: flags.record_namespace.clone(),
        context: flags.context.clone(),
        tags: flags.tags.only.clone(),
        skip_tags: flags.tags.skip.clone(),
        adopt: consent.adopt,
        prune: consent.prune,
        delete_data: consent.delete_data,
        no_wait: flags.no_wait,
    };
    let draft = Draft::new(path, saved);
    if draft.key.is_none() {
        warn_unpinned(reporter, &format!("{KEY_VARIABLE} is not set"));
    }
    flags.plan_file = PlanFile::Write(Arc::new(draft));
}

/// Writes the file, unless the plan has failed or would be refused.
pub fn finish(file: &PlanFile, summary: &Summary, reporter: &Reporter) -> Result<(), Failure> {
    if let (PlanFile::Write(draft), Ending::Done | Ending::Differs) = (file, summary.result) {
        let path = draft.write()?.display();
        let fleet = if summary.clusters.is_some() { ", with the same --fleet" } else { "" };
        reporter.note(format!("`fitout install --plan {path}` carries out this plan{fleet}"));
    }
    Ok(())
}

/// Reads a plan, and gives `flags` those that it was made with. Where the inventory and the cluster are found may be
/// said anew, since what is found there is compared.
pub fn open(path: &Path, flags: &mut Flags, consent: Consent, reporter: &Reporter) -> Result<(), Failure> {
    let opened = Opened::read(path)?;
    let saved = opened.plan.flags.clone();
    let contradictions = [
        ("--adopt", consent.adopt && !saved.adopt),
        ("--prune", consent.prune && !saved.prune),
        ("--delete-data", consent.delete_data && !saved.delete_data),
        ("--tags", !flags.tags.only.is_empty() && flags.tags.only != saved.tags),
        ("--skip-tags", !flags.tags.skip.is_empty() && flags.tags.skip != saved.skip_tags),
    ];
    if let Some((flag, _)) = contradictions.iter().find(|(_, contradicts)| *contradicts) {
        let error = InputError::new(format!("{} was not made with this {flag}", path.display()));
        return Err(error.help("leave it out: the plan brings its own flags").into());
    }
    match (&opened.plan.seal, &opened.key) {
        (None, _) => warn_unpinned(reporter, &format!("the plan was made without {KEY_VARIABLE}")),
        (_, None) => warn_unpinned(reporter, &format!("{KEY_VARIABLE} is not set")),
        _ => {}
    }
    if flags.inventory.files.is_empty() {
        flags.inventory.files = saved.inventory.iter().map(PathBuf::from).collect();
    }
    flags.name = flags.name.take().or(saved.name);
    flags.record_namespace = flags.record_namespace.take().or(saved.record_namespace);
    flags.context = flags.context.take().or(saved.context);
    flags.tags.only = saved.tags;
    flags.tags.skip = saved.skip_tags;
    flags.no_wait |= saved.no_wait;
    flags.plan_file = PlanFile::Follow(Arc::new(opened));
    Ok(())
}

fn warn_unpinned(reporter: &Reporter, cause: &str) {
    reporter.emit(Event::Warning { message: format!("secrets' values are not pinned: {cause}") });
}

/// A saved plan's consent stands in place of the command line's.
pub(super) fn consent(flags: &Flags, given: Consent) -> Consent {
    let PlanFile::Follow(opened) = &flags.plan_file else { return given };
    let SavedFlags { adopt, prune, delete_data, .. } = opened.plan.flags;
    Consent { adopt, prune, delete_data }
}

pub(super) fn name_in_fleet(flags: &Flags) -> Option<String> {
    flags.inventory.member.as_ref().map(|member| member.name.clone())
}

pub(super) async fn identity(session: &Session) -> ClusterIdentity {
    let key = Key::namespace("kube-system");
    let namespace = match session.facts.apis.preferred(&key.group, &key.kind) {
        Some(namespaces) => session.client.get(namespaces, &key).await.ok().flatten(),
        None => None,
    };
    ClusterIdentity { server: session.server.to_string(), uid: namespace.map(|namespace| namespace.uid().to_owned()) }
}

/// The part of the saved plan that is for this cluster, if the command follows one.
pub(super) async fn approval(
    flags: &Flags,
    inventory: &Inventory,
    session: &Session,
) -> Result<Option<Approval>, Failure> {
    let PlanFile::Follow(opened) = &flags.plan_file else { return Ok(None) };
    let refused = |message: String| {
        let help = Some("install it where it was made, or make a plan here".into());
        Failure::Refused(Box::new(Finding {
            severity: Severity::Refused,
            component: None,
            object: None,
            message,
            help,
        }))
    };
    let name = name_in_fleet(flags);
    let Some(plan) = opened.plan.clusters.iter().find(|plan| plan.cluster == name) else {
        return Err(refused(match name {
            Some(name) => format!("the saved plan does not cover the cluster {name}"),
            None => "the saved plan is for a fleet, and needs --fleet".into(),
        }));
    };
    if !plan.identity.is_same(&identity(session).await) {
        return Err(refused(format!("the saved plan is for another cluster, which was at {}", plan.identity.server)));
    }
    if plan.installation != session.installation.id {
        let (planned, this) = (&plan.installation, &session.installation.id);
        return Err(refused(format!("the saved plan is for the installation {planned}, and this is {this}")));
    }
    Ok(Some(Approval { plan: plan.clone(), key: opened.key.clone(), fingerprints: fingerprints(flags, inventory)? }))
}

pub(super) fn fingerprints(flags: &Flags, inventory: &Inventory) -> Result<Fingerprints, InputError> {
    Ok(render::outline(inventory, &flags.tags, &Contents::default())?.fingerprints)
}
