//! What is kept of a program's output, however much it prints.

use crate::client::Stream;
use crate::secret::mask::Mask;

/// A longer stdout is not kept, since it is stored in the record.
const MOST_STDOUT: usize = 256 << 10;
/// Far more than is shown, so that a secret of many lines is still whole when it is masked.
const MOST_TAIL: usize = 128 << 10;
const SHOWN_LINES: usize = 20;
const SHOWN_WIDTH: usize = 300;

#[derive(Default)]
pub struct Printed {
    stdout: Tail<MOST_STDOUT>,
    stderr: Tail<MOST_TAIL>,
}

/// The last `N` bytes or more.
#[derive(Default)]
struct Tail<const N: usize> {
    bytes: Vec<u8>,
    is_cut: bool,
}

impl<const N: usize> Tail<N> {
    fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        if self.bytes.len() > 2 * N {
            self.bytes.drain(..self.bytes.len() - N);
            self.is_cut = true;
        }
    }

    fn masked(&self, mask: &Mask) -> String {
        let text = String::from_utf8_lossy(&self.bytes);
        // No mask knows a part of a secret, and the line that was cut may begin with one.
        mask.text(if self.is_cut { text.split_once('\n').map_or("", |(_, rest)| rest) } else { &text })
    }
}

impl Printed {
    pub fn push(&mut self, stream: Stream, bytes: &[u8]) {
        match stream {
            Stream::Stdout => self.stdout.push(bytes),
            Stream::Stderr => self.stderr.push(bytes),
        }
    }

    /// Without its last line break, as a shell's `$(…)` gives it.
    pub fn into_stdout(self) -> Option<String> {
        let Tail { bytes, is_cut } = self.stdout;
        let text = String::from_utf8_lossy(&bytes);
        (!is_cut && bytes.len() <= MOST_STDOUT).then(|| text.trim_end_matches(['\r', '\n']).to_owned())
    }

    /// The end of stdout and then that of stderr, each line after a line break.
    pub fn last_lines(&self, mask: &Mask, is_stdout_secret: bool) -> String {
        let stdout = if is_stdout_secret { String::new() } else { self.stdout.masked(mask) };
        let mut shown = String::new();
        for text in [stdout, self.stderr.masked(mask)] {
            let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
            for line in &lines[lines.len().saturating_sub(SHOWN_LINES)..] {
                shown += &format!("\n| {line:.SHOWN_WIDTH$}");
            }
        }
        shown
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_cut_and_its_end_is_masked() {
        let mut printed = Printed::default();
        for number in 0..100_000 {
            printed.push(Stream::Stdout, format!("line {number}\n").as_bytes());
        }
        printed.push(Stream::Stderr, b"bad password hunter-22\n");
        let mask = Mask::declared(&["hunter-22".to_owned()]);
        let shown = printed.last_lines(&mask, false);
        assert!(shown.starts_with("\n| line 99980\n") && shown.ends_with("99999\n| bad password (secret)"), "{shown}");
        assert_eq!(printed.last_lines(&mask, true), "\n| bad password (secret)");
        assert_eq!(printed.into_stdout(), None);
    }
}
