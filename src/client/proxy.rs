//! Chooses the proxy as kubectl does.
//!
//! kube's own choice differs: it sends loopback through `HTTPS_PROXY`, lets `NO_PROXY` overrule the
//! kubeconfig, and fails on an empty entry in `NO_PROXY` or a proxy without a scheme.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

use crate::model::InputError;

/// `named` is the kubeconfig's `proxy-url`.
pub(super) fn choose(
    server: &Uri,
    named: Option<&str>,
    environment: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>, InputError> {
    let variable = |name: &str| {
        [name, &name.to_lowercase()].into_iter().find_map(|name| environment(name).filter(|value| !value.is_empty()))
    };
    let name = if server.scheme_str() == Some("https") { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    let (origin, url) = match (named.filter(|url| !url.is_empty()), variable(name)) {
        (Some(url), _) => ("the kubeconfig's proxy-url", url.to_owned()),
        (None, Some(url)) if !is_exempt(server, &variable("NO_PROXY").unwrap_or_default()) => (name, url),
        _ => return Ok(None),
    };
    let url = if url.contains("://") { url } else { format!("http://{url}") };
    let is_supported = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https" | "socks5" | "socks5h"));
    // The URL is not quoted, since it may hold a password.
    let invalid = || InputError::new(format!("{origin} is not an http, https or socks5 URL"));
    let url = url.parse().ok().filter(is_supported).ok_or_else(invalid)?;
    match (url.scheme_str(), url.authority()) {
        // The password would be left out, and the proxy's refusal would not say why.
        (Some("socks5" | "socks5h"), Some(authority)) if authority.as_str().contains('@') => {
            Err(InputError::new(format!("{origin} has a user name, which fitout cannot send to a SOCKS proxy"))
                .help("use a SOCKS proxy that needs no login, such as `ssh -D`, or an http one"))
        }
        // The connector would take port 80.
        (Some("socks5" | "socks5h"), Some(authority)) if authority.port().is_none() => {
            format!("socks5://{}:1080", authority.host()).parse().map(Some).map_err(|_| invalid())
        }
        _ => Ok(Some(url)),
    }
}

fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
    let address = host.parse::<IpAddr>().ok();
    let port = format!(":{}", server.port_u16().unwrap_or(if server.scheme_str() == Some("https") { 443 } else { 80 }));
    let matches = |entry: &str| {
        let name = entry.strip_suffix(&port).unwrap_or(entry).trim_matches(['[', ']']);
        match (address, name.trim_start_matches('*').strip_prefix('.')) {
            _ if entry == "*" => true,
            (Some(address), _) => {
                name.parse() == Ok(address) || entry.parse::<IpNet>().is_ok_and(|net| net.contains(&address))
            }
            (None, Some(domain)) => host.ends_with(&format!(".{domain}")),
            (None, None) => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
        }
    };
    host == "localhost"
        || address.is_some_and(|address| address.is_loopback())
        || no_proxy.to_lowercase().split(',').map(str::trim).any(matches)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(server: &str, named: Option<&str>, environment: &[(&str, &str)]) -> Result<Option<String>, String> {
        let lookup =
            |name: &str| environment.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).to_owned());
        let proxy = choose(&server.parse().unwrap(), named, lookup).map_err(|error| error.to_string())?;
        Ok(proxy.map(|url| url.to_string()))
    }

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        let cases = [
            ("https://api.example:6443", "", false),
            ("https://api.example:6443", ",other, ,", false),
            ("https://api.example:6443", ",Example,", true),
            ("https://api.example:6443", "ample", false),
            ("https://api.example:6443", ".example", true),
            ("https://api.example:6443", "*.example", true),
            ("https://api.example:6443", ".api.example", false),
            ("https://api.example:6443", "api.example:6443", true),
            ("https://api.example:6443", "api.example:443", false),
            ("https://api.example", "api.example:443", true),
            ("https://192.0.2.7:6443", "192.0.2.0/24", true),
            ("https://192.0.2.7:6443", "192.0.2.8,2.7", false),
            ("https://192.0.2.7:6443", "a,*", true),
            ("https://[2001:db8::1]:6443", "[2001:db8::1]:6443", true),
            ("https://localhost:6443", "", true),
            ("https://127.0.0.2:6443", "", true),
            ("https://[::1]:6443", "", true),
        ];
        for (server, no_proxy, exempt) in cases {
            let proxy = chosen(server, None, &[("https_proxy", "proxy.example:3128"), ("NO_PROXY", no_proxy)]);
            assert_eq!(proxy, Ok((!exempt).then(|| "http://proxy.example:3128/".into())), "{server} {no_proxy}");
        }
    }

    #[test]
    fn a_socks_proxy_has_a_default_port_and_no_login() {
        let socks = |url| chosen("https://a.example", Some(url), &[]);
        assert_eq!(socks("socks5h://b.example"), Ok(Some("socks5://b.example:1080/".into())));
        let refused = socks("socks5://me:hunter2@b.example:1080").unwrap_err();
        assert!(refused.contains("has a user name") && !refused.contains("hunter2"), "{refused}");
    }

    #[test]
    fn the_kubeconfig_outranks_the_environment() {
        let environment = [("HTTPS_PROXY", "ftp://me:hunter2@b.example"), ("NO_PROXY", "a.example")];
        let named = chosen("https://a.example", Some("socks5://c.example:1080"), &environment);
        assert_eq!(named, Ok(Some("socks5://c.example:1080/".into())));
        assert_eq!(chosen("http://d.example", None, &environment), Ok(None));
        let refused = chosen("https://d.example", None, &environment);
        assert_eq!(refused, Err("HTTPS_PROXY is not an http, https or socks5 URL".into()));
    }
}
