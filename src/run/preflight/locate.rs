//! Finds the line on which a field of an object is written.
//!
//! An object keeps only the place of its document, since a line for every field would double the memory that a run
//! takes. So its file is read again, which happens only when there is a fault to report.

use std::collections::HashMap;

use crate::kube::schema::{Path, Token};
use crate::model::{Key, Object, Place};
use crate::yaml::{self, Node, Reader};

#[derive(Default)]
pub struct Locator {
    files: HashMap<String, File>,
}

enum File {
    /// By the line on which each starts.
    Documents(HashMap<usize, Node>),
    /// A template, which is not YAML until it is rendered.
    Lines(Vec<String>),
}

impl Locator {
    /// The place of as much of `path` as the file has. What a chart or kustomize printed has no line.
    pub fn place(&mut self, object: &Object, path: &Path) -> Option<Place> {
        let place = object.place.clone()?;
        let Some(start) = place.line else { return Some(place) };
        let file = self.files.entry(place.file.clone()).or_insert_with(|| File::of(&read(&place.file)));
        Some(Place::line(&place.file, file.line(start, &object.key(), path)))
    }
}

/// Empty for a built-in component's file, and for a pipe, which cannot be read twice.
fn read(name: &str) -> String {
    let path = std::path::Path::new(name);
    if path.is_file() { yaml::read(path).unwrap_or_default() } else { String::new() }
}

impl File {
    fn of(text: &str) -> Self {
        let (mut reader, mut documents) = (Reader::new(text, ""), HashMap::new());
        loop {
            match reader.document() {
                Ok(Some(document)) => documents.insert(document.line, document),
                Ok(None) => return Self::Documents(documents),
                Err(_) => return Self::Lines(text.lines().map(String::from).collect()),
            };
        }
    }

    fn line(&self, start: usize, key: &Key, path: &Path) -> usize {
        match self {
            Self::Documents(documents) => match documents.get(&start) {
                Some(document) => line_in(object_in(document, key, path), &path.0),
                None => start,
            },
            Self::Lines(lines) => search(lines, start, path),
        }
    }
}

/// The document itself, or the object among the items of a List or a Template. A parameter may stand for its name.
fn object_in<'a>(document: &'a Node, key: &Key, path: &Path) -> &'a Node {
    let is_kind = |node: &&Node| node.get("kind").and_then(Node::text) == Some(&key.kind);
    if is_kind(&document) {
        return document;
    }
    let lists = ["items", "objects"].into_iter().filter_map(|name| document.get(name));
    let candidates = lists.chain([document]).flat_map(Node::items).filter(is_kind);
    let likeness = |node: &&Node| {
        let name = node.get("metadata").and_then(|metadata| metadata.get("name")?.text());
        (name == Some(&key.name), follow(node, &path.0).count())
    };
    candidates.rev().max_by_key(likeness).unwrap_or(document)
}

/// The nodes along a path, as far as it leads.
fn follow<'a>(root: &'a Node, path: &[Token]) -> impl Iterator<Item = &'a Node> {
    path.iter().scan(root, |node, token| {
        *node = match token {
            Token::Field(name) => node.get(name)?,
            Token::Index(index) => node.items().get(*index)?,
            Token::Each => return None,
        };
        Some(*node)
    })
}

fn line_in(root: &Node, path: &[Token]) -> usize {
    follow(root, path).last().unwrap_or(root).line
}

/// Looks for each name of the path in turn, as a key that is indented further than the one before.
fn search(lines: &[String], start: usize, path: &Path) -> usize {
    let (mut found, mut least_indent) = (start, 0);
    for token in &path.0 {
        let Token::Field(name) = token else { continue };
        let rest = lines.iter().zip(1..).skip(found.saturating_sub(1));
        let mut within = rest.take_while(|(line, number)| *number == start || !line.starts_with("---"));
        let next = within.find_map(|(line, number)| {
            let key = line.trim_start_matches([' ', '-']);
            let indent = line.len() - key.len();
            let fits = if least_indent == 0 { indent == 0 } else { indent >= least_indent };
            (fits && key.strip_prefix(name.as_str())?.starts_with(':')).then_some((number, indent))
        });
        let Some((number, indent)) = next else { break };
        found = number;
        least_indent = indent + 1;
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_found_in_each_form_of_file() {
        let path = Path(vec![Token::Field("spec".into()), Token::Field("ports".into()), Token::Index(1)]);
        let path = Path([path.0, vec![Token::Field("prot".into())]].concat());
        let cases = [
            ("kind: Other\n---\nkind: Service\nspec:\n  ports:\n  - {}\n  - port: 1\n    prot: a\n", 3, 8),
            ("kind: Service\nspec:\n  type: a\n", 1, 2),
            ("kind: List\nitems:\n- {kind: Service, spec: {}}\n- {kind: Service, metadata: {name: a}, spec: {}}", 1, 4),
            ("kind: Template\nobjects:\n- {kind: Service}\n- kind: Service\n  spec:\n    ports: [{}, {prot: a}]", 1, 6),
            ("{% if a %}\nkind: Service\nprot: a\nspec:\n  ports:\n  - prot: {{ a }}\n{% endif %}\n", 2, 6),
            ("", 7, 7),
        ];
        for (text, start, expected) in cases {
            assert_eq!(File::of(text).line(start, &Key::new("", "Service", "n", "a"), &path), expected, "{text}");
        }
    }
}
