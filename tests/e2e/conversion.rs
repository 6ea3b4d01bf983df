//! Removed API versions, converted and then judged by real servers.

use serde_json::{Value, json};

use crate::support::{self, Cluster, Project, documents};

const PODS: &str = "{metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}";
const JOB: &str = "{spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}";

fn project(cluster: &Cluster, manifests: &str) -> Project {
    let project = Project::on(cluster);
    project.write("inventory.yaml", "components: {old: {source: old.yaml, namespace: @NS@}}");
    project.write("old.yaml", manifests.replace("PODS", PODS).replace("JOB", JOB));
    project
}

#[test]
fn beta_objects_install_on_a_current_server() {
    let cluster = support::kubernetes();
    let project = project(
        cluster,
        "
apiVersion: v1
kind: List
items:
- {apiVersion: extensions/v1beta1, kind: Deployment, metadata: {name: a}, spec: {template: PODS}}
- {apiVersion: extensions/v1beta1, kind: DaemonSet, metadata: {name: a}, spec: {templateGeneration: 2, template: PODS}}
- {apiVersion: apps/v1beta1, kind: StatefulSet, metadata: {name: a}, spec: {serviceName: a, template: PODS}}
- {apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: a}, spec: {schedule: 0 0 1 1 *, jobTemplate: JOB}}
- {apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: a}, spec: {minAvailable: 1, selector: {}}}
- {apiVersion: rbac.authorization.k8s.io/v1beta1, kind: Role, metadata: {name: a}}
- {apiVersion: v1, kind: RoleBinding, metadata: {name: a}, roleRef: {name: view}, groupNames: [team]}
- apiVersion: extensions/v1beta1
  kind: Ingress
  metadata: {name: a}
  spec:
    backend: {serviceName: a, servicePort: 80}
    rules: [{http: {paths: [{path: /a, backend: {serviceName: a, servicePort: web}}]}}]
- apiVersion: autoscaling/v2beta1
  kind: HorizontalPodAutoscaler
  metadata: {name: a}
  spec:
    scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}
    maxReplicas: 2
    metrics:
    - {type: Resource, resource: {name: cpu, targetAverageUtilization: 50}}
    - {type: External, external: {metricName: queue, metricSelector: {matchLabels: {a: b}}, targetValue: '3'}}
- apiVersion: admissionregistration.k8s.io/v1beta1
  kind: ValidatingWebhookConfiguration
  metadata: {name: @ID@}
  webhooks: [{name: a.b.example, sideEffects: None, clientConfig: {service: {namespace: @NS@, name: none}}}]
",
    );
    let run = project.run("install --json").succeeds().says("converted from extensions/v1beta1 to apps/v1");
    assert_eq!(run.count("created"), 11);
    project.run("plan --check").succeeds();

    let path = |group: &str, plural: &str| project.expand(&format!("/apis/{group}/v1/namespaces/@NS@/{plural}/a"));
    assert_eq!(cluster.get(&path("apps", "deployments"))["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"], 1);
    assert_eq!(cluster.get(&path("apps", "daemonsets"))["spec"]["updateStrategy"]["type"], "OnDelete");
    let budget =
        cluster.wait_for(&path("policy", "poddisruptionbudgets"), |live| live["status"]["observedGeneration"] == 1);
    assert_eq!((&budget["status"]["expectedPods"], &budget["status"]["currentHealthy"]), (&json!(0), &json!(0)));
}

#[test]
fn a_converted_crd_stores_every_field_and_still_validates() {
    let cluster = support::kubernetes();
    let project = project(
        cluster,
        "
apiVersion: apiextensions.k8s.io/v1beta1
kind: CustomResourceDefinition
metadata: {name: pumps.@ID@.k8s.io}
spec:
  group: @ID@.k8s.io
  version: v1
  names: {kind: Pump, plural: pumps, shortNames: []}
  additionalPrinterColumns: [{name: Rate, type: integer, JSONPath: .spec.rate}]
  subresources: {status: {}}
  validation:
    openAPIV3Schema:
      properties:
        kind: {description: What it is}
        metadata: {type: object, description: Standard, properties: {labels: {type: object}}}
        spec:
          oneOf: [{required: [rate], properties: {mode: {enum: [fast]}}}, {required: [idle]}]
          properties:
            rate: {type: integer, minimum: 1}
            port: {anyOf: [{type: string}, {type: integer}]}
            free: {type: object}
            list: {type: array}
            rows: {type: array, items: {type: object, properties: {id: {type: string}}}}
            open: {type: object, additionalProperties: true}
            maps: {type: object, additionalProperties: {type: object}}
            any: {}
",
    );
    project.run("install").succeeds();
    project.run("plan --check").succeeds();

    let deep = json!({"a": {"b": [{"c": 1}], "d": null}});
    let spec = json!({
        "rate": 2, "port": "web", "free": deep, "list": [deep], "rows": [{"id": "x", "more": deep}],
        "open": deep, "maps": deep, "any": null, "undeclared": deep,
    });
    let pump = |name: &str, spec: &Value| {
        let api_version = project.expand("@ID@.k8s.io/v1");
        json!({"apiVersion": api_version, "kind": "Pump", "metadata": {"name": name}, "spec": spec, "top": deep})
    };
    let pumps = project.expand("/apis/@ID@.k8s.io/v1/namespaces/@NS@/pumps");
    cluster.create(&pumps, pump("a", &spec));
    let stored = cluster.get(&format!("{pumps}/a"));
    assert_eq!((&stored["spec"], &stored["top"]), (&spec, &deep));
    let json = [("content-type", "application/json")];
    assert_eq!(cluster.request("POST", &pumps, &json, Some(&pump("b", &json!({"rate": 0})))).code, 422);
}

#[test]
fn current_objects_install_on_an_old_server() {
    let cluster = support::openshift3();
    let project = project(
        cluster,
        "
apiVersion: v1
kind: List
items:
- {apiVersion: batch/v1, kind: CronJob, metadata: {name: a}, spec: {schedule: 0 0 1 1 *, jobTemplate: JOB}}
- {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a}, spec: {minAvailable: 1, selector: {}}}
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata: {name: a}
  spec: {rules: [{http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: a, port: {number: 80}}}}]}}]}
",
    );
    project.run("install").succeeds().says("converted from batch/v1 to batch/v1beta1");
    project.run("plan --check").succeeds();
    let ingress = cluster.get(&project.expand("/apis/extensions/v1beta1/namespaces/@NS@/ingresses/a"));
    assert_eq!(
        ingress["spec"]["rules"][0]["http"]["paths"][0]["backend"],
        json!({"serviceName": "a", "servicePort": 80})
    );
}

#[test]
fn what_cannot_be_converted_is_refused_with_its_place_and_replacement() {
    let project = Project::new();
    project.write("inventory.yaml", "components: {old: {source: old.yaml}}");
    project.write("old.yaml", "# Old\napiVersion: extensions/v1beta1\nkind: PodSecurityPolicy\nmetadata: {name: a}\n");
    project.run("render --platform kubernetes").exits(2).says("old.yaml:2").says("Pod Security Admission");
    let rendered = project.run("render --platform kubernetes --kube-version 1.24").succeeds();
    assert_eq!(documents(&rendered.stdout)[0]["apiVersion"], "policy/v1beta1");
}

/// Rendering without a cluster rests on a table of kinds.
#[test]
fn every_kind_that_a_server_stores_is_known_offline_with_its_scope() {
    let cluster = support::kubernetes();
    let built_in = |group: &&Value| {
        let service = format!("/apis/apiregistration.k8s.io/v1/apiservices/v1.{}", group["name"].as_str().unwrap());
        let labels = cluster.try_get(&service).unwrap_or_default()["metadata"]["labels"].take();
        labels["kube-aggregator.kubernetes.io/automanaged"] == "onstart"
    };
    let groups = cluster.get("/apis");
    let versions = groups["groups"].as_array().unwrap().iter().filter(built_in);
    let versions = versions.flat_map(|group| group["versions"].as_array().unwrap());
    let paths = versions.map(|version| format!("/apis/{}", version["groupVersion"].as_str().unwrap()));

    let mut objects = Vec::new();
    for list in paths.chain(["/api/v1".into()]).map(|path| cluster.get(&path)) {
        for kind in list["resources"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|resource| resource["verbs"].to_string().contains("watch"))
        {
            let name = format!("{}-{}", kind["namespaced"], objects.len());
            let metadata = json!({"name": name, "namespace": (kind["namespaced"] == false).then_some("dropped")});
            objects.push(json!({"apiVersion": list["groupVersion"], "kind": kind["kind"], "metadata": metadata}));
        }
    }
    let project = Project::new();
    project.write("inventory.yaml", "components: {all: {source: all.json}}");
    project.write("all.json", json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string());
    let rendered = documents(&project.run("render --platform kubernetes").succeeds().never_says("converted").stdout);
    assert!(rendered.len() > 50 && rendered.len() == objects.len());
    for object in rendered {
        let namespaced = object["metadata"]["name"].as_str().unwrap().starts_with("true");
        assert_eq!(object["metadata"]["namespace"].as_str(), namespaced.then_some("default"), "{object}");
    }
}
