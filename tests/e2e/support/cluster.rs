//! Sandboxes for tests: shared ones that start on first use, and private ones.

use std::collections::HashMap;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Condvar, LazyLock, Mutex};
use std::thread::ThreadId;

use fitout::Platform;
use fitout::sandbox::{Options, Sandbox};
use tokio::runtime::Runtime;

use super::Api;

/// Each takes half a gigabyte, and most of a core while it starts.
const MOST_PRIVATE: usize = 3;

/// Runs every sandbox's simulated nodes.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// The shared Kubernetes server. Like the other shared ones it is unmarked and calls webhooks, so
/// fitout takes it for a real cluster, and the test plays the operators.
pub fn kubernetes() -> &'static Cluster {
    static SHARED: LazyLock<Cluster> = LazyLock::new(|| Cluster::start(lifelike(Platform::Kubernetes), None));
    &SHARED
}

pub fn openshift3() -> &'static Cluster {
    static SHARED: LazyLock<Cluster> = LazyLock::new(|| Cluster::start(lifelike(Platform::OpenShift3), None));
    &SHARED
}

pub fn openshift4() -> &'static Cluster {
    static SHARED: LazyLock<Cluster> = LazyLock::new(|| Cluster::start(lifelike(Platform::OpenShift4), None));
    &SHARED
}

fn lifelike(platform: Platform) -> Options {
    Options::new(platform).unmarked().with_webhooks()
}

/// A sandbox, which dereferences to its [`Api`].
pub struct Cluster {
    api: Api,
    sandbox: Sandbox,
    _slot: Option<Slot>,
}

impl Cluster {
    /// Like the shared one, but this test's alone. It costs several seconds.
    pub fn private(platform: Platform) -> Self {
        Self::private_with(lifelike(platform))
    }

    pub fn private_with(options: Options) -> Self {
        Self::start(options, Some(Slot::take()))
    }

    fn start(options: Options, slot: Option<Slot>) -> Self {
        let sandbox = RUNTIME.block_on(Sandbox::start(options, |_| ())).unwrap_or_else(|error| panic!("{error}"));
        Self { api: Api::new(&sandbox), sandbox, _slot: slot }
    }

    pub fn kubeconfig(&self) -> &Path {
        self.sandbox.kubeconfig()
    }

    /// For its address, authority and token.
    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    pub fn stop_api_server(&self) {
        self.sandbox.stop_api_server();
    }

    pub fn restart_api_server(&self) {
        RUNTIME.block_on(self.sandbox.restart_api_server()).unwrap();
    }
}

impl Deref for Cluster {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

/// A `FITOUT_SANDBOX_BIN` for a fitout that starts its own sandbox.
pub(super) fn programs(platform: Platform) -> PathBuf {
    RUNTIME.block_on(fitout::sandbox::install(platform, |_| ())).unwrap_or_else(|error| panic!("{error}"))
}

static HOLDERS: LazyLock<Mutex<HashMap<ThreadId, usize>>> = LazyLock::new(Mutex::default);
static FREED: Condvar = Condvar::new();

/// Leave to run a private sandbox. A test that has one gets more at once, so tests cannot deadlock.
pub(super) struct Slot(ThreadId);

impl Slot {
    pub(super) fn take() -> Self {
        let test = std::thread::current().id();
        let is_full = |held: &mut HashMap<_, _>| held.len() >= MOST_PRIVATE && !held.contains_key(&test);
        *FREED.wait_while(HOLDERS.lock().unwrap(), is_full).unwrap().entry(test).or_default() += 1;
        Self(test)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut holders = HOLDERS.lock().unwrap();
        holders.entry(self.0).and_modify(|count| *count -= 1);
        holders.retain(|_, count| *count > 0);
        FREED.notify_all();
    }
}
