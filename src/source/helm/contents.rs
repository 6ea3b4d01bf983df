//! A chart's files, read without Helm: for its `crds/`, its defaults, and what its templates use.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;

use flate2::read::GzDecoder;
use serde_json::{Value, json};
use walkdir::WalkDir;

use super::ignore::Ignore;
use crate::model::{Fields, InputError};
use crate::source::limits::check_walk;
use crate::source::location::walk_fault;
use crate::yaml::{Dialect, Node};

/// Helm's own limit on a chart as it is unpacked.
const MAX_BYTES: u64 = 100 << 20;
const MAX_DEPTH: usize = 20;

type Files = BTreeMap<String, Vec<u8>>;

pub struct Contents {
    /// By their paths within the chart, without `charts/`.
    files: Files,
    subcharts: Vec<Self>,
}

impl Contents {
    /// Of a folder or an archive.
    pub fn read(path: &Path) -> Result<Self, InputError> {
        let mut budget = MAX_BYTES;
        let files = if path.is_dir() {
            of_folder(path)
        } else {
            std::fs::File::open(path).and_then(|file| of_archive(file, &mut budget))
        };
        let contents = files.and_then(|files| Self::of_files(files, 0, &mut budget));
        contents.map_err(|error| InputError::new(format!("cannot read the chart at {}: {error}", path.display())))
    }

    fn of_files(all: Files, depth: usize, budget: &mut u64) -> io::Result<Self> {
        if depth > MAX_DEPTH {
            return Err(io::Error::other(format!("its subcharts are nested deeper than the limit of {MAX_DEPTH}")));
        }
        let (mut files, mut below) = (Files::new(), BTreeMap::<String, Files>::new());
        for (name, bytes) in all {
            let Some(within) = name.strip_prefix("charts/") else {
                files.insert(name, bytes);
                continue;
            };
            match within.split_once('/') {
                _ if within.starts_with(['.', '_']) => {}
                Some((folder, rest)) => {
                    drop(below.entry(folder.to_owned()).or_default().insert(rest.to_owned(), bytes))
                }
                None if within.ends_with(".tgz") => {
                    drop(below.insert(within.to_owned(), of_archive(&bytes[..], budget)?))
                }
                None => {}
            }
        }
        let subcharts = below.into_values().map(|files| Self::of_files(files, depth + 1, budget));
        Ok(Self { files, subcharts: subcharts.collect::<io::Result<_>>()? })
    }

    /// Null for one that is missing or broken, which is Helm's to report.
    fn document(&self, name: &str) -> Value {
        let text = String::from_utf8_lossy(self.files.get(name).map_or(&[][..], Vec::as_slice));
        Node::parse_as(Dialect::Helm, &text, name).map_or(Value::Null, Node::into_value)
    }

    pub fn name(&self) -> String {
        self.document("Chart.yaml").text("/name").to_owned()
    }

    /// Every file that may be a template, or be given to `tpl`, here and in the subcharts.
    pub fn texts(&self) -> Vec<&[u8]> {
        let is_inert = |name: &str| name.starts_with("crds/") || name == "README.md" || name == "values.schema.json";
        let own = self.files.iter().filter(|(name, _)| !is_inert(name)).map(|(_, bytes)| bytes.as_slice());
        own.chain(self.subcharts.iter().flat_map(Self::texts)).collect()
    }

    /// Each subchart under each name that it goes by, with its item of `dependencies`.
    fn uses(&self) -> Vec<(String, Value, &Self)> {
        if self.subcharts.is_empty() {
            return Vec::new();
        }
        let documents = ["Chart.yaml", "requirements.yaml"].map(|name| self.document(name));
        let mut uses = Vec::new();
        for subchart in &self.subcharts {
            let (name, before) = (subchart.name(), uses.len());
            for item in
                documents.iter().flat_map(|file| file.items("/dependencies")).filter(|item| item["name"] == name)
            {
                let alias = item["alias"].as_str().filter(|alias| !alias.is_empty()).unwrap_or(&name);
                uses.push((alias.to_owned(), item.clone(), subchart));
            }
            if uses.len() == before {
                uses.push((name, Value::Null, subchart));
            }
        }
        uses
    }

    /// Its default values, with those of its subcharts.
    pub fn defaults(&self) -> Value {
        let mut defaults = json!({});
        for (alias, _, subchart) in self.uses() {
            defaults[alias] = subchart.defaults();
        }
        lay_over(&mut defaults, &self.document("values.yaml"));
        defaults
    }

    /// The files of `crds/`, here and in the subcharts that `values` switch on, each with its path.
    pub fn crds(&self, values: &Value) -> Vec<(String, &[u8])> {
        self.crds_under(&self.name(), values, None)
    }

    fn crds_under(&self, path: &str, given: &Value, tags: Option<&Value>) -> Vec<(String, &[u8])> {
        let own = self.files.iter().filter(|(name, _)| is_crd_file(name));
        let mut crds: Vec<_> = own.map(|(name, bytes)| (format!("{path}/{name}"), bytes.as_slice())).collect();
        if !self.subcharts.iter().any(Self::has_crds) {
            return crds;
        }
        let mut values = self.defaults();
        lay_over(&mut values, given);
        let tags = tags.unwrap_or(&values["tags"]);
        for (alias, item, subchart) in self.uses() {
            if is_enabled(&item, &values, tags) {
                let mut given = json!({});
                lay_over(&mut given, &values[&alias]);
                lay_over(&mut given, &json!({"global": values["global"]}));
                crds.extend(subchart.crds_under(&format!("{path}/charts/{alias}"), &given, Some(tags)));
            }
        }
        crds
    }

    fn has_crds(&self) -> bool {
        self.files.keys().any(|name| is_crd_file(name)) || self.subcharts.iter().any(Self::has_crds)
    }
}

fn is_crd_file(name: &str) -> bool {
    name.starts_with("crds/") && [".yaml", ".yml", ".json"].iter().any(|ending| name.to_lowercase().ends_with(ending))
}

fn lay_over(values: &mut Value, layer: &Value) {
    if layer.is_object() {
        json_patch::merge(values, layer);
    }
}

/// The first condition that is set decides; else any tag that is on, or the lack of one that is off.
fn is_enabled(dependency: &Value, values: &Value, tags: &Value) -> bool {
    let at = |path: &str| path.trim().split('.').fold(values, |parent, key| &parent[key]).as_bool();
    let tags: Vec<bool> = dependency.texts("/tags").filter_map(|tag| tags[tag].as_bool()).collect();
    dependency.text("/condition").split(',').find_map(at).unwrap_or(tags.is_empty() || tags.contains(&true))
}

fn of_folder(root: &Path) -> io::Result<Files> {
    let ignore = Ignore::of(root);
    let name_of = |path: &Path| path.strip_prefix(root).unwrap_or(path).display().to_string();
    let counts = |path: &Path| path == root || !(path.ends_with(".git") || ignore.hides(&name_of(path), path.is_dir()));
    let mut files = Files::new();
    let walk = WalkDir::new(root).follow_links(true).into_iter().filter_entry(|entry| counts(entry.path()));
    for (met, entry) in walk.enumerate() {
        check_walk(met)?;
        let entry = entry.map_err(|error| io::Error::other(walk_fault(&error)))?;
        if entry.path().is_file() {
            files.insert(name_of(entry.path()), std::fs::read(entry.path())?);
        }
    }
    Ok(files)
}

fn of_archive(compressed: impl Read, budget: &mut u64) -> io::Result<Files> {
    let mut files = Files::new();
    for entry in tar::Archive::new(GzDecoder::new(compressed).take(2 * MAX_BYTES)).entries()? {
        let mut entry = entry?;
        let too_large = || io::Error::other("it is larger than the limit of 100 MiB");
        *budget = budget.checked_sub(entry.size()).ok_or_else(too_large)?;
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if let Some((_, name)) = path.split_once('/')
            && entry.header().entry_type().is_file()
        {
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes)?;
            files.insert(name.to_owned(), bytes);
        }
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_subcharts_that_are_on_bring_their_crds() {
        let parent =
            "name: top\ndependencies: [{name: a, alias: b, condition: 'x.y, b.enabled'}, {name: c, tags: [t, u]}]";
        let files = [
            ("Chart.yaml", parent),
            ("crds/top.yaml", ""),
            ("crds/README.md", ""),
            ("charts/a/Chart.yaml", "name: a"),
            ("charts/a/values.yaml", "enabled: false"),
            ("charts/a/crds/a.yaml", ""),
            ("charts/c/Chart.yaml", "name: c"),
            ("charts/c/crds/c.yaml", ""),
        ];
        let files = files.into_iter().map(|(name, text)| (name.to_owned(), text.into())).collect();
        let chart = Contents::of_files(files, 0, &mut 0).unwrap();
        for (values, expected) in [
            (json!({}), "top/crds/top.yaml top/charts/c/crds/c.yaml"),
            (json!({"b": {"enabled": true}, "tags": {"t": false}}), "top/crds/top.yaml top/charts/b/crds/a.yaml"),
            (
                json!({"x": {"y": false}, "b": {"enabled": true}, "tags": {"t": false, "u": true}}),
                "top/crds/top.yaml top/charts/c/crds/c.yaml",
            ),
        ] {
            assert_eq!(chart.crds(&values).into_iter().map(|(path, _)| path).collect::<Vec<_>>().join(" "), expected);
        }
    }
}
