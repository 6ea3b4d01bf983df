//! The releases that a sandbox runs, and the programs in each.

use std::path::{Path, PathBuf};

use crate::model::Platform;

pub const ETCD: &str = "etcd";
pub const API_SERVER: &str = "kube-apiserver";
pub const CONTROLLER_MANAGER: &str = "kube-controller-manager";

#[derive(Clone, Copy)]
pub enum Project {
    Etcd,
    Kubernetes,
}

/// One release of one project.
#[derive(Clone, Copy)]
pub struct Package {
    pub project: Project,
    pub version: &'static str,
}

pub const ETCD_PACKAGE: Package = Package { project: Project::Etcd, version: "3.4.16" };

pub fn kubernetes(platform: Platform) -> Package {
    let version = match platform {
        Platform::OpenShift3 => "1.17.5",
        Platform::Kubernetes | Platform::OpenShift4 => "1.34.3",
    };
    Package { project: Project::Kubernetes, version }
}

impl Package {
    pub fn name(self) -> &'static str {
        match self.project {
            Project::Etcd => "etcd",
            Project::Kubernetes => "kubernetes",
        }
    }

    pub fn programs(self) -> &'static [&'static str] {
        match self.project {
            Project::Etcd => &[ETCD],
            Project::Kubernetes => &[API_SERVER, CONTROLLER_MANAGER],
        }
    }

    pub fn folder(self, root: &Path) -> PathBuf {
        root.join(format!("{}-{}", self.name(), self.version))
    }

    pub fn is_in(self, folder: &Path) -> bool {
        self.programs().iter().all(|program| folder.join(program).is_file())
    }
}

impl std::fmt::Display for Package {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.name(), self.version)
    }
}
