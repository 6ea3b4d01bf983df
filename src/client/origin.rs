//! Decides where the cluster's address and credentials come from. It reads nothing itself.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use http::Uri;

use crate::model::{Access, InputError};

const ACCOUNT_FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

#[derive(Debug, PartialEq)]
pub(super) enum Origin {
    /// To be merged; the first to name a thing wins.
    Kubeconfigs(Vec<PathBuf>),
    /// The pod's own service account, whose folder holds `token` and `ca.crt`.
    Pod { server: Uri, account: PathBuf },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Found {
    Nothing,
    DeadLink,
    /// Or perhaps something, in a folder that may not be read. To pass over that could choose another cluster.
    Something,
}

impl Found {
    pub fn at(path: &Path) -> Self {
        match path.metadata().map_err(|error| error.kind()) {
            Err(ErrorKind::NotFound | ErrorKind::NotADirectory) if path.is_symlink() => Self::DeadLink,
            Err(ErrorKind::NotFound | ErrorKind::NotADirectory) => Self::Nothing,
            _ => Self::Something,
        }
    }
}

/// The pod's account is chosen only if no kubeconfig or context is named, and none lies in the usual place.
pub(super) fn choose(
    access: &Access,
    home: Option<&Path>,
    environment: impl Fn(&str) -> Option<OsString>,
    look: impl Fn(&Path) -> Found,
) -> Result<Origin, InputError> {
    let variable = |name: &str| environment(name).filter(|value| !value.is_empty());
    if let Some(path) = &access.kubeconfig {
        return Ok(Origin::Kubeconfigs(vec![path.clone()]));
    }
    if let Some(list) = variable("KUBECONFIG") {
        // Like kubectl, pass over files of the list that do not exist.
        let found: Vec<_> = std::env::split_paths(&list).filter(|path| look(path) == Found::Something).collect();
        if found.is_empty() {
            return Err(InputError::new(format!("KUBECONFIG names no file that exists: {}", list.display()))
                .help("correct it, or pass --kubeconfig"));
        }
        return Ok(Origin::Kubeconfigs(found));
    }
    if let Some(path) = home.map(|home| home.join(".kube/config")).filter(|path| look(path) != Found::Nothing) {
        return Ok(Origin::Kubeconfigs(vec![path]));
    }
    if let Some(context) = &access.context {
        return Err(InputError::new(format!("there is no kubeconfig in which to find the context {context}"))
            .help("pass --kubeconfig or set KUBECONFIG; to use a pod's own account, name no context"));
    }
    match variable("KUBERNETES_SERVICE_HOST").zip(variable("KUBERNETES_SERVICE_PORT")) {
        Some((host, port)) => pod(&host.to_string_lossy(), &port.to_string_lossy()),
        None => Err(InputError::new("there is no kubeconfig")
            .help("pass --kubeconfig, set KUBECONFIG, or try it without a cluster: --sandbox")),
    }
}

fn pod(host: &str, port: &str) -> Result<Origin, InputError> {
    let address = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
    let server = format!("https://{address}").parse::<Uri>().ok().filter(|url| url.port().is_some());
    let server = server.ok_or_else(|| {
        InputError::new(format!("there is no kubeconfig, and the pod's API server, {address}, is not an address"))
            .help("correct KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT, or pass --kubeconfig")
    })?;
    Ok(Origin::Pod { server, account: ACCOUNT_FOLDER.into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `given` has the flags and variables as `NAME=value`, and the files that exist; `@` marks a dead link.
    fn chosen(given: &str) -> String {
        let value = |name: &str| given.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
        let has = |word: String| given.split(' ').any(|given| given == word);
        let look = |path: &Path| match path.display() {
            path if has(format!("@{path}")) => Found::DeadLink,
            path if has(path.to_string()) => Found::Something,
            _ => Found::Nothing,
        };
        let (kubeconfig, context) = (value("--kubeconfig").map(PathBuf::from), value("--context").map(String::from));
        let access = Access { kubeconfig, context, impersonate: None };
        match choose(&access, Some(Path::new("~")), |name| value(name).map(OsString::from), look) {
            Ok(Origin::Kubeconfigs(paths)) => std::env::join_paths(paths).unwrap().display().to_string(),
            Ok(Origin::Pod { server, .. }) => format!("the pod's account at {server}"),
            Err(error) => error.message,
        }
    }

    #[test]
    fn a_pods_account_is_used_only_where_there_is_no_kubeconfig_at_all() {
        for (given, expected) in [
            ("--kubeconfig=missing KUBECONFIG=a a ~/.kube/config", "missing"),
            ("KUBECONFIG=b:missing:link:a a b @link ~/.kube/config", "b:a"),
            ("KUBECONFIG=missing ~/.kube/config", "KUBECONFIG names no file that exists: missing"),
            ("KUBECONFIG= ~/.kube/config", "~/.kube/config"),
            ("@~/.kube/config", "~/.kube/config"),
            ("--context=prod", "there is no kubeconfig in which to find the context prod"),
            ("KUBECONFIG=", "the pod's account at https://127.0.0.1:443/"),
            ("KUBERNETES_SERVICE_HOST=::1", "the pod's account at https://[::1]:443/"),
            ("KUBERNETES_SERVICE_HOST=", "there is no kubeconfig"),
            ("KUBERNETES_SERVICE_PORT=", "there is no kubeconfig"),
            (
                "KUBERNETES_SERVICE_PORT=x",
                "there is no kubeconfig, and the pod's API server, 127.0.0.1:x, is not an address",
            ),
        ] {
            let in_a_pod = format!("{given} KUBERNETES_SERVICE_HOST=127.0.0.1 KUBERNETES_SERVICE_PORT=443");
            assert_eq!(chosen(&in_a_pod), expected, "{given}");
        }
    }

    #[test]
    fn only_what_is_surely_absent_is_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        std::fs::write(path("file"), "").unwrap();
        std::os::unix::fs::symlink("absent", path("dead")).unwrap();
        // A loop fails for root too, as a closed folder would not.
        std::os::unix::fs::symlink("loop", path("loop")).unwrap();
        for (name, expected) in [
            ("file", Found::Something),
            ("absent", Found::Nothing),
            ("file/config", Found::Nothing),
            ("dead", Found::DeadLink),
            ("loop/config", Found::Something),
        ] {
            assert!(Found::at(&path(name)) == expected, "{name}");
        }
    }
}
