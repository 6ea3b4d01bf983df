//! What the commands share: the flags, the inventory, and the way to the cluster.

use std::sync::{Arc, OnceLock};

use futures::FutureExt;

use super::args::Shared;
use super::failure::Failure;
use crate::client::{self, ApiError, Limits};
use crate::component::{self, Rendered, Selection, Tags};
use crate::inventory::{self, Inventory, Settings};
use crate::kube::names;
use crate::model::{Access, Event, Facts, InputError, Installation, Place, Record, digest};
use crate::record::{Store, StoreError, Stored};
use crate::run::{Interrupt, Question, Reporter, Session};
use crate::sandbox::{self, Sandbox};
use crate::ui::Ui;

/// With those of the first requests, enough to list each kind of a usual installation at once.
const SPARE_CONNECTIONS: usize = 11;

pub struct Invocation {
    pub shared: Shared,
    pub ui: Arc<Ui>,
    pub reporter: Reporter,
    pub interrupt: Interrupt,
    /// It runs until the command ends.
    sandbox: OnceLock<Sandbox>,
    /// How Helm reaches the cluster, once there is one.
    access: OnceLock<Access>,
}

/// Runs work that does not yield on a thread of its own, so that Ctrl-C is still heard.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, InputError> + Send + 'static,
) -> Result<T, InputError> {
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|crash| Err(InputError::new(format!("a fault in fitout: {crash}"))))
}

impl Invocation {
    pub fn new(shared: &Shared, ui: &Arc<Ui>, reporter: &Reporter) -> Self {
        let (shared, ui, reporter) = (shared.clone(), ui.clone(), reporter.clone());
        Self {
            shared,
            ui,
            reporter,
            interrupt: Interrupt::default(),
            sandbox: OnceLock::new(),
            access: OnceLock::new(),
        }
    }

    pub fn request(&self) -> inventory::Request {
        let Shared { inventory, extra, vault_password_file, .. } = self.shared.clone();
        inventory::Request { files: inventory, extra, vault_password_file }
    }

    pub fn tags(&self) -> Tags {
        Tags { only: self.shared.tags.clone(), skip: self.shared.skip_tags.clone() }
    }

    /// None where there is nobody to ask.
    pub fn question(&self) -> Option<Question> {
        let ui = Some(self.ui.clone()).filter(|ui| ui.can_ask())?;
        Some(Arc::new(move |text| {
            let ui = ui.clone();
            tokio::task::spawn_blocking(move || ui.confirm(&text)).map(|answer| answer.unwrap_or(false)).boxed()
        }))
    }

    pub async fn inventory(&self) -> Result<Arc<Inventory>, InputError> {
        let request = self.request();
        blocking(move || inventory::load(&request).map(Arc::new)).await
    }

    pub async fn select(&self, inventory: &Arc<Inventory>) -> Result<Selection, InputError> {
        let (inventory, tags) = (inventory.clone(), self.tags());
        blocking(move || component::load(&inventory, &tags)).await
    }

    pub async fn render(
        &self,
        mut selection: Selection,
        facts: &Arc<Facts>,
        record: Option<&Record>,
    ) -> Result<Rendered, InputError> {
        let (notes, warnings) = (std::mem::take(&mut selection.notes), std::mem::take(&mut selection.warnings));
        let (facts, record, access) = (facts.clone(), record.cloned(), self.access.get().cloned());
        self.reporter.progress("Rendering");
        let rendered = blocking(move || {
            let (previous, ledger) = record.as_ref().map(|it| (&it.current, &it.ledger)).unzip();
            component::render(
                selection,
                &component::Context { facts: &facts, previous, ledger, access: access.as_ref() },
            )
        });
        let rendered = rendered.await?;
        self.reporter.hide(&[&rendered.target], []);
        notes.iter().chain(&rendered.notes).for_each(|note| self.reporter.note(note));
        warnings
            .iter()
            .chain(&rendered.warnings)
            .for_each(|it| self.reporter.emit(Event::Warning { message: it.clone() }));
        Ok(rendered)
    }

    /// Reads the components while the cluster is being reached. A fault in them is the one reported.
    pub async fn select_and_open(&self, inventory: &Arc<Inventory>) -> Result<(Selection, Session, Stored), Failure> {
        let (selection, opened) = tokio::try_join!(self.select(inventory), self.open(&inventory.settings).map(Ok))?;
        let (session, stored) = opened?;
        Ok((selection, session, stored))
    }

    /// Connects, and reads the cluster's facts and the record. It shows no progress, so that the first line
    /// names the cluster and a credential plugin has the terminal to itself.
    pub async fn open(&self, settings: &Settings) -> Result<(Session, Stored), Failure> {
        let (shared, reporter) = (&self.shared, &self.reporter);
        let installation = self.installation(settings)?;
        let access = self.access(settings).await?;
        let limits = Limits { concurrency: shared.concurrency.into(), timeout: shared.timeout };
        let client::Connection { client, context, server } =
            client::connect(&access, limits, reporter.events()).map_err(Failure::no_cluster)?;

        client.open_connections(SPARE_CONNECTIONS);
        let store = Store::new(&client, &installation);
        let platform = shared.platform.or(settings.platform).filter(|_| shared.sandbox.is_none());
        let unusable = |error: ApiError| {
            let place = context.as_ref().map(|name| format!(" (context {name})")).unwrap_or_default();
            let help = match error {
                ApiError::Credentials(_) | ApiError::Untrusted(_) => error.help().unwrap_or_default(),
                _ => "check that `kubectl version` reaches it, or choose another with --context",
            };
            let error = InputError::new(format!("cannot use the cluster at {server}{place}: {error}"));
            Failure::no_cluster(error.help(format!("{help}; nothing was written")))
        };
        let stored = store.load().map(Ok::<Result<_, StoreError>, _>);
        let (facts, stored) = tokio::try_join!(client::facts(&client, platform), stored).map_err(unusable)?;
        reporter.emit(Event::Cluster {
            context: context.clone().unwrap_or_else(|| "in-cluster".into()),
            server,
            platform: facts.platform,
            version: facts.version.to_string(),
            sandbox: facts.sandbox,
            installation: installation.name.clone(),
        });
        self.access.get_or_init(|| Access { context, ..access });
        let session = Session {
            client,
            facts: Arc::new(facts),
            installation,
            reporter: reporter.clone(),
            interrupt: self.interrupt.clone(),
            may_do_anything: Arc::default(),
        };
        Ok((session, stored.map_err(crate::run::Error::from)?))
    }

    async fn access(&self, settings: &Settings) -> Result<Access, Failure> {
        let Shared { kubeconfig, context, impersonate, sandbox, .. } = self.shared.clone();
        let Some(platform) = sandbox else {
            return Ok(Access { kubeconfig, context: context.or(settings.context.clone()), impersonate });
        };
        let started =
            Sandbox::start(sandbox::Options::new(platform), |message| self.reporter.progress(message)).await?;
        let kubeconfig = Some(self.sandbox.get_or_init(|| started).kubeconfig().to_owned());
        Ok(Access { kubeconfig, context: None, impersonate })
    }

    /// An inventory's settings, with the flags that override them.
    pub fn with_flags(&self, settings: &Settings) -> Result<Settings, InputError> {
        let choose = |flag: &str, given: &Option<String>, default: &String| match given {
            Some(name) => {
                names::check_label("name", name).map(|()| name.clone()).map_err(|error| error.at(Place::file(flag)))
            }
            None => Ok(default.clone()),
        };
        let Shared { name, record_namespace, context, platform, .. } = &self.shared;
        Ok(Settings {
            name: choose("--name", name, &settings.name)?,
            record_namespace: choose("--record-namespace", record_namespace, &settings.record_namespace)?,
            context: context.clone().or(settings.context.clone()),
            platform: platform.or(settings.platform),
            ..*settings
        })
    }

    fn installation(&self, settings: &Settings) -> Result<Installation, InputError> {
        let Settings { name, record_namespace, .. } = self.with_flags(settings)?;
        // It is the value of a label, which has room for 63 characters.
        let id = match format!("{name}.{record_namespace}") {
            id if id.len() <= 63 => id,
            id => format!("{}{}", &id[..31], digest(&id)),
        };
        Ok(Installation { name, record_namespace, id })
    }
}
