//! Downloads a package from its project's own releases, and checks it against the published SHA-256.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use ring::digest::{Context, SHA256};

use super::package::{ETCD, Package, Project};
use crate::source::remote;

const MEGABYTE: u64 = 1_000_000;
const PATIENCE: Option<Duration> = Some(Duration::from_secs(60));

pub struct Releases {
    pub kubernetes: String,
    pub etcd: String,
    pub proxy: Option<ureq::Proxy>,
}

impl Releases {
    pub fn upstream() -> Self {
        Self {
            kubernetes: "https://dl.k8s.io/release".into(),
            etcd: "https://github.com/etcd-io/etcd/releases/download".into(),
            proxy: ureq::Proxy::try_from_env(),
        }
    }

    pub fn fetch(&self, package: Package, into: &Path, progress: &dyn Fn(String)) -> io::Result<()> {
        let version = package.version;
        let architecture = architecture()?;
        match package.project {
            Project::Kubernetes => {
                for program in package.programs() {
                    let url = format!("{}/v{version}/bin/linux/{architecture}/{program}", self.kubernetes);
                    self.download(&url, &format!("{url}.sha256"), &into.join(program), progress)?;
                }
            }
            Project::Etcd => {
                let release = format!("{}/v{version}", self.etcd);
                let name = format!("etcd-v{version}-linux-{architecture}.tar.gz");
                let archive = into.join(&name);
                self.download(&format!("{release}/{name}"), &format!("{release}/SHA256SUMS"), &archive, progress)?;
                extract(&archive, ETCD, into)?;
                fs::remove_file(archive)?;
            }
        }
        package
            .programs()
            .iter()
            .try_for_each(|program| fs::set_permissions(into.join(program), Permissions::from_mode(0o755)))
    }

    fn download(&self, url: &str, checksums_url: &str, to: &Path, progress: &dyn Fn(String)) -> io::Result<()> {
        let name = to.file_name().unwrap_or_default().to_string_lossy();
        progress(format!("Downloading {name} for the sandbox, once"));
        let checksums = self.get(checksums_url)?.read_to_string().map_err(|cause| at(checksums_url, cause))?;
        let expected =
            checksum(&checksums, &name).ok_or_else(|| at(checksums_url, format!("no checksum for {name}")))?;

        let body = self.get(url)?;
        let total = body.content_length().map(|bytes| format!(" of {}", bytes / MEGABYTE)).unwrap_or_default();
        let report = |megabytes| progress(format!("Downloading {name} for the sandbox, once: {megabytes}{total} MB"));
        let actual = save(body.into_reader(), to, report).map_err(|cause| at(url, cause))?;
        if actual.eq_ignore_ascii_case(expected) {
            Ok(())
        } else {
            Err(at(url, format!("its SHA-256 is {actual}, but the published one is {expected}")))
        }
    }

    fn get(&self, url: &str) -> io::Result<ureq::Body> {
        let config = ureq::Agent::config_builder()
            .tls_config(remote::tls())
            .https_only(url.starts_with("https:"))
            .proxy(self.proxy.clone())
            .timeout_connect(PATIENCE)
            .timeout_per_read(PATIENCE);
        Ok(config.build().new_agent().get(url).call().map_err(|cause| at(url, cause))?.into_body())
    }
}

fn at(url: &str, cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("{url}: {cause}"))
}

pub fn architecture() -> io::Result<&'static str> {
    match (std::env::consts::OS, std::env::consts::ARCH) {
        ("linux", "x86_64") => Ok("amd64"),
        ("linux", "aarch64") => Ok("arm64"),
        (system, processor) => Err(io::Error::other(format!("there is no release for {system} on {processor}"))),
    }
}

/// Reads `sha256sum`'s format, or a bare checksum.
fn checksum<'a>(checksums: &'a str, name: &str) -> Option<&'a str> {
    checksums.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let sum = words.next()?;
        words.next().is_none_or(|file| file.trim_start_matches('*') == name).then_some(sum)
    })
}

/// Returns the SHA-256 of what it saved.
fn save(mut body: impl Read, to: &Path, report: impl Fn(u64)) -> io::Result<String> {
    let mut file = File::create(to)?;
    let mut digest = Context::new(&SHA256);
    let mut saved = 0;
    loop {
        let mut piece = Vec::new();
        if body.by_ref().take(10 * MEGABYTE).read_to_end(&mut piece)? == 0 {
            return Ok(hex::encode(digest.finish()));
        }
        digest.update(&piece);
        file.write_all(&piece)?;
        saved += piece.len() as u64;
        report(saved / MEGABYTE);
    }
}

/// Copies one file out by its name, so no path in the archive is ever written to.
fn extract(archive: &Path, program: &str, into: &Path) -> io::Result<()> {
    let mut entries = tar::Archive::new(flate2::read::GzDecoder::new(File::open(archive)?));
    for entry in entries.entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_file() && entry.path()?.ends_with(program) {
            return io::copy(&mut entry, &mut File::create(into.join(program))?).map(drop);
        }
    }
    Err(io::Error::other(format!("the archive holds no {program}")))
}
