//! Guesses what an unknown field was meant to be: a slip in its name, or in its indentation.

use super::fault::{Hint, Path, Token};
use super::node::{Schema, Type};
use crate::model::nearest;

/// How far below a place a field's home is looked for: from a Deployment's `spec` to its containers.
const DEEPEST: usize = 3;

/// `parent` leads to the map that holds `name`. `schemas` has the root's, and one more for each of its tokens.
pub(super) fn hint(name: &str, parent: &Path, schemas: &[Schema]) -> Hint {
    let known: Vec<String> =
        schemas.last().into_iter().flat_map(|schema| schema.fields()).map(|(name, _)| name.to_owned()).collect();
    Hint { nearest: nearest(name, &known).map(String::from), home: home(name, parent, schemas), known }
}

/// Searches breadth first, from every map on the way to the field at once, and the innermost first.
fn home(name: &str, parent: &Path, schemas: &[Schema]) -> Option<Path> {
    let on_the_way = schemas.iter().enumerate().rev();
    let mut places: Vec<_> = on_the_way.map(|(depth, schema)| (parent.0[..depth].to_vec(), *schema)).collect();
    for _ in 0..=DEEPEST {
        let mut below = Vec::new();
        for (path, schema) in places {
            for (field, child) in schema.fields().filter(|(field, _)| *field != "status") {
                if field == name {
                    return Some(Path(path));
                }
                let mut path = [path.as_slice(), &[Token::Field(field.to_owned())]].concat();
                if child.value_type() == Some(Type::Array) {
                    path.push(Token::Each);
                    below.push((path, child.items()));
                } else {
                    below.push((path, child));
                }
            }
        }
        places = below;
    }
    None
}
