//! `--follow-logs`: passes on what a Job's containers print, masked as a diagnosis's log is.

use std::collections::HashSet;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde_json::Value;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::diagnoser::Diagnoser;
use super::pod;
use crate::client::LogPart;
use crate::model::{ContainerLine, Fields, Key};
use crate::run::Session;

/// How often the Job's pods are listed.
const INTERVAL: Duration = Duration::from_secs(1);
/// How long the last lines may take once the Job has ended.
const DRAIN: Duration = Duration::from_secs(5);
/// Each is a connection.
const MOST_STREAMS: usize = 8;
/// Of one container. The reader may be slower than it, and lines are queued in memory.
const MOST_LINES: usize = 50_000;

/// Follows a Job or a Pod until `ended`, and then for as long as its last lines take.
pub async fn follow_logs(
    diagnoser: &Diagnoser,
    session: &Session,
    live: &Value,
    ended: &CancellationToken,
    emit: &(dyn Fn(ContainerLine) + Sync),
) {
    let key = Key::of(live);
    let mut told = HashSet::new();
    let mut tell = |gap: String| {
        if told.insert(gap.clone()) {
            session.reporter.note(format!("the log of {key} is not followed: {gap}"));
        }
    };
    let mut followed = HashSet::new();
    let mut streams = FuturesUnordered::new();
    let mut is_last = false;
    while !is_last {
        is_last = ended.is_cancelled();
        let pods = diagnoser.pods(session, &key, live).await.map_err(&mut tell).unwrap_or_default();
        for pod in pods.iter().rev() {
            for status in pod::statuses(pod) {
                let has_started = status.at("/state/running").is_object() || status.at("/state/terminated").is_object();
                let container = status.text("/name").to_owned();
                let run = (pod.uid().to_owned(), container.clone(), status.number("/restartCount"));
                if has_started && streams.len() < MOST_STREAMS && followed.insert(run) {
                    streams.push(stream(diagnoser, session, pod.clone(), container, emit));
                }
            }
        }
        let reading = async {
            while let Some(result) = streams.next().await {
                result.unwrap_or_else(&mut tell);
            }
        };
        if is_last {
            // What has not come by then is given up.
            let _ = timeout(DRAIN, reading).await;
        } else {
            ended.run_until_cancelled(async { tokio::join!(timeout(INTERVAL, reading), sleep(INTERVAL)) }).await;
        }
    }
}

async fn stream(
    diagnoser: &Diagnoser,
    session: &Session,
    pod: Value,
    container: String,
    emit: &(dyn Fn(ContainerLine) + Sync),
) -> Result<(), String> {
    let redactor = diagnoser.redactor(session, &pod).await.map_err(|gap| format!("it may hold secrets, and {gap}"))?;
    let key = pod::key(&pod);
    let mut reader = session.client.log(&key, &container, LogPart::Follow).await.map_err(|error| error.to_string())?;
    let (pod, container) = (redactor.text(&key.name), redactor.text(&container));
    let mut count = 0;
    while let Some(lines) = reader.lines().await {
        for line in lines {
            count += 1;
            if count > MOST_LINES {
                return Err(format!("it is past the limit of {MOST_LINES} lines"));
            }
            emit(ContainerLine { pod: pod.clone(), container: container.clone(), line: redactor.text(&line) });
        }
    }
    Ok(())
}
