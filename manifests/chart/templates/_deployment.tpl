{{/*
A service's ServiceAccount and Deployment. Takes a dict of root, name, values, metricsPort and flags
(which the user's flags override), for the updater stopsFirst, and for the webhook tlsPort and tlsSecret.
*/}}
{{- define "vpa.deployment" -}}
{{- $all := .root.Values }}
{{- $flags := deepCopy .flags }}
{{- with $all.ignoredNamespaces }}
  {{- $_ := set $flags "ignored-vpa-object-namespaces" (join "," .) }}
{{- end }}
{{- $gates := list }}
{{- range $gate, $on := $all.featureGates }}
  {{- $gates = append $gates (printf "%s=%t" $gate $on) }}
{{- end }}
{{- with $gates }}
  {{- $_ := set $flags "feature-gates" (join "," .) }}
{{- end }}
{{- range $flag, $value := .values.flags }}
  {{- $_ := set $flags $flag $value }}
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "vpa.metadata" (list .root .name) | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "vpa.metadata" (list .root .name) | nindent 2 }}
spec:
  replicas: {{ .values.replicas }}
  {{- if .values.hostNetwork }}
  # A new pod cannot share a node's ports with an old one.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- else if .stopsFirst }}
  # In an upgrade the old pods stop at once, so that they act on nothing that a newer recommender writes.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 100%}
  {{- end }}
  selector:
    matchLabels:
      app: {{ .name }}
  template:
    metadata:
      labels:
        {{- merge (dict "app" .name "app.kubernetes.io/part-of" "scoped-vpa") (.values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ .name }}
      {{- with $all.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      {{- if .values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      securityContext:
        # The images name their user, 65534. OpenShift refuses a pod that does.
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: {{ trimPrefix "vpa-" .name }}
          image: {{ printf "%s/%s:%s" (trimSuffix "/" $all.image.registry) .name ($all.image.tag | default .root.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $all.image.pullPolicy }}
          args:
            {{- range $flag, $value := $flags }}
            - {{ printf "--%s=%s" $flag (include "vpa.flagValue" $value) | quote }}
            {{- end }}
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            {{- with .values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: prometheus
              containerPort: {{ .metricsPort }}
            {{- with .tlsPort }}
            - name: webhook
              containerPort: {{ . }}
            {{- end }}
          startupProbe:
            httpGet: {path: /health-check, port: prometheus}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /health-check, port: prometheus}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /ready, port: prometheus}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- if .tlsPort }}
          # Keeps answering until every API server has seen the pod leave the Service.
          lifecycle:
            preStop:
              exec:
                command: [sleep, "5"]
          {{- end }}
          resources:
            {{- toYaml .values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      {{- $mounts := .values.volumeMounts | default list }}
      {{- $volumes := .values.volumes | default list }}
      {{- with .tlsSecret }}
        {{- $mounts = append $mounts (dict "name" "tls-certs" "mountPath" "/etc/tls-certs" "readOnly" true) }}
        {{- $volumes = append $volumes (dict "name" "tls-certs" "secret" (dict "secretName" .)) }}
      {{- end }}
          {{- with $mounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with $volumes }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- if gt (int .values.replicas) 1 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: {{ .name }}
      {{- end }}
      {{- with $all.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ . | quote }}
        {{- end }}
      {{- end }}
      {{- range $field := list "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
{{- end }}
