//! Finding the cluster and logging in, as kubectl does.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use crate::faults::{deployment, release_pods, shop};
use crate::support::{Action, Authority, Project, Proxy, Request, TlsFront, Tunnel, eventually, kubernetes};

const SETTINGS: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}";

fn cluster(server: &str, authority: &str) -> Value {
    json!({"server": server, "certificate-authority-data": BASE64_STANDARD.encode(authority)})
}

fn sandbox() -> Value {
    cluster(kubernetes().sandbox().server(), kubernetes().sandbox().certificate_authority())
}

fn admin() -> Value {
    json!({"token": kubernetes().sandbox().token()})
}

/// Each context has a cluster and a user of its own name. The first is current.
fn kubeconfig(contexts: &[(&str, Value, Value)]) -> Value {
    let list = |entry: &dyn Fn(&(&str, Value, Value)) -> Value| contexts.iter().map(entry).collect::<Value>();
    json!({
        "apiVersion": "v1", "kind": "Config", "current-context": contexts[0].0,
        "contexts": list(&|entry| json!({"name": entry.0, "context": {"cluster": entry.0, "user": entry.0}})),
        "clusters": list(&|entry| json!({"name": entry.0, "cluster": entry.1})),
        "users": list(&|entry| json!({"name": entry.0, "user": entry.2})),
    })
}

/// A project whose kubeconfig is its own file `kube/config`.
fn project(contexts: &[(&str, Value, Value)]) -> Project {
    let project = Project::on(kubernetes());
    shop(&project, SETTINGS).write("kube/config", kubeconfig(contexts).to_string());
    let path = project.path("kube/config");
    project.env("KUBECONFIG", path)
}

fn behind(front: &TlsFront, user: Value) -> Project {
    project(&[("front", cluster(&front.server, &front.authority.pem()), user)])
}

/// A user whose credentials come from `kube/plugin`.
fn plugin_user() -> Value {
    let environment = json!([{"name": "PATH", "value": "/usr/bin:/bin"}]);
    json!({"exec": {
        "apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin", "args": ["--password=hunter2"],
        "env": environment, "interactiveMode": "IfAvailable", "provideClusterInfo": true, "installHint": "Get it from IT."
    }})
}

/// The script finds the number of its run in `$n`.
fn write_plugin(project: &Project, script: &str) {
    project.write(
        "kube/plugin",
        format!("#!/bin/sh\necho \"$KUBERNETES_EXEC_INFO\" >> runs\nn=$(($(wc -l < runs)))\n{script}\n"),
    );
    fs::set_permissions(project.path("kube/plugin"), fs::Permissions::from_mode(0o755)).unwrap();
}

/// A line of shell that prints an ExecCredential; variables in `status` are expanded.
fn issuing(status: Value) -> String {
    let credential =
        json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status});
    format!("cat <<END\n{credential}\nEND")
}

/// A line of shell that sets `$end` and `$at` to a time to come. The two forms of `date` are GNU's and BSD's.
fn expiry(seconds: u32) -> String {
    format!("end=$(($(date +%s) + {seconds})); at=$(date -u -d @$end +%FT%TZ 2>/dev/null || date -u -r $end +%FT%TZ)")
}

fn token(request: &Request) -> &str {
    request.header("authorization").and_then(|header| header.strip_prefix("Bearer ")).unwrap_or_default()
}

fn unauthorized() -> Action {
    Action::refuse(401, "Unauthorized")
}

#[test]
fn a_list_of_kubeconfigs_is_merged_and_the_first_line_names_the_cluster() {
    let other = Proxy::new(kubernetes());
    let project = project(&[("prod", json!({"server": other.server()}), admin())]);
    let first = json!({"current-context": "", "clusters": [{"name": "prod", "cluster": {
        "server": kubernetes().sandbox().server(), "certificate-authority": "ca.pem"
    }}]});
    project.write("first/config", format!("\u{feff}{first}\r\n")).write("empty", "");
    project.write("first/ca.pem", kubernetes().sandbox().certificate_authority());
    let project = project.env("KUBECONFIG", "missing:first/config::empty:kube/config");

    let output = project.run("install").succeeds();
    let expected = format!("Cluster prod at {}", kubernetes().sandbox().server());
    assert_eq!(output.stderr.lines().next(), Some(expected.as_str()), "{output}");
    assert_eq!(project.run("plan --json").succeeds().events()[0]["event"], "cluster");
    assert!(other.requests().is_empty());
    project.run("history --kubeconfig kube/config").succeeds().says(&other.server());
}

#[test]
fn the_context_is_the_flags_then_the_inventorys_then_the_current_one() {
    let project = project(&["current", "staging", "production"].map(|name| (name, sandbox(), admin())));
    project.run("history").succeeds().says("Cluster current at");
    project.write("inventory.yaml", "context: staging\n".to_owned() + &project.read("inventory.yaml"));
    project.run("history").succeeds().says("Cluster staging at");
    project.run("plan").succeeds().says("Cluster staging at");
    project.run("plan --context production").succeeds().says("Cluster production at");
    project.run("install --context prodution").exits(2).says("did you mean `production`?");
}

#[test]
fn a_context_switched_mid_run_changes_nothing() {
    let (first, second) = (Proxy::new(kubernetes()), Proxy::new(kubernetes()));
    let [a, b] =
        [("a", &first), ("b", &second)].map(|(name, proxy)| (name, json!({"server": proxy.server()}), json!({})));
    let project = project(&[a.clone(), b.clone()]).with_tool("helm");
    write_chart(&project);
    let (path, mut switched) = (project.path("kube/config"), Some(kubeconfig(&[b, a]).to_string()));
    first.on_request(move |_| {
        switched.take().inspect(|text| fs::write(&path, text).unwrap());
        Action::Pass
    });
    assert_eq!(project.run("install --json").succeeds().count("created"), 2);
    let looked_up = first.requests().iter().any(|request| request.path == "/api/v1/namespaces/default");
    assert!(looked_up, "the chart's `lookup` did not reach the first cluster");
    assert!(second.requests().is_empty(), "{:?}", second.requests());
}

/// A chart that has to ask the cluster.
fn write_chart(project: &Project) {
    project.write("inventory.yaml", "components: {shop: {source: chart, namespace: @NS@}}");
    project.write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    let name = r#"seen-{{ (lookup "v1" "Namespace" "" "default").metadata.name }}"#;
    project.write("chart/templates/a.yaml", format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n"));
}

#[test]
fn a_broken_or_missing_kubeconfig_never_falls_back_to_the_pods_account() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let project = Project::new()
        .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        .env("KUBERNETES_SERVICE_PORT", listener.local_addr().unwrap().port().to_string());
    shop(&project, SETTINGS).write("empty", "");
    project.write("broken", "users:\n- name: a\n  user: {token: hunter2\nclusters: [");
    project.write("no-server", kubeconfig(&[("a", json!({}), json!({}))]).to_string());
    project.run("install").exits(2).says("KUBECONFIG names no file that exists");
    let cases = [
        ("missing", "No such file"),
        ("broken", "not valid at line"),
        ("empty", "no current context"),
        ("no-server", "its server is not a URL"),
    ];
    for (file, cause) in cases {
        project.run(&format!("install --kubeconfig {file}")).exits(2).says(cause).never_says("hunter2");
    }
    let home = project.path("");
    let project = project.env("KUBECONFIG", "").env("HOME", home);
    project.run("install --context prod").exits(2).says("no kubeconfig in which to find the context prod");
    project.write(".kube/config", project.read("broken"));
    project.run("install").exits(2).says("not valid at line");
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

#[test]
fn a_cluster_that_cannot_be_used_is_bad_input_and_says_why() {
    // It is bound, so that no other test takes the port, but does not listen.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let (server, stranger) = (kubernetes().sandbox().server(), Authority::named("stranger").pem());
    let at = |address: std::net::SocketAddr| cluster(&format!("https://{address}"), &stranger);
    let mut misnamed = sandbox();
    misnamed["tls-server-name"] = "api.invalid".into();
    let cases = [
        (at(closed.local_addr().unwrap()), admin(), "the connection was refused"),
        (at(silent.local_addr().unwrap()), admin(), "no reply within"),
        (cluster(server, &stranger), admin(), "signed by an unknown authority"),
        (cluster(server, "nonsense"), admin(), "not a PEM certificate"),
        (misnamed, admin(), "not valid for name"),
        (sandbox(), json!({"token": "hunter2"}), "does not accept the credentials"),
        (sandbox(), json!({"token": "hunter2\nhunter2"}), "the token holds a line break"),
        (sandbox(), json!({"tokenFile": "absent"}), "cannot read the token file"),
        (sandbox(), json!({}), "system:anonymous"),
        (sandbox(), plugin_user(), "Get it from IT."),
    ];
    let projects = cases.map(|(cluster, user, cause)| (project(&[("prod", cluster, user)]), cause));
    let runs = projects.each_ref().map(|(project, _)| project.spawn("install --timeout 20s"));
    for ((project, cause), run) in projects.iter().zip(runs) {
        run.wait().exits(2).says(cause).says("prod").never_says("hunter2").never_says("--platform");
        assert_eq!(kubernetes().try_get(&project.expand("/api/v1/namespaces/@ID@-record")), None);
    }
    projects[2].0.run("render").exits(2).says("with --platform, this command needs no cluster");
    // What is wrong with the input is not cured by --platform, whatever words it holds.
    projects[2].0.run("render --tags kubeconfig").exits(2).never_says("--platform");
}

#[test]
fn tokens_and_token_files_may_end_in_a_newline() {
    let token = format!("{}\n", kubernetes().sandbox().token());
    let project =
        project(&[("a", sandbox(), json!({"token": token})), ("b", sandbox(), json!({"tokenFile": "token"}))]);
    project.write("kube/token", &token);
    project.run("install").succeeds();
    project.run("plan --check --context b").succeeds();
}

#[test]
fn a_token_file_is_read_again_when_its_token_is_refused() {
    let proxy = Proxy::new(kubernetes());
    let front = TlsFront::new(&proxy, false);
    let project = behind(&front, json!({"tokenFile": "token"}));
    project.write("kube/token", "old");
    let (path, mut valid) = (project.path("kube/token"), "old");
    proxy.on_request(move |request| {
        if request.is_write() && valid == "old" {
            valid = "new";
            fs::write(&path, valid).unwrap();
        }
        if token(request) == valid { Action::Pass } else { unauthorized() }
    });
    assert_eq!(project.run("install --json").succeeds().count("created"), 2);
}

#[test]
fn an_oidc_id_token_is_sent_until_it_expires() {
    let proxy = Proxy::new(kubernetes());
    let front = TlsFront::new(&proxy, false);
    let id_token = |lasts: i64| {
        let claims = json!({"sub": "me", "exp": jiff::Timestamp::now().as_second() + lasts});
        format!("e30.{}.hunter2", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()))
    };
    // With no issuer named, there is nobody to ask for another.
    let with = |token: &str| behind(&front, json!({"auth-provider": {"name": "oidc", "config": {"id-token": token}}}));
    with(&id_token(-60))
        .run("install")
        .exits(2)
        .says("cannot get credentials")
        .says("log in again")
        .never_says("hunter2");
    assert!(proxy.requests().is_empty());

    let fresh = id_token(3600);
    assert_eq!(with(&fresh).run("install --json").succeeds().never_says("hunter2").count("created"), 2);
    assert!(proxy.requests().iter().all(|request| token(request) == fresh));
}

#[test]
fn no_credentials_are_sent_in_the_clear() {
    let proxy = Proxy::new(kubernetes());
    project(&[("a", json!({"server": proxy.server()}), json!({"token": "hunter2"}))]).run("history").succeeds();
    assert!(proxy.requests().iter().all(|request| request.header("authorization").is_none()));
}

#[test]
fn client_certificates_come_from_files_or_from_the_kubeconfig() {
    let proxy = Proxy::new(kubernetes());
    let front = TlsFront::new(&proxy, true);
    let embedded = |(certificate, key): (String, String)| {
        let [certificate, key] = [certificate, key].map(|pem| BASE64_STANDARD.encode(pem));
        behind(&front, json!({"client-certificate-data": certificate, "client-key-data": key}))
    };
    embedded(front.authority.issue("me")).run("install").succeeds();
    embedded(Authority::named("stranger").issue("me")).run("install").exits(2).says("wants a client certificate");

    let (certificate, key) = front.authority.issue("me");
    let project = behind(&front, json!({"client-certificate": "me.crt", "client-key": "me.key"}));
    project.write("kube/me.crt", &certificate).run("history").exits(2).says("me.key");
    project.write("kube/me.key", key).run("history").succeeds();
    assert!(front.has_seen(&certificate));
}

#[test]
fn a_plugin_runs_once_and_is_told_of_the_cluster() {
    let project = project(&[("a", sandbox(), plugin_user())]);
    let end = jiff::Timestamp::now() + Duration::from_secs(3600);
    write_plugin(&project, &issuing(json!({"token": admin()["token"], "expirationTimestamp": end})));
    project.run("install").succeeds();
    let runs = project.read("runs");
    assert_eq!(runs.lines().count(), 1);
    let told: Value = serde_json::from_str(&runs).unwrap();
    assert_eq!(told["spec"]["interactive"], false);
    assert_eq!(told["spec"]["cluster"]["server"], kubernetes().sandbox().server());
}

#[test]
fn a_plugin_that_fails_is_quoted_without_its_secrets() {
    let project = project(&[("a", sandbox(), plugin_user())]);
    let cases = [
        ("echo hunter2; echo 'session expired' >&2; exit 3".to_owned(), "failed (exit status: 3): session expired"),
        ("echo hunter2".to_owned(), "printed no ExecCredential"),
        (issuing(json!({"clientKeyData": "hunter2"})), "gave neither a token nor a certificate"),
    ];
    for (script, cause) in cases {
        write_plugin(&project, &script);
        project.run("install").exits(2).says(cause).never_says("hunter2");
    }
    assert_eq!(project.read("runs").lines().count(), 3);

    write_plugin(&project, "touch waiting; exec sleep 100");
    let run = project.spawn("install");
    eventually("the plugin runs", || project.path("waiting").exists());
    run.signal("INT");
    run.wait().exits(130);
}

#[test]
fn tokens_that_last_two_seconds_outlast_a_wait_of_ten() {
    let proxy = Proxy::new(kubernetes());
    let front = TlsFront::new(&proxy, false);
    let project = behind(&front, plugin_user());
    shop(&project, &deployment("web", true));
    // The token is the second at which it expires.
    let clock = expiry(2);
    write_plugin(&project, &format!("{clock}\n{}", issuing(json!({"token": "$end", "expirationTimestamp": "$at"}))));
    proxy.on_request(|request| match token(request).parse() {
        Ok(end) if jiff::Timestamp::now().as_second() <= end => Action::EndWatch(Duration::from_secs(1)),
        _ => unauthorized(),
    });

    let (began, mut run) = (Instant::now(), project.spawn("install"));
    let watch_tokens = || {
        let mut tokens: Vec<_> = proxy
            .requests()
            .iter()
            .filter(|request| request.is_watch())
            .map(|request| token(request).to_owned())
            .collect();
        tokens.dedup();
        tokens.len()
    };
    eventually("watches have used several tokens", || {
        !run.is_running() || (watch_tokens() >= 4 && began.elapsed() > Duration::from_secs(10))
    });
    release_pods(kubernetes(), &project, 1);
    run.wait().succeeds();
    // By its lifetime, and not by the request.
    let runs = project.read("runs").lines().count();
    assert!(runs as u64 <= 2 * began.elapsed().as_secs() && runs < proxy.requests().len(), "{runs} runs");
}

#[test]
fn a_plugin_is_asked_again_when_its_token_is_revoked() {
    let proxy = Proxy::new(kubernetes());
    let front = TlsFront::new(&proxy, false);
    let project = behind(&front, plugin_user());
    // Its second run stumbles.
    write_plugin(&project, &format!("[ $n = 2 ] && exit 1\n{}", issuing(json!({"token": "number-$n"}))));
    let mut revoked = false;
    proxy.on_request(move |request| {
        revoked |= request.is_write();
        if revoked && token(request) == "number-1" { unauthorized() } else { Action::Pass }
    });
    project.run("install").succeeds();
    assert_eq!(project.read("runs").lines().count(), 3);
}

#[test]
fn a_plugins_client_certificate_is_renewed_when_it_expires() {
    let proxy = Proxy::new(kubernetes());
    let front = TlsFront::new(&proxy, true);
    let project = behind(&front, plugin_user());
    let [first, second] = ["first", "second"].map(|name| front.authority.issue(name));
    let status = |(certificate, key): &(String, String), end: Value| {
        issuing(json!({"clientCertificateData": certificate, "clientKeyData": key, "expirationTimestamp": end}))
    };
    let clock = expiry(3);
    let (short, lasting) = (status(&first, "$at".into()), status(&second, Value::Null));
    write_plugin(&project, &format!("{clock}\nif [ $n = 1 ]; then {short}\nelse {lasting}\nfi"));

    let mut run = shop(&project, &deployment("web", true)).spawn("install");
    eventually("the second certificate is used", || !run.is_running() || front.has_seen(&second.0));
    release_pods(kubernetes(), &project, 1);
    run.wait().succeeds();
    assert!(front.has_seen(&first.0) && front.has_seen(&second.0));
}

#[test]
fn credentials_revoked_mid_run_end_it_with_one_failure() {
    let proxy = Proxy::new(kubernetes());
    let project = Project::through(&proxy);
    let mut revoked = false;
    proxy.on_request(move |request| {
        revoked |= request.is_write() && request.path.ends_with("/settings");
        if revoked { unauthorized() } else { Action::Pass }
    });
    let output = shop(&project, SETTINGS).run("install --json").exits(1).says("log in again");
    assert_eq!((output.count("failed"), output.events_of("error").len()), (1, 0), "{output}");
}

#[test]
fn every_request_is_made_as_the_impersonated_user() {
    let proxy = Proxy::new(kubernetes());
    let project = Project::through(&proxy);
    shop(&project, SETTINGS).run("install --as @ID@").exits(1).says(&format!("User \"{}\" cannot", project.id()));
    let binding = json!({
        "metadata": {"name": project.id()},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "User", "name": project.id()}],
    });
    kubernetes().create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding);
    eventually("the binding is in force", || {
        kubernetes().request("GET", "/api/v1/nodes", &[("impersonate-user", project.id())], None).code == 200
    });
    project.run("install --as @ID@").succeeds();
    assert!(proxy.requests().iter().all(|request| request.header("impersonate-user") == Some(project.id())));
}

#[test]
fn the_kubeconfigs_proxy_is_used_whatever_the_environment_says() {
    let (server, tunnel) = (kubernetes().sandbox().server(), Tunnel::to(kubernetes().sandbox().server()));
    let mut cluster = sandbox();
    cluster["proxy-url"] = format!("http://me:p%40ss@{}", tunnel.address).into();
    project(&[("a", cluster, admin())]).env("NO_PROXY", ",127.0.0.1").run("install").succeeds();
    let head = &tunnel.heads()[0];
    assert!(head.starts_with(&format!("CONNECT {} ", server.trim_start_matches("https://"))), "{head}");
    assert!(head.contains(&BASE64_STANDARD.encode("me:p@ss")), "{head}");
}

#[test]
fn a_socks_proxy_carries_the_run() {
    let (server, tunnel) = (kubernetes().sandbox().server(), Tunnel::to(kubernetes().sandbox().server()));
    let mut cluster = sandbox();
    cluster["proxy-url"] = format!("socks5://{}", tunnel.address).into();
    assert_eq!(project(&[("a", cluster, admin())]).run("install --json").succeeds().count("created"), 2);
    let mut heads = tunnel.heads();
    heads.dedup();
    assert_eq!(heads, [server.replace("https://", "SOCKS ")]);
}

#[test]
fn the_environments_proxy_is_not_for_loopback_nor_for_helm_in_a_sandbox() {
    let tunnel = Tunnel::to(kubernetes().sandbox().server());
    let proxied = |project: Project| {
        let url = format!("http://{}", tunnel.address);
        let project = project.with_tool("helm").env("HTTPS_PROXY", &url).env("HTTP_PROXY", &url);
        write_chart(&project);
        project
    };
    proxied(Project::on(kubernetes())).run("install").succeeds().says("seen-default");
    proxied(Project::new()).run("install --sandbox").succeeds().says("seen-default");
    assert_eq!(tunnel.heads(), [""; 0]);
}

#[test]
fn each_of_the_servers_warnings_is_shown_once() {
    let project = Project::on(kubernetes());
    let service = |name| {
        let spec = json!({"type": "ExternalName", "externalName": "a.invalid", "externalIPs": ["192.0.2.1"]});
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}).to_string()
    };
    let output = shop(&project, &["a", "b", "c"].map(service).join("\n---\n")).run("install --json").succeeds();
    let warnings: Vec<_> = output.events_of("warning").iter().map(|warning| warning["message"].clone()).collect();
    assert_eq!(warnings, ["the server says: spec.externalIPs is ignored when spec.type is \"ExternalName\""]);
}
