//! Finds any of many patterns in one pass over a text.
//!
//! An automaton over megabytes of certificates takes seconds to build, so it holds only an anchor from the
//! middle of each pattern, where certificates differ. At an anchor, the text around it is looked up among the
//! whole patterns. Building is linear in the patterns, and a search in the text.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

/// Shorter text, such as `dns` or `admin`, is part of too many public words to be hidden within them.
pub const DISTINCTIVE: usize = 8;

const ANCHOR_BYTES: usize = 24;

pub struct Patterns {
    whole: HashSet<Vec<u8>>,
    /// None if there are more than an automaton can hold.
    anchors: Option<AhoCorasick>,
    /// For each anchor, the lengths of the patterns that have it.
    lengths: Vec<BTreeSet<usize>>,
}

fn anchor_offset(length: usize) -> usize {
    length.saturating_sub(ANCHOR_BYTES) / 2
}

impl Patterns {
    pub fn new(patterns: impl IntoIterator<Item = String>) -> Self {
        let whole: HashSet<Vec<u8>> =
            patterns.into_iter().filter(|pattern| !pattern.is_empty()).map(String::into_bytes).collect();
        let mut by_anchor: BTreeMap<&[u8], BTreeSet<usize>> = BTreeMap::new();
        for pattern in &whole {
            let anchor = &pattern[anchor_offset(pattern.len())..][..pattern.len().min(ANCHOR_BYTES)];
            by_anchor.entry(anchor).or_default().insert(pattern.len());
        }
        let anchors = AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(by_anchor.keys()).ok();
        let lengths = by_anchor.into_values().collect();
        Self { whole, anchors, lengths }
    }

    /// Where the patterns are, in no order. A pattern that is not distinctive counts only as a word of its own.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut found: Vec<Range<usize>> = Vec::new();
        let Some(anchors) = &self.anchors else {
            // Better to hide everything than nothing.
            found.push(0..text.len());
            return found;
        };
        for anchor in anchors.find_overlapping_iter(text) {
            for &length in &self.lengths[anchor.pattern().as_usize()] {
                let Some(start) = anchor.start().checked_sub(anchor_offset(length)) else { continue };
                let span = start..start + length;
                let is_pattern = text.get(span.clone()).is_some_and(|part| self.whole.contains(part.as_bytes()));
                if is_pattern && (length >= DISTINCTIVE || stands_alone(text, &span)) {
                    found.push(span);
                }
            }
        }
        found
    }
}

pub fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '-' || character == '_'
}

fn stands_alone(text: &str, span: &Range<usize>) -> bool {
    let (before, part, after) = (&text[..span.start], &text[span.clone()], &text[span.end..]);
    // The letters that end `\n`, `%3A` or `\u0026` belong to no word.
    let follows_escape = matches!(before.as_bytes(), [.., b'\\', _] | [.., b'%', _, _] | [.., b'\\', b'u', _, _, _, _]);
    let continues_word = before.ends_with(is_in_word) && part.starts_with(is_in_word) && !follows_escape;
    let is_continued = part.ends_with(is_in_word) && after.starts_with(is_in_word);
    !continues_word && !is_continued
}

#[cfg(test)]
mod tests {
    use super::*;

    fn certificate(number: usize) -> String {
        format!("-----BEGIN-----\n{0}{1}{0}\n-----END-----", "MIIC".repeat(40), crate::model::digest(&number))
    }

    /// Each candidate costs one look-up, so this count is the cost of a search.
    #[test]
    fn a_text_is_compared_only_with_the_patterns_that_it_may_hold() {
        let patterns = Patterns::new((0..2000).map(certificate));
        let text = format!("{} and {}", certificate(7), certificate(2000));
        assert_eq!(patterns.anchors.as_ref().unwrap().find_overlapping_iter(&text).count(), 1);
        assert_eq!(patterns.find(&text).pop(), Some(0..certificate(7).len()));
    }

    #[test]
    fn patterns_that_share_their_middle_are_told_apart() {
        let around = |edge: &str| format!("{edge}{}{edge}", "é".repeat(30));
        let patterns = Patterns::new([around("a"), around("bb")]);
        for (edge, expected) in [("a", 1), ("bb", 1), ("c", 0)] {
            assert_eq!(patterns.find(&format!("é{}é", around(edge))).len(), expected, "{edge}");
        }
    }
}
