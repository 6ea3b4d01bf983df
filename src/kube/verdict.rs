//! What a rule of readiness says of an object.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Ready,
    Waiting(String),
    /// No amount of waiting will help.
    Failed(String),
}
