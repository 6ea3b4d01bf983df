//! What becomes of monitoring's claims when their capacity is raised. It is the same on every platform.

use serde_json::json;

use super::configure;
use crate::support::{self, Project};

const CLAIMS: &str = "/api/v1/namespaces/openshift-monitoring/persistentvolumeclaims";

#[test]
fn claims_grow_where_their_class_allows_and_never_shrink() {
    let cluster = support::openshift4();
    let project = Project::on(cluster);
    let available = json!({"conditions": [{"type": "Available", "status": "True"}]});
    cluster.patch_status("/apis/config.openshift.io/v1/clusteroperators/monitoring", available);
    let names = ["db-prometheus-k8s-0", "db-prometheus-k8s-1", "unrelated"];
    for (class, allows) in [("elastic", true), ("rigid", false)] {
        let class =
            json!({"metadata": {"name": class}, "provisioner": "example.com/disk", "allowVolumeExpansion": allows});
        cluster.create("/apis/storage.k8s.io/v1/storageclasses", class);
    }
    for (name, class) in names.into_iter().zip(["elastic", "rigid", "elastic"]) {
        let spec = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": class, "resources": {"requests": {"storage": "900Gi"}}});
        cluster.create(CLAIMS, json!({"metadata": {"name": name}, "spec": spec}));
        cluster.wait_for(&format!("{CLAIMS}/{name}"), |claim| claim["status"]["phase"] == "Bound");
    }
    let sizes = || {
        names.map(|name| cluster.get(&format!("{CLAIMS}/{name}"))["spec"]["resources"]["requests"]["storage"].clone())
    };
    let install = |capacity: &str| {
        configure(
            &project,
            "monitoring",
            &format!("{{prometheus_storage_enabled: true, prometheus_storage_capacity: {capacity}}}"),
        );
        project.run("install --timeout 20s").succeeds()
    };
    install("1024Gi").says("Still smaller than the storage capacity: db-prometheus-k8s-1.");
    assert_eq!(sizes(), ["1Ti", "900Gi", "900Gi"]);
    project.run("plan --check").succeeds();
    install("900G").never_says("Still smaller");
    assert_eq!(sizes(), ["1Ti", "900Gi", "900Gi"]);
}
