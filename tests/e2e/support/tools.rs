//! The real programs that fitout drives or is compared with, at pinned versions. The benchmark shares this file.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;

enum Package {
    Conda(&'static str),
    Python(&'static str),
    /// Whichever version the machine's release of Debian has.
    Debian(&'static str),
}

/// The path of a program, which is installed into the user's cache on first use.
pub fn tool(name: &str) -> PathBuf {
    let package = match name {
        "helm" => Package::Conda("kubernetes-helm==4.2.0"),
        "helm3" => return install(Package::Conda("kubernetes-helm==3.19.0")).join("helm"),
        "helmfile" => Package::Conda("helmfile==1.5.2"),
        "git" => return on_path(name),
        "kubectl" => Package::Conda("kubernetes-client==1.34.3"),
        "oc" => Package::Conda("openshift-cli==4.20.2"),
        "openssl" => Package::Conda("openssl==3.5.9"),
        "kustomize" => Package::Conda("kustomize==5.8.1"),
        // conda-forge's package has the server alone.
        "promtool" => return install(Package::Debian("prometheus")).with_file_name("usr/bin/promtool"),
        "docker-registry" => {
            return install(Package::Debian("docker-registry")).with_file_name("usr/bin/docker-registry");
        }
        "sops" => Package::Conda("go-sops==3.13.1"),
        "age" | "age-keygen" => Package::Conda("age==1.3.1"),
        "ansible" | "ansible-inventory" | "ansible-playbook" | "ansible-vault" => {
            // The others are what its `json_query` and `password_hash` need.
            Package::Python("ansible-core==2.19.15 jmespath==1.0.1 passlib==1.7.4 bcrypt==4.0.1")
        }
        _ => panic!("no package is known to provide {name}"),
    };
    install(package).join(name)
}

/// For a program that whoever has this repository has already.
fn on_path(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).map(|folder| folder.join(name)).find(|program| program.is_file());
    found.unwrap_or_else(|| panic!("this needs {name} on PATH"))
}

/// Returns the folder of its programs.
fn install(package: Package) -> PathBuf {
    let (Package::Conda(specification) | Package::Python(specification) | Package::Debian(specification)) = package;
    let prefix = cache().join(specification.replace("==", "-").replace(' ', "_"));

    // Environments cannot be moved, so a file marks one as complete.
    let lock = File::create(prefix.with_added_extension("lock")).unwrap();
    lock.lock().unwrap();
    let complete = prefix.join("complete");
    if !complete.exists() {
        if prefix.exists() {
            fs::remove_dir_all(&prefix).unwrap();
        }
        match package {
            Package::Conda(_) => install_from_conda_forge(specification, &prefix),
            Package::Python(_) => install_from_pypi(specification, &prefix),
            Package::Debian(_) => unpack_from_debian(specification, &prefix),
        }
        fs::write(complete, "").unwrap();
    }
    prefix.join("bin")
}

fn cache() -> PathBuf {
    let base = std::env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    let cache = base.unwrap_or_else(|| std::env::home_dir().unwrap().join(".cache")).join("fitout/test-tools");
    fs::create_dir_all(&cache).unwrap();
    cache
}

fn install_from_conda_forge(specification: &str, prefix: &Path) {
    let is_there = |client: &&str| {
        !Command::new(client).arg("--version").output().is_err_and(|error| error.kind() == ErrorKind::NotFound)
    };
    let Some(client) = ["micromamba", "mamba", "conda"].into_iter().find(is_there) else {
        panic!("this needs {specification} from conda-forge: put micromamba, mamba or conda on PATH");
    };
    let arguments = ["create", "--yes", "--no-deps", "--override-channels", "--channel", "conda-forge", "--prefix"];
    run(Command::new(client).args(arguments).arg(prefix).arg(specification));
}

fn install_from_pypi(specification: &str, prefix: &Path) {
    run(Command::new("python3").args(["-m", "venv"]).arg(prefix));
    run(Command::new(prefix.join("bin/pip")).args(["install", "--quiet"]).args(specification.split(' ')));
}

/// Needs no root, unless apt has no package lists yet.
fn unpack_from_debian(name: &str, prefix: &Path) {
    fs::create_dir_all(prefix).unwrap();
    let script = r#"apt-get download "$0" || { apt-get update && apt-get download "$0"; } && dpkg-deb -x ./*.deb ."#;
    run(Command::new("sh").args(["-c", script, name]).current_dir(prefix));
}

fn run(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
}
