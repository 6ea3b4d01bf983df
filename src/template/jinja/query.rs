//! `json_query`: JMESPath.

use std::sync::LazyLock;

use jmespath::ast::Ast;
use minijinja::{Error, Value as Jinja};
use regex::{Captures, Regex};
use serde_json::Value;

use super::budget::check_size;
use super::value::{from_json, invalid, to_json};

/// The parser recurses with no limit of its own.
const MAX_LENGTH: usize = 1000;
/// `[@, @]` doubles its input, and a chain of them would take all the memory there is.
const MAX_GROWTH: usize = 1000;

pub fn json_query(data: &Jinja, query: &str) -> Result<Jinja, Error> {
    if query.len() > MAX_LENGTH {
        return Err(invalid(format!("`json_query`: the query is longer than the limit of {MAX_LENGTH} bytes")));
    }
    check_size(std::slice::from_ref(data))?;
    let fault = |error: jmespath::JmespathError| {
        invalid(format!("`json_query`, at character {} of the query: {}", error.offset + 1, error.reason))
    };
    let expression = jmespath::compile(&quote_bare_literals(query)).map_err(fault)?;
    if growth(expression.as_ast()) > MAX_GROWTH {
        return Err(invalid(format!("`json_query`: the query copies its input past the limit of {MAX_GROWTH} times")));
    }
    let found = expression.search(to_json(data)?).map_err(fault)?;
    serde_json::to_value(&*found).map(|found| from_json(&found)).map_err(|error| invalid(error.to_string()))
}

/// Python's JMESPath reads `` `web` `` as the text "web", and roles rely on it. The standard wants `` `"web"` ``.
fn quote_bare_literals(query: &str) -> String {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`((?:[^`\\]|\\.)*)`"#).expect("the pattern is valid")
    });
    let quote = |found: &Captures| match found.get(1).map(|literal| literal.as_str()) {
        Some(literal) if serde_json::from_str::<Value>(&literal.replace("\\`", "`")).is_err() => {
            format!("`\"{}\"`", literal.trim_start())
        }
        _ => found[0].to_owned(),
    };
    QUOTED.replace_all(query, quote).into_owned()
}

/// The most copies of its input that a query can make.
fn growth(query: &Ast) -> usize {
    match query {
        Ast::Subexpr { lhs, rhs, .. } | Ast::Projection { lhs, rhs, .. } => growth(lhs).saturating_mul(growth(rhs)),
        Ast::And { lhs, rhs, .. }
        | Ast::Or { lhs, rhs, .. }
        | Ast::Comparison { lhs, rhs, .. }
        | Ast::Condition { predicate: lhs, then: rhs, .. } => growth(lhs).max(growth(rhs)),
        Ast::MultiList { elements, .. } => elements.iter().map(growth).fold(0, usize::saturating_add),
        Ast::MultiHash { elements, .. } => {
            elements.iter().map(|entry| growth(&entry.value)).fold(0, usize::saturating_add)
        }
        // `map` feeds one argument to another, and `to_string` can double a text with its escapes.
        Ast::Function { args, .. } => args.iter().map(growth).fold(2, usize::saturating_mul),
        Ast::Expref { ast: node, .. }
        | Ast::Flatten { node, .. }
        | Ast::Not { node, .. }
        | Ast::ObjectValues { node, .. } => growth(node),
        Ast::Identity { .. } | Ast::Field { .. } | Ast::Index { .. } | Ast::Literal { .. } | Ast::Slice { .. } => 1,
    }
}
