//! Who makes a revision, and from what. All of it is the runner's own word: the cluster's audit log is the proof.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use crate::model::{Commit, Provenance};
use crate::secret::mask::Mask;

/// A revision is not held up for longer by a slow checkout.
const GIT_TIMEOUT: Duration = Duration::from_secs(5);

/// What a command knows of itself without asking anyone.
#[derive(Clone, Default)]
pub struct Requester {
    /// Empty for a command that works from the record.
    pub inventory: Vec<PathBuf>,
    pub message: Option<String>,
    pub impersonate: Option<String>,
    pub ignores_needs: bool,
}

impl Requester {
    /// From the root of their checkout, so that they are the same on every machine and in every folder of it.
    pub fn files(&self) -> Vec<String> {
        let here = env::current_dir().unwrap_or_default();
        let name = |given: &PathBuf| {
            let path = given.canonicalize().unwrap_or_else(|_| given.clone());
            let root = path.ancestors().skip(1).find(|folder| folder.join(".git").exists()).unwrap_or(&here);
            path.strip_prefix(root).unwrap_or(&path).display().to_string()
        };
        self.inventory.iter().map(name).collect()
    }

    pub async fn provenance(&self, mask: &Mask) -> Provenance {
        let commit = match self.inventory.last() {
            Some(file) => commit_of(file).await,
            None => None,
        };
        let user = match &self.impersonate {
            Some(other) => format!("{} as {other}", user()),
            None => user(),
        };
        Provenance {
            user,
            commit,
            files: self.files(),
            message: self.message.as_deref().map(|message| mask.text(message)),
            ignored_needs: self.ignores_needs,
        }
    }
}

fn variable(names: &[&str]) -> Option<String> {
    names.iter().filter_map(|name| env::var(name).ok()).find(|value| !value.is_empty())
}

/// In CI the login is a robot's, and the host is gone in a minute.
fn user() -> String {
    variable(&["GITHUB_ACTOR", "GITLAB_USER_LOGIN"]).unwrap_or_else(|| {
        let login = variable(&["USER"]).map(|login| format!("{login}@")).unwrap_or_default();
        format!("{login}{}", gethostname::gethostname().display())
    })
}

async fn commit_of(file: &Path) -> Option<Commit> {
    let from_ci = || variable(&["GITHUB_SHA", "CI_COMMIT_SHA"]).map(|id| Commit { id, is_modified: false });
    ask_git(file).await.or_else(from_ci)
}

async fn ask_git(file: &Path) -> Option<Commit> {
    let mut git = Command::new("git");
    git.current_dir(file.canonicalize().ok()?.parent()?).stdin(Stdio::null()).kill_on_drop(true);
    git.args(["--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files=no"]);
    let output = tokio::time::timeout(GIT_TIMEOUT, git.output()).await.ok()?.ok()?;
    read_status(&String::from_utf8_lossy(&output.stdout))
}

fn read_status(status: &str) -> Option<Commit> {
    let id = status.lines().find_map(|line| line.strip_prefix("# branch.oid "))?;
    let is_modified = status.lines().any(|line| !line.starts_with('#'));
    (id != "(initial)").then(|| Commit { id: id.to_owned(), is_modified })
}
