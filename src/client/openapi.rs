//! Fetches the OpenAPI documents that the server publishes.
//!
//! Version 3 has a document for each API version, and an index that gives a hash of each. Those are kept in the
//! user's cache under their hash, so a second run against any cluster of the same release fetches only the index.
//! Servers before 1.24 have only version 2, which is one document for everything.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use ring::digest::{SHA512, digest};
use serde_json::Value;

use super::api::escape;
use super::error::ApiError;
use super::transport::{Client, Request};
use crate::cache;
use crate::kube::schema::Document;
use crate::model::{Fields, split_api_version};

/// The hash of each document of version 3, by a path such as `apis/apps/v1`.
pub struct Index(HashMap<String, String>);

impl Client {
    /// None if the server has only version 2.
    pub async fn openapi_index(&self) -> Result<Option<Index>, ApiError> {
        let index: Value = match self.fetch(&Request::get("/openapi/v3")).await {
            Err(error) if error.is_not_found() => return Ok(None),
            result => result?,
        };
        let hashes = |paths: &serde_json::Map<String, Value>| {
            let hash = |entry: &Value| Some(entry.text("/serverRelativeURL").split_once("?hash=")?.1.to_owned());
            paths.iter().filter_map(|(path, entry)| Some((path.clone(), hash(entry)?))).collect()
        };
        Ok(index["paths"].as_object().map(hashes).map(Index))
    }

    pub async fn openapi_v2(&self) -> Result<Document, ApiError> {
        parse(&self.send(&Request::get("/openapi/v2")).await?)
    }

    pub async fn openapi_v3(&self, index: &Index, api_version: &str) -> Result<Document, ApiError> {
        let path = match split_api_version(api_version) {
            ("", version) => format!("api/{}", escape(version)),
            (group, version) => format!("apis/{}/{}", escape(group), escape(version)),
        };
        let cached = index.0.get(&path).and_then(|hash| std::fs::read(cache_file(hash)?).ok());
        if let Some(document) = cached.and_then(|json| Document::parse(&json)) {
            return Ok(document);
        }
        // The hash is left out of the request, since a server whose document has changed would redirect it.
        let json = self.send(&Request::get(format!("/openapi/v3/{path}"))).await?;
        let document = parse(&json)?;
        // The name is worked out as the server does it, and not taken from the index, so that no cluster can leave
        // a wrong schema for another.
        let hash = hex::encode_upper(digest(&SHA512, &json));
        if index.0.get(&path) == Some(&hash)
            && let Some(file) = cache_file(&hash)
        {
            // Without a cache, the next run only fetches it again.
            let _ = store(&file, &document);
        }
        Ok(document)
    }
}

fn parse(json: &[u8]) -> Result<Document, ApiError> {
    Document::parse(json).ok_or_else(|| ApiError::Transport("the reply is not an OpenAPI document".into()))
}

/// A server's hash is never itself part of a path.
fn cache_file(hash: &str) -> Option<PathBuf> {
    Some(cache::folder("schemas")?.join(format!("{}.json", crate::model::digest(&hash))))
}

/// Another run sees all of the file or none of it.
fn store(file: &Path, document: &Document) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    std::fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(&serde_json::to_vec(document)?)?;
    draft.persist(file)?;
    Ok(())
}
