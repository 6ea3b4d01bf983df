//! The two reads that only a diagnosis needs: an object's Events, and a container's log.

use http_body_util::BodyExt;
use kube::client::Body;
use serde_json::Value;

use super::api::escape;
use super::transport::Request;
use super::{ApiError, Client};
use crate::model::{Fields, Key};

const MOST_EVENTS: usize = 200;
/// A longer line is dropped whole: a secret that is cut in two can no longer be masked.
const LONGEST_LINE: usize = 64 * 1024;
const LINE_TOO_LONG: &str = "(a line of more than 64 KiB is left out)";

/// Which part of a container's log to read.
#[derive(Clone, Copy)]
pub enum LogPart {
    /// So many of the last lines.
    Tail(usize),
    /// The same, of the run before the last restart.
    PreviousTail(usize),
    /// All of it, as it is printed, until the container ends.
    Follow,
}

impl Client {
    /// The Events about whatever has had this name. Those of a whole cluster's objects are kept in `default`.
    pub async fn events_about(&self, key: &Key) -> Result<Vec<Value>, ApiError> {
        let namespace = if key.namespace.is_empty() { "default" } else { &key.namespace };
        let selector = format!("involvedObject.kind={},involvedObject.name={}", key.kind, key.name);
        let url = format!(
            "/api/v1/namespaces/{}/events?limit={MOST_EVENTS}&fieldSelector={}",
            escape(namespace),
            escape(&selector)
        );
        Ok(self.fetch::<Value>(&Request::get(url)).await?.items("/items").to_vec())
    }

    /// It is asked for once: a kubelet that does not answer is no fault of the API server's.
    pub async fn log(&self, pod: &Key, container: &str, part: LogPart) -> Result<LogReader, ApiError> {
        let part = match part {
            LogPart::Tail(lines) => format!("tailLines={lines}"),
            LogPart::PreviousTail(lines) => format!("tailLines={lines}&previous=true"),
            LogPart::Follow => "follow=true".to_owned(),
        };
        let url = format!(
            "/api/v1/namespaces/{}/pods/{}/log?container={}&{part}",
            escape(&pod.namespace),
            escape(&pod.name),
            escape(container)
        );
        let body = self.stream(&Request { accept: "application/json, */*", ..Request::get(url) }).await?;
        Ok(LogReader { body: Some(body), line: Vec::new() })
    }
}

pub struct LogReader {
    /// None once it has ended.
    body: Option<Body>,
    /// The line so far. It stops growing once it is too long.
    line: Vec<u8>,
}

impl LogReader {
    /// The next whole lines, which may be none; None at the end.
    pub async fn lines(&mut self) -> Option<Vec<String>> {
        let frame = match self.body.as_mut()?.frame().await {
            Some(Ok(frame)) => frame,
            // The last line may lack its newline, but one that a broken connection has cut is dropped.
            ending => {
                self.body = None;
                return (ending.is_none() && !self.line.is_empty()).then(|| vec![self.take_line()]);
            }
        };
        let mut lines = Vec::new();
        for piece in frame.data_ref().into_iter().flat_map(|data| data.split_inclusive(|byte| *byte == b'\n')) {
            if self.line.len() <= LONGEST_LINE {
                self.line.extend_from_slice(piece);
            }
            if piece.ends_with(b"\n") {
                lines.push(self.take_line());
            }
        }
        Some(lines)
    }

    fn take_line(&mut self) -> String {
        let line = std::mem::take(&mut self.line);
        if line.len() > LONGEST_LINE {
            return LINE_TOO_LONG.to_owned();
        }
        String::from_utf8_lossy(&line).trim_end_matches(['\n', '\r']).to_owned()
    }
}
