//! An invocation's connection to its cluster, and the check that it is the cluster that was meant.
//!
//! A cluster has no name of its own. Its `kube-system` Namespace lasts as long as it does, so that UID stands in.

use super::failure::Failure;
use crate::client::{ApiError, Client};
use crate::model::{Access, Fields, InputError, Installation, Key, Resource};

/// It need not have sent anything yet.
pub struct Link {
    /// With the context that was chosen; None inside a cluster.
    pub access: Access,
    pub client: Client,
    pub server: String,
    pub installation: Installation,
    /// The UID that the cluster must have.
    pub pin: Option<String>,
}

impl Link {
    pub fn name(&self) -> &str {
        self.access.context.as_deref().unwrap_or("in-cluster")
    }

    /// The cluster's UID, if the account may read it. A cluster other than the pinned one is bad input.
    pub async fn identify(&self) -> Result<Option<String>, Failure> {
        let namespaces = Resource::new("v1", "Namespace", "namespaces", false);
        let found = match self.client.get(&namespaces, &Key::namespace("kube-system")).await {
            Ok(namespace) => namespace.map(|namespace| namespace.uid().to_owned()),
            Err(error) if error.is_forbidden() => None,
            Err(error) => return Err(self.unusable(&error)),
        };
        let server = &self.server;
        let error = match (&self.pin, &found) {
            (Some(pin), Some(found)) if pin != found => InputError::new(format!(
                "the cluster at {server} has the UID {found}, and `uid` asks for {pin}"
            ))
            .help("choose the right context, or change `uid` if the cluster was built anew; nothing was written"),
            (Some(_), None) => {
                InputError::new(format!("`uid` is set, and the UID of the cluster at {server} cannot be read"))
                    .help("let the account get the Namespace kube-system; nothing was written")
            }
            _ => return Ok(found),
        };
        Err(error.into())
    }

    /// It sends nothing unless there is a pin.
    pub async fn check_pin(&self) -> Result<(), Failure> {
        if self.pin.is_some() {
            self.identify().await?;
        }
        Ok(())
    }

    pub fn unusable(&self, error: &ApiError) -> Failure {
        let place = self.access.context.as_ref().map(|name| format!(" (context {name})")).unwrap_or_default();
        let help = match error {
            ApiError::Credentials(_) | ApiError::Untrusted(_) => error.help().unwrap_or_default(),
            _ => "check that `kubectl version` reaches it, or choose another with --context",
        };
        let error = InputError::new(format!("cannot use the cluster at {}{place}: {error}", self.server));
        Failure::NoCluster(error.help(format!("{help}; nothing was written")))
    }
}
