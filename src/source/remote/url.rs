//! A source that is one download: a file of manifests, or a tar archive.

use std::path::Path;
use std::time::Duration;

use super::http;
use super::pin::Pin;
use super::tree::{self, Unpacker};
use crate::model::InputError;
use crate::source::store::sha256_of_file;

/// Makes the folder `root`, with `work` for what is on the way.
pub fn fetch(url: &str, work: &Path, root: &Path, timeout: Duration) -> Result<Pin, InputError> {
    let file = work.join("download");
    let reply = http::get(url, &[], timeout)?;
    let is_page = reply.header("content-type").is_some_and(|kind| kind.starts_with("text/html"));
    reply.save(&file)?;
    if is_page && std::fs::read(&file).is_ok_and(|bytes| bytes.trim_ascii_start().starts_with(b"<")) {
        return Err(InputError::new("the server sent a web page").help("use the address of the raw file"));
    }
    let digest = sha256_of_file(&file)?;
    let mut unpacker = Unpacker::new(root)?;
    if tree::is_archive(&file) {
        unpacker.add_archive(&file)?;
    } else {
        unpacker.add_file(file_name(url), &file)?;
    }
    Ok(Pin { digest, files: Some(unpacker.finish()?), ..Pin::default() })
}

/// The name decides how a file is read, so only one that fitout knows is kept.
fn file_name(url: &str) -> &str {
    let name = url.split(['?', '#']).next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    let is_known = [".yaml", ".yml", ".json", ".j2"].iter().any(|ending| name.ends_with(ending));
    if is_known && !name.starts_with('.') && name.len() < 200 { name } else { "manifests.yaml" }
}
