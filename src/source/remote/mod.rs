//! Sources from elsewhere: URLs, git repositories, OCI artifacts and charts, and the lock file that pins them.
//!
//! What an inventory asks for is a [`Wanted`]. Asking its server what that means today gives a [`Pin`], which
//! `fitout.lock` keeps. From then on only the pin counts: it names an entry of the [`Store`](super::Store), and
//! whatever is fetched for it must have its digest. [`Fetcher::fetch`] does this for a whole inventory, and leaves
//! each component with a local path or an exact chart, so that nothing after it knows of the network.
//!
//! - A source is fetched into a folder of its own, and no name or link in it leads outside (`tree`).
//! - Every fetch has a limit in time and in size, and one that fails leaves nothing behind.
//! - Credentials are the user's own programs' and files'. None is in an address, so none reaches the lock file.

mod fetcher;
mod git;
mod http;
mod lock_file;
mod login;
mod oci;
mod pin;
mod tree;
mod url;
mod version;
mod wanted;

pub use self::fetcher::{Fetcher, Moved, Outdated, Update};
pub use self::http::tls;
pub use self::lock_file::LockFile;
pub use self::wanted::Ask;
