//! Sets the engine up, and runs a template or an expression.

use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value as Jinja};
use serde_json::Value;

use super::budget::{self, check_length, check_tags};
use super::fault::{Fault, explain, fault};
use super::filters;
use super::value::{text_of, to_json};
use crate::model::InputError;

pub fn environment() -> Environment<'static> {
    let mut env = Environment::new();
    env.set_undefined_behavior(UndefinedBehavior::Strict);
    env.set_auto_escape_callback(|_| AutoEscape::None);

    env.set_recursion_limit(100);
    // Debug information lists the values of variables, and those may be secret.
    env.set_debug(false);
    if let Ok(syntax) = SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build() {
        env.set_syntax(syntax);
    }

    env.set_formatter(|out, _, value| Ok(out.write_str(&text_of(value)?)?));
    budget::impose_on(&mut env);
    filters::add_to(&mut env);
    env
}

/// The value of a bare expression, such as `replicas > 1`.
pub fn evaluate(env: &Environment<'_>, expression: &str, context: impl Into<Jinja>) -> Result<Value, InputError> {
    Ok(try_evaluate(env, expression, &context.into())?)
}

fn try_evaluate(env: &Environment<'_>, expression: &str, context: &Jinja) -> Result<Value, Fault> {
    check_length(expression).map_err(Fault::Other)?;
    let compiled = env.compile_expression_owned(expression.to_owned()).map_err(|error| Fault::Syntax(fault(&error)))?;
    let value = compiled.eval(context).and_then(|value| to_json(&value));
    value.map_err(|error| explain(&error, expression, compiled.undeclared_variables(true), env, context))
}

/// Fills in a string's templates. A whole `"{{ x }}"` keeps the type of x.
pub fn expand(env: &Environment<'_>, text: &str, context: impl Into<Jinja>) -> Result<Value, InputError> {
    Ok(try_expand(env, text, &context.into())?)
}

/// The same as [`expand`], with the cause of a failure.
pub fn try_expand(env: &Environment<'_>, text: &str, context: &Jinja) -> Result<Value, Fault> {
    if !is_template(text) {
        return Ok(text.into());
    }
    check_tags(text).map_err(Fault::Other)?;
    if let Some(expression) = whole_expression(env, text) {
        return try_evaluate(env, expression, context);
    }
    let template = env.template_from_str(text).map_err(|error| Fault::Syntax(fault(&error)))?;
    let rendered = template.render(context).map(Value::String);
    rendered.map_err(|error| explain(&error, text, template.undeclared_variables(true), env, context))
}

pub fn is_template(text: &str) -> bool {
    text.contains("{{") || text.contains("{%")
}

fn whole_expression<'a>(env: &Environment<'_>, text: &'a str) -> Option<&'a str> {
    let inner = text.strip_prefix("{{")?.trim_end_matches('\n').strip_suffix("}}")?;
    let inner = inner.strip_prefix('-').unwrap_or(inner);
    let inner = inner.strip_suffix('-').unwrap_or(inner);
    // `{{ a }}-{{ b }}` has the same ends, but its inside is no expression.
    env.compile_expression_owned(inner.to_owned()).is_ok().then_some(inner)
}
