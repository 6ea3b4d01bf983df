//! Tells the user of the fields that a plan leaves as they are, although the manifest says otherwise.

use serde_json::Value;

use crate::model::{Finding, Key, Segment, Severity};
use crate::policy::data::some_of;
use crate::policy::sharing::{Field, Sharing, Verdict, Why};

/// Most fields that are left to others need no word: that is what the manifest meant. These two are surprises.
pub fn findings(component: &str, key: &Key, manifest: &Value, sharing: &Sharing) -> Vec<Finding> {
    let warning = |message: String, help: String| Finding {
        severity: Severity::Warning,
        component: Some(component.to_owned()),
        object: Some(key.to_string()),
        message,
        help: Some(help),
    };
    let left_as = |why: Why| sharing.fields.iter().filter(move |field| field.verdict == Verdict::Left(why));
    let mut findings = Vec::new();
    for field in left_as(Why::Grown) {
        let [live, wanted] = [&field.live, &field.wanted].map(|size| size.to_string().replace('"', ""));
        findings.push(warning(
            format!("it has grown to {live} and cannot shrink to {wanted}, so its size is left"),
            format!("give it {live} in its manifest"),
        ));
    }
    let contested: Vec<&Field> = left_as(Why::Contested).collect();
    if !contested.is_empty() {
        findings.push(warning(contest(&contested), settlement(key, manifest, &contested)));
    }
    findings
}

fn managers<'a>(contested: &[&'a Field]) -> Option<Vec<&'a str>> {
    let mut managers: Vec<&str> = contested.iter().map(|field| field.writer.as_ref()?.name()).collect::<Option<_>>()?;
    managers.sort_unstable();
    managers.dedup();
    Some(managers)
}

fn contest(contested: &[&Field]) -> String {
    let names: Vec<String> = contested.iter().map(|field| field.name()).collect();
    let who = managers(contested).map_or("someone".to_owned(), |managers| managers.join(" and "));
    format!("{} is contested, and is left: fitout put it back, and {who} changed it again", some_of(&names))
}

/// The override that makes it theirs for good.
fn settlement(key: &Key, manifest: &Value, contested: &[&Field]) -> String {
    let setting = match managers(contested) {
        Some(managers) => format!("ignore_managers: {}", Value::from(managers)),
        None => format!("ignore: {}", contested.iter().map(|field| pointer(manifest, &field.path)).collect::<Value>()),
    };
    format!(
        "to have it as declared, stop that writer and set the field back by hand. To leave it for good, add to the component\n  \
         overrides: [{{match: {{kind: {}, name: {}}}, {setting}}}]",
        key.kind,
        Value::from(key.name.as_str())
    )
}

/// The JSON pointer to a field of the manifest, or to the list that lacks an item on the way to it.
fn pointer(mut within: &Value, path: &[Segment]) -> String {
    let mut pointer = String::new();
    for segment in path {
        match segment {
            Segment::Field(name) => {
                pointer += &format!("/{}", name.replace('~', "~0").replace('/', "~1"));
                within = &within[name];
            }
            Segment::Item { key, value } => {
                let by_key = || within.as_array()?.iter().position(|item| item[key] == *value);
                let Some(index) = segment.index().or_else(by_key) else { break };
                pointer += &format!("/{index}");
                within = &within[index];
            }
        }
    }
    pointer
}
