//! One command's way from its flags to an inventory, a cluster and a rendered target.
//!
//! Reading and rendering do not yield, so they get threads of their own: an interrupt is still heard, and the
//! cluster is reached meanwhile.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::failure::Failure;
use super::flags::{Flags, Removal};
use super::link::Link;
use crate::client::{self, ApiError, Client, Limits};
use crate::inventory::{self, Inventory, Settings};
use crate::kube::known_apis;
use crate::model::{
    Access, Ending, Event, Facts, Finding, InputError, Key, Lookup, Platform, Record, Summary, TaskValues,
};
use crate::plan::Reason;
use crate::record::{Store, StoreError, Stored};
use crate::render::{self, LookUp, Rendered, Selection};
use crate::run::{self, Ask, Interrupt, Question, RecordUse, Reporter, Rollout, Session};
use crate::sandbox::{self, Sandbox};
use crate::source::remote::Fetcher;

/// With those of the first requests, enough to list each kind of a usual installation at once.
const SPARE_CONNECTIONS: usize = 11;

pub struct Invocation {
    pub flags: Flags,
    pub reporter: Reporter,
    interrupt: Interrupt,
    /// None where there is nobody to ask.
    pub(super) question: Option<Question>,
    /// Set for the install of a fleet's cluster.
    pub(super) rollout: Option<Arc<Rollout>>,
    link: OnceCell<Link>,
    /// It runs until the command ends.
    sandbox: OnceLock<Sandbox>,
    /// How a render reaches the cluster, once there is one.
    access: OnceLock<(Access, Client)>,
    /// A command may render several times, and says each thing once.
    said: Mutex<HashSet<String>>,
}

/// A cluster that has answered.
pub(super) struct Reached {
    pub session: Session,
    /// The error says that the account may not read the record.
    pub stored: Result<Stored, ApiError>,
}

impl Reached {
    fn open(self, usage: RecordUse) -> Result<(Session, Stored), Failure> {
        match self.stored {
            Ok(stored) => Ok((self.session, stored)),
            Err(error) => Err(record_forbidden(run::lacking_for_record(&self.session, usage), &error)),
        }
    }
}

pub(super) fn record_forbidden(mut lacking: Finding, error: &ApiError) -> Failure {
    lacking.message += &format!(", and cannot read the record, whose place --record-namespace sets: {error}");
    Failure::Refused(Box::new(lacking))
}

pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, InputError> + Send + 'static,
) -> Result<T, InputError> {
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|crash| Err(InputError::new(format!("a fault in fitout: {crash}"))))
}

/// The same question gets the same answer throughout one render.
fn blocking_look_up(client: &Client, facts: &Arc<Facts>, runtime: &tokio::runtime::Handle) -> LookUp {
    type Answer = OnceLock<Result<Vec<serde_json::Value>, render::Refusal>>;
    let (client, facts, runtime) = (client.clone(), facts.clone(), runtime.clone());
    let answers: Mutex<HashMap<_, Arc<Answer>>> = Mutex::default();
    Arc::new(move |lookup: &Lookup| {
        let Some(resource) = facts.apis.nearest(&lookup.api_version, &lookup.key.kind) else {
            let is_down = facts.apis.unavailable.contains(&lookup.api_version);
            return if is_down {
                Err(render::Refusal { code: None, message: format!("{} does not answer", lookup.api_version) })
            } else {
                Ok(Vec::new())
            };
        };
        let question = (resource.clone(), lookup.key.clone(), lookup.selector.clone());
        let answer = answers.lock().entry(question).or_default().clone();
        answer
            .get_or_init(|| {
                runtime
                    .block_on(client.look_up(resource, lookup))
                    .map_err(|error| render::Refusal { code: error.code(), message: error.to_string() })
            })
            .clone()
    })
}

impl Invocation {
    pub fn new(flags: Flags, reporter: Reporter, stop: CancellationToken, question: Option<Question>) -> Self {
        let interrupt = Interrupt::new(stop);
        Self {
            flags,
            reporter,
            interrupt,
            question,
            rollout: None,
            link: OnceCell::new(),
            sandbox: OnceLock::new(),
            access: OnceLock::new(),
            said: Mutex::default(),
        }
    }

    /// Runs a command of this invocation with its log, until it ends or may be dropped for an interrupt.
    pub async fn supervise(&self, command: impl Future<Output = Result<Summary, Failure>>) -> Result<Summary, Failure> {
        let interrupted = Summary { result: Ending::Interrupted, ..Summary::default() };
        tokio::select! {
            biased;
            result = run::logged(&self.reporter, self.flags.log, command) => match result {
                // A terminal's Ctrl-C also reaches Helm or a credential plugin, whose death is then no fault.
                Err(_) if self.interrupt.asked.is_cancelled() => Ok(interrupted),
                result => result,
            },
            () = self.interrupt.may_drop_run() => Ok(interrupted),
        }
    }

    /// How a command that removes things gets its consent.
    pub(super) fn ask_first(&self, removal: Removal) -> Result<Ask, InputError> {
        if removal.yes {
            return Ok(Ask::Never);
        }
        let Some(question) = self.question.clone() else {
            let error = InputError::new("this command asks before it acts, and there is no terminal to ask on");
            return Err(error.help("pass --yes"));
        };
        Ok(Ask::BeforeAnything(question))
    }

    /// With its remote sources fetched.
    pub(super) async fn inventory(&self) -> Result<Arc<Inventory>, InputError> {
        let (flags, reporter) = (self.flags.clone(), self.reporter.clone());
        blocking(move || flags.fetched_inventory(&|message| reporter.progress(message)).map(Arc::new)).await
    }

    pub(super) async fn with_fetcher<T: Send + 'static>(
        &self,
        work: impl FnOnce(&inventory::Request, &Fetcher) -> Result<T, InputError> + Send + 'static,
    ) -> Result<T, InputError> {
        let (flags, reporter) = (self.flags.clone(), self.reporter.clone());
        blocking(move || {
            let progress = |message: &str| reporter.progress(message);
            work(&flags.inventory, &flags.fetcher(&flags.store(), &progress))
        })
        .await
    }

    pub(super) async fn select(&self, inventory: &Arc<Inventory>) -> Result<Selection, InputError> {
        let inventory = inventory.clone();
        let tags = self.flags.tags.clone();
        blocking(move || render::load(&inventory, &tags)).await
    }

    pub(super) async fn render(
        &self,
        mut selection: Selection,
        facts: &Arc<Facts>,
        record: Option<&Record>,
        values: &Arc<TaskValues>,
    ) -> Result<Rendered, InputError> {
        let notes = std::mem::take(&mut selection.notes);
        let warnings = std::mem::take(&mut selection.warnings);
        let facts = facts.clone();
        let (record, values) = (record.cloned(), values.clone());
        let access = self.access.get().cloned();
        let store = self.flags.store();
        let runtime = tokio::runtime::Handle::current();
        let reporter = self.reporter.clone();
        reporter.progress("Rendering");
        let rendered = blocking(move || {
            let previous = record.as_ref().map(|record| &record.current);
            let ledger = record.as_ref().map(|record| &record.ledger);
            let revisions = record.as_ref().map_or(&[][..], |record| &record.revisions);
            let read = |key: &Key| {
                let (_, client) = access.as_ref()?;
                runtime.block_on(client.get(facts.apis.preferred(&key.group, &key.kind)?, key)).ok()?
            };
            let look_up = access.as_ref().map(|(_, client)| blocking_look_up(client, &facts, &runtime));
            let cluster = access.as_ref().zip(look_up.as_ref());
            let cluster =
                cluster.map(|((access, _), look_up)| render::Cluster { access, read: &read, look_up, values: &values });
            let progress = |message: &str| reporter.progress(message);
            let context = render::Context {
                facts: &facts,
                previous,
                ledger,
                revisions,
                store: &store,
                progress: &progress,
                cluster,
            };
            render::render(selection, &context)
        });
        let rendered = rendered.await?;
        self.reporter.hide(&[&rendered.target], []);
        for note in notes.iter().chain(&rendered.notes) {
            self.note_once(note);
        }
        for warning in warnings.iter().chain(&rendered.warnings).filter(|warning| self.is_news(warning)) {
            self.reporter.emit(Event::Warning { message: warning.clone() });
        }
        Ok(rendered)
    }

    pub(super) fn note_once(&self, note: &str) {
        if self.is_news(note) {
            self.reporter.note(note);
        }
    }

    fn is_news(&self, message: &str) -> bool {
        self.said.lock().insert(message.to_owned())
    }

    /// Renders with the values that exist now, and says what that leaves out.
    async fn render_as_it_is(
        &self,
        selection: Selection,
        facts: &Arc<Facts>,
        record: Option<&Record>,
    ) -> Result<Rendered, InputError> {
        let mut rendered = self.render(selection, facts, record, &Arc::default()).await?;
        if let Some(doubt) = rendered.doubts.drain(..).next() {
            return Err(doubt.error);
        }
        for component in &rendered.target.components {
            for (task, after) in &component.unknown.deferred {
                let reason = Reason::KnownAfter(after.iter().cloned().collect());
                self.reporter.note(format!("{}: task {task} is left out: it is {reason}", component.name));
            }
        }
        Ok(rendered)
    }

    /// For the commands that only print the target. With a platform given, no cluster is asked.
    pub(super) async fn render_to_print(&self) -> Result<(Rendered, Arc<Facts>), Failure> {
        let inventory = self.inventory().await?;
        if let Some(platform) = self.offline_platform(&inventory.settings) {
            let version = self.flags.kube_version.unwrap_or(known_apis::default_version(platform));
            let apis = known_apis::assume(platform, version);
            let facts = Arc::new(Facts { platform, version, multitenant: false, sandbox: false, apis });
            let selection = self.select(&inventory).await?;
            return Ok((self.render_as_it_is(selection, &facts, None).await?, facts));
        }
        let (selection, reached) = self.select_and_reach(&inventory).await.map_err(|failure| match failure {
            Failure::NoCluster(error) => {
                Failure::NoCluster(error.help("with --platform, this command needs no cluster"))
            }
            failure => failure,
        })?;
        let (session, stored) = reached.open(RecordUse::Read)?;
        Ok((self.render_as_it_is(selection, &session.facts, Some(&stored.record)).await?, session.facts))
    }

    fn offline_platform(&self, settings: &Settings) -> Option<Platform> {
        if self.flags.names_cluster() { self.flags.platform } else { self.flags.platform.or(settings.platform) }
    }

    /// Reads the components while the cluster is being reached. A fault in them is the one reported.
    pub(super) async fn select_and_reach(&self, inventory: &Arc<Inventory>) -> Result<(Selection, Reached), Failure> {
        let (selection, reached) = tokio::try_join!(self.select(inventory), self.reach(&inventory.settings).map(Ok))?;
        Ok((selection, reached?))
    }

    /// For the commands that work from the record alone, and read only the inventory's settings.
    pub(super) async fn open_record(&self, usage: RecordUse) -> Result<(Settings, Session, Stored), Failure> {
        let settings = inventory::settings(&self.flags.inventory)?;
        let (session, stored) = self.reach(&settings).await?.open(usage)?;
        Ok((settings, session, stored))
    }

    /// Connects, and reads the cluster's facts and the record. It shows no progress, so that the first line
    /// names the cluster and a credential plugin has the terminal to itself.
    pub(super) async fn reach(&self, settings: &Settings) -> Result<Reached, Failure> {
        let Self { flags, reporter, .. } = self;
        let link = self.link(settings).await?;
        let Link { access, client, server, installation, .. } = link;
        client.open_connections(SPARE_CONNECTIONS);
        let store = Store::new(client, installation);
        let platform = if flags.sandbox.is_some() { None } else { flags.platform.or(settings.platform) };
        let stored = store.load().map(Ok::<Result<_, StoreError>, _>);
        let facts = client::facts(client, platform).map(|facts| facts.map_err(|error| link.unusable(&error)));
        let (facts, stored, ()) = tokio::try_join!(facts, stored, link.check_pin())?;
        reporter.emit(Event::Cluster {
            context: link.name().to_owned(),
            server: server.clone(),
            platform: facts.platform,
            version: facts.version.to_string(),
            sandbox: facts.sandbox,
            installation: installation.name.clone(),
        });
        self.access.get_or_init(|| (access.clone(), client.clone()));
        let session = self.session(link, facts);
        let stored = match stored {
            Ok(stored) => Ok(stored),
            Err(StoreError::Api(error)) if error.is_forbidden() => Err(error),
            Err(error) => return Err(run::Error::from(error).into()),
        };
        Ok(Reached { session, stored })
    }

    /// For reading a cluster that a fleet's other clusters need. The record is not touched.
    pub(super) async fn observe(&self, settings: &Settings) -> Result<Session, Failure> {
        let link = self.link(settings).await?;
        link.check_pin().await?;
        let facts = client::facts(&link.client, settings.platform).await.map_err(|error| link.unusable(&error))?;
        Ok(self.session(link, facts))
    }

    fn session(&self, link: &Link, facts: Facts) -> Session {
        Session {
            client: link.client.clone(),
            server: link.server.as_str().into(),
            requester: Arc::new(self.flags.requester()),
            facts: Arc::new(facts),
            installation: link.installation.clone(),
            reporter: self.reporter.clone(),
            interrupt: self.interrupt.clone(),
            logs: self.flags.logs,
            fail_fast: self.flags.fail_fast,
            is_throwaway: self.flags.sandbox.is_some(),
            values: Arc::default(),
            rollout: self.rollout.clone(),
            may_do_anything: Arc::default(),
        }
    }

    /// It is made once, so that a credential plugin runs once.
    pub(super) async fn link(&self, settings: &Settings) -> Result<&Link, Failure> {
        let Self { flags, reporter, .. } = self;
        let connect = async || {
            let installation = flags.installation(settings)?;
            let access = self.access(settings).await?;
            let limits = Limits { concurrency: flags.concurrency, timeout: flags.timeout };
            let client::Connection { client, context, server } =
                client::connect(&access, limits, reporter.events()).map_err(Failure::NoCluster)?;
            let pin = if flags.sandbox.is_some() { None } else { flags.over(settings)?.uid };
            let link = Link { access: Access { context, ..access }, client, server, installation, pin };
            reporter.name_cluster(link.name());
            Ok(link)
        };
        self.link.get_or_try_init(connect).await
    }

    async fn access(&self, settings: &Settings) -> Result<Access, Failure> {
        let Flags { kubeconfig, context, impersonate, sandbox, .. } = self.flags.clone();
        let Some(platform) = sandbox else {
            return Ok(Access { kubeconfig, context: context.or(settings.context.clone()), impersonate });
        };
        let started =
            Sandbox::start(sandbox::Options::new(platform), |message| self.reporter.progress(message)).await?;
        let kubeconfig = Some(self.sandbox.get_or_init(|| started).kubeconfig().to_owned());
        Ok(Access { kubeconfig, context: None, impersonate })
    }
}
