vars:
  token: {generate: {length: 16}}
  exit_code: {type: int, default: 0}
tasks:
  server:
    apply: server.yaml
  page:
    needs: server
    exec:
      selector: {app: web}
      command: [sh, -c, "cat > /www/page.json; echo $HOSTNAME; cat /www/page.json >&2; exit {{ exit_code }}"]
      stdin: '{"token": "{{ token }}"}'
  pod:
    read: {apiVersion: v1, kind: Pod, name: "{{ tasks.page.stdout }}"}
  pods:
    needs: server
    wait: {objects: {apiVersion: v1, kind: Pod, selector: {app: web}}}
  through_the_server:
    needs: page
    wait:
      http: {service: {name: web, port: 80, path: /page.json}, until: response.json.token | length == 16}
  missing_page:
    needs: server
    wait:
      http: {service: {name: web, port: 80, path: /other}, status: 404}
  stray:
    absent: {apiVersion: v1, kind: ConfigMap, name: stray}
outputs:
  address: "{{ tasks.pod.object.status.podIP }}"
