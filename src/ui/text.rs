//! Text that is safe to print, and the small phrases that every view shares.

use std::sync::LazyLock;

use console::{Style, measure_text_width};
use regex::Regex;

use crate::model::is_unprintable;

/// What a piece of text means; the screen decides whether that shows as colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    Caution,
    Bad,
    Busy,
}

impl Tone {
    fn style(self) -> Style {
        let style = Style::new();
        match self {
            Self::Plain => style,
            Self::Strong => style.bold(),
            Self::Faint => style.dim(),
            Self::Good => style.green(),
            Self::Caution => style.yellow(),
            Self::Bad => style.red(),
            Self::Busy => style.cyan(),
        }
    }
}

/// One line of output. Text is escaped as it goes in, so no view can forget to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    spans: Vec<(Tone, String)>,
    /// The indent of its continuations, if it may be broken. A diff, a table or a manifest may not.
    hang: Option<usize>,
}

impl Line {
    pub fn new(tone: Tone, text: impl AsRef<str>) -> Self {
        Self::default().and(tone, text)
    }

    pub fn plain(text: impl AsRef<str>) -> Self {
        Self::new(Tone::Plain, text)
    }

    pub fn and(mut self, tone: Tone, text: impl AsRef<str>) -> Self {
        let text = escape(text.as_ref(), &[]);
        match self.spans.last_mut() {
            _ if text.is_empty() => {}
            Some((last, earlier)) if *last == tone => earlier.push_str(&text),
            _ => self.spans.push((tone, text)),
        }
        self
    }

    pub fn after(self, label: &Self) -> Self {
        Self { spans: [label.spans.clone(), self.spans].concat(), hang: self.hang.map(|hang| hang + label.width()) }
    }

    /// Lets a terminal too narrow for the line show it as several, the later ones indented by `hang`.
    pub fn prose(self, hang: usize) -> Self {
        Self { hang: Some(hang), ..self }
    }

    /// Breaks prose between words. A word that is too long stays whole, so that it can be copied.
    pub fn wrap(self, width: usize) -> Vec<Self> {
        let Some(hang) = self.hang else { return vec![self] };
        if self.width() <= width {
            return vec![self];
        }
        let (mut lines, mut line, mut used) = (Vec::new(), Self::default(), 0);
        for (tone, text) in &self.spans {
            for mut word in words(text) {
                let may_break = used > hang && word.starts_with(' ') && !word.trim_start().is_empty();
                if may_break && used + measure_text_width(word) > width {
                    lines.push(std::mem::replace(&mut line, Self::plain(" ".repeat(hang))));
                    (word, used) = (word.trim_start(), hang);
                }
                used += measure_text_width(word);
                line = line.and(*tone, word);
            }
        }
        lines.push(line);
        lines
    }

    pub fn width(&self) -> usize {
        self.spans.iter().map(|(_, text)| measure_text_width(text)).sum()
    }

    /// Cuts off the end of a line that is wider than `width`.
    pub fn clip(self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        let mut room = width.saturating_sub(1);
        let mut spans = Vec::new();
        for (tone, text) in self.spans {
            let needed = measure_text_width(&text);
            if needed > room {
                spans.push((tone, fitting(text.chars(), room).chain(['…']).collect()));
                break;
            }
            room -= needed;
            spans.push((tone, text));
        }
        Self { spans, hang: None }
    }

    pub fn render(&self, colour: bool) -> String {
        self.spans.iter().map(|(tone, text)| tone.style().force_styling(colour).apply_to(text).to_string()).collect()
    }
}

/// Each with the spaces before it. What is in backticks is one word, as it may be a command to copy.
fn words(text: &str) -> impl Iterator<Item = &str> {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(" *(?:`[^`]*`|[^ ])+| +").expect("the pattern is a valid constant"));
    WORD.find_iter(text).map(|word| word.as_str())
}

/// Spells out control characters, except those in `keep`. The spelling is JSON's, so escaped JSON means the same.
pub fn escape(text: &str, keep: &[char]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            _ if !is_unprintable(character) || keep.contains(&character) => escaped.push(character),
            '\n' => escaped.push_str("\\n"),
            '\r' => escaped.push_str("\\r"),
            '\t' => escaped.push_str("\\t"),
            _ => escaped.push_str(&format!("\\u{:04x}", u32::from(character))),
        }
    }
    escaped
}

/// A command's result, escaped and with its last line ended.
pub fn document(text: &str) -> String {
    let mut document = escape(text, &['\n', '\t']);
    if !document.is_empty() && !document.ends_with('\n') {
        document.push('\n');
    }
    document
}

/// `label`, then a text whose later lines hang below its first.
pub fn hanging(label: Line, text: &str) -> Vec<Line> {
    let indent = " ".repeat(label.width());
    let mut lines = text.lines();
    let first = label.and(Tone::Plain, lines.next().unwrap_or_default());
    let rest = lines.map(|line| if line.is_empty() { Line::default() } else { Line::plain(format!("{indent}{line}")) });
    [first].into_iter().chain(rest).map(|line| line.prose(indent.len())).collect()
}

/// What to do about something. Later lines start in column one, so that a manifest among them can be pasted.
pub fn help(indent: &str, text: &str) -> Vec<Line> {
    let mut lines = text.lines();
    let first = hanging(Line::plain(indent).and(Tone::Busy, "help: "), lines.next().unwrap_or_default());
    first.into_iter().chain(lines.map(Line::plain)).collect()
}

/// Joins the blocks that are not empty, with a blank line between them.
pub fn paragraphs(blocks: impl IntoIterator<Item = Vec<Line>>) -> Vec<Line> {
    blocks.into_iter().filter(|block| !block.is_empty()).collect::<Vec<_>>().join(&Line::default())
}

/// Fits a text into `width` columns by dropping its middle: names and reasons say most at their ends.
pub fn elide(text: &str, width: usize) -> String {
    let text = escape(text, &[]);
    if measure_text_width(&text) <= width {
        return text;
    }
    let room = width.saturating_sub(1);
    let tail: Vec<char> = fitting(text.chars().rev(), room - room / 2).collect();
    fitting(text.chars(), room / 2).chain(['…']).chain(tail.into_iter().rev()).collect()
}

fn fitting(characters: impl Iterator<Item = char>, width: usize) -> impl Iterator<Item = char> {
    let mut used = 0;
    characters.take_while(move |character| {
        used += measure_text_width(character.encode_utf8(&mut [0; 4]));
        used <= width
    })
}

/// The columns that a text takes once it is escaped.
pub fn columns(text: &str) -> usize {
    measure_text_width(&escape(text, &[]))
}

pub fn pad(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(columns(text))))
}

pub fn duration(milliseconds: u64) -> String {
    let seconds = milliseconds / 1000;
    match seconds {
        0..60 => format!("{seconds}.{}s", milliseconds % 1000 / 100),
        60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        _ => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// Such as `1 step` or `2 steps`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Such as `3 created, 1 failed`; zeroes are left out.
pub fn tally<'a>(counts: impl IntoIterator<Item = (usize, &'a str)>) -> String {
    let said = counts.into_iter().filter(|(number, _)| *number > 0).map(|(number, word)| format!("{number} {word}"));
    said.collect::<Vec<_>>().join(", ")
}

/// Such as `a, b and 3 more`.
pub fn listed(items: impl ExactSizeIterator<Item = impl ToString>, most: usize) -> String {
    let hidden = items.len().saturating_sub(most);
    let shown = if hidden > 1 { most } else { items.len() };
    let text = items.take(shown).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    if hidden > 1 { format!("{text} and {hidden} more") } else { text }
}

/// The first `most` items, then how many were left out.
pub fn capped(mut items: Vec<Vec<Line>>, most: usize, indent: &str) -> Vec<Line> {
    // "And 1 more" would take the room of what it hides.
    if items.len() > most + 1 {
        let hidden = items.split_off(most).len();
        items.push(vec![Line::new(Tone::Faint, format!("{indent}… and {hidden} more"))]);
    }
    items.concat()
}
