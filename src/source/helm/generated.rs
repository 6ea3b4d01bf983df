//! Keeps the passwords, keys and certificates that a chart makes up on every render.
//!
//! A field that differs between two renders of the same inputs is generated, and takes its value from
//! the render before. In a field such as a URL or a configuration file only the generated words are
//! put back, so that the rest still follows the chart's values.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::model::{Key, Object, chart_field_key};

/// Shorter words are shared by two random texts too often to mean anything.
const MEANINGFUL: usize = 4;

#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    /// Fields whose generated values were put back.
    pub kept: Vec<String>,
    /// Fields that were kept whole although the chart has changed something else in them.
    pub frozen: Vec<String>,
    /// By each value that the chart has just made up, the one that is kept in its place.
    renewals: BTreeMap<String, String>,
}

impl Outcome {
    /// Puts the kept values into a text from the same render, such as its notes.
    pub fn renew(&self, text: &str) -> String {
        let telling = self.renewals.iter().filter(|(new, _)| new.len() >= MEANINGFUL);
        telling.fold(text.to_owned(), |text, (new, old)| text.replace(new, old))
    }

    pub fn warnings(&self) -> Vec<String> {
        let advice = "is left as it was, since it mixes a change with generated text: give that text as a value";
        self.frozen.iter().map(|field| format!("{field} {advice}")).collect()
    }
}

/// One generated field. Secret data is decoded.
struct Field {
    object: usize,
    pointer: String,
    new: String,
    again: String,
    old: Option<String>,
    encoded: bool,
}

/// The generated fields that an earlier render of a task had, and a later one dropped.
#[derive(Clone, Copy, Default)]
pub struct Withdrawn<'a> {
    pub task: &'a str,
    /// By [`chart_field_key`].
    pub values: Option<&'a BTreeMap<String, String>>,
}

impl<'a> Withdrawn<'a> {
    fn get(self, object: &Key, pointer: &str) -> Option<&'a str> {
        self.values?.get(&chart_field_key(self.task, object, pointer)).map(String::as_str)
    }
}

/// Gives the generated fields of `objects` their values in `before`, or else in `withdrawn`. `again` is a second render.
pub fn keep(objects: &mut [Object], again: &[Object], before: &[Object], withdrawn: Withdrawn) -> Outcome {
    let fields = generated_fields(objects, again, before, withdrawn);
    let known: BTreeMap<&str, &str> = fields.iter().flat_map(Field::renewals).collect();
    let renewals = known.iter().map(|(new, old)| (new.to_string(), old.to_string())).collect();
    let mut outcome = Outcome { renewals, ..Outcome::default() };
    for field in &fields {
        let object = &mut objects[field.object];
        let (text, frozen) = field.settle(&known);
        let title = format!("{} {}", object.key(), field.pointer);
        if frozen {
            outcome.frozen.push(title);
        } else if text != field.new {
            outcome.kept.push(title);
        }
        if object.key().is_secret()
            && let Some(name) = field.pointer.strip_prefix("/data/").or(field.pointer.strip_prefix("/stringData/"))
        {
            object.generated.insert(name.to_owned());
            // A Secret can be live with no render to tell of it: kept from an uninstall, or rotated by hand.
            if field.old.as_ref().is_none_or(|old| *old == text) {
                object.ignore.push(format!("/data/{name}"));
            }
        }
        if let Some(value) = Arc::make_mut(&mut object.manifest).pointer_mut(&field.pointer) {
            *value = if field.encoded { BASE64_STANDARD.encode(text) } else { text }.into();
        }
    }
    outcome
}

fn generated_fields(objects: &[Object], again: &[Object], before: &[Object], withdrawn: Withdrawn) -> Vec<Field> {
    fn by_key(objects: &[Object]) -> BTreeMap<Key, &Value> {
        objects.iter().map(|object| (object.key(), &*object.manifest)).collect()
    }
    let (again, before) = (by_key(again), by_key(before));
    let mut fields = Vec::new();
    for (index, object) in objects.iter().enumerate() {
        let key = object.key();
        let Some(again) = again.get(&key) else { continue };
        let old = before.get(&key).copied().unwrap_or(&Value::Null);
        differences("", [&object.manifest, again, old], &mut |pointer, new, again, old| {
            let old = old.or_else(|| withdrawn.get(&key, pointer));
            let decode = |text: &str| String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok();
            let encoded = key.is_secret()
                && pointer.starts_with("/data/")
                && [new, again].into_iter().chain(old).all(|text| decode(text).is_some());
            let read = |text: &str| if encoded { decode(text).unwrap_or_default() } else { text.to_owned() };
            let (new, again, old) = (read(new), read(again), old.map(read));
            fields.push(Field { object: index, pointer: pointer.to_owned(), new, again, old, encoded });
        });
    }
    fields
}

fn differences(pointer: &str, [new, again, old]: [&Value; 3], found: &mut impl FnMut(&str, &str, &str, Option<&str>)) {
    match (new, again) {
        _ if new == again => {}
        (Value::String(new), Value::String(again)) => found(pointer, new, again, old.as_str()),
        (Value::Object(fields), _) => {
            for (name, field) in fields {
                let pointer = format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"));
                differences(&pointer, [field, &again[name], &old[name]], found);
            }
        }
        (Value::Array(items), _) => {
            for (index, item) in items.iter().enumerate() {
                differences(&format!("{pointer}/{index}"), [item, &again[index], old_item(item, index, old)], found);
            }
        }
        _ => {}
    }
}

/// Items move between renders, so they are known by name, and an argument by its flag.
fn old_item<'a>(item: &Value, index: usize, old: &'a Value) -> &'a Value {
    fn identity(item: &Value) -> Option<&str> {
        let flag = || Some(item.as_str().filter(|text| text.starts_with('-'))?.split_once('=')?.0);
        item["name"].as_str().or_else(flag)
    }
    match identity(item) {
        Some(name) => {
            old.as_array().into_iter().flatten().find(|other| identity(other) == Some(name)).unwrap_or(&Value::Null)
        }
        None => &old[index],
    }
}

/// Runs of letters and digits, and the runs between them.
fn words(text: &str) -> Vec<&str> {
    let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_alphanumeric() == b.is_ascii_alphanumeric());
    runs.filter_map(|run| str::from_utf8(run).ok()).collect()
}

impl Field {
    /// The distinct generated words, if the field is fixed text with some in it.
    fn generated_words(&self) -> Option<Vec<&str>> {
        let (new, again) = (words(&self.new), words(&self.again));
        let pairs = || new.iter().zip(&again);
        let aligned = new.len() == again.len() && pairs().all(|(a, b)| a.len() == b.len());
        let fixed: usize = pairs().filter(|(a, b)| a == b).map(|(a, _)| a.len()).sum();
        let mut seen = BTreeSet::new();
        let generated = pairs().filter(|(a, b)| a != b && seen.insert(**a)).map(|(a, _)| *a).collect();
        // A UUID's dashes and base64's padding are fixed too, but are no text of the chart's.
        let has_text = pairs().any(|(a, b)| a == b && a.starts_with(char::is_alphabetic));
        (aligned && has_text && fixed >= MEANINGFUL && !self.new.contains("-----BEGIN")).then_some(generated)
    }

    /// Pairs each newly generated value with the one it replaces, where that is beyond doubt.
    fn renewals(&self) -> Vec<(&str, &str)> {
        let Some(old) = &self.old else { return Vec::new() };
        let Some(generated) = self.generated_words() else { return vec![(&self.new, old)] };
        let (new, old) = (words(&self.new), words(old));
        let lengths: BTreeSet<usize> = generated.iter().map(|word| word.len()).collect();
        let mut renewals = Vec::new();
        for length in lengths.into_iter().filter(|length| *length >= 2 * MEANINGFUL) {
            let mut seen: BTreeSet<&str> = new.iter().copied().collect();
            let before: Vec<&str> =
                old.iter().copied().filter(|word| word.len() == length && seen.insert(word)).collect();
            let now: Vec<&str> = generated.iter().copied().filter(|word| word.len() == length).collect();
            if now.len() == before.len() {
                renewals.extend(now.into_iter().zip(before));
            }
        }
        renewals
    }

    /// The text to use, and whether it holds back a change.
    fn settle(&self, known: &BTreeMap<&str, &str>) -> (String, bool) {
        let renewed = |word| known.get(word).copied().unwrap_or(word);
        match (self.generated_words(), &self.old) {
            (Some(generated), old) if old.is_none() || generated.iter().all(|word| known.contains_key(word)) => {
                (words(&self.new).into_iter().map(renewed).collect(), false)
            }
            (_, Some(old)) => (old.clone(), self.fixed_text_differs(old)),
            (_, None) => (renewed(&self.new).to_owned(), false),
        }
    }

    /// Whether both renders agree on something that `old` lacks.
    fn fixed_text_differs(&self, old: &str) -> bool {
        fn parts(text: &str) -> BTreeSet<&str> {
            let long_words = words(text).into_iter().filter(|word| word.len() >= MEANINGFUL);
            text.lines().chain(long_words).collect()
        }
        let old = parts(old);
        parts(&self.new).intersection(&parts(&self.again)).any(|part| !old.contains(part))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secret(data: Value) -> Vec<Object> {
        let encode = |(name, text): (&String, &Value)| (name.clone(), BASE64_STANDARD.encode(text.as_str().unwrap()));
        let data: Value = data.as_object().unwrap().iter().map(encode).collect();
        vec![Object::new(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": data}))]
    }

    /// Renders `now` twice and `before` once, with `$1` and `$2` for random passwords.
    fn upgrade(before: Value, now: Value, alphabet: &str, seed: u64) -> (Object, Outcome, Value) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut password =
            || (0..16).map(|_| rng.choice(alphabet.as_bytes()).map(|byte| *byte as char).unwrap()).collect();
        let passwords: [[String; 2]; 3] = std::array::from_fn(|_| [password(), password()]);
        let render = |data: &Value, [one, two]: &[String; 2]| {
            secret(serde_json::from_str(&data.to_string().replace("$1", one).replace("$2", two)).unwrap())
        };
        let mut objects = render(&now, &passwords[0]);
        let outcome =
            keep(&mut objects, &render(&now, &passwords[1]), &render(&before, &passwords[2]), Withdrawn::default());
        (objects.remove(0), outcome, Value::clone(&render(&now, &passwords[2])[0].manifest))
    }

    const ALPHANUMERIC: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

    #[test]
    fn generated_text_stays_and_the_rest_follows_the_values() {
        for (before, now, ignored) in [
            (json!({"a": "$1", "user": "x"}), json!({"a": "$1", "user": "y"}), vec!["/data/a"]),
            (
                json!({"a": "$1", "url": "db://u:$1@one"}),
                json!({"a": "$1", "url": "db://u:$1@two.example"}),
                vec!["/data/a"],
            ),
            (json!({"ini": "key=$1\nport=1\nsalt=$2"}), json!({"ini": "port=22\nkey=$1\nsalt=$2"}), vec![]),
            (json!({"a": "$1"}), json!({"a": "$1", "b": "$1", "c": "pass=$1"}), vec!["/data/a", "/data/b", "/data/c"]),
        ] {
            for seed in 0..50 {
                let (object, outcome, expected) = upgrade(before.clone(), now.clone(), ALPHANUMERIC, seed);
                assert_eq!(*object.manifest, expected, "{now}");
                assert_eq!(object.ignore, ignored);
                assert!(object.generated.iter().eq(now.as_object().unwrap().keys().filter(|name| *name != "user")));
                assert!(outcome.frozen.is_empty() && !outcome.kept.is_empty());
            }
        }
    }

    #[test]
    fn a_password_with_punctuation_is_never_lost() {
        for seed in 0..2000 {
            let (object, _, expected) = upgrade(json!({"a": "$1"}), json!({"a": "$1"}), "abcdefghijk0123-+/=!", seed);
            assert_eq!(*object.manifest, expected, "seed {seed}");
        }
    }

    #[test]
    fn a_change_that_cannot_be_told_from_generated_text_is_reported() {
        let (before, now) = (json!({"ini": "key=$1\nhost=aaaaaaaaaaaaaaaa"}), json!({"ini": "key=$1\nhost=bb"}));
        let (object, outcome, expected) = upgrade(before, now, ALPHANUMERIC, 1);
        assert_ne!(*object.manifest, expected);
        assert_eq!(outcome.frozen, ["Secret/s /data/ini"]);
    }

    #[test]
    fn a_list_item_is_followed_when_it_moves() {
        let pod = |env: Value| vec![Object::new(json!({"kind": "Pod", "env": env}))];
        let key = |value: &str| json!({"name": "KEY", "value": value});
        let added = json!({"name": "ADDED", "value": "x"});
        let mut objects = pod(json!([added, key("new")]));
        keep(&mut objects, &pod(json!([added, key("again")])), &pod(json!([key("old")])), Withdrawn::default());
        assert_eq!(objects, pod(json!([added, key("old")])));
    }
}
