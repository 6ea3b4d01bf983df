//! An artifact in an OCI registry, as `flux push artifact`, `oras push` and `helm push` make them.
//!
//! Pulling takes three kinds of GET, so they are sent from here: the crates for it bring a second HTTP stack.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use serde_json::Value;

use super::http::{self, Reply};
use super::login;
use super::pin::Pin;
use super::tree::{self, Unpacker};
use crate::model::{Fields, InputError};
use crate::source::limits::{MAX_SOURCE_BYTES, too_large};
use crate::source::store::{sha256, sha256_of_file};

const MANIFESTS: &str =
    "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json";
const TITLE: &str = "org.opencontainers.image.title";
const MAX_TAG_PAGES: usize = 100;

pub struct Registry {
    host: String,
    /// The repository's URL, which `/manifests/…` follows.
    base: String,
    /// A registry on this machine may have no TLS without being told so, as with Docker.
    may_fall_back: bool,
    authorization: Option<String>,
    timeout: Duration,
    pub tag: Option<String>,
    /// The tag, unless the reference has a digest.
    pub wanted: String,
}

impl Registry {
    pub fn new(reference: &str, plain_http: bool, timeout: Duration) -> Result<Self, InputError> {
        static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^([\w.:\[\]-]+)/([a-z0-9._/-]+)(?::(\w[\w.-]*))?(?:@(sha256:[0-9a-f]{64}))?$")
                .expect("the pattern is valid")
        });
        let malformed =
            || InputError::new("it is not of the form REGISTRY/REPOSITORY:TAG or REGISTRY/REPOSITORY@DIGEST");
        let parts = REFERENCE.captures(reference).ok_or_else(malformed)?;
        let wanted = parts.get(4).or(parts.get(3)).ok_or_else(malformed)?.as_str().to_owned();
        let host = parts[1].to_owned();
        let server = if host == "docker.io" { "registry-1.docker.io" } else { &host };
        let base = format!("{}://{server}/v2/{}", if plain_http { "http" } else { "https" }, &parts[2]);
        let (tag, may_fall_back) =
            (parts.get(3).map(|tag| tag.as_str().to_owned()), !plain_http && http::is_loopback(&base));
        Ok(Self { host, base, may_fall_back, authorization: None, timeout, tag, wanted })
    }

    /// The manifest of a tag or a digest, and its digest.
    pub fn manifest(&mut self, name: &str) -> Result<(Value, String), InputError> {
        let bytes = self.get(&format!("manifests/{name}"))?.into_bytes()?;
        let digest = sha256(&bytes);
        if name.starts_with("sha256:") && name != digest {
            return Err(other_bytes(name));
        }
        Ok((json(&bytes)?, digest))
    }

    /// Makes the folder `root`, with `work` for what is on the way.
    pub fn fetch(&mut self, name: &str, work: &Path, root: &Path) -> Result<Pin, InputError> {
        let (manifest, digest) = self.manifest(name)?;
        let layers = manifest.items("/layers");
        if layers.is_empty() {
            return Err(InputError::new("its manifest has no layers").help("name an artifact, and not an index"));
        }
        if layers.iter().filter_map(|layer| layer["size"].as_u64()).fold(0, u64::saturating_add) > MAX_SOURCE_BYTES {
            return Err(too_large());
        }
        let mut unpacker = Unpacker::new(root)?;
        let blob = work.join("blob");
        for (number, layer) in layers.iter().enumerate() {
            let expected = layer.text("/digest");
            // A chart's signature is no part of it.
            if layer.text("/mediaType").ends_with(".prov") {
                continue;
            }
            self.get(&format!("blobs/{}", expected.replace(['/', '?', '#'], "")))?.save(&blob)?;
            if sha256_of_file(&blob)? != expected {
                return Err(other_bytes(expected));
            }
            // oras calls every layer a tar archive, so only the content tells.
            if tree::is_archive(&blob) {
                unpacker.add_archive(&blob)?;
            } else {
                let unnamed = format!("layer-{number}.yaml");
                unpacker.add_file(layer["annotations"][TITLE].as_str().unwrap_or(&unnamed), &blob)?;
            }
        }
        Ok(Pin { version: self.tag.clone(), digest, files: Some(unpacker.finish()?), ..Pin::default() })
    }

    pub fn tags(&mut self) -> Result<Vec<String>, InputError> {
        let (mut tags, mut query) = (Vec::new(), String::new());
        for _ in 0..MAX_TAG_PAGES {
            let reply = self.get(&format!("tags/list{query}"))?;
            // Some registries let nobody list.
            if reply.status() == 404 {
                break;
            }
            let next =
                reply.header("link").and_then(|link| Some(link.split_once('?')?.1.split_once('>')?.0.to_owned()));
            tags.extend(json(&reply.into_bytes()?)?.texts("/tags").map(String::from));
            let Some(next) = next else { break };
            query = format!("?{next}");
        }
        Ok(tags)
    }

    fn get(&mut self, path: &str) -> Result<Reply, InputError> {
        let mut reply = self.send(path);
        if std::mem::take(&mut self.may_fall_back) && reply.is_err() {
            self.base = self.base.replacen("https", "http", 1);
            reply = self.send(path);
        }
        let mut reply = reply?;
        if reply.status() == 401 {
            self.authorization = self.answer(reply.header("www-authenticate").unwrap_or_default())?;
            reply = self.send(path)?;
        }
        if matches!(reply.status(), 401 | 403) { Err(self.denied()) } else { Ok(reply) }
    }

    fn send(&self, path: &str) -> Result<Reply, InputError> {
        let mut headers = vec![("accept", MANIFESTS), ("accept", "*/*")];
        headers.extend(self.authorization.as_deref().map(|value| ("authorization", value)));
        http::get(&format!("{}/{path}", self.base), &headers, self.timeout)
    }

    /// Even an anonymous pull mostly needs a token, from the server that the challenge names.
    fn answer(&self, challenge: &str) -> Result<Option<String>, InputError> {
        let basic = login::basic(&self.host);
        let parameter = |name: &str| Some(challenge.split_once(&format!("{name}=\""))?.1.split_once('"')?.0);
        let is_bearer = challenge.to_ascii_lowercase().starts_with("bearer");
        let (true, Some(realm)) = (is_bearer, parameter("realm")) else { return Ok(basic) };
        if !realm.starts_with("https://") && !self.base.starts_with("http://") {
            return Err(InputError::new("the registry asks for a login without TLS"));
        }
        let mut url = realm.to_owned();
        for name in ["service", "scope"] {
            let Some(value) = parameter(name) else { continue };
            let separator = if url.contains('?') { '&' } else { '?' };
            url += &format!("{separator}{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC));
        }
        let headers = Vec::from_iter(basic.as_deref().map(|value| ("authorization", value)));
        let reply = http::get(&url, &headers, self.timeout)?;
        if matches!(reply.status(), 401 | 403) {
            return Err(self.denied());
        }
        let grant = json(&reply.into_bytes()?)?;
        Ok(grant["token"].as_str().or(grant["access_token"].as_str()).map(|token| format!("Bearer {token}")))
    }

    fn denied(&self) -> InputError {
        InputError::new("the registry denied access")
            .help(format!("check the name, and log in with `docker login {0}` or `helm registry login {0}`", self.host))
    }
}

fn json(bytes: &[u8]) -> Result<Value, InputError> {
    serde_json::from_slice(bytes).map_err(|_| InputError::new("the reply is not that of an OCI registry"))
}

fn other_bytes(digest: &str) -> InputError {
    InputError::new(format!("the registry sent other bytes than those of the digest {digest}"))
}
