//! Stand-ins for what a control plane alone lacks: a scheduler, kubelets, storage and OpenShift's
//! own controllers. Each is a function of one object, called whenever that object changes.

mod catalog;
mod controller;
mod machine_config;
mod object;
mod olm;
mod openshift;
mod placement;
mod pod_needs;
mod pod_status;
mod pods;
mod storage;

use tokio::task::JoinSet;

use self::controller::control;
use super::api::Api;
use super::options::Options;
use crate::model::Platform;

pub fn spawn(api: &Api, options: Options, tasks: &mut JoinSet<()>) {
    let Options { platform, pod_start, .. } = options;
    let nodes = pods::Nodes::default();
    tasks.spawn(nodes.clone().follow(api.clone()));
    tasks.spawn(control(api.clone(), "/api/v1/pods", move |api, pod| pods::tend(api, nodes.clone(), pod, pod_start)));
    tasks.spawn(control(api.clone(), "/api/v1/persistentvolumeclaims", storage::tend_claim));
    tasks.spawn(control(api.clone(), storage::VOLUMES, storage::tend_volume));
    if platform != Platform::Kubernetes {
        tasks.spawn(control(api.clone(), openshift::NAMESPACES, openshift::show_as_project));
        tasks.spawn(control(api.clone(), openshift::PROJECTS, openshift::back_with_namespace));
    }
    if platform == Platform::OpenShift3 {
        tasks.spawn(control(api.clone(), openshift::NAMESPACES, openshift::assign_network));
        tasks.spawn(control(api.clone(), openshift::NET_NAMESPACES, openshift::change_network));
    }
    if platform == Platform::OpenShift4 {
        tasks.spawn(control(api.clone(), openshift::ROUTES, openshift::admit_route));
        tasks.spawn(control(api.clone(), olm::SUBSCRIPTIONS, olm::resolve));
        tasks.spawn(control(api.clone(), olm::INSTALL_PLANS, olm::execute));
        tasks.spawn(control(api.clone(), olm::CSVS, olm::install));
        tasks.spawn(machine_config::run(api.clone()));
    }
}
