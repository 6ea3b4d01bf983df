//! A fail-closed webhook that the test serves, at its Service's cluster IP on loopback.

use std::io::{self, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::*;
use crate::support::{Action, Request, eventually, kubernetes};

/// The server hands out addresses from this end of its range only when it has no others.
const CLUSTER_IP: &str = "127.96.0.77";

/// Hangs up until it `is_up`; then allows everything but the name `denied`.
struct Backend {
    tls: Arc<ServerConfig>,
    is_up: AtomicBool,
    asked: Mutex<Vec<Value>>,
}

impl Backend {
    /// Returns its port and certificate too.
    fn start(host: String) -> (Arc<Self>, u16, String) {
        let rcgen::CertifiedKey { cert, signing_key } = rcgen::generate_simple_self_signed([host]).unwrap();
        #[allow(deprecated)]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
        let key = PrivatePkcs8KeyDer::from(signing_key.serialize_der());
        let tls = tls.with_no_client_auth().with_single_cert(vec![cert.der().clone()], key.into()).unwrap();
        let backend = Arc::new(Self { tls: tls.into(), is_up: false.into(), asked: Mutex::default() });
        let listener = TcpListener::bind((CLUSTER_IP, 0)).unwrap();
        let (port, serving) = (listener.local_addr().unwrap().port(), backend.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().filter(|_| serving.is_up.load(Ordering::SeqCst)) {
                let backend = serving.clone();
                std::thread::spawn(move || backend.answer(stream));
            }
        });
        (backend, port, cert.pem())
    }

    fn answer(&self, stream: TcpStream) -> io::Result<()> {
        let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(self.tls.clone()).unwrap(), stream));
        let request = Request::read(&mut stream)?.json()["request"].take();
        self.asked.lock().unwrap().push(request["name"].clone());
        let status = json!({"code": 500, "message": "not on my watch"});
        let response = json!({"uid": request["uid"], "allowed": request["name"] != "denied", "status": status});
        let body =
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}).to_string();
        let head = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\nconnection: close";
        write!(stream.get_mut(), "{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len())?;
        stream.get_mut().flush()
    }
}

#[test]
fn a_late_backend_is_retried_and_a_denial_is_not() {
    let site = Site::on(kubernetes());
    let (backend, port, certificate) = Backend::start(site.expand("policy.@NS@.svc"));
    let service = json!({"namespace": "@NS@", "name": "policy", "port": port});
    let hook = json!({
        "name": "policy.test.example", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": service, "caBundle": BASE64_STANDARD.encode(certificate)},
        "rules": [{"apiGroups": ["@ID@.example"], "apiVersions": ["*"], "resources": ["*"], "operations": ["CREATE"]}],
    });
    let spec = json!({"clusterIP": CLUSTER_IP, "selector": {"app": "policy"}, "ports": [{"port": port}]});
    site.write("inventory.yaml", APP.replace("{app:", "{policy: {source: policy.yaml, namespace: @NS@}, app:"));
    site.declare(&[thing("allowed", json!({})), thing("denied", json!({}))]).save(
        "policy.yaml",
        &[
            object(
                "admissionregistration.k8s.io/v1",
                "ValidatingWebhookConfiguration",
                "@ID@",
                json!({"webhooks": [hook]}),
            ),
            object("v1", "Service", "policy", json!({"spec": spec})),
            deployment("policy", "policy"),
            crd(),
        ],
    );

    // The server takes a moment to notice a webhook, and the first write must not slip through before.
    let (api, things) = (crate::support::Api::clone(site.cluster), site.url("things"));
    let probe = json!({"apiVersion": site.expand("@ID@.example/v1"), "kind": "Thing", "metadata": {"name": "probe"}});
    let mut is_first = true;
    site.proxy.on_request(move |request| {
        if request.is_write() && request.path.starts_with(&things) && std::mem::take(&mut is_first) {
            let attempt = || {
                api.request(
                    "POST",
                    &format!("{things}?dryRun=All"),
                    &[("content-type", "application/json")],
                    Some(&probe),
                )
            };
            eventually("the webhook is in force", || attempt().code == 500);
        }
        Action::Pass
    });
    let mut run = site.spawn("install --json");
    run.wait_until_it_says("failed calling webhook");
    backend.is_up.store(true, Ordering::SeqCst);
    let output = run.wait().exits(1);

    let (ready, started) = (event(&output, "finished", "/policy wait"), event(&output, "started", "/allowed"));
    assert!(ready["at_ms"].as_u64() <= started["at_ms"].as_u64(), "{output}");
    assert_eq!(event(&output, "finished", "/allowed")["outcome"], "created");
    mentions(&event(&output, "finished", "/denied")["reason"], "not on my watch");
    assert_eq!(backend.asked.lock().unwrap().iter().filter(|name| *name == "denied").count(), 1);
}
