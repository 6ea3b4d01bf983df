//! A source in a git repository, fetched by the user's own `git`, so that their credentials and mirrors work.
//!
//! Nothing is checked out. One commit is fetched into a bare repository and exported, so no hook, filter or submodule
//! of the source comes into play, and its files are the same on every machine.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::pin::Pin;
use super::tree::Unpacker;
use crate::model::InputError;
use crate::source::program::{self, Output};
use crate::source::store::unwritable;

/// Outranks the source's `.gitattributes` and the user's settings, by which an export would differ from the commit.
const AS_COMMITTED: &str = "* -export-ignore -export-subst -text -eol -filter -ident -working-tree-encoding\n";

/// Set when fitout runs from a git hook, and they would lead to the user's own repository.
const LOCATIONS: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_NAMESPACE"];

pub struct Repository<'a> {
    address: OsString,
    work: &'a Path,
    timeout: Duration,
}

impl<'a> Repository<'a> {
    /// `folder` is what the URL is relative to if it is a path, and `work` an empty one.
    pub fn new(url: &str, folder: &Path, work: &'a Path, timeout: Duration) -> Self {
        let local = Path::new(".").join(folder).join(url);
        Self { address: if local.exists() { local.into() } else { url.into() }, work, timeout }
    }

    /// Makes the folder `root` from a tag, a branch or a commit.
    pub fn fetch(&self, reference: &str, root: &Path) -> Result<Pin, InputError> {
        self.run(self.git().args(["init", "--quiet", "--bare", "--template="]))?;
        let info = self.work.join("git/info");
        std::fs::create_dir_all(&info)
            .and_then(|()| std::fs::write(info.join("attributes"), AS_COMMITTED))
            .map_err(|error| unwritable(&info, &error))?;
        let commit = self.fetch_commit(reference)?;
        let archive = self.work.join("export.tar");
        self.run(self.git().args(["archive", "--format=tar", "--output"]).arg(&archive).arg(&commit))?;
        let mut unpacker = Unpacker::new(root)?;
        unpacker.add_archive(&archive)?;
        Ok(Pin { commit: Some(commit), digest: unpacker.finish()?, ..Pin::default() })
    }

    fn fetch_commit(&self, reference: &str) -> Result<String, InputError> {
        let fetch = |options: &[&str], wanted: &[&str]| {
            let mut command = self.git();
            command.args(["fetch", "--quiet", "--no-tags"]).args(options).arg("--").arg(&self.address).args(wanted);
            self.attempt(&mut command)
        };
        let commit_of =
            |name: &str| self.run(self.git().args(["rev-parse", "--verify", &format!("{name}^{{commit}}")]));
        let shallow = fetch(&["--depth=1"], &[reference])?;
        // A plain web server has no shallow fetches, and no server is asked for a commit by its first digits.
        if shallow.succeeded || (shallow.stderr.contains("shallow") && fetch(&[], &[reference])?.succeeded) {
            return commit_of("FETCH_HEAD");
        }
        if reference.len() < 7 || !reference.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return printed(shallow);
        }
        printed(fetch(&[], &["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"])?)?;
        commit_of(reference).map_err(|_| InputError::new(format!("the repository has no commit {reference}")))
    }

    /// The name of each reference, with its commit.
    pub fn references(&self) -> Result<Vec<(String, String)>, InputError> {
        let listing = self.run(self.command().args(["ls-remote", "--"]).arg(&self.address))?;
        let mut references: Vec<(String, String)> = Vec::new();
        for (commit, name) in listing.lines().filter_map(|line| line.split_once('\t')) {
            // An annotated tag is followed by the commit that it names.
            if name.ends_with("^{}") {
                references.pop();
            }
            references.push((name.trim_end_matches("^{}").to_owned(), commit.to_owned()));
        }
        Ok(references)
    }

    fn command(&self) -> Command {
        let mut command = Command::new("git");
        for name in LOCATIONS {
            command.env_remove(name);
        }
        // Fetches run side by side, so none may ask for a password. git's HTTP helper outlives git if that is killed.
        command.env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C");
        command
            .env("GIT_HTTP_LOW_SPEED_LIMIT", "1")
            .env("GIT_HTTP_LOW_SPEED_TIME", (self.timeout.as_secs() + 1).to_string());
        command.args(["-c", "protocol.ext.allow=never", "-c", "gc.auto=0", "-c", "maintenance.auto=false"]);
        command
    }

    fn git(&self) -> Command {
        let mut command = self.command();
        command.env("GIT_DIR", self.work.join("git"));
        command
    }

    fn run(&self, command: &mut Command) -> Result<String, InputError> {
        printed(self.attempt(command)?)
    }

    /// Fails only if git is missing, or passes a limit.
    fn attempt(&self, command: &mut Command) -> Result<Output, InputError> {
        let output = program::download(command, self.work, self.timeout)?;
        output.ok_or_else(|| InputError::new("it needs `git`, which is not on PATH"))
    }
}

fn printed(output: Output) -> Result<String, InputError> {
    if !output.succeeded {
        return Err(InputError::new(format!("git: {}", output.stderr.trim()))
            .help("check the `ref`, and that `git ls-remote` reaches the repository without asking for a password"));
    }
    Ok(output.stdout.trim().to_owned())
}
