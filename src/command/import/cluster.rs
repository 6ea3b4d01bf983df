//! `fitout init --from-cluster`: a component for each release that Helm keeps in the cluster.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::platform::{self, Environment, Import, Imported, ValuesFile, component_name};
use super::secrets::{Evidence, Hider};
use crate::client::Listing;
use crate::command::failure::Failure;
use crate::command::invocation::Invocation;
use crate::inventory::{Settings, has_credentials};
use crate::model::{Fields, InputError, Key, Resource};
use crate::run;
use crate::source::helm::stored::{self, Stored};
use crate::source::{helm, in_namespace};

pub async fn run(invocation: &Invocation) -> Result<String, Failure> {
    let settings = invocation.flags.over(&Settings::default())?;
    let mut import = Import::new(&invocation.flags.inventory)?;
    let client = invocation.reach(&Settings::default()).await?.session.client;
    let labels = format!("{},status!=superseded", stored::OWNER);
    let secrets = Resource::new("v1", "Secret", "secrets", true);
    let secrets = client
        .list(&secrets, Listing { labels: &labels, ..Listing::default() }, Some)
        .await
        .map_err(run::Error::from)?;
    let mut releases: BTreeMap<(&str, &str), Vec<&Value>> = BTreeMap::new();
    for secret in &secrets {
        releases
            .entry((secret.label("name").unwrap_or_default(), secret.text("/metadata/namespace")))
            .or_default()
            .push(secret);
    }
    let newest = releases.into_iter().filter_map(|(id, secrets)| Some((id, stored::newest(secrets.into_iter())?)));
    let newest: Vec<_> = newest.collect();
    if newest.is_empty() {
        let help = "fitout finds those that Helm keeps in Secrets, as it does unless HELM_DRIVER is set";
        return Err(InputError::new("the cluster has no Helm release").help(help).into());
    }

    let mut hider = Hider::new(&import);
    let mut environment = Environment::default();
    for ((release, namespace), secret) in &newest {
        let is_ambiguous = newest.iter().filter(|((other, _), _)| other == release).count() > 1;
        let name = component_name(release, namespace, is_ambiguous);
        let read = stored::decode(secret).and_then(|stored| Ok((evidence(&stored, release, namespace)?, stored)));
        let (evidence, mut stored) = match read {
            Ok(read) => read,
            Err(error) => {
                import.remark(format!("{name} is left out: {error}"));
                continue;
            }
        };
        if stored.printed.info.status != "deployed" {
            import.remark(format!(
                "The last revision of {name} is {}, and its values are the ones taken.",
                stored.printed.info.status
            ));
        }
        let (mut source, gap) = source_of(&stored, &name, &mut import);
        if name != *release {
            source["release"] = json!(release);
        }
        hider.hide(&mut stored.config, &name, "../", &evidence, &mut import);
        let values = if stored.config.is_object() { stored.config } else { json!({}) };
        let keys = Map::from_iter([("source".to_owned(), source), ("namespace".to_owned(), json!(namespace))]);
        environment.components.insert(name, Imported { keys, files: vec![ValuesFile::New(values)], gap });
    }
    hider.finish(&mut import)?;
    import.remark(
        "Helm records no order among releases, and no post-renderer: add `needs` and `overrides` where you used those."
            .into(),
    );
    Ok(platform::write(import, "the Helm releases of a cluster", &settings, vec![environment])?)
}

fn evidence(stored: &Stored, release: &str, namespace: &str) -> Result<Evidence, InputError> {
    let mut evidence = Evidence::default();
    for object in helm::parse(&stored.printed.documents(), release)? {
        let Key { name, namespace, .. } = in_namespace(object.key(), namespace);
        if !object.key().is_secret() {
            evidence.public += &object.manifest.to_string();
        }
        for (key, bytes) in helm::secret_data(&object) {
            let path = format!("stringData.{}", key.replace('.', "\\."));
            let reference = json!({"$cluster": {"apiVersion": "v1", "kind": "Secret", "namespace": namespace, "name": name, "path": path}});
            evidence.in_secrets.insert(String::from_utf8_lossy(&bytes).into_owned(), reference);
        }
    }
    Ok(evidence)
}

/// Helm does not record where a chart came from, so it is looked for in the user's repositories.
fn source_of(stored: &Stored, name: &str, import: &mut Import) -> (Value, Option<String>) {
    let (chart, version) = (stored.chart.text("/metadata/name"), stored.chart.text("/metadata/version"));
    let repositories = helm::repositories_with(chart, version);
    let Some((alias, url)) = repositories.first() else {
        import.remark(format!(
            "The chart {chart} {version} of {name} is in none of your repositories: fill in its FIXME."
        ));
        let home = stored
            .chart
            .texts("/metadata/sources")
            .chain([stored.chart.text("/metadata/home")])
            .next()
            .unwrap_or_default();
        let hint = if home.is_empty() || has_credentials(home) { String::new() } else { format!("; see {home}") };
        let gap = format!("give the repository of this chart, or its path{hint}");
        return (json!({"chart": chart, "repo": "FIXME", "version": version}), Some(gap));
    };
    if repositories.len() > 1 {
        import.remark(format!("Several of your repositories have {chart} {version}; {name} takes it from {alias}."));
    }
    if has_credentials(url) {
        return (json!({"chart": format!("{alias}/{chart}"), "version": version}), None);
    }
    (json!({"chart": chart, "repo": url, "version": version}), None)
}
