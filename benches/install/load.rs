//! The manifests that every tool is given.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

/// What must exist before the rest. Only the peers need to be told.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Definitions,
    Namespaces,
    Rest,
}

impl Stage {
    fn of(object: &Value) -> Self {
        match object["kind"].as_str() {
            Some("CustomResourceDefinition") => Self::Definitions,
            Some("Namespace") => Self::Namespaces,
            _ => Self::Rest,
        }
    }
}

/// Holds objects of one stage.
#[derive(Clone)]
pub struct File {
    pub stage: Stage,
    pub text: String,
    pub objects: Vec<Value>,
}

impl File {
    fn of(objects: Vec<Value>) -> Self {
        let documents: Vec<_> = objects.iter().map(|object| serde_saphyr::to_string(object).unwrap()).collect();
        Self { stage: Stage::of(&objects[0]), text: documents.join("---\n"), objects }
    }

    pub fn by_stage(mut objects: Vec<Value>) -> Vec<Self> {
        objects.sort_by_key(Stage::of);
        objects.chunk_by(|a, b| Stage::of(a) == Stage::of(b)).map(|objects| Self::of(objects.to_vec())).collect()
    }

    /// Keeps the author's own text unless the file has to be split. An APIService is left out: with no
    /// backend it stalls the peers' discovery.
    fn read(path: &Path) -> Vec<Self> {
        let text = fs::read_to_string(path).unwrap();
        let options = serde_saphyr::options! { legacy_octal_numbers: true, budget: None };
        let documents: Vec<Value> = serde_saphyr::from_multiple_with_options(&text, options)
            .unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let unlist = |document: Value| document["items"].as_array().cloned().unwrap_or_else(|| vec![document]);
        let (left_out, objects): (Vec<_>, Vec<_>) = documents
            .into_iter()
            .flat_map(unlist)
            .filter(Value::is_object)
            .partition(|object| object["kind"] == "APIService");
        let mut files = Self::by_stage(objects);
        if let ([whole], []) = (files.as_mut_slice(), left_out.as_slice()) {
            whole.text = text;
        }
        files
    }
}

#[derive(Clone)]
pub struct Load {
    pub name: String,
    /// In order of stage.
    pub files: Vec<File>,
}

impl Load {
    pub fn new(name: &str, mut files: Vec<File>) -> Self {
        assert!(!files.is_empty(), "{name} holds no manifest");
        files.sort_by_key(|file| file.stage);
        let objects: usize = files.iter().map(|file| file.objects.len()).sum();
        Self { name: format!("{name}, {objects} objects"), files }
    }

    pub fn read(folder: &Path) -> Self {
        let files = manifests(folder).iter().flat_map(|path| File::read(path)).collect();
        // "kube-prometheus/manifests" says more than its last part.
        let name = folder.iter().rev().find(|part| *part != "manifests").unwrap_or_default();
        Self::new(&name.to_string_lossy(), files)
    }

    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        self.files.iter().flat_map(|file| &file.objects)
    }

    /// The same, with a new annotation on its last object.
    pub fn with_one_change(&self) -> Self {
        let mut changed = self.clone();
        let mut objects = changed.files.pop().unwrap().objects;
        json_patch::merge(objects.last_mut().unwrap(), &json!({"metadata": {"annotations": {"changed": "once"}}}));
        changed.files.push(File::of(objects));
        changed
    }
}

fn manifests(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let is_manifest = |path: &PathBuf| {
        path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml" || extension == "json")
    };
    paths
        .into_iter()
        .flat_map(|path| if path.is_dir() { manifests(&path) } else { vec![path] })
        .filter(is_manifest)
        .collect()
}
