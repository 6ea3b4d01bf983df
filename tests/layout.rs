//! Holds `src/` to the layout in `docs/architecture.md`, by reading its paths: in `use` items and anywhere else.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};

type ModulePath = Vec<String>;

/// What one file says. Its tests are left out: they may use anything.
#[derive(Default)]
struct File {
    /// Absolute.
    paths: Vec<ModulePath>,
    /// By name, what it passes on with `pub use`. A glob is under `*`.
    exports: Vec<(String, ModulePath)>,
    /// The names of the items that it defines.
    items: BTreeSet<String>,
}

fn is_word(token: Option<&TokenTree>, word: &str) -> bool {
    matches!(token, Some(TokenTree::Ident(found)) if found == word)
}

fn is_mark(token: Option<&TokenTree>, mark: char) -> bool {
    matches!(token, Some(TokenTree::Punct(found)) if found.as_char() == mark)
}

/// The paths that begin at the first token. Braces give several.
fn paths_at(tokens: &[TokenTree]) -> Vec<ModulePath> {
    match tokens {
        [TokenTree::Group(group), ..] => {
            let inner: Vec<_> = group.stream().into_iter().collect();
            inner.split(|token| is_mark(Some(token), ',')).flat_map(paths_at).collect()
        }
        [name, rest @ ..] if is_mark(rest.first(), ':') && is_mark(rest.get(1), ':') => {
            paths_at(&rest[2..]).into_iter().map(|tail| [vec![name.to_string()], tail].concat()).collect()
        }
        [name, ..] => vec![vec![name.to_string()]],
        [] => Vec::new(),
    }
}

fn absolute(path: &[String], module: &[String]) -> ModulePath {
    let mut whole = module.to_vec();
    for name in path {
        match name.as_str() {
            "crate" => whole.clear(),
            "super" => drop(whole.pop()),
            "self" => {}
            _ => whole.push(name.clone()),
        }
    }
    whole
}

impl File {
    fn read(&mut self, stream: TokenStream, module: &[String]) {
        let tokens: Vec<_> = stream.into_iter().collect();
        for (index, token) in tokens.iter().enumerate() {
            let before = |steps: usize| tokens.get(index.checked_sub(steps)?);
            match token {
                TokenTree::Group(_) if is_word(before(2), "mod") && is_word(before(1), "tests") => {}
                TokenTree::Group(_) if is_mark(before(1), ':') => {}
                TokenTree::Group(group) => self.read(group.stream(), module),
                TokenTree::Ident(name) => {
                    let starts_path = is_mark(tokens.get(index + 1), ':') && is_mark(tokens.get(index + 2), ':');
                    let continues_path = is_mark(before(1), ':') && is_mark(before(2), ':');
                    if starts_path && !continues_path {
                        let paths = paths_at(&tokens[index..]).into_iter().map(|path| absolute(&path, module));
                        let is_visible = is_word(before(2), "pub") || is_word(before(3), "pub");
                        if is_word(before(1), "use") && is_visible {
                            self.exports.extend(paths.map(|path| (path.last().unwrap().clone(), path)));
                        } else {
                            self.paths.extend(paths);
                        }
                    }
                    let kinds = ["fn", "struct", "enum", "trait", "type", "const", "static"];
                    if kinds.iter().any(|kind| is_word(before(1), kind)) {
                        self.items.insert(name.to_string());
                    }
                }
                _ => {}
            }
        }
    }
}

struct Tree(BTreeMap<ModulePath, File>);

impl Tree {
    /// Each is a path below `src/`, without `.rs`, and its text.
    fn of(sources: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut files = BTreeMap::new();
        for (name, text) in sources {
            let module: ModulePath = name.split('/').filter(|part| *part != "mod").map(String::from).collect();
            if !module.iter().any(|part| matches!(part.as_str(), "tests" | "lib" | "main")) {
                let mut file = File::default();
                file.read(text.parse().unwrap(), &module);
                files.insert(module, file);
            }
        }
        Self(files)
    }

    /// The file that defines what `path` names, through any `pub use`.
    fn definer(&self, path: &[String]) -> Option<ModulePath> {
        let length = (1..=path.len()).rev().find(|length| self.0.contains_key(&path[..*length]))?;
        let (module, rest) = path.split_at(length);
        let file = &self.0[module];
        let Some(item) = rest.first().filter(|item| !file.items.contains(*item)) else { return Some(module.to_vec()) };
        file.exports.iter().find_map(|(name, source)| match name.as_str() {
            "*" => self.definer(&[&source[..source.len() - 1], rest].concat()),
            _ if name == item && source != path => self.definer(source),
            _ => None,
        })
    }

    fn imports(&self) -> BTreeSet<(ModulePath, ModulePath)> {
        let mut imports = BTreeSet::new();
        for (module, file) in &self.0 {
            let others = file.paths.iter().filter_map(|path| self.definer(path)).filter(|other| other != module);
            imports.extend(others.map(|other| (module.clone(), other)));
        }
        imports
    }

    fn faults(&self, order: &[&str]) -> Vec<String> {
        let rank = |module: &ModulePath| {
            order.iter().position(|name| *name == module[0]).unwrap_or_else(|| panic!("{} is not listed", module[0]))
        };
        let (imports, mut faults) = (self.imports(), Vec::new());
        for (one, other) in &imports {
            if rank(one) < rank(other) {
                faults.push(format!("{} imports {}, which comes after it", one.join("/"), other.join("/")));
            } else if one < other && imports.contains(&(other.clone(), one.clone())) {
                faults.push(format!("{} and {} import each other", one.join("/"), other.join("/")));
            }
        }
        faults
    }
}

#[test]
fn modules_import_only_from_those_above_and_no_two_files_from_each_other() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let manual = std::fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let table = manual.split("\n## ").find(|section| section.starts_with("Modules")).unwrap();
    let order: Vec<_> = table.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next()).collect();

    let paths = walkdir::WalkDir::new(root.join("src")).into_iter().map(|entry| entry.unwrap().into_path());
    let tree = Tree::of(paths.filter(|path| path.extension() == Some("rs".as_ref())).map(|path| {
        let name = path.strip_prefix(root.join("src")).unwrap().with_extension("");
        (name.display().to_string(), std::fs::read_to_string(path).unwrap())
    }));
    let faults = tree.faults(&order);
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn a_fault_is_found_through_braces_and_exports() {
    let sources = [
        ("low/mod", "mod a; mod b; pub use a::*; pub use self::b::B;"),
        ("low/a", "use super::{B}; pub struct A;"),
        ("low/b", "pub struct B(crate::low::A); fn f() { crate::high::g() }"),
        ("high", "pub fn g() {} mod tests { use crate::top::T; }"),
        ("top", "pub struct T;"),
    ];
    let tree = Tree::of(sources.map(|(name, text)| (name.to_owned(), text.to_owned())));
    let expected = ["low/a and low/b import each other", "low/b imports high, which comes after it"];
    assert_eq!(tree.faults(&["low", "high", "top"]), expected);
}
