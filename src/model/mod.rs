//! The plain data that the other modules exchange. Nothing here does I/O or imports from them.

mod access;
mod diagnosis;
mod digest;
mod edited;
mod envelope;
mod event;
mod facts;
mod input;
mod key;
mod object;
mod path;
mod record;
mod revision;
mod shared;
mod snapshot;
mod stakes;
mod target;
mod text;

pub use access::*;
pub use diagnosis::*;
pub use digest::*;
pub use edited::*;
pub use envelope::*;
pub use event::*;
pub use facts::*;
pub use input::*;
pub use key::*;
pub use object::*;
pub use path::*;
pub use record::*;
pub use revision::*;
pub use shared::*;
pub use snapshot::*;
pub use stakes::*;
pub use target::*;
pub use text::*;
