//! `urlsplit`. Like Python's, it cuts the text up and normalises next to nothing, which a URL parser would.

use std::sync::LazyLock;

use minijinja::{Error, Value as Jinja};
use regex::Regex;
use serde_json::json;

use super::value::{from_json, invalid, text_of};

/// The parts of a URL as a map, or the one `part` that is named.
pub fn urlsplit(url: &Jinja, part: Option<&str>) -> Result<Jinja, Error> {
    static PARTS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)^(?:([A-Za-z][A-Za-z0-9+.-]*):)?(?://([^/?#]*))?([^?#]*)(?:\?([^#]*))?(?:#(.*))?$")
            .expect("the pattern is valid")
    });
    let url = text_of(url)?.trim_start().replace(['\t', '\r', '\n'], "");
    let found = PARTS.captures(&url).ok_or_else(|| invalid("`urlsplit` takes a URL"))?;
    let [scheme, netloc, path, query, fragment] =
        [1, 2, 3, 4, 5].map(|group| found.get(group).map_or("", |text| text.as_str()));

    let (user, address) = netloc.rsplit_once('@').map_or((None, netloc), |(user, address)| (Some(user), address));
    let login = user.and_then(|user| user.split_once(':'));
    let (host, port) = match address.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((host, rest)) => (host, rest.trim_start_matches(':')),
        None => address.split_once(':').unwrap_or((address, "")),
    };
    let port = (!port.is_empty()).then(|| port.parse::<u16>()).transpose();
    let parts = json!({
        "scheme": scheme.to_lowercase(),
        "netloc": netloc,
        "path": path,
        "query": query,
        "fragment": fragment,
        "username": login.map(|(name, _)| name).or(user),
        "password": login.map(|(_, password)| password),
        "hostname": (!host.is_empty()).then(|| host.to_lowercase()),
        "port": port.map_err(|_| invalid("`urlsplit`: the URL's port is not a number from 0 to 65535"))?,
    });
    let Some(name) = part.filter(|name| !name.is_empty()) else { return Ok(from_json(&parts)) };
    parts.get(name).map(from_json).ok_or_else(|| {
        invalid("`urlsplit` gives scheme, netloc, username, password, hostname, port, path, query or fragment")
    })
}
