//! Other things that can stand between fitout and a server: TLS in front of a [`Proxy`], and a CONNECT or SOCKS proxy.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio_rustls::TlsAcceptor;

use super::Proxy;

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn named(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// A certificate and its key, as PEM.
    pub fn issue(&self, name: &str) -> (String, String) {
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &self.0).unwrap();
        (certificate.pem(), key.serialize_pem())
    }
}

/// Serves each connection to a new loopback port, until the runtime is dropped.
fn listen<Served>(serve: impl Fn(TcpStream) -> Served + Send + 'static) -> (Runtime, SocketAddr)
where
    Served: Future<Output = io::Result<()>> + Send + 'static,
{
    let runtime = Builder::new_multi_thread().worker_threads(1).enable_io().build().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    runtime.spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let _ = client.set_nodelay(true);
            tokio::spawn(serve(client));
        }
    });
    (runtime, address)
}

/// Credentials are sent only over TLS, so a proxy that is to see them needs this.
pub struct TlsFront {
    pub server: String,
    pub authority: Authority,
    presented: Arc<Mutex<Vec<CertificateDer<'static>>>>,
    _runtime: Runtime,
}

impl TlsFront {
    pub fn new(proxy: &Proxy, demands_certificate: bool) -> Self {
        let (authority, mut roots) = (Authority::named("front"), RootCertStore::empty());
        roots.add(authority.0.der().clone()).unwrap();
        #[allow(deprecated)]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier = if demands_certificate {
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap()
        } else {
            WebPkiClientVerifier::no_client_auth()
        };
        let (certificate, key) = authority.issue("127.0.0.1");
        let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
        let config = config.with_client_cert_verifier(verifier).with_single_cert(
            vec![CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()],
            PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap(),
        );
        let (acceptor, upstream) = (TlsAcceptor::from(Arc::new(config.unwrap())), proxy.address);
        let presented = Arc::<Mutex<Vec<_>>>::default();
        let log = presented.clone();
        let (runtime, address) = listen(move |client| {
            let (handshake, log) = (acceptor.accept(client).into_fallible(), log.clone());
            async move {
                let mut client = match handshake.await {
                    Ok(client) => client,
                    // Closing with data unread would reset the connection, and lose the alert.
                    Err((_, mut refused)) => {
                        return tokio::io::copy(&mut refused, &mut tokio::io::sink()).await.map(drop);
                    }
                };
                log.lock().unwrap().extend(client.get_ref().1.peer_certificates().unwrap_or_default().to_vec());
                copy_bidirectional(&mut client, &mut TcpStream::connect(upstream).await?).await.map(drop)
            }
        });
        Self { server: format!("https://{address}"), authority, presented, _runtime: runtime }
    }

    /// Whether a client has shown this certificate, which is PEM.
    pub fn has_seen(&self, certificate: &str) -> bool {
        self.presented.lock().unwrap().contains(&CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap())
    }
}

/// A proxy, CONNECT or SOCKS 5 as the client likes, that leads to one server, whatever it is asked for.
pub struct Tunnel {
    pub address: SocketAddr,
    heads: Arc<Mutex<Vec<String>>>,
    _runtime: Runtime,
}

impl Tunnel {
    /// `server` is a loopback URL.
    pub fn to(server: &str) -> Self {
        let upstream: SocketAddr = server.rsplit('/').next().unwrap().parse().unwrap();
        let heads = Arc::<Mutex<Vec<_>>>::default();
        let log = heads.clone();
        let (runtime, address) = listen(move |client| {
            let log = log.clone();
            async move {
                let mut client = BufReader::new(client);
                let is_socks = client.fill_buf().await?.starts_with(&[SOCKS_VERSION]);
                let head = if is_socks { greet_socks(&mut client).await? } else { greet_http(&mut client).await? };
                log.lock().unwrap().push(head);
                copy_bidirectional(&mut client, &mut TcpStream::connect(upstream).await?).await.map(drop)
            }
        });
        Self { address, heads, _runtime: runtime }
    }

    /// For each connection, its request line and headers, or `SOCKS` and the address that it asked for.
    pub fn heads(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }
}

async fn greet_http(client: &mut BufReader<TcpStream>) -> io::Result<String> {
    let mut head = String::new();
    while client.read_line(&mut head).await? > "\r\n".len() {}
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    Ok(head)
}

const SOCKS_VERSION: u8 = 5;

/// As much of RFC 1928 as a client needs that has no login and asks for an IPv4 address.
async fn greet_socks(client: &mut BufReader<TcpStream>) -> io::Result<String> {
    let [_, methods] = client.read_u16().await?.to_be_bytes();
    client.read_exact(&mut vec![0; methods.into()]).await?;
    client.write_all(&[SOCKS_VERSION, 0]).await?;
    assert_eq!(client.read_u32().await?.to_be_bytes(), [SOCKS_VERSION, 1, 0, 1], "it is not CONNECT, over IPv4");
    let (address, port) = (Ipv4Addr::from(client.read_u32().await?), client.read_u16().await?);
    client.write_all(&[SOCKS_VERSION, 0, 0, 1, 127, 0, 0, 1, 0, 0]).await?;
    Ok(format!("SOCKS {address}:{port}"))
}
