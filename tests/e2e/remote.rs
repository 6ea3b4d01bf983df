//! Sources that are fetched from servers on loopback, and the lock file that pins them.

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use crate::support::{self, Fault, Output, Project, Running, Site, documents, sha256};

const RENDER: &str = "render --platform kubernetes";

fn config_map(name: &str) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}\n")
}

fn archive(files: &[(&str, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (name, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        builder.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap().finish().unwrap()
}

fn declare(project: &Project, source: &str) {
    project.write("inventory.yaml", format!("components:\n  app: {{source: {source}}}"));
}

/// The names of the objects, parted by spaces.
#[track_caller]
fn rendered(project: &Project, flags: &str) -> String {
    let objects = documents(&project.run(&format!("{RENDER} {flags}")).succeeds().stdout);
    objects.iter().map(|object| object["metadata"]["name"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

fn clear_cache(project: &Project) {
    std::fs::remove_dir_all(project.path("../home/.cache/fitout")).unwrap();
}

#[track_caller]
fn git(project: &Project, arguments: &str) -> Output {
    let common = "-C repo -c user.name=a -c user.email=a@a.example";
    project.run_tool("git", &format!("{common} {arguments}").split(' ').collect::<Vec<_>>()).succeeds()
}

/// Commits one object, moves the tag there, and returns the commit.
fn release(project: &Project, name: &str, tag: &str) -> String {
    project.write("repo/deploy/a.yaml", config_map(name)).write("repo/.gitattributes", "deploy export-ignore");
    for step in ["init -q", "add .", "commit -qm a", &format!("tag -f -a -m a {tag}"), "update-server-info"] {
        git(project, step);
    }
    git(project, "rev-parse HEAD").stdout.trim().to_owned()
}

/// Makes the site a chart repository with these versions, whose one object is named `PREFIX-VERSION`.
fn publish_charts(site: &Site, prefix: &str, versions: &[&str]) {
    let mut entries = Vec::new();
    for version in versions {
        let chart =
            json!({"apiVersion": "v2", "name": "app", "version": version, "urls": [format!("app-{version}.tgz")]});
        let files = [
            ("app/Chart.yaml", &format!("{{apiVersion: v2, name: app, version: {version}}}")[..]),
            ("app/templates/a.yaml", &config_map(&format!("{prefix}-{version}"))),
        ];
        site.put(&format!("/app-{version}.tgz"), archive(&files));
        entries.push(chart);
    }
    site.put("/index.yaml", json!({"apiVersion": "v1", "entries": {"app": entries}}).to_string());
}

fn publish_artifact(site: &Site, tag: &str, name: &str) -> String {
    let config = site.put_blob("team/app", "application/vnd.cncf.flux.config.v1+json", b"{}".into());
    let content = archive(&[("deploy/a.yaml", &config_map(name)), ("README.md", "text")]);
    let layer = site.put_blob("team/app", "application/vnd.cncf.flux.content.v1.tar+gzip", content);
    site.put_artifact("team/app", tag, config, &[layer])
}

#[test]
fn a_url_is_locked_to_its_bytes() {
    let (project, site) = (Project::new(), Site::start());
    site.put("/install.yaml", config_map("one"));
    declare(&project, &format!("{{url: 'http://{}/install.yaml'}}", site.address));
    project.run(&format!("{RENDER} --locked")).exits(2).says("fitout.lock").says("app").says("`fitout lock`");
    project.run(&format!("{RENDER} --offline")).exits(2).says("--offline");
    assert_eq!((site.take_requests(), project.path("fitout.lock").exists()), (0, false));

    assert_eq!(rendered(&project, ""), "one");
    let lock = project.read("fitout.lock");
    assert!(lock.contains(&sha256(config_map("one").as_bytes())), "{lock}");
    site.put("/install.yaml", config_map("two"));
    assert_eq!((rendered(&project, "--locked --offline"), site.take_requests()), ("one".into(), 1));

    clear_cache(&project);
    project.run(RENDER).exits(2).says("inventory.yaml:2").says("content has changed").says("lock --update");
    project.run("outdated --check").exits(3);
    assert_eq!(project.read("fitout.lock"), lock);
    project.run("lock --update ap").exits(2).says("did you mean `app`");
    project.run("lock --update app").succeeds().says("app: moved from");
    assert_eq!(rendered(&project, ""), "two");
    project.run("outdated --check").succeeds();

    project.write("fitout.lock", lock.replace("sha256:", "sha256:../"));
    project.run(RENDER).exits(2).says("fitout.lock:").says("malformed");
}

#[test]
fn a_failed_download_leaves_the_cache_usable_and_runs_share_it() {
    let (project, site) = (Project::new(), Site::start());
    site.put("/app.tgz", archive(&[("app-1.0/deploy/a.yaml", &config_map("one"))]));
    declare(&project, &format!("{{url: 'http://{}/app.tgz', path: deploy}}", site.address));
    for (fault, flags, expected) in [
        (Fault::HangsUp, "", "the download failed"),
        (Fault::Truncates, "", "the download failed"),
        (Fault::Stalls, "--timeout 100ms", "gave up after 100ms"),
        (Fault::ClaimsAGigabyte, "", "limit of 512 MiB"),
    ] {
        site.fail(Some(fault));
        project.run(&format!("{RENDER} {flags}")).exits(2).says("app.tgz").says(expected);
    }
    assert_eq!(project.path("../home/.cache/fitout/sources").read_dir().unwrap().count(), 0);

    site.fail(None);
    for _ in 0..2 {
        let runs: Vec<Running> = (0..3).map(|_| project.spawn(RENDER)).collect();
        runs.into_iter().for_each(|run| drop(run.wait().succeeds().says("name: one")));
        clear_cache(&project);
    }
    let absent = |name: &str| format!("{name}: {{source: {{url: 'http://{}/{name}'}}}}", site.address);
    project.write("inventory.yaml", format!("components: {{{}, {}}}", absent("left"), absent("right")));
    project.run(RENDER).exits(2).says("2 sources cannot be fetched").says("/left").says("/right").says("404");
}

#[test]
fn a_server_that_fails_gives_each_kind_of_source_an_error_and_no_bad_copy() {
    let (project, site) = (Project::new().with_tool("git").with_tool("helm"), Site::start());
    let address = &site.address;
    release(&project, "from-git", "v1");
    site.put_folder("/repo.git", &project.path("repo/.git"));
    publish_artifact(&site, "1.4", "from-oci");
    publish_charts(&site, "chart", &["1.0.0"]);
    for (source, expected) in [
        (format!("{{git: 'http://{address}/repo.git', ref: v1, path: deploy}}"), "from-git"),
        (format!("{{oci: '{address}/team/app:1.4', path: deploy, plain_http: true}}"), "from-oci"),
        (format!("{{chart: app, repo: 'http://{address}', version: 1.0.0}}"), "chart-1.0.0"),
    ] {
        declare(&project, &source);
        for fault in [Fault::HangsUp, Fault::Truncates, Fault::Stalls, Fault::ClaimsAGigabyte] {
            site.fail(Some(fault));
            project.run(&format!("{RENDER} --timeout 500ms")).exits(2).says("inventory.yaml:2: app: ");
        }
        site.fail(None);
        assert_eq!(rendered(&project, ""), expected);
    }
}

/// The registry of the CNCF's Distribution project, with the login `me:hunter2`. Returns its address too.
fn real_registry(project: &Project) -> (Running, String) {
    project.write("registry/users", format!("me:{}", bcrypt::hash("hunter2", 4).unwrap()));
    let config = json!({
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": project.path("registry/data")}},
        "http": {"addr": "127.0.0.1:0"},
        "auth": {"htpasswd": {"realm": "test", "path": project.path("registry/users")}},
    });
    let mut command =
        project.write("registry/config.json", config.to_string()).command(support::tool("docker-registry"));
    command.args(["serve", "registry/config.json"]);
    let mut registry = Running::of(command);
    registry.wait_until_it_says("listening on ");
    let said = registry.output().stderr;
    let address = said.split_once("listening on ").unwrap().1.split('"').next().unwrap();
    (registry, address.to_owned())
}

fn push_artifact(address: &str, repository: &str, tag: &str, content: &[u8]) {
    let login = format!("Basic {}", BASE64_STANDARD.encode("me:hunter2"));
    let root = format!("http://{address}/v2/{repository}");
    let push = |kind: &str, bytes: &[u8]| {
        let begun = ureq::post(format!("{root}/blobs/uploads/")).header("authorization", &login).send_empty().unwrap();
        let upload = format!("{}&digest={}", begun.headers()["location"].to_str().unwrap(), sha256(bytes));
        ureq::put(upload).header("authorization", &login).send(bytes).unwrap();
        json!({"mediaType": kind, "digest": sha256(bytes), "size": bytes.len()})
    };
    let kind = "application/vnd.oci.image.manifest.v1+json";
    let config = push("application/vnd.cncf.flux.config.v1+json", b"{}");
    let layer = push("application/vnd.cncf.flux.content.v1.tar+gzip", content);
    let manifest = json!({"schemaVersion": 2, "mediaType": kind, "config": config, "layers": [layer]});
    let request = ureq::put(format!("{root}/manifests/{tag}")).header("authorization", &login);
    request.content_type(kind).send(manifest.to_string()).unwrap();
}

#[test]
fn a_real_registry_gives_charts_and_artifacts_after_helms_login() {
    let project = Project::new().with_tool("helm");
    let (_registry, address) = real_registry(&project);
    let helm = |arguments: &str| project.run_tool("helm", &arguments.split(' ').collect::<Vec<_>>()).succeeds();
    let log_in = || helm(&format!("registry login {address} --plain-http --username me --password hunter2"));
    project.write("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.2.0}");
    project.write("chart/templates/a.yaml", config_map("from-chart"));
    log_in();
    helm("package chart");
    helm(&format!("push app-1.2.0.tgz oci://{address}/charts --plain-http"));
    push_artifact(&address, "team/app", "1.4", &archive(&[("a.yaml", &config_map("from-oci"))]));

    for (source, expected) in [
        (format!("{{chart: 'oci://{address}/charts/app', version: ^1, plain_http: true}}"), "from-chart"),
        (format!("{{oci: '{address}/team/app:1.4', plain_http: true}}"), "from-oci"),
    ] {
        declare(&project, &source);
        helm(&format!("registry logout {address}"));
        project.run(RENDER).exits(2).says(&address);
        log_in();
        assert_eq!(rendered(&project, ""), expected);
    }
}

#[test]
fn a_git_source_stays_at_its_commit_when_the_tag_moves() {
    let project = Project::new().with_tool("git");
    let first = release(&project, "one", "v1.0");
    declare(&project, "{git: repo, ref: v1.0, path: deploy}");
    assert_eq!(rendered(&project, ""), "one");
    assert!(project.read("fitout.lock").contains(&first));
    project.run("outdated --check").succeeds();

    let second = release(&project, "two", "v1.0");
    release(&project, "three", "v1.1");
    clear_cache(&project);
    assert_eq!(rendered(&project, "--locked"), "one");
    let [from, to] = [&first, &second].map(|commit| format!("v1.0 ({})", &commit[..12]));
    let row = project.run("outdated --json").succeeds().events_of("outdated").remove(0);
    assert_eq!([&row["locked"], &row["in_range"], &row["newest"]], [&from, &to, "v1.1"]);
    project.run("lock --update").succeeds().says(&format!("app: moved from {from} to {to}"));
    assert_eq!(rendered(&project, ""), "two");

    declare(&project, &format!("{{git: repo, ref: '{}', path: deploy}}", &first[..10]));
    assert_eq!(rendered(&project, ""), "one");
    project.run("lock").succeeds().says("dropped git repo v1.0");
    declare(&project, "{git: repo, ref: v9}");
    project.run(RENDER).exits(2).says("v9");
}

#[test]
fn each_kind_of_server_takes_the_login_of_the_users_own_tools() {
    let (project, site) = (Project::new().with_tool("git").with_tool("helm"), Site::start());
    let address = &site.address;
    release(&project, "from-git", "v1");
    site.put_folder("/repo.git", &project.path("repo/.git"));
    publish_artifact(&site, "1.4", "from-oci");
    publish_charts(&site, "chart", &["1.0.0"]);
    site.require_login("me:hunter2");
    let sources = [
        format!("{{git: 'http://{address}/repo.git', ref: v1, path: deploy}}"),
        format!("{{oci: '{address}/team/app:1.4', path: deploy}}"),
        "{chart: team/app, version: ^1}".to_owned(),
    ];
    for (source, expected) in sources.iter().zip(["without asking for a password", "docker login", "cannot fetch"]) {
        declare(&project, source);
        project.run(RENDER).exits(2).says(expected);
    }

    project.write(
        "../home/.gitconfig",
        "[credential]\nhelper = \"!f() { echo username=me; echo password=hunter2; }; f\"\n",
    );
    let login = json!({"auths": {address: {"auth": BASE64_STANDARD.encode("me:hunter2")}}});
    project.write("../home/.docker/config.json", login.to_string());
    let url = format!("http://{address}");
    project.run_tool("helm", &["repo", "add", "team", &url, "--username", "me", "--password", "hunter2"]).succeeds();
    for (source, expected) in sources.iter().zip(["from-git", "from-oci", "chart-1.0.0"]) {
        declare(&project, source);
        assert_eq!(rendered(&project, ""), expected);
    }
    assert!(!project.read("fitout.lock").contains("hunter2"));
}

#[test]
fn an_artifact_stays_at_its_digest_when_the_tag_moves() {
    let (project, site) = (Project::new(), Site::start());
    let digest = publish_artifact(&site, "1.4", "one");
    declare(&project, &format!("{{oci: '{}/team/app:1.4', plain_http: true}}", site.address));
    assert_eq!(rendered(&project, ""), "one");

    publish_artifact(&site, "1.4", "two");
    site.put("/v2/team/app/tags/list", json!({"tags": ["1.4", "1.10", "latest"]}).to_string());
    clear_cache(&project);
    assert_eq!(rendered(&project, ""), "one");
    project.run("outdated --check").exits(3).says(&digest[7..19]).says("1.10");

    site.put(&format!("/v2/team/app/manifests/{digest}"), "{}");
    clear_cache(&project);
    project.run(RENDER).exits(2).says("other bytes");
}

#[test]
fn a_range_is_locked_for_each_layer_and_an_exact_chart_makes_no_file() {
    let (project, site) = (Project::new().with_tool("helm"), Site::start());
    publish_charts(&site, "app", &["1.0.0", "1.1.0", "2.0.0"]);
    declare(&project, &format!("{{chart: app, repo: 'http://{}', version: 1.0.0}}", site.address));
    assert_eq!(rendered(&project, "--locked"), "app-1.0.0");
    project.write("dev.yaml", "components: {app: {source: {version: ^1}}}");
    project.write("prod.yaml", "components: {app: {source: {version: ~1.0}}}");
    assert!(!project.path("fitout.lock").exists());

    let (dev, prod) = ("-i inventory.yaml -i dev.yaml", "-i inventory.yaml -i prod.yaml");
    assert_eq!(rendered(&project, dev), "app-1.1.0");
    project.run(&format!("lock {prod}")).succeeds().says("locked at 1.0.0").never_says("dropped");
    publish_charts(&site, "app", &["1.0.0", "1.1.0", "1.2.0", "2.0.0"]);
    clear_cache(&project);
    assert_eq!(rendered(&project, &format!("{dev} --locked")), "app-1.1.0");
    let row = project.run(&format!("outdated --check --json {dev}")).exits(3).events_of("outdated").remove(0);
    assert_eq!([&row["locked"], &row["in_range"], &row["newest"]], ["1.1.0", "1.2.0", "2.0.0"]);
    project.run(&format!("lock {dev} --update")).succeeds().says("app: moved from 1.1.0 to 1.2.0");

    publish_charts(&site, "republished", &["1.2.0"]);
    clear_cache(&project);
    project.run(&format!("{RENDER} {dev}")).exits(2).says("content has changed");
}

#[test]
fn a_fetched_component_reads_nothing_outside_its_own_folder() {
    let (project, site) = (Project::new(), Site::start());
    project.write("private/a.yaml", config_map("private")).write("private/kustomization.yaml", "resources: [a.yaml]");
    let private = project.path("private").display().to_string();
    let tasks = [
        format!("apply: {private}/a.yaml"),
        "apply: ../../../../../../work/private".to_owned(),
        "apply: includes.j2".to_owned(),
        "kustomize: overlay".to_owned(),
        format!("kustomize: {private}"),
        format!("helm: {{chart: {private}}}"),
    ];
    let publish = |number: usize, component: &str, vars: &str| {
        let files = [
            ("component.yaml", component),
            ("includes.j2", &format!("{{% include '{private}/a.yaml' %}}")),
            ("overlay/kustomization.yaml", &format!("resources: [{private}]")),
        ];
        site.put(&format!("/{number}.tgz"), archive(&files));
        declare(&project, &format!("{{url: 'http://{}/{number}.tgz'}}, vars: {vars}", site.address));
    };
    for (number, task) in tasks.iter().enumerate() {
        publish(number, &format!("tasks: {{a: {{{task}}}}}"), "{}");
        project.run(RENDER).exits(2).says("outside the source that was fetched");
    }
    publish(tasks.len(), "{vars: {more: {type: path}}, tasks: {a: {apply: '{{ more }}'}}}", "{more: private/a.yaml}");
    assert_eq!(rendered(&project, ""), "private");

    let program = "tasks: {a: {run: {command: [date]}}}";
    publish(tasks.len() + 1, program, "{}");
    project.run(RENDER).exits(2).says("may not run a program").says("allow_run: true");
    publish(tasks.len() + 1, program, "{}, allow_run: true");
    project.run(RENDER).succeeds();
}

#[test]
fn a_vendored_platform_installs_with_every_server_stopped() {
    let cluster = support::kubernetes();
    let (project, site) = (Project::on(cluster).with_tool("git").with_tool("helm"), Site::start());
    cluster.create_namespace(&project.namespace());
    let address = &site.address;
    site.put("/install.yaml", config_map("from-url"));
    publish_artifact(&site, "1.4", "from-oci");
    publish_charts(&site, "chart", &["1.0.0", "2.0.0"]);
    let task = format!("{{chart: app, repo: 'http://{address}', version: 1.0.0}}");
    project.write("repo/deploy/component.yaml", format!("tasks: {{a: {{apply: a.yaml}}, b: {{helm: {task}}}}}"));
    release(&project, "from-git", "v1");
    let inventory = format!(
        "components:
  a: {{namespace: @NS@, source: {{url: 'http://{address}/install.yaml'}}}}
  b: {{namespace: @NS@, source: {{git: ../repo, ref: v1, path: deploy}}}}
  c: {{namespace: @NS@, source: {{oci: '{address}/team/app:1.4'}}}}
  d: {{namespace: @NS@, source: {{chart: app, repo: 'http://{address}', version: '>=1'}}}}"
    );
    project
        .write("site/inventory.yaml", inventory)
        .run("vendor -i site/inventory.yaml")
        .succeeds()
        .says("Vendored 5 sources");

    site.fail(Some(Fault::HangsUp));
    site.take_requests();
    std::fs::remove_dir_all(project.path("repo")).unwrap();
    clear_cache(&project);
    project.run("install -i site/inventory.yaml --locked").succeeds();
    for name in ["from-url", "from-git", "from-oci", "chart-1.0.0", "chart-2.0.0"] {
        cluster.get(&project.expand(&format!("/api/v1/namespaces/@NS@/configmaps/{name}")));
    }
    assert_eq!(site.take_requests(), 0);

    let mut copies = project.path("site/vendor").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let edited = copies.find(|path| path.join("install.yaml").exists()).unwrap().join("install.yaml");
    std::fs::write(edited, config_map("edited")).unwrap();
    project.run("plan -i site/inventory.yaml").exits(2).says("is not what fitout.lock pins");
}
