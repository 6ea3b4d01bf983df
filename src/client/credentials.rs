//! Keeps the user's credentials fresh, by kubectl's rules.
//!
//! kube's own handling would hurt users. It runs a plugin three times to start, and again for every request
//! in a token's last minute; it ignores a 401 and a certificate's expiry; and it rejects a token that ends
//! in a newline. So only passwords and `auth-provider` are left to it.

use std::io::IsTerminal;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::HeaderValue;
use kube::Config;
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::error::ApiError;
use super::stack;
use super::tls::Identity;

/// The kubelet replaces a pod's token well before it expires.
const REREAD_AFTER: Duration = Duration::from_secs(60);

pub(super) struct Credentials {
    config: Config,
    source: Source,
    /// How long a plugin may take. It may be waiting for its user to log in.
    patience: Duration,
    /// Held while they are renewed, so that a plugin runs once for all who wait. A failure stays.
    current: Mutex<Option<Result<Arc<Pass>, ApiError>>>,
}

enum Source {
    Fixed(Option<String>),
    TokenFile(String),
    Plugin(Box<ExecConfig>),
}

/// What a request needs to be let in.
pub(super) struct Pass {
    /// Its connections carry the client certificate, if there is one.
    pub kube: kube::Client,
    pub authorization: Option<HeaderValue>,
    certificate: Option<String>,
    renew_at: Option<Instant>,
    refused: AtomicBool,
}

/// The `status` of an ExecCredential.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Issued {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<jiff::Timestamp>,
}

impl Source {
    fn take_from(user: &mut AuthInfo) -> Self {
        let token = user.token.take().map(|token| token.expose_secret().to_owned()).filter(|token| !token.is_empty());
        let has_other = token.is_some()
            || user.username.is_some()
            || user.client_certificate.is_some()
            || user.client_certificate_data.is_some();
        match (user.token_file.take().filter(|path| !path.is_empty()), user.exec.take()) {
            (Some(path), _) => Self::TokenFile(path),
            (None, Some(plugin)) if !has_other => Self::Plugin(Box::new(plugin)),
            _ => Self::Fixed(token),
        }
    }
}

impl Credentials {
    pub fn new(mut config: Config, patience: Duration) -> Self {
        let source = Source::take_from(&mut config.auth_info);
        Self { config, source, patience, current: Mutex::default() }
    }

    pub async fn pass(&self) -> Result<Arc<Pass>, ApiError> {
        let mut current = self.current.lock().await;
        let old = current.clone().transpose()?;
        let is_good = |pass: &&Arc<Pass>| {
            !pass.refused.load(Ordering::Relaxed) && pass.renew_at.is_none_or(|at| Instant::now() < at)
        };
        if let Some(pass) = old.as_ref().filter(is_good) {
            return Ok(pass.clone());
        }
        // What has worked before deserves more tries: its own server may have stumbled.
        let mut renewed = self.renew(old.as_deref()).await;
        for _ in 0..2 {
            if renewed.is_err() && old.is_some() {
                sleep(Duration::from_millis(500)).await;
                renewed = self.renew(old.as_deref()).await;
            }
        }
        current.insert(renewed.map(Arc::new).map_err(ApiError::Credentials)).clone()
    }

    /// Notes that the server has answered 401, so that the next pass is a new one if there can be another.
    pub fn refuse(&self, pass: &Pass) {
        pass.refused.store(!matches!(self.source, Source::Fixed(_)), Ordering::Relaxed);
    }

    async fn renew(&self, old: Option<&Pass>) -> Result<Pass, String> {
        let (issued, lasts) = match &self.source {
            Source::Fixed(token) => (Issued { token: token.clone(), ..Issued::default() }, None),
            Source::TokenFile(path) => {
                let token = tokio::fs::read_to_string(path).await;
                let token = token.map_err(|error| format!("cannot read the token file {path}: {error}"))?;
                (Issued { token: Some(token), ..Issued::default() }, Some(REREAD_AFTER))
            }
            Source::Plugin(plugin) => {
                let name = plugin.command.as_deref().unwrap_or_default();
                let issued = timeout(self.patience, run(plugin)).await;
                let issued = issued.unwrap_or_else(|_| Err(format!("did not end within {}s", self.patience.as_secs())));
                let issued = issued.map_err(|cause| format!("the credential plugin `{name}` {cause}"))?;
                let lasts = issued.expiration_timestamp.and_then(|end| useful_life(jiff::Timestamp::now(), end));
                (issued, lasts)
            }
        };
        let kube = match old.filter(|old| old.certificate == issued.client_certificate_data) {
            Some(old) => old.kube.clone(),
            None => self.client(&issued)?,
        };
        Ok(Pass {
            kube,
            authorization: issued.token.as_deref().map(bearer).transpose()?,
            certificate: issued.client_certificate_data,
            renew_at: lasts.and_then(|lasts| Instant::now().checked_add(lasts)),
            refused: AtomicBool::new(false),
        })
    }

    fn client(&self, issued: &Issued) -> Result<kube::Client, String> {
        let identity = match (&issued.client_certificate_data, &issued.client_key_data) {
            (Some(certificate), Some(key)) => {
                Some(Identity { certificate: certificate.clone().into(), key: key.clone().into() })
            }
            _ => Identity::of(&self.config.auth_info)?,
        };
        stack::client(&self.config, identity.as_ref())
    }
}

fn bearer(token: &str) -> Result<HeaderValue, String> {
    let header = HeaderValue::try_from(format!("Bearer {}", token.trim()));
    let mut header = header.map_err(|_| "the token holds a line break or a control character")?;
    header.set_sensitive(true);
    Ok(header)
}

/// How long to use a credential that expires at `end`. One that seems to have expired already, as on a
/// machine whose clock is ahead, is used until the server refuses it.
fn useful_life(now: jiff::Timestamp, end: jiff::Timestamp) -> Option<Duration> {
    let left = Duration::try_from(end.duration_since(now)).ok()?;
    // A plugin with a cache gives the same token to the last, and should not be asked without pause.
    Some((left - (left / 5).min(Duration::from_secs(10))).max(Duration::from_secs(1)))
}

/// The error completes "the credential plugin …". It quotes neither arguments nor stdout, which may hold a token.
async fn run(plugin: &ExecConfig) -> Result<Issued, String> {
    let interactive = plugin.interactive_mode != Some(ExecInteractiveMode::Never) && std::io::stdin().is_terminal();
    if plugin.interactive_mode == Some(ExecInteractiveMode::Always) && !interactive {
        return Err("needs a terminal, and there is none".into());
    }
    let spec = json!({"interactive": interactive, "cluster": plugin.cluster});
    let request = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    let child = tokio::process::Command::new(plugin.command.as_deref().unwrap_or_default())
        .args(plugin.args.iter().flatten())
        .envs(plugin.env.iter().flatten().filter_map(|variable| variable.get("name").zip(variable.get("value"))))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stdout(Stdio::piped())
        // On a terminal it may have to tell its user where to log in.
        .stderr(if interactive || std::io::stderr().is_terminal() { Stdio::inherit() } else { Stdio::piped() })
        .kill_on_drop(true)
        .spawn();
    let hint = plugin.install_hint.as_ref().map(|hint| format!("\n{}", hint.trim())).unwrap_or_default();
    let child = child.map_err(|error| format!("cannot be run: {error}{hint}"))?;
    let output = child.wait_with_output().await.map_err(|error| format!("cannot be run: {error}"))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(format!("failed ({}): {}", output.status, said.trim()).trim_end_matches([':', ' ']).into());
    }

    #[derive(Deserialize)]
    struct ExecCredential {
        status: Issued,
    }
    let issued = serde_saphyr::from_slice::<ExecCredential>(&output.stdout).map(|credential| credential.status);
    let mut issued = issued.map_err(|_| "printed no ExecCredential")?;
    for field in [&mut issued.token, &mut issued.client_certificate_data, &mut issued.client_key_data] {
        field.take_if(|text| text.is_empty());
    }
    let has_certificate = issued.client_certificate_data.is_some() && issued.client_key_data.is_some();
    if issued.token.is_none() && !has_certificate {
        return Err("gave neither a token nor a certificate with its key".into());
    }
    Ok(issued)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_renewed_shortly_before_it_expires() {
        let at = |second| jiff::Timestamp::from_second(second).unwrap();
        for (end, millis) in [(3600, Some(3_590_000)), (2, Some(1600)), (0, Some(1000)), (-5, None)] {
            assert_eq!(useful_life(at(0), at(end)), millis.map(Duration::from_millis), "{end}");
        }
    }
}
