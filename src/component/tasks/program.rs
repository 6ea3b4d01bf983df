//! What `run` and `exec` have in common.

use std::sync::Arc;

use super::job::{Job, Output};
use crate::model::{Call, InputError, Intent, Operation, Program, Site, Unrecorded, digest};
use crate::yaml::Node;

/// Refuses a command that is written as one text, with advice, before its type is.
pub fn check_command(arguments: &Node) -> Result<(), InputError> {
    let command = arguments.get("command").unwrap_or(arguments);
    if command.text().is_none() {
        return Ok(());
    }
    let error = InputError::new("a command is a list of words, and no shell reads it").at(command.place());
    Err(error.help("write command: [program, argument], or command: [sh, -c, 'a script']"))
}

/// The task that makes `call`. Whether it is due is settled later, from the record.
pub fn output(job: &Job, call: Call) -> Result<Output, InputError> {
    if call.command.first().is_none_or(String::is_empty) {
        return Err(InputError::new("`command` names no program"));
    }
    if call.command.iter().any(|word| word.contains('\0')) {
        return Err(InputError::new("a word of `command` holds a NUL character").help("pass such data by `stdin`"));
    }
    // Neither the folder nor the kubeconfig counts: another checkout of the same component is the same version.
    let digest = match &call.site {
        Site::Local { environment, .. } => digest(&(&call.command, &call.stdin, environment)),
        Site::Pod { pods, container } => digest(&(&call.command, &call.stdin, pods, container)),
    };
    let call = Some(Arc::new(call));
    let program = Program { digest, call: Unrecorded(call.clone()) };
    Ok(Output { call, ..job.output(vec![Intent::Action(Operation::Program(program))]) })
}
