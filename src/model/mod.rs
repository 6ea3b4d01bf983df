//! The plain data that the other modules exchange. Nothing here does I/O or imports from them.

mod access;
mod event;
mod facts;
mod input;
mod key;
mod object;
mod record;
mod snapshot;
mod target;
mod text;

pub use access::*;
pub use event::*;
pub use facts::*;
pub use input::*;
pub use key::*;
pub use object::*;
pub use record::*;
pub use snapshot::*;
pub use target::*;
pub use text::*;
