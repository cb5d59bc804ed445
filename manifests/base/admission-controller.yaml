# Written by `make generate` from manifests/chart. Do not edit.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  namespace: "kube-system"
  name: vpa-admission-controller
  labels:
    app.kubernetes.io/part-of: scoped-vpa
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app: vpa-admission-controller
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "kube-system"
  name: vpa-admission-controller
  labels:
    app.kubernetes.io/part-of: scoped-vpa
---
# The webhook keeps its certificate here.
apiVersion: v1
kind: Secret
metadata:
  namespace: "kube-system"
  name: vpa-webhook-certs
  labels:
    app.kubernetes.io/part-of: scoped-vpa
type: Opaque
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scoped-vpa:admission-controller
  labels:
    app.kubernetes.io/part-of: scoped-vpa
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
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: scoped-vpa:admission-controller
  labels:
    app.kubernetes.io/part-of: scoped-vpa
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: scoped-vpa:admission-controller
subjects:
  - kind: ServiceAccount
    name: vpa-admission-controller
    namespace: "kube-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: "kube-system"
  name: scoped-vpa:admission-controller
  labels:
    app.kubernetes.io/part-of: scoped-vpa
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["vpa-admission-controller"]
    verbs: [get, update]
  # No `create`: with it, the webhook could mint a token for any ServiceAccount of this namespace.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: ["vpa-webhook-certs"]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: "kube-system"
  name: scoped-vpa:admission-controller
  labels:
    app.kubernetes.io/part-of: scoped-vpa
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: scoped-vpa:admission-controller
subjects:
  - kind: ServiceAccount
    name: vpa-admission-controller
    namespace: "kube-system"
---
apiVersion: v1
kind: Service
metadata:
  namespace: "kube-system"
  name: vpa-webhook
  labels:
    app.kubernetes.io/part-of: scoped-vpa
spec:
  selector:
    app: vpa-admission-controller
  ports:
    - port: 443
      targetPort: webhook
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: "kube-system"
  name: vpa-admission-controller
  labels:
    app.kubernetes.io/part-of: scoped-vpa
spec:
  replicas: 2
  selector:
    matchLabels:
      app: vpa-admission-controller
  template:
    metadata:
      labels:
        app: vpa-admission-controller
        app.kubernetes.io/part-of: scoped-vpa
    spec:
      serviceAccountName: vpa-admission-controller
      priorityClassName: "system-cluster-critical"
      securityContext:
        # The images name their user, 65534. OpenShift refuses a pod that does.
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: admission-controller
          image: "localhost/scoped-vpa/vpa-admission-controller:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - "--port=10250"
            - "--tls-secret=vpa-webhook-certs"
            - "--webhook-timeout-seconds=10"
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          ports:
            - name: prometheus
              containerPort: 8944
            - name: webhook
              containerPort: 10250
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
          # Keeps answering until every API server has seen the pod leave the Service.
          lifecycle:
            preStop:
              exec:
                command: [sleep, "5"]
          resources:
            requests:
              cpu: 25m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: vpa-admission-controller
---
# The webhook fills this in once it can answer. It is listed here so that uninstalling removes it.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: vpa-webhook-config
  labels:
    app.kubernetes.io/part-of: scoped-vpa
