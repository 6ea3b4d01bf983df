//! Finds the cluster and the credentials as kubectl does, once for the whole run.

use std::net::IpAddr;
use std::path::PathBuf;

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::{ApiError, Client, Limits};
use crate::model::{Events, InputError, Place};

#[derive(Clone, Debug, Default)]
pub struct Access {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub impersonate: Option<String>,
}

pub struct Connection {
    pub client: Client,
    /// None inside a cluster, with no kubeconfig.
    pub context: Option<String>,
    pub server: String,
}

pub async fn connect(access: &Access, limits: Limits, events: Events) -> Result<Connection, InputError> {
    let mut names_proxy = false;
    let (mut config, context) = match read_kubeconfig(access)? {
        Some(kubeconfig) => {
            let context = choose_context(&kubeconfig, access)?;
            names_proxy = proxy_of(&kubeconfig, &context).is_some();
            let options = KubeConfigOptions { context: Some(context.clone()), ..KubeConfigOptions::default() };
            let config = Config::from_custom_kubeconfig(kubeconfig, &options).await;
            (config.map_err(|error| broken(&error).within(format!("context {context}")))?, Some(context))
        }
        None => {
            let config = Config::incluster().ok().filter(|_| access.context.is_none());
            let help = "pass --kubeconfig, set KUBECONFIG, or try it without a cluster: --sandbox";
            (config.ok_or_else(|| InputError::new("there is no kubeconfig").help(help))?, None)
        }
    };
    // Its own retries would multiply with ours.
    config.default_retry = false;
    // As in kubectl, a proxy from the environment is not for loopback; one that the kubeconfig names is.
    let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
    if !names_proxy && (host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())) {
        config.proxy_url = None;
    }
    if let Some(user) = &access.impersonate {
        config.auth_info.impersonate = Some(user.clone());
    }
    let url = &config.cluster_url;
    let host = url.authority().map_or("", |it| it.as_str().rsplit('@').next().unwrap_or_default());
    let server = format!("{}://{host}{}", url.scheme_str().unwrap_or("https"), url.path().trim_end_matches('/'));
    let client = kube::Client::try_from(config).map_err(|error| {
        InputError::new(format!("cannot connect to {server}: {}", ApiError::from_client(&error)))
            .help("check that kubectl works with this kubeconfig")
    })?;
    Ok(Connection { client: Client::new(client, limits, events), context, server })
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
            .and_then(|next| merged.merge(next))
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

fn proxy_of<'a>(kubeconfig: &'a Kubeconfig, context: &str) -> Option<&'a String> {
    let name = &kubeconfig.contexts.iter().find(|it| it.name == context)?.context.as_ref()?.cluster;
    kubeconfig.clusters.iter().find(|it| it.name == *name)?.cluster.as_ref()?.proxy_url.as_ref()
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
    InputError::new(format!("cannot use the kubeconfig: {cause}")).help("check it with `kubectl config view`")
}
