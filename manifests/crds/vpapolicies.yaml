# Made by `make generate`; edit the code instead.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: vpapolicies.scoped-vpa.io
  labels:
    app.kubernetes.io/part-of: scoped-vpa
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: scoped-vpa.io
  scope: Cluster
  names:
    kind: VpaPolicy
    listKind: VpaPolicyList
    plural: vpapolicies
    singular: vpapolicy
    shortNames:
    - vpapol
  versions:
  - name: v1alpha1
    storage: true
    served: true
    schema:
      openAPIV3Schema:
        description: Keeps one VPA for each workload that it selects.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            type: object
            properties:
              namespaceSelector:
                type: object
                properties:
                  matchLabels:
                    type: object
                    additionalProperties:
                      type: string
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      maxLength: 63
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          type: string
                          pattern: ^(?:[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          maxLength: 317
                        operator:
                          type: string
                          enum:
                          - DoesNotExist
                          - Exists
                          - In
                          - NotIn
                        values:
                          type: array
                          items:
                            type: string
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            maxLength: 63
                      required:
                      - key
                      - operator
                      x-kubernetes-validations:
                      - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                        message: values must be given exactly when operator is In or NotIn
                    maxItems: 64
                description: '{} selects all. A system namespace must be named by its label kubernetes.io/metadata.name.'
              workloadSelector:
                type: object
                properties:
                  matchLabels:
                    type: object
                    additionalProperties:
                      type: string
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      maxLength: 63
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          type: string
                          pattern: ^(?:[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          maxLength: 317
                        operator:
                          type: string
                          enum:
                          - DoesNotExist
                          - Exists
                          - In
                          - NotIn
                        values:
                          type: array
                          items:
                            type: string
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            maxLength: 63
                      required:
                      - key
                      - operator
                      x-kubernetes-validations:
                      - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                        message: values must be given exactly when operator is In or NotIn
                    maxItems: 64
                description: By a workload's own labels, not its pods'.
              kinds:
                type: array
                items:
                  type: string
                  pattern: ^(Deployment|ReplicaSet|StatefulSet|DaemonSet|Job|CronJob|ReplicationController|Deployment\.apps|ReplicaSet\.apps|StatefulSet\.apps|DaemonSet\.apps|Job\.batch|CronJob\.batch|[A-Za-z][A-Za-z0-9]*(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?){2,})$
                  maxLength: 317
                maxItems: 64
                description: Built-in kinds, and custom ones as Kind.group. An operator's kind covers what its objects
                  own. The default is Deployment, StatefulSet, DaemonSet, CronJob, Rollout.argoproj.io.
              groupPodsBy:
                type: array
                items:
                  type: string
                  pattern: ^(?:[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                  maxLength: 317
                maxItems: 16
                description: Label keys of pods that have no lasting owner. Each set of values gets a VPA with a
                  podSelector, up to 500 in a namespace. A pod needs at least one of the keys.
              daemonSetScope:
                type: string
                pattern: ^$|^(?:[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                maxLength: 317
                description: The scope of a DaemonSet's VPA. The default is kubernetes.io/hostname, and "" gives
                  all nodes one size. A scope in the template wins.
              priority:
                type: integer
                format: int32
                description: Of two policies the higher wins, then the name that sorts first.
              template:
                type: object
                properties:
                  targetRef:
                    type: object
                    description: 'Not allowed: the policy sets it.'
                  scope:
                    type: string
                    pattern: ^$|^(?:[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    maxLength: 317
                    description: 'A node label key: pods on nodes with the same value share a size. statefulset.kubernetes.io/pod-name
                      and apps.kubernetes.io/pod-index are read from the pod.'
                  scopeFallbacks:
                    type: array
                    items:
                      type: string
                      pattern: ^(?:[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      maxLength: 317
                    maxItems: 8
                    description: Label keys to try, in order, for a pod whose group has no recommendation yet. The
                      default for hostname scope is the instance type; [] turns it off.
                    x-kubernetes-list-type: set
                  updatePolicy:
                    type: object
                    properties:
                      updateMode:
                        type: string
                        enum:
                        - 'Off'
                        - Initial
                        - Recreate
                        - InPlaceOrRecreate
                        - InPlace
                        - Auto
                        description: The default is Off.
                        default: 'Off'
                      minReplicas:
                        type: integer
                        format: int32
                        description: Fewer live pods than this are left alone.
                        minimum: 1
                      evictionRequirements:
                        type: array
                        items:
                          type: object
                          properties:
                            resources:
                              type: array
                              items:
                                type: string
                              description: The requirement must hold for at least one of these.
                            changeRequirement:
                              type: string
                              enum:
                              - TargetHigherThanRequests
                              - TargetLowerThanRequests
                          required:
                          - resources
                          - changeRequirement
                        description: A pod is evicted or resized only if all of these hold.
                      evictAfterOOMSeconds:
                        type: integer
                        minimum: 1
                        description: An OOM kill this soon after a start updates the pod. Gate PerVPAConfig.
                      initialDelaySeconds:
                        type: integer
                        minimum: 1
                        maximum: 7776000
                        description: For this long after the VPA is created, it is in mode Off and says InitialDelayActive.
                      learningPeriod:
                        type: string
                        pattern: "^(0|(([0-9]+\\.?[0-9]*|\\.[0-9]+)(ns|us|\xB5s|\u03BCs|ms|s|m|h))+)$"
                        maxLength: 32
                        description: The history that a container needs before it is shrunk. It replaces the recommender's
                          --scope-warmup-cpu and --scope-warmup-memory. "0s" acts at once.
                      windows:
                        type: array
                        items:
                          type: object
                          properties:
                            schedule:
                              type: string
                              maxLength: 256
                              description: When it opens, in cron's five fields.
                            duration:
                              type: string
                              pattern: "^(0|(([0-9]+\\.?[0-9]*|\\.[0-9]+)(ns|us|\xB5s|\u03BCs|ms|s|m|h))+)$"
                              maxLength: 32
                              description: How long it stays open, as in 3h.
                            timeZone:
                              type: string
                              maxLength: 64
                              description: An IANA name, such as Europe/Berlin. The default is UTC.
                          required:
                          - schedule
                          - duration
                        maxItems: 16
                        description: Outside these, no running pod is shrunk, evicted or restarted. Empty means
                          at any time.
                      maxDecrease:
                        type: object
                        properties:
                          percent:
                            type: integer
                            minimum: 1
                            maximum: 100
                            description: How far a request or limit may fall in one period.
                          every:
                            type: string
                            pattern: "^(0|(([0-9]+\\.?[0-9]*|\\.[0-9]+)(ns|us|\xB5s|\u03BCs|ms|s|m|h))+)$"
                            maxLength: 32
                            description: The period. The default is 24h.
                        required:
                        - percent
                        description: Shrinks in steps, for new pods too.
                      allowQosChange:
                        type: boolean
                        description: Lets a Guaranteed pod become Burstable, so that its requests can fall. RequestsOnly
                          implies it.
                      disabledSafeguards:
                        type: array
                        items:
                          type: string
                          enum:
                          - LimitFloors
                          - OomRecovery
                          - RestartBudget
                          - Rollback
                        description: Safeguards to do without, as upstream does.
                    default: {}
                  resourcePolicy:
                    type: object
                    properties:
                      containerPolicies:
                        type: array
                        items:
                          type: object
                          properties:
                            containerName:
                              type: string
                              description: A container or native sidecar, or "*" for those not named.
                              minLength: 1
                            mode:
                              type: string
                              enum:
                              - Auto
                              - 'Off'
                              description: Off leaves the container alone.
                            minAllowed:
                              type: object
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              description: The least request.
                            maxAllowed:
                              type: object
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              description: The greatest request.
                            minRecommended:
                              type: object
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              description: Replaces this container's share of the recommender's floor of 25m and
                                250Mi a pod.
                            maxLimits:
                              type: object
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              description: The greatest limit. It bounds the request too.
                            dropLimits:
                              type: array
                              items:
                                type: string
                                enum:
                                - cpu
                                - memory
                              description: Limits to remove from new pods, where LimitRange and quota allow.
                            keepLimits:
                              type: array
                              items:
                                type: string
                                enum:
                                - cpu
                                - memory
                              description: Limits that stay the template's while requests move beneath them. An
                                OOM kill still raises one.
                            controlledResources:
                              type: array
                              items:
                                type: string
                              description: The default is cpu and memory.
                            controlledValues:
                              type: string
                              enum:
                              - RequestsAndLimits
                              - RequestsOnly
                              description: Unset, no limit falls below the template's, and a limit grows to at most
                                twice its request. RequestsAndLimits keeps the template's ratio up and down. RequestsOnly
                                leaves limits alone.
                            oomBumpUpRatio:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                              description: Growth after an OOM kill. Gate PerVPAConfig.
                            oomMinBumpUp:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                              description: The least such growth. Gate PerVPAConfig.
                            memoryAggregationIntervalSeconds:
                              type: integer
                              minimum: 1
                              description: One memory peak is kept for each such interval. Gate PerVPAConfig.
                            memoryAggregationIntervalCount:
                              type: integer
                              minimum: 1
                              description: Intervals after which unused history is dropped. Gate PerVPAConfig.
                            startupBoost:
                              type: object
                              properties:
                                cpu:
                                  type: object
                                  properties:
                                    type:
                                      type: string
                                      enum:
                                      - Factor
                                      - Quantity
                                    factor:
                                      type: integer
                                      format: int32
                                      description: Multiplies the CPU request.
                                    quantity:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                      x-kubernetes-int-or-string: true
                                      description: Is added to the CPU request.
                                    durationSeconds:
                                      type: integer
                                      format: int32
                                      description: How long the boost lasts after the pod is Ready.
                                  required:
                                  - type
                                  x-kubernetes-validations:
                                  - rule: (self.type == 'Factor') == has(self.factor)
                                    message: factor must be given exactly when type is Factor
                                  - rule: (self.type == 'Quantity') == has(self.quantity)
                                    message: quantity must be given exactly when type is Quantity
                              description: Replaces the VPA's boost. Gate CPUStartupBoost.
                            lowerBoundCPUPercentile:
                              type: integer
                              minimum: 1
                              maximum: 100
                              description: The percentile of usage for the lower bound.
                            targetCPUPercentile:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                              description: The percentile of usage for the target, as in 95 or "0.95".
                            upperBoundCPUPercentile:
                              type: integer
                              minimum: 1
                              maximum: 100
                              description: The percentile of usage for the upper bound.
                            lowerBoundMemoryPercentile:
                              type: integer
                              minimum: 1
                              maximum: 100
                              description: The percentile of usage for the lower bound.
                            targetMemoryPercentile:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                              description: The percentile of usage for the target, as in 95 or "0.95".
                            upperBoundMemoryPercentile:
                              type: integer
                              minimum: 1
                              maximum: 100
                              description: The percentile of usage for the upper bound.
                          required:
                          - containerName
                        description: A named entry replaces the "*" entry. Entries of one name are merged.
                      podPolicies:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: Proposed upstream. It is stored, and has no effect but a warning.
                  recommenders:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                      required:
                      - name
                    description: At most one. Empty means the default recommender.
                    maxItems: 1
                  startupBoost:
                    type: object
                    properties:
                      cpu:
                        type: object
                        properties:
                          type:
                            type: string
                            enum:
                            - Factor
                            - Quantity
                          factor:
                            type: integer
                            format: int32
                            description: Multiplies the CPU request.
                          quantity:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            description: Is added to the CPU request.
                          durationSeconds:
                            type: integer
                            format: int32
                            description: How long the boost lasts after the pod is Ready.
                        required:
                        - type
                        x-kubernetes-validations:
                        - rule: (self.type == 'Factor') == has(self.factor)
                          message: factor must be given exactly when type is Factor
                        - rule: (self.type == 'Quantity') == has(self.quantity)
                          message: quantity must be given exactly when type is Quantity
                    description: Extra CPU while pods start. Gate CPUStartupBoost.
                  strategy:
                    type: string
                    enum:
                    - Steady
                    - Responsive
                    - Dense
                    description: Steady, the default, sizes for days of usage. Responsive follows CPU load by resizing
                      in place, and needs the mode InPlaceOrRecreate or InPlace. Dense is Responsive with a memory
                      request that follows usage too. It overcommits memory, and is only for Burstable pods.
                  tuning:
                    type: object
                    properties:
                      cpu:
                        type: object
                        properties:
                          percentile:
                            type: number
                            minimum: 1
                            maximum: 100
                            description: The percentile of usage that the target covers, as in 95 or 99.5. The default
                              is 90.
                          marginPercent:
                            type: number
                            minimum: 0
                            maximum: 1000
                            description: Headroom above that. The default is 15.
                      memory:
                        type: object
                        properties:
                          percentile:
                            type: number
                            minimum: 1
                            maximum: 100
                            description: The percentile of usage that the target covers, as in 95 or 99.5. The default
                              is 90.
                          marginPercent:
                            type: number
                            minimum: 0
                            maximum: 1000
                            description: Headroom above that. The default is 15.
                    description: Replaces the recommender's percentiles and margin.
                  hpaPolicy:
                    type: string
                    enum:
                    - Cooperate
                    - Ignore
                    description: For a request whose utilisation an HPA scales on. Cooperate, the default, sizes
                      it from the workload's total demand. Ignore sizes it from each pod's usage, which fights the
                      HPA.
                  podSelector:
                    type: object
                    description: 'Not allowed: the policy sets it.'
                x-kubernetes-validations:
                - rule: '!has(self.targetRef)'
                  fieldPath: .targetRef
                  message: is set by the policy
                - rule: '!has(self.podSelector)'
                  fieldPath: .podSelector
                  message: is set by the policy
                - rule: '!has(self.scopeFallbacks) || size(self.scopeFallbacks) == 0 || has(self.scope) && self.scope
                    != '''' && !(self.scope in self.scopeFallbacks)'
                  fieldPath: .scopeFallbacks
                  message: needs a scope, and may not repeat it
                default: {}
                description: The spec of each VPA, without targetRef. The default updateMode is Off.
            required:
            - namespaceSelector
          status:
            type: object
            properties:
              covered:
                type: integer
                description: Workloads that have this policy's VPA.
              skipped:
                type: integer
                description: Workloads that it selects and leaves alone.
              namespaces:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      description: The namespace, or "*" for all those after the first 500.
                    covered:
                      type: integer
                      description: Workloads that have this policy's VPA.
                    pending:
                      type: integer
                      description: Those whose VPA is yet to be made or brought up to date.
                    ownVpa:
                      type: integer
                      description: Those skipped for having a VPA of their own.
                    optedOut:
                      type: integer
                      description: 'Those skipped for the annotation scoped-vpa.io/policy: "off".'
                    otherPolicy:
                      type: integer
                      description: Those skipped because another policy wins.
                    controlled:
                      type: integer
                      description: Those skipped because an operator's object controls them.
                    tooManyGroups:
                      type: integer
                      description: Groups of pods skipped because the namespace has its most.
                    unscoped:
                      type: integer
                      description: Covered DaemonSets that keep one size from an earlier release, until daemonSetScope
                        is set.
                    error:
                      type: string
                      description: Why the API server refused a VPA.
                    unread:
                      type: string
                      description: Why a kind that the policy needs can't be read.
                  required:
                  - name
                description: The same for each namespace, with the causes.
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    lastTransitionTime:
                      type: string
                      format: date-time
                    observedGeneration:
                      type: integer
                      minimum: 0
                  required:
                  - type
                  - status
              observedGeneration:
                type: integer
                minimum: 0
        required:
        - spec
    additionalPrinterColumns:
    - name: Mode
      jsonPath: .spec.template.updatePolicy.updateMode
      type: string
    - name: Priority
      jsonPath: .spec.priority
      type: integer
    - name: Covered
      jsonPath: .status.covered
      type: integer
    - name: Skipped
      jsonPath: .status.skipped
      type: integer
    - name: Status
      jsonPath: .status.conditions[?(@.type=='Ready')].reason
      type: string
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
    subresources:
      status: {}
