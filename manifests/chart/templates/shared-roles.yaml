apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "vpa.clusterMetadata" (list . "scoped-vpa:reader") | nindent 2 }}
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
  {{- range $name, $isGranted := .Values.customResources }}
  {{- if $isGranted }}
  {{- $parts := splitn "." 2 $name }}
  - apiGroups: [{{ $parts._1 }}]
    resources: [{{ $parts._0 }}]
    verbs: [get, list, watch]
  {{- end }}
  {{- end }}
---
{{ include "vpa.binding" (list . "ClusterRole" "scoped-vpa:reader" (include "vpa.serviceNames" .)) }}
