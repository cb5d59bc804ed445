{{- $values := .Values.updater }}
{{- $given := $values.flags | default dict }}
{{- if $values.enabled }}
{{- $flags := dict "leader-elect" true "leader-elect-resource-namespace" .Release.Namespace }}
{{- include "vpa.deployment" (dict "root" . "name" "vpa-updater" "values" $values "metricsPort" 8943 "flags" $flags "stopsFirst" true) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "vpa.clusterMetadata" (list . "scoped-vpa:updater") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods, pods/resize]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers/status]
    verbs: [patch]
  - apiGroups: [scoped-vpa.io]
    resources: [sizingrecords]
    verbs: [create, patch, delete]
  # Paused evictions resume when the webhook's configuration changes.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [vpa-webhook-config]
    verbs: [list, watch]
---
{{ include "vpa.binding" (list . "ClusterRole" "scoped-vpa:updater" "vpa-updater") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "vpa.metadata" (list . "scoped-vpa:updater") | nindent 2 }}
rules:
  {{- include "vpa.leaseRules" (get $given "leader-elect-resource-name" | default "vpa-updater") | nindent 2 }}
  # The updater evicts only while the webhook renews this Lease.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ get $given "admission-controller-status-lease-name" | default "vpa-admission-controller" | quote }}]
    verbs: [get]
---
{{ include "vpa.binding" (list . "Role" "scoped-vpa:updater" "vpa-updater") }}
{{- end }}
