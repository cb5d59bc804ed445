{{- $name := "vpa-admission-controller" }}
{{- $values := .Values.admissionController }}
{{- $given := $values.flags | default dict }}
{{- range $flag, $value := dict "port" "port" "tls-secret" "certificate.secretName" }}
  {{- if hasKey $given $flag }}
    {{- fail (printf "set admissionController.%s in place of the flag %s: other objects must agree with it" $value $flag) }}
  {{- end }}
{{- end }}
{{- $secret := $values.certificate.secretName }}
{{- $selfManaged := eq $values.certificate.source "self-managed" }}
{{- $port := include "vpa.webhookPort" . | int }}
{{- if and $values.hostNetwork (eq $port 10250) }}
  {{- fail "with admissionController.hostNetwork, port 10250 is the kubelet's: set another admissionController.port" }}
{{- end }}
{{- $flags := dict "port" $port "webhook-timeout-seconds" $values.timeoutSeconds }}
{{- if eq $values.failurePolicy "Fail" }}
  {{- $_ := set $flags "webhook-failure-policy-fail" true }}
{{- end }}
{{- if $selfManaged }}
  {{- $_ := set $flags "tls-secret" $secret }}
{{- else }}
  {{- $_ := merge $flags (dict "reload-cert" true "client-ca-file" "/etc/tls-certs/ca.crt" "tls-cert-file" "/etc/tls-certs/tls.crt" "tls-private-key" "/etc/tls-certs/tls.key") }}
{{- end }}
{{- include "vpa.deployment" (dict "root" . "name" $name "values" $values "metricsPort" 8944 "flags" $flags "tlsPort" $port "tlsSecret" (ternary "" $secret $selfManaged)) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "vpa.metadata" (list . "vpa-webhook") | nindent 2 }}
spec:
  selector:
    app: {{ $name }}
  ports:
    - port: 443
      {{- /* By name, old and new pods both answer while the port changes. Upstream's pods don't name their 8000. */}}
      targetPort: {{ eq $port 8000 | ternary $port "webhook" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "vpa.metadata" (list . $name) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app: {{ $name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "vpa.clusterMetadata" (list . "scoped-vpa:admission-controller") | nindent 2 }}
rules:
  # A quota is shared among the pods that a workload still lacks.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    verbs: [create]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [vpa-webhook-config]
    verbs: [get, patch]
---
{{ include "vpa.binding" (list . "ClusterRole" "scoped-vpa:admission-controller" $name) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "vpa.metadata" (list . "scoped-vpa:admission-controller") | nindent 2 }}
rules:
  {{- include "vpa.leaseRules" (get $given "status-lease-name" | default $name) | nindent 2 }}
  {{- if $selfManaged }}
  # No `create`: with it, the webhook could mint a token for any ServiceAccount of this namespace.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $secret | quote }}]
    verbs: [get, patch]
  {{- end }}
---
{{ include "vpa.binding" (list . "Role" "scoped-vpa:admission-controller" $name) }}
---
# The webhook fills this in once it can answer. It is listed here so that uninstalling removes it.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "vpa.clusterMetadata" (list . "vpa-webhook-config") | nindent 2 }}
{{- if $selfManaged }}
---
# The webhook keeps its certificate here.
apiVersion: v1
kind: Secret
metadata:
  {{- include "vpa.metadata" (list . $secret) | nindent 2 }}
type: Opaque
{{- end }}
