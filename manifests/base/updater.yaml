# Written by `make generate` from manifests/chart. Do not edit.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "kube-system"
  name: vpa-updater
  labels:
    app.kubernetes.io/part-of: scoped-vpa
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scoped-vpa:updater
  labels:
    app.kubernetes.io/part-of: scoped-vpa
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
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: scoped-vpa:updater
  labels:
    app.kubernetes.io/part-of: scoped-vpa
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: scoped-vpa:updater
subjects:
  - kind: ServiceAccount
    name: vpa-updater
    namespace: "kube-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: "kube-system"
  name: scoped-vpa:updater
  labels:
    app.kubernetes.io/part-of: scoped-vpa
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["vpa-updater"]
    verbs: [get, update]
  # The updater evicts only while the webhook renews this Lease.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["vpa-admission-controller"]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: "kube-system"
  name: scoped-vpa:updater
  labels:
    app.kubernetes.io/part-of: scoped-vpa
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: scoped-vpa:updater
subjects:
  - kind: ServiceAccount
    name: vpa-updater
    namespace: "kube-system"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: "kube-system"
  name: vpa-updater
  labels:
    app.kubernetes.io/part-of: scoped-vpa
spec:
  replicas: 1
  # In an upgrade the old pods stop at once, so that they act on nothing that a newer recommender writes.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 100%}
  selector:
    matchLabels:
      app: vpa-updater
  template:
    metadata:
      labels:
        app: vpa-updater
        app.kubernetes.io/part-of: scoped-vpa
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict: "true"
    spec:
      serviceAccountName: vpa-updater
      priorityClassName: "system-cluster-critical"
      securityContext:
        # The images name their user, 65534. OpenShift refuses a pod that does.
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: updater
          image: "localhost/scoped-vpa/vpa-updater:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - "--leader-elect=true"
            - "--leader-elect-resource-namespace=kube-system"
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          ports:
            - name: prometheus
              containerPort: 8943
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
          resources:
            requests:
              cpu: 25m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
