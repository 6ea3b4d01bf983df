//! `-e name=value`, `-e '{"name": "value"}'` and `-e @file`.

use std::path::Path;
use std::sync::Arc;

use super::raw::{Entry, Vars};
use super::vault::Vault;
use super::{document, files};
use crate::model::{InputError, Place};

const FLAG: &str = "-e";

pub fn parse(arguments: &[String], vault: &Vault) -> Result<Vars, InputError> {
    let mut vars = Vars::new();
    for argument in arguments {
        if let Some(path) = argument.strip_prefix('@') {
            vars.extend(files::read_vars(Path::new(path), vault)?);
        } else if argument.starts_with(['{', '[']) {
            vars.extend(
                document::parse(argument, FLAG, false)?.into_iter().map(|(name, entry)| (name, Arc::new(entry))),
            );
        } else {
            let place = Place::file(FLAG);
            for (name, value) in pairs(argument).map_err(|error| error.at(place.clone()))? {
                vars.insert(name.to_owned(), Arc::new(Entry::templated(value.into(), &place)));
            }
        }
    }
    Ok(vars)
}

/// One argument may hold several pairs. Every value is text.
fn pairs(argument: &str) -> Result<Vec<(&str, &str)>, InputError> {
    let mut quote = None;
    let mut braces = 0_usize;
    let words = argument.split(|c: char| {
        match (quote, c) {
            (Some(open), _) if open == c => quote = None,
            (None, '\'' | '"') => quote = Some(c),
            (None, '{') => braces += 1,
            (None, '}') => braces = braces.saturating_sub(1),
            _ => {}
        }
        c.is_whitespace() && quote.is_none() && braces == 0
    });
    let pairs = words.filter(|word| !word.is_empty()).map(|word| {
        let (name, value) = word.split_once('=').filter(|(name, _)| !name.is_empty())?;
        let unquoted = ['\'', '"'].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
        Some((name, unquoted.unwrap_or(value)))
    });
    match pairs.collect() {
        Some(pairs) if quote.is_none() => Ok(pairs),
        _ => Err(InputError::new("expected name=value, a JSON map or @file")
            .help("as in Ansible, a value with spaces needs quotes of its own: -e \"name='a b'\"")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_split_outside_quotes_and_templates() {
        let expected = [("a", "1"), ("b", "0 0 * * *"), ("c", "{{ x | default('y z') }}"), ("d", "k=v"), ("e", "")];
        assert_eq!(pairs("a=1  b='0 0 * * *' c={{ x | default('y z') }} d=k=v e=").unwrap(), expected);
        for bad in ["a=0 0 * * *", "a='open", "=1"] {
            assert!(pairs(bad).is_err(), "{bad}");
        }
    }
}
