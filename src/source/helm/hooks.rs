//! Lays a rendered chart out as tasks, in the order in which Helm would work through it.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{ChartRender, Fields, Hook, HookPhase, Intent, Key, Object, Task, digest};
use crate::source::context::in_namespace;

const EVENTS: &str = "helm.sh/hook";
const WEIGHT: &str = "helm.sh/hook-weight";
const DELETE_POLICY: &str = "helm.sh/hook-delete-policy";

fn lists(object: &Object, annotation: &str, word: &str) -> bool {
    let list = object.manifest.annotation(annotation).unwrap_or_default();
    list.split(',').any(|item| item.trim().eq_ignore_ascii_case(word))
}

pub fn is_hook(object: &Object) -> bool {
    object.manifest.annotation(EVENTS).is_some()
}

fn event(phase: HookPhase, upgrade: bool) -> &'static str {
    match (phase, upgrade) {
        (HookPhase::Pre, false) => "pre-install",
        (HookPhase::Pre, true) => "pre-upgrade",
        (HookPhase::Post, false) => "post-install",
        (HookPhase::Post, true) => "post-upgrade",
    }
}

fn runs_on(object: &Object, upgrade: bool) -> bool {
    [HookPhase::Pre, HookPhase::Post].into_iter().any(|phase| lists(object, EVENTS, event(phase, upgrade)))
}

/// Whether an install or an upgrade ever makes this object: test and rollback hooks never run, and delete hooks only later.
pub fn is_ever_made(object: &Object) -> bool {
    !is_hook(object) || runs_on(object, false) || runs_on(object, true)
}

/// The hooks of an upgrade during an install, and the reverse. They are in no task, but their images
/// will be needed and an override may name them.
pub fn dormant(render: &ChartRender) -> impl Iterator<Item = &Object> {
    render.objects.iter().filter(|object| is_hook(object) && is_ever_made(object) && !runs_on(object, render.upgrade))
}

pub fn runs_on_delete(object: &Object) -> bool {
    lists(object, EVENTS, "pre-delete") || lists(object, EVENTS, "post-delete")
}

/// What is in the cluster once it is installed.
pub fn lasting(render: &ChartRender, namespace: &str) -> Vec<Object> {
    let intents = tasks(render, namespace, "", &[]).into_iter().flat_map(|task| task.intents);
    let objects = intents.filter_map(|intent| intent.as_object().cloned());
    objects.filter(|object| object.hook.as_ref().is_none_or(|hook| !hook.delete_on_success)).collect()
}

/// Its delete hooks, in order.
pub fn on_delete(render: &ChartRender) -> Vec<Object> {
    [hooks_of(render, HookPhase::Pre, "pre-delete"), hooks_of(render, HookPhase::Post, "post-delete")].concat()
}

fn hooks(render: &ChartRender, phase: HookPhase) -> Vec<Object> {
    hooks_of(render, phase, event(phase, render.upgrade))
}

/// The hooks of one event: by weight, then by name, then by kind as Helm printed them.
fn hooks_of(render: &ChartRender, phase: HookPhase, event: &str) -> Vec<Object> {
    // The objects may change while the chart and its values do not. Older records know no revision.
    let inputs = if render.revision == 0 { render.inputs.clone() } else { digest(&(&render.inputs, render.revision)) };
    let mut hooks: Vec<Object> = render.objects.iter().filter(|object| lists(object, EVENTS, event)).cloned().collect();
    hooks.sort_by_cached_key(|object| {
        let weight = object.manifest.annotation(WEIGHT).and_then(|weight| weight.parse::<i64>().ok());
        (weight.unwrap_or(0), object.key().name)
    });
    for object in &mut hooks {
        object.hook = Some(Hook {
            inputs: inputs.clone(),
            delete_on_success: lists(object, DELETE_POLICY, "hook-succeeded"),
            delete_on_failure: lists(object, DELETE_POLICY, "hook-failed"),
            phase,
        });
    }
    hooks
}

/// What the install hooks made and an upgrade to `objects` does not mention. Helm leaves these in the
/// cluster, so they stay in the target exactly as they ran: neither pruned nor run again.
pub fn leftovers(previous: &ChartRender, objects: &[Object]) -> Vec<Object> {
    let mut made = previous.leftovers.clone();
    if !previous.upgrade {
        let ran = [HookPhase::Pre, HookPhase::Post].into_iter().flat_map(|phase| hooks(previous, phase));
        made.extend(ran.filter(|object| !runs_on(object, true)));
    }
    let current: BTreeSet<Key> =
        objects.iter().filter(|object| !is_hook(object) || runs_on(object, true)).map(Object::key).collect();
    made.retain(|object| !current.contains(&object.key()));
    made
}

/// A chain that starts after `needs`. Its last task is called `name`, and the others `name/…`.
///
/// A chart may have one object both as a hook and as an ordinary one, so that its other hooks can use it. Helm makes
/// it, deletes it and makes it again. Here the ordinary one takes the pre-hook's turn, and no policy deletes it.
pub fn tasks(render: &ChartRender, namespace: &str, name: &str, needs: &[String]) -> Vec<Task> {
    let key_of = |object: &Object| in_namespace(object.key(), namespace);
    let ordinary = || render.objects.iter().filter(|object| !is_hook(object));
    let by_key: BTreeMap<Key, &Object> = ordinary().map(|object| (key_of(object), object)).collect();
    let mut early = BTreeSet::new();

    let installed = render.leftovers.iter().filter(|hook| !by_key.contains_key(&key_of(hook)));
    let mut stages =
        vec![("crds".to_owned(), render.crds.clone()), ("installed".to_owned(), installed.cloned().collect())];
    stages.retain(|(_, objects)| !objects.is_empty());
    let stage = |phase, number: usize| format!("{}-{number}", event(phase, render.upgrade));
    for (hook, number) in hooks(render, HookPhase::Pre).into_iter().zip(1..) {
        let key = key_of(&hook);
        match by_key.get(&key) {
            None => stages.push((stage(HookPhase::Pre, number), vec![hook])),
            Some(&object) if early.insert(key) => stages.push((stage(HookPhase::Pre, number), vec![object.clone()])),
            Some(_) => {}
        }
    }
    let rest = ordinary().filter(|object| !early.contains(&key_of(object)));
    stages.push(("objects".to_owned(), rest.cloned().collect()));
    for (hook, number) in hooks(render, HookPhase::Post).into_iter().zip(1..) {
        if !by_key.contains_key(&key_of(&hook)) {
            stages.push((stage(HookPhase::Post, number), vec![hook]));
        }
    }

    let last = stages.len() - 1;
    let mut tasks: Vec<Task> = Vec::new();
    for (index, (stage, objects)) in stages.into_iter().enumerate() {
        tasks.push(Task {
            name: if index == last { name.to_owned() } else { format!("{name}/{stage}") },
            needs: tasks.last().map_or_else(|| needs.to_vec(), |before| vec![before.name.clone()]),
            intents: objects.into_iter().map(Intent::Object).collect(),
        });
    }
    tasks
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn render(inputs: &str, upgrade: bool) -> ChartRender {
        let objects = [
            ("Service", "web", None, ""),
            ("Secret", "seed", Some("pre-install"), "-1"),
            ("PersistentVolumeClaim", "data", Some("pre-install"), "-10"),
            ("Job", "migrate", Some("pre-upgrade, post-install"), "10"),
            ("Job", "check", Some("post-install,post-upgrade"), "9"),
            ("Pod", "probe", Some("test"), ""),
        ];
        let objects = objects.map(|(kind, name, events, weight)| {
            let metadata = json!({"name": name, "annotations": {EVENTS: events, WEIGHT: weight}});
            Object::new(json!({"apiVersion": "v1", "kind": kind, "metadata": metadata}))
        });
        ChartRender { inputs: inputs.into(), upgrade, objects: objects.into(), ..ChartRender::default() }
    }

    /// Each object in order, with the inputs that it is a hook for.
    fn order(render: &ChartRender) -> String {
        let tasks = tasks(render, "ns", "chart", &["first".into()]);
        assert_eq!((tasks[0].needs[0].as_str(), tasks.last().unwrap().name.as_str()), ("first", "chart"));
        assert!(tasks.windows(2).all(|pair| pair[1].needs == [pair[0].name.clone()]));
        let objects = tasks.iter().flat_map(|task| &task.intents).filter_map(Intent::as_object);
        let words = objects.map(|object| object.key().name + object.hook.as_ref().map_or("", |hook| &hook.inputs));
        words.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn an_install_runs_its_hooks_by_weight() {
        assert_eq!(order(&render("@1", false)), "data@1 seed@1 web check@1 migrate@1");
    }

    #[test]
    fn an_object_that_is_also_a_hook_is_written_once_and_in_time_for_the_hooks() {
        let mut render = render("@1", false);
        for (events, namespace) in [("pre-install", "ns"), ("post-install", "")] {
            let metadata =
                json!({"name": "web", "namespace": namespace, "annotations": {EVENTS: events, WEIGHT: "-5"}});
            render.objects.push(Object::new(json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata})));
        }
        assert_eq!(order(&render), "data@1 web seed@1 check@1 migrate@1");
    }

    #[test]
    fn upgrades_keep_what_only_the_install_made() {
        let mut previous = render("@1", false);
        for inputs in ["@2", "@3"] {
            let mut next = render(inputs, true);
            next.leftovers = leftovers(&previous, &next.objects);
            assert_eq!(order(&next), format!("data@1 seed@1 migrate{inputs} web check{inputs}"));
            previous = next;
        }
    }
}
