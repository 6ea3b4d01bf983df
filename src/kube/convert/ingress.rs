//! Ingress v1 nests a backend's Service, and makes each path say how it matches.

use serde_json::{Map, Value, json};

use super::rewrite::{Outcome, default, items_at, lacks, map_at, rename, take};
use crate::model::{Fields, KubeVersion};

const CONTROLLER_DECIDES: &str = "ImplementationSpecific";

pub fn up(manifest: &mut Value, _: KubeVersion) -> Outcome {
    if let Some(spec) = map_at(manifest, "/spec") {
        rename(spec, "backend", "defaultBackend");
    }
    map_at(manifest, "/spec/defaultBackend").map(nest);
    for path in paths(manifest) {
        map_at(path, "/backend").map(nest);
        if let Some(path) = path.as_object_mut() {
            default(path, "pathType", CONTROLLER_DECIDES);
        }
    }
    Ok(())
}

pub fn down(manifest: &mut Value, version: KubeVersion) -> Outcome {
    let has_path_types = version >= KubeVersion::v1(18);
    if !has_path_types {
        lacks(manifest, "/spec/ingressClassName")?;
        lacks(manifest, "/spec/defaultBackend/resource")?;
    }
    map_at(manifest, "/spec/defaultBackend").map(flatten);
    if let Some(spec) = map_at(manifest, "/spec") {
        rename(spec, "defaultBackend", "backend");
    }
    for path in paths(manifest) {
        map_at(path, "/backend").map(flatten);
        if has_path_types {
            continue;
        }
        lacks(path, "/backend/resource")?;
        if !matches!((path.text("/pathType"), path.text("/path")), (CONTROLLER_DECIDES, _) | ("Prefix", "/")) {
            lacks(path, "/pathType")?;
        }
        path.as_object_mut().and_then(|path| path.remove("pathType"));
    }
    Ok(())
}

fn paths(manifest: &mut Value) -> impl Iterator<Item = &mut Value> {
    items_at(manifest, "/spec/rules").flat_map(|rule| items_at(rule, "/http/paths"))
}

fn nest(backend: &mut Map<String, Value>) {
    let Some(name) = take(backend, "serviceName") else { return };
    let port = match take(backend, "servicePort") {
        Some(Value::String(name)) => json!({"name": name}),
        number => json!({"number": number}),
    };
    backend.insert("service".into(), json!({"name": name, "port": port}));
}

fn flatten(backend: &mut Map<String, Value>) {
    let Some(service) = take(backend, "service") else { return };
    let port = service.pointer("/port/number").unwrap_or(service.at("/port/name"));
    backend.insert("serviceName".into(), service.at("/name").clone());
    backend.insert("servicePort".into(), port.clone());
}
