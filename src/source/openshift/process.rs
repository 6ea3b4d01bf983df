//! Fills in a Template's parameters as `oc process` would. It is pure but for the random numbers, and is fuzzed.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use ring::rand::SystemRandom;
use serde_json::{Map, Value, json};

use super::generate::generate;
use crate::model::{Fields, InputError};

/// Bounds what a long value in many places can grow to.
const MAX_SUBSTITUTED: usize = 64 << 20;

static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{([a-zA-Z0-9_]+)\}").expect("the pattern is valid"));

#[derive(Debug)]
pub struct Processed {
    pub objects: Vec<Value>,
    /// The generated parameters, new or kept, to be passed as `kept` next time.
    pub generated: BTreeMap<String, String>,
}

pub fn is_template(document: &Value) -> bool {
    document.text("/kind") == "Template" && matches!(document.text("/apiVersion"), "v1" | "template.openshift.io/v1")
}

/// A parameter takes its value from `params`, else from the Template, else from `kept`, else afresh.
pub fn process(
    template: &Value,
    params: &BTreeMap<String, String>,
    kept: &BTreeMap<String, String>,
) -> Result<Processed, InputError> {
    let declared = list(template, "parameters")?;
    let names = || declared.iter().map(|parameter| parameter.text("/name"));
    if let Some(unknown) = params.keys().find(|given| names().all(|name| name != *given)) {
        return Err(InputError::unknown("Template parameter", unknown, names()));
    }

    let mut substitution = Substitution { values: BTreeMap::new(), room: MAX_SUBSTITUTED };
    let mut generated = BTreeMap::new();
    for parameter in declared {
        let name = parameter.text("/name");
        let value = resolve(parameter, params.get(name), kept.get(name), &mut generated)
            .map_err(|error| error.within(format_args!("Template parameter `{name}`")))?;
        substitution.values.insert(name, value);
    }

    let labels = substitution.value(template.at("/labels"))?;
    let objects = list(template, "objects")?;
    substitution.charge(labels.to_string().len().saturating_mul(objects.len()))?;
    let objects = objects.iter().map(|object| instantiate(object, &labels, &mut substitution));
    Ok(Processed { objects: objects.collect::<Result<_, _>>()?, generated })
}

fn list<'a>(template: &'a Value, field: &str) -> Result<&'a [Value], InputError> {
    match &template[field] {
        Value::Null => Ok(&[]),
        Value::Array(items) if items.iter().all(Value::is_object) => Ok(items),
        _ => Err(InputError::new(format!("a Template's `{field}` must be a list of maps"))),
    }
}

fn resolve(
    parameter: &Value,
    given: Option<&String>,
    kept: Option<&String>,
    generated: &mut BTreeMap<String, String>,
) -> Result<String, InputError> {
    let value = match (given, parameter.at("/value"), parameter.text("/generate")) {
        (Some(given), ..) => given.clone(),
        (_, Value::String(default), _) if !default.is_empty() => default.clone(),
        (_, Value::Null | Value::String(_), "") => String::new(),
        (_, Value::Null | Value::String(_), "expression") => {
            let value = kept.cloned().map_or_else(|| generate(parameter.text("/from"), secure_random), Ok)?;
            generated.insert(parameter.text("/name").to_owned(), value.clone());
            value
        }
        (_, Value::Null | Value::String(_), other) => {
            return Err(InputError::unknown("generator", other, ["expression"]));
        }
        _ => return Err(InputError::new("its `value` is not text").help("put the value in quotes")),
    };
    if value.is_empty() && *parameter.at("/required") == true {
        return Err(InputError::new("it is required").help("give it a value under the component's `vars`"));
    }
    Ok(value)
}

fn secure_random() -> Result<u64, InputError> {
    let bytes = ring::rand::generate(&SystemRandom::new());
    let bytes = bytes.map_err(|_| InputError::new("the system gave no random numbers"))?;
    Ok(u64::from_le_bytes(bytes.expose()))
}

fn instantiate(object: &Value, labels: &Value, substitution: &mut Substitution) -> Result<Value, InputError> {
    // A Template's objects go where it is instantiated, unless a parameter says otherwise.
    let fixed_namespace = !REFERENCE.is_match(object.text("/metadata/namespace"));
    let mut object = substitution.value(object)?;
    if fixed_namespace && let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.remove("namespace");
    }
    if labels.as_object().is_some_and(|labels| !labels.is_empty()) {
        json_patch::merge(&mut object, &json!({"metadata": {"labels": labels}}));
    }
    Ok(object)
}

/// Replaces references to declared parameters. Others stay, since scripts use the same syntax.
struct Substitution<'a> {
    values: BTreeMap<&'a str, String>,
    room: usize,
}

impl Substitution<'_> {
    fn value(&mut self, value: &Value) -> Result<Value, InputError> {
        Ok(match value {
            Value::String(text) => {
                let name = text.strip_prefix("${{").and_then(|rest| rest.strip_suffix("}}"));
                if let Some(name) = name
                    && let Some(json) = self.spend(name)?
                {
                    serde_json::from_str(json).unwrap_or_else(|_| json.into())
                } else {
                    self.text(text)?.into()
                }
            }
            Value::Array(items) => items.iter().map(|item| self.value(item)).collect::<Result<_, _>>()?,
            Value::Object(fields) => {
                let fields = fields.iter().map(|(name, field)| Ok((self.text(name)?, self.value(field)?)));
                fields.collect::<Result<Map<_, _>, InputError>>()?.into()
            }
            other => other.clone(),
        })
    }

    fn text(&mut self, text: &str) -> Result<String, InputError> {
        let mut result = String::new();
        let mut copied = 0;
        for found in REFERENCE.captures_iter(text) {
            if let Some(value) = self.spend(&found[1])? {
                result.push_str(&text[copied..found.get_match().start()]);
                result.push_str(value);
                copied = found.get_match().end();
            }
        }
        Ok(result + &text[copied..])
    }

    /// A parameter's value, for one more use.
    fn spend(&mut self, name: &str) -> Result<Option<&str>, InputError> {
        self.charge(self.values.get(name).map_or(0, String::len))?;
        Ok(self.values.get(name).map(String::as_str))
    }

    fn charge(&mut self, bytes: usize) -> Result<(), InputError> {
        self.room = self.room.checked_sub(bytes).ok_or_else(|| {
            let limit = MAX_SUBSTITUTED >> 20;
            InputError::new(format!("the Template's parameters and labels expand past the limit of {limit} MiB"))
        })?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
        pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
    }

    #[test]
    fn a_generated_value_is_made_once_and_yields_to_a_given_one() {
        let template = json!({
            "parameters": [{"name": "KEY", "generate": "expression", "from": "[a-z]{30}"}],
            "objects": [{"key": "${KEY}"}],
        });
        let none = pairs(&[]);
        let first = process(&template, &none, &none).unwrap();
        assert_eq!(first.objects[0]["key"], first.generated["KEY"]);
        assert_ne!(process(&template, &none, &none).unwrap().objects, first.objects);
        assert_eq!(process(&template, &none, &first.generated).unwrap().objects, first.objects);

        let given = process(&template, &pairs(&[("KEY", "mine")]), &first.generated).unwrap();
        assert_eq!((given.objects, given.generated), (vec![json!({"key": "mine"})], none));
    }

    #[test]
    fn faults_name_the_parameter() {
        for (parameter, given, expected) in [
            (json!({"name": "IMAGE"}), &[("IMGAE", "x")][..], "did you mean `IMAGE`?"),
            (json!({"name": "A", "required": true}), &[], "`A`: it is required"),
            (json!({"name": "A", "required": true, "value": "x"}), &[("A", "")], "`A`: it is required"),
            (json!({"name": "A", "value": 80}), &[], "in quotes"),
            (json!({"name": "A", "generate": "dice"}), &[], "unknown generator `dice`"),
            (json!("A"), &[], "list of maps"),
        ] {
            let error = process(&json!({"parameters": [parameter]}), &pairs(given), &pairs(&[])).unwrap_err();
            assert!(format!("{error} {:?}", error.help).contains(expected), "{error:?}");
        }
    }

    #[test]
    fn growth_is_bounded() {
        let template = json!({
            "parameters": [{"name": "A", "value": "x".repeat(1 << 20)}],
            "objects": [{"text": "${A}".repeat(65)}],
        });
        let labelled = json!({"labels": {"a": "x".repeat(1 << 20)}, "objects": vec![json!({}); 65]});
        for template in [template, labelled] {
            assert!(process(&template, &pairs(&[]), &pairs(&[])).unwrap_err().message.contains("64 MiB"));
        }
    }
}
