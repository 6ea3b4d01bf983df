//! What has been made of a file, kept so that the clusters of a fleet need not each parse or decrypt it again.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

type Cell = Arc<OnceLock<Box<dyn Any + Send + Sync>>>;
type Cells = Mutex<HashMap<(TypeId, String), Cell>>;

/// Its clones share what it keeps. The default one keeps nothing, and costs nothing.
#[derive(Clone, Default)]
pub struct Memo(Option<Arc<Cells>>);

impl Memo {
    pub fn keeping() -> Self {
        Self(Some(Arc::default()))
    }

    /// `make` is called once for each key and type, while others who ask wait. So it must not itself wait for a
    /// thread of a pool.
    pub fn once<T: Clone + Send + Sync + 'static>(&self, key: &str, make: impl Fn() -> T) -> T {
        let Some(cells) = &self.0 else { return make() };
        let cell = cells.lock().entry((TypeId::of::<T>(), key.to_owned())).or_default().clone();
        cell.get_or_init(|| Box::new(make())).downcast_ref().cloned().unwrap_or_else(make)
    }
}

/// It may hold what has been decrypted.
impl fmt::Debug for Memo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memo").finish_non_exhaustive()
    }
}
