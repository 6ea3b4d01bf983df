//! A registry's user and password, from where `docker login`, `podman login` and `helm registry login` leave them.

use std::path::PathBuf;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::source::program;

/// The value of an `Authorization` header.
pub fn basic(registry: &str) -> Option<String> {
    let configurations = files().into_iter().filter_map(|file| serde_json::from_slice(&std::fs::read(file).ok()?).ok());
    let encoded = configurations.into_iter().find_map(|configuration: Value| find(&configuration, registry))?;
    Some(format!("Basic {encoded}"))
}

fn files() -> Vec<PathBuf> {
    let named = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let in_home = |folder: &str| Some(std::env::home_dir()?.join(folder));
    let settings = named("XDG_CONFIG_HOME").or_else(|| in_home(".config"));
    let files = [
        named("HELM_REGISTRY_CONFIG").or_else(|| Some(settings?.join("helm/registry/config.json"))),
        named("DOCKER_CONFIG").or_else(|| in_home(".docker")).map(|folder| folder.join("config.json")),
        named("REGISTRY_AUTH_FILE").or_else(|| Some(named("XDG_RUNTIME_DIR")?.join("containers/auth.json"))),
    ];
    files.into_iter().flatten().collect()
}

/// `user:password` in base64.
fn find(configuration: &Value, registry: &str) -> Option<String> {
    let name = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    let helper = configuration["credHelpers"][name].as_str().or(configuration["credsStore"].as_str());
    if let Some(found) = helper.and_then(|helper| from_helper(helper, name)) {
        return Some(found);
    }
    let names = [name.to_owned(), registry.to_owned(), format!("https://{registry}"), format!("http://{registry}")];
    names.iter().find_map(|name| configuration["auths"][name]["auth"].as_str()).map(String::from)
}

fn from_helper(helper: &str, registry: &str) -> Option<String> {
    let output = program::run(Command::new(format!("docker-credential-{helper}")).arg("get"), registry).ok()??;
    let login: Value = serde_json::from_str(&output.stdout).ok()?;
    Some(BASE64_STANDARD.encode(format!("{}:{}", login["Username"].as_str()?, login["Secret"].as_str()?)))
}
