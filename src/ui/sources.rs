//! What `fitout lock`, `outdated` and `vendor` print: text, or one JSON event a line.

use serde::Serialize;
use serde_json::json;

use super::tables::in_columns;
use super::text::count;
use crate::command::sources::{Locked, Vendored};
use crate::source::remote::{Moved, Outdated};

pub fn locked(Locked { file, moved }: &Locked, as_json: bool) -> String {
    if as_json {
        return events("locked", moved);
    }
    let mut text = String::new();
    for Moved { source, components, from, to } in moved {
        let names = components.join(", ");
        text += &match (from, to) {
            (Some(from), Some(to)) => format!("{names}: moved from {from} to {to}\n"),
            (None, Some(to)) => format!("{names}: locked at {to}\n"),
            (_, None) => format!("dropped {source}, which nothing asks for\n"),
        };
    }
    text + &match moved.len() {
        0 if file.exists() => format!("{} is up to date.\n", file.display()),
        0 => "There is no remote source to lock.\n".to_owned(),
        _ => format!("Wrote {}.\n", file.display()),
    }
}

pub fn outdated(rows: &[Outdated], as_json: bool) -> String {
    if as_json {
        return events("outdated", rows);
    }
    if rows.is_empty() {
        return "There is no remote source.".to_owned();
    }
    let header = ["COMPONENT", "LOCKED", "IN RANGE", "NEWEST", "SOURCE"].map(str::to_owned);
    let rows = rows.iter().map(|Outdated { component, source, locked, in_range, newest }| {
        [component.as_str(), locked.as_deref().unwrap_or("-"), in_range, newest, source].map(str::to_owned)
    });
    in_columns(std::iter::once(header).chain(rows))
}

pub fn vendored(Vendored { locked: lock, copies }: &Vendored, as_json: bool) -> String {
    if as_json {
        let copies: Vec<_> = copies.iter().map(|path| json!({"path": path.display().to_string()})).collect();
        return locked(lock, as_json) + &events("vendored", &copies);
    }
    let listing: String = copies.iter().map(|path| format!("  {}\n", path.display())).collect();
    format!("{}Vendored {}.\n{listing}", locked(lock, as_json), count(copies.len(), "source"))
}

fn events(kind: &str, items: &[impl Serialize]) -> String {
    let mut lines = String::new();
    for item in items {
        let mut event = json!(item);
        event["event"] = kind.into();
        lines += &format!("{event}\n");
    }
    lines
}
