//! A preview as a comment for a pull request.
//!
//! Whatever comes from a manifest or a cluster stands inside a code fence that it cannot close, so none of it becomes
//! a link, a mention or HTML.

use super::whole::{Detail, Review};
use crate::ui::text::{Line, count};

/// GitHub takes a comment of 65,536 characters. This counts bytes, which are never fewer, and leaves a pipeline room
/// for a line of its own.
const MOST_BYTES: usize = 64_000;
/// A section with less room than this would show next to nothing.
const LEAST_BYTES: usize = 600;

pub struct Comment<'a> {
    /// The verdict, in fitout's own words.
    pub headline: &'a str,
    /// The cluster, warnings, findings and errors.
    pub notices: Vec<Line>,
    /// In a fleet, each has the names of its clusters.
    pub reviews: Vec<(Option<String>, &'a Review)>,
    pub detail: Detail,
}

struct Block {
    /// With one, it is folded shut.
    title: Option<String>,
    lines: Vec<String>,
}

impl Block {
    fn new(title: Option<String>, lines: Vec<Line>) -> Self {
        Self { title, lines: lines.into_iter().map(|line| line.render(false)).collect() }
    }

    fn size(&self) -> usize {
        self.render(usize::MAX).len()
    }

    /// With as many lines as fit into `room` bytes.
    fn render(&self, room: usize) -> String {
        let ticks = self.lines.iter().flat_map(|line| line.split(|c| c != '`')).map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(ticks.max(2) + 1);
        let (mut text, end) = match &self.title {
            Some(title) => {
                (format!("<details><summary>{title}</summary>\n\n{fence}diff\n"), format!("{fence}\n\n</details>\n\n"))
            }
            None => (format!("{fence}text\n"), format!("{fence}\n\n")),
        };
        let whole = text.len() + self.lines.iter().map(|line| line.len() + 1).sum::<usize>() + end.len();
        for (index, line) in self.lines.iter().enumerate() {
            let cut = format!("# … {} left out; `fitout plan` prints all\n", count(self.lines.len() - index, "line"));
            if whole > room && text.len() + line.len() + 1 + cut.len() + end.len() > room {
                text += &cut;
                break;
            }
            text += line;
            text.push('\n');
        }
        text + &end
    }
}

pub fn render(comment: Comment) -> String {
    let mut open = vec![Block::new(None, comment.notices)];
    let mut shut = Vec::new();
    for (clusters, review) in comment.reviews {
        let mut highlights = review.highlights(comment.detail);
        if let (Some(title), Some(clusters)) = (highlights.first_mut(), &clusters) {
            *title = Line::plain(format!("# Summary for {clusters}"));
        }
        open.push(Block::new(None, highlights));
        for section in review.sections(comment.detail) {
            let parts = [
                Some(section.counts).filter(|counts| !counts.is_empty()),
                clusters.as_ref().map(|names| format!("on {names}")),
            ];
            let parts: String = parts.into_iter().flatten().map(|part| format!(" · {}", escape(&part))).collect();
            shut.push(Block::new(Some(format!("<b>{}</b>{parts}", escape(&section.title))), section.lines));
        }
    }
    open.retain(|block| !block.lines.is_empty());
    let mut text = format!("### {}\n\n", escape(comment.headline));
    text += &share(&open, MOST_BYTES / 3);
    text += &share(&shut, MOST_BYTES - text.len());
    text.trim_end().to_owned() + "\n"
}

/// Small blocks stay whole, and the large ones share what is left.
fn share(blocks: &[Block], room: usize) -> String {
    let mut room = room.saturating_sub(100);
    let mut sizes: Vec<usize> = Vec::new();
    let mut least = 0;
    for size in blocks.iter().map(Block::size) {
        least += size.min(LEAST_BYTES);
        if least > room {
            break;
        }
        sizes.push(size);
    }
    let shown = sizes.len();
    let mut order: Vec<usize> = (0..shown).collect();
    order.sort_by_key(|index| sizes[*index]);
    let mut texts = vec![String::new(); shown];
    for (done, index) in order.into_iter().enumerate() {
        let text = blocks[index].render(room / (shown - done));
        if text.len() <= room {
            room -= text.len();
            texts[index] = text;
        }
    }
    let left_out = blocks.len() - texts.iter().filter(|text| !text.is_empty()).count();
    if left_out > 0 {
        texts.push(format!("{} left out; `fitout plan` prints all.\n\n", count(left_out, "section")));
    }
    texts.concat()
}

fn escape(text: &str) -> String {
    let text = crate::ui::text::elide(text, 200);
    let spell = |c: char| if "<>&@#`*_[]\\".contains(c) { format!("&#{};", u32::from(c)) } else { c.to_string() };
    text.chars().map(spell).collect()
}
