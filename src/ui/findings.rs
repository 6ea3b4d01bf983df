//! Preflight's findings as one report.

use indexmap::IndexMap;

use super::text::{Line, Tone, capped, count, hanging, help, paragraphs};
use crate::model::{Finding, Severity};

/// How many objects are named for one warning. A refusal names them all: each must be put right.
const MOST_OBJECTS: usize = 5;

pub fn report(findings: &[Finding]) -> Vec<Line> {
    paragraphs([Severity::Refused, Severity::Warning, Severity::Unverified].map(|severity| section(findings, severity)))
}

fn section(findings: &[Finding], severity: Severity) -> Vec<Line> {
    let findings: Vec<_> = findings.iter().filter(|finding| finding.severity == severity).collect();
    let number = findings.len();
    let (tone, title, most) = match severity {
        _ if findings.is_empty() => return Vec::new(),
        Severity::Refused => (Tone::Bad, format!("Preflight found {}:", count(number, "problem")), number),
        Severity::Warning => (Tone::Caution, format!("Preflight has {}:", count(number, "warning")), MOST_OBJECTS),
        Severity::Unverified => {
            (Tone::Caution, format!("Preflight left {} unverified:", count(number, "check")), MOST_OBJECTS)
        }
    };
    // One remedy often serves many findings, and one message many objects: each is said once.
    let mut remedies = IndexMap::<Option<&str>, IndexMap<&str, Vec<Vec<Line>>>>::new();
    for finding in findings {
        let subjects = remedies.entry(finding.help.as_deref()).or_default().entry(&finding.message).or_default();
        subjects.extend(subject(finding).map(|line| vec![line]));
    }
    let blocks = remedies.into_iter().map(|(remedy, messages)| {
        let mut lines = Vec::new();
        for (message, subjects) in messages {
            let indent = if subjects.is_empty() { "  " } else { "    " };
            lines.extend(capped(subjects, most, "  "));
            lines.extend(hanging(Line::plain(indent), message));
        }
        lines.extend(remedy.into_iter().flat_map(|remedy| help("    ", remedy)));
        lines
    });
    [vec![Line::new(tone, title)], paragraphs(blocks)].concat()
}

fn subject(finding: &Finding) -> Option<Line> {
    let parts: Vec<_> = [&finding.component, &finding.object].into_iter().flatten().map(String::as_str).collect();
    (!parts.is_empty()).then(|| Line::new(Tone::Strong, format!("  {}", parts.join(": "))).prose(6))
}
