//! The goals of `uninstall --run-hooks`. Delete hooks are ordinary hooks of a component that has nothing else left.
//!
//! What replaces an object is ready before that object goes. So a goal with only the pre-delete hooks runs them and then
//! removes the rest; one with only the post-delete hooks runs those; and a plain uninstall clears away what remains.
//! Each is recorded like any other, so a run that is killed between them is finished by the next.

use super::compose::Goal;
use crate::model::{Component, HookPhase, Intent, Object, Record, Task};

impl Goal {
    /// The delete hooks of the components that it removes.
    pub fn delete_hooks<'a>(&self, record: &'a Record) -> Vec<(&'a str, &'a Object)> {
        let hooks =
            |component: &'a Component| component.delete_hooks.iter().map(|hook| (component.name.as_str(), hook));
        record.current.components.iter().filter(|component| self.removes(component)).flat_map(hooks).collect()
    }

    fn removes(&self, component: &Component) -> bool {
        self.selected.contains(&component.name) && self.target.component(&component.name).is_none()
    }

    /// An uninstall that leaves of each component its Namespaces and the delete hooks of one phase.
    pub fn with_delete_hooks(mut self, record: &Record, phase: HookPhase) -> Self {
        let revision = record.revisions.last().map_or(0, |newest| newest.revision);
        let leaving = record.current.components.iter().filter(|component| self.removes(component));
        let remnants: Vec<Component> = leaving.map(|component| remnant(component, phase, revision)).collect();
        self.target.components.extend(remnants);
        self.target.components.sort_by(|one, other| one.name.cmp(&other.name));
        self
    }
}

fn remnant(component: &Component, phase: HookPhase, revision: u64) -> Component {
    let is_of = |object: &Object, phase| object.hook.as_ref().is_some_and(|hook| hook.phase == phase);
    // An account may be a hook and an ordinary object too. It is still there for the pre-delete hooks.
    let is_there =
        |hook: &Object| component.objects().any(|object| object.hook.is_none() && object.key() == hook.key());
    let namespaces = component.objects().filter(|object| object.hook.is_none() && object.key().is_namespace());
    let mut tasks = vec![Task {
        name: "namespaces".into(),
        needs: Vec::new(),
        intents: namespaces.cloned().map(Intent::Object).collect(),
    }];
    for (mut object, number) in
        component.delete_hooks.iter().filter(|hook| is_of(hook, phase) && !is_there(hook)).cloned().zip(1..)
    {
        // It may have run before: as another kind of hook, or in an uninstall that failed and was given up.
        object.hook.iter_mut().for_each(|hook| hook.inputs = format!("uninstall of revision {revision}"));
        let needs = Vec::from_iter(tasks.last().map(|before| before.name.clone()));
        tasks.push(Task { name: format!("delete-hook-{number}"), needs, intents: vec![Intent::Object(object)] });
    }
    let still_to_run =
        component.delete_hooks.iter().filter(|hook| phase == HookPhase::Pre && is_of(hook, HookPhase::Post));
    Component {
        name: component.name.clone(),
        tags: component.tags.clone(),
        secrets: component.secrets.clone(),
        timeout: component.timeout,
        delete_hooks: still_to_run.cloned().collect(),
        tasks,
        ..Component::default()
    }
}
