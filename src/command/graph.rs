//! `fitout graph`: draws a target's steps and edges.

use std::collections::{BTreeMap, BTreeSet};

use super::failure::Failure;
use super::invocation::Invocation;
use crate::model::{Operation, Read};
use crate::plan::{Declarations, Layout, Part, Reason};
use crate::scheduler::StepId;
use crate::secret::mask::Mask;

#[derive(Clone, Copy)]
pub enum Format {
    Text,
    Dot,
    Mermaid,
}

pub async fn run(invocation: &Invocation, format: Format) -> Result<String, Failure> {
    let (rendered, facts) = invocation.render_to_print().await?;
    let target = &rendered.target;
    let layout = Layout::new(target.components.iter(), &Declarations::of(target)?, &facts.apis);
    Ok(draw(&layout, format, &invocation.reporter.mask()))
}

struct Shown<'a> {
    id: StepId,
    label: String,
    /// The steps that it follows directly, with gates seen through.
    after: BTreeSet<StepId>,
    component: &'a str,
}

fn label(part: Part) -> Option<String> {
    Some(match part {
        Part::Gate => return None,
        Part::Write(object) => format!("apply {}", object.key()),
        Part::Ready(object) => format!("ready {}", object.key()),
        Part::Cleanup(object) => format!("delete {}", object.key()),
        Part::Edit(edit) => format!("edit {}", edit.key),
        Part::Wait(wait) => format!("wait {}", wait.key),
        Part::Absent(absent) => format!("delete {}", absent.key),
        Part::Read { read: read @ Read::Nodes(_), .. } => format!("require {read}"),
        Part::Read { read: Read::Objects(lookup), .. } if lookup.until.is_none() => format!("read {lookup}"),
        Part::Read { read, .. } => format!("wait {read}"),
        Part::Operate { task, operation: Operation::Program(_) } => format!("run task {task}"),
        Part::Operate { operation: Operation::JoinGlobalNetwork(namespace), .. } => {
            format!("join {namespace} to the global network")
        }
        Part::Deferred { task, after } => {
            format!("task {task}, {}", Reason::KnownAfter(after.iter().cloned().collect()))
        }
    })
}

/// Labels are masked here: once a format has escaped a secret, it is no longer found.
fn shown<'a>(layout: &Layout<'a>, mask: &Mask) -> Vec<Shown<'a>> {
    let graph = layout.graph();
    // For each node, the steps that it stands for: itself, or for a gate the last ones before it.
    let mut stands_for: Vec<BTreeSet<StepId>> = vec![BTreeSet::new(); graph.len()];
    let mut direct: Vec<BTreeSet<StepId>> = stands_for.clone();
    let mut steps = Vec::new();
    for id in graph.order() {
        let mut after: BTreeSet<StepId> = graph.before(id).flat_map(|first| &stands_for[first]).copied().collect();
        let node = &layout.nodes[id];
        if let Some(label) = label(node.part) {
            stands_for[id] = [id].into();
            direct[id] = after.clone();
            steps.push(Shown { id, label: mask.text(&label), after, component: node.component });
        } else {
            let implied: BTreeSet<StepId> = after.iter().flat_map(|step| &direct[*step]).copied().collect();
            after.retain(|step| !implied.contains(step));
            stands_for[id] = after;
        }
    }
    steps.sort_by_key(|step| step.id);
    steps
}

fn draw(layout: &Layout, format: Format, mask: &Mask) -> String {
    let steps = shown(layout, mask);
    let by_id: BTreeMap<StepId, &Shown> = steps.iter().map(|step| (step.id, step)).collect();
    let mut components: indexmap::IndexMap<&str, Vec<&Shown>> = indexmap::IndexMap::new();
    steps.iter().for_each(|step| components.entry(step.component).or_default().push(step));
    let edges = |arrow: &str| {
        let edges =
            steps.iter().flat_map(|step| step.after.iter().map(|first| format!("  s{first} {arrow} s{}", step.id)));
        edges.collect::<Vec<_>>()
    };
    let mut lines = Vec::new();
    match format {
        Format::Text => {
            for (component, steps) in components {
                lines.push(component.to_owned());
                for step in steps {
                    lines.push(format!("  {}", step.label));
                    lines.extend(step.after.iter().map(|first| match by_id[first] {
                        first if first.component == component => format!("    after {}", first.label),
                        first => format!("    after {} ({})", first.label, first.component),
                    }));
                }
            }
        }
        Format::Dot => {
            let quoted = |text: &str| serde_json::Value::from(text).to_string();
            lines.push("digraph fitout {\n  rankdir=LR\n  node [shape=box]".into());
            for (index, (component, steps)) in components.into_iter().enumerate() {
                lines.push(format!("  subgraph cluster_{index} {{\n    label={}", quoted(component)));
                lines.extend(steps.iter().map(|step| format!("    s{} [label={}]", step.id, quoted(&step.label))));
                lines.push("  }".into());
            }
            lines.extend(edges("->").into_iter().chain(["}".into()]));
        }
        Format::Mermaid => {
            let plain = |c: char| c.is_alphanumeric() || " /.-_=:".contains(c);
            let escaped = |text: &str| {
                text.chars().map(|c| if plain(c) { c.into() } else { format!("#{};", c as u32) }).collect::<String>()
            };
            lines.push("flowchart LR".into());
            for (index, (component, steps)) in components.into_iter().enumerate() {
                lines.push(format!("  subgraph c{index} [\"{}\"]", escaped(component)));
                lines.extend(steps.iter().map(|step| format!("    s{}[\"{}\"]", step.id, escaped(&step.label))));
                lines.push("  end".into());
            }
            lines.extend(edges("-->"));
        }
    }
    lines.join("\n")
}
