//! A web server on loopback. With the right files, it is a chart repository, an OCI registry or a git repository.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const TOKEN: &str = "granted";

#[derive(Clone)]
pub struct Site {
    pub address: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    files: HashMap<String, Vec<u8>>,
    requests: usize,
    /// The `Authorization` that it wants.
    login: Option<String>,
    fault: Option<Fault>,
}

/// What goes wrong with every request.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    HangsUp,
    Truncates,
    Stalls,
    ClaimsAGigabyte,
}

pub fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes)))
}

impl Site {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { address: listener.local_addr().unwrap().to_string(), state: Arc::default() };
        let server = site.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = server.clone();
                std::thread::spawn(move || server.serve(stream));
            }
        });
        site
    }

    pub fn put(&self, path: &str, body: impl Into<Vec<u8>>) {
        self.state.lock().unwrap().files.insert(path.into(), body.into());
    }

    pub fn put_folder(&self, path: &str, folder: &Path) {
        for entry in folder.read_dir().unwrap().map(Result::unwrap) {
            let path = format!("{path}/{}", entry.file_name().display());
            if entry.path().is_dir() {
                self.put_folder(&path, &entry.path());
            } else {
                self.put(&path, std::fs::read(entry.path()).unwrap());
            }
        }
    }

    /// Stores a blob of an OCI repository, and returns its descriptor.
    pub fn put_blob(&self, repository: &str, kind: &str, bytes: Vec<u8>) -> Value {
        let descriptor = json!({"mediaType": kind, "digest": sha256(&bytes), "size": bytes.len()});
        self.put(&format!("/v2/{repository}/blobs/{}", sha256(&bytes)), bytes);
        descriptor
    }

    /// Returns the manifest's digest.
    pub fn put_artifact(&self, repository: &str, tag: &str, config: Value, layers: &[Value]) -> String {
        let manifest =
            json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers}).to_string();
        let digest = sha256(manifest.as_bytes());
        for reference in [tag, &digest] {
            self.put(&format!("/v2/{repository}/manifests/{reference}"), manifest.clone());
        }
        digest
    }

    /// `user:password`. As a registry, it exchanges that for a token.
    pub fn require_login(&self, login: &str) {
        self.state.lock().unwrap().login = Some(format!("Basic {}", BASE64_STANDARD.encode(login)));
    }

    pub fn fail(&self, fault: Option<Fault>) {
        self.state.lock().unwrap().fault = fault;
    }

    /// How many there have been since this was last asked.
    pub fn take_requests(&self) -> usize {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }

    fn serve(&self, mut stream: TcpStream) {
        let mut reader = BufReader::new(stream.try_clone().unwrap());
        // A client that tries TLS first sends no line.
        if !reader.fill_buf().is_ok_and(|start| start.first().is_some_and(u8::is_ascii_uppercase)) {
            return;
        }
        let head: Vec<String> = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let (status, headers, mut body) = self.answer(&head);
        let mut length = body.len();
        let fault = self.state.lock().unwrap().fault;
        match fault {
            Some(Fault::HangsUp) => return,
            Some(Fault::Stalls) => return drop(stream.read(&mut [0])),
            Some(Fault::Truncates) => body.truncate(length / 2),
            Some(Fault::ClaimsAGigabyte) => length = 1 << 30,
            None if head[0].starts_with("HEAD") => body.clear(),
            None => {}
        }
        let head = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n{headers}\r\n");
        let _ = stream.write_all(&[head.as_bytes(), &body].concat());
    }

    fn answer(&self, head: &[String]) -> (&'static str, String, Vec<u8>) {
        let mut state = self.state.lock().unwrap();
        state.requests += 1;
        let path = head[0].split([' ', '?']).nth(1).unwrap_or_default();
        let is_registry = path.starts_with("/v2/");
        if let Some(login) = &state.login {
            let wanted = if is_registry { format!("Bearer {TOKEN}") } else { login.clone() };
            if !head.iter().any(|line| line.ends_with(&wanted)) {
                let challenge = if is_registry {
                    format!("Bearer realm=\"http://{}/token\"", self.address)
                } else {
                    "Basic realm=\"site\"".into()
                };
                return ("401 Unauthorized", format!("WWW-Authenticate: {challenge}\r\n"), Vec::new());
            }
        }
        let token = (path == "/token").then(|| json!({"token": TOKEN}).to_string().into_bytes());
        let Some(body) = token.or(state.files.get(path).cloned()) else {
            return ("404 Not Found", String::new(), Vec::new());
        };
        let kind = if path.contains("/manifests/") { MANIFEST } else { "application/octet-stream" };
        ("200 OK", format!("Content-Type: {kind}\r\nDocker-Content-Digest: {}\r\n", sha256(&body)), body)
    }
}
