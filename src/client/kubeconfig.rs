//! A kubeconfig for another program, which names this run's cluster and nothing else.

use serde_json::{Value, json};

use super::connect::{choose_context, read_kubeconfigs};
use super::origin::{self, Found, Origin};
use crate::model::{Access, Fields, InputError};

/// As JSON, which is YAML too. It holds whatever credentials the user's own file holds for this context.
pub fn kubeconfig(access: &Access) -> Result<String, InputError> {
    let origin = origin::choose(access, std::env::home_dir().as_deref(), |name| std::env::var_os(name), Found::at)?;
    let (name, mut context, cluster, mut user) = match origin {
        Origin::Kubeconfigs(paths) => {
            // The files that it names are relative to it, and the program runs in another folder.
            let paths: Vec<_> = paths.into_iter().map(|path| std::path::absolute(&path).unwrap_or(path)).collect();
            let merged = read_kubeconfigs(&paths)?;
            let name = choose_context(&merged, access)?;
            let merged = serde_json::to_value(merged).map_err(|error| InputError::new(error.to_string()))?;
            let entry = |list: &str, name: &str, field: &str| {
                let found = merged.items(list).iter().find(|entry| entry["name"] == name);
                found.map_or(Value::Null, |entry| entry[field].clone())
            };
            let context = entry("/contexts", &name, "context");
            let cluster = entry("/clusters", context.text("/cluster"), "cluster");
            let user = entry("/users", context.text("/user"), "user");
            (name, context, cluster, user)
        }
        Origin::Pod { server, account } => {
            let server = server.to_string();
            let cluster =
                json!({"server": server.trim_end_matches('/'), "certificate-authority": account.join("ca.crt")});
            ("in-cluster".to_owned(), json!({}), cluster, json!({"tokenFile": account.join("token")}))
        }
    };
    json_patch::merge(&mut context, &json!({"cluster": name, "user": name}));
    json_patch::merge(&mut user, &access.impersonate.as_ref().map_or(json!({}), |other| json!({"as": other})));
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "contexts": [{"name": name, "context": context}],
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
    });
    Ok(format!("{config:#}\n"))
}
