//! Installation, against a loopback server laid out like the projects' releases.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use super::*;

type Files = HashMap<String, Vec<u8>>;

fn sha256(bytes: &[u8]) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes))
}

fn program_path(program: &str) -> String {
    format!("/v1.34.3/bin/linux/{}/{program}", releases::architecture().unwrap())
}

fn published() -> Files {
    let mut files = Files::new();
    for program in [API_SERVER, CONTROLLER_MANAGER] {
        files.insert(format!("{}.sha256", program_path(program)), sha256(program.as_bytes()).into());
        files.insert(program_path(program), program.into());
    }
    let name = format!("etcd-v3.4.16-linux-{}", releases::architecture().unwrap());
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
    for program in ["etcdctl", ETCD] {
        let mut header = tar::Header::new_gnu();
        header.set_size(program.len() as u64);
        archive.append_data(&mut header, format!("{name}/{program}"), program.as_bytes()).unwrap();
    }
    let archive = archive.into_inner().unwrap().finish().unwrap();
    let sums = format!("{}  etcd-v3.4.16-darwin-amd64.zip\n{}  {name}.tar.gz\n", sha256(b"other"), sha256(&archive));
    files.insert("/v3.4.16/SHA256SUMS".into(), sums.into());
    files.insert(format!("/v3.4.16/{name}.tar.gz"), archive);
    files
}

/// Like the real hosts, it answers with a redirect first. Also returns the paths that it has served.
fn serve(files: Files) -> (Source, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let base = format!("http://{}/moved", listener.local_addr().unwrap());
    let served = Arc::new(Mutex::new(Vec::new()));
    let log = served.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let path = head[0].split(' ').nth(1).unwrap();
            let (status, body) = match (path.strip_prefix("/moved"), files.get(path)) {
                (Some(target), _) => (format!("302 Found\r\nLocation: {target}"), &[][..]),
                (None, Some(body)) => {
                    log.lock().unwrap().push(path.to_owned());
                    ("200 OK".into(), body.as_slice())
                }
                (None, None) => ("404 Not Found".into(), &[][..]),
            };
            write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
            stream.write_all(body).unwrap();
        }
    });
    (Source::Releases(Releases { kubernetes: base.clone(), etcd: base, proxy: None }), served)
}

fn entries(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn installers_at_once_download_each_file_once() {
    let root = tempfile::tempdir().unwrap();
    let (source, served) = serve(published());
    let messages = Mutex::new(Vec::new());
    std::thread::scope(|scope| {
        for package in [ETCD_PACKAGE, kubernetes(Platform::Kubernetes)].repeat(3) {
            let (root, source, messages) = (root.path(), &source, &messages);
            scope.spawn(move || {
                install(root, package, source, &|message| messages.lock().unwrap().push(message)).unwrap()
            });
        }
    });
    assert_eq!(served.lock().unwrap().len(), published().len());
    assert_eq!(entries(root.path()), ["etcd-3.4.16", "kubernetes-1.34.3", "lock"]);
    assert!(messages.lock().unwrap().iter().any(|message| message.contains("Downloading kube-apiserver")));

    let programs = Programs::given(root.path(), Platform::Kubernetes).unwrap();
    for path in [programs.etcd, programs.api_server, programs.controller_manager] {
        assert!(path.ends_with(fs::read_to_string(&path).unwrap()));
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o755);
    }
}

#[test]
fn a_bad_download_installs_nothing() {
    let mut altered = published();
    altered.insert(program_path(CONTROLLER_MANAGER), b"something else".into());
    let mut unlisted = published();
    unlisted.remove(&format!("{}.sha256", program_path(API_SERVER)));
    for (files, cause) in [(altered, "but the published one is"), (unlisted, "404")] {
        let root = tempfile::tempdir().unwrap();
        let error = install(root.path(), kubernetes(Platform::Kubernetes), &serve(files).0, &drop).unwrap_err();
        assert!(error.message.contains(cause), "{error}");
        assert_eq!(entries(root.path()), ["lock"]);
    }
}

#[test]
fn a_half_emptied_folder_is_filled_again() {
    let root = tempfile::tempdir().unwrap();
    let (source, package) = (serve(published()).0, kubernetes(Platform::Kubernetes));
    install(root.path(), package, &source, &drop).unwrap();
    fs::remove_file(package.folder(root.path()).join(API_SERVER)).unwrap();
    install(root.path(), package, &source, &drop).unwrap();
    assert_eq!(entries(&package.folder(root.path())), [API_SERVER, CONTROLLER_MANAGER]);
}

#[test]
fn a_failing_conda_client_is_named() {
    let root = tempfile::tempdir().unwrap();
    let error = install(root.path(), ETCD_PACKAGE, &Source::Conda("false".into()), &drop).unwrap_err();
    assert_eq!(error.message, "the sandbox cannot install etcd 3.4.16: false: exit status: 1");
    assert_eq!(entries(root.path()), ["lock"]);
}

#[test]
fn a_given_folder_may_be_flat_and_must_be_complete() {
    let root = tempfile::tempdir().unwrap();
    for program in [ETCD, API_SERVER] {
        fs::write(root.path().join(program), "").unwrap();
    }
    let error = Programs::given(root.path(), Platform::OpenShift3).err().unwrap();
    assert!(error.message.contains("kube-controller-manager of kubernetes 1.17.5"), "{error}");
    fs::write(root.path().join(CONTROLLER_MANAGER), "").unwrap();
    assert_eq!(Programs::given(root.path(), Platform::OpenShift3).unwrap().etcd, root.path().join(ETCD));
}
