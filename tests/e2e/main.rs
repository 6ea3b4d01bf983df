//! End-to-end tests: the real program against real API servers. They are one binary so that they can
//! share those servers; `support` explains how to write one.

mod ansible;
mod builtins;
mod certificates;
mod connection;
mod conversion;
mod engine;
mod examples;
mod faults;
mod fleet;
mod helm;
mod input;
mod kustomize;
mod manual;
mod olm;
mod output;
mod overrides;
mod process;
mod recovery;
mod remote;
mod sandbox;
pub mod support;
mod templates;
mod values;
