//! Finds the secrets among imported values, and puts references in their place.
//!
//! Helm does not say which values are secret, so this goes by their names and their looks, and by where they landed.
//! A secret goes where it came from if that is known; else into a file that sops encrypts, if sops is set up here;
//! else it is read from the Secret that holds it; and else the user is asked to export it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::platform::{Import, VALUES};
use crate::model::InputError;
use crate::source::program;
use crate::yaml;

/// A shorter text is part of too many others.
const TELLING: usize = 8;

/// What is known of one release's values besides their names.
#[derive(Default)]
pub struct Evidence {
    /// Secret texts, each with the reference to where it came from.
    pub origins: BTreeMap<String, Value>,
    /// The values of its live Secrets, each with the reference that reads it.
    pub in_secrets: BTreeMap<String, Value>,
    /// Its other objects, as text. What stands there is no secret for being in a Secret too.
    pub public: String,
}

pub struct Hider {
    /// The file to encrypt to, from the inventory's folder and from here. `None` if sops cannot.
    encrypted: Option<(String, PathBuf)>,
    /// By the name of a key of that file, or of an environment variable.
    hidden: BTreeMap<String, Value>,
}

impl Hider {
    pub fn new(import: &Import) -> Self {
        let name = import.free_path(&format!("{VALUES}/secrets"), ".sops.yaml");
        let path = import.folder().join(&name);
        let works = encrypt(&path, &BTreeMap::from([("PROBE".to_owned(), json!("text"))])).is_some();
        Self { encrypted: works.then_some((name, path)), hidden: BTreeMap::new() }
    }

    /// `up` leads from the file that will hold `values` to the inventory's folder.
    pub fn hide(&mut self, values: &mut Value, component: &str, up: &str, evidence: &Evidence, import: &mut Import) {
        let mut found = Vec::new();
        find(values, component.to_owned(), "", evidence, &mut found);
        for (path, value) in found {
            let text = text_of(value).unwrap_or_default();
            let mut reference = match (evidence.origins.get(&text), &self.encrypted, evidence.in_secrets.get(&text)) {
                (Some(origin), ..) => origin.clone(),
                (None, Some((file, _)), _) => {
                    json!({"$sops": file.clone(), "key": format!("data.{}", self.name_for(&path, value))})
                }
                (None, None, Some(live)) => {
                    import.remark(format!(
                        "{path} is read from the Secret that holds it now. Keep a copy with sops, for another cluster."
                    ));
                    live.clone()
                }
                (None, None, None) => {
                    let name = self.name_for(&path, value);
                    import.remark(format!("{path} looks like a secret, so it is not written: export it as {name}."));
                    json!({"$secret": {"$env": name}})
                }
            };
            if let Some(Value::String(file)) = reference.get_mut("$sops") {
                file.insert_str(0, up);
            }
            *value = reference;
        }
    }

    /// Environments may have different values at one path.
    fn name_for(&mut self, path: &str, value: &Value) -> String {
        let stem = path.to_ascii_uppercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let mut names = (1..).map(|number| if number == 1 { stem.clone() } else { format!("{stem}_{number}") });
        let name = names.find(|name| self.hidden.get(name).is_none_or(|other| other == value)).unwrap_or_default();
        self.hidden.insert(name.clone(), value.clone());
        name
    }

    pub fn finish(self, import: &mut Import) -> Result<(), InputError> {
        let Some((name, path)) = self.encrypted else { return Ok(()) };
        if !self.hidden.is_empty() {
            let text = encrypt(&path, &self.hidden)
                .ok_or_else(|| InputError::new(format!("sops did not encrypt all of {name}")))?;
            import.files.insert(name, text);
        }
        Ok(())
    }
}

/// `None` unless every value comes out encrypted. They are under `data`, which the usual `encrypted_regex` covers.
fn encrypt(path: &Path, values: &BTreeMap<String, Value>) -> Option<String> {
    let mut sops = Command::new("sops");
    sops.args(["--encrypt", "--input-type=json", "--output-type=yaml", "--filename-override"])
        .arg(path)
        .arg("/dev/stdin");
    let output = program::run(&mut sops, &json!({"data": values}).to_string()).ok()??;
    let stored = yaml::parse(&output.stdout).ok()?;
    let is_encrypted = |name: &String| stored["data"][name].as_str().is_some_and(|text| text.starts_with("ENC["));
    (output.succeeded && values.keys().all(is_encrypted)).then_some(output.stdout)
}

pub fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.trim().is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// `label` is what the value is called: its key, or the `name` beside a `value`.
fn find<'a>(
    value: &'a mut Value,
    path: String,
    label: &str,
    evidence: &Evidence,
    found: &mut Vec<(String, &'a mut Value)>,
) {
    match value {
        Value::Object(map) if map.contains_key("$file") => {}
        Value::Object(map) => {
            let name = map.get("name").and_then(Value::as_str).unwrap_or(label).to_owned();
            for (key, item) in map {
                let label = if key == "value" {
                    name.clone()
                } else if is_secret_map(label) {
                    label.to_owned()
                } else {
                    key.clone()
                };
                find(item, format!("{path}.{key}"), &label, evidence, found);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                find(item, format!("{path}.{index}"), label, evidence, found);
            }
        }
        scalar if text_of(scalar).is_some_and(|text| is_secret(&text, label, evidence)) => found.push((path, scalar)),
        _ => {}
    }
}

/// All that is below such a key is secret.
fn is_secret_map(label: &str) -> bool {
    ["stringData", "passwords", "envRenderSecret"].contains(&label)
}

fn is_secret(text: &str, label: &str, evidence: &Evidence) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        let endings = r"pass(word|wd|phrase)?|pwd|secret|token|credentials?|salt|dsn|(api|access|private|encryption|signing|master|licen[cs]e|service|routing|tls|secret[_.-]access)[_.-]?key|webhook_?url|api_url";
        Regex::new(&format!("(?i)({endings})$|^secret_?key$")).expect("the pattern is valid")
    });
    static LOOKS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"PRIVATE KEY-----|://[^\s:/]*:[^\s/@]+@|(?i)(password|passwd|secret|token)\s*[=:]\s*[^\s${]")
            .expect("the pattern is valid")
    });
    let holds_known =
        evidence.origins.keys().any(|known| known == text || (known.len() >= TELLING && text.contains(known)));
    let is_public = evidence.public.contains(text);
    let is_in_secret = |known: &String| known == text || (text.len() >= TELLING && known.contains(text));
    // `existingSecret` and `tlsSecret` name a Secret, and `secretKey` mostly a key of one.
    let names_one = label.starts_with("existing")
        || ["secretName", "name", "key"]
            .iter()
            .any(|field| evidence.public.contains(&format!("\"{field}\":\"{text}\"")));
    let is_switch = matches!(text, "true" | "false");
    holds_known
        || LOOKS.is_match(text)
        || ((NAME.is_match(label) || is_secret_map(label)) && !names_one && !is_switch)
        || (!is_public && !is_switch && evidence.in_secrets.keys().any(is_in_secret))
}

/// Whether a name, such as an environment variable's, is that of a secret.
pub fn is_secret_name(name: &str) -> bool {
    is_secret("text", name, &Evidence::default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_known_by_its_name_its_looks_or_where_it_landed() {
        let mut values = json!({
            "auth": {"adminPassword": "a", "existingSecret": "b", "user": "only-in-a-secret", "host": "in-both-places"},
            "env": [{"name": "API_TOKEN", "value": "c"}, {"name": "MODE", "value": "d"}],
            "ini": "password = e",
            "tls": {"secret": "web-tls", "topologyKey": "zone", "automountToken": true},
            "url": "db://me:f@host",
        });
        let evidence = Evidence {
            in_secrets: ["user=only-in-a-secret", "in-both-places"].map(|text| (text.to_owned(), Value::Null)).into(),
            public: json!({"secretName": "web-tls", "host": "in-both-places"}).to_string(),
            ..Evidence::default()
        };
        let mut found = Vec::new();
        find(&mut values, "c".into(), "", &evidence, &mut found);
        let paths: Vec<String> = found.into_iter().map(|(path, _)| path).collect();
        assert_eq!(paths, ["c.auth.adminPassword", "c.auth.user", "c.env.0.value", "c.ini", "c.url"]);
    }
}
