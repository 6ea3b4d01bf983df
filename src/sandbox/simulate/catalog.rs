//! What the stand-in for OLM can install. It reaches no registry, so a CatalogSource holds any package that is asked
//! of it, and an annotation may say more about some.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::{Fields, Resource};
use crate::sandbox::kinds;
use crate::yaml;

const PACKAGES: &str = "sandbox.fitout.dev/packages";
const FIRST_VERSION: &str = "1.0.0";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Package {
    /// Empty allows any.
    channels: Vec<String>,
    /// Each replaces the one before it. Empty allows any, and offers no upgrade.
    versions: Vec<String>,
    /// The API version of each kind that it brings.
    kinds: BTreeMap<String, String>,
    cluster_kinds: BTreeMap<String, String>,
    /// What the operator makes once it runs.
    pub namespaces: Vec<String>,
}

impl Package {
    /// The error is worded as OLM's resolver words it, where OLM has such a case.
    pub fn of(subscription: &Value, catalog: Option<&Value>) -> Result<Self, String> {
        let [name, channel, source, home] = ["/spec/name", "/spec/channel", "/spec/source", "/spec/sourceNamespace"]
            .map(|field| subscription.text(field));
        let referrer = format!("referenced by subscription {}", subscription.text("/metadata/name"));
        let Some(catalog) = catalog else {
            return Err(format!("no operators found from catalog {source} in namespace {home} {referrer}"));
        };
        let malformed = |cause: String| format!("{PACKAGES} is malformed in the catalog {referrer}: {cause}");
        let packages =
            yaml::parse(catalog.annotation(PACKAGES).unwrap_or("{}")).map_err(|error| malformed(error.to_string()))?;
        let package: Self = match packages.get(name) {
            Some(package) => Self::deserialize(package).map_err(|error| malformed(error.to_string()))?,
            None => Self::default(),
        };
        let within = format!("channel {channel} of package {name} in the catalog {referrer}");
        if !channel.is_empty() && !package.channels.is_empty() && !package.channels.iter().any(|known| known == channel)
        {
            return Err(format!("no operators found in {within}"));
        }
        let (start, listed) = (subscription.text("/spec/startingCSV"), package.csv_names(name));
        let is_new = subscription.text("/status/currentCSV").is_empty();
        if is_new && !start.is_empty() && !listed.is_empty() && !listed.iter().any(|csv| csv == start) {
            return Err(format!("no operators found with name {start} in {within}"));
        }
        Ok(package)
    }

    fn csv_names(&self, name: &str) -> Vec<String> {
        self.versions.iter().map(|version| format!("{name}.v{version}")).collect()
    }

    /// The CSV to install after `current`, which is empty for a new Subscription.
    pub fn next(&self, subscription: &Value, current: &str) -> Option<String> {
        let (name, start) = (subscription.text("/spec/name"), subscription.text("/spec/startingCSV"));
        let mut listed = self.csv_names(name);
        if !current.is_empty() {
            listed.into_iter().skip_while(|csv| csv != current).nth(1)
        } else if !start.is_empty() {
            Some(start.to_owned())
        } else {
            listed.pop().or_else(|| Some(format!("{name}.v{FIRST_VERSION}")))
        }
    }

    pub fn resources(&self) -> Vec<Resource> {
        let namespaced = self.kinds.iter().map(|(kind, api_version)| kinds::resource(api_version, kind, true));
        let cluster_wide =
            self.cluster_kinds.iter().map(|(kind, api_version)| kinds::resource(api_version, kind, false));
        namespaced.chain(cluster_wide).collect()
    }

    /// Its CSV's `customresourcedefinitions.owned`.
    pub fn owned(&self) -> Value {
        let entry = |Resource { group, version, kind, plural, .. }| json!({"name": format!("{plural}.{group}"), "kind": kind, "version": version});
        self.resources().into_iter().map(entry).collect()
    }
}
