//! Finds the cluster and the credentials as kubectl does, once for the whole run.

use std::path::{Path, PathBuf};

use http::Uri;
use kube::Config;
use kube::config::{AuthInfo, ExecAuthCluster, Kubeconfig, KubeconfigError};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::origin::{self, Found, Origin};
use super::retry::Limits;
use super::transport::Client;
use super::{proxy, tls};
use crate::model::{Access, Events, InputError, Place};

pub struct Connection {
    pub client: Client,
    /// None inside a cluster, with no kubeconfig.
    pub context: Option<String>,
    pub server: String,
}

/// Sends nothing yet, and runs no plugin.
pub fn connect(access: &Access, limits: Limits, events: Events) -> Result<Connection, InputError> {
    let origin = origin::choose(access, std::env::home_dir().as_deref(), |name| std::env::var_os(name), Found::at)?;
    connect_from(origin, access, limits, events)
}

/// The name of a kubeconfig's context, if it has just one.
pub fn only_context(kubeconfig: &Path) -> Option<String> {
    let [only] = <[_; 1]>::try_from(Kubeconfig::read_from(kubeconfig).ok()?.contexts).ok()?;
    Some(only.name)
}

fn connect_from(origin: Origin, access: &Access, limits: Limits, events: Events) -> Result<Connection, InputError> {
    let (mut config, context) = match origin {
        Origin::Kubeconfigs(paths) => {
            let kubeconfig = read_kubeconfigs(&paths)?;
            let context = choose_context(&kubeconfig, access)?;
            let config = configure(&kubeconfig, &context);
            (config.map_err(|error| error.within(format!("context {context}")))?, Some(context))
        }
        Origin::Pod { server, account } => (in_cluster(server, &account)?, None),
    };
    if let Some(user) = &access.impersonate {
        config.auth_info.impersonate = Some(user.clone());
    }
    let url = &config.cluster_url;
    let host = url.authority().map_or("", |authority| authority.as_str().rsplit('@').next().unwrap_or_default());
    let server = format!("{}://{host}{}", url.scheme_str().unwrap_or("https"), url.path().trim_end_matches('/'));
    Ok(Connection { client: Client::new(config, limits, events), context, server })
}

/// kube's own has the folder built in, and so cannot be tested outside a pod.
fn in_cluster(server: Uri, account: &Path) -> Result<Config, InputError> {
    let authority = account.join("ca.crt");
    let unusable = |cause: String| {
        InputError::new(format!("there is no kubeconfig, and the pod's own account cannot be used: {cause}"))
            .help("set automountServiceAccountToken on the pod, or pass --kubeconfig")
    };
    let pem = std::fs::read(&authority).map_err(|error| unusable(format!("{}: {error}", authority.display())))?;
    let found = authorities(&pem).ok().flatten();
    let mut config = Config::new(server);
    config.root_cert =
        Some(found.ok_or_else(|| unusable(format!("{} is not a PEM certificate", authority.display())))?);
    // With this, kube follows a change of authority.
    config.root_cert_file = Some(authority);
    config.auth_info.token_file = Some(account.join("token").display().to_string());
    Ok(config)
}

/// kube could do this, but not without failing on proxy settings that kubectl accepts.
fn configure(kubeconfig: &Kubeconfig, name: &str) -> Result<Config, InputError> {
    let context = kubeconfig.contexts.iter().find(|entry| entry.name == name);
    let context = context.and_then(|entry| entry.context.clone()).unwrap_or_default();
    let cluster = kubeconfig.clusters.iter().find(|entry| entry.name == context.cluster);
    let Some(mut cluster) = cluster.and_then(|entry| entry.cluster.clone()) else {
        let known = kubeconfig.clusters.iter().map(|entry| &entry.name);
        return Err(InputError::unknown("kubeconfig cluster", &context.cluster, known));
    };
    let url = cluster.server.as_ref().and_then(|server| server.parse::<Uri>().ok());
    let url = url.filter(|url| matches!(url.scheme_str(), Some("https" | "http")));
    let url = url.ok_or_else(|| unusable("its server is not a URL that begins with https://"))?;

    let data = cluster.certificate_authority_data.take();
    let file = cluster.certificate_authority.take();
    let authority = tls::load("certificate-authority", data.as_deref(), file.as_deref());
    let mut loaded = ExecAuthCluster::try_from(&cluster).map_err(|error| broken(&error))?;
    loaded.certificate_authority_data = authority.map_err(|cause| unusable(&cause))?;
    let user = kubeconfig.auth_infos.iter().find(|entry| Some(&entry.name) == context.user.as_ref());
    let mut user = user.and_then(|entry| entry.auth_info.clone()).unwrap_or_default();
    if let Some(plugin) = user.exec.as_mut().filter(|plugin| plugin.provide_cluster_info) {
        plugin.cluster = Some(loaded.clone());
    }
    let mut config = Config::new(url.clone());
    config.root_cert = loaded.certificate_authority_data.as_deref().map(authorities).transpose()?.flatten();
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
    config.disable_compression = cluster.disable_compression.unwrap_or_default();
    config.tls_server_name = loaded.tls_server_name.filter(|name| !name.is_empty());
    config.proxy_url = proxy::choose(&url, cluster.proxy_url.as_deref(), |name| std::env::var(name).ok())?;
    config.auth_info = if url.scheme_str() == Some("https") { user } else { without_credentials(user) };
    Ok(config)
}

/// None for no text at all, which leaves the system's authorities in force.
fn authorities(pem: &[u8]) -> Result<Option<Vec<Vec<u8>>>, InputError> {
    match CertificateDer::pem_slice_iter(pem)
        .map(|section| section.map(|der| der.to_vec()))
        .collect::<Result<Vec<_>, _>>()
    {
        Ok(found) if !found.is_empty() => Ok(Some(found)),
        _ if pem.is_empty() => Ok(None),
        _ => Err(unusable("its certificate authority is not a PEM certificate")),
    }
}

/// Like kubectl, send no credentials in the clear.
fn without_credentials(user: AuthInfo) -> AuthInfo {
    let AuthInfo { impersonate, impersonate_uid, impersonate_groups, impersonate_user_extra, .. } = user;
    AuthInfo { impersonate, impersonate_uid, impersonate_groups, impersonate_user_extra, ..AuthInfo::default() }
}

pub(super) fn read_kubeconfigs(paths: &[PathBuf]) -> Result<Kubeconfig, InputError> {
    paths.iter().try_fold(Kubeconfig::default(), |merged, path| {
        Kubeconfig::read_from(path)
            .and_then(|mut next| {
                // kubectl writes an empty one into a file that has none, and that must not hide the next file's.
                next.current_context.take_if(|name| name.is_empty());
                merged.merge(next)
            })
            .map_err(|error| broken(&error).at(Place::file(path.display())))
    })
}

pub(super) fn choose_context(kubeconfig: &Kubeconfig, access: &Access) -> Result<String, InputError> {
    let known = || kubeconfig.contexts.iter().map(|context| &context.name);
    match access.context.as_ref().or(kubeconfig.current_context.as_ref()).filter(|name| !name.is_empty()) {
        Some(name) if known().any(|known| known == name) => Ok(name.clone()),
        Some(name) => Err(InputError::unknown("kubeconfig context", name, known())),
        None => Err(InputError::new("the kubeconfig has no current context").help("choose one with --context")),
    }
}

fn broken(error: &KubeconfigError) -> InputError {
    let cause = match error {
        // The parser quotes nearby lines, and those hold keys and tokens.
        KubeconfigError::Parse(error) => match error.location() {
            Some(location) => format!("it is not valid at line {}", location.line()),
            None => "it is not valid".to_owned(),
        },
        other => other.to_string(),
    };
    unusable(&cause)
}

fn unusable(cause: &str) -> InputError {
    InputError::new(format!("cannot use the kubeconfig: {cause}")).help("check it with `kubectl config view`")
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::sync::Arc;
    use std::time::Duration;

    use super::*;
    use crate::client::facts;
    use crate::model::Platform;
    use crate::sandbox::{Options, Sandbox};

    /// Here and not end to end, since the program takes a pod's files from one place only.
    #[tokio::test]
    async fn a_pods_account_is_its_folders_authority_and_token() {
        let sandbox = Sandbox::start(Options::new(Platform::Kubernetes).without_controllers(), |_| ()).await.unwrap();
        let folder = tempfile::tempdir().unwrap();
        let reach = async || {
            let origin = Origin::Pod { server: sandbox.server().parse().unwrap(), account: folder.path().into() };
            let limits = Limits { concurrency: 4, timeout: Duration::from_secs(300) };
            let connection = connect_from(origin, &Access::default(), limits, Arc::new(drop));
            let Connection { client, context, server } = connection.map_err(|error| error.to_string())?;
            assert_eq!((context, server.as_str()), (None, sandbox.server()));
            facts(&client, None).await.map_err(|error| error.to_string())
        };
        let stranger = rcgen::generate_simple_self_signed(["stranger".to_owned()]).unwrap().cert.pem();
        for (fault, file, next) in [
            ("ca.crt: No such file", "ca.crt", ""),
            ("not a PEM certificate", "ca.crt", stranger.as_str()),
            ("cannot read the token file", "token", "wrong"),
            ("unknown authority", "ca.crt", sandbox.certificate_authority()),
            ("does not accept the credentials", "token", sandbox.token()),
        ] {
            let error = reach().await.err().unwrap_or_default();
            assert!(error.contains(fault), "no {fault:?} in {error:?}");
            fs::write(folder.path().join(file), next).unwrap();
        }
        assert!(reach().await.unwrap().sandbox);
    }
}
