//! The lock, and the commits that its holder makes.
//!
//! The lock is a field of the head, so one conditional write both takes it and records the run's
//! intent. No clocks are compared: a waiting run times how long the head has stayed the same.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use futures::future::try_join_all;
use serde_json::json;
use tokio::sync::{Mutex, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use super::format::{CHUNK_BYTES, Head, Lock, StoredLedger, StoredRevision, pack};
use super::store::{Version, secrets};
use super::version;
use super::{Store, StoreError, Stored};
use crate::client::transport::Lease;
use crate::client::{ApiError, Client};
use crate::model::{Event, Events, Fields, Record, RevisionInfo};

const RENEW_AFTER: Duration = Duration::from_secs(3);
/// The holder stops writing this long after it sent the last renewal that succeeded.
const LEASE: Duration = Duration::from_secs(10);
/// Longer than the lease, so that the old holder has stopped by then.
const TAKE_OVER_AFTER: Duration = Duration::from_secs(15);

/// Waits until the lock is free or its holder has fallen silent, and returns the record as it then is.
pub async fn await_turn(store: &Store, stored: Stored, events: &Events) -> Result<Stored, StoreError> {
    let Some(holder) = stored.lock_holder() else { return Ok(stored) };
    events(Event::Note { message: format!("waiting for the lock, held by {holder}") });
    events(Event::Progress { message: "Waiting for the other run to end, or to stay silent for 15s".into() });
    let (mut seen, mut since) = (stored.version.clone(), Instant::now());
    let mut pause = Duration::from_millis(100);
    while seen.head.lock.is_some() {
        sleep(pause).await;
        pause = (pause * 2).min(Duration::from_secs(1));
        let asked = Instant::now();
        let now = store.read_head().await?;
        if now != seen {
            seen = now;
            since = Instant::now();
        } else if asked >= since + TAKE_OVER_AFTER {
            events(Event::Note { message: "the lock's holder has gone silent; taking over".into() });
            break;
        }
    }
    let stored = store.load().await?;
    if stored.version == seen { Ok(stored) } else { Box::pin(await_turn(store, stored, events)).await }
}

pub struct Journal {
    shared: Arc<Shared>,
    /// Dropping it ends the renewals.
    _renewer: JoinSet<()>,
}

struct Shared {
    store: Store,
    token: String,
    epoch: u64,
    chunks_written: AtomicUsize,
    is_current_revised: AtomicBool,
    /// As the run found them. A later stage can bring back one that the first has dropped.
    first_revisions: Vec<StoredRevision>,
    version: Mutex<Version>,
    lease: watch::Sender<Lease>,
}

impl Journal {
    /// Takes the lock and stores `record`. None if the head has moved since `stored` was read.
    pub async fn begin(store: &Store, stored: &Stored, record: &Record) -> Result<Option<Self>, StoreError> {
        let shared = Arc::new(Shared {
            store: store.clone(),
            token: format!("{:012x}", fastrand::u64(..1 << 48)),
            epoch: stored.version.head.epoch.saturating_add(1),
            chunks_written: AtomicUsize::new(0),
            is_current_revised: AtomicBool::new(false),
            first_revisions: stored.version.head.revisions.clone(),
            version: Mutex::new(stored.version.clone()),
            lease: watch::Sender::new(Lease::Until(Instant::now())),
        });
        let user = std::env::var("USER").map(|user| format!("{user}@")).unwrap_or_default();
        let holder = format!("{user}{} (process {})", gethostname::gethostname().display(), std::process::id());
        let lock = Lock { holder, since: jiff::Timestamp::now() };
        let contents = shared.write_chunks(record).await?;
        match shared.write_head(|head| Head { lock: Some(lock), ..contents.onto(head) }).await {
            Ok(_) => {}
            Err(StoreError::Api(ApiError::LockLost(_))) => return Ok(None),
            Err(error) => return Err(error),
        }
        let mut renewer = JoinSet::new();
        renewer.spawn(shared.clone().renew());
        Ok(Some(Self { shared, _renewer: renewer }))
    }

    /// What [`Stored::writer`] gives until another run takes the lock.
    pub fn writer(&self) -> &str {
        &self.shared.token
    }

    /// A client that writes only while this lock is held.
    pub fn client(&self) -> Client {
        self.shared.store.client.leased(self.shared.lease.subscribe())
    }

    /// Has every later commit store the current revision's target again. It is otherwise stored only once.
    pub fn revise_current(&self) {
        self.shared.is_current_revised.store(true, Ordering::SeqCst);
    }

    /// `record` as the run that holds the lock has it, for planning a later stage.
    pub async fn stored(&self, record: Record) -> Stored {
        Stored { record, version: self.shared.version.lock().await.clone() }
    }

    pub async fn commit(&self, record: &Record) -> Result<(), StoreError> {
        let contents = self.shared.write_chunks(record).await?;
        self.shared.write_head(|head| contents.onto(head)).await.map(drop)
    }

    /// Stores `record` and releases the lock. A record without revisions is removed.
    pub async fn finish(&self, record: &Record) -> Result<(), StoreError> {
        let store = &self.shared.store;
        let remove = record.revisions.is_empty();
        let (contents, chunks) = tokio::join!(self.shared.write_chunks(record), store.list_chunks());
        let contents = contents?;
        // The head goes last, since only it tells the next run that there is something to clear away.
        let last = |head: &Head| Head { lock: if remove { head.lock.clone() } else { None }, ..contents.onto(head) };
        let head = self.shared.write_head(last).await?;
        let chunks = chunks?;
        // They were listed before that write, so another run that made any of them can no longer commit.
        let unused = chunks.iter().filter(|chunk| !head.chunks().any(|used| used == chunk.text("/metadata/name")));
        try_join_all(unused.map(|chunk| store.delete(chunk))).await?;
        if remove {
            let mut version = self.shared.version.lock().await;
            // A head that another run has written since is that run's to clear away.
            if let Some(secret) = store.client.get(&secrets(), &store.head_key()).await?
                && Some(secret.resource_version()) == version.resource_version.as_deref()
            {
                store.delete(&secret).await?;
            }
            *version = Version::default();
        }
        Ok(())
    }
}

/// What a head is to refer to.
struct Contents {
    ledger: Vec<String>,
    ledger_format: u64,
    revisions: Vec<StoredRevision>,
}

impl Contents {
    fn onto(self, head: &Head) -> Head {
        let format = self.revisions.iter().map(|revision| revision.format).fold(self.ledger_format, u64::max);
        Head { format, ledger: self.ledger, revisions: self.revisions, ..head.clone() }
    }
}

impl Shared {
    async fn write_chunks(&self, record: &Record) -> Result<Contents, StoreError> {
        let mut known = self.version.lock().await.head.revisions.clone();
        known.extend(self.first_revisions.iter().cloned());
        if self.is_current_revised.load(Ordering::SeqCst) {
            known.retain(|stored| record.revisions.last().is_none_or(|newest| newest.revision != stored.info.revision));
        }
        let stored_as = |number| known.iter().find(|stored| stored.info.revision == number);
        let Some(newest) = record.revisions.last() else {
            return Ok(Contents { ledger: Vec::new(), ledger_format: version::oldest(), revisions: Vec::new() });
        };
        let is_new = stored_as(newest.revision).is_none();
        let (ledger, target) = tokio::task::block_in_place(|| {
            rayon::join(
                || pack(&StoredLedger::of(&record.ledger, &record.current)),
                || if is_new { pack(&record.current) } else { Ok(Vec::new()) },
            )
        });
        let (ledger, target) = tokio::try_join!(self.write_bytes(ledger?), self.write_bytes(target?))?;
        let stored = |info: &RevisionInfo| match stored_as(info.revision) {
            Some(stored) => StoredRevision { info: info.clone(), ..stored.clone() },
            None => StoredRevision { info: info.clone(), chunks: target.clone(), format: version::of(&record.current) },
        };
        Ok(Contents {
            ledger,
            ledger_format: version::of_ledger(&record.ledger),
            revisions: record.revisions.iter().map(stored).collect(),
        })
    }

    async fn write_bytes(&self, bytes: Vec<u8>) -> Result<Vec<String>, ApiError> {
        try_join_all(bytes.chunks(CHUNK_BYTES).map(|chunk| self.write_chunk(chunk))).await
    }

    async fn write_chunk(&self, chunk: &[u8]) -> Result<String, ApiError> {
        let number = self.chunks_written.fetch_add(1, Ordering::Relaxed);
        let name = format!("{}.{}-{}-{number}", self.store.head_key().name, self.epoch, self.token);
        self.store.write_chunk(&name, self.epoch, chunk).await.map(|()| name)
    }

    /// Every write of the head renews the lease, and a failed one ends it.
    async fn write_head(&self, change: impl FnOnce(&Head) -> Head) -> Result<Head, StoreError> {
        let mut version = self.version.lock().await;
        let head = Head {
            installation: self.store.installation.id.clone(),
            epoch: self.epoch,
            counter: version.head.counter.wrapping_add(1),
            writer: self.token.clone(),
            ..change(&version.head)
        };
        let sent = Instant::now();
        let written = self.put(&version, &head).await;
        self.set_lease(match &written {
            Ok(_) => Lease::Until(sent + LEASE),
            Err(StoreError::Api(ApiError::LockLost(cause))) => Lease::Lost(cause.clone()),
            Err(error) => Lease::Lost(error.to_string()),
        });
        *version = Version { head: head.clone(), resource_version: Some(written?) };
        Ok(head)
    }

    /// One that is lost stays lost, since nothing renews it any more.
    fn set_lease(&self, new: Lease) {
        self.lease.send_modify(|lease| {
            if matches!(lease, Lease::Until(_)) {
                *lease = new;
            }
        });
    }

    /// Replaces `old`, and returns the new resourceVersion. An apply would not do: it brings a deleted head back.
    async fn put(&self, old: &Version, head: &Head) -> Result<String, StoreError> {
        let store = Store { client: self.store.client.urgent(), ..self.store.clone() };
        let key = store.head_key();
        let mut secret = store.secret(&key.name, "head", &serde_json::to_vec(head).map_err(std::io::Error::from)?);
        let mut resource_version = old.resource_version.clone();
        loop {
            json_patch::merge(&mut secret, &json!({"metadata": {"resourceVersion": resource_version}}));
            let result = match resource_version {
                Some(_) => store.client.replace(&secrets(), &key, &secret).await,
                None => store.client.create(&secrets(), &key.namespace, &secret, false).await,
            };
            let refusal = match result {
                Ok(reply) => return Ok(reply.resource_version().to_owned()),
                Err(error) if error.is_conflict() || error.is_not_found() => error,
                Err(error) => return Err(error.into()),
            };
            match store.read_head().await? {
                Version { head: found, resource_version: Some(ours) } if found == *head => return Ok(ours),
                found if found.resource_version == resource_version => return Err(refusal.into()),
                // Someone has only labelled the Secret.
                found if found.head == old.head => resource_version = found.resource_version,
                found => {
                    let cause = found.head.lock.map_or("its record was changed or deleted".into(), |lock| {
                        format!("{} has taken it", lock.holder)
                    });
                    return Err(ApiError::LockLost(cause).into());
                }
            }
        }
    }

    /// A renewal that takes longer than the lease succeeds, and still lets nothing be written. That is tried for as
    /// long as a request that fails would be.
    async fn renew(self: Arc<Self>) {
        let patience = self.store.client.limits().patience();
        let mut overdue_since = None;
        loop {
            let Lease::Until(end) = *self.lease.borrow() else { return };
            if end > Instant::now() {
                overdue_since = None;
            } else if let Some(since) = overdue_since
                && Instant::now() >= since + patience
            {
                let cause = format!(
                    "each write of the record takes longer than the {}s for which it renews the lock. A slow \
                     admission webhook on Secrets does that: repair it, or exempt the record's namespace",
                    LEASE.as_secs()
                );
                return self.set_lease(Lease::Lost(cause));
            } else {
                overdue_since.get_or_insert(end - LEASE);
            }
            sleep_until(end + RENEW_AFTER - LEASE).await;
            if self.version.lock().await.head.lock.is_none() || self.write_head(Head::clone).await.is_err() {
                return;
            }
        }
    }
}
