//! A fresh API server for one trial.

use std::path::Path;
use std::time::Duration;

use fitout::Platform;
use fitout::sandbox::Options;
use tempfile::NamedTempFile;

use crate::relay::Relay;
use crate::support::Cluster;

/// A server that has just started, or been given CRDs, stays busy with its OpenAPI documents among other things.
pub fn let_settle() {
    std::thread::sleep(Duration::from_secs(3));
}

pub struct Server {
    pub cluster: Cluster,
    relayed: Option<(Relay, NamedTempFile)>,
}

impl Server {
    /// Unmarked, so that fitout does all that it does for a real cluster. No controller competes for the cores.
    pub fn direct() -> Self {
        let cluster = Cluster::private_with(Options::new(Platform::Kubernetes).unmarked().without_controllers());
        let_settle();
        Self { cluster, relayed: None }
    }

    pub fn relayed(round_trip: Duration) -> Self {
        let Self { cluster, .. } = Self::direct();
        let address = cluster.sandbox().server().trim_start_matches("https://");
        let relay = Relay::new(address.parse().unwrap(), round_trip);
        let config =
            std::fs::read_to_string(cluster.kubeconfig()).unwrap().replace(address, &relay.address.to_string());
        let kubeconfig = NamedTempFile::new().unwrap();
        std::fs::write(&kubeconfig, config).unwrap();
        Self { cluster, relayed: Some((relay, kubeconfig)) }
    }

    pub fn at(round_trip_ms: u64) -> Self {
        if round_trip_ms == 0 { Self::direct() } else { Self::relayed(Duration::from_millis(round_trip_ms)) }
    }

    pub fn kubeconfig(&self) -> &Path {
        self.relayed.as_ref().map_or(self.cluster.kubeconfig(), |(_, kubeconfig)| kubeconfig.path())
    }

    pub fn relay(&self) -> Option<&Relay> {
        self.relayed.as_ref().map(|(relay, _)| relay)
    }
}
