//! Which cluster to reach, and as whom. Both fitout's own client and Helm follow it.

use std::path::PathBuf;

/// What is not given is chosen as kubectl would choose it.
#[derive(Clone, Debug, Default)]
pub struct Access {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub impersonate: Option<String>,
}
