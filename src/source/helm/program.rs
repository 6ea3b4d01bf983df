//! The `helm` program, and what its errors say.

use std::process::Command;

use crate::model::InputError;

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

pub fn helm(verb: &str) -> Command {
    let mut command = Command::new("helm");
    command.arg(verb).env_remove("HELM_DEBUG");
    for name in REDIRECTIONS {
        command.env_remove(name);
    }
    command
}

pub fn not_installed() -> InputError {
    InputError::new("a chart needs `helm`, which is not on PATH")
        .help("install Helm 3.17 or later: https://helm.sh/docs/intro/install/, or conda-forge's `kubernetes-helm`")
}

/// Helm's error without its log, and without advice about a flag that the user cannot pass.
pub fn complaint(stderr: &str) -> &str {
    let error = stderr.strip_prefix("Error: ").or_else(|| Some(stderr.split_once("\nError: ")?.1)).unwrap_or(stderr);
    let error = error.trim_start_matches("INSTALLATION FAILED: ").trim_start_matches("UPGRADE FAILED: ");
    error.trim().trim_end_matches("Use --debug flag to render out invalid YAML").trim_end()
}
