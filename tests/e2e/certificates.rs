//! Unusual certificates. OpenSSL makes them and is the server, and kubectl says which must be accepted.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use crate::support::{Project, Proxy, kubernetes};

/// Ends TLS, demands a client certificate of `ca.crt`, and passes the rest on. It prints its port.
const FRONT: &str = r#"
import asyncio, ssl, sys
name, upstream = sys.argv[1:]
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(name + ".crt", name + ".key")
context.load_verify_locations("ca.crt")
context.verify_mode = ssl.CERT_REQUIRED

async def copy(reader, writer):
    try:
        while data := await reader.read(65536):
            writer.write(data)
    finally:
        writer.close()

async def serve(reader, writer):
    replies, requests = await asyncio.open_connection("127.0.0.1", upstream)
    await asyncio.gather(copy(reader, requests), copy(replies, writer), return_exceptions=True)

async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=context)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()

asyncio.run(main())
"#;

struct Front {
    process: Child,
    server: String,
}

impl Front {
    fn start(project: &Project, certificate: &str, proxy: &Proxy) -> Self {
        let upstream = proxy.server();
        let mut python = std::process::Command::new("python3");
        python.current_dir(project.path("")).args(["-c", FRONT, certificate, upstream.rsplit(':').next().unwrap()]);
        let mut process = python.stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, server: format!("https://127.0.0.1:{port}") }
    }
}

impl Drop for Front {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn openssl(project: &Project, arguments: &str) -> String {
    project.run_tool("openssl", &arguments.split_whitespace().collect::<Vec<_>>()).succeeds().stdout
}

/// Makes `NAME.key` and `NAME.crt`.
fn issue(project: &Project, name: &str, curve: &str, options: &str) {
    openssl(project, &format!("ecparam -genkey -name {curve} -out {name}.key"));
    let request = format!("req -new -x509 -config empty.cnf -subj /CN={name} -key {name}.key -out {name}.crt");
    openssl(project, &format!("{request} {options}"));
}

/// As the `base64` program prints it.
fn wrapped(project: &Project, file: &str) -> String {
    let text = BASE64_STANDARD.encode(project.read(file));
    text.as_bytes().chunks(76).map(|line| format!("{}\n", str::from_utf8(line).unwrap())).collect()
}

#[test]
fn a_kubeconfig_connects_if_kubectl_accepts_it_and_only_then() {
    const AUTHORITY: &str = "-addext basicConstraints=critical,CA:true";
    const LOOPBACK: &str = "-addext subjectAltName=IP:127.0.0.1";
    const BY_CA: &str = "-CA ca.crt -CAkey ca.key";
    let proxy = Proxy::new(kubernetes());
    let project = Project::new();
    project.write("empty.cnf", "");
    issue(&project, "ca", "secp521r1", AUTHORITY);
    issue(&project, "v1", "prime256v1", &format!("{BY_CA} -x509v1"));
    assert!(openssl(&project, "x509 -in v1.crt -text").contains("Version: 1 "));
    issue(&project, "p521", "secp521r1", &format!("{BY_CA} {LOOPBACK} -sha512"));
    issue(&project, "issued", "prime256v1", &format!("{BY_CA} {LOOPBACK} -sha256"));
    issue(&project, "own", "prime256v1", &format!("{AUTHORITY} {LOOPBACK}"));
    issue(&project, "misnamed", "prime256v1", &format!("{AUTHORITY} -addext subjectAltName=DNS:api.invalid"));
    openssl(&project, "pkey -in p521.key -out pkcs8.key");
    // It has the authority's name, but another key.
    issue(&project, "forged", "secp521r1", &format!("{AUTHORITY} -subj /CN=ca"));

    for (server, authority, client, key, refusal) in [
        ("own", "own", "v1", "v1", None),
        ("issued", "issued", "p521", "pkcs8", None),
        ("issued", "ca", "v1", "v1", None),
        ("p521", "ca", "p521", "p521", None),
        ("misnamed", "misnamed", "v1", "v1", Some("not valid for name")),
        ("own", "ca", "v1", "v1", Some("is not trusted")),
        ("issued", "forged", "v1", "v1", Some("signed by an unknown authority")),
        ("own", "own", "v1", "p521", Some("does not belong to the client certificate")),
    ] {
        let front = Front::start(&project, server, &proxy);
        let cluster = json!({
            "server": front.server,
            "certificate-authority-data": wrapped(&project, &format!("{authority}.crt")),
        });
        let user = json!({
            "client-certificate-data": wrapped(&project, &format!("{client}.crt")),
            "client-key-data": wrapped(&project, &format!("{key}.key")),
        });
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "clusters": [{"name": "a", "cluster": cluster}], "users": [{"name": "a", "user": user}],
        });
        let file = format!("{server}-{authority}-{client}-{key}");
        project.write(&file, kubeconfig.to_string());
        let kubectl = project.run_tool("kubectl", &["get", "--raw", "/version", "--kubeconfig", &file]);
        let fitout = project.run(&format!("history --name @ID@ --concurrency 1 --kubeconfig {file}"));
        assert_eq!(kubectl.code == Some(0), refusal.is_none(), "{kubectl}");
        match refusal {
            None => fitout.succeeds(),
            Some(cause) => fitout.exits(2).says(cause),
        };
    }
}
