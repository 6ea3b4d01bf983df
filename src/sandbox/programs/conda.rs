//! Installs a package from conda-forge through the user's own client, and so through their mirrors and proxies.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::package::{Package, Project};
use crate::run::Guard;

/// The fastest client on PATH.
pub fn client() -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    ["micromamba", "mamba", "conda"]
        .iter()
        .find_map(|name| std::env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.is_file()))
}

/// The programs need none of the package's declared dependencies, and run from any folder.
pub fn fetch(
    client: &Path,
    package: Package,
    staging: &Guard,
    into: &Path,
    progress: &dyn Fn(String),
) -> io::Result<()> {
    progress(format!("Installing {package} from conda-forge for the sandbox, once"));
    let name = match package.project {
        Project::Etcd => "etcd",
        Project::Kubernetes => "kubernetes-server",
    };
    let prefix = staging.folder().join("environment");
    let mut command = Command::new(client);
    command.args(["create", "--yes", "--no-deps", "--override-channels", "--channel", "conda-forge", "--prefix"]);
    command.arg(&prefix).arg(format!("{name}=={}", package.version));
    // The environment is gone in a moment, and should not stay in the user's list.
    command.env("CONDA_REGISTER_ENVS", "false").env("MAMBA_REGISTER_ENVS", "false");
    let failed = |cause: String| io::Error::other(format!("{}: {cause}", client.display()));
    let status = staging.spawn(&mut command, "conda").and_then(|mut child| child.wait());
    let status = status.map_err(|cause| failed(cause.to_string()))?;
    if !status.success() {
        return Err(failed(format!("{status}{}", staging.last_words("conda"))));
    }
    package.programs().iter().try_for_each(|program| {
        std::fs::rename(prefix.join("bin").join(program), into.join(program))
            .map_err(|cause| failed(format!("it installed no {program}: {cause}")))
    })
}
