//! The step that runs a program, on this machine or in a pod.
//!
//! Its success is committed to the record at once, and nothing before that: one that fails or is killed runs again.
//! A local program runs under a [`Guard`], so neither its process group nor its kubeconfig outlives the step, even
//! if fitout is killed.

use std::collections::BTreeMap;
use std::path::Path;
use std::pin::pin;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::printed::Printed;
use super::read::Polls;
use super::step::{Running, Stop, gave_up};
use crate::client::{self, Exit, Stream};
use crate::kube::conditions;
use crate::model::{Access, Call, Completion, Fields, Key, Lookup, Outcome, Program, Site, TaskId};
use crate::run::guard::Guard;
use crate::source::named_files;

const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";
/// How long a program's last output may take to arrive once it has ended.
const DRAIN: Duration = Duration::from_secs(2);
const HELP: &str = "put that right, and run again: a command that has failed is run again";

pub async fn run(step: Running<'_>, task: &str, program: &Program) -> Result<Outcome, Stop> {
    let Some(call) = program.call.as_ref() else { return Ok(Outcome::Unchanged) };
    let session = &step.run.session;
    if session.is_throwaway || (session.facts.sandbox && matches!(call.site, Site::Pod { .. })) {
        return Err(Stop::Unverified("no command is run in a sandbox".into()));
    }
    let mut failures = 0;
    let printed = loop {
        let (exit, printed) = attempt(step, call).await?;
        let Exit::Failure(cause) = exit else { break printed };
        failures += 1;
        let Some(patience) = call.patience.filter(|patience| failures <= patience.retries) else {
            return Err(Stop::failed(cause + &printed.last_lines(&session.reporter.mask(), call.prints_secret), HELP));
        };
        step.waits_for(format!("{cause}; trying again"));
        step.pause(patience.delay()).await?;
    };

    let files = tokio::task::block_in_place(|| named_files::digest(call));
    let completion = Completion { digest: program.digest.clone(), files, stdout: printed.into_stdout() };
    let component = &step.run.plan.steps[step.id].component;
    step.run.values.lock().insert(TaskId::new(component, task), Arc::new(completion.value()));
    step.run.record.lock().ledger.memory.entry(component.clone()).or_default().programs.insert(task.into(), completion);
    step.commit().await?;
    Ok(Outcome::Updated)
}

async fn attempt(step: Running<'_>, call: &Call) -> Result<(Exit, Printed), Stop> {
    let printed = Mutex::new(Printed::default());
    let print = |stream, bytes: &[u8]| printed.lock().push(stream, bytes);
    let exit = match &call.site {
        Site::Local { folder, environment, access } => {
            limited(step, locally(call, folder, environment, access, &print)).await?
        }
        Site::Pod { pods, container } => {
            let (pod, container) = await_container(step, pods, container.as_deref()).await?;
            let exec = step.run.session.client.exec(&pod, &container, &call.command, call.stdin.as_deref(), &print);
            let answered = async {
                match exec.await {
                    // As when the container has just ended, or its node does not answer.
                    Err(error) if !error.is_fatal() && !error.is_forbidden() => Ok(Exit::Failure(error.to_string())),
                    result => Ok(result?),
                }
            };
            limited(step, answered).await?
        }
    };
    Ok((exit, printed.into_inner()))
}

/// Drops `work` at the timeout or an interrupt. Another step's failure leaves it to end. It keeps its slot
/// meanwhile, so `--concurrency` bounds the number of processes.
async fn limited(step: Running<'_>, work: impl Future<Output = Result<Exit, Stop>>) -> Result<Exit, Stop> {
    step.run.session.client.may_write().await?;
    let timed = tokio::time::timeout(step.timeout(), work);
    match step.run.session.interrupt.asked.run_until_cancelled(timed).await {
        None => Err(Stop::Interrupted),
        Some(Err(_)) => Ok(Exit::Failure(gave_up(step.timeout(), "it was still running"))),
        Some(Ok(ending)) => ending,
    }
}

async fn locally(
    call: &Call,
    folder: &Path,
    environment: &BTreeMap<String, String>,
    access: &Access,
    print: &(impl Fn(Stream, &[u8]) + Sync),
) -> Result<Exit, Stop> {
    let Some((name, arguments)) = call.command.split_first() else { return Ok(Exit::Success) };
    let cannot_start = |cause: &dyn std::fmt::Display| {
        Stop::failed(format!("cannot start {name}: {cause}"), "check that it is installed, and executable")
    };
    let guard = Guard::new(&std::env::temp_dir(), "fitout-run-").map_err(|error| cannot_start(&error))?;
    let kubeconfig = guard.folder().join("kubeconfig");
    let text = client::kubeconfig(access).map_err(|error| cannot_start(&error))?;
    std::fs::write(&kubeconfig, text).map_err(|error| cannot_start(&error))?;

    // Whether a relative program is looked for before or after the change of folder differs between systems.
    let mut command = tokio::process::Command::new(if name.contains('/') { folder.join(name) } else { name.into() });
    command.args(arguments).current_dir(folder).env("KUBECONFIG", &kubeconfig).envs(environment);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.process_group(guard.group().map_err(|error| cannot_start(&error))?);
    let mut child = command.spawn().map_err(|error| cannot_start(&error))?;

    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let feed = async {
        if let Some((mut pipe, text)) = stdin.zip(call.stdin.as_ref()) {
            // A program need not read its input.
            let _ = pipe.write_all(text.as_bytes()).await;
        }
    };
    let wait = async {
        let status = child.wait().await;
        // What it has left running would hold the pipes open.
        drop(guard);
        status
    };
    let mut wait = pin!(wait);
    let mut streams =
        pin!(async { tokio::join!(feed, relay(stdout, Stream::Stdout, print), relay(stderr, Stream::Stderr, print)) });
    let status = tokio::select! {
        status = &mut wait => {
            // A daemon that has left the group may keep the pipes open for ever.
            let _ = tokio::time::timeout(DRAIN, &mut streams).await;
            status
        }
        _ = &mut streams => wait.await,
    };
    Ok(match status {
        Ok(status) if status.success() => Exit::Success,
        Ok(status) => Exit::Failure(status.to_string()),
        Err(error) => Exit::Failure(error.to_string()),
    })
}

async fn relay(pipe: Option<impl AsyncRead + Unpin>, stream: Stream, print: &impl Fn(Stream, &[u8])) {
    let Some(mut pipe) = pipe else { return };
    let mut buffer = vec![0; 16 << 10];
    while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
        print(stream, &buffer[..length]);
    }
}

/// A pod in which the container runs. It need not be ready: the command may be what makes it so.
async fn await_container(step: Running<'_>, pods: &Lookup, container: Option<&str>) -> Result<(Key, String), Stop> {
    let resource = step.resource(&pods.api_version, &pods.key).await?;
    let mut polls = Polls::new(step, None);
    loop {
        let found = step.run.session.client.look_up(&resource, pods).await?;
        if let Some((pod, container)) = choose(&found, container) {
            return Ok((Key::of(pod), container.to_owned()));
        }
        let reason = match (found.len(), container) {
            (0, _) => format!("{pods} is not found"),
            (_, Some(container)) => format!("no container {container} runs in {pods}"),
            (_, None) => format!("{pods} is not running"),
        };
        polls.pause(reason, "check the pod, and that the task needs whatever starts it").await?;
    }
}

/// Of the pods that will do, a ready one, and then the first by name.
fn choose<'a>(pods: &'a [Value], wanted: Option<&'a str>) -> Option<(&'a Value, &'a str)> {
    let running = pods.iter().filter(|pod| !pod.is_terminating()).filter_map(|pod| {
        let name = wanted.or(pod.annotation(DEFAULT_CONTAINER)).unwrap_or(pod.text("/spec/containers/0/name"));
        let runs = |status: &Value| status["name"] == name && status["state"]["running"].is_object();
        let statuses = pod.items("/status/containerStatuses").iter().chain(pod.items("/status/initContainerStatuses"));
        statuses.into_iter().any(runs).then_some((pod, name))
    });
    running.min_by_key(|(pod, _)| (conditions::if_true(pod, "Ready").is_none(), pod.text("/metadata/name")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_ready_pod_is_chosen_before_one_that_only_runs() {
        let pod = |name: &str, state: &str, ready: &str| {
            let statuses = json!([{"name": "main", "state": {state: {}}}, {"name": "side", "state": {"waiting": {}}}]);
            let status = json!({"containerStatuses": statuses, "conditions": [{"type": "Ready", "status": ready}]});
            json!({"metadata": {"name": name}, "spec": {"containers": [{"name": "main"}]}, "status": status})
        };
        let pods = [pod("a", "waiting", "False"), pod("b", "running", "False"), pod("c", "running", "True")];
        let chosen = |count: usize, container| {
            choose(&pods[..count], container).map(|(pod, container)| (pod.text("/metadata/name"), container))
        };
        assert_eq!([1, 2, 3].map(|count| chosen(count, None)), [None, Some(("b", "main")), Some(("c", "main"))]);
        assert_eq!(chosen(3, Some("side")), None);
    }
}
