//! A throwaway control plane on loopback: real etcd, kube-apiserver and controller manager, with
//! simulated nodes that report pods as running. No container runs.
//!
//! ```no_run
//! # async fn example() -> Result<(), fitout::sandbox::Error> {
//! use fitout::{Platform, sandbox::{Options, Sandbox}};
//!
//! let sandbox = Sandbox::start(Options::new(Platform::Kubernetes), |step| eprintln!("{step}")).await?;
//! println!("{}", sandbox.kubeconfig().display());
//! # Ok(()) }
//! ```

mod api;
mod control_plane;
mod credentials;
mod error;
mod kinds;
mod options;
mod programs;
mod seed;
mod simulate;

use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::task::JoinSet;

use crate::model::Platform;
use api::Api;
use control_plane::ControlPlane;
pub use error::Error;
pub use options::Options;
use programs::Programs;

/// A running control plane. Dropping it ends its processes and removes its files; so does the death
/// of this process. The simulated nodes are tasks of the Tokio runtime that started it.
pub struct Sandbox {
    // Declared first, so that the tasks end before their server does.
    _tasks: JoinSet<()>,
    plane: ControlPlane,
    api: Api,
}

impl Sandbox {
    /// Installs the programs if need be, starts them, and returns once workloads can be run.
    pub async fn start(options: Options, progress: impl Fn(&str) + Send + Sync) -> Result<Self, Error> {
        let programs = Programs::provide(options.platform, &progress).await?;
        progress(&format!("Starting a sandbox ({})", options.platform));
        let mut tasks = JoinSet::new();
        let plane = ControlPlane::new(programs, options, &mut tasks).await?;
        let api = Api::new(&plane.server, &plane.credentials)?;
        plane.start_etcd().await?;
        plane.start_api_server(&api).await?;

        // Kinds come first: the garbage collector looks for new ones only twice a minute.
        plane.supervise("accept its kinds", api.create_all(seed::kinds(options.platform))).await??;
        if options.controllers {
            plane.start_controller_manager()?;
        }
        for objects in seed::objects(options) {
            plane.supervise("accept its first objects", api.create_all(objects)).await??;
        }
        if options.controllers {
            simulate::spawn(&api, options, &mut tasks);
            plane.supervise("start its controllers", controllers_at_work(&api)).await?;
        }
        Ok(Self { _tasks: tasks, plane, api })
    }

    /// An administrator's kubeconfig, with the one context `sandbox`.
    pub fn kubeconfig(&self) -> &Path {
        &self.plane.kubeconfig
    }

    /// Such as `https://127.0.0.1:23456`.
    pub fn server(&self) -> &str {
        &self.plane.server
    }

    /// The authority behind the server's certificate, as PEM.
    pub fn certificate_authority(&self) -> &str {
        &self.plane.credentials.authority_pem
    }

    /// The bearer token of `admin`, who may do anything, impersonation included.
    pub fn token(&self) -> &str {
        &self.plane.credentials.token
    }

    /// Kills the API server, as a crash would. Its data stays.
    pub fn stop_api_server(&self) {
        self.plane.stop_api_server();
    }

    /// Kills the API server if it runs, starts it on the same port, and returns once it is ready.
    pub async fn restart_api_server(&self) -> Result<(), Error> {
        self.plane.stop_api_server();
        self.plane.start_api_server(&self.api).await
    }

    /// Returns only if one of the programs ends by itself.
    pub async fn failure(&self) -> Error {
        self.plane.failure().await
    }
}

/// Installs a platform's programs ahead of their use, and returns a folder that suits `FITOUT_SANDBOX_BIN`.
pub async fn install(platform: Platform, progress: impl Fn(&str) + Send + Sync) -> Result<PathBuf, Error> {
    Ok(Programs::provide(platform, &progress).await?.root)
}

/// Pods need their namespace's default account, and RBAC checks need the aggregated roles filled in.
async fn controllers_at_work(api: &Api) {
    let signs = [
        ("/api/v1/namespaces/default/serviceaccounts/default", "/metadata"),
        ("/apis/rbac.authorization.k8s.io/v1/clusterroles/admin", "/rules/0"),
    ];
    for (path, field) in signs {
        while !api.get(path).await.is_ok_and(|object| object.pointer(field).is_some()) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}
