//! Components: their definitions, variables and tasks.

pub mod ansible;
pub mod declared;
pub mod definition;
pub mod kind;
pub mod order;
pub mod tasks;
pub mod variables;

pub use self::declared::declare;
pub use self::definition::{Definition, DefinitionFile};
pub use self::kind::Kind;
pub use crate::render::{Context, Rendered, Selection, Setting, Tags, load, render, translate};
pub use crate::source::location::built_in_names;
