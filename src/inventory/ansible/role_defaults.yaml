# What openshift-ansible's shared roles define for an inventory that does not. Its templates may name these.
debug_level: 2
openshift_release: "3.11"
openshift_image_tag: "v{{ openshift_release | regex_replace('^v', '') }}"
openshift_deployment_type: "{{ deployment_type | default('origin') }}"
l_osm_registry_url_default: "{{ openshift_facts_default_registry_url }}"
openshift_facts_default_registry_url: >-
  {{ 'quay.io/openshift/origin-${component}:${version}' if openshift_deployment_type == 'origin'
     else 'registry.redhat.io/openshift3/ose-${component}:${version}' }}
