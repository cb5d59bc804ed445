{{- $certificate := .Values.admissionController.certificate }}
{{- if eq $certificate.source "cert-manager" }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "vpa.metadata" (list . "vpa-webhook") | nindent 2 }}
spec:
  secretName: {{ $certificate.secretName | quote }}
  commonName: vpa-webhook
  dnsNames:
    - vpa-webhook.{{ .Release.Namespace }}.svc
  issuerRef:
    {{- $certificate.issuerRef | default (dict "kind" "Issuer" "name" "vpa-webhook") | toYaml | nindent 4 }}
{{- if not $certificate.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "vpa.metadata" (list . "vpa-webhook") | nindent 2 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
