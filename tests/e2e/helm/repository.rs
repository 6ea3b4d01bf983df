//! Charts that are fetched: from an archive, a repository and an OCI registry.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::{CHART, with_chart};
use crate::support::{Project, documents};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

/// Serves files on loopback. With the right ones, that is all that pulling from a registry takes.
#[derive(Clone, Default)]
struct Site {
    address: String,
    files: Arc<Mutex<HashMap<String, Vec<u8>>>>,
    requests: Arc<AtomicUsize>,
}

fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes)))
}

impl Site {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { address: listener.local_addr().unwrap().to_string(), ..Self::default() };
        let server = site.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let _ = stream.write_all(&server.reply(head.first().map_or("", String::as_str)));
            }
        });
        site
    }

    fn reply(&self, request: &str) -> Vec<u8> {
        self.requests.fetch_add(1, Ordering::SeqCst);
        let path = request.split(' ').nth(1).unwrap_or_default();
        let file = self.files.lock().unwrap().get(path).cloned();
        let (status, body) = file.map_or(("404 Not Found", Vec::new()), |body| ("200 OK", body));
        let kind = if path.contains("/manifests/") { MANIFEST } else { "application/octet-stream" };
        let head = format!(
            "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Type: {kind}\r\nContent-Length: {}\r\n\
             Docker-Content-Digest: {}\r\n\r\n",
            body.len(),
            sha256(&body)
        );
        [head.as_bytes(), if request.starts_with("HEAD") { &[] } else { &body }].concat()
    }

    fn put(&self, path: &str, body: impl Into<Vec<u8>>) {
        self.files.lock().unwrap().insert(path.into(), body.into());
    }
}

fn package(project: &Project, version: &str) -> Vec<u8> {
    project.run_tool("helm", &["package", "chart", "--version", version, "--destination", "site"]).succeeds();
    std::fs::read(project.path(&format!("site/app-{version}.tgz"))).unwrap()
}

fn project() -> Project {
    let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Release.Name }}-{{ .Chart.Version }}'}}";
    with_chart(Project::new(), template)
}

fn rendered_name(project: &Project, source: &str) -> String {
    project.write("inventory.yaml", format!("components: {{app: {{source: {source}}}}}"));
    let objects = documents(&project.run("render --platform kubernetes").succeeds().stdout);
    objects[0]["metadata"]["name"].as_str().unwrap().into()
}

#[test]
fn a_chart_from_a_repository_is_fetched_once_for_each_version() {
    let (project, site) = (project(), Site::start());
    for version in ["1.0.0", "2.0.0"] {
        site.put(&format!("/app-{version}.tgz"), package(&project, version));
    }
    project.run_tool("helm", &["repo", "index", "site"]).succeeds();
    site.put("/index.yaml", project.read("site/index.yaml"));
    let source =
        |version| format!("{{chart: app, repo: 'http://{}', version: {version}, release: mine}}", site.address);

    assert_eq!(rendered_name(&project, "site/app-2.0.0.tgz"), "app-2.0.0");
    assert_eq!(rendered_name(&project, &source("1.0.0")), "mine-1.0.0");
    assert_eq!(rendered_name(&project, &source("2.0.0")), "mine-2.0.0");
    assert!(site.requests.swap(0, Ordering::SeqCst) > 0);
    assert_eq!(rendered_name(&project, &source("1.0.0")), "mine-1.0.0");
    assert_eq!(site.requests.load(Ordering::SeqCst), 0);

    project.write("inventory.yaml", format!("components: {{app: {{source: {}}}}}", source("3.0.0")));
    project.run("render --platform kubernetes").exits(2).says("cannot fetch `app`").says("3.0.0");
}

#[test]
fn a_chart_comes_from_an_oci_registry_by_version_or_digest() {
    let (project, site) = (project(), Site::start());
    let blob = |kind: &str, bytes: Vec<u8>| {
        let descriptor = json!({"mediaType": kind, "digest": sha256(&bytes), "size": bytes.len()});
        site.put(&format!("/v2/charts/app/blobs/{}", sha256(&bytes)), bytes);
        descriptor
    };
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": MANIFEST,
        "config": blob("application/vnd.cncf.helm.config.v1+json", CHART.into()),
        "layers": [blob("application/vnd.cncf.helm.chart.content.v1.tar+gzip", package(&project, "1.0.0"))],
    });
    let digest = sha256(manifest.to_string().as_bytes());
    for reference in ["1.0.0", &digest] {
        site.put(&format!("/v2/charts/app/manifests/{reference}"), manifest.to_string());
    }
    let chart = format!("oci://{}/charts/app", site.address);
    for source in [format!("chart: '{chart}', version: 1.0.0"), format!("chart: '{chart}@{digest}'")] {
        assert_eq!(rendered_name(&project, &format!("{{{source}, plain_http: true}}")), "app-1.0.0");
    }
}
