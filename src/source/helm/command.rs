//! Has Helm render a chart, as a dry run of `install` or `upgrade`.
//!
//! `helm template` would not do: it knows no revision and prints no notes, and against a server it refuses every kind
//! that is not served yet. With its storage in memory, Helm also swaps its Kubernetes client for one that does nothing,
//! so all that it asks of the endpoint is discovery and the chart's own `lookup`.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::endpoint::{self, Reply};
use super::program::{complaint, helm, not_installed};
use super::stored::Printed;
use crate::model::InputError;
use crate::secret::mask::HIDDEN;
use crate::source::program;
use crate::yaml;

/// One start of Helm.
#[derive(Clone, Copy)]
pub struct DryRun<'a> {
    pub chart: &'a Path,
    pub name: &'a str,
    pub namespace: &'a str,
    pub values: &'a Value,
    /// The first is an install, and any later one an upgrade.
    pub revision: u64,
}

impl DryRun<'_> {
    pub fn run(self, answer: &(dyn Fn(&str) -> Reply + Sync)) -> Result<Printed, InputError> {
        let unprepared = |error| InputError::new(format!("cannot prepare for `helm`: {error}"));
        let history = tempfile::NamedTempFile::new().map_err(unprepared)?;
        std::fs::write(&history, self.history().to_string()).map_err(unprepared)?;

        let mut command = helm(if self.revision > 1 { "upgrade" } else { "install" });
        command.args(["--dry-run=server", "--output=json", "--values=-", "--namespace", self.namespace]);
        command.arg("--").arg(self.name).arg(self.chart);
        command.env("HELM_DRIVER", "memory").env("HELM_MEMORY_DRIVER_DATA", history.path());
        // No kubeconfig, no copy of discovery on disk, and no throttling of a server that is next door.
        command.env("KUBECONFIG", "/dev/null").env("KUBECACHEDIR", "/dev/null").env("HELM_BURST_LIMIT", "100000");
        // Helm lives for a moment. To collect less often saves it a fifth of its processor time: https://go.dev/doc/gc-guide#GOGC
        command.env("GOGC", std::env::var_os("GOGC").unwrap_or("400".into()));
        let (output, url) = endpoint::serve(answer, |url| {
            (program::run(command.env("HELM_KUBEAPISERVER", url), &yaml::to_json(self.values)), url.to_owned())
        })
        .map_err(unprepared)?;

        let output = output?.ok_or_else(not_installed)?;
        if !output.succeeded {
            let cause = without_rendered_text(complaint(&output.stderr)).replace(&url, "");
            return Err(InputError::new(format!("helm: {cause}")));
        }
        let json = output.stdout.find('{').map_or("", |start| &output.stdout[start..]);
        serde_json::from_str(json).map_err(|_| InputError::new("helm did not print a release"))
    }

    /// As little of the revision before as makes Helm count on from it.
    fn history(self) -> Value {
        if self.revision <= 1 {
            return json!([]);
        }
        let chart = json!({"metadata": {"name": self.name, "version": "0.0.0"}});
        let (name, namespace, version) = (self.name, self.namespace, self.revision - 1);
        json!([{"name": name, "namespace": namespace, "version": version, "info": {"status": "deployed"}, "chart": chart}])
    }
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
