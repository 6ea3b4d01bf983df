//! The seeded model test, with other writers: random commands and changes of manifest, between which people and
//! controllers change, fill, fight over, scale and replace the objects, and hang claims on them.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::*;

const OBJECTS: [&str; 4] = ["configmaps/edited", "configmaps/fought", "secrets/token", "deployments/web"];

/// The version of each declared object.
type Manifests = BTreeMap<&'static str, u8>;

fn manifest(object: &str, version: u8) -> Value {
    let (_, name) = object.split_once('/').unwrap();
    let manifest = match name {
        "token" => super::object("v1", "Secret", name, json!({"data": {"token": ""}})),
        // Paused, it has no pods to wait for.
        "web" => with(deployment(name), json!({"spec": {"paused": true, "replicas": 1}})),
        _ => config(name, "ours"),
    };
    with(manifest, json!({"metadata": {"labels": {"version": version.to_string()}}}))
}

struct Trial {
    site: Site,
    random: Rng,
    story: Vec<String>,
    manifests: Manifests,
    /// What the controller last put in the Secret.
    token: Option<String>,
    /// The claims, and the objects that own them.
    claims: Vec<String>,
    owners: BTreeSet<&'static str>,
    /// The UID of the Deployment that the autoscaler has scaled.
    scaled: Option<Value>,
    is_fighting: bool,
}

impl Trial {
    fn new(cluster: &'static Cluster, seed: u64) -> Self {
        let site = Site::new(cluster);
        let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
        let spec = json!({"spec": {"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 9}});
        let autoscalers = "/apis/autoscaling/v1/namespaces/@NS@/horizontalpodautoscalers";
        site.create(autoscalers, object("autoscaling/v1", "HorizontalPodAutoscaler", "web", spec));
        Self {
            site,
            random: Rng::with_seed(seed),
            story: vec![format!("seed {seed}")],
            manifests: OBJECTS.map(|object| (object, 0)).into(),
            token: None,
            claims: Vec::new(),
            owners: BTreeSet::new(),
            scaled: None,
            is_fighting: false,
        }
    }

    fn patch_as(&self, manager: &str, object: &str, patch: Value) {
        self.site.cluster.merge_patch(&format!("{}?fieldManager={manager}", self.site.url(object)), patch);
    }

    /// Gives an object a new version, drops it, or brings it back.
    fn change_manifest(&mut self) {
        let object = self.random.choice(OBJECTS).unwrap();
        match self.random.u8(..5) {
            0 => self.manifests.remove(object),
            version => self.manifests.insert(object, version),
        };
        self.story.push(format!("{:?}", self.manifests));
    }

    fn someone_writes(&mut self, kind: u8) {
        let any = self.random.choice(OBJECTS).unwrap();
        let object =
            ["configmaps/edited", "secrets/token", "configmaps/fought", "deployments/web", any, any][kind as usize];
        if !self.site.has(object) {
            return;
        }
        let unique = format!("{:08}", self.story.len());
        let deed = match kind {
            0 => {
                self.patch_as("kubectl-edit", object, json!({"data": {"value": unique}}));
                "a person edits"
            }
            1 => {
                self.patch_as("token-controller", object, json!({"data": {"token": unique}}));
                self.token = Some(unique);
                "a controller fills"
            }
            2 => {
                self.is_fighting = true;
                self.fight();
                "a controller begins to fight over"
            }
            3 => {
                self.patch_as("kube-controller-manager", "deployments/web/scale", json!({"spec": {"replicas": 4}}));
                self.scaled = Some(self.site.get(object)["metadata"]["uid"].clone());
                "the autoscaler scales"
            }
            // To replace an owner would lose its claim, through no fault of fitout's.
            4 if self.owners.contains(object) => return,
            4 => self.replace(object),
            _ => self.hang_claim(object, &format!("claim-{unique}")),
        };
        self.story.push(format!("{deed} {object}"));
    }

    /// True if there was anything to take back.
    fn fight(&self) -> bool {
        let takes_back = self.is_fighting && self.site.value("fought").is_some_and(|value| value != "theirs");
        if takes_back {
            self.patch_as("rival-operator", "configmaps/fought", json!({"data": {"value": "theirs"}}));
        }
        takes_back
    }

    fn replace(&mut self, object: &str) -> &'static str {
        let metadata = json!({"uid": null, "resourceVersion": null, "managedFields": null});
        let mut copy = with(self.site.get(object), json!({"metadata": metadata, "status": null}));
        let (manager, deed) = if self.random.bool() {
            ("velero", "a backup restores")
        } else {
            copy["metadata"]["labels"] = json!({});
            ("kubectl-create", "a person replaces")
        };
        self.site.cluster.delete(&self.site.url(object));
        self.site.cluster.wait_until_gone(&self.site.url(object));
        let (collection, _) = object.split_once('/').unwrap();
        self.site.cluster.create(&format!("{}?fieldManager={manager}", self.site.url(collection)), copy);
        deed
    }

    fn hang_claim(&mut self, owner: &'static str, name: &str) -> &'static str {
        let live = self.site.get(owner);
        let reference = json!({
            "apiVersion": live["apiVersion"], "kind": live["kind"], "name": live["metadata"]["name"], "uid": live["metadata"]["uid"],
        });
        let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        let claim = json!({"metadata": {"ownerReferences": [reference]}, "spec": spec});
        self.site.create("persistentvolumeclaims", object("v1", "PersistentVolumeClaim", name, claim));
        self.claims.push(format!("persistentvolumeclaims/{name}"));
        self.owners.insert(owner);
        "someone hangs a claim on"
    }

    fn run(&mut self, command: &str) {
        let mut objects: Vec<_> = self.manifests.iter().map(|(object, version)| manifest(object, *version)).collect();
        objects.push(config("settings", "never dropped"));
        self.story.push(command.into());
        let output = self.site.declare("app", &objects).run(command);
        let has_nothing_to_undo = output.code == Some(2) && output.contains("no earlier good revision");
        assert!(output.code == Some(0) || has_nothing_to_undo, "{:#?}\n{output}", self.story);

        // The garbage collector takes a moment, so a claim's owner is looked at too.
        for object in self.claims.iter().map(String::as_str).chain(self.owners.iter().copied()) {
            assert!(self.site.has(object), "{object} was lost: {:#?}\n{output}", self.story);
        }
        if let Some(token) = &self.token {
            let live = self.site.cluster.try_get(&self.site.url("secrets/token")).unwrap_or_default();
            assert_eq!(live["data"]["token"], *token, "{:#?}\n{output}", self.story);
        }
        let web = self.site.cluster.try_get(&self.site.url("deployments/web")).unwrap_or_default();
        if self.scaled.as_ref() == Some(&web["metadata"]["uid"]) {
            assert_eq!(web["spec"]["replicas"], 4, "{:#?}\n{output}", self.story);
        }
    }

    /// One install does it, and a second where a new object has to meet the rival first.
    fn converges(&mut self) {
        self.run("install --prune");
        if self.fight() {
            self.run("install --prune");
            self.fight();
        }
        self.site.proxy.clear();
        self.run("install --prune");
        assert!(self.site.proxy.writes().is_empty(), "{:?} after {:#?}", self.site.proxy.writes(), self.story);
        for (object, version) in &self.manifests {
            assert_eq!(
                self.site.get(object)["metadata"]["labels"]["version"],
                version.to_string(),
                "{:#?}",
                self.story
            );
        }
        if self.manifests.contains_key("configmaps/edited") {
            assert_eq!(self.site.value("edited").as_deref(), Some("ours"), "{:#?}", self.story);
        }
    }
}

#[test]
fn a_deletion_is_seen_though_the_servers_cache_lags() {
    on_both(|cluster| {
        let site = Site::new(cluster);
        site.declare("app", &["a", "b", "c", "d"].map(|name| config(name, "1"))).run("install").succeeds();
        let stale = site.get("configmaps");
        cluster.delete(&site.url("configmaps/a"));
        site.proxy.on_request(move |request| match request.parameter("resourceVersion") {
            Some("0") if request.path.ends_with("/configmaps") => support::Action::Answer(stale.clone()),
            _ => support::Action::Pass,
        });
        assert_eq!(site.run("install --json").succeeds().count("created"), 1);
        site.assert_has(&["configmaps/a"]);
    });
}

/// Of those that are untouched, a snapshot keeps only the metadata.
#[test]
fn an_edit_to_one_of_many_alike_is_seen_and_mended() {
    let site = Site::new(support::kubernetes());
    let rules = |verb| json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": [verb]}]});
    let roles =
        ["a", "b", "c", "d", "e"].map(|name| object("rbac.authorization.k8s.io/v1", "Role", name, rules("get")));
    let edited = "/apis/rbac.authorization.k8s.io/v1/namespaces/@NS@/roles/c";
    site.declare("app", &roles).run("install").succeeds();
    assert_eq!(site.run_idle("install --json").succeeds().count("unchanged"), 6);

    site.patch(edited, rules("delete"));
    site.run("status --check").exits(3).says("/c");
    assert_eq!(site.run("install --json").succeeds().count("updated"), 1);
    assert_eq!(site.get(edited)["rules"], rules("get")["rules"]);
}

#[test]
fn beside_other_writers_install_converges_and_nothing_is_lost() {
    let seeds = std::env::var("FITOUT_TEST_SEEDS").map_or(2, |count| count.parse().unwrap());
    on_both(|cluster| {
        for seed in 0..seeds {
            let mut trial = Trial::new(cluster, seed);
            trial.run("install");
            // Each kind of writer comes in turn, so that every trial has them all.
            let mut writers: Vec<u8> = (0..6).cycle().take(18).collect();
            trial.random.shuffle(&mut writers);
            for (round, writers) in writers.chunks(2).enumerate() {
                writers.iter().for_each(|kind| trial.someone_writes(*kind));
                trial.change_manifest();
                let command = trial.random.choice(["install", "install --prune", "rollback --yes", "uninstall --yes"]);
                trial.run(command.unwrap());
                trial.fight();
                if round % 3 == 2 || !trial.site.has("configmaps/settings") {
                    trial.converges();
                }
            }
        }
    });
}
