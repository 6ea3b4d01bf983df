//! inventory

pub mod ansible;
