//! The expressions of `until` and `ready-when`, which look at a live `object`.

use std::sync::LazyLock;

use minijinja::{Environment, UndefinedBehavior, context};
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
    jinja::check_length(text)?;
    let expression = ENVIRONMENT.compile_expression_owned(text.to_owned()).map_err(|error| {
        jinja::fault(&error)
            .within(format!("`{}`", text.trim()))
            .help("write a bare expression, such as object.status.phase == 'Ready'")
    })?;
    let known = |name: &String| name == "object" || ENVIRONMENT.globals().any(|(global, _)| global == name);
    match expression.undeclared_variables(false).into_iter().filter(|name| !known(name)).min() {
        Some(name) => Err(InputError::unknown("name", &name, ["object"]).within(format!("`{}`", text.trim()))),
        None => Ok(()),
    }
}

pub fn holds(text: &str, object: &Value) -> Result<bool, InputError> {
    let expression = ENVIRONMENT.compile_expression_owned(text.to_owned());
    let value = expression.and_then(|compiled| compiled.eval(context! { object => jinja::from_json(object) }));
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
        assert!(check(&["1"; 1_000_000].join("+")).unwrap_err().message.contains("limit"));
    }
}
