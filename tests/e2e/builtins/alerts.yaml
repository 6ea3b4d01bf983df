# For each alert, series on which it fires after an hour. With those under `quiet` in their place, it must not.
Watchdog:
  fires: {}
TargetDown:
  fires:
    up{job="j", instance="a"}: "0+0x60"
    up{job="j", instance="b"}: "1x60"
  quiet:
    up{job="j", instance="a"}: "1x60"
MetricsMissing:
  fires:
    up{job="apiserver"}: "1x60"
    up{job="kube-state-metrics"}: "1x60"
    up{job="kubelet"}: "1x60"
    kube_daemonset_status_desired_number_scheduled{daemonset="node-exporter"}: "3x60"
  quiet:
    kube_daemonset_status_desired_number_scheduled{daemonset="node-exporter"}: "0+0x60"
ConfigReloadFailed:
  fires:
    alertmanager_config_last_reload_successful{namespace="n", pod="p"}: "0+0x60"
  quiet:
    alertmanager_config_last_reload_successful{namespace="n", pod="p"}: "1x60"
NotificationsFailing:
  fires:
    alertmanager_notifications_failed_total{integration="slack"}: "0+1x60"
  quiet:
    alertmanager_notifications_failed_total{integration="slack"}: "7x60"
AlertmanagerNotFound:
  fires:
    prometheus_notifications_alertmanagers_discovered{namespace="n", pod="p"}: "0+0x60"
  quiet:
    prometheus_notifications_alertmanagers_discovered{namespace="n", pod="p"}: "1x60"
AlertmanagerClusterSplit:
  fires:
    alertmanager_cluster_members{service="s", pod="a"}: "1x60"
    alertmanager_cluster_members{service="s", pod="b"}: "2x60"
  quiet:
    alertmanager_cluster_members{service="s", pod="a"}: "2x60"
RuleEvaluationFailing:
  fires:
    prometheus_rule_evaluation_failures_total{rule_group="g"}: "0+1x60"
  quiet:
    prometheus_rule_evaluation_failures_total{rule_group="g"}: "7x60"
PrometheusStorageFailing:
  fires:
    prometheus_tsdb_compactions_failed_total{namespace="n", pod="p"}: "0+0x10 1x49"
  quiet:
    prometheus_tsdb_compactions_failed_total{namespace="n", pod="p"}: "1x60"
RemoteWriteBehind:
  fires:
    prometheus_remote_storage_highest_timestamp_in_seconds{pod="p"}: "100+60x60"
    prometheus_remote_storage_queue_highest_sent_timestamp_seconds{pod="p", remote_name="r", url="u"}: "100x60"
  quiet:
    prometheus_remote_storage_queue_highest_sent_timestamp_seconds{pod="p", remote_name="r", url="u"}: "90+60x60"
OperatorCannotList:
  fires:
    prometheus_operator_list_operations_failed_total{controller="prometheus"}: "0+1x60"
  quiet:
    prometheus_operator_list_operations_failed_total{controller="prometheus"}: "7x60"
OperatorRejectsResources:
  fires:
    prometheus_operator_managed_resources{resource="PrometheusRule", state="rejected"}: "1x60"
    prometheus_operator_managed_resources{resource="PrometheusRule", state="selected"}: "4x60"
  quiet:
    prometheus_operator_managed_resources{resource="PrometheusRule", state="rejected"}: "0+0x60"
ApiServerErrors:
  fires:
    apiserver_request_total{code="200"}: "0+100x60"
    apiserver_request_total{code="503"}: "0+10x60"
  quiet:
    apiserver_request_total{code="503"}: "0+2x60"
ApiServerSlow:
  fires:
    apiserver_request_duration_seconds_bucket{verb="GET", le="1"}: "0+90x60"
    apiserver_request_duration_seconds_bucket{verb="GET", le="5"}: "0+100x60"
    apiserver_request_duration_seconds_bucket{verb="GET", le="+Inf"}: "0+100x60"
  quiet:
    apiserver_request_duration_seconds_bucket{verb="GET", le="1"}: "0+100x60"
ApiServerOverloaded:
  fires:
    apiserver_request_total{code="200"}: "0+100x60"
    apiserver_request_total{code="429"}: "0+20x60"
  quiet:
    apiserver_request_total{code="429"}: "0+5x60"
AggregatedApiDown:
  fires:
    aggregator_unavailable_apiservice{name="v1.example.com"}: "1x60"
  quiet:
    aggregator_unavailable_apiservice{name="v1.example.com"}: "0+0x60"
KubeletUnreachable:
  fires:
    up{job="kubelet", node="a", metrics_path="/metrics"}: "0+0x60"
    up{job="kubelet", node="a", metrics_path="/metrics/cadvisor"}: "0+0x60"
  quiet:
    up{job="kubelet", node="a", metrics_path="/metrics"}: "1x60"
KubeletRuntimeSlow:
  fires:
    kubelet_pleg_relist_duration_seconds_bucket{node="a", le="10"}: "0+50x60"
    kubelet_pleg_relist_duration_seconds_bucket{node="a", le="+Inf"}: "0+60x60"
  quiet:
    kubelet_pleg_relist_duration_seconds_bucket{node="a", le="10"}: "0+60x60"
KubeletFull:
  fires:
    kubelet_running_pods{node="a"}: "108x60"
    kube_node_status_capacity{node="a", resource="pods"}: "110x60"
  quiet:
    kubelet_running_pods{node="a"}: "1x60"
    kube_node_status_capacity{node="a", resource="pods"}: "1x60"
KubeletCertificateExpiring:
  fires:
    kubelet_certificate_manager_client_ttl_seconds{node="a"}: "86400x60"
    kubelet_certificate_manager_server_ttl_seconds{node="a"}: "2000000x60"
  quiet:
    kubelet_certificate_manager_client_ttl_seconds{node="a"}: "2000000x60"
KubeletCertificateRenewalFailing:
  fires:
    kubelet_server_expiration_renew_errors{node="a"}: "0+1x60"
  quiet:
    kubelet_server_expiration_renew_errors{node="a"}: "7x60"
CertificateNotRenewed:
  fires:
    certmanager_certificate_renewal_timestamp_seconds{name="c"}: "1x60"
  quiet:
    certmanager_certificate_renewal_timestamp_seconds{name="c"}: "0+0x60"
NodeNotReady:
  fires:
    kube_node_status_condition{node="a", condition="Ready", status="true"}: "0+0x60"
  quiet:
    kube_node_status_condition{node="a", condition="Ready", status="true"}: "1x60"
NodeFlapping:
  fires:
    kube_node_status_condition{node="a", condition="Ready", status="true"}: "1x1 0x1 1x1 0x1 1x1 0x1 1x1 0x1 1x1 0x1 1x1 0x1 1x1 0x1 1x1 0x1 1x1 0x1 1x1 0x1 1x1 0x1 1x1 0x1 1x1 0x1 1x1 0x1 1x1 0x1"
  quiet:
    kube_node_status_condition{node="a", condition="Ready", status="true"}: "1x50 0x2 1x8"
NodeUnderPressure:
  fires:
    kube_node_status_condition{node="a", condition="DiskPressure", status="true"}: "1x60"
    kube_node_status_condition{node="a", condition="Ready", status="true"}: "1x60"
  quiet:
    kube_node_status_condition{node="a", condition="DiskPressure", status="true"}: "0+0x60"
NodeMemoryLow:
  fires:
    node_memory_MemAvailable_bytes{instance="a"}: "5x60"
    node_memory_MemTotal_bytes{instance="a"}: "100x60"
  quiet:
    node_memory_MemAvailable_bytes{instance="a"}: "15x60"
NodeCpuBusy:
  fires:
    node_cpu_seconds_total{instance="a", mode="idle"}: "0+3x60"
  quiet:
    node_cpu_seconds_total{instance="a", mode="idle"}: "0+9x60"
NodeClockAdrift:
  fires:
    node_timex_offset_seconds{instance="a"}: "-2+0x60"
  quiet:
    node_timex_offset_seconds{instance="a"}: "0.1x60"
NodeNetworkErrors:
  fires:
    node_network_receive_errs_total{instance="a", device="d"}: "0+20x60"
    node_network_receive_packets_total{instance="a", device="d"}: "0+1000x60"
  quiet:
    node_network_receive_errs_total{instance="a", device="d"}: "0+5x60"
NodeConnectionTableFull:
  fires:
    node_nf_conntrack_entries{instance="a"}: "90x60"
    node_nf_conntrack_entries_limit{instance="a"}: "100x60"
  quiet:
    node_nf_conntrack_entries{instance="a"}: "70x60"
NodeDiskLow:
  fires:
    node_filesystem_avail_bytes{instance="a", mountpoint="/", fstype="xfs"}: "5x60"
    node_filesystem_size_bytes{instance="a", mountpoint="/", fstype="xfs"}: "100x60"
    node_filesystem_readonly{instance="a", mountpoint="/", fstype="xfs"}: "0+0x60"
  quiet:
    node_filesystem_readonly{instance="a", mountpoint="/", fstype="xfs"}: "1x60"
NodeDiskFillingUp:
  fires:
    node_filesystem_avail_bytes{instance="a", mountpoint="/", fstype="xfs"}: "140-1x60"
    node_filesystem_size_bytes{instance="a", mountpoint="/", fstype="xfs"}: "1000x60"
    node_filesystem_readonly{instance="a", mountpoint="/", fstype="xfs"}: "0+0x60"
  quiet:
    node_filesystem_avail_bytes{instance="a", mountpoint="/", fstype="xfs"}: "120x60"
NodeInodesLow:
  fires:
    node_filesystem_files_free{instance="a", mountpoint="/", fstype="xfs"}: "3x60"
    node_filesystem_files{instance="a", mountpoint="/", fstype="xfs"}: "100x60"
    node_filesystem_readonly{instance="a", mountpoint="/", fstype="xfs"}: "0+0x60"
  quiet:
    node_filesystem_files_free{instance="a", mountpoint="/", fstype="xfs"}: "8x60"
NodeDiskSaturated:
  fires:
    node_disk_io_time_weighted_seconds_total{instance="a", device="d"}: "0+900x60"
  quiet:
    node_disk_io_time_weighted_seconds_total{instance="a", device="d"}: "0+300x60"
PodCrashLooping:
  fires:
    kube_pod_container_status_waiting_reason{namespace="n", pod="p", container="c", reason="CrashLoopBackOff"}: "1x60"
  quiet:
    kube_pod_container_status_waiting_reason{namespace="n", pod="p", container="c", reason="CrashLoopBackOff"}: "1x40 stale"
PodPending:
  fires:
    kube_pod_status_phase{namespace="n", pod="p", phase="Pending"}: "1x60"
  quiet:
    kube_pod_status_phase{namespace="n", pod="p", phase="Pending"}: "0+0x60"
ContainerOutOfMemory:
  fires:
    kube_pod_container_status_restarts_total{namespace="n", pod="p", container="c"}: "0+0x55 1x4"
    kube_pod_container_status_last_terminated_reason{namespace="n", pod="p", container="c", reason="OOMKilled"}: "1x60"
  quiet:
    kube_pod_container_status_restarts_total{namespace="n", pod="p", container="c"}: "1x60"
DeploymentDegraded:
  fires:
    kube_deployment_status_replicas_available{namespace="n", deployment="x"}: "1x60"
    kube_deployment_spec_replicas{namespace="n", deployment="x"}: "2x60"
  quiet:
    kube_deployment_status_replicas_available{namespace="n", deployment="x"}: "2x60"
DeploymentRolloutStuck:
  fires:
    kube_deployment_status_condition{namespace="n", deployment="x", condition="Progressing", status="false"}: "1x60"
  quiet:
    kube_deployment_status_condition{namespace="n", deployment="x", condition="Progressing", status="false"}: "0+0x60"
StatefulSetDegraded:
  fires:
    kube_statefulset_status_replicas_ready{namespace="n", statefulset="x"}: "1x60"
    kube_statefulset_replicas{namespace="n", statefulset="x"}: "2x60"
  quiet:
    kube_statefulset_status_replicas_ready{namespace="n", statefulset="x"}: "2x60"
DaemonSetDegraded:
  fires:
    kube_daemonset_status_number_available{namespace="n", daemonset="x"}: "1x60"
    kube_daemonset_status_desired_number_scheduled{namespace="n", daemonset="x"}: "2x60"
  quiet:
    kube_daemonset_status_number_available{namespace="n", daemonset="x"}: "2x60"
AutoscalerAtMaximum:
  fires:
    kube_horizontalpodautoscaler_status_current_replicas{namespace="n", horizontalpodautoscaler="x"}: "5x60"
    kube_horizontalpodautoscaler_spec_max_replicas{namespace="n", horizontalpodautoscaler="x"}: "5x60"
    kube_horizontalpodautoscaler_spec_min_replicas{namespace="n", horizontalpodautoscaler="x"}: "1x60"
  quiet:
    kube_horizontalpodautoscaler_spec_min_replicas{namespace="n", horizontalpodautoscaler="x"}: "5x60"
DisruptionBudgetViolated:
  fires:
    kube_poddisruptionbudget_status_current_healthy{namespace="n", poddisruptionbudget="x"}: "1x60"
    kube_poddisruptionbudget_status_desired_healthy{namespace="n", poddisruptionbudget="x"}: "2x60"
  quiet:
    kube_poddisruptionbudget_status_current_healthy{namespace="n", poddisruptionbudget="x"}: "2x60"
JobFailed:
  fires:
    kube_job_failed{namespace="n", job_name="x", condition="true"}: "1x60"
  quiet:
    kube_job_failed{namespace="n", job_name="x", condition="true"}: "0+0x60"
JobRunningLong:
  fires:
    kube_job_status_start_time{namespace="n", job_name="x"}: "-50000+0x60"
    kube_job_status_active{namespace="n", job_name="x"}: "1x60"
  quiet:
    kube_job_status_active{namespace="n", job_name="x"}: "0+0x60"
CronJobLate:
  fires:
    kube_cronjob_next_schedule_time{namespace="n", cronjob="x"}: "-4000+0x60"
    kube_cronjob_spec_suspend{namespace="n", cronjob="x"}: "0+0x60"
  quiet:
    kube_cronjob_spec_suspend{namespace="n", cronjob="x"}: "1x60"
QuotaAlmostFull:
  fires:
    kube_resourcequota{namespace="n", resource="pods", type="used"}: "19x60"
    kube_resourcequota{namespace="n", resource="pods", type="hard"}: "20x60"
  quiet:
    kube_resourcequota{namespace="n", resource="pods", type="hard"}: "0+0x60"
VolumeFillingUp:
  fires:
    kubelet_volume_stats_available_bytes{namespace="n", persistentvolumeclaim="x"}: "5x60"
    kubelet_volume_stats_capacity_bytes{namespace="n", persistentvolumeclaim="x"}: "100x60"
  quiet:
    kubelet_volume_stats_available_bytes{namespace="n", persistentvolumeclaim="x"}: "15x60"
VolumeInodesLow:
  fires:
    kubelet_volume_stats_inodes_free{namespace="n", persistentvolumeclaim="x"}: "3x60"
    kubelet_volume_stats_inodes{namespace="n", persistentvolumeclaim="x"}: "100x60"
  quiet:
    kubelet_volume_stats_inodes_free{namespace="n", persistentvolumeclaim="x"}: "8x60"
VolumeFailed:
  fires:
    kube_persistentvolume_status_phase{persistentvolume="x", phase="Failed"}: "1x60"
  quiet:
    kube_persistentvolume_status_phase{persistentvolume="x", phase="Failed"}: "0+0x60"
