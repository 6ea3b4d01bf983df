//! The way in for a wait or for `status`: runs the reasoning against the cluster, and adds the log.
//!
//! A log is read only after the Secrets that its pod uses, so that no line exists here without the mask for it.

use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::chain::{Depth, Subject, Tracer};
use super::declared::Declared;
use super::evidence::Query;
use super::explanation::{Explanation, LOG_LINES, Output};
use super::fault::{Attempt, Container, Fault};
use super::gather::{Gatherer, Inquiry, SHARED_FOR, too_late};
use super::redact::{self, Redactor};
use super::rollout::{self, Probation};
use super::{messages, pod};
use crate::client::{ApiError, Client, LogPart};
use crate::kube::workload;
use crate::model::{CORE, Cause, Fields, Key, Log, Logs};
use crate::plan::Plan;
use crate::run::Session;

/// For all the reads of one diagnosis.
const TIME_LIMIT: Duration = Duration::from_secs(8);

/// One serves a whole run. It reads nothing and builds nothing until it is asked.
#[derive(Default)]
pub struct Diagnoser {
    gatherer: Gatherer,
    declared: OnceLock<Declared>,
    /// The logs of runs that have ended, by pod, container and restarts. They do not change.
    ended_logs: Mutex<HashMap<(String, String, i64, Attempt), Log>>,
}

/// What is to be explained.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub session: &'a Session,
    pub plan: &'a Plan,
    pub component: &'a str,
    pub subject: Subject<'a>,
}

impl Diagnoser {
    /// None if nothing is found to be wrong. It may use what another wait has read a moment ago.
    pub async fn explain(&self, case: Case<'_>, depth: Depth) -> Option<Explanation> {
        self.explain_within(case, depth, SHARED_FOR).await
    }

    /// For an object that has just failed, of which what was read a moment ago says nothing.
    pub async fn explain_failure(&self, case: Case<'_>) -> Option<Explanation> {
        self.explain_within(case, Depth::Final, Duration::ZERO).await
    }

    /// The dead nodes that are all that a DaemonSet still waits for.
    pub async fn excused_nodes(&self, session: &Session, key: &Key, live: &Value) -> Vec<String> {
        let inquiry = self.inquiry(session, SHARED_FOR);
        inquiry.solve(|evidence| rollout::excused_nodes(evidence, key, live)).await.0.into_iter().collect()
    }

    /// How a ready workload's containers without a probe stand at this moment.
    pub async fn probation(&self, session: &Session, key: &Key, live: &Value) -> Probation {
        let pods = self.pods(session, key, live).await.unwrap_or_default();
        Probation::of(&pods.iter().collect::<Vec<_>>(), jiff::Timestamp::now())
    }

    /// A workload's pods, or a pod itself, as they are now.
    pub(super) async fn pods(&self, session: &Session, key: &Key, live: &Value) -> Result<Vec<Value>, String> {
        let inquiry = self.inquiry(session, Duration::ZERO);
        if key.is(CORE, "Pod") {
            let query = Query::Object { api_version: "v1".into(), key: key.clone() };
            return inquiry.answer(&query).await.map(|pods| pods.to_vec());
        }
        let (pods, evidence) =
            inquiry.solve(|evidence| Ok(rollout::pods(evidence, key, live)?.into_iter().cloned().collect())).await;
        match evidence.gaps().first() {
            Some(gap) => Err((*gap).to_owned()),
            None => Ok(pods),
        }
    }

    /// Hides the Secrets that the pod uses too. The error says which cannot be read.
    pub(super) async fn redactor(&self, session: &Session, pod: &Value) -> Result<Redactor, String> {
        redactor(&self.inquiry(session, SHARED_FOR), session, pod).await
    }

    fn inquiry<'a>(&'a self, session: &'a Session, max_age: Duration) -> Inquiry<'a> {
        static NONE: BTreeSet<String> = BTreeSet::new();
        let now = Instant::now();
        Inquiry {
            gatherer: &self.gatherer,
            client: session.client.brief(),
            apis: &session.facts.apis,
            custom_apis: self.declared.get().map_or(&NONE, Declared::custom_apis),
            since: now.checked_sub(max_age).unwrap_or(now),
            deadline: now + TIME_LIMIT,
        }
    }

    async fn explain_within(&self, case: Case<'_>, depth: Depth, max_age: Duration) -> Option<Explanation> {
        let Case { session, plan, component, subject } = case;
        let declared = self.declared.get_or_init(|| Declared::of(plan));
        let inquiry = self.inquiry(session, max_age);
        let (fault, evidence) =
            inquiry.solve(|evidence| Tracer::new(evidence, declared, component, depth).trace(subject)).await;
        let mut withheld: Vec<String> = evidence.gaps().into_iter().map(String::from).collect();
        let fault = match fault {
            Some(fault) => fault,
            None if depth == Depth::Final && !withheld.is_empty() => {
                let key = subject.key();
                Fault::new(Cause::Unknown, key, "what could be read does not say why").via(key)
            }
            None => return None,
        };

        let mut redactor_in_use = Redactor::new(&session.reporter.mask());
        let mut output = Output::Masked(None);
        if let Some(pod) = fault.pod.as_ref().filter(|pod| pod::has_run(pod)) {
            match redactor(&inquiry, session, pod).await {
                Ok(redactor) => {
                    redactor_in_use = redactor;
                    output = Output::Masked(self.log(&inquiry, session, &fault, &mut withheld).await);
                }
                Err(gap) => {
                    withheld.push(format!("the log is left out, as it may hold secrets: {gap}"));
                    output = Output::Unmaskable;
                }
            }
        }
        Some(Explanation::new(fault, output, &withheld, &redactor_in_use))
    }

    /// The end of the log that explains the fault, not yet masked. If it cannot be read, `withheld` says why.
    async fn log(
        &self,
        inquiry: &Inquiry<'_>,
        session: &Session,
        fault: &Fault,
        withheld: &mut Vec<String>,
    ) -> Option<Log> {
        let (pod, container) = (fault.pod.as_ref()?, fault.container.as_ref()?);
        let attempt = container.log?;
        if session.logs == Logs::Never || session.facts.sandbox {
            return None;
        }
        let id = (pod.uid().to_owned(), container.name.clone(), container.restarts, attempt);
        if let Some(known) = self.ended_logs.lock().get(&id) {
            return Some(known.clone());
        }
        let key = pod::key(pod);
        let what = format!("the logs of pods in {}", key.namespace);
        let reading = self.gatherer.read(&what, read_tail(&inquiry.client, &key, container, attempt));
        let mut log = match timeout_at(inquiry.deadline, reading).await.unwrap_or_else(|_| Err(too_late(&what))) {
            Ok(log) => {
                if container.exit_code.is_some() && !log.lines.is_empty() {
                    self.ended_logs.lock().insert(id, log.clone());
                }
                log
            }
            Err(gap) => {
                withheld.push(gap);
                Log { previous: attempt == Attempt::Previous, lines: Vec::new() }
            }
        };
        if log.lines.is_empty() {
            log.lines = container.last_words.lines().map(String::from).collect();
            keep_last_lines(&mut log.lines);
        }
        (!log.lines.is_empty()).then_some(log)
    }
}

async fn redactor(inquiry: &Inquiry<'_>, session: &Session, pod: &Value) -> Result<Redactor, String> {
    let used: Vec<Key> = workload::configuration(&pod::key(pod), pod).into_iter().filter(Key::is_secret).collect();
    let queries: Vec<_> = used.iter().map(|key| Query::Object { api_version: "v1".into(), key: key.clone() }).collect();
    let answers = join_all(queries.iter().map(|query| inquiry.answer(query))).await;
    let mut secrets = Vec::new();
    for (key, answer) in used.iter().zip(answers) {
        match answer?.first() {
            Some(secret) => secrets.push(secret.clone()),
            None if redact::is_optional(pod, &key.name) => {}
            None => return Err(format!("{key} is gone")),
        }
    }
    Ok(Redactor::for_pod(&session.reporter.mask(), pod, &secrets))
}

/// The container may have restarted since its status was read, or the kubelet may have removed the earlier one;
/// the other run's log is then the one to be had.
async fn read_tail(client: &Client, pod: &Key, container: &Container, attempt: Attempt) -> Result<Log, ApiError> {
    let read = async |attempt| {
        let part = match attempt {
            Attempt::Latest => LogPart::Tail(LOG_LINES),
            Attempt::Previous => LogPart::PreviousTail(LOG_LINES),
        };
        let mut reader = client.log(pod, &container.name, part).await?;
        let mut lines = Vec::new();
        while let Some(more) = reader.lines().await {
            lines.extend(more);
            keep_last_lines(&mut lines);
        }
        if messages::is_log_gone(&lines) {
            lines.clear();
        }
        Ok::<_, ApiError>(Log { previous: attempt == Attempt::Previous, lines })
    };
    let wanted = read(attempt).await;
    let is_missing = match &wanted {
        Ok(log) => log.lines.is_empty(),
        Err(error) => error.code() == Some(400),
    };
    if !is_missing || container.restarts == 0 {
        return wanted;
    }
    let other = if attempt == Attempt::Latest { Attempt::Previous } else { Attempt::Latest };
    read(other).await.or(wanted)
}

fn keep_last_lines(lines: &mut Vec<String>) {
    lines.drain(..lines.len().saturating_sub(LOG_LINES));
}
