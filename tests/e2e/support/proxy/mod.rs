//! A plain-HTTP proxy in front of a sandbox, which logs requests and injects faults.
//!
//! Every request goes on as the administrator's, whatever token it came with; `--as` still works.

mod connection;
mod gateway;
mod request;

use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{collections::HashMap, thread};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;
use tempfile::TempDir;

use super::{Api, Cluster};
pub use gateway::{Authority, TlsFront, Tunnel};
pub use request::Request;

/// What to do with one request.
pub enum Action {
    Pass,
    /// Passes it on after a while.
    Delay(Duration),
    /// Hangs up without passing it on.
    DropBefore,
    /// Passes it on, then hangs up in place of the reply.
    DropAfter,
    /// Neither passes it on nor answers, until the client gives up.
    Stall,
    /// Answers with a `Status` in the server's place. `retry_after` is in seconds.
    Refuse {
        code: u16,
        message: String,
        retry_after: Option<u32>,
    },
    /// Answers with this body in the server's place.
    Answer(serde_json::Value),
    /// The same with text, as a log is.
    Text(String),
    /// Passes it on, and calls this before the client gets the reply.
    After(Box<dyn FnOnce()>),
    /// Hangs up in the middle of a watch. This and the next two pass any other request.
    CutWatch(Duration),
    /// Ends a watch cleanly, as a server's own timeout does.
    EndWatch(Duration),
    /// Ends a watch with a 410 event, which tells the client to list again.
    ExpireWatch(Duration),
}

impl Action {
    pub fn refuse(code: u16, message: &str) -> Self {
        Self::Refuse { code, message: message.into(), retry_after: None }
    }

    pub fn after(callback: impl FnOnce() + 'static) -> Self {
        Self::After(Box::new(callback))
    }
}

type Hook = Box<dyn FnMut(&Request) -> Action + Send>;

pub struct Proxy {
    shared: Arc<Shared>,
    address: SocketAddr,
    kubeconfig: PathBuf,
    _folder: TempDir,
}

struct Shared {
    upstream: Api,
    hook: Mutex<Hook>,
    log: Mutex<Log>,
    stopped: AtomicBool,
}

#[derive(Default)]
struct Log {
    requests: Vec<Request>,
    open: HashMap<usize, TcpStream>,
    most_open: usize,
    faults: usize,
}

impl Proxy {
    pub fn new(cluster: &Cluster) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let shared = Arc::new(Shared {
            upstream: Api::clone(cluster),
            hook: Mutex::new(Box::new(|_| Action::Pass)),
            log: Mutex::default(),
            stopped: AtomicBool::new(false),
        });
        let accepting = shared.clone();
        thread::spawn(move || accept(&listener, &accepting));

        let folder = tempfile::tempdir().unwrap();
        let kubeconfig = folder.path().join("kubeconfig");
        // Plain HTTP needs no authority, but without one each run would load all of the system's.
        let authority = BASE64_STANDARD.encode(cluster.sandbox().certificate_authority());
        let endpoint = json!({"server": format!("http://{address}"), "certificate-authority-data": authority});
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "proxy",
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "proxy"}}],
            "clusters": [{"name": "proxy", "cluster": endpoint}],
            "users": [{"name": "proxy", "user": {}}],
        });
        std::fs::write(&kubeconfig, config.to_string()).unwrap();
        Self { shared, address, kubeconfig, _folder: folder }
    }

    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    pub fn server(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Decides each request from now on. Calls come one at a time, so the hook can count.
    pub fn on_request(&self, hook: impl FnMut(&Request) -> Action + Send + 'static) {
        *self.shared.hook.lock().unwrap() = Box::new(hook);
    }

    pub fn pass_all(&self) {
        self.on_request(|_| Action::Pass);
    }

    /// In order of arrival, whatever the hook did with them.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.log.lock().unwrap().requests.clone()
    }

    pub fn writes(&self) -> Vec<Request> {
        self.requests().into_iter().filter(Request::is_write).collect()
    }

    /// How many requests a hook has not simply passed on, so that a test can tell that its fault has fired.
    pub fn faults(&self) -> usize {
        self.shared.log.lock().unwrap().faults
    }

    pub fn open_connections(&self) -> usize {
        self.shared.log.lock().unwrap().open.len()
    }

    /// The most that were open at once.
    pub fn most_connections(&self) -> usize {
        self.shared.log.lock().unwrap().most_open
    }

    /// Forgets the requests and the peak so far.
    pub fn clear(&self) {
        let mut log = self.shared.log.lock().unwrap();
        log.requests.clear();
        log.most_open = log.open.len();
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::SeqCst);
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(self.address);
        for stream in self.shared.log.lock().unwrap().open.values() {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }
}

fn accept(listener: &TcpListener, shared: &Arc<Shared>) {
    for (id, stream) in listener.incoming().flatten().enumerate() {
        if shared.stopped.load(Ordering::SeqCst) {
            return;
        }
        let mut log = shared.log.lock().unwrap();
        log.open.insert(id, stream.try_clone().unwrap());
        log.most_open = log.most_open.max(log.open.len());
        let shared = shared.clone();
        thread::spawn(move || {
            // An error means that one side hung up, which the other learns from the shutdown.
            let _ = connection::serve(&stream, &shared);
            let _ = stream.shutdown(Shutdown::Both);
            shared.log.lock().unwrap().open.remove(&id);
        });
    }
}
