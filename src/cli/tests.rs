//! Several runs in one process. Here and not end to end, since the program itself makes only one.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use clap::Parser;
use parking_lot::Mutex;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::args::Cli;
use crate::client::{self, Limits};
use crate::command::install::{self, OnFailure};
use crate::command::{Consent, Invocation};
use crate::model::{Access, Ending, Envelope, Event, LogLine, Platform, Resource, RunId, Sink, Summary};
use crate::run::Reporter;
use crate::sandbox::{Options, Sandbox};

/// What all runs have reported, events as JSON.
#[derive(Default)]
struct Heard(Mutex<Vec<Envelope<String>>>);

impl Sink for Heard {
    fn event(&self, Envelope { run, cluster, content }: Envelope<Event>) {
        self.0.lock().push(Envelope { run, cluster, content: json!(content).to_string() });
    }

    fn log(&self, Envelope { run, cluster, content }: Envelope<LogLine>) {
        self.0.lock().push(Envelope { run, cluster, content: format!("{} {}", content.level, content.text) });
    }
}

impl Heard {
    fn from(&self, run: RunId, cluster: &str) -> String {
        let heard = self.0.lock();
        let own: Vec<_> = heard.iter().filter(|envelope| envelope.run == run).collect();
        assert!(own.iter().all(|envelope| envelope.cluster.as_deref() == Some(cluster)), "{own:#?}");
        own.iter().map(|envelope| format!("{}\n", envelope.content)).collect()
    }
}

struct Site {
    run: RunId,
    name: &'static str,
    /// A secret here, and an ordinary name at the other site.
    secret: &'static str,
    sandbox: Sandbox,
}

impl Site {
    async fn start(run: RunId, name: &'static str, secret: &'static str) -> Self {
        let sandbox =
            Sandbox::start(Options::new(Platform::Kubernetes).unmarked().without_controllers(), |_| ()).await.unwrap();
        Self { run, name, secret, sandbox }
    }

    /// Writes two ConfigMaps, and then waits for [`Self::release`].
    async fn install(&self, other: &Self, heard: &Arc<Heard>, stop: &CancellationToken) -> Summary {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: String| {
            std::fs::write(folder.path().join(name), text).unwrap();
            folder.path().join(name).display().to_string()
        };
        let config_map = |name| format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: of-{name}\n");
        write("maps.yaml.j2", config_map("{{ word }}") + &config_map(other.secret));
        let wait = json!({"object": {"apiVersion": "v1", "kind": "ConfigMap", "name": "go"}});
        let tasks = json!({"maps": {"apply": "maps.yaml.j2"}, "go": {"needs": ["maps"], "wait": wait}});
        write("component.yaml", json!({"vars": {"word": {"type": "string"}}, "tasks": tasks}).to_string());
        let shop = json!({"source": ".", "namespace": "shop", "vars": {"word": {"$secret": self.secret}}});
        let inventory = write("inventory.yaml", json!({"components": {"shop": shop}}).to_string());
        let kubeconfig = write("kubeconfig", with_context(self.sandbox.kubeconfig(), self.name));

        let cli = Cli::parse_from(["fitout", "install", "-vv", "-i", &inventory, "--kubeconfig", &kubeconfig]);
        let flags = cli.command.shared().unwrap().flags();
        let invocation = Invocation::new(flags, Reporter::new(heard.clone(), self.run), stop.clone(), None);
        invocation.supervise(Box::pin(install::run(&invocation, Consent::default(), OnFailure::Stop))).await.unwrap()
    }

    async fn release(&self) {
        let access = Access { kubeconfig: Some(self.sandbox.kubeconfig().into()), ..Access::default() };
        let limits = Limits { concurrency: 1, timeout: Duration::from_secs(300) };
        let client = client::connect(&access, limits, Arc::new(drop)).unwrap().client;
        let config_maps = Resource::new("v1", "ConfigMap", "configmaps", true);
        client.create(&config_maps, "shop", &json!({"metadata": {"name": "go"}}), false).await.unwrap();
    }
}

fn with_context(kubeconfig: &Path, name: &str) -> String {
    let mut config = crate::yaml::parse(&std::fs::read_to_string(kubeconfig).unwrap()).unwrap();
    config["contexts"][0]["name"] = name.into();
    config["current-context"] = name.into();
    config.to_string()
}

#[tokio::test(flavor = "multi_thread")]
async fn two_installs_at_once_keep_their_events_and_secrets_apart() {
    let (east, west) =
        tokio::join!(Site::start(RunId(1), "east", "password-one"), Site::start(RunId(2), "west", "password-two"));
    let heard = Arc::<Heard>::default();
    let stop = CancellationToken::new();
    // Neither can end until both hold their locks and have written.
    let release = async {
        while ![&east, &west].iter().all(|site| heard.from(site.run, site.name).contains(r#""event":"waiting""#)) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        tokio::join!(east.release(), west.release());
    };
    let install = async |site: &Site, other: &Site| {
        let summary = Box::pin(site.install(other, &heard, &stop)).await;
        assert_eq!((summary.result, summary.counts.created), (Ending::Done, 3), "{}", heard.from(site.run, site.name));
    };
    let all = async { tokio::join!(install(&east, &west), install(&west, &east), release) };
    tokio::time::timeout(Duration::from_secs(180), all).await.expect("both runs wait, and then end");

    for (site, other) in [(&east, &west), (&west, &east)] {
        let text = heard.from(site.run, site.name);
        for name in ["(secret)", other.secret] {
            for expected in [
                format!(r#""object":"ConfigMap/shop/of-{name}""#),
                format!("DEBUG shop: ConfigMap/shop/of-{name}: Create"),
                format!("TRACE PATCH /api/v1/namespaces/shop/configmaps/of-{name}?"),
            ] {
                assert!(text.contains(&expected), "no {expected} in {text}");
            }
        }
        assert!(text.contains(site.sandbox.server()), "{text}");
        for unwanted in [site.secret, site.sandbox.token(), other.sandbox.server()] {
            assert!(!text.contains(unwanted), "{unwanted} in {text}");
        }
    }
}
