//! A component's `source`: a path, a chart, an operator, or a place to fetch from.

use std::path::{Component, Path, PathBuf};

use super::file::{Chart, Git, Oci, Url};
use super::operator::Operator;
use crate::model::InputError;
use crate::yaml::Node;

/// The keys that tell the kind of a `source` that is a map.
pub(super) const KINDS: [&str; 5] = ["chart", "url", "git", "oci", "operator"];

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Path(PathBuf),
    Chart(Chart),
    Operator(Box<Operator>),
    /// It becomes a [`Source::Path`] once it is fetched.
    Remote(Remote),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Remote {
    pub origin: Origin,
    /// Within what is fetched, which it does not leave.
    pub path: PathBuf,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Url(String),
    /// `folder` is what the URL is relative to, if it is a path.
    Git {
        url: String,
        reference: Option<String>,
        folder: PathBuf,
    },
    Oci {
        reference: String,
        plain_http: bool,
    },
}

impl Source {
    pub(super) fn read(node: &Node) -> Result<Self, InputError> {
        let source = if node.is_map() { Self::of_map(node) } else { Self::of_text(node) };
        source.map_err(|error| error.at(node.place()))
    }

    fn of_text(node: &Node) -> Result<Self, InputError> {
        match node.typed::<String>()? {
            path if path.is_empty() => Err(InputError::new("`source` is empty")),
            chart if chart.starts_with("oci://") => Ok(Self::Chart(Chart { chart, ..Chart::default() })),
            url if url.contains("://") => Err(InputError::new("a `source` cannot be a URL by itself")
                .help("write {url: URL}, {git: URL, ref: TAG} or {chart: NAME, repo: URL, version: VERSION}")),
            path => Ok(Self::Path(node.path(&path))),
        }
    }

    fn of_map(node: &Node) -> Result<Self, InputError> {
        let Some((kind, written)) = KINDS.into_iter().find_map(|kind| Some((kind, node.get(kind)?))) else {
            let others = ["repo", "version", "release", "plain_http", "ref", "path"];
            node.check_keys("key", &[&KINDS[..], &others].concat())?;
            return Err(InputError::new(format!("a `source` needs one of the keys {}", KINDS.join(", "))));
        };
        let folder = written.folder().to_owned();
        let (origin, path) = match kind {
            "url" => {
                let Url { url, path } = node.typed()?;
                if !url.starts_with("https://") && !url.starts_with("http://") {
                    return Err(InputError::new("a `url` starts with https:// or http://"));
                }
                (Origin::Url(checked(url)?), path)
            }
            "git" => {
                let Git { git, reference, path } = node.typed()?;
                if reference.as_deref().is_some_and(|name| !is_git_reference(name)) {
                    return Err(InputError::new("a `ref` is the name of a tag or a branch, or a commit"));
                }
                (Origin::Git { url: checked(git)?, reference, folder }, path)
            }
            "oci" => {
                let Oci { oci, path, plain_http } = node.typed()?;
                let reference = oci.trim_start_matches("oci://").to_owned();
                checked(format!("https://{reference}"))?;
                (Origin::Oci { reference, plain_http }, path)
            }
            "operator" => return Ok(Self::Operator(node.typed()?)),
            _ => return Ok(Self::Chart(Chart { folder, ..node.typed()? })),
        };
        let path = inner_path(&path.unwrap_or_default()).map_err(|error| error.at(node.place_of(&["path"])))?;
        Ok(Self::Remote(Remote { origin, path }))
    }
}

impl Origin {
    pub fn address(&self) -> &str {
        match self {
            Self::Url(address) | Self::Git { url: address, .. } | Self::Oci { reference: address, .. } => address,
        }
    }
}

/// Whether a URL has a user or a password in it. SSH always has a user, which is no secret.
pub fn has_credentials(url: &str) -> bool {
    let Some((scheme, rest)) = url.split_once("://") else { return false };
    let authority = rest.split('/').next().unwrap_or_default();
    authority.rsplit_once('@').is_some_and(|(user, _)| scheme != "ssh" || user.contains(':'))
}

fn checked(address: String) -> Result<String, InputError> {
    if has_credentials(&address) {
        return Err(InputError::new("a source's address holds credentials, which the lock file would show")
            .help("for git, use a credential helper or SSH; for a registry, `docker login` or `helm registry login`"));
    }
    if address.is_empty() || address.starts_with('-') || address.contains(char::is_control) {
        return Err(InputError::new("this is not an address to fetch from"));
    }
    Ok(address)
}

/// Anything else would be an option or a refspec to `git fetch`.
fn is_git_reference(name: &str) -> bool {
    let is_special = |letter: char| letter.is_whitespace() || letter.is_control() || ":*?^~[\\".contains(letter);
    !name.is_empty() && !name.starts_with(['-', '+']) && !name.contains(is_special)
}

fn inner_path(written: &str) -> Result<PathBuf, InputError> {
    let parts = Path::new(written).components().filter(|part| *part != Component::CurDir);
    if parts.clone().all(|part| matches!(part, Component::Normal(_))) {
        return Ok(parts.collect());
    }
    Err(InputError::new(format!("the `path` {written} leads outside what is fetched"))
        .help("write it from the top of the source, without `..`"))
}
