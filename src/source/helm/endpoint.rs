//! A read-only API server on loopback, for one start of Helm.
//!
//! client-go sends no token without TLS, so the secret is the first part of the path. It reaches Helm in its
//! environment, which only the same user can read.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ring::rand::SystemRandom;
use serde_json::{Value, json};

use crate::model::digest;

const MAX_REQUEST_BYTES: u64 = 64 << 10;
/// For a connection on which nothing comes.
const PATIENCE: Duration = Duration::from_secs(30);
/// Room to write out the deepest object that the limits allow.
const STACK_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    pub code: u16,
    pub body: Value,
}

impl Reply {
    pub fn ok(body: Value) -> Self {
        Self { code: 200, body }
    }

    pub fn failure(code: u16, message: &str) -> Self {
        Self {
            code,
            body: json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": message}),
        }
    }

    pub fn not_found() -> Self {
        Self::failure(404, "the server could not find the requested resource")
    }
}

/// Runs `work` with the endpoint's URL, and meanwhile gives each GET's path to `answer`.
pub fn serve<T>(answer: &(dyn Fn(&str) -> Reply + Sync), work: impl FnOnce(&str) -> T) -> io::Result<T> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    let random = ring::rand::generate::<[u8; 16]>(&SystemRandom::new());
    let secret = hex::encode(random.map_err(|_| io::Error::other("there is no source of randomness"))?.expose());
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let (listener, secret, is_over) = (&listener, secret.as_str(), &is_over);
        scope.spawn(move || {
            for stream in listener.incoming().take_while(|_| !is_over.load(Ordering::SeqCst)).flatten() {
                // Helm reports a request that gets no reply.
                let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
                let _ = thread.spawn_scoped(scope, move || respond(&stream, secret, answer));
            }
        });
        let result = work(&format!("http://{address}/{secret}"));
        is_over.store(true, Ordering::SeqCst);
        TcpStream::connect(address).map(|_wakes_the_listener| result)
    })
}

fn respond(mut stream: &TcpStream, secret: &str, answer: &dyn Fn(&str) -> Reply) -> io::Result<()> {
    stream.set_read_timeout(Some(PATIENCE))?;
    let mut lines = BufReader::new(stream.take(MAX_REQUEST_BYTES)).lines();
    let request = lines.next().transpose()?.unwrap_or_default();
    while lines.next().transpose()?.is_some_and(|header| !header.is_empty()) {}

    let target = request.strip_prefix("GET /").and_then(|rest| rest.split([' ', '?']).next());
    let reply = match target.and_then(|target| target.split_at_checked(secret.len())) {
        // Digests are compared, so that the time taken tells nothing of the secret.
        Some((given, path)) if digest(&given) == digest(&secret) => answer(path),
        _ => Reply::failure(403, "only fitout's own helm may read here, and nobody may write"),
    };
    let body = reply.body.to_string();
    let head = format!("HTTP/1.1 {} -\r\nContent-Type: application/json\r\nConnection: close", reply.code);
    stream.write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_get_with_the_secret_is_answered() {
        let replies = serve(&|path| Reply::ok(path.into()), |url| {
            let (address, secret) = url.trim_start_matches("http://").split_once('/').unwrap();
            let other = "0".repeat(secret.len());
            let requests =
                [format!("GET /{secret}/a?b"), format!("PUT /{secret}/a"), format!("GET /{other}/a"), "GET /a".into()];
            requests.map(|request| {
                let mut stream = TcpStream::connect(address).unwrap();
                stream.write_all(format!("{request} HTTP/1.1\r\nHost: a\r\n\r\n").as_bytes()).unwrap();
                io::read_to_string(stream).unwrap()
            })
        });
        let [granted, refused @ ..] = replies.unwrap();
        assert!(granted.starts_with("HTTP/1.1 200") && granted.ends_with("\"/a\""), "{granted}");
        assert!(refused.iter().all(|reply| reply.starts_with("HTTP/1.1 403")), "{refused:?}");
    }
}
