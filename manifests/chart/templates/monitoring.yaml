{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.serviceMonitor.enabled }}
{{- range splitList " " (include "vpa.serviceNames" .) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "vpa.metadata" (list $ (printf "%s-metrics" .)) | nindent 2 }}
    app: {{ . }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app: {{ . }}
  ports:
    - name: prometheus
      port: {{ get (dict "vpa-recommender" 8942 "vpa-updater" 8943 "vpa-admission-controller" 8944) . }}
      targetPort: prometheus
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "vpa.metadata" (list . "scoped-vpa") | nindent 2 }}
    {{- with $monitoring.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  # The alerts and the dashboard expect each job to have its service's name.
  jobLabel: app
  selector:
    matchLabels:
      app.kubernetes.io/part-of: scoped-vpa
      app.kubernetes.io/component: metrics
  endpoints:
    - port: prometheus
      honorLabels: true
{{- end }}
{{- if $monitoring.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "vpa.metadata" (list . "scoped-vpa") | nindent 2 }}
    {{- with $monitoring.alerts.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    {{- range (.Files.Get "files/alerts.yaml" | fromYaml).groups }}
    {{- if or $.Values.updater.enabled (ne .name "vpa-updater") }}
    {{- list . | toYaml | nindent 4 }}
    {{- end }}
    {{- end }}
{{- end }}
{{- if $monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "vpa.metadata" (list . "scoped-vpa-dashboard") | nindent 2 }}
    {{- with $monitoring.dashboard.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
data:
  scoped-vpa.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
