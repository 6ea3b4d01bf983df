//! Keeps secrets out of everything that fitout prints.

pub mod mask;
