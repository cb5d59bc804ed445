{{- /* Not in the chart's crds folder: Helm would never upgrade them, and an old CRD prunes spec.scope. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := merge $crd.metadata (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
