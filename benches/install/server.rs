//! A fresh API server for one trial.

use std::path::Path;
use std::time::Duration;

use fitout::Platform;
use fitout::sandbox::Options;
use tempfile::NamedTempFile;

use crate::relay::Relay;
use crate::support::Cluster;

/// A server that has just started stays busy with its OpenAPI documents, among other things.
const SETTLE: Duration = Duration::from_secs(3);

/// A cluster in another region.
pub const FAR: Duration = Duration::from_millis(50);

pub struct Server {
    pub cluster: Cluster,
    relayed: Option<(Relay, NamedTempFile)>,
}

impl Server {
    /// Unmarked, so that fitout does all that it does for a real cluster. No controller competes for the cores.
    pub fn direct() -> Self {
        Self::with(Options::new(Platform::Kubernetes).unmarked().without_controllers())
    }

    pub fn with(options: Options) -> Self {
        let cluster = Cluster::private_with(options);
        std::thread::sleep(SETTLE);
        Self { cluster, relayed: None }
    }

    pub fn relayed(self, round_trip: Duration) -> Self {
        let Self { cluster, .. } = self;
        let address = cluster.sandbox().server().trim_start_matches("https://");
        let relay = Relay::new(address.parse().unwrap(), round_trip);
        let config =
            std::fs::read_to_string(cluster.kubeconfig()).unwrap().replace(address, &relay.address.to_string());
        let kubeconfig = NamedTempFile::new().unwrap();
        std::fs::write(&kubeconfig, config).unwrap();
        Self { cluster, relayed: Some((relay, kubeconfig)) }
    }

    pub fn at(round_trip_ms: u64) -> Self {
        let server = Self::direct();
        if round_trip_ms == 0 { server } else { server.relayed(Duration::from_millis(round_trip_ms)) }
    }

    pub fn kubeconfig(&self) -> &Path {
        self.relayed.as_ref().map_or(self.cluster.kubeconfig(), |(_, kubeconfig)| kubeconfig.path())
    }

    pub fn relay(&self) -> Option<&Relay> {
        self.relayed.as_ref().map(|(relay, _)| relay)
    }
}
