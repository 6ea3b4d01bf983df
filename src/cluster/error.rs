//! Why a request failed, and whether to try it again.

use std::time::Duration;

use serde_json::Value;

use crate::model::Fields;

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    /// The server answered, and said no.
    #[error("{message}")]
    Status { code: u16, message: String, causes: Vec<Cause>, retry_after: Option<Duration> },
    #[error("{0}")]
    Transport(String),
    /// Credentials or certificates are at fault, so trying again is pointless.
    #[error("{0}")]
    Credentials(String),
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
        let root = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source()).last();
        let cause = root.map(ToString::to_string).unwrap_or_default();
        match error {
            // Its own text quotes the plugin's command and output, and either may hold a token.
            kube::Error::Auth(kube::client::AuthError::AuthExecRun { out, .. }) => {
                let said = String::from_utf8_lossy(&out.stderr);
                Self::Credentials(format!(
                    "the kubeconfig's credential plugin failed ({}): {}",
                    out.status,
                    said.trim()
                ))
            }
            kube::Error::Auth(kube::client::AuthError::AuthExecParse(_)) => {
                Self::Credentials("the kubeconfig's credential plugin printed no ExecCredential".into())
            }
            kube::Error::Auth(_) => Self::Credentials(format!("cannot get credentials: {cause}")),
            _ if cause.contains("certificate") => Self::Credentials(cause),
            _ => Self::Transport(cause),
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

    /// The object itself is at fault. The server reports a misspelt field in an apply as its own error.
    pub fn is_invalid(&self) -> bool {
        matches!(self.code(), Some(400 | 413 | 422)) || self.says("failed to create typed patch object")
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
            Self::Transport(_) => true,
            Self::Status { code: 408 | 429 | 500 | 502..=504, .. } => {
                !self.is_denial() && !self.is_invalid() && !self.is_premature()
            }
            _ => false,
        }
    }

    /// No further request can be expected to work.
    pub fn is_fatal(&self) -> bool {
        matches!(self, Self::Away { .. } | Self::LockLost(_) | Self::Credentials(_) | Self::Status { code: 401, .. })
    }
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
            (403, "namespace a is being terminated", false, true),
            (403, "forbidden", false, false),
        ];
        for (code, message, transient, premature) in cases {
            let error =
                ApiError::from_reply(code, serde_json::json!({"message": message}).to_string().as_bytes(), None);
            assert_eq!((error.is_transient(), error.is_premature()), (transient, premature), "{message}");
        }
    }
}
