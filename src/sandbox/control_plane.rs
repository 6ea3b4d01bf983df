//! The three programs: their flags, their files and their lives.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::api::Api;
use super::credentials::Credentials;
use super::programs::{API_SERVER, CONTROLLER_MANAGER, ETCD, Programs};
use super::{Error, Options};
use crate::model::Platform;
use crate::run::Guard;

/// Generous, because a busy machine is no reason to fail; a program that exits is noticed at once.
const PATIENCE: Duration = Duration::from_secs(180);
const POLL: Duration = Duration::from_millis(25);
/// A socket in the private folder keeps other users out of etcd, which insists on the form `name:port`.
const ETCD_SOCKET: &str = "etcd:0";
const ENCRYPTION_CONFIG: &str = "encryption.json";

pub struct ControlPlane {
    pub server: String,
    pub kubeconfig: PathBuf,
    pub credentials: Credentials,
    port: u16,
    dead_end: u16,
    options: Options,
    programs: Programs,
    running: Mutex<BTreeMap<&'static str, Child>>,
    guard: Guard,
}

impl ControlPlane {
    /// Writes the files, and starts no program yet.
    pub async fn new(programs: Programs, options: Options, tasks: &mut JoinSet<()>) -> Result<Self, Error> {
        let temp = std::env::temp_dir();
        let guard = Guard::new(&temp, "fitout-sandbox-")
            .map_err(Error::cannot(format!("make a folder in {}", temp.display())))?;
        let port = free_port()?;
        let plane = Self {
            server: format!("https://127.0.0.1:{port}"),
            kubeconfig: guard.folder().join("kubeconfig"),
            credentials: Credentials::generate().map_err(Error::cannot("make its certificates"))?,
            port,
            dead_end: dead_end(tasks).await.map_err(Error::cannot("listen on 127.0.0.1"))?,
            options,
            programs,
            running: Mutex::default(),
            guard,
        };
        let credentials = &plane.credentials;
        plane.write("ca.crt", &credentials.authority_pem)?;
        plane.write("server.crt", &credentials.server_certificate)?;
        plane.write("server.key", &credentials.server_key)?;
        plane.write("accounts.key", &credentials.account_key)?;
        plane.write("accounts.pub", &credentials.account_public_key)?;
        plane.write("tokens.csv", &credentials.token_file())?;
        plane.write("kubeconfig", &format!("{:#}\n", credentials.kubeconfig(&plane.server)))?;
        Ok(plane)
    }

    pub async fn start_etcd(&self) -> Result<(), Error> {
        let mut command = isolated(&self.programs.etcd, self.guard.folder());
        command.args([
            "--data-dir=etcd",
            &format!("--listen-client-urls=unix://{ETCD_SOCKET}"),
            &format!("--advertise-client-urls=unix://{ETCD_SOCKET}"),
            "--listen-peer-urls=unix://peer:0",
            "--initial-advertise-peer-urls=unix://peer:0",
            "--initial-cluster=default=unix://peer:0",
            "--enable-grpc-gateway=false",
            "--unsafe-no-fsync",
            // A lone member still waits out an election before it serves.
            "--heartbeat-interval=10",
            "--election-timeout=100",
        ]);
        if cfg!(target_arch = "aarch64") {
            command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        }
        self.spawn(ETCD, command)?;
        let socket = self.guard.folder().join(ETCD_SOCKET);
        let listening = async {
            while !socket.exists() {
                sleep(POLL).await;
            }
        };
        self.supervise("start etcd", listening).await
    }

    pub async fn start_api_server(&self, api: &Api) -> Result<(), Error> {
        let mut command = isolated(&self.programs.api_server, self.guard.folder());
        command.args(api_server_flags(self.options, self.port));
        command.envs(api_server_environment(self.options, self.dead_end));
        self.write(ENCRYPTION_CONFIG, &self.credentials.encryption_config().to_string())?;
        self.spawn(API_SERVER, command)?;
        let ready = async {
            while !api.is_ready().await {
                sleep(POLL * 2).await;
            }
        };
        self.supervise("start its API server", ready).await?;
        // The key has been read, and should not lie beside the data that it protects.
        std::fs::remove_file(self.guard.folder().join(ENCRYPTION_CONFIG)).map_err(Error::cannot("remove a key file"))
    }

    pub fn stop_api_server(&self) {
        if let Some(child) = self.running.lock().remove(API_SERVER) {
            end(child);
        }
    }

    pub fn start_controller_manager(&self) -> Result<(), Error> {
        let mut command = isolated(&self.programs.controller_manager, self.guard.folder());
        command.args([
            "--kubeconfig=kubeconfig",
            "--secure-port=0",
            "--leader-elect=false",
            // The simulated nodes send no heartbeats and attach nothing. The real binder would delete a
            // released hostPath volume's folder from this machine.
            "--controllers=*,-nodelifecycle,-attachdetach,-persistentvolume-binder,-persistentvolume-expander,-ttl",
            "--service-account-private-key-file=accounts.key",
            "--root-ca-file=ca.crt",
            // Otherwise it creates this folder under /usr/libexec.
            "--flex-volume-plugin-dir=volume-plugins",
            "--kube-api-qps=2000",
            "--kube-api-burst=4000",
            "--concurrent-namespace-syncs=20",
        ]);
        if self.options.platform == Platform::OpenShift3 {
            command.arg("--port=0");
        }
        self.spawn(CONTROLLER_MANAGER, command)
    }

    /// Awaits `work`, unless a program exits or patience runs out first.
    pub async fn supervise<T>(&self, action: &str, work: impl Future<Output = T>) -> Result<T, Error> {
        tokio::select! {
            done = work => Ok(done),
            error = self.failure() => Err(error),
            () = sleep(PATIENCE) => {
                let logs: String = self.running.lock().keys().map(|name| format!("\n{name}:{}", self.guard.last_words(name))).collect();
                Err(Error::new(format!("the sandbox did not {action} within {} s{logs}", PATIENCE.as_secs()))
                    .help("check that this machine has 1 GB of memory to spare, and try again"))
            }
        }
    }

    pub async fn failure(&self) -> Error {
        loop {
            let ended = self.running.lock().iter_mut().find_map(|(name, child)| Some((*name, child.try_wait().ok()??)));
            if let Some((name, status)) = ended {
                return Error::new(format!("the sandbox's {name} ended ({status}){}", self.guard.last_words(name)))
                    .help(self.programs.advice());
            }
            sleep(POLL * 4).await;
        }
    }

    fn spawn(&self, name: &'static str, mut command: Command) -> Result<(), Error> {
        let action = format!("run {}", command.get_program().display());
        let child = self.guard.spawn(&mut command, name);
        let child = child.map_err(|cause| Error::cannot(action)(cause).help(self.programs.advice()))?;
        self.running.lock().insert(name, child);
        Ok(())
    }

    fn write(&self, name: &str, text: &str) -> Result<(), Error> {
        let path = self.guard.folder().join(name);
        std::fs::write(&path, text).map_err(Error::cannot(format!("write {}", path.display())))
    }
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        std::mem::take(self.running.get_mut()).into_values().for_each(end);
    }
}

/// There is no data to save, and a graceful stop waits for open watches and dead APIServices.
fn end(mut child: Child) {
    // Either fails only for a process that is already gone.
    let _ = child.kill();
    let _ = child.wait();
}

/// The environment is empty: the programs read settings, proxies and cloud credentials from it.
fn isolated(program: &Path, folder: &Path) -> Command {
    let mut command = Command::new(program);
    // Collecting garbage half as often trades some memory for a faster start.
    command.current_dir(folder).env_clear().env("TMPDIR", folder).env("GOGC", "200");
    command
}

/// Go sends all but loopback addresses to the proxy. So an APIService behind an ExternalName, or a
/// conversion webhook, reaches no other host whatever the manifests say.
fn api_server_environment(options: Options, dead_end: u16) -> BTreeMap<&'static str, String> {
    let proxies = ["HTTPS_PROXY", "HTTP_PROXY"].map(|name| (name, format!("http://127.0.0.1:{dead_end}")));
    proxies.into_iter().chain(options.webhooks.then(|| ("NO_PROXY", ".svc".to_owned()))).collect()
}

fn api_server_flags(options: Options, port: u16) -> Vec<String> {
    let mut flags = vec![
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--tls-cert-file=server.crt",
        "--tls-private-key-file=server.key",
        "--cert-dir=.",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--service-account-key-file=accounts.pub",
        "--allow-privileged=true",
        "--profiling=false",
        // With these two, every Service that the server dials is on loopback.
        "--service-cluster-ip-range=127.96.0.0/16",
        "--endpoint-reconciler-type=none",
    ];
    flags.extend(match options.platform {
        Platform::OpenShift3 => [
            "--insecure-port=0",
            "--feature-gates=ServerSideApply=false,DryRun=false",
            "--runtime-config=extensions/v1beta1/deployments=true,coordination.k8s.io/v1=false,coordination.k8s.io/v1beta1=false",
        ]
        .as_slice(),
        Platform::Kubernetes | Platform::OpenShift4 => &[
            "--service-account-signing-key-file=accounts.key",
            "--service-account-issuer=https://kubernetes.default.svc",
        ],
    });
    // The first plugin taints each new node until a controller that does not run here clears it.
    flags.push(if options.webhooks {
        "--disable-admission-plugins=TaintNodesByCondition"
    } else {
        "--disable-admission-plugins=TaintNodesByCondition,MutatingAdmissionWebhook,ValidatingAdmissionWebhook"
    });
    let computed = [
        format!("--secure-port={port}"),
        format!("--etcd-servers=unix://{ETCD_SOCKET}"),
        format!("--encryption-provider-config={ENCRYPTION_CONFIG}"),
    ];
    flags.into_iter().map(String::from).chain(computed).collect()
}

/// A port below those that the system hands out, so that no connection takes it before the server
/// has bound it, or while the server restarts.
fn free_port() -> Result<u16, Error> {
    std::iter::repeat_with(|| fastrand::u16(12_000..30_000))
        .take(100)
        .find(|port| std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok())
        .ok_or_else(|| Error::new("the sandbox found no free port on 127.0.0.1"))
}

/// Listens on a port and hangs up on every caller.
async fn dead_end(tasks: &mut JoinSet<()>) -> std::io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let port = listener.local_addr()?.port();
    tasks.spawn(async move { while listener.accept().await.is_ok() {} });
    Ok(port)
}

#[cfg(test)]
mod tests {
    use std::net::SocketAddr;

    use clap::ValueEnum;
    use ipnet::Ipv4Net;

    use super::*;

    /// It reads the settings and dials nothing: a probe that got through would itself be the harm.
    #[test]
    fn the_api_server_is_kept_to_loopback() {
        for platform in Platform::value_variants() {
            let options = Options::new(*platform);
            let flags = api_server_flags(options, 12_345);
            let flag =
                |name: &str| flags.iter().rev().find_map(|flag| flag.strip_prefix(&format!("--{name}="))).unwrap();
            for name in ["bind-address", "advertise-address"] {
                assert!(flag(name).parse::<Ipv4Addr>().unwrap().is_loopback(), "{name}");
            }
            let services: Ipv4Net = flag("service-cluster-ip-range").parse().unwrap();
            assert!(services.network().is_loopback() && services.broadcast().is_loopback());
            assert!(flag("etcd-servers").starts_with("unix://"));
            assert!(flag("disable-admission-plugins").contains("MutatingAdmissionWebhook,ValidatingAdmissionWebhook"));
            // It would dial a Service's endpoints, which a manifest can set to any address.
            assert!(!flags.iter().any(|flag| flag.starts_with("--enable-aggregator-routing")));

            let environment = api_server_environment(options, 23_456);
            assert_eq!(Vec::from_iter(environment.keys().copied()), ["HTTPS_PROXY", "HTTP_PROXY"]);
            for proxy in environment.values() {
                let address: SocketAddr = proxy.trim_start_matches("http://").parse().unwrap();
                assert_eq!(address, (Ipv4Addr::LOCALHOST, 23_456).into());
            }
        }
    }

    #[test]
    fn the_programs_inherit_no_variable() {
        let output = isolated(Path::new("/usr/bin/env"), Path::new("/")).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), "GOGC=200\nTMPDIR=/\n");
    }
}
