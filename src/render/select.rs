//! Which components `--tags` and `--skip-tags` choose.

use std::collections::BTreeSet;

use crate::model::InputError;

#[derive(Clone, Debug, Default)]
pub struct Tags {
    pub only: Vec<String>,
    pub skip: Vec<String>,
}

pub struct Candidate<'a> {
    pub name: &'a str,
    pub tags: &'a [String],
    pub needs: &'a [String],
    pub enabled: bool,
}

impl Candidate<'_> {
    fn all_tags(&self) -> impl Iterator<Item = &str> {
        self.tags.iter().map(String::as_str).chain([self.name])
    }

    fn has_any(&self, tags: &[String]) -> bool {
        self.all_tags().any(|own| tags.iter().any(|tag| tag == own))
    }
}

/// The chosen names, and notes on each choice that the user did not make outright.
pub fn select<'a>(candidates: &[Candidate<'a>], tags: &Tags) -> Result<(BTreeSet<&'a str>, Vec<String>), InputError> {
    let known: BTreeSet<&str> = candidates.iter().flat_map(Candidate::all_tags).collect();
    if let Some(tag) = tags.only.iter().chain(&tags.skip).find(|tag| !known.contains(tag.as_str())) {
        return Err(InputError::unknown("tag", tag, known));
    }
    let mut notes = Vec::new();
    let mut chosen: Vec<&Candidate> = Vec::new();
    for candidate in candidates.iter().filter(|it| !it.has_any(&tags.skip)) {
        match (candidate.has_any(&tags.only), candidate.enabled) {
            (true, false) => notes.push(format!("{} is left out: it is not enabled", candidate.name)),
            (asked, enabled) if enabled && (asked || tags.only.is_empty()) => chosen.push(candidate),
            _ => {}
        }
    }
    let mut names: BTreeSet<&str> = chosen.iter().map(|it| it.name).collect();
    let mut next = 0;
    while let Some(&Candidate { name, needs, .. }) = chosen.get(next).copied() {
        next += 1;
        for need in needs.iter().filter_map(|need| candidates.iter().find(|it| it.name == need)) {
            if !need.enabled {
                notes.push(format!("{name} needs {}, which is not enabled and is not waited for", need.name));
            } else if need.has_any(&tags.skip) {
                notes.push(format!("{name} needs {}, which is skipped and is not waited for", need.name));
            } else if names.insert(need.name) {
                notes.push(format!("{} is included because {name} needs it", need.name));
                chosen.push(need);
            }
        }
    }
    Ok((names, notes))
}
