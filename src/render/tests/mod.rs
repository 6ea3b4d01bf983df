//! From files in a folder to a target, with no cluster.

mod choosing;
mod late;
mod objects;
mod tasks;
mod templates;
mod values;
mod variables;

use std::sync::Arc;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::inventory::{self, Request};
use crate::kube::{answers, known_apis};
use crate::model::{Component, Facts, InputError, Platform, Target};
use crate::source::location::built_in_names;

/// Its inventory declares the component `c`, from the folder `c`, until a test writes another.
struct Project {
    root: TempDir,
    request: Request,
    tags: Tags,
    platform: Platform,
    previous: Option<Target>,
    /// The objects of the cluster, if there is one.
    live: Option<Vec<Value>>,
}

impl Project {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let request = Request { files: vec![root.path().join("inventory.yaml")], ..Request::default() };
        let project =
            Self { root, request, tags: Tags::default(), platform: Platform::Kubernetes, previous: None, live: None };
        project.entry("")
    }

    fn file(self, name: &str, text: &str) -> Self {
        let path = self.root.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
        self
    }

    /// Gives `c` more keys, on line 4 of the inventory.
    fn entry(self, keys: &str) -> Self {
        self.file("inventory.yaml", &format!("components:\n  c:\n    source: c\n    {keys}\n"))
    }

    fn layer(mut self, name: &str, text: &str) -> Self {
        self.request.files.push(self.root.path().join(name));
        self.file(name, text)
    }

    fn extra(mut self, flag: &str) -> Self {
        self.request.extra.push(flag.replace("DIR", self.root.path().to_str().unwrap()));
        self
    }

    fn load(&self) -> Result<Selection, InputError> {
        load(&inventory::load(&self.request)?, &self.tags)
    }

    fn try_render(&self) -> Result<Rendered, InputError> {
        let version = known_apis::default_version(self.platform);
        let apis = known_apis::assume(self.platform, version);
        let facts = Facts { platform: self.platform, version, multitenant: true, sandbox: false, apis };
        let live = self.live.clone().unwrap_or_default();
        let look_up: LookUp = Arc::new(move |lookup| {
            Ok(live.iter().filter(|object| answers::may_find(lookup, object)).cloned().collect())
        });
        let cluster =
            Cluster { access: &Default::default(), read: &|_| None, look_up: &look_up, values: &Default::default() };
        render(
            self.load()?,
            &Context {
                facts: &facts,
                previous: self.previous.as_ref(),
                ledger: None,
                revisions: &[],
                store: &Default::default(),
                progress: &|_| (),
                cluster: self.live.is_some().then_some(cluster),
            },
        )
    }

    #[track_caller]
    fn render(&self) -> Rendered {
        self.try_render().unwrap_or_else(|error| panic!("{}", self.show(&error)))
    }

    #[track_caller]
    fn component(&self) -> Component {
        self.render().target.components.remove(0)
    }

    #[track_caller]
    fn objects(&self) -> Vec<Value> {
        self.render().target.objects().map(|object| (*object.manifest).clone()).collect()
    }

    fn show(&self, error: &InputError) -> String {
        let text = format!("{error} | {}", error.help.as_deref().unwrap_or_default());
        text.replace(&format!("{}/", self.root.path().display()), "")
    }

    /// The error, and its help after a `|`, must hold each of the parts that `…` divides.
    #[track_caller]
    fn refuses(&self, expected: &str) -> String {
        let Err(error) = self.try_render() else { panic!("it was accepted, instead of: {expected}") };
        let shown = self.show(&error);
        assert!(expected.split('…').all(|part| shown.contains(part)), "got:      {shown}\nexpected: {expected}");
        shown
    }
}

/// A custom resource of no known scope, which may hold anything.
fn thing(rest: &str) -> String {
    format!("apiVersion: example.com/v1\nkind: Thing\nmetadata: {{name: a}}\n{rest}\n")
}

#[test]
fn the_built_ins_render_on_every_platform() {
    for platform in [Platform::Kubernetes, Platform::OpenShift3, Platform::OpenShift4] {
        let entries: Vec<String> = built_in_names().iter().map(|name| format!("{name}: ")).collect();
        let project = Project { platform, ..Project::new() };
        let target = project.file("inventory.yaml", &format!("components: {{{}}}", entries.join(", "))).render().target;
        assert_eq!(target.components.len(), entries.len());
        assert!(target.components.iter().all(|component| component.intents().count() > 0));
    }
}
