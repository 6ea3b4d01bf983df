//! An inventory and its components in, a [`crate::model::Target`] out.
//!
//! [`load`] needs no cluster, so it can run while one is being reached: it reads definitions, chooses by tags, gives
//! variables their values and parses plain manifests. [`render`] then does the rest, in this order:
//!
//! 1. Each component is lowered to a `draft`: by itself, or after those whose outputs it may use.
//! 2. The `charts` are rendered. They come after, since a chart may ask for a CRD that another component brings.
//! 3. Each object's namespace is settled (`namespaces`), which takes the CRDs of every component.
//! 4. The inventory's `overrides` are applied to objects that now have their final names, and then its mirrors to
//!    their `images`.
//!
//! Components, tasks and files all go in parallel, and of several errors the first in the order written is reported.
//! Nothing is written anywhere but the cache of charts. With the same inputs and record, the target is the same.

mod assemble;
mod charts;
mod draft;
mod fingerprints;
mod images;
mod namespaces;
mod overrides;
mod pool;
mod recorded;
mod rounds;
mod selection;
mod tags;
#[cfg(test)]
mod tests;
mod translate;
mod upcoming;
mod waves;
mod words;

pub use self::assemble::{Rendered, render};
pub use self::fingerprints::{Outline, outline};
pub use self::selection::{Selection, load};
pub use self::tags::Tags;
pub use self::translate::{Setting, translate};
pub use crate::source::{Cluster, Context, LookUp, Refusal};
