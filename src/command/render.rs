//! `fitout render`: the target's manifests, in the order of their steps.

use super::failure::Failure;
use super::invocation::Invocation;
use crate::model::Edit;
use crate::plan::{Declarations, Layout, Reason};
use crate::policy::edit;
use crate::render::Rendered;
use crate::yaml;

pub async fn run(invocation: &Invocation, show_secrets: bool) -> Result<String, Failure> {
    let (Rendered { target, .. }, facts) = invocation.render_to_print().await?;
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
        if edit.json_patch.is_some() {
            edit::sketch(edit, &mut values);
        }
        let verb = if edit.json_patch.is_some() { "applies this to" } else { "merges this into" };
        let within = document.as_ref().map(|name| format!("the key {name} of ")).unwrap_or_default();
        if key.is_secret() {
            json_patch::merge(&mut values, &serde_json::json!({"apiVersion": "v1", "kind": "Secret"}));
        }
        let place = if show_secrets { format!("{within}{key}") } else { mask.text(&format!("{within}{key}")) };
        let comment = format!("{component} {verb} {place}:\n{}", print(&values));
        text.extend(comment.lines().map(|line| format!("# {line}\n")));
    }
    for component in &target.components {
        for (task, after) in &component.unknown.deferred {
            let reason = Reason::KnownAfter(after.iter().cloned().collect());
            let comment = mask.text(&format!("{}: task {task} is left out: it is {reason}", component.name));
            text.extend(comment.lines().map(|line| format!("# {line}\n")));
        }
    }
    Ok(text)
}
