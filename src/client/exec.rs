//! Runs a command in a container, over a WebSocket.
//!
//! Each message begins with the number of its stream. The command's end is a `Status` on a stream of its own, so a
//! connection that closes without one says nothing of how the command ended.

use futures::{SinkExt, StreamExt};
use serde_json::Value;
use tokio_tungstenite::tungstenite::Message;

use super::api::escape;
use super::{ApiError, Client};
use crate::model::{Fields, Key};

const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const STATUS: u8 = 3;
/// Closes the stream that the next byte names. Only version 5 of the protocol has it.
const CLOSE: u8 = 255;
const CHUNK_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// How a command ended.
#[derive(Debug, PartialEq)]
pub enum Exit {
    Success,
    Failure(String),
}

impl Client {
    /// It is never retried, and has no deadline. `print` gets the output as it comes.
    pub async fn exec(
        &self,
        pod: &Key,
        container: &str,
        command: &[String],
        stdin: Option<&str>,
        mut print: impl FnMut(Stream, &[u8]),
    ) -> Result<Exit, ApiError> {
        let mut url = format!(
            "/api/v1/namespaces/{}/pods/{}/exec?container={}&stdout=true&stderr=true&stdin={}",
            escape(&pod.namespace),
            escape(&pod.name),
            escape(container),
            stdin.is_some()
        );
        url.extend(command.iter().map(|word| format!("&command={}", escape(word))));
        let (kube, request) = self.authorized(http::Request::get(url)).await?;
        let request = request.body(Vec::new()).map_err(|error| ApiError::Transport(error.to_string()))?;
        let connection = kube.connect(request).await.map_err(|error| match error {
            kube::Error::Api(status) => {
                ApiError::Status { code: status.code, message: status.message, causes: Vec::new(), retry_after: None }
            }
            other => ApiError::from_client(&other),
        })?;
        let can_close = connection.supports_stream_close();
        let (mut sender, mut receiver) = connection.into_stream().split();

        let feed = async {
            let Some(stdin) = stdin else { return };
            let chunks = stdin.as_bytes().chunks(CHUNK_BYTES).map(|chunk| [&[STDIN], chunk].concat());
            for message in chunks.chain(can_close.then(|| vec![CLOSE, STDIN])) {
                // A command need not read its input.
                if sender.send(Message::binary(message)).await.is_err() {
                    return;
                }
            }
        };
        let listen = async {
            let mut status = Vec::new();
            while let Some(Ok(message)) = receiver.next().await {
                let Message::Binary(bytes) = message else { continue };
                match bytes.split_first() {
                    Some((&STDOUT, text)) => print(Stream::Stdout, text),
                    Some((&STDERR, text)) => print(Stream::Stderr, text),
                    Some((&STATUS, text)) => status.extend(text),
                    _ => {}
                }
            }
            status
        };
        let ((), status) = tokio::join!(feed, listen);
        Ok(exit(&serde_json::from_slice(&status).unwrap_or_default()))
    }
}

fn exit(status: &Value) -> Exit {
    let code = status.items("/details/causes").iter().find(|cause| cause["reason"] == "ExitCode");
    match (status.text("/status"), code) {
        ("Success", _) => Exit::Success,
        ("", _) => Exit::Failure("the connection closed before the command had ended".into()),
        (_, Some(code)) => Exit::Failure(format!("exit status: {}", code.text("/message"))),
        (_, None) => Exit::Failure(status.text("/message").to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use serde_json::json;
    use tokio::net::TcpListener;
    use tokio_tungstenite::tungstenite::handshake::server::{Callback, ErrorResponse, Request, Response};

    use super::*;
    use crate::client::Limits;

    struct Handshake;

    impl Callback for Handshake {
        fn on_request(self, request: &Request, mut response: Response) -> Result<Response, ErrorResponse> {
            let query = "container=main&stdout=true&stderr=true&stdin=true&command=cat&command=a%26b%20c";
            assert_eq!(request.uri().to_string(), format!("/api/v1/namespaces/n/pods/p/exec?{query}"));
            response.headers_mut().insert("sec-websocket-protocol", "v5.channel.k8s.io".parse().unwrap());
            Ok(response)
        }
    }

    /// A container that repeats its input until that is closed, and then sends `status`, if any.
    async fn repeat(listener: TcpListener, status: Value) {
        let (connection, _) = listener.accept().await.unwrap();
        let mut socket = tokio_tungstenite::accept_hdr_async(connection, Handshake).await.unwrap();
        while let [STDIN, text @ ..] = &socket.next().await.unwrap().unwrap().into_data()[..] {
            socket.send(Message::binary([&[STDOUT], text].concat())).await.unwrap();
        }
        if !status.is_null() {
            socket.send(Message::binary([&[STATUS], status.to_string().as_bytes()].concat())).await.unwrap();
        }
        socket.close(None).await.unwrap();
    }

    #[tokio::test]
    async fn only_a_status_says_that_a_command_has_succeeded() {
        let code = json!({"status": "Failure", "details": {"causes": [{"reason": "ExitCode", "message": "7"}]}});
        for (status, expected) in [
            (json!({"status": "Success"}), Exit::Success),
            (code, Exit::Failure("exit status: 7".into())),
            (Value::Null, Exit::Failure("the connection closed before the command had ended".into())),
        ] {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let config = kube::Config::new(format!("http://{}", listener.local_addr().unwrap()).parse().unwrap());
            let client =
                Client::new(config, Limits { concurrency: 1, timeout: Duration::from_secs(300) }, Arc::new(drop));
            let (pod, command, input) =
                (Key::new("", "Pod", "n", "p"), ["cat".into(), "a&b c".into()], "é".repeat(50_000));
            let mut output: Vec<u8> = Vec::new();
            let exec = client.exec(&pod, "main", &command, Some(&input), |_, bytes| output.extend(bytes));
            let (exit, ()) = tokio::join!(exec, repeat(listener, status));
            assert_eq!((exit.unwrap(), output.as_slice()), (expected, input.as_bytes()));
        }
    }
}
