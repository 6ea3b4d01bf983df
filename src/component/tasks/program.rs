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

/// Refuses a command that is made from a secret in any way. `written` still has its templates.
pub fn check_secrecy(job: &Job, written: &Node) -> Result<(), InputError> {
    let (command, scope) = (written.get("command").unwrap_or(written), job.scope.tracked());
    scope.expand(command)?;
    if !scope.uses().has_secret {
        return Ok(());
    }
    let error = InputError::new("its `command` holds a secret, which others could see").at(command.place());
    Err(error.help("pass it by `stdin`, or to `run` by `env`"))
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
