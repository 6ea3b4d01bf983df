//! Follows an object that is not ready to the root of its trouble.
//!
//! Each kind of object has one method that says where to look next. A new kind gets an arm in [`Tracer::object`].
//! Whatever has none is explained by its conditions and its warnings.

use std::time::Duration;

use serde_json::Value;

use super::declared::Declared;
use super::evidence::{Evidence, Lookup, Query, Reasoned};
use super::fault::{Fault, Link, Outlook};
use super::{events, messages, pod, rollout};
use crate::kube::conditions::{self, reason_and_message};
use crate::kube::readiness::{self, Verdict};
use crate::kube::{known_apis, workload};
use crate::model::{CORE, Cause, Fields, Key, Until, split_api_version};

const LONG_WAIT: Duration = Duration::from_secs(10);
const MOST_LINKS: usize = 8;
/// Of many pods, children or references, how many are looked into.
const MOST_LEADS: usize = 4;

/// How hard to look. A healthy wait is over before it has cost a read of Events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// Only where a status shows trouble.
    Glance,
    /// The wait has grown long, so Events are read too.
    Thorough,
    /// The wait is over, so whatever can be said is said.
    Final,
}

impl Depth {
    /// For a wait that goes on, and has lasted so long.
    pub fn after(waited: Duration) -> Self {
        if waited < LONG_WAIT { Self::Glance } else { Self::Thorough }
    }
}

#[derive(Clone, Copy)]
pub enum Subject<'a> {
    /// None if it does not exist.
    Object { key: &'a Key, live: Option<&'a Value> },
    /// A write of this object, and the server's word that a webhook does not answer.
    Webhook { key: &'a Key, message: &'a str },
}

impl<'a> Subject<'a> {
    pub fn key(self) -> &'a Key {
        let (Self::Object { key, .. } | Self::Webhook { key, .. }) = self;
        key
    }
}

#[derive(Clone, Copy)]
pub struct Tracer<'a> {
    evidence: &'a Evidence,
    declared: &'a Declared,
    /// The one that waits.
    component: &'a str,
    depth: Depth,
    trail: Option<&'a Trail<'a>>,
}

/// The objects that have led here, the latest first.
struct Trail<'a> {
    key: &'a Key,
    before: Option<&'a Trail<'a>>,
}

type Traced = Reasoned<Option<Fault>>;

/// The first of `leads` that ends in a fault.
fn first<T>(leads: impl IntoIterator<Item = T>, mut follow: impl FnMut(T) -> Traced) -> Traced {
    leads.into_iter().find_map(|lead| follow(lead).transpose()).transpose()
}

impl<'a> Tracer<'a> {
    pub fn new(evidence: &'a Evidence, declared: &'a Declared, component: &'a str, depth: Depth) -> Self {
        Self { evidence, declared, component, depth, trail: None }
    }

    pub fn trace(self, subject: Subject) -> Traced {
        let (key, fault) = match subject {
            Subject::Object { key, live: Some(live) } => return self.object(key, live),
            Subject::Object { key, live: None } => (key, self.absent(key)?),
            Subject::Webhook { key, message } => (key, Some(self.webhook(key, message)?)),
        };
        Ok(fault.map(|fault| fault.via(key)))
    }

    /// The fault's chain begins with this object.
    fn object(self, key: &Key, live: &Value) -> Traced {
        let visited = || std::iter::successors(self.trail, |trail| trail.before);
        if visited().count() >= MOST_LINKS || visited().any(|trail| trail.key == key) {
            return Ok(None);
        }
        let next = Tracer { trail: Some(&Trail { key, before: self.trail }), ..self };
        let fault = match (key.group.as_str(), key.kind.as_str()) {
            (CORE, "Pod") => return next.among_pods(key, &[live]),
            ("batch", "CronJob") => None,
            _ if workload::is_workload(key) => next.workload(key, live)?,
            (CORE, "PersistentVolumeClaim") => next.claim(key, live)?,
            ("apiregistration.k8s.io", _) => next.api_service(key, live)?,
            (group, _) if known_apis::is_built_in(group) && self.declared.contains(key) => next.reported(key, live)?,
            _ => next.operated(key, live)?,
        };
        Ok(fault.map(|fault| fault.via(key)))
    }

    /// Something further along the chain, if that is not ready either. That it is merely slow is no fault.
    fn lead(self, api_version: &str, key: &Key) -> Traced {
        let Some(live) = self.evidence.object(api_version, key)?.found() else { return Ok(None) };
        // A crashing container is ready now and then, so only its pod can tell.
        let may_flicker = self.depth > Depth::Glance && workload::rolls(key);
        if readiness::judge(key, &Until::Ready, live) == Verdict::Ready && !may_flicker {
            return Ok(None);
        }
        self.for_faults_only().object(key, live)
    }

    fn for_faults_only(self) -> Self {
        Self { depth: self.depth.min(Depth::Thorough), ..self }
    }

    fn events(self, key: &Key, live: &Value) -> Reasoned<Vec<&'a Value>> {
        if self.depth == Depth::Glance { Ok(Vec::new()) } else { events::about(self.evidence, key, live) }
    }

    fn workload(self, key: &Key, live: &Value) -> Traced {
        if conditions::is_behind(live, &live["status"]) {
            return Ok(None);
        }
        let pods = rollout::pods(self.evidence, key, live)?;
        let shows_trouble = |pod: &&Value| pod::examine(key, pod, &[], self.evidence.now).is_some();
        let refused = conditions::if_true(live, "ReplicaFailure");
        if self.depth == Depth::Glance && refused.is_none() && !pods.iter().any(shows_trouble) {
            return Ok(None);
        }
        let replica_set =
            if key.kind == "Deployment" { rollout::current_replica_set(self.evidence, key, live)? } else { None };
        // A Job's pods are deleted as it fails, and are still its best evidence.
        let is_live = |pod: &Value| key.kind == "Job" || (!pod.is_terminating() && pod["status"]["phase"] != "Failed");
        let (current, others): (Vec<&Value>, Vec<&Value>) = pods.iter().partition(|pod| match replica_set {
            _ if !is_live(pod) => false,
            Some(replica_set) => rollout::is_owned_by(pod, replica_set),
            None => rollout::is_current(key, live, pod),
        });

        if let Some(mut fault) = self.for_faults_only().among_pods(key, &current)? {
            // A Job may try again in a new pod, and then its pods never restart.
            let has_exited = fault.container.as_ref().is_some_and(|container| container.exit_code.is_some());
            if has_exited && live.number("/status/failed") >= Some(pod::LASTING_CRASHES) {
                fault.outlook = Outlook::Lasting(Duration::ZERO);
            }
            return Ok(Some(fault));
        }
        let unready = others.iter().filter(|pod| is_live(pod) && !pod::is_ready(pod));
        let stuck = unready.filter(|pod| rollout::is_left_in_place(key, live, pod));
        if let Some(fault) = first(stuck.take(MOST_LEADS), |pod| self.stuck(key, pod))? {
            return Ok(Some(fault));
        }
        // A healthy Job may run for long, and that is no reason to read anything more.
        let is_at_work = live.number("/status/active") > Some(0) && current.iter().any(|pod| pod::is_ready(pod));
        if !is_at_work || self.depth == Depth::Final {
            let creator = replica_set.unwrap_or(live);
            if let Some(fault) = self.creation(key, creator)? {
                return Ok(Some(fault));
            }
        }
        let holding_up = others.iter().filter(|pod| pod.is_terminating() || !pod::is_ready(pod));
        if let Some(fault) = first(holding_up.take(MOST_LEADS), |pod| self.on_dead_node(pod))? {
            return Ok(Some(fault));
        }
        if self.depth < Depth::Final {
            return Ok(None);
        }
        let is_lingering = |pod: &&&Value| pod.is_terminating() || pod["status"]["phase"] == "Failed";
        let unfinished = current.iter().filter(|pod| key.kind == "Job" || !pod::is_ready(pod));
        match first(unfinished.chain(others.iter().filter(is_lingering)).take(MOST_LEADS), |pod| self.pod(key, pod))? {
            Some(fault) => Ok(Some(fault)),
            None => self.reported(key, live),
        }
    }

    /// The pods whose status shows trouble come first, then those that are not ready.
    fn among_pods(self, owner: &Key, pods: &[&Value]) -> Traced {
        let (troubled, rest): (Vec<&Value>, Vec<&Value>) =
            pods.iter().partition(|pod| pod::examine(owner, pod, &[], self.evidence.now).is_some());
        let unready = rest.into_iter().filter(|pod| !pod::is_ready(pod) || owner.is(CORE, "Pod"));
        first(troubled.into_iter().chain(unready).take(MOST_LEADS), |pod| self.pod(owner, pod))
    }

    fn pod(self, owner: &Key, pod: &Value) -> Traced {
        let (key, now) = (pod::key(pod), self.evidence.now);
        let visible = pod::examine(owner, pod, &[], now);
        if let Some(unplaced) = visible.as_ref().filter(|fault| fault.cause == Cause::Unschedulable) {
            return self.unscheduled(pod, unplaced.clone());
        }
        if visible.is_none() && (self.depth == Depth::Glance || pod["status"]["phase"] == "Succeeded") {
            return Ok(None);
        }
        let events = events::about(self.evidence, &key, pod)?;
        if let Some(fault) = pod::examine(owner, pod, &events, now) {
            return self.behind_missing(fault).map(Some);
        }
        match self.on_dead_node(pod)? {
            None if self.depth == Depth::Final => Ok(Some(pod::describe_slow(owner, pod, &events, now))),
            fault => Ok(fault),
        }
    }

    fn unscheduled(self, pod: &Value, fault: Fault) -> Traced {
        if !messages::blames_claims(&fault.message) {
            return Ok(Some(self.on_dead_node(pod)?.unwrap_or(fault)));
        }
        let key = pod::key(pod);
        let names = pod.items("/spec/volumes").iter().map(|volume| volume.text("/persistentVolumeClaim/claimName"));
        let claims = names.filter(|name| !name.is_empty());
        match first(claims, |name| self.lead("v1", &Key::new(CORE, "PersistentVolumeClaim", &key.namespace, name)))? {
            Some(root) => Ok(Some(root.via(&key))),
            // A volume takes a few seconds to make.
            None if self.depth == Depth::Glance => Ok(None),
            None => Ok(Some(fault)),
        }
    }

    fn on_dead_node(self, pod: &Value) -> Traced {
        if self.depth == Depth::Glance {
            return Ok(None);
        }
        let Some(node) = rollout::dead_node(self.evidence, pod)? else { return Ok(None) };
        let key = Key::new(CORE, "Node", "", node.text("/metadata/name"));
        let state = conditions::find(node, "Ready").map(conditions::describe).unwrap_or_default();
        let fault = Fault::new(Cause::NodeDown, &key, format!("its node {} is down: {state}", key.name));
        Ok(Some(fault.via(&pod::key(pod))))
    }

    /// An outdated pod that is not ready, and that its controller will not replace until it is.
    fn stuck(self, owner: &Key, pod: &Value) -> Traced {
        let key = pod::key(pod);
        let Some(own) = self.pod(owner, pod)? else { return Ok(None) };
        if matches!(own.cause, Cause::NodeDown | Cause::Storage) {
            return Ok(Some(own));
        }
        let may_be_mended = workload::named_objects(&key, pod).iter().any(|named| self.declared.changes(named));
        let is_sure = own.cause == Cause::ImagePull || (own.cause != Cause::Unknown && !may_be_mended);
        let message = format!(
            "it must be deleted: it is of an earlier template, and the {} will not replace it while it is not ready ({})",
            owner.kind, own.message
        );
        Ok(Some(Fault {
            root: key.to_string(),
            outlook: if is_sure { Outlook::Hopeless } else { Outlook::MayHeal },
            pod: own.pod,
            container: own.container,
            ..Fault::new(Cause::StuckPod, &key, message).via(&key)
        }))
    }

    /// Why `creator`, which is the workload or its ReplicaSet, cannot make a pod.
    fn creation(self, workload: &Key, creator: &Value) -> Traced {
        let message = match conditions::if_true(creator, "ReplicaFailure") {
            Some(failure) => failure.text("/message"),
            // Their condition lasts as long as the refusal does. The other kinds tell of it only in Events.
            None if matches!(workload.kind.as_str(), "Deployment" | "ReplicaSet") => return Ok(None),
            None => {
                let events = self.events(workload, creator)?;
                let attempt =
                    events.iter().find(|event| matches!(event.text("/reason"), "FailedCreate" | "SuccessfulCreate"));
                match attempt {
                    Some(event) if events::is_warning(event) => event.text("/message"),
                    _ => return Ok(None),
                }
            }
        };
        let refusal = messages::refusal(message);
        if refusal.cause == Cause::Unreachable {
            return self.webhook(workload, refusal.message).map(Some);
        }
        if let Some((missing, message)) = messages::missing_object(refusal.message, &workload.namespace) {
            return self.behind_missing(Fault::missing(&missing, message)).map(Some);
        }
        let mut fault = Fault::new(refusal.cause, workload, format!("no pod can be made: {}", refusal.message));
        if refusal.cause == Cause::Quota {
            fault.root = format!("{} {}", workload.namespace, messages::without_amounts(refusal.message));
        }
        if refusal.is_lasting {
            fault.outlook = Outlook::Lasting(Duration::ZERO);
        }
        Ok(Some(fault))
    }

    fn claim(self, key: &Key, live: &Value) -> Traced {
        let class = workload::storage_class(live);
        // A claim may also bind to a volume that only bears the class's name, which takes a moment.
        let is_unbound = live["status"]["phase"] != "Bound" && live.text("/spec/volumeName").is_empty();
        if is_unbound && !class.name.is_empty() && matches!(self.evidence.object("", &class)?, Lookup::Absent) {
            let message = format!("storageclass.storage.k8s.io {:?} not found", class.name);
            return self.behind_missing(Fault::missing(&class, message)).map(Some);
        }
        // Why a claim waits is often told in an Event of the type Normal.
        let events = self.events(key, live)?;
        let Some(latest) = events.iter().find(|event| events::is_warning(event)).or(events.first()) else {
            return Ok(None);
        };
        match messages::missing_object(latest.text("/message"), &key.namespace) {
            Some((missing, message)) => self.behind_missing(Fault::missing(&missing, message)).map(Some),
            None => Ok(Some(Fault::new(Cause::Storage, key, reason_and_message(latest)))),
        }
    }

    /// If the fault is a missing object: the trouble of whatever should have made that.
    fn behind_missing(self, mut fault: Fault) -> Reasoned<Fault> {
        if fault.cause != Cause::Missing {
            return Ok(fault);
        }
        if let Some(mut root) = self.maker(&fault.object)? {
            fault.chain.push(Link::Needed(fault.object));
            root.chain.splice(..0, fault.chain);
            return Ok(root);
        }
        if self.declared.may_make(&fault.object) {
            fault.outlook = Outlook::MayHeal;
        }
        Ok(fault)
    }

    fn maker(self, missing: &Key) -> Traced {
        first(self.declared.makers(missing), |maker| self.lead(maker.api_version(), &maker.key()))
    }

    fn absent(self, key: &Key) -> Traced {
        if let Some(fault) = self.maker(key)? {
            return Ok(Some(fault));
        }
        match self.declared.likely_operators(self.component, key) {
            likely if likely.is_empty() => self.operator(self.declared.any_operators()),
            likely => self.operator(likely),
        }
    }

    fn webhook(self, caller: &Key, message: &str) -> Reasoned<Fault> {
        let Some(service) = messages::webhook_service(message) else {
            return Ok(Fault::new(Cause::Unreachable, caller, message));
        };
        let unexplained = || Fault { root: service.to_string(), ..Fault::new(Cause::Unreachable, &service, message) };
        Ok(self.backend(&service)?.unwrap_or_else(unexplained).via(&service))
    }

    fn api_service(self, key: &Key, live: &Value) -> Traced {
        let reference = live.at("/spec/service");
        let service = Key::new(CORE, "Service", reference.text("/namespace"), reference.text("/name"));
        if !service.name.is_empty()
            && let Some(fault) = self.backend(&service)?
        {
            return Ok(Some(fault.via(&service)));
        }
        self.reported(key, live)
    }

    /// The trouble of what is behind a Service.
    fn backend(self, key: &Key) -> Traced {
        let service = match self.evidence.object("v1", key)? {
            Lookup::Found(service) => service,
            Lookup::Absent => {
                return self.behind_missing(Fault::missing(key, format!("service {:?} not found", key.name))).map(Some);
            }
            Lookup::Unreadable => return Ok(None),
        };
        let selector = service.at("/spec/selector");
        if !selector.is_object() {
            return Ok(None);
        }
        for kind in ["Deployment", "StatefulSet", "DaemonSet"] {
            let query = Query::List { group: "apps", kind, namespace: key.namespace.clone(), labels: String::new() };
            let is_behind = |live: &&Value| workload::has_labels(selector, live.at("/spec/template/metadata/labels"));
            let workloads = self.evidence.list(query)?.iter().filter(is_behind).take(MOST_LEADS);
            if let Some(fault) = first(workloads, |live| self.lead("", &Key::of(live)))? {
                return Ok(Some(fault));
            }
        }
        let labels = rollout::selector(selector);
        match self.evidence.read(rollout::pods_labelled(&key.namespace, labels.clone()))? {
            Some([]) if self.depth > Depth::Glance => {
                Ok(Some(Fault::new(Cause::Unreachable, key, format!("no pod has the labels {labels} that it selects"))))
            }
            pods => self.among_pods(key, &pods.unwrap_or_default().iter().collect::<Vec<_>>()),
        }
    }

    /// A custom resource, or anything else that an operator should bring about.
    fn operated(self, key: &Key, live: &Value) -> Traced {
        let mut fault = None;
        if self.depth > Depth::Glance {
            fault = self.children(key, live)?;
            if fault.is_none() {
                fault = self.references(key, live)?;
            }
        }
        let likely = self.declared.likely_operators(self.component, key);
        let knows_operators = !likely.is_empty();
        if fault.is_none() {
            fault = self.operator(likely)?;
        }
        if let Some(fault) = fault {
            return Ok(Some(fault.with_warnings(key, &self.events(key, live)?)));
        }
        match self.reported(key, live)? {
            None if !knows_operators => self.operator(self.declared.any_operators()),
            own => Ok(own),
        }
    }

    fn children(self, key: &Key, live: &Value) -> Traced {
        if known_apis::is_built_in(&key.group) {
            return Ok(None);
        }
        let query = Query::Owned { api_version: live.text("/apiVersion").to_owned(), namespace: key.namespace.clone() };
        let children = self.evidence.list(query)?.iter().filter(|child| rollout::is_owned_by(child, live));
        first(children.take(4 * MOST_LEADS), |child| self.lead(child.text("/apiVersion"), &Key::of(child)))
    }

    /// What its spec names in a field such as `issuerRef: {kind, name}`.
    fn references(self, key: &Key, live: &Value) -> Traced {
        let fields = live["spec"].as_object().into_iter().flatten();
        let references = fields.filter(|(name, value)| name.ends_with("Ref") && value["kind"].is_string());
        first(references.take(MOST_LEADS), |(_, reference)| {
            let api_version = reference["apiVersion"].as_str().unwrap_or(live.text("/apiVersion"));
            let group = reference["group"].as_str().unwrap_or(split_api_version(api_version).0);
            let namespace = reference["namespace"].as_str().unwrap_or(&key.namespace);
            self.lead(api_version, &Key::new(group, reference.text("/kind"), namespace, reference.text("/name")))
        })
    }

    fn operator(self, candidates: Vec<&Key>) -> Traced {
        let Some(mut fault) = first(candidates, |candidate| self.lead("", candidate))? else { return Ok(None) };
        if let Some(head) = fault.chain.first_mut() {
            *head = Link::Suspected(head.key().clone());
        }
        // A suspicion must not end a wait. The workload's own wait ends the run, if anything should.
        Ok(Some(Fault { outlook: Outlook::MayHeal, ..fault }))
    }

    /// What the object's controller says of it.
    fn reported(self, key: &Key, live: &Value) -> Traced {
        if self.depth == Depth::Glance {
            return Ok(None);
        }
        let events = self.events(key, live)?;
        let is_news = |event: &&&Value| events::is_warning(event) && event["reason"] != "FailedCreate";
        // A workload's conditions only repeat its verdict.
        let complaint = if workload::is_workload(key) { None } else { conditions::complaint(live) };
        let message = match (complaint, events.iter().find(is_news)) {
            (Some(complaint), _) => conditions::describe(complaint),
            (None, Some(warning)) => reason_and_message(warning),
            (None, None) => return Ok(None),
        };
        Ok(Some(Fault::new(Cause::Reported, key, message).with_warnings(key, &events)))
    }
}
