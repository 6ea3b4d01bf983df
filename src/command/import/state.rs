//! Reads a helmfile's state. A plain file is read as it is; one with templates or several parts is built by `helmfile`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use regex::Regex;

use crate::model::{InputError, Place};
use crate::source::program;
use crate::yaml::{self, Dialect, Node, Reader};

/// One helmfile, for one environment.
pub struct State {
    pub root: Node,
    /// What its paths are relative to.
    pub folder: PathBuf,
    /// The same with each release's files of values read and templated, if any needs that.
    pub embedded: Option<Node>,
}

fn matches(pattern: &str, text: &str) -> bool {
    Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(text))
}

pub fn is_helmfile(path: &Path) -> bool {
    let is_named = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("helmfile"));
    is_named || yaml::read(path).is_ok_and(|text| matches(r"(?m)^\u{feff}?(releases|helmfiles|bases):", &text))
}

/// Whether only `helmfile` can tell what this item of `values` holds.
pub fn needs_helmfile(item: &Node) -> bool {
    item.text().is_some_and(|path| path.ends_with(".gotmpl") || path.contains(['*', '?', '{']) || path.contains("://"))
}

/// The file, or those of a folder such as `helmfile.d`, and the `bases` that they name outright.
fn texts(path: &Path) -> Result<Vec<String>, InputError> {
    if path.is_dir() {
        let files: BTreeSet<PathBuf> =
            path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        let texts: Result<Vec<_>, _> = files.iter().filter(|file| file.is_file()).map(|file| texts(file)).collect();
        return Ok(texts?.concat());
    }
    let text = yaml::read(path)?;
    let bases = children(&text, "bases")
        .into_iter()
        .map(|item| path.with_file_name(item.trim_start_matches("- ").trim_matches(['"', '\''])));
    let bases: Vec<String> = bases.filter_map(|base| yaml::read(&base).ok()).collect();
    Ok([vec![text], bases].concat())
}

/// The outermost lines below a key at the top. A templated file is no YAML until an environment is chosen.
fn children<'a>(text: &'a str, key: &str) -> Vec<&'a str> {
    let mut found = Vec::new();
    let (mut is_within, mut depth) = (false, None);
    for line in text.trim_start_matches('\u{feff}').lines() {
        let content = line.trim();
        if content.is_empty() || content.starts_with('#') || content.starts_with("{{") {
            continue;
        }
        let indent = line.len() - line.trim_start().len();
        if indent == 0 && !content.starts_with("- ") {
            (is_within, depth) = (content.strip_prefix(key).is_some_and(|rest| rest.starts_with(':')), None);
        } else if is_within && indent == *depth.get_or_insert(indent) {
            found.push(content);
        }
    }
    found
}

pub fn environments(path: &Path) -> Result<Vec<String>, InputError> {
    let mut names = Vec::new();
    for text in texts(path)? {
        let lines = children(&text, "environments").into_iter().filter_map(|line| line.split_once(':'));
        names.extend(lines.map(|(name, _)| name.trim_matches(['"', '\'']).to_owned()));
        // In flow style, it is on one line.
        let inline =
            text.lines().find(|line| line.starts_with("environments:")).and_then(|line| Node::parse(line, "").ok());
        names.extend(
            inline
                .iter()
                .flat_map(|root| root.get("environments"))
                .flat_map(Node::entries)
                .map(|(name, _)| name.clone()),
        );
    }
    let mut seen = BTreeSet::new();
    names.retain(|name| !name.starts_with(['<', '-']) && seen.insert(name.clone()));
    Ok(names)
}

/// The environment variables that a template reads.
pub fn variables_in(text: &str) -> impl Iterator<Item = &str> {
    static READ: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\b(?:requiredEnv|env)\s+"(\w+)""#).expect("the pattern is valid"));
    READ.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()))
}

pub fn read(path: &Path, environment: Option<&str>) -> Result<Vec<State>, InputError> {
    if path.is_file() {
        let text = yaml::read(path)?;
        if !matches(r"\{\{|\.gotmpl|(?m)^\u{feff}?(bases|helmfiles|templates):|\b(condition|\w+Template):", &text) {
            let documents = documents(&text, &path.display().to_string())?;
            let entries = documents.iter().flat_map(Node::entries).rev().cloned().collect();
            let root = Node::of(&Place::file(path.display()), Default::default()).with(yaml::Content::Map(entries));
            if !releases(&root).any(has_templated_values) {
                return Ok(vec![State { root, folder: path.parent().unwrap_or(path).to_owned(), embedded: None }]);
            }
        }
    }
    let built = build(path, environment, &[])?;
    let mut embedded = Vec::new();
    if built.iter().any(|(_, root)| releases(root).any(has_templated_values)) {
        embedded = build(path, environment, &["--embed-values"])?;
    }
    let mut embedded = embedded.into_iter().map(|(_, root)| root);
    Ok(built.into_iter().map(|(folder, root)| State { root, folder, embedded: embedded.next() }).collect())
}

pub fn releases(root: &Node) -> impl Iterator<Item = &Node> {
    root.get("releases").into_iter().flat_map(Node::items)
}

pub fn has_templated_values(release: &Node) -> bool {
    release.get("values").is_some_and(|values| values.items().iter().any(needs_helmfile))
}

fn documents(text: &str, file: &str) -> Result<Vec<Node>, InputError> {
    let (mut reader, mut documents) = (Reader::new(text, file).dialect(Dialect::Helm), Vec::new());
    while let Some(document) = reader.document()? {
        documents.push(document);
    }
    Ok(documents)
}

/// Each state with its folder. What it prints may hold secrets, so it comes through a pipe.
fn build(path: &Path, environment: Option<&str>, options: &[&str]) -> Result<Vec<(PathBuf, Node)>, InputError> {
    let mut command = Command::new("helmfile");
    command.arg("--quiet").arg("--file").arg(path).args(environment.map(|name| format!("--environment={name}")));
    let output = program::run(command.arg("build").args(options), "")?.ok_or_else(|| {
        InputError::new("it has templates or several parts, and `helmfile` is not on PATH to put it together")
            .help("install helmfile, or conda-forge's package of that name")
    });
    let output = output.map_err(|error| error.at(Place::file(path.display())))?;
    if !output.succeeded {
        let of = environment.map(|name| format!(" for the environment {name}")).unwrap_or_default();
        // Its errors go on to quote the rendered file.
        let cause = output.stderr.trim().lines().next().unwrap_or_default();
        return Err(InputError::new(format!("`helmfile build` failed{of}: {cause}")).at(Place::file(path.display())));
    }
    let sources = output.stdout.lines().filter_map(|line| Path::new(line.strip_prefix("#  Source: ")?).parent());
    let states = documents(&output.stdout, "the output of helmfile")?.into_iter().filter(Node::is_map);
    Ok(sources.map(Path::to_owned).zip(states).collect())
}
