//! The threads that loading and rendering run on.

use crate::inventory::Inventory;
use crate::model::InputError;
use crate::source::without_secrets;

/// The template engine recurses over expressions and values whose depth it does not bound, so the
/// threads that run it get far more stack than usual. Only what they touch becomes memory.
const STACK_BYTES: usize = 128 << 20;
/// They keep the cores busy while a chart waits for the cluster's answer.
const SPARE_THREADS: usize = 2;

/// Does work on an inventory. Its vaults open as templates read them, so an error is masked only at the end.
pub fn run<T: Send>(
    inventory: &Inventory,
    work: impl FnOnce() -> Result<T, InputError> + Send,
) -> Result<T, InputError> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from) + SPARE_THREADS;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build();
    let pool = pool.map_err(|error| InputError::new(format!("cannot start threads: {error}")))?;
    pool.install(work).map_err(|error| without_secrets(error, &inventory.vault_secrets()))
}
