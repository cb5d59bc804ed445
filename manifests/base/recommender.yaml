# Written by `make generate` from manifests/chart. Do not edit.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "kube-system"
  name: vpa-recommender
  labels:
    app.kubernetes.io/part-of: scoped-vpa
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scoped-vpa:recommender
  labels:
    app.kubernetes.io/part-of: scoped-vpa
rules:
  - apiGroups: [""]
    resources: [events, pods]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  # KEDA deletes its HPA while it is paused.
  - apiGroups: [keda.sh]
    resources: [scaledobjects]
    verbs: [list, watch]
  - apiGroups: [metrics.k8s.io]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers/status]
    verbs: [patch]
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalercheckpoints]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [scoped-vpa.io]
    resources: [groupcheckpoints, recommendationslices]
    verbs: [get, list, watch, create, patch, delete]
  # The ledger of requests and nodes.
  - apiGroups: [scoped-vpa.io]
    resources: [ledgerdays]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [scoped-vpa.io]
    resources: [originalsizesets]
    verbs: [list, watch, create, patch]
  # Each VpaPolicy is turned into VPAs.
  - apiGroups: [scoped-vpa.io]
    resources: [vpapolicies]
    verbs: [list, watch]
  - apiGroups: [scoped-vpa.io]
    resources: [vpapolicies/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers]
    verbs: [create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: scoped-vpa:recommender
  labels:
    app.kubernetes.io/part-of: scoped-vpa
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: scoped-vpa:recommender
subjects:
  - kind: ServiceAccount
    name: vpa-recommender
    namespace: "kube-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: "kube-system"
  name: scoped-vpa:recommender
  labels:
    app.kubernetes.io/part-of: scoped-vpa
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["vpa-recommender-lease"]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: "kube-system"
  name: scoped-vpa:recommender
  labels:
    app.kubernetes.io/part-of: scoped-vpa
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: scoped-vpa:recommender
subjects:
  - kind: ServiceAccount
    name: vpa-recommender
    namespace: "kube-system"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: "kube-system"
  name: vpa-recommender
  labels:
    app.kubernetes.io/part-of: scoped-vpa
spec:
  replicas: 1
  selector:
    matchLabels:
      app: vpa-recommender
  template:
    metadata:
      labels:
        app: vpa-recommender
        app.kubernetes.io/part-of: scoped-vpa
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict: "true"
    spec:
      serviceAccountName: vpa-recommender
      priorityClassName: "system-cluster-critical"
      securityContext:
        # The images name their user, 65534. OpenShift refuses a pod that does.
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: recommender
          image: "localhost/scoped-vpa/vpa-recommender:0.2.0"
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
              containerPort: 8942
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
              cpu: 50m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
