//! The `helm` commands that fitout runs. None of them writes to a cluster.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::Release;
use super::chart::Remote;
use crate::component::program::{self, Output};
use crate::model::{Access, Fields, InputError, KubeVersion};
use crate::yaml;

/// Each of these would have Helm look at another cluster, or as another user, than fitout does.
const REDIRECTIONS: [&str; 8] = [
    "HELM_KUBEAPISERVER",
    "HELM_KUBEASGROUPS",
    "HELM_KUBEASUSER",
    "HELM_KUBECAFILE",
    "HELM_KUBECONTEXT",
    "HELM_KUBEINSECURE_SKIP_TLS_VERIFY",
    "HELM_KUBETLS_SERVER_NAME",
    "HELM_KUBETOKEN",
];

/// What a chart sees of the cluster.
pub enum View<'a> {
    /// The cluster itself, so that `lookup` works.
    Server(&'a Access),
    Offline {
        version: KubeVersion,
        apis: BTreeSet<String>,
    },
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
    match view {
        View::Server(access) => {
            // Preflight judges what is valid and who owns it.
            connect(command.args(["--dry-run=server", "--disable-openapi-validation", "--take-ownership"]), access);
        }
        View::Offline { version, apis } => {
            command.arg(format!("--kube-version={version}.0"));
            command.args(apis.iter().map(|api| format!("--api-versions={api}")));
        }
    }
    let output = run(command.arg("--").arg(&release.name).arg(chart), &yaml::to_json(&release.values))?;
    match output.succeeded {
        true => Ok(output.stdout),
        false => Err(InputError::new(format!("helm: {}", complaint(&output.stderr)))),
    }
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

pub fn status(release: &Release, access: &Access) -> Result<Option<Deployed>, InputError> {
    let mut command = helm("status");
    connect(command.args(["--output=json", "--namespace", &release.namespace]), access);
    let output = run(command.arg("--").arg(&release.name), "")?;
    let unreadable = |why: &str| InputError::new(format!("cannot look for a Helm release `{}`: {why}", release.name));
    match complaint(&output.stderr) {
        _ if output.succeeded => {}
        "release: not found" => return Ok(None),
        other => return Err(unreadable(other)),
    }
    let status: Value = serde_json::from_str(&output.stdout).map_err(|_| unreadable("helm did not print JSON"))?;
    let hooks = status.items("/hooks").iter();
    let hooks = hooks.map(|hook| format!("\n---\n# Source: {}\n{}", hook.text("/path"), hook.text("/manifest")));
    let manifests = status.text("/manifest").to_owned() + &hooks.collect::<String>();
    Ok(match status.text("/info/status") {
        "uninstalled" => None,
        state => Some(Deployed { manifests, installed: state == "deployed" || status.number("/version") > Some(1) }),
    })
}

pub fn pull(remote: &Remote, folder: &Path) -> Result<(), InputError> {
    let mut command = helm("pull");
    command.arg("--destination").arg(folder).args(remote.plain_http.then_some("--plain-http"));
    command.args(remote.repo.iter().map(|repo| format!("--repo={repo}")));
    command.args(remote.version.iter().map(|version| format!("--version={version}")));
    let output = run(command.arg("--").arg(&remote.reference), "")?;
    match output.succeeded {
        true => Ok(()),
        false => Err(InputError::new(format!("cannot fetch `{}`: {}", remote.reference, complaint(&output.stderr)))),
    }
}

fn helm(verb: &str) -> Command {
    let mut command = Command::new("helm");
    command.arg(verb).env_remove("HELM_DEBUG");
    for name in REDIRECTIONS {
        command.env_remove(name);
    }
    command
}

fn connect(command: &mut Command, access: &Access) {
    if let Some(kubeconfig) = &access.kubeconfig {
        command.arg("--kubeconfig").arg(kubeconfig);
    }
    command.args(access.context.iter().map(|context| format!("--kube-context={context}")));
    command.args(access.impersonate.iter().map(|user| format!("--kube-as-user={user}")));
}

fn run(command: &mut Command, input: &str) -> Result<Output, InputError> {
    program::run(command, input)?.ok_or_else(|| {
        InputError::new("a chart needs `helm`, which is not on PATH")
            .help("install Helm 3.17 or later: https://helm.sh/docs/intro/install/, or conda-forge's `kubernetes-helm`")
    })
}

/// Helm's error without its log, and without advice about a flag that the user cannot pass.
fn complaint(stderr: &str) -> &str {
    let error = stderr.strip_prefix("Error: ").or_else(|| Some(stderr.split_once("\nError: ")?.1)).unwrap_or(stderr);
    error.trim().trim_end_matches("Use --debug flag to render out invalid YAML").trim_end()
}
