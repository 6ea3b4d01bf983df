//! One component at a time: its definition, its variables and its tasks.
//!
//! A component passes through three states, each made from the one before:
//!
//! | State | Made for | Has |
//! |---|---|---|
//! | [`Declared`] | Every entry of the inventory | Its `component.yaml`, if any, with every name checked |
//! | [`Loaded`] | The selected ones | Its variables' values and its source's files |
//! | [`lower::Lowered`] | The selected ones, given a cluster's facts | Its tasks, as intents |
//!
//! References to secrets are resolved only for a selected component, and an error from then on is masked with them.
//! Built-in components take the same way as any other.

mod agenda;
pub mod ansible;
mod answers;
pub mod body;
mod declared;
mod definition;
mod fingerprint;
mod generate;
mod kind;
mod later;
mod loaded;
pub mod lower;
mod offer;
pub mod order;
mod remarks;
pub mod scope;
mod selected;
mod supply;
mod tasks;
mod valuation;
pub mod variables;

pub use self::declared::{Declared, declare};
pub use self::definition::{Definition, DefinitionFile};
pub use self::fingerprint::fingerprint;
pub use self::generate::Generator;
pub use self::kind::Kind;
pub use self::loaded::Loaded;
pub use self::offer::{Offer, Offers};
pub use self::selected::Selected;
pub use self::supply::Supplied;
pub use self::tasks::Task;
pub use self::valuation::Doubt;
