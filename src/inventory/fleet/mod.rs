//! A fleet file: which clusters there are, what each is to hold, and which must go first.
//!
//! A fleet only names inventories and adds to them. Each cluster's is then loaded like any other, with its [`Member`].

mod choice;
mod file;
mod member;
mod read;
#[cfg(test)]
mod tests;

pub use self::choice::Shard;
pub use self::file::FleetFile;
pub use self::member::Member;
pub use self::read::{Fleet, FleetEntry};
