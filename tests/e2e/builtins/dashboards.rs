//! Grafana's dashboards, and the ways in from outside. Grafana itself is not run.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{render, try_render};
use crate::support::Project;

#[test]
fn panels_do_not_overlap_and_their_queries_parse() {
    let objects = render("monitoring", "{grafana_dashboards: {mine: {panels: []}}}", "kubernetes");
    let files = objects.get("ConfigMap", "grafana-main-dashboards")["data"].as_object().unwrap();
    let names: BTreeSet<&str> = files.keys().map(|name| name.trim_end_matches(".json")).collect();
    assert_eq!(names, ["alerts", "cluster", "mine", "namespaces", "nodes", "workloads"].into());
    let mut rules = Vec::new();
    for (name, text) in files {
        let dashboard: Value = serde_json::from_str(text.as_str().unwrap()).unwrap();
        let mut cells = BTreeSet::new();
        for panel in dashboard["panels"].as_array().unwrap() {
            let [x, y, width, height] = ["x", "y", "w", "h"].map(|side| panel["gridPos"][side].as_u64().unwrap());
            for cell in (x..x + width).flat_map(|x| (y..y + height).map(move |y| (x, y))) {
                assert!(cell.0 < 24 && cells.insert(cell), "{name}: {}", panel["title"]);
            }
            for target in panel["targets"].as_array().unwrap() {
                let mut query = target["expr"].as_str().unwrap().to_owned();
                for variable in dashboard["templating"]["list"].as_array().unwrap() {
                    query = query.replace(&format!("${}", variable["name"].as_str().unwrap()), ".+");
                }
                assert!(!query.contains('$'), "{name} lacks a variable of {query}");
                rules.push(json!({"record": format!("query{}", rules.len()), "expr": query}));
            }
        }
    }
    let project = Project::new();
    project.write("rules.json", json!({"groups": [{"name": "all", "rules": rules}]}).to_string());
    project.run_tool("promtool", &["check", "rules", "rules.json"]).succeeds();
}

#[test]
fn every_ingress_leads_to_a_login() {
    let objects = render("monitoring", "{ingress_domain: example.com, admin_password: correct-horse}", "kubernetes");
    let route = |ingress: &Value| {
        let rule = &ingress["spec"]["rules"][0];
        assert_eq!(ingress["spec"]["tls"][0]["hosts"][0], rule["host"]);
        json!([rule["host"], rule["http"]["paths"][0]["backend"]["service"]["name"]]).to_string()
    };
    let expected = [
        r#"["alertmanager.example.com","monitoring-login"]"#,
        r#"["grafana.example.com","grafana-main"]"#,
        r#"["prometheus.example.com","monitoring-login"]"#,
    ];
    assert_eq!(objects.all("Ingress").map(route).collect::<BTreeSet<_>>(), expected.map(String::from).into());
    let cut_short = "{ingress_domain: example.com, admin_password: 'correct:horse'}";
    try_render("monitoring", cut_short, "kubernetes").exits(2).says("neither a colon").never_says("correct:horse");
}
