//! What a cluster is: its platform, its version and the APIs that it serves.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{InputError, split_api_version};

/// The kind of cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema, clap::ValueEnum)]
#[non_exhaustive]
pub enum Platform {
    #[serde(rename = "kubernetes")]
    Kubernetes,
    #[serde(rename = "openshift-3")]
    #[value(name = "openshift-3")]
    OpenShift3,
    #[serde(rename = "openshift-4")]
    #[value(name = "openshift-4")]
    OpenShift4,
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Kubernetes => "kubernetes",
            Self::OpenShift3 => "openshift-3",
            Self::OpenShift4 => "openshift-4",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KubeVersion {
    pub major: u32,
    pub minor: u32,
}

impl KubeVersion {
    pub const fn v1(minor: u32) -> Self {
        Self { major: 1, minor }
    }
}

impl FromStr for KubeVersion {
    type Err = InputError;

    /// Reads `1.34`, and a server's `v1.11.0+d4cacc0`.
    fn from_str(text: &str) -> Result<Self, InputError> {
        let mut numbers = text.trim_start_matches('v').split(['.', '+', '-']).map(str::parse);
        match (numbers.next(), numbers.next()) {
            (Some(Ok(major)), Some(Ok(minor))) => Ok(Self { major, minor }),
            _ => Err(InputError::new(format!("`{text}` is not a Kubernetes version such as 1.34"))),
        }
    }
}

impl fmt::Display for KubeVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

#[derive(Clone, Debug)]
pub struct Facts {
    pub platform: Platform,
    pub version: KubeVersion,
    /// OpenShift's network plugin isolates each project.
    pub multitenant: bool,
    /// No container runs here, so neither does any operator.
    pub sandbox: bool,
    pub apis: Apis,
}

impl Facts {
    /// Whether to use server-side apply and dry runs. Before 1.18 they are absent or can be switched off.
    pub fn applies_server_side(&self) -> bool {
        self.version >= KubeVersion::v1(18)
    }
}

/// One kind in one version, and where the server keeps it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    pub listable: bool,
}

impl Resource {
    pub fn new(api_version: &str, kind: &str, plural: &str, namespaced: bool) -> Self {
        let (group, version) = split_api_version(api_version);
        Self {
            group: group.into(),
            version: version.into(),
            kind: kind.into(),
            plural: plural.into(),
            namespaced,
            listable: true,
        }
    }

    pub fn api_version(&self) -> String {
        match self.group.as_str() {
            "" => self.version.clone(),
            group => format!("{group}/{}", self.version),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Apis {
    /// Within a group, the preferred version comes first.
    pub resources: Vec<Resource>,
    /// API versions that are registered but do not answer, such as those of a dead APIService.
    pub unavailable: Vec<String>,
    /// The whole version of the server that told of them, such as `v1.34.3-eks-1`. `None` if they are assumed.
    pub server_version: Option<String>,
}

impl Apis {
    pub fn serves(&self, api_version: &str) -> bool {
        let (group, version) = split_api_version(api_version);
        self.resources.iter().any(|resource| resource.group == group && resource.version == version)
    }

    pub fn exact(&self, api_version: &str, kind: &str) -> Option<&Resource> {
        let (group, version) = split_api_version(api_version);
        self.resources
            .iter()
            .find(|resource| resource.kind == kind && resource.group == group && resource.version == version)
    }

    pub fn preferred(&self, group: &str, kind: &str) -> Option<&Resource> {
        self.resources.iter().find(|resource| resource.kind == kind && resource.group == group)
    }

    /// The named version if it is still served, else the preferred one.
    pub fn nearest(&self, api_version: &str, kind: &str) -> Option<&Resource> {
        self.exact(api_version, kind).or_else(|| self.preferred(split_api_version(api_version).0, kind))
    }
}
