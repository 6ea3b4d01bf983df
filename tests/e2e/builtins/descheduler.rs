use serde_json::{Value, json};

use super::{Objects, configure, document, may, render, try_render, try_render_ansible};
use crate::support::{self, Project, eventually};

const ALL_TEN: &str = "{strategies: {
    remove_duplicates: {excludeOwnerKinds: [Job], namespaces: {exclude: [kube-system]}},
    low_node_utilization: {evictableNamespaces: {exclude: [db]}},
    high_node_utilization: true,
    remove_pods_violating_topology_spread_constraint: {constraints: [DoNotSchedule, ScheduleAnyway]},
    remove_pods_violating_inter_pod_anti_affinity: {},
    remove_pods_violating_node_affinity: yes,
    remove_pods_violating_node_taints: {excludedTaints: ['a: \"b\"']},
    remove_pods_having_too_many_restarts: {podRestartThreshold: 5},
    pod_life_time: {states: [Pending]},
    remove_failed_pods: {reasons: [NodeAffinity]}},
  thresholds: {cpu_threshold: 10}, target_nodes: 'zone in (a,b)', eviction_limits: {per_node: 3}}";

fn policy(objects: &Objects) -> Value {
    document(objects.get("ConfigMap", "descheduler-policy-configmap"), "policy.yaml")
}

fn pod(objects: &Objects) -> &Value {
    &objects.get("CronJob", "descheduler-cronjob")["spec"]["jobTemplate"]["spec"]["template"]["spec"]
}

#[test]
fn all_ten_strategies_reach_a_current_policy() {
    let policy = policy(&render("descheduler", ALL_TEN, "kubernetes --kube-version 1.34"));
    assert_eq!(policy["nodeSelector"], "zone in (a,b)");
    assert_eq!(policy["maxNoOfPodsToEvictPerNode"], 3);
    let profile = &policy["profiles"][0];
    let configured = profile["pluginConfig"].as_array().unwrap().iter();
    let args: Value = configured.map(|plugin| (plugin["name"].as_str().unwrap(), plugin["args"].clone())).collect();
    let expected = json!({
        "DefaultEvictor": {},
        "RemoveDuplicates": {"excludeOwnerKinds": ["Job"], "namespaces": {"exclude": ["kube-system"]}},
        "LowNodeUtilization": {
            "thresholds": {"cpu": 10, "memory": 40, "pods": 40},
            "targetThresholds": {"cpu": 70, "memory": 70, "pods": 70},
            "evictableNamespaces": {"exclude": ["db"]},
        },
        "HighNodeUtilization": {"thresholds": {"cpu": 20, "memory": 20, "pods": 20}},
        "RemovePodsViolatingTopologySpreadConstraint": {"constraints": ["DoNotSchedule", "ScheduleAnyway"]},
        "RemovePodsViolatingInterPodAntiAffinity": {},
        "RemovePodsViolatingNodeAffinity": {"nodeAffinityType": ["requiredDuringSchedulingIgnoredDuringExecution"]},
        "RemovePodsViolatingNodeTaints": {"excludedTaints": ["a: \"b\""]},
        "RemovePodsHavingTooManyRestarts": {"podRestartThreshold": 5},
        "PodLifeTime": {"maxPodLifeTimeSeconds": 604800, "states": ["Pending"]},
        "RemoveFailedPods": {"reasons": ["NodeAffinity"]},
    });
    assert_eq!(args, expected);
    let plugins = json!({
        "balance": {"enabled": [
            "HighNodeUtilization", "LowNodeUtilization", "RemoveDuplicates",
            "RemovePodsViolatingTopologySpreadConstraint",
        ]},
        "deschedule": {"enabled": [
            "PodLifeTime", "RemoveFailedPods", "RemovePodsHavingTooManyRestarts",
            "RemovePodsViolatingInterPodAntiAffinity", "RemovePodsViolatingNodeAffinity", "RemovePodsViolatingNodeTaints",
        ]},
    });
    assert_eq!(profile["plugins"], plugins);
}

#[test]
fn the_evictor_gets_the_arguments_that_its_release_has() {
    let vars = "{release: 30, evictor: {nodeFit: true, minReplicas: 2}, eviction_limits: {per_node: 0}}";
    let policy = policy(&render("descheduler", vars, "kubernetes"));
    assert_eq!(policy["profiles"][0]["pluginConfig"][0]["args"], json!({"nodeFit": true, "minReplicas": 2}));
    assert_eq!(policy["maxNoOfPodsToEvictPerNode"], 0);
}

#[test]
fn all_ten_strategies_reach_an_old_policy() {
    let policy = policy(&render("descheduler", ALL_TEN, "kubernetes --kube-version 1.26"));
    let on = |params: Value| json!({"enabled": true, "params": params});
    let expected = json!({
        "RemoveDuplicates":
            on(json!({"namespaces": {"exclude": ["kube-system"]}, "removeDuplicates": {"excludeOwnerKinds": ["Job"]}})),
        "LowNodeUtilization": on(json!({"namespaces": {"exclude": ["db"]}, "nodeResourceUtilizationThresholds": {
            "thresholds": {"cpu": 10, "memory": 40, "pods": 40},
            "targetThresholds": {"cpu": 70, "memory": 70, "pods": 70},
        }})),
        "HighNodeUtilization":
            on(json!({"nodeResourceUtilizationThresholds": {"thresholds": {"cpu": 20, "memory": 20, "pods": 20}}})),
        "RemovePodsViolatingTopologySpreadConstraint": on(json!({"includeSoftConstraints": true})),
        "RemovePodsViolatingInterPodAntiAffinity": {"enabled": true},
        "RemovePodsViolatingNodeAffinity":
            on(json!({"nodeAffinityType": ["requiredDuringSchedulingIgnoredDuringExecution"]})),
        "RemovePodsViolatingNodeTaints": on(json!({"excludedTaints": ["a: \"b\""]})),
        "RemovePodsHavingTooManyRestarts": on(json!({"podsHavingTooManyRestarts": {"podRestartThreshold": 5}})),
        "PodLifeTime": on(json!({"podLifeTime": {"maxPodLifeTimeSeconds": 604800, "states": ["Pending"]}})),
        "RemoveFailedPods": on(json!({"failedPods": {"reasons": ["NodeAffinity"]}})),
    });
    assert_eq!(policy["strategies"], expected);
}

#[test]
fn the_image_and_the_apis_follow_the_cluster() {
    for (version, tag, policy_api, batch) in [
        ("1.11", "v0.10.0", "v1alpha1", "v1beta1"),
        ("1.20", "v0.20.0", "v1alpha1", "v1beta1"),
        ("1.21", "v0.21.0", "v1alpha1", "v1"),
        ("1.27", "v0.27.1", "v1alpha2", "v1"),
        ("1.34", "v0.34.0", "v1alpha2", "v1"),
        ("1.40", "v0.36.0", "v1alpha2", "v1"),
    ] {
        let objects = render("descheduler", "{}", &format!("kubernetes --kube-version {version}"));
        assert_eq!(pod(&objects)["containers"][0]["image"], format!("registry.k8s.io/descheduler/descheduler:{tag}"));
        assert_eq!(policy(&objects)["apiVersion"], format!("descheduler/{policy_api}"));
        assert_eq!(objects.get("CronJob", "descheduler-cronjob")["apiVersion"], format!("batch/{batch}"));
        assert_eq!(pod(&objects)["priorityClassName"].is_null(), version == "1.11");
    }
    let pinned = render("descheduler", "{image: 'r.example:5000/d:v0.24.1@sha256:00'}", "kubernetes");
    assert_eq!(policy(&pinned)["apiVersion"], "descheduler/v1alpha1");
}

#[test]
fn the_original_roles_variables_have_their_effect_without_its_defects() {
    let variables = "openshift_descheduler_install=true
openshift_descheduler_namespace=openshift-other
openshift_descheduler_service_account=robot
openshift_descheduler_node_selectors=region=primary
openshift_descheduler_dry_run_mode=no
openshift_descheduler_strategies_dict={'low_node_utilization': 'true', 'remove_duplicates': False}
openshift_descheduler_strategy_low_node_utilization_dict={'mem_target_threshold': '90'}
openshift_descheduler_cronjob_node_selector={'infra': True}
debug_level=4";
    let objects = Objects::of(try_render_ansible(variables, "--tags descheduler").never_says("has no effect"));
    let subject = json!([{"kind": "ServiceAccount", "name": "robot", "namespace": "openshift-other"}]);
    assert_eq!(objects.get("ClusterRoleBinding", "descheduler-cr")["subjects"], subject);
    objects.get("Namespace", "openshift-other");
    assert_eq!(objects.get("CronJob", "descheduler-cronjob")["spec"]["schedule"], "0 0 * * *");
    assert_eq!(pod(&objects)["nodeSelector"], json!({"infra": "true"}));
    let args = json!(["--policy-config-file=/policy-dir/policy.yaml", "--v=4", "--node-selector=region=primary"]);
    assert_eq!(pod(&objects)["containers"][0]["args"], args);
    let strategies = &policy(&objects)["strategies"];
    assert_eq!(strategies["RemoveDuplicates"], json!({"enabled": false}));
    let targets = &strategies["LowNodeUtilization"]["params"]["nodeResourceUtilizationThresholds"]["targetThresholds"];
    assert_eq!(*targets, json!({"cpu": 70, "memory": 90, "pods": 70}));
}

#[test]
fn oreg_url_gives_a_valid_image_or_an_error() {
    let run = |lines| try_render_ansible(&format!("openshift_descheduler_install=true\n{lines}"), "--tags descheduler");
    for (lines, image) in [
        ("", "quay.io/openshift/origin-descheduler:v0.5.0"),
        ("deployment_type=openshift-enterprise", "registry.redhat.io/openshift3/ose-descheduler:v3.11"),
        ("oreg_url=r.example:5000/o-${component}:${version}", "r.example:5000/o-descheduler:v0.5.0"),
        ("oreg_url=r.example/o-${component}:v3.11.9", "r.example/o-descheduler:v3.11.9"),
        ("oreg_url=r.example/o-${component}@sha256:0a", "r.example/o-descheduler@sha256:0a"),
    ] {
        assert_eq!(pod(&Objects::of(run(lines)))["containers"][0]["image"], image);
    }
    run("oreg_url=r.example/${arch}/${component}:${version}").exits(2).says("still holds a placeholder");
    run("oreg_url=r.example").exits(2).says("must hold ${component}");
}

#[test]
fn a_policy_that_would_fail_or_be_ignored_is_refused() {
    for (vars, message) in [
        ("{strategies: {remove_dupes: true}}", "there is no strategy remove_dupes"),
        ("{strategies: {pod_life_time: ture}}", "true, false or a map"),
        ("{strategies: {pod_life_time: {maxAge: 1}}}", "does not have pod_life_time.maxAge"),
        ("{release: 10, strategies: {pod_life_time: true}}", "v0.10 does not have pod_life_time"),
        ("{release: 18, strategies: {remove_duplicates: {namespaces: {exclude: [a]}}}}", "duplicates.namespaces"),
        ("{strategies: {remove_duplicates: {namespaces: {include: [a], exclude: [b]}}}}", "not both"),
        ("{thresholds: {cpu: 10}}", "thresholds has no key cpu"),
        ("{thresholds: {cpu_threshold: half}}", "cpu_threshold=half"),
        ("{thresholds: {cpu_target_threshold: 101}}", "cpu=101"),
        ("{thresholds: {mem_threshold: 80}}", "above its target threshold, as it is for memory"),
        ("{strategies: {low_node_utilization: {thresholds: {cpu: 5}}}}", "the same resources"),
        ("{strategies: {high_node_utilization: {thresholds: 5}}}", "must be maps"),
        ("{eviction_limits: {per_pod: 1}}", "eviction_limits.per_pod"),
        ("{eviction_limits: {total: many}}", "whole numbers of pods"),
        ("{release: 22, eviction_limits: {per_node: 0}}", "for no limit"),
        ("{evictor: {nodefit: true}}", "does not have evictor.nodefit"),
        ("{release: 26, evictor: {nodeFit: true}}", "v0.26 does not have evictor.nodeFit"),
        ("{release: 29, evictor: {nodeFit: true, minReplicas: 2}}", "v0.29 does not have evictor.minReplicas;"),
        ("{schedule: daily}", "five fields"),
    ] {
        try_render("descheduler", vars, "kubernetes").exits(2).says(message);
    }
}

#[test]
fn its_account_may_read_what_each_release_reads() {
    // The first release whose source lists or watches each kind.
    let reads = [
        (5, "nodes"),
        (5, "pods"),
        (19, "priorityclasses.scheduling.k8s.io"),
        (20, "namespaces"),
        (32, "poddisruptionbudgets.policy"),
        (35, "persistentvolumeclaims"),
    ];
    let cluster = support::kubernetes();
    let project = Project::on(cluster);
    let allowed = |verb, resource| may(cluster, &project.namespace(), "descheduler-sa", verb, resource);
    for release in [10, 19, 20, 25, 31, 32, 34, 35, 36] {
        let vars = format!("{{namespace: @NS@, cluster_role: @ID@, image_version: v0.{release}.0, dry_run: false}}");
        configure(&project, "descheduler", &vars);
        project.run("install").succeeds().never_says("Dry run is on");
        for (since, resource) in reads {
            eventually(&format!("v0.{release} has just the right access to {resource}"), || {
                ["get", "list", "watch"].iter().all(|verb| allowed(verb, resource) == (release >= since))
            });
        }
        let events = if release >= 25 { "events.events.k8s.io" } else { "events" };
        eventually("it may evict, and say so", || allowed("create", "pods/eviction") && allowed("create", events));
        assert!(!allowed("list", "secrets"));
    }

    // The server admits its pod under the strictest pod security.
    let namespace = project.expand("/api/v1/namespaces/@NS@");
    cluster
        .merge_patch(&namespace, json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}));
    let cron_job = cluster.get(&project.expand("/apis/batch/v1/namespaces/@NS@/cronjobs/descheduler-cronjob"));
    let spec = &cron_job["spec"]["jobTemplate"]["spec"]["template"]["spec"];
    cluster.create(&format!("{namespace}/pods?dryRun=All"), json!({"metadata": {"name": "trial"}, "spec": spec}));
}

#[test]
fn as_a_deployment_it_serves_metrics_that_monitoring_finds() {
    let objects = render("descheduler", "{mode: deployment, interval: 5m}", "kubernetes");
    assert_eq!(objects.all("CronJob").count(), 0);
    let pod = &objects.get("Deployment", "descheduler")["spec"]["template"]["spec"];
    assert_eq!(pod["restartPolicy"], "Always");
    assert!(pod["containers"][0]["args"].as_array().unwrap().contains(&json!("--descheduling-interval=5m")), "{pod}");

    let monitoring = render("monitoring", "{}", "kubernetes");
    let (monitor, service) =
        (&monitoring.get("ServiceMonitor", "descheduler")["spec"], objects.get("Service", "descheduler"));
    assert_eq!(monitor["namespaceSelector"], json!({"any": true}));
    assert_eq!(monitor["selector"]["matchLabels"], service["metadata"]["labels"]);
    assert_eq!(monitor["endpoints"][0]["port"], service["spec"]["ports"][0]["name"]);
}

#[test]
fn on_openshift_4_its_operator_can_take_the_cronjobs_place() {
    let (cluster, vars) =
        (support::openshift4(), "mode: operator, interval: 1h30m, dry_run: false, eviction_limits: {per_node: 2}");
    let project = Project::on(cluster);
    configure(&project, "descheduler", &format!("{{{vars}}}"));
    project.run("install --no-wait").succeeds().never_says("CronJob");
    let live = cluster
        .get("/apis/operator.openshift.io/v1/namespaces/openshift-kube-descheduler-operator/kubedeschedulers/cluster");
    let expected = json!({
        "managementState": "Managed", "mode": "Automatic", "deschedulingIntervalSeconds": 5400,
        "profiles": ["AffinityAndTaints", "TopologyAndDuplicates"], "evictionLimits": {"node": 2},
    });
    assert_eq!(live["spec"], expected);
    try_render("descheduler", "{mode: operator, target_nodes: a=b}", "kubernetes")
        .exits(2)
        .says("only on OpenShift 4")
        .says("target_nodes");
}
