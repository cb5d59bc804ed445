# Written by `make generate` from manifests/chart. Do not edit.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scoped-vpa:reader
  labels:
    app.kubernetes.io/part-of: scoped-vpa
rules:
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers]
    verbs: [get, list, watch]
  - apiGroups: [scoped-vpa.io]
    resources: [recommendationslices, sizingrecords]
    verbs: [get, list, watch]
  # `vpa pause --all` is an annotation on this namespace.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [default]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes, replicationcontrollers]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [limitranges, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [get, list, watch]
  # A VPA may target any kind that has a scale subresource.
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [get]
  # The custom resources that a policy may name, or through which pods are owned.
  - apiGroups: [postgresql.cnpg.io]
    resources: [clusters]
    verbs: [get, list, watch]
  - apiGroups: [kafka.strimzi.io]
    resources: [kafkanodepools]
    verbs: [get, list, watch]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [get, list, watch]
  - apiGroups: [core.strimzi.io]
    resources: [strimzipodsets]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: scoped-vpa:reader
  labels:
    app.kubernetes.io/part-of: scoped-vpa
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: scoped-vpa:reader
subjects:
  - kind: ServiceAccount
    name: vpa-recommender
    namespace: "kube-system"
  - kind: ServiceAccount
    name: vpa-updater
    namespace: "kube-system"
  - kind: ServiceAccount
    name: vpa-admission-controller
    namespace: "kube-system"
