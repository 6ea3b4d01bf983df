//! Each of monitoring's alerts, under promtool, on the series in `alerts.yaml`.

use std::collections::BTreeMap;

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{render, try_render};
use crate::support::Project;

/// Series by name, in promtool's notation, with a sample each minute for an hour.
type Series = BTreeMap<String, String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    fires: Series,
    /// Those of `fires` that are otherwise when all is well. None for the alert that always fires.
    quiet: Option<Series>,
}

fn rules(vars: &str, name: &str) -> Vec<Value> {
    let objects = render("monitoring", vars, "kubernetes");
    let groups = objects.get("PrometheusRule", name)["spec"]["groups"].as_array().unwrap();
    groups.iter().flat_map(|group| group["rules"].as_array().unwrap().clone()).collect()
}

fn expectation(series: &Series, selector: &str, count: u8) -> Value {
    let input: Value = series.iter().map(|(series, values)| json!({"series": series, "values": values})).collect();
    let expr = format!("count(ALERTS{{{selector}}}) or vector(0)");
    let test = json!({"expr": expr, "eval_time": "1h", "exp_samples": [{"labels": "{}", "value": count}]});
    json!({"interval": "1m", "input_series": input, "promql_expr_test": [test]})
}

#[test]
fn each_alert_fires_on_its_trouble_and_not_short_of_it() {
    let mut cases: BTreeMap<String, Case> = serde_saphyr::from_str(include_str!("alerts.yaml")).unwrap();
    let (project, label) = (Project::new(), Regex::new(r"\$labels\.(\w+)").unwrap());
    let mut files = Vec::new();
    for rule in rules("{}", "platform") {
        let name = rule["alert"].as_str().unwrap();
        let case = cases.remove(name).unwrap_or_else(|| panic!("alerts.yaml has no case for {name}"));
        assert!(rule["annotations"]["action"].as_str().unwrap().ends_with('.'), "{name} must say what to do");

        // Every label that the summary prints must be there.
        let summary = rule["annotations"]["summary"].as_str().unwrap();
        let printed: String = label.captures_iter(summary).map(|found| format!(r#", {}!="""#, &found[1])).collect();
        let mut tests =
            vec![expectation(&case.fires, &format!(r#"alertname="{name}", alertstate="firing"{printed}"#), 1)];
        if let Some(quiet) = case.quiet {
            let series = case.fires.into_iter().chain(quiet).collect();
            tests.push(expectation(&series, &format!(r#"alertname="{name}""#), 0));
        }
        project.write(&format!("{name}.rules"), json!({"groups": [{"name": name, "rules": [rule]}]}).to_string());
        let file = json!({"rule_files": [format!("{name}.rules")], "evaluation_interval": "5m", "tests": tests});
        files.push(format!("{name}.yaml"));
        project.write(&format!("{name}.yaml"), file.to_string());
    }
    assert_eq!(cases.keys().next(), None, "a case has no alert");
    let arguments: Vec<&str> = ["test", "rules"].into_iter().chain(files.iter().map(String::as_str)).collect();
    project.run_tool("promtool", &arguments).succeeds();
}

#[test]
fn alerts_can_be_switched_off_and_added() {
    let vars = "{disabled_alerts: [VolumeFillingUp, VolumeInodesLow, VolumeFailed],
        extra_rules: [{alert: Mine, expr: up == 0, annotations: {summary: '{{ $labels.job }}'}}]}";
    let left = rules(vars, "platform");
    assert_eq!(left.len(), rules("{}", "platform").len() - 3);
    assert!(left.iter().all(|rule| !rule["alert"].as_str().unwrap().starts_with("Volume")));
    assert_eq!(rules(vars, "extra")[0]["annotations"]["summary"], "{{ $labels.job }}");
    let wrong = "{disabled_alerts: [Watchdgo], extra_rules: [{record: a, expr: up}, {alert: B}]}";
    try_render("monitoring", wrong, "kubernetes").exits(2).says("names Watchdgo").says("see number 2");
}
