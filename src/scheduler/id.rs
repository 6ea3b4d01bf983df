//! The name of a step: its place in the lists that go with a graph.

use std::fmt;
use std::ops::{Index, IndexMut};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StepId(pub(super) usize);

/// `(first, then)`.
pub type Edge = (StepId, StepId);

impl StepId {
    /// The id that the next item of `steps` will get.
    pub fn next<T>(steps: &[T]) -> Self {
        Self(steps.len())
    }

    /// Its id once its list is appended to another, beginning at `start`.
    pub fn moved_to(self, start: Self) -> Self {
        Self(start.0 + self.0)
    }
}

/// Each item with its id.
pub fn numbered<T>(steps: impl IntoIterator<Item = T>) -> impl Iterator<Item = (StepId, T)> {
    steps.into_iter().enumerate().map(|(index, step)| (StepId(index), step))
}

impl fmt::Display for StepId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<T> Index<StepId> for [T] {
    type Output = T;

    fn index(&self, step: StepId) -> &T {
        &self[step.0]
    }
}

impl<T> IndexMut<StepId> for [T] {
    fn index_mut(&mut self, step: StepId) -> &mut T {
        &mut self[step.0]
    }
}

impl<T> Index<StepId> for Vec<T> {
    type Output = T;

    fn index(&self, step: StepId) -> &T {
        &self[step.0]
    }
}

impl<T> IndexMut<StepId> for Vec<T> {
    fn index_mut(&mut self, step: StepId) -> &mut T {
        &mut self[step.0]
    }
}
