//! How many clusters are at work, and whether any more may start.
//!
//! A cluster holds a slot while it plans and writes. A failure is counted before its slot is given up, so that no
//! cluster starts on the slot of the one that should have stopped it.

use std::cell::Cell;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;

pub type Slot<'a> = SemaphorePermit<'a>;

pub struct Slots {
    free: Semaphore,
    /// Cancelled by an interrupt too.
    pub halted: CancellationToken,
    max_failures: usize,
    failures: Cell<usize>,
    /// The clusters that have not answered, and are waited for without a slot.
    set_aside: Cell<usize>,
}

impl Slots {
    pub fn new(parallel: usize, max_failures: usize, stop: &CancellationToken) -> Self {
        let (failures, set_aside) = Default::default();
        Self { free: Semaphore::new(parallel), halted: stop.child_token(), max_failures, failures, set_aside }
    }

    /// In the order of asking. None once no cluster may start.
    pub async fn take(&self) -> Option<Slot<'_>> {
        tokio::select! {
            biased;
            () = self.halted.cancelled() => None,
            slot = self.free.acquire() => slot.ok(),
        }
    }

    pub fn note_failure(&self) {
        self.failures.set(self.failures.get() + 1);
        if self.failures.get() > self.max_failures {
            self.halted.cancel();
        }
    }

    /// Waits for a cluster that is slow to answer. It gives up its slot meanwhile, unless its failure would be the
    /// one that stops the others.
    pub async fn set_aside<T>(&self, slot: &mut Option<Slot<'_>>, answer: impl Future<Output = T>) -> T {
        if self.failures.get() + self.set_aside.get() >= self.max_failures {
            return answer.await;
        }
        *slot = None;
        self.set_aside.set(self.set_aside.get() + 1);
        let answer = answer.await;
        self.set_aside.set(self.set_aside.get() - 1);
        answer
    }
}
