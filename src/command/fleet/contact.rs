//! The first requests to a cluster: whether it is there, and whether it is the one that its entry means.

use std::time::Duration;

use super::roster::{Cluster, Roster, same_installation};
use crate::command::failure::Failure;
use crate::command::invocation::Invocation;
use crate::model::{Attestation, InputError};
use crate::record::Store;

/// For how long the others wait for a cluster that does not answer.
pub const GRACE: Duration = Duration::from_secs(2);

/// Returns the cluster's attestation, if the account may read it. A kubeconfig that cannot be used is bad input, and
/// a server that cannot is [`Failure::NoCluster`].
pub async fn identify(
    roster: &Roster,
    cluster: &Cluster,
    invocation: &Invocation,
) -> Result<Option<Attestation>, Failure> {
    let link = invocation.link(&cluster.settings).await.map_err(|failure| match failure {
        Failure::NoCluster(error) => Failure::BadInput(error.at(cluster.entry.place("context"))),
        failure => failure,
    })?;
    let store = Store::new(&link.client, &link.installation);
    let (uid, attestation) = tokio::join!(link.identify(), store.attestation());
    let uid = uid.map_err(|failure| match failure {
        Failure::BadInput(error) => Failure::BadInput(error.at(cluster.entry.place("uid"))),
        failure => failure,
    })?;
    if let Some(uid) = uid {
        let mut reached = roster.reached.lock();
        let first = reached.entry((uid, link.installation.id.clone())).or_insert_with(|| cluster.name().to_owned());
        if first != cluster.name() {
            return Err(same_installation(cluster, first).into());
        }
    }
    let attestation = match attestation {
        Ok(attestation) => attestation.unwrap_or_default(),
        Err(error) if error.is_forbidden() => return Ok(None),
        Err(error) => return Err(link.unusable(&error)),
    };
    // The other entry may be in another shard, or not be chosen.
    let other = &attestation.cluster;
    if other != cluster.name() && roster.names.contains(other) && cluster.settings.uid.is_none() {
        let message = format!("`{}` reaches the cluster that the fleet has installed as `{other}`", cluster.name());
        let help = "check its context; if the cluster is meant to change its name, set the entry's `uid`";
        return Err(InputError::new(message).at(cluster.entry.place("context")).help(help).into());
    }
    Ok(Some(attestation))
}
