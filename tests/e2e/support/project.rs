//! A user's folder, and the real program run in it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use fitout::Platform;
use tempfile::TempDir;

use super::cluster::{Slot, programs};
use super::{Cluster, Output, PATIENCE, Proxy, eventually, tool};

/// Files, arguments and [`Project::expand`] replace `@ID@` with a name that is this project's alone, and
/// `@NS@` with the namespace `@ID@-ns`. A project on a cluster also passes `--name @ID@` and
/// `--record-namespace @ID@-record` to each command that uses the record.
pub struct Project {
    root: TempDir,
    id: String,
    own_record: bool,
    environment: BTreeMap<OsString, OsString>,
}

impl Project {
    /// One with no cluster: its kubeconfig does not exist.
    pub fn new() -> Self {
        let root = tempfile::Builder::new().prefix("fitout-test-").tempdir().unwrap();
        let id = format!("t{:08x}", fastrand::u32(..));
        let mut project = Self { root, id, own_record: false, environment: BTreeMap::new() };
        for folder in ["work", "home", "tmp", "bin"] {
            fs::create_dir(project.root.path().join(folder)).unwrap();
        }
        let [home, temp, bin] = ["home", "tmp", "bin"].map(|folder| project.root.path().join(folder));
        project = project.env("KUBECONFIG", home.join("no-kubeconfig"));
        project.env("HOME", home).env("TMPDIR", temp).env("PATH", bin)
    }

    pub fn on(cluster: &Cluster) -> Self {
        Self { own_record: true, ..Self::new() }.env("KUBECONFIG", cluster.kubeconfig())
    }

    pub fn through(proxy: &Proxy) -> Self {
        Self { own_record: true, ..Self::new() }.env("KUBECONFIG", proxy.kubeconfig())
    }

    /// Leaves the installation's name and record namespace to the inventory and the defaults.
    pub fn with_default_record(self) -> Self {
        Self { own_record: false, ..self }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.environment.insert(name.into(), value.as_ref().into());
        self
    }

    /// Puts a [`tool`] on the PATH, which is otherwise empty.
    pub fn with_tool(self, name: &str) -> Self {
        let program = tool(name);
        std::os::unix::fs::symlink(&program, self.root.path().join("bin").join(program.file_name().unwrap())).unwrap();
        self
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// What `@NS@` stands for. Nothing creates it.
    pub fn namespace(&self) -> String {
        format!("{}-ns", self.id)
    }

    pub fn record_namespace(&self) -> String {
        format!("{}-record", self.id)
    }

    pub fn expand(&self, text: &str) -> String {
        text.replace("@NS@", &self.namespace()).replace("@ID@", &self.id)
    }

    /// A path within the folder where commands run.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    /// The `TMPDIR` of its commands.
    pub fn temp_dir(&self) -> PathBuf {
        self.root.path().join("tmp")
    }

    pub fn write(&self, name: &str, text: impl AsRef<str>) -> &Self {
        self.write_bytes(name, self.expand(text.as_ref()))
    }

    pub fn write_bytes(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs fitout with arguments that are split at white space.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> Output {
        self.spawn(arguments).wait()
    }

    #[track_caller]
    pub fn run_args(&self, arguments: &[&str]) -> Output {
        self.spawn_args(arguments).wait()
    }

    pub fn spawn(&self, arguments: &str) -> Running {
        self.spawn_args(&arguments.split_whitespace().collect::<Vec<_>>())
    }

    pub fn spawn_args(&self, arguments: &[&str]) -> Running {
        let mut command = self.command(env!("CARGO_BIN_EXE_fitout"));
        command.args(arguments.iter().map(|argument| self.expand(argument)));
        let uses_record =
            matches!(arguments, ["install" | "plan" | "status" | "uninstall" | "history" | "rollback" | "outputs", ..]);
        for (flag, value) in [("--name", self.id.clone()), ("--record-namespace", self.record_namespace())] {
            if self.own_record && uses_record && !arguments.iter().any(|argument| argument.starts_with(flag)) {
                command.args([flag, &value]);
            }
        }
        let slot = sandbox_asked_for(arguments).map(|platform| {
            if !self.environment.contains_key(OsStr::new("FITOUT_SANDBOX_BIN")) {
                command.env("FITOUT_SANDBOX_BIN", programs(platform));
            }
            Slot::take()
        });
        Running::start(command, slot)
    }

    /// Runs a [`tool`], such as kubectl, in the same folder and against the same cluster.
    #[track_caller]
    pub fn run_tool(&self, name: &str, arguments: &[&str]) -> Output {
        let mut command = self.command(tool(name));
        command.args(arguments.iter().map(|argument| self.expand(argument)));
        Running::start(command, None).wait()
    }

    /// Any program, in the project's folder and with nothing of the tests' own environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("")).env_clear().env("LC_ALL", "C.UTF-8").envs(&self.environment);
        command
    }
}

impl Default for Project {
    fn default() -> Self {
        Self::new()
    }
}

fn sandbox_asked_for(arguments: &[&str]) -> Option<Platform> {
    let asked =
        arguments.first() == Some(&"sandbox") || arguments.iter().any(|argument| argument.starts_with("--sandbox"));
    let is_old = arguments.iter().any(|argument| argument.ends_with("openshift-3"));
    asked.then_some(if is_old { Platform::OpenShift3 } else { Platform::Kubernetes })
}

/// A program under way. Dropping it kills it.
pub struct Running {
    child: Child,
    description: String,
    /// Holds its output. A pipe would fill up while the test is busy elsewhere.
    logs: TempDir,
    _slot: Option<Slot>,
}

impl Running {
    /// For a [`Project::command`].
    pub fn of(command: Command) -> Self {
        Self::start(command, None)
    }

    fn start(mut command: Command, slot: Option<Slot>) -> Self {
        let logs = tempfile::tempdir().unwrap();
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| File::create(logs.path().join(name)).unwrap());
        let child = command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).spawn().unwrap();
        let program = Path::new(command.get_program()).file_name().unwrap();
        let words: Vec<_> = [program].into_iter().chain(command.get_args()).map(OsStr::to_string_lossy).collect();
        Self { child, description: words.join(" "), logs, _slot: slot }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Sends a signal by name, such as `INT` or `KILL`.
    pub fn signal(&self, name: &str) {
        self.signaller(name)();
    }

    /// The same for another thread, such as a proxy's hook. Use it only until the program has been waited for.
    pub fn signaller(&self, name: &str) -> impl Fn() + Clone + Send + Sync + use<> {
        let script = format!("kill -s {name} {}", self.pid());
        move || drop(Command::new("/bin/sh").args(["-c", &script]).output().unwrap())
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// What it has printed so far.
    pub fn output(&mut self) -> Output {
        let code = self.child.try_wait().unwrap().and_then(|status| status.code());
        let read = |name| String::from_utf8_lossy(&fs::read(self.logs.path().join(name)).unwrap()).into_owned();
        Output { command: self.description.clone(), code, stdout: read("stdout"), stderr: read("stderr") }
    }

    /// Waits until the text is on stdout or stderr.
    #[track_caller]
    pub fn wait_until_it_says(&mut self, text: &str) {
        eventually(&format!("`{}` says {text:?}", self.description), || {
            !self.is_running() || self.output().contains(text)
        });
        self.output().says(text);
    }

    #[track_caller]
    pub fn wait(mut self) -> Output {
        let start = Instant::now();
        while self.is_running() {
            assert!(start.elapsed() < PATIENCE, "gave up waiting for {}", self.output());
            std::thread::sleep(Duration::from_millis(10));
        }
        self.output()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
