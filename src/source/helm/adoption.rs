//! Taking over a release that Helm installed: what it had, what the inventory lacks of that, and having Helm forget it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::output::parse;
use super::release::Release;
use super::starts::{OwnObjects, Starts};
use super::stored::{self, Stored};
use super::{hooks, secret_keys};
use crate::model::{
    Absent, AdoptedRelease, CORE, ChartRender, Fields, InputError, Intent, Key, Lookup, Object, Task, Unrecorded,
};
use crate::policy::data::some_of;
use crate::source::context::{Context, Refusal, in_namespace};

/// What Helm has under a release's name.
pub enum Found {
    Nothing,
    Release(Box<Deployed>),
    /// Helm keeps its releases in Secrets, which this account may not list.
    Forbidden,
}

pub struct Deployed {
    pub objects: Vec<Object>,
    pub values: Value,
    /// The revision that `helm upgrade --install` would make.
    pub next_revision: u64,
    pub record: AdoptedRelease,
}

fn secrets_of(release: &Release, context: &Context) -> Result<Vec<Value>, Refusal> {
    let Some(cluster) = context.cluster else { return Ok(Vec::new()) };
    let all = Lookup::new("v1", Key::new(CORE, "Secret", &release.namespace, ""));
    (cluster.look_up)(&Lookup { selector: format!("{},name={}", stored::OWNER, release.name), ..all })
}

pub fn find(release: &Release, context: &Context) -> Result<Found, InputError> {
    let secrets = match secrets_of(release, context) {
        Ok(secrets) => secrets,
        Err(refusal) if refusal.code == Some(403) => return Ok(Found::Forbidden),
        // The name cannot be a label's value, and Helm will say what is wrong with it.
        Err(refusal) if refusal.code == Some(400) => return Ok(Found::Nothing),
        Err(refusal) => {
            return Err(InputError::new(format!(
                "cannot look for a Helm release `{}`: {}",
                release.name, refusal.message
            )));
        }
    };
    let Some(newest) = stored::newest(secrets.iter()) else { return Ok(Found::Nothing) };
    let Stored { printed, config, .. } = stored::decode(newest)?;
    let is_installed = printed.info.status == "deployed" || printed.version > 1;
    let uids = secrets.iter().map(|secret| (Key::of(secret).name, secret.uid().to_owned()));
    Ok(Found::Release(Box::new(Deployed {
        objects: parse(&printed.documents(), &release.name)?,
        values: config,
        next_revision: if is_installed { printed.version.saturating_add(1) } else { 1 },
        record: AdoptedRelease { secrets: uids.collect(), copy: newest.text("/data/release").to_owned() },
    })))
}

/// The names of those of the release's Secrets that are still there. One of the same name that Helm has made since is
/// not among them.
pub fn remaining(adopted: &AdoptedRelease, release: &Release, context: &Context) -> BTreeSet<String> {
    let live = secrets_of(release, context).unwrap_or_default();
    let same = live.iter().map(|secret| (Key::of(secret).name, secret.uid()));
    same.filter(|(name, uid)| adopted.secrets.get(name).is_some_and(|own| own == uid)).map(|(name, _)| name).collect()
}

/// The task that deletes Helm's Secrets once the task `after` is done. `helm uninstall` would delete the objects.
pub fn forget_release(adopted: &AdoptedRelease, release: &Release, after: &str, context: &Context) -> Task {
    let remaining = remaining(adopted, release, context);
    let absent = |name: &String| {
        let key = Key::new(CORE, "Secret", &release.namespace, name);
        Intent::Absent(Absent { api_version: "v1".into(), key, is_asked: Unrecorded(remaining.contains(name)) })
    };
    let intents = adopted.secrets.keys().map(absent).collect();
    Task { name: format!("{after}/forget-release"), needs: vec![after.to_owned()], intents }
}

/// What the user is told of taking a release over.
#[derive(Default)]
pub struct Adoption {
    pub warnings: Vec<String>,
    pub refusal: Option<String>,
}

impl Deployed {
    /// Makes `render` the release's successor, unless the two have nothing in common.
    pub fn adopt(&self, render: &mut ChartRender, starts: &Starts) -> Adoption {
        let Release { name, namespace, values, .. } = starts.release;
        let mut adoption = Adoption::default();
        let (left, has_common_objects) = self.left_by(&render.objects, namespace);
        if !has_common_objects {
            adoption.warnings.push(format!("Helm has a release `{name}` here, with other objects; it is left alone"));
            return adoption;
        }
        render.adopted = Some(self.record.clone());
        unmark_unrotated(&mut render.objects, self, namespace, starts.view.context);
        if !left.is_empty() {
            let left = Vec::from_iter(left.iter().map(Key::to_string)).join(", ");
            adoption.warnings.push(format!("only the Helm release has these, so they are left in the cluster: {left}"));
        }
        let mut whole = values.clone();
        let forgotten = restore_forgotten(&mut whole, &self.values);
        if forgotten.is_empty() {
            return adoption;
        }
        adoption
            .warnings
            .push(format!("the Helm release has values that the inventory lacks: {}", forgotten.join(", ")));
        // If the chart no longer takes those values, what they made is in the release.
        let with = starts.apart(OwnObjects::Found).output(&whole, render.revision);
        let with = with.as_ref().map_or(&self.objects, |output| &output.objects);
        let changed = self.changed_secrets(&render.objects, with, namespace);
        if !changed.is_empty() {
            let (forgotten, changed) = (some_of(&forgotten), some_of(&changed));
            adoption.refusal = Some(format!("without {forgotten}, adopting the release would change {changed}"));
        }
        adoption
    }

    /// The keys of the objects that it has and `objects` lack, and whether the two have any in common.
    fn left_by(&self, objects: &[Object], namespace: &str) -> (Vec<Key>, bool) {
        let key_of = |object: &Object| in_namespace(object.key(), namespace);
        let rendered: BTreeSet<Key> = objects.iter().map(key_of).collect();
        let ordinary = self.objects.iter().filter(|object| !hooks::is_hook(object));
        let (taken, left): (Vec<_>, Vec<_>) = ordinary.partition(|object| rendered.contains(&key_of(object)));
        (left.iter().map(|object| object.key()).collect(), !taken.is_empty() || left.is_empty())
    }

    /// The keys of Secrets that change for the lack of some values, given a render `without` those and one `with` them.
    fn changed_secrets(&self, without: &[Object], with: &[Object], namespace: &str) -> Vec<String> {
        let keys_of = |objects: &[Object]| {
            let mut keys = BTreeMap::new();
            for secret in objects.iter().filter(|object| hooks::is_ever_made(object)) {
                let key = in_namespace(secret.key(), namespace);
                keys.extend(secret_keys::data(secret).into_iter().map(|(name, value)| ((key.clone(), name), value)));
            }
            keys
        };
        let (had, without, with) = (keys_of(&self.objects), keys_of(without), keys_of(with));
        // A Secret that is no longer rendered is left as it is.
        let written: BTreeSet<&Key> = without.keys().map(|(secret, _)| secret).collect();
        let is_changed = |key: &&(Key, String)| match (had.get(*key), without.get(*key), with.get(*key)) {
            // It is new with this version of the chart, and may well be random.
            (None, Some(_), Some(_)) => false,
            (had, without, with) => written.contains(&key.0) && without != with && without != had,
        };
        let all: BTreeSet<_> = without.keys().chain(with.keys()).collect();
        all.into_iter().filter(is_changed).map(|(secret, name)| format!("{name} of {secret}")).collect()
    }
}

/// With no receipt, the planner takes any generated key that differs in the cluster for a rotated one. One that is still
/// as the release made it is not, and must follow the values: a URL with a password in it, say.
fn unmark_unrotated(objects: &mut [Object], deployed: &Deployed, namespace: &str, context: &Context) {
    for secret in objects.iter_mut().filter(|object| !object.generated.is_empty()) {
        let key = in_namespace(secret.key(), namespace);
        let Some(made) = deployed.objects.iter().find(|object| in_namespace(object.key(), namespace) == key) else {
            continue;
        };
        let (made, wanted) = (secret_keys::data(made), secret_keys::data(secret));
        if made == wanted {
            continue;
        }
        let live = context.live_secret(&key).map(|live| secret_keys::data(&Object::new(live))).unwrap_or_default();
        secret.generated.retain(|name| {
            made.get(name).is_none_or(|made| wanted.get(name) == Some(made) || live.get(name) != Some(made))
        });
    }
}

/// Adds to `given` each value of `had` that it lacks, and returns their paths. A null is a value.
fn restore_forgotten(given: &mut Value, had: &Value) -> Vec<String> {
    let (Value::Object(given), Value::Object(had)) = (given, had) else { return Vec::new() };
    let mut paths = Vec::new();
    for (key, value) in had {
        let is_map = value.as_object().is_some_and(|map| !map.is_empty());
        if is_map {
            let within =
                restore_forgotten(given.entry(key).or_insert_with(|| Value::Object(Default::default())), value);
            paths.extend(within.into_iter().map(|path| format!("{key}.{path}")));
        } else if !given.contains_key(key) {
            given.insert(key.clone(), value.clone());
            paths.push(key.clone());
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_forgotten_only_if_nothing_takes_its_place() {
        let had =
            json!({"auth": {"user": "a", "password": "b"}, "tls": {"key": "c"}, "off": {"on": true}, "list": [1]});
        let mut given = json!({"auth": {"user": "other"}, "off": null, "list": []});
        assert_eq!(restore_forgotten(&mut given, &had), ["auth.password", "tls.key"]);
        assert_eq!(
            given,
            json!({"auth": {"user": "other", "password": "b"}, "tls": {"key": "c"}, "off": null, "list": []})
        );
    }
}
