//! Changes some values of a document that people write, and leaves its comments, order and spelling alone.
//!
//! It works on lines, and knows only block maps and lists. Whatever it makes is parsed again, and if that is not the
//! wanted value, as can happen with anchors, the document is written afresh. So a layout may be lost, but no value.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value, json};

use super::load::parse;
use super::writer::to_string;

/// `text`, changed to hold the map `after`.
pub fn rewrite(text: &str, after: &Value) -> String {
    let is_right = |edited: &String| match parse(edited) {
        Ok(Value::Null) => *after == json!({}) && !edited.trim().is_empty(),
        parsed => parsed.as_ref() == Ok(after),
    };
    edit(text, after).filter(is_right).unwrap_or_else(|| to_string(after))
}

fn edit(text: &str, after: &Value) -> Option<String> {
    let before = parse(text).ok()?;
    let lines: Vec<&str> = text.lines().collect();
    let mut edited = Vec::new();
    edit_map(&lines, before.as_object().unwrap_or(&Map::new()), after.as_object()?, &mut edited)?;
    let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    Some(edited.iter().map(|line| format!("{line}{end}")).collect())
}

/// An entry of a map, or an item of a list.
struct Member<'a> {
    /// The comments and blank lines before it.
    lead: &'a [&'a str],
    lines: &'a [&'a str],
}

struct Block<'a> {
    indent: usize,
    members: Vec<Member<'a>>,
    tail: &'a [&'a str],
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn is_filler(line: &str) -> bool {
    let text = line.trim_start_matches('\u{FEFF}');
    text.trim().is_empty() || text.trim_start().starts_with('#') || text.starts_with("---") || text == "..."
}

fn is_item(line: &str) -> bool {
    line.trim() == "-" || line.trim_start().starts_with("- ")
}

impl<'a> Block<'a> {
    fn of(lines: &'a [&'a str]) -> Self {
        let Some(first) = lines.iter().find(|line| !is_filler(line)) else {
            return Self { indent: 0, members: Vec::new(), tail: lines };
        };
        let indent = indent_of(first);
        // A list may stand at the indentation of its key.
        let is_start = |line: &str| !is_filler(line) && indent_of(line) == indent && is_item(line) == is_item(first);
        let starts: Vec<usize> = (0..lines.len()).filter(|index| is_start(lines[*index])).collect();
        let mut members = Vec::new();
        let mut done = 0;
        for (position, start) in starts.iter().copied().enumerate() {
            let next = starts.get(position + 1).copied().unwrap_or(lines.len());
            // A deeper line that looks like a comment may be text.
            let is_own = |index: &usize| {
                let line = lines[*index];
                !is_filler(line) || (indent_of(line) > indent && !line.trim().is_empty())
            };
            let end = (start..next).rfind(is_own).unwrap_or(start) + 1;
            members.push(Member { lead: &lines[done..start], lines: &lines[start..end] });
            done = end;
        }
        Self { indent, members, tail: &lines[done..] }
    }
}

fn copy(lines: &[&str], out: &mut Vec<String>) {
    out.extend(lines.iter().map(|line| (*line).to_owned()));
}

fn emit(value: &Value, indent: usize, out: &mut Vec<String>) {
    let indented = |line: &str| if line.is_empty() { String::new() } else { format!("{:indent$}{line}", "") };
    out.extend(to_string(value).lines().map(indented));
}

/// The key of an entry's first line, and what follows its colon.
fn split_key(line: &str) -> Option<(String, &str)> {
    static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^\s*("(?:[^"\\]|\\.)*"|'(?:[^']|'')*'|[^\s"'{\[].*?)\s*:(\s.*)?$"#).expect("the pattern is valid")
    });
    let found = ENTRY.captures(line.trim_start_matches('\u{FEFF}'))?;
    let key = &found[1];
    let name = if key.starts_with(['"', '\'']) { parse(key).ok()?.as_str()?.to_owned() } else { key.to_owned() };
    Some((name, found.get(2).map_or("", |rest| rest.as_str())))
}

/// With the spaces before it. A `#` within quotes starts none.
fn comment_of(rest: &str) -> &str {
    let starts = rest.match_indices(" #").map(|(at, _)| rest[..at].trim_end().len());
    starts.take(8).find(|at| parse(&format!("key:{}\n", &rest[..*at])).is_ok()).map_or("", |at| &rest[at..])
}

fn edit_map(
    lines: &[&str],
    before: &Map<String, Value>,
    after: &Map<String, Value>,
    out: &mut Vec<String>,
) -> Option<()> {
    let Block { indent, members, tail } = Block::of(lines);
    for Member { lead, lines } in &members {
        copy(lead, out);
        let (name, rest) = split_key(lines[0])?;
        let is_block = rest.len() == comment_of(rest).len() || rest.trim().is_empty();
        match (before.get(&name), after.get(&name)) {
            (old, new) if old == new => copy(lines, out),
            (_, None) => {}
            (Some(Value::Object(old)), Some(Value::Object(new))) if is_block && !new.is_empty() => {
                copy(&lines[..1], out);
                edit_map(&lines[1..], old, new, out)?;
            }
            (Some(Value::Array(old)), Some(Value::Array(new))) if is_block && !new.is_empty() => {
                copy(&lines[..1], out);
                edit_list(&lines[1..], old, new, out);
            }
            (_, Some(new)) => {
                let first = out.len();
                // The key stays as it was typed.
                emit(&json!({"k": new}), indent, out);
                let key = &lines[0][..lines[0].len() - rest.len()];
                out[first] = format!("{key}{}{}", out.get(first)?.get(indent + "k:".len()..)?, comment_of(rest));
            }
        }
    }
    // In a document of comments alone, they are a heading.
    let (heading, tail) = if members.is_empty() { (tail, &[][..]) } else { (&[][..], tail) };
    copy(heading, out);
    let added: Map<String, Value> = after
        .iter()
        .filter(|(name, _)| !before.contains_key(*name))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    if !added.is_empty() {
        emit(&added.into(), indent, out);
    }
    copy(tail, out);
    Some(())
}

/// An item that stays as it is keeps its text.
fn edit_list(lines: &[&str], before: &[Value], after: &[Value], out: &mut Vec<String>) {
    let Block { indent, members, tail } = Block::of(lines);
    let mut unused = HashMap::<&Value, Vec<&Member>>::new();
    for (item, member) in before.iter().zip(&members).rev() {
        unused.entry(item).or_default().push(member);
    }
    for item in after {
        match unused.get_mut(item).and_then(Vec::pop) {
            Some(member) => [member.lead, member.lines].into_iter().for_each(|lines| copy(lines, out)),
            None => emit(&json!([item]), indent, out),
        }
    }
    copy(tail, out);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(text: &str, patch: &Value) -> (String, Value) {
        let mut after = parse(text).unwrap();
        json_patch::merge(&mut after, patch);
        (rewrite(text, &after), after)
    }

    #[test]
    fn only_what_changes_is_written_anew() {
        let text = "---\n# Ours\nz: 'a # b'  # why\n\nmap:   # nested\n    \"k: k\": 1\n    # about gone\n    gone: |\n      # text\n    \
                    last: 0644\nlist:\n# first\n- a  # one\n- b\n# the end\n";
        for (patch, old, new) in [
            (json!({"z": "c"}), "z: 'a # b'", "z: c"),
            (json!({"map": {"k: k": 2}}), "k\": 1", "k\": 2"),
            (json!({"map": {"gone": null}}), "    gone: |\n      # text\n", ""),
            (json!({"map": {"b": {"c": true}}}), "0644\n", "0644\n    b:\n      c: true\n"),
            (json!({"list": ["a", "c"]}), "- b\n", "- c\n"),
            (json!({"a": "yes"}), "- b\n", "- b\na: \"yes\"\n"),
        ] {
            assert_eq!(merged(text, &patch).0, text.replace(old, new), "{patch}");
            let windows = |text: &str| text.replace('\n', "\r\n");
            assert_eq!(merged(&windows(text), &patch).0, windows(&text.replace(old, new)), "{patch}");
        }
        assert_eq!(merged("# nothing yet", &json!({"a": 1})).0, "# nothing yet\na: 1\n");
        assert_eq!(rewrite("# nothing yet\na: 1\n", &json!({})), "# nothing yet\n");
    }

    #[test]
    fn no_layout_costs_a_value() {
        for text in [
            "a: &x {b: 1}\nc: *x\n",
            "c: &x\n  b: 1\na:\n  <<: *x\n",
            "{\"a\": {\"b\": 1}}",
            "a: {\n  b: 1\n}\n",
            "? a\n: {b: 1}\n",
            "a:\n  {b: 1}\n",
            "t: |+\n  x\n\na: ~\nlast: |\n  no end",
            "\u{FEFF}a:\n  b: 1\n",
            "",
        ] {
            for patch in [json!({"a": {"b": 2}}), json!({"a": null, "n": "two\nlines\n"})] {
                let (rewritten, after) = merged(text, &patch);
                assert_eq!(parse(&rewritten).unwrap(), after, "{text}");
            }
        }
    }
}
