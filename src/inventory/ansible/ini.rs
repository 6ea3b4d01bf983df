//! INI inventories. An error never quotes its line, which may hold a password.

use std::collections::HashSet;
use std::sync::Arc;

use super::literal;
use super::raw::{Entry, Vars};
use super::tree::{CLUSTER, Tree, UNGROUPED};
use crate::model::{InputError, Place};

#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Hosts,
    Vars,
    Children,
}

/// The lines that say something, with their numbers.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines().flat_map(|line| line.split('\r')).map(str::trim);
    (1..).zip(lines).filter(|(_, line)| !line.is_empty() && !line.starts_with(['#', ';']))
}

/// The group and the suffix of a line such as `[masters:vars]`.
pub fn header(line: &str) -> Option<(&str, &str)> {
    let (title, rest) = line.strip_prefix('[')?.split_once(']')?;
    let (group, suffix) = title.split_once(':').unwrap_or((title, "hosts"));
    let is_header = is_group_name(group) && is_group_name(suffix) && is_comment(rest);
    is_header.then_some((group, suffix))
}

/// Adds the inventory to `tree`. `vaulted` says that the file was encrypted.
pub fn parse(text: &str, file: &str, vaulted: bool, tree: &mut Tree) -> Result<(), InputError> {
    let declared = lines(text).filter_map(|(_, line)| header(line)).filter(|(_, suffix)| *suffix != "vars");
    let declared = declared.map(|(group, _)| group).collect();
    let mut parser = Parser { tree, declared, vaulted, group: UNGROUPED, holds: Holds::Hosts };
    lines(text).try_for_each(|(number, line)| {
        let place = Place::line(file, number);
        parser.line(line, &place).map_err(|error| error.at(place))
    })
}

struct Parser<'a> {
    tree: &'a mut Tree,
    /// A group may be named before its own section.
    declared: HashSet<&'a str>,
    vaulted: bool,
    group: &'a str,
    holds: Holds,
}

impl<'a> Parser<'a> {
    fn line(&mut self, line: &'a str, place: &Place) -> Result<(), InputError> {
        if let Some((group, suffix)) = header(line) {
            return self.open(group, suffix);
        }
        if line.starts_with('[') && line.ends_with(']') {
            return Err(InputError::new("this is not a section header")
                .help("write [group], [group:vars] or [group:children], without spaces"));
        }
        match self.holds {
            Holds::Hosts => self.hosts(line, place),
            Holds::Vars => {
                let (name, value) = line.split_once('=').ok_or_else(|| {
                    InputError::new(format!("expected name=value in [{}:vars]", self.group))
                        .help("a value must fit on one line; a longer one belongs in group_vars")
                })?;
                self.tree.set(self.group, name.trim(), self.entry(value.trim(), place))
            }
            Holds::Children => {
                let (child, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
                if !is_group_name(child) || child.contains('=') || !is_comment(rest) {
                    return Err(InputError::new(format!("expected one group name in [{}:children]", self.group)));
                }
                self.require(child)?;
                self.tree.add_child(self.group, child)
            }
        }
    }

    fn open(&mut self, group: &'a str, suffix: &str) -> Result<(), InputError> {
        self.group = group;
        self.holds = match suffix {
            "hosts" => Holds::Hosts,
            "vars" => Holds::Vars,
            "children" => Holds::Children,
            _ => return Err(InputError::unknown("kind of section", suffix, ["hosts", "vars", "children"])),
        };
        // No host is ever contacted, so the cluster's variables alone make an inventory.
        if group != CLUSTER {
            self.require(group)?;
        }
        self.tree.add_group(group)
    }

    fn require(&self, group: &str) -> Result<(), InputError> {
        if self.declared.contains(group) || self.tree.has_group(group) {
            return Ok(());
        }
        Err(InputError::new(format!("group `{group}` is not defined"))
            .help(format!("correct the name, or add a [{group}] section")))
    }

    fn hosts(&mut self, line: &str, place: &Place) -> Result<(), InputError> {
        let words = words(line).ok_or_else(|| InputError::new("a quote is not closed on this host's line"))?;
        let Some((pattern, assignments)) = words.split_first() else { return Ok(()) };
        // Ansible would take a stray variable for a host, and go on without it.
        if pattern.contains('=') || pattern.ends_with(':') || pattern == "---" {
            return Err(InputError::new(format!("expected a host name in [{}]", self.group))
                .help(format!("variables go under [{CLUSTER}:vars], or after a host's name")));
        }
        let mut vars = Vars::new();
        for assignment in assignments {
            let (name, value) = assignment.split_once('=').ok_or_else(|| {
                InputError::new("expected name=value after the host's name").help("quote a value that holds spaces")
            })?;
            vars.insert(name.to_owned(), Arc::new(self.entry(value, place)));
        }
        self.tree.add_hosts(self.group, pattern, vars)
    }

    fn entry(&self, value: &str, place: &Place) -> Entry {
        Entry { vaulted: self.vaulted, ..Entry::templated(literal::value(value), place) }
    }
}

fn is_group_name(text: &str) -> bool {
    !text.is_empty() && !text.contains(|c: char| c.is_whitespace() || c == ':' || c == ']')
}

fn is_comment(rest: &str) -> bool {
    matches!(rest.trim_start().chars().next(), None | Some('#'))
}

/// Splits as Python's `shlex` does, where unlike in a shell `#` starts a comment even within a word.
fn words(line: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut chars = line.chars().peekable();
    while let Some(next) = chars.next() {
        match next {
            '#' => break,
            ' ' | '\t' => words.extend(word.take()),
            '\\' => word.get_or_insert_default().push(chars.next()?),
            quote @ ('\'' | '"') => {
                let word = word.get_or_insert_default();
                loop {
                    match chars.next()? {
                        '\\' if quote == '"' => word.push(chars.next_if(|c| matches!(c, '"' | '\\')).unwrap_or('\\')),
                        close if close == quote => break,
                        other => word.push(other),
                    }
                }
            }
            other => word.get_or_insert_default().push(other),
        }
    }
    words.extend(word);
    Some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn host_lines_split_like_shlex() {
        let line = r#"m1 a="x y"'#'z b="q\"\d" c=\  d='' e=1#2 f=3"#;
        assert_eq!(words(line).unwrap(), ["m1", "a=x y#z", r#"b=q"\d"#, "c= ", "d=", "e=1"]);
    }

    #[test]
    fn faults_give_the_line_and_cause_but_no_value() {
        let cases = [
            ("[OSEv3:vars]\n\nhunter2", 3, "expected name=value"),
            ("[OSEv3:vars]\ra=1\r\nhunter2", 3, "expected name=value"),
            ("[OSEv3: vars]", 1, "not a section header"),
            ("[OSEv3:var]", 1, "unknown kind of section `var`"),
            ("[masters]\n[master:vars]", 2, "`master` is not defined"),
            ("[OSEv3:children]\nmasters", 2, "`masters` is not defined"),
            ("[OSEv3:children]\npassword=hunter2", 2, "one group name"),
            ("[a:children]\nb\n[b:children]\na", 4, "contain itself"),
            ("[masters]\nm1 password='hunter2", 2, "quote is not closed"),
            ("[masters]\nm1 password=a hunter2", 2, "expected name=value"),
            ("[OSEv3]\npassword=hunter2", 2, "expected a host name"),
            ("m[1:60000]\nn[1:60000]", 2, "limit of 100000 hosts"),
        ];
        for (text, line, cause) in cases {
            let error = parse(text, "hosts", false, &mut Tree::default()).unwrap_err();
            assert_eq!(error.place, Some(Place::line("hosts", line)), "{text}");
            assert!(error.message.contains(cause), "{error}");
            assert!(!format!("{error:?}").contains("hunter2"), "{error}");
        }
    }
}
