//! One client's connection. It works on the bare socket, so that it can misbehave at any point.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use http::{HeaderMap, Response, StatusCode};
use serde_json::{Value, json};

use super::{Action, Request, Shared};

/// Each side of the proxy has its own.
const OWN_HEADERS: [&str; 6] =
    ["host", "authorization", "connection", "content-length", "transfer-encoding", "accept-encoding"];

enum Ending {
    Cut,
    Clean,
    Expired,
}

pub fn serve(client: &TcpStream, shared: &Shared) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut reader = BufReader::new(client);
    loop {
        let request = Request::read(&mut reader)?;
        shared.log.lock().unwrap().requests.push(request.clone());
        let action = shared.hook.lock().unwrap()(&request);
        shared.log.lock().unwrap().faults += usize::from(!matches!(action, Action::Pass));
        match &action {
            Action::DropBefore => return Ok(()),
            Action::Stall => return io::copy(&mut reader, &mut io::sink()).map(drop),
            Action::Refuse { code, message, retry_after } => {
                refuse(client, *code, message, *retry_after)?;
                continue;
            }
            Action::Answer(body) => {
                reply(client, StatusCode::OK, &HeaderMap::new(), body.to_string().as_bytes())?;
                continue;
            }
            Action::Text(text) => {
                reply(client, StatusCode::OK, &HeaderMap::new(), text.as_bytes())?;
                continue;
            }
            Action::Delay(delay) => thread::sleep(*delay),
            _ => {}
        }
        let response = forward(&request, shared)?;
        let (lifetime, ending) = match action {
            Action::DropAfter => return Ok(()),
            Action::After(callback) => {
                callback();
                (Duration::MAX, Ending::Clean)
            }
            Action::CutWatch(lifetime) => (lifetime, Ending::Cut),
            Action::EndWatch(lifetime) => (lifetime, Ending::Clean),
            Action::ExpireWatch(lifetime) => (lifetime, Ending::Expired),
            _ => (Duration::MAX, Ending::Clean),
        };
        if request.is_watch() && response.status().is_success() {
            // This thread goes back to reading, and so notices when the client hangs up.
            let client = client.try_clone()?;
            thread::spawn(move || {
                relay_watch(&client, response, lifetime, ending).or_else(|_| client.shutdown(Shutdown::Both))
            });
        } else {
            let (head, body) = response.into_parts();
            let body = body.into_with_config().read_to_vec().map_err(io::Error::other)?;
            reply(client, head.status, &head.headers, &body)?;
        }
    }
}

fn forward(request: &Request, shared: &Shared) -> io::Result<Response<ureq::Body>> {
    let headers = request.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let headers = headers.filter(|(name, _)| !OWN_HEADERS.contains(name));
    shared.upstream.send(&request.method, &request.target(), headers, &request.body).map_err(io::Error::other)
}

fn head(status: StatusCode, headers: &HeaderMap, framing: &str) -> Vec<u8> {
    let mut head = format!("HTTP/1.1 {status}\r\n{framing}\r\n").into_bytes();
    for (name, value) in headers.iter().filter(|(name, _)| !OWN_HEADERS.contains(&name.as_str())) {
        head.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
    }
    head.extend(b"\r\n");
    head
}

fn reply(mut client: &TcpStream, status: StatusCode, headers: &HeaderMap, body: &[u8]) -> io::Result<()> {
    client.write_all(&[&head(status, headers, &format!("content-length: {}", body.len())), body].concat())
}

fn failure(code: u16, reason: &str, message: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message})
}

fn refuse(client: &TcpStream, code: u16, message: &str, retry_after: Option<u32>) -> io::Result<()> {
    let status = StatusCode::from_u16(code).unwrap();
    let reason = match code {
        422 => "Invalid".into(),
        500 => "InternalError".into(),
        504 => "Timeout".into(),
        _ => status.canonical_reason().unwrap_or_default().replace(' ', ""),
    };
    let mut headers = HeaderMap::new();
    headers.insert("content-type", "application/json".parse().unwrap());
    if let Some(seconds) = retry_after {
        headers.insert("retry-after", seconds.into());
    }
    reply(client, status, &headers, failure(code, &reason, message).to_string().as_bytes())
}

/// Passes on whole events. An error tells the caller to hang up.
fn relay_watch(
    mut client: &TcpStream,
    response: Response<ureq::Body>,
    lifetime: Duration,
    ending: Ending,
) -> io::Result<()> {
    let start = Instant::now();
    client.write_all(&head(response.status(), response.headers(), "transfer-encoding: chunked"))?;
    let mut chunk = |text: &str| client.write_all(format!("{:x}\r\n{text}\r\n", text.len()).as_bytes());
    let (sender, events) = mpsc::channel();
    thread::spawn(move || {
        BufReader::new(response.into_body().into_reader()).lines().try_for_each(|line| sender.send(line))
    });
    while let Some(left) = lifetime.checked_sub(start.elapsed()) {
        match events.recv_timeout(left) {
            Ok(event) => chunk(&(event? + "\n"))?,
            Err(RecvTimeoutError::Disconnected) => return chunk(""),
            Err(RecvTimeoutError::Timeout) => break,
        }
    }
    match ending {
        Ending::Cut => return Err(io::ErrorKind::ConnectionAborted.into()),
        Ending::Clean => {}
        Ending::Expired => {
            let event = json!({"type": "ERROR", "object": failure(410, "Expired", "too old resource version")});
            chunk(&format!("{event}\n"))?;
        }
    }
    chunk("")
}
