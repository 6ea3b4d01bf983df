//! The `helm` commands that fitout runs. None of them writes to a cluster.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::program::{complaint, helm, not_installed};
use super::release::Release;
use crate::model::{Access, Fields, InputError, KubeVersion};
use crate::secret::mask::HIDDEN;
use crate::source::program::{self, Output};
use crate::yaml;

/// What a chart sees of the cluster.
#[derive(Clone)]
pub struct View<'a> {
    /// With a server `lookup` works. Helm 4 then asks it for the rest too, but Helm 3 must still be told.
    pub server: Option<&'a Access>,
    pub version: KubeVersion,
    pub apis: BTreeSet<String>,
}

#[derive(Clone, Copy)]
pub struct Flags {
    pub upgrade: bool,
    /// Print the chart's `crds/` first.
    pub crds: bool,
}

/// The chart's manifests and hooks as YAML, with a comment before each that names its file.
pub fn template(release: &Release, chart: &Path, view: &View, flags: Flags) -> Result<String, InputError> {
    let mut command = helm("template");
    command.args(["--values=-", "--namespace", &release.namespace]);
    command.args(flags.upgrade.then_some("--is-upgrade")).args(flags.crds.then_some("--include-crds"));
    command.arg(format!("--kube-version={}.0", view.version));
    command.args(view.apis.iter().map(|api| format!("--api-versions={api}")));
    if let Some(access) = view.server {
        // Preflight judges what is valid and who owns it.
        connect(command.args(["--dry-run=server", "--disable-openapi-validation", "--take-ownership"]), access);
    }
    let output = run(command.arg("--").arg(&release.name).arg(chart), &yaml::to_json(&release.values))?;
    if !output.succeeded {
        return Err(InputError::new(format!("helm: {}", without_rendered_text(complaint(&output.stderr)))));
    }
    Ok(output.stdout)
}

/// Against a server, Helm 4 prints nothing unless every kind is served. But a CRD may be yet to come,
/// or a removed version to be converted.
pub fn wants_served_kinds(error: &InputError) -> bool {
    error.message.starts_with("helm: unable to build kubernetes objects from release manifest")
}

/// A release that Helm itself installed.
pub struct Deployed {
    /// Its manifests and hooks, as [`template`] would give them.
    pub manifests: String,
    /// Whether it got past its first install.
    pub installed: bool,
}

/// What Helm has under a release's name.
pub enum Found {
    Nothing,
    Release(Deployed),
    /// Helm keeps its releases in Secrets, which this account may not list.
    Forbidden,
}

/// `helm status` would tell all at once, but fails on a release that holds a removed API version.
pub fn deployed(release: &Release, access: &Access) -> Result<Found, InputError> {
    let unreadable = |why: &str| InputError::new(format!("cannot look for a Helm release `{}`: {why}", release.name));
    let get = |part: &[&str]| {
        let mut command = helm("get");
        connect(command.args(part).args(["--namespace", &release.namespace]), access);
        run(command.arg("--").arg(&release.name), "")
    };
    let metadata = get(&["metadata", "--output=json"])?;
    if !metadata.succeeded {
        // Helm ends every failure with the same exit code, so its text is all there is to go by.
        return match complaint(&metadata.stderr) {
            "release: not found" => Ok(Found::Nothing),
            refusal if refusal.contains(" is forbidden: ") => Ok(Found::Forbidden),
            other => Err(unreadable(other)),
        };
    }
    let metadata: Value = serde_json::from_str(&metadata.stdout).map_err(|_| unreadable("helm did not print JSON"))?;
    if metadata["status"] == "uninstalled" {
        return Ok(Found::Nothing);
    }
    let mut manifests = String::new();
    for part in ["manifest", "hooks"] {
        let output = get(&[part])?;
        if !output.succeeded {
            return Err(unreadable(complaint(&output.stderr)));
        }
        manifests += &output.stdout;
        manifests.push('\n');
    }
    let installed = metadata["status"] == "deployed" || metadata.number("/revision") > Some(1);
    Ok(Found::Release(Deployed { manifests, installed }))
}

fn connect(command: &mut Command, access: &Access) {
    if let Some(kubeconfig) = &access.kubeconfig {
        command.arg("--kubeconfig").arg(kubeconfig);
    }
    command.args(access.context.iter().map(|context| format!("--kube-context={context}")));
    command.args(access.impersonate.iter().map(|user| format!("--kube-as-user={user}")));
}

fn run(command: &mut Command, input: &str) -> Result<Output, InputError> {
    program::run(command, input)?.ok_or_else(not_installed)
}

/// When a chart prints broken YAML, the parser quotes the piece that it stumbled over. That is most often a password
/// that the chart left unquoted, whether or not anyone declared it secret.
fn without_rendered_text(complaint: &str) -> String {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"'[^']*'|"[^"]*"|`[^`]*`"#).expect("the pattern is valid"));
    let Some(start) = complaint.find("YAML parse error").or(complaint.find("yaml: ")) else {
        return complaint.to_owned();
    };
    let (before, cause) = complaint.split_at(start);
    let cause = QUOTED.replace_all(cause, |quoted: &Captures| {
        // What the parser expected is quoted too, but is punctuation.
        if quoted[0].contains(char::is_alphanumeric) { HIDDEN.to_owned() } else { quoted[0].to_owned() }
    });
    format!("{before}{cause}")
}
