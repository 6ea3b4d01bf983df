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
