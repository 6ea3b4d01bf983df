# The operator's ten CRDs. It lists each kind as a whole, so one object that it cannot decode, in any namespace, hides
# all the others from it. These therefore give the type of every field of its API, and nothing more: upstream's, with
# their descriptions and rules, weigh 4 MB. Every object is open, so the fields of a later operator are kept.
apiVersion: v1
kind: List

types:
  - &text {type: string}
  - &time {type: string, format: date-time}
  - &bool {type: boolean}
  - &int {type: integer, minimum: -2147483648, maximum: 2147483647}
  - &long {type: integer}
  - &count {type: integer, minimum: 0}
  - &intOrText {x-kubernetes-int-or-string: true}
  - &quantity
    x-kubernetes-int-or-string: true
    pattern: ^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
  - &texts {type: array, items: *text}
  - &labels {type: object, additionalProperties: *text}
  - &any {x-kubernetes-preserve-unknown-fields: true}
  - &open {type: object, x-kubernetes-preserve-unknown-fields: true}
  - &scrapeFields {convertClassicHistogramsToNHCB: *bool, fallbackScrapeProtocol: *text, keepDroppedTargets: *count,
      labelLimit: *count, labelNameLengthLimit: *count, labelValueLengthLimit: *count,
      nativeHistogramBucketLimit: *count, nativeHistogramMinBucketFactor: *quantity, sampleLimit: *count,
      scrapeClass: *text, scrapeClassicHistograms: *bool, scrapeNativeHistograms: *bool, scrapeProtocols: *texts,
      targetLimit: *count}
  - &attachMetadata {<<: *open, properties: {node: *bool}}
  - &keyRef {<<: *open, properties: {key: *text, name: *text, optional: *bool}}
  - &proxyFields {noProxy: *text, proxyFromEnvironment: *bool, proxyUrl: *text,
      proxyConnectHeader: {type: object, additionalProperties: {type: array, items: *keyRef}}}
  - &authorization {<<: *open, properties: {type: *text, credentials: *keyRef}}
  - &basicAuth {<<: *open, properties: {password: *keyRef, username: *keyRef}}
  - &relabeling {<<: *open, properties: {action: {type: string, default: replace}, modulus: *count, regex: *text,
      replacement: *text, separator: *text, sourceLabels: *texts, targetLabel: *text}}
  - &source {<<: *open, properties: {configMap: *keyRef, secret: *keyRef}}
  - &tls {<<: *open, properties: {insecureSkipVerify: *bool, maxVersion: *text, minVersion: *text, serverName: *text,
      ca: *source, cert: *source, keySecret: *keyRef}}
  - &oauth2 {<<: *open, properties: {<<: *proxyFields, endpointParams: *labels, scopes: *texts, tokenUrl: *text,
      clientId: *source, clientSecret: *keyRef, tlsConfig: *tls}}
  - &endpointFields {<<: *proxyFields, enableHttp2: *bool, filterRunning: *bool, followRedirects: *bool,
      honorLabels: *bool, honorTimestamps: *bool, interval: *text, path: *text, port: *text, scheme: *text,
      scrapeTimeout: *text, targetPort: *intOrText, trackTimestampsStaleness: *bool, authorization: *authorization,
      basicAuth: *basicAuth, bearerTokenSecret: *keyRef, metricRelabelings: {type: array, items: *relabeling},
      oauth2: *oauth2, params: {type: object, additionalProperties: *texts},
      relabelings: {type: array, items: *relabeling}}
  - &fileTls {<<: *open, properties: {caFile: *text, certFile: *text, insecureSkipVerify: *bool, keyFile: *text,
      maxVersion: *text, minVersion: *text, serverName: *text, ca: *source, cert: *source, keySecret: *keyRef}}
  - &namespaceSelector {<<: *open, properties: {any: *bool, matchNames: *texts}}
  - &requirement {<<: *open, properties: {key: *text, operator: *text, values: *texts}}
  - &selector {<<: *open, properties: {matchLabels: *labels, matchExpressions: {type: array, items: *requirement}}}
  - &ServiceMonitor {<<: *open, properties: {<<: *scrapeFields, bodySizeLimit: *text, jobLabel: *text,
      podTargetLabels: *texts, selectorMechanism: *text, serviceDiscoveryRole: *text, targetLabels: *texts,
      attachMetadata: *attachMetadata, endpoints: {type: array, items: {<<: *open, properties: {<<: *endpointFields,
      bearerTokenFile: *text, tlsConfig: *fileTls}}}, namespaceSelector: *namespaceSelector, selector: *selector}}
  - &PodMonitor {<<: *open, properties: {<<: *scrapeFields, bodySizeLimit: *text, jobLabel: *text,
      podTargetLabels: *texts, selectorMechanism: *text, attachMetadata: *attachMetadata,
      namespaceSelector: *namespaceSelector, podMetricsEndpoints: {type: array, items: {<<: *open, properties:
      {<<: *endpointFields, portNumber: *int, tlsConfig: *tls}}}, selector: *selector}}
  - &nameValues {<<: *open, properties: {name: *text, values: *texts}}
  - &Probe {<<: *open, properties: {<<: *scrapeFields, enableHttp2: *bool, followRedirects: *bool, interval: *text,
      jobName: *text, module: *text, scrapeTimeout: *text, authorization: *authorization, basicAuth: *basicAuth,
      bearerTokenSecret: *keyRef, metricRelabelings: {type: array, items: *relabeling}, oauth2: *oauth2,
      params: {type: array, items: *nameValues}, prober: {<<: *open, properties: {<<: *proxyFields,
      path: {type: string, default: /probe}, scheme: *text, url: *text}}, targets: {<<: *open, properties:
      {ingress: {<<: *open, properties: {namespaceSelector: *namespaceSelector,
      relabelingConfigs: {type: array, items: *relabeling}, selector: *selector}}, staticConfig: {<<: *open, properties:
      {labels: *labels, static: *texts, relabelingConfigs: {type: array, items: *relabeling}}}}}, tlsConfig: *tls}}
  - &PrometheusRule {<<: *open, properties: {groups: {type: array, items: {<<: *open, properties: {interval: *text,
      labels: *labels, limit: *long, name: *text, partial_response_strategy: *text, query_offset: *text,
      rules: {type: array, items: {<<: *open, properties: {alert: *text, annotations: *labels, expr: *intOrText,
      for: *text, keep_firing_for: *text, labels: *labels, record: *text}}}}}}}}
  - &clientFields {<<: *proxyFields, enableHTTP2: *bool, followRedirects: *bool, tlsConfig: *tls}
  - &loginFields {<<: *clientFields, authorization: *authorization, basicAuth: *basicAuth, oauth2: *oauth2}
  - &ScrapeConfig {<<: *open, properties: {<<: [*scrapeFields, *proxyFields], bodySizeLimit: *text,
      enableCompression: *bool, enableHTTP2: *bool, honorLabels: *bool, honorTimestamps: *bool, jobName: *text,
      metricsPath: *text, nameEscapingScheme: *text, nameValidationScheme: *text, scheme: *text, scrapeInterval: *text,
      scrapeTimeout: *text, trackTimestampsStaleness: *bool, authorization: *authorization,
      azureSDConfigs: {type: array, items: {<<: *open, properties: {<<: *loginFields, authenticationMethod: *text,
      clientID: *text, environment: *text, port: *int, refreshInterval: *text, resourceGroup: *text,
      subscriptionID: *text, tenantID: *text, clientSecret: *keyRef}}}, basicAuth: *basicAuth,
      consulSDConfigs: {type: array, items: {<<: *open, properties: {<<: *loginFields, allowStale: *bool,
      datacenter: *text, filter: *text, namespace: *text, nodeMeta: *labels, partition: *text, pathPrefix: *text,
      refreshInterval: *text, scheme: *text, server: *text, services: *texts, tagSeparator: *text, tags: *texts,
      tokenRef: *keyRef}}}, digitalOceanSDConfigs: {type: array, items: {<<: *open, properties: {<<: *clientFields,
      port: *int, refreshInterval: *text, authorization: *authorization, oauth2: *oauth2}}},
      dnsSDConfigs: {type: array, items: {<<: *open, properties: {names: *texts, port: *int, refreshInterval: *text,
      type: *text}}}, dockerSDConfigs: {type: array, items: {<<: *open, properties: {<<: *loginFields, host: *text,
      hostNetworkingHost: *text, matchFirstNetwork: *bool, port: *int, refreshInterval: *text,
      filters: {type: array, items: *nameValues}}}}, dockerSwarmSDConfigs: {type: array, items: {<<: *open, properties:
      {<<: *loginFields, host: *text, port: *int, refreshInterval: *text, role: *text,
      filters: {type: array, items: *nameValues}}}}, ec2SDConfigs: {type: array, items: {<<: *open, properties:
      {<<: *clientFields, port: *int, refreshInterval: *text, region: *text, roleARN: *text, accessKey: *keyRef,
      filters: {type: array, items: *nameValues}, secretKey: *keyRef}}},
      eurekaSDConfigs: {type: array, items: {<<: *open, properties: {<<: *loginFields, refreshInterval: *text,
      server: *text}}}, fileSDConfigs: {type: array, items: {<<: *open, properties: {files: *texts,
      refreshInterval: *text}}}, gceSDConfigs: {type: array, items: {<<: *open, properties: {filter: *text, port: *int,
      project: *text, refreshInterval: *text, tagSeparator: *text, zone: *text}}},
      hetznerSDConfigs: {type: array, items: {<<: *open, properties: {<<: *loginFields, labelSelector: *text,
      port: *int, refreshInterval: *text, role: *text}}}, httpSDConfigs: {type: array, items: {<<: *open, properties:
      {<<: *loginFields, refreshInterval: *text, url: *text}}},
      ionosSDConfigs: {type: array, items: {<<: *open, properties: {<<: *clientFields, datacenterID: *text, port: *int,
      refreshInterval: *text, authorization: *authorization, oauth2: *oauth2}}},
      kubernetesSDConfigs: {type: array, items: {<<: *open, properties: {<<: *loginFields, apiServer: *text,
      role: *text, attachMetadata: *attachMetadata, namespaces: {<<: *open, properties: {names: *texts,
      ownNamespace: *bool}}, selectors: {type: array, items: {<<: *open, properties: {field: *text, label: *text,
      role: *text}}}}}}, kumaSDConfigs: {type: array, items: {<<: *open, properties: {<<: *loginFields, clientID: *text,
      fetchTimeout: *text, refreshInterval: *text, server: *text}}},
      lightSailSDConfigs: {type: array, items: {<<: *open, properties: {<<: *loginFields, endpoint: *text, port: *int,
      refreshInterval: *text, region: *text, roleARN: *text, accessKey: *keyRef, secretKey: *keyRef}}},
      linodeSDConfigs: {type: array, items: {<<: *open, properties: {<<: *clientFields, port: *int,
      refreshInterval: *text, region: *text, tagSeparator: *text, authorization: *authorization, oauth2: *oauth2}}},
      metricRelabelings: {type: array, items: *relabeling}, nomadSDConfigs: {type: array, items: {<<: *open, properties:
      {<<: *loginFields, allowStale: *bool, namespace: *text, refreshInterval: *text, region: *text, server: *text,
      tagSeparator: *text}}}, oauth2: *oauth2, openstackSDConfigs: {type: array, items: {<<: *open, properties:
      {allTenants: *bool, applicationCredentialId: *text, applicationCredentialName: *text, availability: *text,
      domainID: *text, domainName: *text, identityEndpoint: *text, port: *int, projectID: *text, projectName: *text,
      refreshInterval: *text, region: *text, role: *text, userid: *text, username: *text,
      applicationCredentialSecret: *keyRef, password: *keyRef, tlsConfig: *tls}}},
      ovhcloudSDConfigs: {type: array, items: {<<: *open, properties: {applicationKey: *text, endpoint: *text,
      refreshInterval: *text, service: *text, applicationSecret: *keyRef, consumerKey: *keyRef}}},
      params: {type: object, additionalProperties: *texts},
      puppetDBSDConfigs: {type: array, items: {<<: *open, properties: {<<: *loginFields, includeParameters: *bool,
      port: *int, query: *text, refreshInterval: *text, url: *text}}}, relabelings: {type: array, items: *relabeling},
      scalewaySDConfigs: {type: array, items: {<<: *open, properties: {<<: *clientFields, accessKey: *text,
      apiURL: *text, nameFilter: *text, port: *int, projectID: *text, refreshInterval: *text, role: *text,
      tagsFilter: *texts, zone: *text, secretKey: *keyRef}}},
      staticConfigs: {type: array, items: {<<: *open, properties: {labels: *labels, targets: *texts}}},
      tlsConfig: *tls}}
  - &matcher {<<: *open, properties: {matchType: *text, name: *text, regex: *bool, value: *text}}
  - &httpConfig {<<: *open, properties: {<<: *proxyFields, enableHttp2: *bool, followRedirects: *bool, proxyURL: *text,
      authorization: *authorization, basicAuth: *basicAuth, bearerTokenSecret: *keyRef, oauth2: *oauth2,
      tlsConfig: *tls}}
  - &keyValue {<<: *open, properties: {key: *text, value: *text}}
  - &messageField {<<: *open, properties: {short: *bool, title: *text, value: *text}}
  - &sigv4 {<<: *open, properties: {profile: *text, region: *text, roleArn: *text, useFIPSSTSEndpoint: *bool,
      accessKey: *keyRef, secretKey: *keyRef}}
  - &AlertmanagerConfig {<<: *open, properties: {inhibitRules: {type: array, items: {<<: *open, properties:
      {equal: *texts, sourceMatch: {type: array, items: *matcher}, targetMatch: {type: array, items: *matcher}}}},
      muteTimeIntervals: {type: array, items: {<<: *open, properties: {name: *text,
      timeIntervals: {type: array, items: {<<: *open, properties: {months: *texts, weekdays: *texts, years: *texts,
      daysOfMonth: {type: array, items: {<<: *open, properties: {end: *long, start: *long}}},
      times: {type: array, items: {<<: *open, properties: {endTime: *text, startTime: *text}}}}}}}}},
      receivers: {type: array, items: {<<: *open, properties: {name: *text,
      discordConfigs: {type: array, items: {<<: *open, properties: {avatarURL: *text, content: *text, message: *text,
      sendResolved: *bool, title: *text, username: *text, apiURL: *keyRef, httpConfig: *httpConfig}}},
      emailConfigs: {type: array, items: {<<: *open, properties: {authIdentity: *text, authUsername: *text,
      forceImplicitTLS: *bool, from: *text, hello: *text, html: *text, requireTLS: *bool, sendResolved: *bool,
      smarthost: *text, text: *text, to: *text, authPassword: *keyRef, authSecret: *keyRef,
      headers: {type: array, items: *keyValue}, tlsConfig: *tls}}},
      msteamsConfigs: {type: array, items: {<<: *open, properties: {sendResolved: *bool, summary: *text, text: *text,
      title: *text, httpConfig: *httpConfig, webhookUrl: *keyRef}}},
      msteamsv2Configs: {type: array, items: {<<: *open, properties: {sendResolved: *bool, text: *text, title: *text,
      httpConfig: *httpConfig, webhookURL: *keyRef}}}, opsgenieConfigs: {type: array, items: {<<: *open, properties:
      {actions: *text, apiURL: *text, description: *text, entity: *text, message: *text, note: *text, priority: *text,
      sendResolved: *bool, source: *text, tags: *text, updateAlerts: *bool, apiKey: *keyRef,
      details: {type: array, items: *keyValue}, httpConfig: *httpConfig,
      responders: {type: array, items: {<<: *open, properties: {id: *text, name: *text, type: *text,
      username: *text}}}}}}, pagerdutyConfigs: {type: array, items: {<<: *open, properties: {class: *text,
      client: *text, clientURL: *text, component: *text, description: *text, group: *text, sendResolved: *bool,
      severity: *text, source: *text, timeout: *text, url: *text, details: {type: array, items: *keyValue},
      httpConfig: *httpConfig, pagerDutyImageConfigs: {type: array, items: {<<: *open, properties: {alt: *text,
      href: *text, src: *text}}}, pagerDutyLinkConfigs: {type: array, items: {<<: *open, properties: {alt: *text,
      href: *text}}}, routingKey: *keyRef, serviceKey: *keyRef}}},
      pushoverConfigs: {type: array, items: {<<: *open, properties: {device: *text, expire: *text, html: *bool,
      message: *text, monospace: *bool, priority: *text, retry: *text, sendResolved: *bool, sound: *text, title: *text,
      tokenFile: *text, ttl: *text, url: *text, urlTitle: *text, userKeyFile: *text, httpConfig: *httpConfig,
      token: *keyRef, userKey: *keyRef}}}, rocketchatConfigs: {type: array, items: {<<: *open, properties:
      {apiURL: *text, channel: *text, color: *text, emoji: *text, iconURL: *text, imageURL: *text, linkNames: *bool,
      sendResolved: *bool, shortFields: *bool, text: *text, thumbURL: *text, title: *text, titleLink: *text,
      actions: {type: array, items: {<<: *open, properties: {msg: *text, text: *text, url: *text}}},
      fields: {type: array, items: *messageField}, httpConfig: *httpConfig, token: *keyRef, tokenID: *keyRef}}},
      slackConfigs: {type: array, items: {<<: *open, properties: {callbackId: *text, channel: *text, color: *text,
      fallback: *text, footer: *text, iconEmoji: *text, iconURL: *text, imageURL: *text, linkNames: *bool,
      messageText: *text, mrkdwnIn: *texts, pretext: *text, sendResolved: *bool, shortFields: *bool, text: *text,
      thumbURL: *text, timeout: *text, title: *text, titleLink: *text, username: *text,
      actions: {type: array, items: {<<: *open, properties: {name: *text, style: *text, text: *text, type: *text,
      url: *text, value: *text, confirm: {<<: *open, properties: {dismissText: *text, okText: *text, text: *text,
      title: *text}}}}}, apiURL: *keyRef, fields: {type: array, items: *messageField}, httpConfig: *httpConfig}}},
      snsConfigs: {type: array, items: {<<: *open, properties: {apiURL: *text, attributes: *labels, message: *text,
      phoneNumber: *text, sendResolved: *bool, subject: *text, targetARN: *text, topicARN: *text,
      httpConfig: *httpConfig, sigv4: *sigv4}}}, telegramConfigs: {type: array, items: {<<: *open, properties:
      {apiURL: *text, botTokenFile: *text, chatID: *long, disableNotifications: *bool, message: *text,
      messageThreadID: *long, parseMode: *text, sendResolved: *bool, botToken: *keyRef, httpConfig: *httpConfig}}},
      victoropsConfigs: {type: array, items: {<<: *open, properties: {apiUrl: *text, entityDisplayName: *text,
      messageType: *text, monitoringTool: *text, routingKey: *text, sendResolved: *bool, stateMessage: *text,
      apiKey: *keyRef, customFields: {type: array, items: *keyValue}, httpConfig: *httpConfig}}},
      webexConfigs: {type: array, items: {<<: *open, properties: {apiURL: *text, message: *text, roomID: *text,
      sendResolved: *bool, httpConfig: *httpConfig}}}, webhookConfigs: {type: array, items: {<<: *open, properties:
      {maxAlerts: *int, sendResolved: *bool, timeout: *text, url: *text, httpConfig: *httpConfig, urlSecret: *keyRef}}},
      wechatConfigs: {type: array, items: {<<: *open, properties: {agentID: *text, apiURL: *text, corpID: *text,
      message: *text, messageType: *text, sendResolved: *bool, toParty: *text, toTag: *text, toUser: *text,
      apiSecret: *keyRef, httpConfig: *httpConfig}}}}}}, route: {<<: *open, properties: {activeTimeIntervals: *texts,
      continue: *bool, groupBy: *texts, groupInterval: *text, groupWait: *text, muteTimeIntervals: *texts,
      receiver: *text, repeatInterval: *text, matchers: {type: array, items: *matcher},
      routes: {type: array, items: *any}}}}}
  - &nameValue {<<: *open, properties: {name: *text, value: *text}}
  - &nodeTerm {<<: *open, properties: {matchExpressions: {type: array, items: *requirement},
      matchFields: {type: array, items: *requirement}}}
  - &podAffinityTerm {<<: *open, properties: {matchLabelKeys: *texts, mismatchLabelKeys: *texts, namespaces: *texts,
      topologyKey: *text, labelSelector: *selector, namespaceSelector: *selector}}
  - &podAffinity {<<: *open, properties:
      {preferredDuringSchedulingIgnoredDuringExecution: {type: array, items: {<<: *open, properties: {weight: *int,
      podAffinityTerm: *podAffinityTerm}}},
      requiredDuringSchedulingIgnoredDuringExecution: {type: array, items: *podAffinityTerm}}}
  - &fieldRef {<<: *open, properties: {apiVersion: *text, fieldPath: *text}}
  - &resourceFieldRef {<<: *open, properties: {containerName: *text, divisor: *quantity, resource: *text}}
  - &optionalRef {<<: *open, properties: {name: *text, optional: *bool}}
  - &exec {<<: *open, properties: {command: *texts}}
  - &httpGet {<<: *open, properties: {host: *text, path: *text, port: *intOrText, scheme: *text,
      httpHeaders: {type: array, items: *nameValue}}}
  - &tcpSocket {<<: *open, properties: {host: *text, port: *intOrText}}
  - &handler {<<: *open, properties: {exec: *exec, httpGet: *httpGet, sleep: {<<: *open, properties: {seconds: *long}},
      tcpSocket: *tcpSocket}}
  - &probe {<<: *open, properties: {failureThreshold: *int, initialDelaySeconds: *int, periodSeconds: *int,
      successThreshold: *int, terminationGracePeriodSeconds: *long, timeoutSeconds: *int, exec: *exec,
      grpc: {<<: *open, properties: {port: *int, service: *text}}, httpGet: *httpGet, tcpSocket: *tcpSocket}}
  - &resources {<<: *open, properties: {claims: {type: array, items: {<<: *open, properties: {name: *text,
      request: *text}}}, limits: {type: object, additionalProperties: *quantity},
      requests: {type: object, additionalProperties: *quantity}}}
  - &profile {<<: *open, properties: {localhostProfile: *text, type: *text}}
  - &seLinuxOptions {<<: *open, properties: {level: *text, role: *text, type: *text, user: *text}}
  - &windowsOptions {<<: *open, properties: {gmsaCredentialSpec: *text, gmsaCredentialSpecName: *text,
      hostProcess: *bool, runAsUserName: *text}}
  - &mount {<<: *open, properties: {mountPath: *text, mountPropagation: *text, name: *text, readOnly: *bool,
      recursiveReadOnly: *text, subPath: *text, subPathExpr: *text}}
  - &container {<<: *open, properties: {args: *texts, command: *texts, image: *text, imagePullPolicy: *text,
      name: *text, restartPolicy: *text, stdin: *bool, stdinOnce: *bool, terminationMessagePath: *text,
      terminationMessagePolicy: *text, tty: *bool, workingDir: *text, env: {type: array, items: {<<: *open, properties:
      {name: *text, value: *text, valueFrom: {<<: *open, properties: {configMapKeyRef: *keyRef, fieldRef: *fieldRef,
      fileKeyRef: {<<: *open, properties: {key: *text, optional: *bool, path: *text, volumeName: *text}},
      resourceFieldRef: *resourceFieldRef, secretKeyRef: *keyRef}}}}},
      envFrom: {type: array, items: {<<: *open, properties: {prefix: *text, configMapRef: *optionalRef,
      secretRef: *optionalRef}}}, lifecycle: {<<: *open, properties: {stopSignal: *text, postStart: *handler,
      preStop: *handler}}, livenessProbe: *probe, ports: {type: array, items: {<<: *open, properties:
      {containerPort: *int, hostIP: *text, hostPort: *int, name: *text, protocol: *text}}}, readinessProbe: *probe,
      resizePolicy: {type: array, items: {<<: *open, properties: {resourceName: *text, restartPolicy: *text}}},
      resources: *resources, restartPolicyRules: {type: array, items: {<<: *open, properties: {action: *text,
      exitCodes: {<<: *open, properties: {operator: *text, values: {type: array, items: *int}}}}}},
      securityContext: {<<: *open, properties: {allowPrivilegeEscalation: *bool, privileged: *bool, procMount: *text,
      readOnlyRootFilesystem: *bool, runAsGroup: *long, runAsNonRoot: *bool, runAsUser: *long,
      appArmorProfile: *profile, capabilities: {<<: *open, properties: {add: *texts, drop: *texts}},
      seLinuxOptions: *seLinuxOptions, seccompProfile: *profile, windowsOptions: *windowsOptions}},
      startupProbe: *probe, volumeDevices: {type: array, items: {<<: *open, properties: {devicePath: *text,
      name: *text}}}, volumeMounts: {type: array, items: *mount}}}
  - &nameRef {<<: *open, properties: {name: *text}}
  - &podMetadata {<<: *open, properties: {annotations: *labels, labels: *labels, name: *text}}
  - &emptyDir {<<: *open, properties: {medium: *text, sizeLimit: *quantity}}
  - &claimSpec {<<: *open, properties: {accessModes: *texts, storageClassName: *text, volumeAttributesClassName: *text,
      volumeMode: *text, volumeName: *text, dataSource: {<<: *open, properties: {apiGroup: *text, kind: *text,
      name: *text}}, dataSourceRef: {<<: *open, properties: {apiGroup: *text, kind: *text, name: *text,
      namespace: *text}}, resources: {<<: *open, properties: {limits: {type: object, additionalProperties: *quantity},
      requests: {type: object, additionalProperties: *quantity}}}, selector: *selector}}
  - &ephemeral {<<: *open, properties: {volumeClaimTemplate: {<<: *open, properties: {metadata: *open,
      spec: *claimSpec}}}}
  - &keyPath {<<: *open, properties: {key: *text, mode: *int, path: *text}}
  - &fieldPath {<<: *open, properties: {mode: *int, path: *text, fieldRef: *fieldRef,
      resourceFieldRef: *resourceFieldRef}}
  - &projection {<<: *open, properties: {name: *text, optional: *bool, items: {type: array, items: *keyPath}}}
  - &podFields {dnsPolicy: *text, enableFeatures: *texts, enableServiceLinks: *bool, hostUsers: *bool, image: *text,
      imagePullPolicy: *text, listenLocal: *bool, logFormat: *text, logLevel: *text, minReadySeconds: *int,
      nodeSelector: *labels, paused: *bool, podManagementPolicy: *text, portName: {type: string, default: web},
      priorityClassName: *text, replicas: *int, routePrefix: *text, schedulerName: *text, serviceAccountName: *text,
      serviceName: *text, terminationGracePeriodSeconds: *long, version: *text,
      additionalArgs: {type: array, items: *nameValue}, affinity: {<<: *open, properties:
      {nodeAffinity: {<<: *open, properties:
      {preferredDuringSchedulingIgnoredDuringExecution: {type: array, items: {<<: *open, properties: {weight: *int,
      preference: *nodeTerm}}}, requiredDuringSchedulingIgnoredDuringExecution: {<<: *open, properties:
      {nodeSelectorTerms: {type: array, items: *nodeTerm}}}}}, podAffinity: *podAffinity,
      podAntiAffinity: *podAffinity}}, containers: {type: array, items: *container}, dnsConfig: {<<: *open, properties:
      {nameservers: *texts, searches: *texts, options: {type: array, items: *nameValue}}},
      hostAliases: {type: array, items: {<<: *open, properties: {hostnames: *texts, ip: *text}}},
      imagePullSecrets: {type: array, items: *nameRef}, initContainers: {type: array, items: *container},
      podMetadata: *podMetadata, resources: *resources, securityContext: {<<: *open, properties: {fsGroup: *long,
      fsGroupChangePolicy: *text, runAsGroup: *long, runAsNonRoot: *bool, runAsUser: *long, seLinuxChangePolicy: *text,
      supplementalGroupsPolicy: *text, appArmorProfile: *profile, seLinuxOptions: *seLinuxOptions,
      seccompProfile: *profile, supplementalGroups: {type: array, items: *long},
      sysctls: {type: array, items: *nameValue}, windowsOptions: *windowsOptions}}, storage: {<<: *open, properties:
      {disableMountSubPath: *bool, emptyDir: *emptyDir, ephemeral: *ephemeral,
      volumeClaimTemplate: {<<: *open, properties: {apiVersion: *text, kind: *text, metadata: *podMetadata,
      spec: *claimSpec, status: {<<: *open, properties: {accessModes: *texts, allocatedResourceStatuses: *labels,
      currentVolumeAttributesClassName: *text, phase: *text,
      allocatedResources: {type: object, additionalProperties: *quantity},
      capacity: {type: object, additionalProperties: *quantity},
      conditions: {type: array, items: {<<: *open, properties: {lastProbeTime: *time, lastTransitionTime: *time,
      message: *text, reason: *text, status: *text, type: *text}}}, modifyVolumeStatus: {<<: *open, properties:
      {status: *text, targetVolumeAttributesClassName: *text}}}}}}}},
      tolerations: {type: array, items: {<<: *open, properties: {effect: *text, key: *text, operator: *text,
      tolerationSeconds: *long, value: *text}}}, updateStrategy: {<<: *open, properties: {type: *text,
      rollingUpdate: {<<: *open, properties: {maxUnavailable: *intOrText}}}},
      volumeMounts: {type: array, items: *mount}, volumes: {type: array, items: {<<: *open, properties: {name: *text,
      awsElasticBlockStore: {<<: *open, properties: {fsType: *text, partition: *int, readOnly: *bool, volumeID: *text}},
      azureDisk: {<<: *open, properties: {cachingMode: *text, diskName: *text, diskURI: *text, fsType: *text,
      kind: *text, readOnly: *bool}}, azureFile: {<<: *open, properties: {readOnly: *bool, secretName: *text,
      shareName: *text}}, cephfs: {<<: *open, properties: {monitors: *texts, path: *text, readOnly: *bool,
      secretFile: *text, user: *text, secretRef: *nameRef}}, cinder: {<<: *open, properties: {fsType: *text,
      readOnly: *bool, volumeID: *text, secretRef: *nameRef}}, configMap: {<<: *open, properties: {defaultMode: *int,
      name: *text, optional: *bool, items: {type: array, items: *keyPath}}}, csi: {<<: *open, properties:
      {driver: *text, fsType: *text, readOnly: *bool, volumeAttributes: *labels, nodePublishSecretRef: *nameRef}},
      downwardAPI: {<<: *open, properties: {defaultMode: *int, items: {type: array, items: *fieldPath}}},
      emptyDir: *emptyDir, ephemeral: *ephemeral, fc: {<<: *open, properties: {fsType: *text, lun: *int,
      readOnly: *bool, targetWWNs: *texts, wwids: *texts}}, flexVolume: {<<: *open, properties: {driver: *text,
      fsType: *text, options: *labels, readOnly: *bool, secretRef: *nameRef}}, flocker: {<<: *open, properties:
      {datasetName: *text, datasetUUID: *text}}, gcePersistentDisk: {<<: *open, properties: {fsType: *text,
      partition: *int, pdName: *text, readOnly: *bool}}, gitRepo: {<<: *open, properties: {directory: *text,
      repository: *text, revision: *text}}, glusterfs: {<<: *open, properties: {endpoints: *text, path: *text,
      readOnly: *bool}}, hostPath: {<<: *open, properties: {path: *text, type: *text}}, image: {<<: *open, properties:
      {pullPolicy: *text, reference: *text}}, iscsi: {<<: *open, properties: {chapAuthDiscovery: *bool,
      chapAuthSession: *bool, fsType: *text, initiatorName: *text, iqn: *text, iscsiInterface: *text, lun: *int,
      portals: *texts, readOnly: *bool, targetPortal: *text, secretRef: *nameRef}}, nfs: {<<: *open, properties:
      {path: *text, readOnly: *bool, server: *text}}, persistentVolumeClaim: {<<: *open, properties: {claimName: *text,
      readOnly: *bool}}, photonPersistentDisk: {<<: *open, properties: {fsType: *text, pdID: *text}},
      portworxVolume: {<<: *open, properties: {fsType: *text, readOnly: *bool, volumeID: *text}},
      projected: {<<: *open, properties: {defaultMode: *int, sources: {type: array, items: {<<: *open, properties:
      {clusterTrustBundle: {<<: *open, properties: {name: *text, optional: *bool, path: *text, signerName: *text,
      labelSelector: *selector}}, configMap: *projection, downwardAPI: {<<: *open, properties:
      {items: {type: array, items: *fieldPath}}}, podCertificate: {<<: *open, properties: {certificateChainPath: *text,
      credentialBundlePath: *text, keyPath: *text, keyType: *text, maxExpirationSeconds: *int, signerName: *text,
      userAnnotations: *labels}}, secret: *projection, serviceAccountToken: {<<: *open, properties: {audience: *text,
      expirationSeconds: *long, path: *text}}}}}}}, quobyte: {<<: *open, properties: {group: *text, readOnly: *bool,
      registry: *text, tenant: *text, user: *text, volume: *text}}, rbd: {<<: *open, properties: {fsType: *text,
      image: *text, keyring: *text, monitors: *texts, pool: *text, readOnly: *bool, user: *text, secretRef: *nameRef}},
      scaleIO: {<<: *open, properties: {fsType: *text, gateway: *text, protectionDomain: *text, readOnly: *bool,
      sslEnabled: *bool, storageMode: *text, storagePool: *text, system: *text, volumeName: *text,
      secretRef: *nameRef}}, secret: {<<: *open, properties: {defaultMode: *int, optional: *bool, secretName: *text,
      items: {type: array, items: *keyPath}}}, storageos: {<<: *open, properties: {fsType: *text, readOnly: *bool,
      volumeName: *text, volumeNamespace: *text, secretRef: *nameRef}}, vsphereVolume: {<<: *open, properties:
      {fsType: *text, storagePolicyID: *text, storagePolicyName: *text, volumePath: *text}}}}}}
  - &apiRef {<<: *open, properties: {apiURL: *text}}
  - &serverTls {<<: *open, properties: {certFile: *text, cipherSuites: *texts, clientAuthType: *text,
      clientCAFile: *text, curvePreferences: *texts, keyFile: *text, maxVersion: *text, minVersion: *text,
      preferServerCipherSuites: *bool, cert: *source, client_ca: *source, keySecret: *keyRef}}
  - &persistentVolumeClaimRetentionPolicy {<<: *open, properties: {whenDeleted: *text, whenScaled: *text}}
  - &topologySpreadConstraints {<<: *open, properties: {matchLabelKeys: *texts, maxSkew: *int, minDomains: *int,
      nodeAffinityPolicy: *text, nodeTaintsPolicy: *text, topologyKey: *text, whenUnsatisfiable: *text,
      labelSelector: *selector}}
  - &webHttp {<<: *open, properties: {http2: *bool, headers: {<<: *open, properties: {contentSecurityPolicy: *text,
      strictTransportSecurity: *text, xContentTypeOptions: *text, xFrameOptions: *text, xXSSProtection: *text}}}}
  - &Alertmanager {<<: *open, properties: {<<: *podFields, additionalPeers: *texts, automountServiceAccountToken: *bool,
      baseImage: *text, clusterAdvertiseAddress: *text, clusterGossipInterval: *text, clusterLabel: *text,
      clusterPeerTimeout: *text, clusterPushpullInterval: *text, configMaps: *texts, configSecret: *text,
      externalUrl: *text, forceEnableClusterMode: *bool, hostNetwork: *bool, retention: {type: string, default: 120h},
      secrets: *texts, sha: *text, tag: *text, alertmanagerConfigMatcherStrategy: {<<: *open, properties:
      {type: {type: string, default: OnNamespace}}}, alertmanagerConfigNamespaceSelector: *selector,
      alertmanagerConfigSelector: *selector, alertmanagerConfiguration: {<<: *open, properties: {name: *text,
      global: {<<: *open, properties: {pagerdutyUrl: *text, resolveTimeout: *text, httpConfig: {<<: *open, properties:
      {<<: *proxyFields, enableHttp2: *bool, followRedirects: *bool, authorization: *authorization,
      basicAuth: *basicAuth, bearerTokenSecret: *keyRef, oauth2: *oauth2, tlsConfig: *tls}}, jira: *apiRef,
      opsGenieApiKey: *keyRef, opsGenieApiUrl: *keyRef, rocketChat: {<<: *open, properties: {apiURL: *text,
      token: *keyRef, tokenID: *keyRef}}, slackApiUrl: *keyRef, smtp: {<<: *open, properties: {authIdentity: *text,
      authUsername: *text, forceImplicitTLS: *bool, from: *text, hello: *text, requireTLS: *bool, authPassword: *keyRef,
      authSecret: *keyRef, smartHost: {<<: *open, properties: {host: *text, port: *text}}, tlsConfig: *tls}},
      telegram: *apiRef, victorops: {<<: *open, properties: {apiURL: *text, apiKey: *keyRef}}, webex: *apiRef,
      wechat: {<<: *open, properties: {apiCorpID: *text, apiURL: *text, apiSecret: *keyRef}}}},
      templates: {type: array, items: *source}}}, clusterTLS: {<<: *open, properties: {client: *tls,
      server: *serverTls}}, limits: {<<: *open, properties: {maxPerSilenceBytes: *text, maxSilences: *int}},
      persistentVolumeClaimRetentionPolicy: *persistentVolumeClaimRetentionPolicy,
      topologySpreadConstraints: {type: array, items: *topologySpreadConstraints}, web: {<<: *open, properties:
      {getConcurrency: *int, timeout: *count, httpConfig: *webHttp, tlsConfig: *serverTls}}}}
  - &fileAuthorization {<<: *open, properties: {credentialsFile: *text, type: *text, credentials: *keyRef}}
  - &excludedFromEnforcement {<<: *open, properties: {group: {type: string, default: monitoring.coreos.com},
      name: *text, namespace: *text, resource: *text}}
  - &remoteWrite {<<: *open, properties: {<<: *proxyFields, bearerToken: *text, bearerTokenFile: *text,
      enableHTTP2: *bool, followRedirects: *bool, headers: *labels, messageVersion: *text, name: *text,
      remoteTimeout: *text, roundRobinDNS: *bool, sendExemplars: *bool, sendNativeHistograms: *bool, url: *text,
      authorization: *fileAuthorization, azureAd: {<<: *open, properties: {cloud: *text, scope: *text,
      managedIdentity: {<<: *open, properties: {clientId: *text}}, oauth: {<<: *open, properties: {clientId: *text,
      tenantId: *text, clientSecret: *keyRef}}, sdk: {<<: *open, properties: {tenantId: *text}},
      workloadIdentity: {<<: *open, properties: {clientId: *text, tenantId: *text}}}}, basicAuth: *basicAuth,
      metadataConfig: {<<: *open, properties: {maxSamplesPerSend: *int, send: *bool, sendInterval: *text}},
      oauth2: *oauth2, queueConfig: {<<: *open, properties: {batchSendDeadline: *text, capacity: *long,
      maxBackoff: *text, maxRetries: *long, maxSamplesPerSend: *long, maxShards: *long, minBackoff: *text,
      minShards: *long, retryOnRateLimit: *bool, sampleAgeLimit: *text}}, sigv4: *sigv4, tlsConfig: *fileTls,
      writeRelabelConfigs: {type: array, items: *relabeling}}}
  - &scraperFields {<<: *podFields, automountServiceAccountToken: *bool, bodySizeLimit: *text, configMaps: *texts,
      convertClassicHistogramsToNHCB: *bool, enableOTLPReceiver: *bool, enableRemoteWriteReceiver: *bool,
      enforcedBodySizeLimit: *text, enforcedKeepDroppedTargets: *count, enforcedLabelLimit: *count,
      enforcedLabelNameLengthLimit: *count, enforcedLabelValueLengthLimit: *count, enforcedNamespaceLabel: *text,
      enforcedSampleLimit: *count, enforcedTargetLimit: *count, externalLabels: *labels, externalUrl: *text,
      hostNetwork: *bool, ignoreNamespaceSelectors: *bool, keepDroppedTargets: *count, labelLimit: *count,
      labelNameLengthLimit: *count, labelValueLengthLimit: *count, maximumStartupDurationSeconds: *int,
      nameEscapingScheme: *text, nameValidationScheme: *text, overrideHonorLabels: *bool,
      overrideHonorTimestamps: *bool, podTargetLabels: *texts, prometheusExternalLabelName: *text,
      reloadStrategy: *text, remoteWriteReceiverMessageVersions: *texts, replicaExternalLabelName: *text,
      sampleLimit: *count, scrapeClassicHistograms: *bool, scrapeFailureLogFile: *text,
      scrapeInterval: {type: string, default: 30s}, scrapeNativeHistograms: *bool, scrapeProtocols: *texts,
      scrapeTimeout: *text, secrets: *texts, serviceDiscoveryRole: *text, shards: *int, targetLimit: *count,
      walCompression: *bool, additionalScrapeConfigs: *keyRef, apiserverConfig: {<<: *open, properties:
      {<<: *proxyFields, bearerToken: *text, bearerTokenFile: *text, host: *text, authorization: *fileAuthorization,
      basicAuth: *basicAuth, tlsConfig: *fileTls}}, arbitraryFSAccessThroughSMs: {<<: *open, properties: {deny: *bool}},
      excludedFromEnforcement: {type: array, items: *excludedFromEnforcement}, otlp: {<<: *open, properties:
      {convertHistogramsToNHCB: *bool, ignoreResourceAttributes: *texts, keepIdentifyingResourceAttributes: *bool,
      promoteAllResourceAttributes: *bool, promoteResourceAttributes: *texts, promoteScopeMetadata: *bool,
      translationStrategy: *text}}, persistentVolumeClaimRetentionPolicy: *persistentVolumeClaimRetentionPolicy,
      podMonitorNamespaceSelector: *selector, podMonitorSelector: *selector, probeNamespaceSelector: *selector,
      probeSelector: *selector, remoteWrite: {type: array, items: *remoteWrite}, runtime: {<<: *open, properties:
      {goGC: *int}}, scrapeClasses: {type: array, items: {<<: *open, properties: {default: *bool,
      fallbackScrapeProtocol: *text, name: *text, attachMetadata: *attachMetadata, authorization: *fileAuthorization,
      metricRelabelings: {type: array, items: *relabeling}, relabelings: {type: array, items: *relabeling},
      tlsConfig: *fileTls}}}, scrapeConfigNamespaceSelector: *selector, scrapeConfigSelector: *selector,
      serviceMonitorNamespaceSelector: *selector, serviceMonitorSelector: *selector,
      topologySpreadConstraints: {type: array, items: {<<: *open, properties: {additionalLabelSelectors: *text,
      matchLabelKeys: *texts, maxSkew: *int, minDomains: *int, nodeAffinityPolicy: *text, nodeTaintsPolicy: *text,
      topologyKey: *text, whenUnsatisfiable: *text, labelSelector: *selector}}}, tracingConfig: {<<: *open, properties:
      {clientType: *text, compression: *text, endpoint: *text, headers: *labels, insecure: *bool,
      samplingFraction: *quantity, timeout: *text, tlsConfig: *fileTls}}, tsdb: {<<: *open, properties:
      {outOfOrderTimeWindow: *text}}, web: {<<: *open, properties: {maxConnections: *int, pageTitle: *text,
      httpConfig: *webHttp, tlsConfig: *serverTls}}}
  - &prometheusRulesExcludedFromEnforce {<<: *open, properties: {ruleName: *text, ruleNamespace: *text}}
  - &Prometheus {<<: *open, properties: {<<: *scraperFields, allowOverlappingBlocks: *bool, baseImage: *text,
      disableCompaction: *bool, enableAdminAPI: *bool, evaluationInterval: {type: string, default: 30s},
      queryLogFile: *text, retention: *text, retentionSize: *text, ruleQueryOffset: *text, sha: *text, tag: *text,
      additionalAlertManagerConfigs: *keyRef, additionalAlertRelabelConfigs: *keyRef, alerting: {<<: *open, properties:
      {alertmanagers: {type: array, items: {<<: *open, properties: {<<: *proxyFields, apiVersion: *text,
      bearerTokenFile: *text, enableHttp2: *bool, name: *text, namespace: *text, pathPrefix: *text, port: *intOrText,
      scheme: *text, timeout: *text, alertRelabelings: {type: array, items: *relabeling}, authorization: *authorization,
      basicAuth: *basicAuth, relabelings: {type: array, items: *relabeling}, sigv4: *sigv4, tlsConfig: *fileTls}}}}},
      exemplars: {<<: *open, properties: {maxSize: *long}},
      prometheusRulesExcludedFromEnforce: {type: array, items: *prometheusRulesExcludedFromEnforce},
      query: {<<: *open, properties: {lookbackDelta: *text, maxConcurrency: *int, maxSamples: *int, timeout: *text}},
      remoteRead: {type: array, items: {<<: *open, properties: {<<: *proxyFields, bearerToken: *text,
      bearerTokenFile: *text, filterExternalLabels: *bool, followRedirects: *bool, headers: *labels, name: *text,
      readRecent: *bool, remoteTimeout: *text, requiredMatchers: *labels, url: *text, authorization: *fileAuthorization,
      basicAuth: *basicAuth, oauth2: *oauth2, tlsConfig: *fileTls}}}, ruleNamespaceSelector: *selector,
      ruleSelector: *selector, rules: {<<: *open, properties: {alert: {<<: *open, properties: {forGracePeriod: *text,
      forOutageTolerance: *text, resendDelay: *text}}}}, shardRetentionPolicy: {<<: *open, properties:
      {whenScaled: *text, retain: {<<: *open, properties: {retentionPeriod: *text}}}}, thanos: {<<: *open, properties:
      {baseImage: *text, blockSize: {type: string, default: 2h}, getConfigInterval: *text, getConfigTimeout: *text,
      grpcListenLocal: *bool, httpListenLocal: *bool, image: *text, listenLocal: *bool, logFormat: *text,
      logLevel: *text, minTime: *text, objectStorageConfigFile: *text, readyTimeout: *text, sha: *text, tag: *text,
      tracingConfigFile: *text, version: *text, additionalArgs: {type: array, items: *nameValue},
      grpcServerTlsConfig: *fileTls, objectStorageConfig: *keyRef, resources: *resources, tracingConfig: *keyRef,
      volumeMounts: {type: array, items: *mount}}}}}
  - &PrometheusAgent {<<: *open, properties: {<<: *scraperFields, mode: *text}}
  - &ThanosRuler {<<: *open, properties: {<<: *podFields, alertDropLabels: *texts, alertQueryUrl: *text,
      alertRelabelConfigFile: *text, alertmanagersUrl: *texts, enforcedNamespaceLabel: *text,
      evaluationInterval: {type: string, default: 15s}, externalPrefix: *text, labels: *labels,
      objectStorageConfigFile: *text, queryEndpoints: *texts, resendDelay: *text,
      retention: {type: string, default: 24h}, ruleConcurrentEval: *int, ruleGracePeriod: *text,
      ruleOutageTolerance: *text, ruleQueryOffset: *text, tracingConfigFile: *text, alertRelabelConfigs: *keyRef,
      alertmanagersConfig: *keyRef, excludedFromEnforcement: {type: array, items: *excludedFromEnforcement},
      grpcServerTlsConfig: *fileTls, objectStorageConfig: *keyRef,
      prometheusRulesExcludedFromEnforce: {type: array, items: *prometheusRulesExcludedFromEnforce},
      queryConfig: *keyRef, remoteWrite: {type: array, items: *remoteWrite}, ruleNamespaceSelector: *selector,
      ruleSelector: *selector, topologySpreadConstraints: {type: array, items: *topologySpreadConstraints},
      tracingConfig: *keyRef, web: {<<: *open, properties: {httpConfig: *webHttp, tlsConfig: *serverTls}}}}

parts:
  - &crd {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition}
  # Where upstream's are installed already, those stay.
  - &ifAbsent {fitout.dev/if-absent: "true"}
  - &group {group: monitoring.coreos.com, scope: Namespaced}
  - &category {categories: [prometheus-operator]}
  - &root {type: object, required: [spec]}
  - &age {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
  - &version {name: v1, served: true, storage: true, subresources: {status: {}}, additionalPrinterColumns: [*age]}
  - &server
    <<: *version
    additionalPrinterColumns:
      - {name: Version, type: string, jsonPath: .spec.version}
      - {name: Replicas, type: integer, jsonPath: .spec.replicas}
      - {name: Ready, type: integer, jsonPath: .status.availableReplicas}
      - {name: Reconciled, type: string, jsonPath: ".status.conditions[?(@.type == 'Reconciled')].status"}
      - {name: Available, type: string, jsonPath: ".status.conditions[?(@.type == 'Available')].status"}
      - *age
  - &byReplicas
    status: {}
    scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .status.selector}
  - &byShards
    status: {}
    scale: {specReplicasPath: .spec.shards, statusReplicasPath: .status.shards, labelSelectorPath: .status.selector}

items:
  - <<: *crd
    metadata: {name: servicemonitors.monitoring.coreos.com, annotations: *ifAbsent}
    spec:
      <<: *group
      names: {<<: *category, kind: ServiceMonitor, plural: servicemonitors, shortNames: [smon]}
      versions:
        - <<: *version
          schema: {openAPIV3Schema: {<<: *root, properties: {spec: *ServiceMonitor, status: *open}}}
  - <<: *crd
    metadata: {name: podmonitors.monitoring.coreos.com, annotations: *ifAbsent}
    spec:
      <<: *group
      names: {<<: *category, kind: PodMonitor, plural: podmonitors, shortNames: [pmon]}
      versions:
        - <<: *version
          schema: {openAPIV3Schema: {<<: *root, properties: {spec: *PodMonitor, status: *open}}}
  - <<: *crd
    metadata: {name: probes.monitoring.coreos.com, annotations: *ifAbsent}
    spec:
      <<: *group
      names: {<<: *category, kind: Probe, plural: probes, shortNames: [prb]}
      versions:
        - <<: *version
          schema: {openAPIV3Schema: {<<: *root, properties: {spec: *Probe, status: *open}}}
  - <<: *crd
    metadata: {name: prometheusrules.monitoring.coreos.com, annotations: *ifAbsent}
    spec:
      <<: *group
      names: {<<: *category, kind: PrometheusRule, plural: prometheusrules, shortNames: [promrule]}
      versions:
        - <<: *version
          schema: {openAPIV3Schema: {<<: *root, properties: {spec: *PrometheusRule, status: *open}}}
  - <<: *crd
    metadata: {name: scrapeconfigs.monitoring.coreos.com, annotations: *ifAbsent}
    spec:
      <<: *group
      names: {<<: *category, kind: ScrapeConfig, plural: scrapeconfigs, shortNames: [scfg]}
      versions:
        - <<: *version
          name: v1alpha1
          schema: {openAPIV3Schema: {<<: *root, properties: {spec: *ScrapeConfig, status: *open}}}
  - <<: *crd
    metadata: {name: alertmanagerconfigs.monitoring.coreos.com, annotations: *ifAbsent}
    spec:
      <<: *group
      names: {<<: *category, kind: AlertmanagerConfig, plural: alertmanagerconfigs, shortNames: [amcfg]}
      versions:
        - <<: *version
          name: v1alpha1
          schema: {openAPIV3Schema: {<<: *root, properties: {spec: *AlertmanagerConfig, status: *open}}}
  - <<: *crd
    metadata: {name: alertmanagers.monitoring.coreos.com, annotations: *ifAbsent}
    spec:
      <<: *group
      names: {<<: *category, kind: Alertmanager, plural: alertmanagers, shortNames: [am]}
      versions:
        - <<: *server
          subresources: *byReplicas
          schema: {openAPIV3Schema: {<<: *root, properties: {spec: *Alertmanager, status: *open}}}
  - <<: *crd
    metadata: {name: prometheuses.monitoring.coreos.com, annotations: *ifAbsent}
    spec:
      <<: *group
      names: {<<: *category, kind: Prometheus, plural: prometheuses, shortNames: [prom]}
      versions:
        - <<: *server
          subresources: *byShards
          schema: {openAPIV3Schema: {<<: *root, properties: {spec: *Prometheus, status: *open}}}
  - <<: *crd
    metadata: {name: prometheusagents.monitoring.coreos.com, annotations: *ifAbsent}
    spec:
      <<: *group
      names: {<<: *category, kind: PrometheusAgent, plural: prometheusagents, shortNames: [promagent]}
      versions:
        - <<: *server
          name: v1alpha1
          subresources: *byShards
          schema: {openAPIV3Schema: {<<: *root, properties: {spec: *PrometheusAgent, status: *open}}}
  - <<: *crd
    metadata: {name: thanosrulers.monitoring.coreos.com, annotations: *ifAbsent}
    spec:
      <<: *group
      names: {<<: *category, kind: ThanosRuler, plural: thanosrulers, shortNames: [ruler]}
      versions:
        - <<: *server
          schema: {openAPIV3Schema: {<<: *root, properties: {spec: *ThanosRuler, status: *open}}}
