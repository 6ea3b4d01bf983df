//! The plain data that the other modules exchange. Nothing here does I/O or imports from them.

mod access;
mod diagnosis;
mod digest;
mod edited;
mod envelope;
mod event;
mod facts;
mod input;
mod intent;
mod key;
mod object;
mod path;
#[expect(dead_code, reason = "the tasks that use them are to come")]
mod primitives;
mod record;
mod revision;
mod shared;
mod snapshot;
mod stakes;
mod target;
mod text;
#[expect(dead_code, reason = "the tasks that use them are to come")]
mod values;

pub use access::*;
pub use diagnosis::*;
pub use digest::*;
pub use edited::*;
pub use envelope::*;
pub use event::*;
pub use facts::*;
pub use input::*;
pub use intent::*;
pub use key::*;
pub use object::*;
pub use path::*;
pub use primitives::*;
pub use record::*;
pub use revision::*;
pub use shared::*;
pub use snapshot::*;
pub use stakes::*;
pub use target::*;
pub use text::*;
pub use values::*;
