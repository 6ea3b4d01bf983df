//! Finds the cluster and the credentials as kubectl does, once for the whole run.

use std::path::PathBuf;

use http::Uri;
use kube::Config;
use kube::config::{AuthInfo, ExecAuthCluster, Kubeconfig, KubeconfigError};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::{Client, Limits, proxy};
use crate::model::{Access, Events, InputError, Place};

pub struct Connection {
    pub client: Client,
    /// None inside a cluster, with no kubeconfig.
    pub context: Option<String>,
    pub server: String,
}

/// Sends nothing yet, and runs no plugin.
pub fn connect(access: &Access, limits: Limits, events: Events) -> Result<Connection, InputError> {
    let (mut config, context) = match (read_kubeconfig(access)?, &access.context) {
        (Some(kubeconfig), _) => {
            let context = choose_context(&kubeconfig, access)?;
            let config = configure(&kubeconfig, &context);
            (config.map_err(|error| error.within(format!("context {context}")))?, Some(context))
        }
        (None, Some(context)) => {
            return Err(InputError::new(format!("there is no kubeconfig in which to find the context {context}"))
                .help("pass --kubeconfig or set KUBECONFIG; to use a pod's own account, name no context"));
        }
        (None, None) => (in_cluster()?, None),
    };
    // Its own retries would multiply with ours.
    config.default_retry = false;
    if let Some(user) = &access.impersonate {
        config.auth_info.impersonate = Some(user.clone());
    }
    let url = &config.cluster_url;
    let host = url.authority().map_or("", |it| it.as_str().rsplit('@').next().unwrap_or_default());
    let server = format!("{}://{host}{}", url.scheme_str().unwrap_or("https"), url.path().trim_end_matches('/'));
    Ok(Connection { client: Client::new(config, limits, events), context, server })
}

fn in_cluster() -> Result<Config, InputError> {
    if std::env::var_os("KUBERNETES_SERVICE_HOST").is_none() {
        return Err(InputError::new("there is no kubeconfig")
            .help("pass --kubeconfig, set KUBECONFIG, or try it without a cluster: --sandbox"));
    }
    Config::incluster().map_err(|error| {
        InputError::new(format!("there is no kubeconfig, and the pod's own account cannot be used: {error}"))
            .help("set automountServiceAccountToken on the pod, or pass --kubeconfig")
    })
}

/// kube could do this, but not without failing on proxy settings that kubectl accepts.
fn configure(kubeconfig: &Kubeconfig, name: &str) -> Result<Config, InputError> {
    let context = kubeconfig.contexts.iter().find(|it| it.name == name).and_then(|it| it.context.clone());
    let context = context.unwrap_or_default();
    let cluster = kubeconfig.clusters.iter().find(|it| it.name == context.cluster).and_then(|it| it.cluster.as_ref());
    let known = kubeconfig.clusters.iter().map(|it| &it.name);
    let cluster = cluster.ok_or_else(|| InputError::unknown("kubeconfig cluster", &context.cluster, known))?;
    let url = cluster.server.as_ref().and_then(|server| server.parse::<Uri>().ok());
    let url = url.filter(|url| matches!(url.scheme_str(), Some("https" | "http")));
    let url = url.ok_or_else(|| unusable("its server is not a URL that begins with https://"))?;

    let loaded = ExecAuthCluster::try_from(cluster).map_err(|error| broken(&error))?;
    let user = kubeconfig.auth_infos.iter().find(|it| Some(&it.name) == context.user.as_ref());
    let mut user = user.and_then(|it| it.auth_info.clone()).unwrap_or_default();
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
    match CertificateDer::pem_slice_iter(pem).map(|it| it.map(|der| der.to_vec())).collect::<Result<Vec<_>, _>>() {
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

/// None only if no kubeconfig is named and there is none in the usual place.
fn read_kubeconfig(access: &Access) -> Result<Option<Kubeconfig>, InputError> {
    let listed = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty());
    let paths: Vec<PathBuf> = match (&access.kubeconfig, listed) {
        (Some(path), _) => vec![path.clone()],
        (None, Some(list)) => {
            // Like kubectl, pass over files of the list that do not exist.
            let found: Vec<_> = std::env::split_paths(&list).filter(|path| path.exists()).collect();
            if found.is_empty() {
                return Err(InputError::new(format!("KUBECONFIG names no file that exists: {}", list.display()))
                    .help("correct it, or pass --kubeconfig"));
            }
            found
        }
        (None, None) => match std::env::home_dir()
            .map(|home| home.join(".kube/config"))
            .filter(|path| path.symlink_metadata().is_ok())
        {
            Some(path) => vec![path],
            None => return Ok(None),
        },
    };
    let merged = paths.iter().try_fold(Kubeconfig::default(), |merged, path| {
        Kubeconfig::read_from(path)
            .and_then(|mut next| {
                // kubectl writes an empty one into a file that has none, and that must not hide the next file's.
                next.current_context.take_if(|name| name.is_empty());
                merged.merge(next)
            })
            .map_err(|error| broken(&error).at(Place::file(path.display())))
    });
    merged.map(Some)
}

fn choose_context(kubeconfig: &Kubeconfig, access: &Access) -> Result<String, InputError> {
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
