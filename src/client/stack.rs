//! The layers under a request: TCP, a proxy, TLS, HTTP and gzip.
//!
//! kube assembles the same, but has no place for a TLS configuration other than its own.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderValue, Uri};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kube::Config;
use kube::client::{Body, ConfigExt};
use percent_encoding::percent_decode_str;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceBuilder, ServiceExt};
use tower_http::decompression::DecompressionLayer;

use super::error::ApiError;
use super::tls::{self, Identity};

/// A request has a deadline of its own, but a connection that it began goes on being made for the pool.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// Opens a stream to the server. A proxy may have wrapped it in TLS of its own.
type Route = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

pub(super) fn client(config: &Config, identity: Option<&Identity>) -> Result<kube::Client, String> {
    let tls = tls::configure(config, identity)?;
    let connector = secured(config, &tls, route(config, &tls)?)?;
    let pool = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build::<_, Body>(connector);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(!config.disable_compression))
        .option_layer(config.auth_layer().map_err(|error| ApiError::from_client(&error).to_string())?)
        .layer(config.extra_headers_layer().map_err(|error| error.to_string())?)
        .map_err(BoxError::from)
        .service(pool);
    Ok(kube::Client::new(service, "default"))
}

fn route(config: &Config, tls: &ClientConfig) -> Result<Route, String> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    // Otherwise the first request waits a round trip behind the end of the TLS handshake, as may the tail of a large one.
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let Some(proxy) = &config.proxy_url else {
        return Ok(Route::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)));
    };
    if matches!(proxy.scheme_str(), Some("socks5" | "socks5h")) {
        let socks = SocksV5::new(proxy.clone(), tcp);
        return Ok(Route::new(socks.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)));
    }
    let mut tunnel = Tunnel::new(proxy.clone(), secured(config, tls, tcp)?);
    if let Some((login, _)) = proxy.authority().and_then(|authority| authority.as_str().rsplit_once('@')) {
        let login = BASE64_STANDARD.encode(percent_decode_str(login).collect::<Vec<u8>>());
        tunnel = tunnel.with_auth(HeaderValue::try_from(format!("Basic {login}")).map_err(|error| error.to_string())?);
    }
    Ok(Route::new(tunnel.map_err(BoxError::from)))
}

/// Adds TLS for an `https://` address.
fn secured<C>(config: &Config, tls: &ClientConfig, connector: C) -> Result<HttpsConnector<C>, String> {
    let mut builder = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
    if let Some(name) = &config.tls_server_name {
        let name = ServerName::try_from(name.clone()).map_err(|_| format!("tls-server-name {name} is not a name"))?;
        builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    Ok(builder.enable_http1().wrap_connector(connector))
}
