//! The files that a local command's arguments name. It runs again when one of them changes.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use ring::digest::{Context, SHA256};

use crate::model::{Call, Site};

/// Each word counts that is the path of a file, or that ends in `=PATH`; and so does each value of the environment.
pub fn digest(call: &Call) -> String {
    let Site::Local { folder, environment, .. } = &call.site else { return String::new() };
    // An upgrade of the system's `/bin/sh` is no new version of the task.
    let is_of_system = call
        .command
        .first()
        .is_some_and(|program| Path::new(program).is_absolute() && !Path::new(program).starts_with(folder));
    let words = call.command.iter().skip(usize::from(is_of_system)).chain(environment.values());
    let paths = words.flat_map(|word| [Some(word.as_str()), word.split_once('=').map(|(_, path)| path)]).flatten();
    let digests: Vec<Option<String>> = paths.map(|path| of_file(&folder.join(path))).collect();
    crate::model::digest(&digests)
}

fn of_file(path: &Path) -> Option<String> {
    if !path.is_file() {
        return None;
    }
    let (mut file, mut context, mut buffer) = (File::open(path).ok()?, Context::new(&SHA256), vec![0; 64 << 10]);
    loop {
        match file.read(&mut buffer).ok()? {
            0 => return Some(hex::encode(context.finish())),
            length => context.update(&buffer[..length]),
        }
    }
}
