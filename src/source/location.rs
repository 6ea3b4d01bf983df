//! A component's files, on disk or embedded in the program.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry, include_dir};
use walkdir::WalkDir;

use super::limits::check_walk;
use crate::inventory::Fetched;
use crate::model::InputError;
use crate::yaml;

static BUILT_IN: Dir<'static> = include_dir!("$CARGO_MANIFEST_DIR/components");

const MANIFEST_ENDINGS: [&str; 4] = ["yaml", "yml", "json", "j2"];

/// A file or folder, which need not exist.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    Disk(PathBuf),
    /// On disk, and named by a fetched source, which may read nothing but what is below the `roots`.
    Fetched {
        path: PathBuf,
        roots: Vec<PathBuf>,
    },
    /// A path within `components/`.
    BuiltIn(PathBuf),
}

pub fn built_in_names() -> Vec<&'static str> {
    let mut names: Vec<_> = BUILT_IN.dirs().filter_map(|dir| dir.path().to_str()).collect();
    names.sort_unstable();
    names
}

impl Location {
    /// The path of a component's source.
    pub fn of_source(path: &Path, fetched: Option<&Fetched>) -> Self {
        match fetched {
            Some(fetched) => Self::Fetched { path: path.to_owned(), roots: vec![fetched.root.clone()] },
            None => Self::Disk(path.to_owned()),
        }
    }

    /// Lets a fetched source read these too.
    pub fn admitting(mut self, paths: impl Iterator<Item = PathBuf>) -> Self {
        if let Self::Fetched { roots, .. } = &mut self {
            roots.extend(paths);
        }
        self
    }

    fn is_out_of_bounds(&self) -> bool {
        let Self::Fetched { path, roots } = self else { return false };
        // What does not exist is judged by the nearest folder that does, so that no error tells what is out there.
        let Some(real) = path.ancestors().find_map(|path| path.canonicalize().ok()) else { return true };
        !roots.iter().filter_map(|root| root.canonicalize().ok()).any(|root| real.starts_with(root))
    }

    /// An absolute path, as a `path` variable holds, is on disk even for a built-in component.
    pub fn join(&self, written: &str) -> Self {
        let join = |base: &Path| base.join(written).components().collect();
        match self {
            Self::BuiltIn(base) if Path::new(written).is_relative() => Self::BuiltIn(join(base)),
            Self::BuiltIn(base) | Self::Disk(base) => Self::Disk(join(base)),
            Self::Fetched { path, roots } => Self::Fetched { path: join(path), roots: roots.clone() },
        }
    }

    pub fn parent(&self) -> Self {
        let parent = self.path().parent().unwrap_or(Path::new("")).to_owned();
        match self {
            Self::Disk(_) => Self::Disk(parent),
            Self::Fetched { roots, .. } => Self::Fetched { path: parent, roots: roots.clone() },
            Self::BuiltIn(_) => Self::BuiltIn(parent),
        }
    }

    pub fn path(&self) -> &Path {
        let (Self::Disk(path) | Self::Fetched { path, .. } | Self::BuiltIn(path)) = self;
        path
    }

    /// How messages name it.
    pub fn name(&self) -> String {
        match self {
            Self::Disk(path) | Self::Fetched { path, .. } => path.display().to_string(),
            Self::BuiltIn(path) => format!("(built in) {}", path.display()),
        }
    }

    pub fn exists(&self) -> bool {
        match self {
            Self::Disk(path) | Self::Fetched { path, .. } => path.exists() && !self.is_out_of_bounds(),
            Self::BuiltIn(path) => BUILT_IN.contains(path),
        }
    }

    pub fn is_folder(&self) -> bool {
        match self {
            Self::Disk(path) | Self::Fetched { path, .. } => path.is_dir(),
            Self::BuiltIn(path) => BUILT_IN.get_dir(path).is_some(),
        }
    }

    pub fn is_template(&self) -> bool {
        self.has_ending("j2")
    }

    fn has_ending(&self, ending: &str) -> bool {
        self.path().extension().is_some_and(|own| own.eq_ignore_ascii_case(ending))
    }

    pub fn read(&self) -> Result<Cow<'static, str>, InputError> {
        self.require()?;
        match self {
            Self::Disk(path) | Self::Fetched { path, .. } => yaml::read(path).map(Cow::Owned),
            Self::BuiltIn(path) => BUILT_IN
                .get_file(path)
                .and_then(|file| file.contents_utf8())
                .map(Cow::Borrowed)
                .ok_or_else(|| InputError::new(format!("{} is not a text file", self.name()))),
        }
    }

    /// The error has no place, so that it gets the place that named the file.
    pub fn require(&self) -> Result<(), InputError> {
        if self.exists() {
            return Ok(());
        }
        if self.is_out_of_bounds() {
            return Err(InputError::new(format!("{} is outside the source that was fetched", self.name()))
                .help("a fetched source reads only its own files, and those that its `path` variables are given"));
        }
        let error = InputError::new(format!("there is no file or folder {}", self.name()));
        let mut beside = Vec::new();
        if let Self::Disk(folder) = self.parent() {
            let entries = Path::new(".").join(folder).read_dir().into_iter().flatten().flatten();
            beside.extend(entries.map(|entry| entry.file_name().to_string_lossy().into_owned()));
        }
        Err(match crate::model::nearest(&self.path().file_name().unwrap_or_default().to_string_lossy(), &beside) {
            Some(near) => error.help(format!("did you mean `{near}`?")),
            None => error.help("a path is relative to the file that holds it"),
        })
    }

    /// Itself if it is a file; else the manifests at any depth below it, in sorted order.
    pub fn manifests(&self) -> Result<Vec<Self>, InputError> {
        self.require()?;
        if !self.is_folder() {
            return Ok(vec![self.clone()]);
        }
        let mut files = self.files()?;
        files.retain(|file| MANIFEST_ENDINGS.iter().any(|ending| file.has_ending(ending)) && !file.is_partial());
        if files.is_empty() {
            return Err(InputError::new(format!("the folder {} holds no .yaml, .yml, .json or .j2 file", self.name())));
        }
        Ok(files)
    }

    /// A template that is only there to be imported by others.
    fn is_partial(&self) -> bool {
        self.is_template() && self.path().file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"_"))
    }

    /// Every file below this folder that is not hidden, in sorted order.
    pub fn files(&self) -> Result<Vec<Self>, InputError> {
        let mut files = Vec::new();
        match self {
            Self::BuiltIn(path) => BUILT_IN.get_dir(path).into_iter().for_each(|dir| embedded_files(dir, &mut files)),
            Self::Disk(path) | Self::Fetched { path, .. } => files = files_on_disk(path)?,
        }
        files.sort();
        Ok(files)
    }
}

fn files_on_disk(folder: &Path) -> Result<Vec<Location>, InputError> {
    // The parent of a bare file name is empty.
    let folder = if folder == Path::new("") { Path::new(".") } else { folder };
    let is_hidden =
        |path: &Path| path != folder && path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let mut files = Vec::new();
    let walk = WalkDir::new(folder).follow_links(true).into_iter().filter_entry(|entry| !is_hidden(entry.path()));
    for (met, entry) in walk.enumerate() {
        check_walk(met).map_err(|error| InputError::new(format!("cannot read {}: {error}", folder.display())))?;
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.push(Location::Disk(entry.into_path())),
            Ok(_) => {}
            // A link to nowhere, such as an editor's lock, fails before the filter sees it.
            Err(error) if error.path().is_some_and(is_hidden) => {}
            Err(error) => return Err(InputError::new(format!("cannot read {}", walk_fault(&error)))),
        }
    }
    Ok(files)
}

/// How a file in `folder` names `path`.
pub fn relative_path(path: &Path, folder: &Path) -> String {
    let whole = |path: &Path| {
        let path = Path::new(".").join(path);
        path.canonicalize().or_else(|_| std::path::absolute(&path)).unwrap_or(path)
    };
    let (path, folder) = (whole(path), whole(folder));
    let shared = path.iter().zip(folder.iter()).take_while(|(one, other)| one == other).count();
    let up = std::iter::repeat_n("..".as_ref(), folder.iter().count() - shared);
    let relative = up.chain(path.iter().skip(shared)).collect::<PathBuf>().display().to_string();
    if relative.is_empty() { ".".to_owned() } else { relative }
}

/// The path and the cause, which the error's own text leaves out.
pub fn walk_fault(error: &walkdir::Error) -> String {
    match error.path().zip(error.io_error()) {
        Some((path, cause)) => format!("{}: {cause}", path.display()),
        None => error.to_string(),
    }
}

fn embedded_files(dir: &Dir<'_>, files: &mut Vec<Location>) {
    for entry in dir.entries() {
        match entry {
            DirEntry::Dir(inner) => embedded_files(inner, files),
            DirEntry::File(file) => files.push(Location::BuiltIn(file.path().to_owned())),
        }
    }
}
