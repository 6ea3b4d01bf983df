//! Keeps secrets out of everything that fitout prints.
//!
//! There are two defences. By value, [`mask`] searches any text for every known secret in each of its
//! `spellings`. By `place`, a field that holds a secret in one version of an object is hidden whole in all of
//! them, which covers the values that fitout was never told of, such as the password that a new one replaces.
//! [`values`] says what counts as a secret.

pub mod mask;
pub mod place;
mod search;
mod spellings;
pub mod values;
