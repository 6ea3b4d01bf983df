//! The expressions of `until` and `ready-when`, which look at a live `object`, at `objects` or at a `response`.

use std::sync::LazyLock;

use minijinja::{Environment, ErrorKind, UndefinedBehavior};
use serde_json::Value;

use super::jinja;
use crate::model::InputError;

/// A field that a controller has not written yet is no error here.
static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = jinja::environment();
    environment.set_undefined_behavior(UndefinedBehavior::Chainable);
    environment
});

pub fn check(text: &str) -> Result<(), InputError> {
    check_names(text, &["object"])
}

/// Refuses an expression that reads anything but `names`.
pub fn check_names(text: &str, names: &[&str]) -> Result<(), InputError> {
    jinja::check_length(text)?;
    let expression = ENVIRONMENT.compile_expression_owned(text.to_owned()).map_err(|error| {
        jinja::fault(&error)
            .within(format!("`{}`", text.trim()))
            .help("write a bare expression, such as object.status.phase == 'Ready'")
    })?;
    let known =
        |name: &String| names.contains(&name.as_str()) || ENVIRONMENT.globals().any(|(global, _)| global == name);
    if let Some(name) = expression.undeclared_variables(false).into_iter().filter(|name| !known(name)).min() {
        return Err(InputError::unknown("name", &name, names).within(format!("`{}`", text.trim())));
    }
    // The engine looks a filter up only when it comes to it, so a trial finds those that no condition guards.
    match expression.eval(()) {
        Err(error) if matches!(error.kind(), ErrorKind::UnknownFilter | ErrorKind::UnknownTest) => {
            Err(jinja::fault(&error).within(format!("`{}`", text.trim())).help("check its spelling"))
        }
        _ => Ok(()),
    }
}

pub fn is_valid(text: &str) -> bool {
    jinja::check_length(text).is_ok() && ENVIRONMENT.compile_expression_owned(text.to_owned()).is_ok()
}

pub fn reads(text: &str, name: &str) -> bool {
    let expression = ENVIRONMENT.compile_expression_owned(text.to_owned());
    expression.is_ok_and(|compiled| compiled.undeclared_variables(false).contains(name))
}

pub fn holds(text: &str, object: &Value) -> Result<bool, InputError> {
    holds_of(text, "object", object)
}

pub fn holds_of(text: &str, name: &str, subject: &Value) -> Result<bool, InputError> {
    let names = jinja::from_json(&serde_json::json!({name: subject}));
    let expression = ENVIRONMENT.compile_expression_owned(text.to_owned());
    let value = expression.and_then(|compiled| compiled.eval(names));
    value.map(|value| value.is_true()).map_err(|error| jinja::fault(&error))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_missing_field_is_false_and_an_unknown_name_an_error() {
        let text = "object.status.phase == 'Ready'";
        assert_eq!(check(text), Ok(()));
        assert_eq!(holds(text, &json!({})), Ok(false));
        assert_eq!(holds(text, &json!({"status": {"phase": "Ready"}})), Ok(true));
        assert_eq!(check("objet.status").unwrap_err().help.unwrap(), "did you mean `object`?");
        assert!(check("{{ object }} ==").is_err());
        assert!(check("object.metadata.name | lowr == 'a'").unwrap_err().message.contains("filter lowr is unknown"));
        assert!(check("object.metadata.name is mach('a')").unwrap_err().message.contains("test mach is unknown"));
        assert_eq!(check("object.status.replicas + 1 > object.items | length"), Ok(()));
        assert!(check(&["1"; 1_000_000].join("+")).unwrap_err().message.contains("limit"));
    }
}
