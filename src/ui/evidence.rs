//! A diagnosis's evidence as lines, and failures as findings: one for each cause, however many steps it failed.

use indexmap::IndexMap;

use super::run::Step;
use super::text::{Line, Tone, count, hanging};
use crate::model::Diagnosis;

/// What a reason leaves out: the warnings, the log, and what could not be read.
pub fn lines(diagnosis: &Diagnosis, indent: &str) -> Vec<Line> {
    let labelled = |label: &str, text: &str| hanging(Line::plain(indent).and(Tone::Faint, label), text);
    let mut lines = Vec::new();
    for event in &diagnosis.events {
        let times = if event.count > 1 { format!(" ({} times)", event.count) } else { String::new() };
        lines.extend(labelled("event: ", &format!("{}: {}: {}{times}", event.object, event.reason, event.message)));
    }
    if let Some(log) = &diagnosis.log {
        let mut title = format!("container {}", diagnosis.container.as_deref().unwrap_or_default());
        if let Some(restarts @ 1..) = diagnosis.restarts {
            title += &format!(", {}", count(restarts as usize, "restart"));
        }
        if log.previous {
            title += ", previous run";
        }
        lines.extend(labelled("log: ", &title));
        lines.extend(
            log.lines.iter().map(|line| Line::new(Tone::Faint, format!("{indent}  | ")).and(Tone::Plain, line)),
        );
    }
    lines.extend(diagnosis.withheld.iter().flat_map(|gap| labelled("not shown: ", gap)));
    lines
}

/// The failures that have one cause.
pub struct Finding<'a> {
    pub steps: Vec<&'a Step>,
}

impl<'a> Finding<'a> {
    /// The one nearest to the cause, whose reason stands for them all.
    pub fn nearest(&self) -> &'a Step {
        let distance = |step: &&&Step| step.diagnosis.as_ref().map_or(0, |diagnosis| diagnosis.chain.len());
        self.steps.iter().min_by_key(distance).expect("a finding is made with its first step")
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Sameness<'a> {
    Diagnosis(&'a str),
    /// The server's refusal, without the object's own name, and the remedy.
    Words(String, Option<&'a str>),
}

pub fn findings<'a>(failures: impl IntoIterator<Item = &'a Step>) -> Vec<Finding<'a>> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for step in failures {
        let sameness = match &step.diagnosis {
            Some(diagnosis) => Sameness::Diagnosis(&diagnosis.id),
            None => {
                let name = format!("\"{}\"", step.info.object.rsplit('/').next().unwrap_or_default());
                Sameness::Words(step.reason.as_deref().unwrap_or_default().replacen(&name, "", 1), step.help.as_deref())
            }
        };
        groups.entry(sameness).or_default().push(step);
    }
    groups.into_values().map(|steps| Finding { steps }).collect()
}
