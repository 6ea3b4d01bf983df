//! A preview as a diff. Column one holds only `+`, `-`, `!` or `#`, which a `diff` code fence colours.

use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::run::verb;
use super::text::{Line, Tone};
use crate::model::{Change, FieldChange, Verb};

const CONTEXT_LINES: usize = 3;
/// After this long the line diff settles for a correct but longer answer.
const DIFF_EFFORT: Duration = Duration::from_millis(500);

pub fn heading(change: &Change) -> Line {
    let (sign, tone) = match change.action {
        Verb::Create => ('+', Tone::Good),
        Verb::Delete => ('-', Tone::Bad),
        Verb::Adopt | Verb::Update | Verb::Recreate | Verb::Edit | Verb::Revert | Verb::Run | Verb::Deferred => {
            ('!', Tone::Caution)
        }
        Verb::Keep | Verb::None | Verb::Wait => (' ', Tone::Plain),
    };
    let reason = change.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
    Line::new(tone, format!("{sign} {} {}", verb(change.action), change.object)).and(Tone::Plain, reason)
}

pub fn field(field: &FieldChange) -> Vec<Line> {
    let FieldChange { path, before, after } = field;
    let sides = [(ChangeTag::Delete, before), (ChangeTag::Insert, after)];
    let sides = sides.into_iter().filter_map(|(tag, value)| Some((tag, value.as_ref()?)));
    if !sides.clone().any(|(_, value)| is_block(value)) {
        return sides.map(|(tag, value)| row(tag, &format!("{path}: {}", yaml(value).trim_end()))).collect();
    }
    let tag = match (before, after) {
        (None, _) => ChangeTag::Insert,
        (_, None) => ChangeTag::Delete,
        _ => ChangeTag::Equal,
    };
    let is_text = sides.clone().all(|(_, value)| value.is_string());
    let text = |value: &Option<Value>| match value {
        None => String::new(),
        Some(Value::String(text)) if is_text => text.clone(),
        Some(value) => yaml(value),
    };
    let mut lines = vec![row(tag, &format!("{path}:{}", if is_text { " |" } else { "" }))];
    lines.extend(line_diff(&text(before), &text(after)));
    lines
}

fn is_block(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains('\n'),
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => !entries.is_empty(),
        _ => false,
    }
}

fn yaml(value: &Value) -> String {
    let text = serde_saphyr::to_string(value).unwrap_or_else(|_| value.to_string());
    // The emitter folds a long string over several lines; a field's value reads better on one.
    if !is_block(value) && text.trim_end().contains('\n') { value.to_string() } else { text }
}

fn line_diff(before: &str, after: &str) -> Vec<Line> {
    let diff = TextDiff::configure().timeout(DIFF_EFFORT).diff_lines(before, after);
    let endings_differ = !before.is_empty() && !after.is_empty() && before.ends_with('\n') != after.ends_with('\n');
    let mut lines = Vec::new();
    for hunk in diff.grouped_ops(CONTEXT_LINES) {
        if let Some(skipped) = hunk.first().map(|first| first.new_range().start).filter(|start| *start > 0) {
            lines.push(Line::new(Tone::Faint, format!("        … line {}", skipped + 1)));
        }
        for change in hunk.iter().flat_map(|operation| diff.iter_changes(operation)) {
            let text = change.value();
            let line = row(change.tag(), &format!("  {}", text.strip_suffix('\n').unwrap_or(text)));
            let is_unended = endings_differ && change.missing_newline();
            lines.push(if is_unended { line.and(Tone::Faint, " (no newline at the end)") } else { line });
        }
    }
    lines
}

fn row(tag: ChangeTag, text: &str) -> Line {
    let (sign, tone) = match tag {
        ChangeTag::Insert => ('+', Tone::Good),
        ChangeTag::Delete => ('-', Tone::Bad),
        ChangeTag::Equal => (' ', Tone::Plain),
    };
    Line::new(tone, format!("{sign}     {text}"))
}
