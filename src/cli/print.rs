//! `render`, `images` and `graph`: the commands that only print the target.

use std::sync::Arc;

use super::args::GraphFormat;
use super::failure::Failure;
use super::graph;
use super::invocation::Invocation;
use crate::component::Rendered;
use crate::kube::known_apis;
use crate::model::{Edit, Facts};
use crate::plan::{Declarations, Layout};
use crate::policy::edit;
use crate::yaml;

/// With a platform given, no cluster is asked.
async fn rendered(invocation: &Invocation) -> Result<(Rendered, Arc<Facts>), Failure> {
    let (inventory, shared) = (invocation.inventory().await?, &invocation.shared);
    let names_cluster = shared.sandbox.is_some() || shared.kubeconfig.is_some() || shared.context.is_some();
    if let Some(platform) = shared.platform.or(inventory.settings.platform.filter(|_| !names_cluster)) {
        let version = shared.kube_version.unwrap_or(known_apis::default_version(platform));
        let facts = Arc::new(Facts {
            platform,
            version,
            multitenant: false,
            sandbox: false,
            apis: known_apis::assume(platform, version),
        });
        return Ok((invocation.render(invocation.select(&inventory).await?, &facts, None).await?, facts));
    }
    let opened = invocation.select_and_open(&inventory).await;
    let (selection, session, stored) = opened.map_err(|failure| match failure.lacks_cluster {
        true => Failure { help: Some("with --platform, this command needs no cluster".into()), ..failure },
        false => failure,
    })?;
    Ok((invocation.render(selection, &session.facts, Some(&stored.record)).await?, session.facts))
}

pub async fn manifests(invocation: &Invocation, show_secrets: bool) -> Result<String, Failure> {
    let (Rendered { target, .. }, facts) = rendered(invocation).await?;
    let layout = Layout::new(target.components.iter(), &Declarations::of(&target)?, &facts.apis);
    let mask = invocation.reporter.mask();
    let print = |manifest: &serde_json::Value| {
        if show_secrets { yaml::to_string(manifest) } else { yaml::to_string(&mask.object(manifest)) }
    };
    let mut text = String::new();
    for placed in &layout.objects {
        text += &format!("---\n# {}\n{}", placed.component, print(&placed.object.manifest));
    }
    // An edit is no manifest, and applied as one it would overwrite what others wrote, so it is a comment.
    for (component, edit) in edit::declared(&target) {
        let Edit { key, document, values, .. } = edit;
        let mut values = values.clone();
        let within = document.as_ref().map(|name| format!("the key {name} of ")).unwrap_or_default();
        if key.is_secret() {
            json_patch::merge(&mut values, &serde_json::json!({"apiVersion": "v1", "kind": "Secret"}));
        }
        let place = if show_secrets { format!("{within}{key}") } else { mask.text(&format!("{within}{key}")) };
        let comment = format!("{component} merges this into {place}:\n{}", print(&values));
        text.extend(comment.lines().map(|line| format!("# {line}\n")));
    }
    Ok(text)
}

pub async fn images(invocation: &Invocation) -> Result<String, Failure> {
    let (rendered, _) = rendered(invocation).await?;
    Ok(rendered.images.iter().map(|image| invocation.reporter.mask().text(image) + "\n").collect())
}

pub async fn graph(invocation: &Invocation, format: GraphFormat) -> Result<String, Failure> {
    let (Rendered { target, .. }, facts) = rendered(invocation).await?;
    let layout = Layout::new(target.components.iter(), &Declarations::of(&target)?, &facts.apis);
    Ok(graph::draw(&layout, format, &invocation.reporter.mask()))
}
