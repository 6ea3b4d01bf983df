//! Orders named things by what they need: components, tasks, and variables' defaults.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};

use crate::model::{InputError, Place};

pub type Needs<'a> = IndexMap<&'a str, &'a [String]>;

/// Every name, each after all that it needs. An unknown need or a cycle is an error at `place_of`
/// the one that has it; `what` says what the names are of.
pub fn sorted<'a>(
    what: &str,
    needs: &Needs<'a>,
    place_of: impl Fn(&str) -> Option<Place>,
) -> Result<Vec<&'a str>, InputError> {
    let mut done = IndexSet::new();
    for (start, own) in needs {
        // The way from `start` to here, with the needs of each that are still to be followed.
        let mut path = IndexMap::from([(*start, own.iter())]);
        while let Some((name, rest)) = path.last_mut().map(|(name, rest)| (*name, rest)) {
            let Some(need) = rest.find(|need| !done.contains(need.as_str())) else {
                done.insert(name);
                path.pop();
                continue;
            };
            let Some((need, next)) = needs.get_key_value(need.as_str()) else {
                let error = InputError::unknown(what, need, needs.keys().filter(|other| **other != name));
                return Err(error.within(format_args!("the needs of `{name}`")).at(place_of(name)));
            };
            if let Some(first) = path.get_index_of(need) {
                let cycle: Vec<&str> = path.keys().skip(first).chain([need]).copied().collect();
                return Err(InputError::new(format!("{what}s need each other in a cycle: {}", cycle.join(" -> ")))
                    .at(place_of(name))
                    .help("remove one of these needs"));
            }
            path.insert(need, next.iter());
        }
    }
    Ok(done.into_iter().collect())
}

/// What `name` needs among those that are `kept`: a need on one that is left out passes to its needs.
pub fn passed_on(name: &str, needs: &Needs<'_>, kept: impl Fn(&str) -> bool) -> Vec<String> {
    let of = |name: &str| needs.get(name).copied().unwrap_or_default().iter().rev();
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    let mut pending: Vec<&String> = of(name).collect();
    while let Some(need) = pending.pop() {
        if !seen.insert(need) {
            continue;
        }
        if kept(need) {
            found.push(need.clone());
        } else {
            pending.extend(of(need));
        }
    }
    found
}
