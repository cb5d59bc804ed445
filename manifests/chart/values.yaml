image:
  # Where `make push REGISTRY=...` put the three images.
  registry: localhost/scoped-vpa
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

crds:
  # Helm, Argo CD and Flux never remove the CRDs, so every VPA and its history outlive the release.
  install: true

# Outside kube-system, a system- class comes with the ResourceQuota that GKE asks for.
priorityClassName: system-cluster-critical

# Feature gates for all three services, such as {InPlace: true}.
featureGates: {}

# Namespaces whose VPAs and pods are left alone.
ignoredNamespaces: []

# VpaPolicies, each a name and its spec. docs/policies.md explains them. Give Helm --wait if the same release
# brings their CRD. For example:
#   everywhere:
#     namespaceSelector: {}
#     template:
#       updatePolicy: {updateMode: InPlaceOrRecreate}
policies: {}

# The custom resources that the services may read, each by its CRD's name. Add those that a policy names in
# `kinds`, and those that stand between a VPA's target and its pods. false takes one away.
customResources:
  rollouts.argoproj.io: true
  clusters.postgresql.cnpg.io: true
  kafkanodepools.kafka.strimzi.io: true
  strimzipodsets.core.strimzi.io: true

tenantRoles:
  # Adds VPAs to the roles view, edit and admin, so that a team can manage those of its own namespace.
  enabled: true

recommender:
  replicas: 1
  # Flags without their dashes, such as {recommender-interval: 30s}.
  flags: {}
  # Grants access to external.metrics.k8s.io, which the flag use-external-metrics needs.
  externalMetrics: false
  resources:
    requests: {cpu: 50m, memory: 256Mi}
  env: []
  volumes: []
  volumeMounts: []
  podAnnotations:
    # Otherwise a pod in kube-system keeps Cluster Autoscaler from removing its node.
    cluster-autoscaler.kubernetes.io/safe-to-evict: "true"
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

updater:
  # With false, pods are sized only when they are created.
  enabled: true
  replicas: 1
  flags: {}
  resources:
    requests: {cpu: 25m, memory: 128Mi}
  env: []
  volumes: []
  volumeMounts: []
  podAnnotations:
    # Otherwise a pod in kube-system keeps Cluster Autoscaler from removing its node.
    cluster-autoscaler.kubernetes.io/safe-to-evict: "true"
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

admissionController:
  replicas: 2
  # Ignore admits pods unsized while the webhook is down. Fail refuses them, except for our own.
  failurePolicy: Ignore
  timeoutSeconds: 10
  # For a control plane that cannot reach pod addresses. Each replica then needs a node of its own.
  hostNetwork: false
  # 0 chooses: 10250, which private GKE clusters leave open, or 8000 with hostNetwork.
  # On EKS Fargate, set another than 10250.
  port: 0
  certificate:
    # self-managed, cert-manager, or secret (one of yours, with tls.crt, tls.key and ca.crt).
    source: self-managed
    secretName: vpa-webhook-certs
    # For cert-manager. Empty means a self-signed issuer that the chart creates.
    issuerRef: {}
  flags: {}
  resources:
    requests: {cpu: 25m, memory: 128Mi}
  env: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

monitoring:
  # The first two need the Prometheus Operator's CRDs.
  serviceMonitor:
    enabled: false
    labels: {}
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
