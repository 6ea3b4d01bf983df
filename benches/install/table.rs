//! Medians, and Markdown.

use std::fmt;

pub struct Table {
    title: String,
    heading: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(title: &str, heading: &[&str]) -> Self {
        Self { title: title.into(), heading: heading.iter().map(ToString::to_string).collect(), rows: Vec::new() }
    }

    /// Also shows the row at once, since a whole table can take many minutes.
    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        let cells: Vec<_> = cells.into_iter().collect();
        eprintln!("  {}", cells.join(" | "));
        self.rows.push(cells);
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n\n| {} |\n|{}", self.title, self.heading.join(" | "), "---|".repeat(self.heading.len()))?;
        self.rows.iter().try_for_each(|row| writeln!(f, "| {} |", row.join(" | ")))
    }
}

/// Runs a trial several times, and returns the median of each of its figures.
pub fn medians(repetitions: u8, mut trial: impl FnMut() -> Vec<f64>) -> Vec<f64> {
    let trials: Vec<_> = (0..repetitions).map(|_| trial()).collect();
    let median = |figure: usize| {
        let mut values: Vec<f64> = trials.iter().map(|trial| trial[figure]).collect();
        values.sort_by(f64::total_cmp);
        f64::midpoint(values[(values.len() - 1) / 2], values[values.len() / 2])
    };
    (0..trials[0].len()).map(median).collect()
}

/// Such as `3.10 (1.24×)`.
pub fn against(seconds: f64, base: Option<f64>) -> String {
    match base {
        Some(base) => format!("{seconds:.2} ({:.2}×)", seconds / base),
        None => format!("{seconds:.2}"),
    }
}
