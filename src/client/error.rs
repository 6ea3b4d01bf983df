//! Why a request failed, and whether to try it again.

use std::error::Error;
use std::io;
use std::time::Duration;

use kube::client::AuthError;
use rustls::{AlertDescription, CertificateError};
use serde_json::Value;

use crate::model::Fields;

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    /// The server answered, and said no.
    #[error("{message}")]
    Status { code: u16, message: String, causes: Vec<Cause>, retry_after: Option<Duration> },
    #[error("{0}")]
    Transport(String),
    #[error("no reply within {}s", .0.as_secs())]
    Timeout(Duration),
    /// Nothing listens there, as while the server restarts.
    #[error("the connection was refused")]
    Refused,
    /// They cannot be had, or are not accepted, so trying again is pointless.
    #[error("{0}")]
    Credentials(String),
    #[error("the server's certificate is not trusted: {0}")]
    Untrusted(String),
    #[error("the API server did not answer for {}s: {cause}", .after.as_secs())]
    Away { after: Duration, cause: String },
    #[error("this run no longer holds the lock: {0}")]
    LockLost(String),
}

#[derive(Clone, Debug)]
pub struct Cause {
    pub field: String,
    pub message: String,
}

impl ApiError {
    pub(super) fn from_reply(code: u16, body: &[u8], retry_after: Option<Duration>) -> Self {
        let status: Value = serde_json::from_slice(body).unwrap_or_default();
        let message = match status.text("/message") {
            "" => format!("HTTP {code}: {}", String::from_utf8_lossy(&body[..body.len().min(200)]).trim()),
            message => message.to_owned(),
        };
        let cause =
            |cause: &Value| Cause { field: cause.text("/field").into(), message: cause.text("/message").into() };
        Self::Status { code, message, causes: status.items("/details/causes").iter().map(cause).collect(), retry_after }
    }

    pub(super) fn from_client(error: &kube::Error) -> Self {
        let chain: Vec<_> = std::iter::successors(Some(error as &dyn Error), |error| beneath(*error)).collect();
        let cause = chain.last().map(ToString::to_string).unwrap_or_default();
        let is_refused = |error: &io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
        let auth = match error {
            kube::Error::Auth(auth) => Some(auth),
            _ => chain.iter().find_map(|link| link.downcast_ref()),
        };
        match (auth, chain.iter().find_map(|link| link.downcast_ref())) {
            // Its own text quotes the command's output, which may hold a token.
            (Some(AuthError::AuthExecRun { out, .. }), _) => {
                Self::Credentials(format!("the kubeconfig's auth-provider failed ({})", out.status))
            }
            (Some(_), _) => Self::Credentials(format!("cannot get credentials: {cause}")),
            (
                _,
                Some(rustls::Error::InvalidCertificate(
                    CertificateError::UnknownIssuer | CertificateError::BadSignature,
                )),
            ) => Self::Untrusted("it is signed by an unknown authority".into()),
            (_, Some(rustls::Error::InvalidCertificate(why))) => Self::Untrusted(why.to_string()),
            (_, Some(rustls::Error::AlertReceived(alert))) if is_about_certificate(*alert) => {
                Self::Credentials(format!("the server wants a client certificate that it trusts ({alert:?})"))
            }
            _ if chain.iter().filter_map(|link| link.downcast_ref()).any(is_refused) => Self::Refused,
            _ => Self::Transport(cause),
        }
    }

    /// What to do about an error that [is fatal](Self::is_fatal).
    pub fn help(&self) -> Option<&'static str> {
        match self {
            Self::Credentials(_) => {
                Some("log in again or renew the credentials, and check them with `kubectl auth whoami`")
            }
            Self::Untrusted(_) => Some("check the kubeconfig's server, certificate-authority and tls-server-name"),
            Self::Away { .. } => {
                Some("check that `kubectl version` reaches it, and run again: what is done is not repeated")
            }
            Self::LockLost(_) => Some("run again: it waits for its turn, and what is done is not repeated"),
            _ => None,
        }
    }

    pub fn code(&self) -> Option<u16> {
        if let Self::Status { code, .. } = self { Some(*code) } else { None }
    }

    pub fn causes(&self) -> &[Cause] {
        if let Self::Status { causes, .. } = self { causes } else { &[] }
    }

    fn says(&self, phrase: &str) -> bool {
        matches!(self, Self::Status { message, .. } if message.contains(phrase))
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    /// The server found no object of this name, as opposed to no such kind or namespace.
    pub fn is_absence_of(&self, name: &str) -> bool {
        self.is_not_found() && self.says(&format!("\"{name}\" not found"))
    }

    pub fn is_forbidden(&self) -> bool {
        self.code() == Some(403)
    }

    /// A webhook or policy has judged the object. Whatever its code, that is final.
    pub fn is_denial(&self) -> bool {
        self.says("denied the request") || self.says("denied request")
    }

    /// The object is not the one, or not in the state, that the request assumed.
    pub fn is_conflict(&self) -> bool {
        let replaced = self.causes().iter().any(|cause| cause.field == "metadata.uid");
        !self.is_denial() && (self.code() == Some(409) || replaced)
    }

    /// A creation found the name taken. Quota admission answers 409 too, when it has lost a race of its own.
    pub fn is_name_taken(&self) -> bool {
        self.is_conflict() && self.says("already exists")
    }

    /// The object itself is at fault. The server reports a misspelt field in an apply, or an object too large
    /// for etcd, as an error of its own.
    pub fn is_invalid(&self) -> bool {
        let phrases = ["failed to create typed", "etcdserver: request is too large", "message larger than max"];
        matches!(self.code(), Some(400 | 413 | 422)) || phrases.iter().any(|phrase| self.says(phrase))
    }

    /// Whether the kind's schema has refused it. An apply reports an unknown field or a wrong type as a server's error.
    pub fn is_against_schema(&self) -> bool {
        self.is_invalid() || self.to_string().contains("failed to create typed patch object")
    }

    pub fn is_webhook_down(&self) -> bool {
        !self.is_denial() && (self.says("failed calling") || self.says("conversion webhook for"))
    }

    /// The cluster is still setting up or clearing away something that the write needs.
    pub fn is_premature(&self) -> bool {
        let phrases = [
            "error looking up service account",
            "status unknown for quota",
            "is being terminated",
            "No API token found",
        ];
        self.is_webhook_down() || (!self.is_denial() && phrases.iter().any(|phrase| self.says(phrase)))
    }

    /// The same request may well work in a moment.
    pub(super) fn is_transient(&self) -> bool {
        match self {
            Self::Transport(_) | Self::Timeout(_) | Self::Refused => true,
            // Admission says this until its caches are filled.
            Self::Status { code: 403, .. } => !self.is_denial() && self.says("not yet ready to handle request"),
            Self::Status { code: 408 | 429 | 500 | 502..=504, .. } => {
                !self.is_denial() && !self.is_invalid() && !self.is_premature()
            }
            _ => false,
        }
    }

    /// A server that has just started says this until it has read its roles and CRDs.
    pub(super) fn may_be_from_cold_start(&self) -> bool {
        let is_unknown_path = self.says("could not find the requested resource") || self.says("page not found");
        !self.is_denial() && (self.is_forbidden() || (self.is_not_found() && is_unknown_path))
    }

    pub(super) fn retry_after(&self) -> Duration {
        if let Self::Status { retry_after: Some(asked), .. } = self { *asked } else { Duration::ZERO }
    }

    /// No further request can be expected to work.
    pub fn is_fatal(&self) -> bool {
        matches!(self, Self::Away { .. } | Self::LockLost(_) | Self::Credentials(_) | Self::Untrusted(_))
    }
}

/// The source of an error. That of an `io::Error` would skip the error that it wraps.
fn beneath<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped),
        None => error.source(),
    }
}

fn is_about_certificate(alert: AlertDescription) -> bool {
    use AlertDescription::{BadCertificate, CertificateExpired, CertificateRequired, CertificateUnknown, UnknownCA};
    matches!(alert, BadCertificate | CertificateExpired | CertificateRequired | CertificateUnknown | UnknownCA)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_passing_faults_are_tried_again() {
        let cases = [
            (500, "etcdserver: leader changed", true, false),
            (429, "slow down", true, false),
            (500, "admission webhook \"a\" denied the request: no", false, false),
            (500, "Internal error occurred: failed calling webhook \"a\": connection refused", false, true),
            (500, "failed to create typed patch object: .spec.replicaz: field not declared in schema", false, false),
            (500, "etcdserver: request is too large", false, false),
            (403, "namespace a is being terminated", false, true),
            (403, "forbidden", false, false),
            (403, "configmaps \"a\" is forbidden: not yet ready to handle request", true, false),
        ];
        for (code, message, transient, premature) in cases {
            let error =
                ApiError::from_reply(code, serde_json::json!({"message": message}).to_string().as_bytes(), None);
            assert_eq!((error.is_transient(), error.is_premature()), (transient, premature), "{message}");
        }
    }
}
