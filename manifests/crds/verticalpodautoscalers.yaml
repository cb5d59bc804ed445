# Made by `make generate`; edit the code instead.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: verticalpodautoscalers.autoscaling.k8s.io
  labels:
    app.kubernetes.io/part-of: scoped-vpa
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
    api-approved.kubernetes.io: https://github.com/kubernetes/kubernetes/pull/63797
spec:
  group: autoscaling.k8s.io
  scope: Namespaced
  names:
    kind: VerticalPodAutoscaler
    listKind: VerticalPodAutoscalerList
    plural: verticalpodautoscalers
    singular: verticalpodautoscaler
    shortNames:
    - vpa
  versions:
  - name: v1
    storage: true
    served: true
    schema:
      openAPIV3Schema:
        description: 'Sizes the pods of one workload: all alike, or by a label of their node.'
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
              targetRef:
                type: object
                properties:
                  kind:
                    type: string
                    description: Any built-in workload kind, or a custom controller.
                  name:
                    type: string
                  apiVersion:
                    type: string
                    description: Needed only for a custom controller.
                required:
                - kind
                - name
                x-kubernetes-map-type: atomic
                description: The workload whose pods are sized.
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
                description: Label keys to try, in order, for a pod whose group has no recommendation yet. The default
                  for hostname scope is the instance type; [] turns it off.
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
                    description: How pods get their size. The default is Recreate; Auto is its old name. InPlace
                      needs its gate.
                  minReplicas:
                    type: integer
                    format: int32
                    description: Fewer live pods than this are left alone.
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
                    description: Outside these, no running pod is shrunk, evicted or restarted. Empty means at any
                      time.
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
                          description: Replaces this container's share of the recommender's floor of 25m and 250Mi
                            a pod.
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
                          description: Limits that stay the template's while requests move beneath them. An OOM
                            kill still raises one.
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
                  in place, and needs the mode InPlaceOrRecreate or InPlace. Dense is Responsive with a memory request
                  that follows usage too. It overcommits memory, and is only for Burstable pods.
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
                description: For a request whose utilisation an HPA scales on. Cooperate, the default, sizes it
                  from the workload's total demand. Ignore sizes it from each pod's usage, which fights the HPA.
              podSelector:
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
                description: In place of targetRef, for pods with no lasting owner. They are sized when they are
                  made, and never evicted. A pod that has a VPA by its owner keeps that one.
            x-kubernetes-validations:
            - rule: has(self.targetRef) != has(self.podSelector)
              fieldPath: .targetRef
              message: give either targetRef or podSelector
            - rule: '!has(self.podSelector) || has(self.podSelector.matchLabels) && size(self.podSelector.matchLabels)
                > 0 || has(self.podSelector.matchExpressions) && size(self.podSelector.matchExpressions) > 0'
              fieldPath: .podSelector
              message: needs at least one label or expression
          status:
            type: object
            properties:
              recommendation:
                type: object
                properties:
                  containerRecommendations:
                    type: array
                    items:
                      type: object
                      properties:
                        containerName:
                          type: string
                        target:
                          type: object
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: The recommended request. In `recommendation` of a VPA that acts, it is what
                            a new pod gets.
                        lowerBound:
                          type: object
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: A pod that requests less is updated.
                        upperBound:
                          type: object
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: A pod that requests more is updated.
                        uncappedTarget:
                          type: object
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: The target before the policy's bounds. Not set in groups.
                        usageTarget:
                          type: object
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: What usage calls for, where the default floor raised the target. That floor
                            only stops a shrink.
                        peakMemory:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                          description: The most that any one pod has used, or is thought to need after an OOM kill.
                            Limits stay above it.
                        startupCpu:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                          description: Set while the CPU target follows load. It is Steady's target, and a new pod
                            gets no less.
                        beforePlan:
                          type: object
                          properties:
                            target:
                              type: object
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                            lowerBound:
                              type: object
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                            upperBound:
                              type: object
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                          required:
                          - target
                          description: The recommendation, while the plan gives new pods something else. Not set
                            in groups.
                      required:
                      - target
                description: For the whole workload, with or without scope.
              scope:
                type: string
                description: The label key that the groups were formed by.
              recommendationGroups:
                type: array
                items:
                  type: object
                  properties:
                    scopeValue:
                      type: string
                      description: The label's value, or __absent__ for nodes without the label.
                    containerRecommendations:
                      type: array
                      items:
                        type: object
                        properties:
                          containerName:
                            type: string
                          target:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: The recommended request. In `recommendation` of a VPA that acts, it is
                              what a new pod gets.
                          lowerBound:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: A pod that requests less is updated.
                          upperBound:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: A pod that requests more is updated.
                          uncappedTarget:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: The target before the policy's bounds. Not set in groups.
                          usageTarget:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: What usage calls for, where the default floor raised the target. That floor
                              only stops a shrink.
                          peakMemory:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            description: The most that any one pod has used, or is thought to need after an OOM
                              kill. Limits stay above it.
                          startupCpu:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            description: Set while the CPU target follows load. It is Steady's target, and a new
                              pod gets no less.
                          beforePlan:
                            type: object
                            properties:
                              target:
                                type: object
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                              lowerBound:
                                type: object
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                              upperBound:
                                type: object
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                            required:
                            - target
                            description: The recommendation, while the plan gives new pods something else. Not set
                              in groups.
                        required:
                        - target
                  required:
                  - scopeValue
                description: One for each value of the scope.
              fallbackGroups:
                type: array
                items:
                  type: object
                  properties:
                    scope:
                      type: string
                    scopeValue:
                      type: string
                    containerRecommendations:
                      type: array
                      items:
                        type: object
                        properties:
                          containerName:
                            type: string
                          target:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: The recommended request. In `recommendation` of a VPA that acts, it is
                              what a new pod gets.
                          lowerBound:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: A pod that requests less is updated.
                          upperBound:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: A pod that requests more is updated.
                          uncappedTarget:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: The target before the policy's bounds. Not set in groups.
                          usageTarget:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: What usage calls for, where the default floor raised the target. That floor
                              only stops a shrink.
                          peakMemory:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            description: The most that any one pod has used, or is thought to need after an OOM
                              kill. Limits stay above it.
                          startupCpu:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            description: Set while the CPU target follows load. It is Steady's target, and a new
                              pod gets no less.
                          beforePlan:
                            type: object
                            properties:
                              target:
                                type: object
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                              lowerBound:
                                type: object
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                              upperBound:
                                type: object
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                            required:
                            - target
                            description: The recommendation, while the plan gives new pods something else. Not set
                              in groups.
                        required:
                        - target
                  required:
                  - scope
                  - scopeValue
                description: One for each value of each fallback.
              recommendationSlices:
                type: array
                items:
                  type: string
                description: The RecommendationSlices that hold the groups, when they outgrow this status.
              learning:
                type: object
                properties:
                  recommender:
                    type: string
                    description: The recommender that wrote this. It binds no other one's status.
                  cpuPeriodSeconds:
                    type: integer
                  memoryPeriodSeconds:
                    type: integer
                  containers:
                    type: array
                    items:
                      type: object
                      properties:
                        containerName:
                          type: string
                        cpuUntil:
                          type: string
                          format: date-time
                          description: An estimate. Absent once there is enough CPU history.
                        memoryUntil:
                          type: string
                          format: date-time
                          description: The same for memory.
                      required:
                      - containerName
                    description: Those that may grow, but not shrink yet.
                  runs:
                    type: integer
                    description: How often a CronJob or other batch work has run, counted up to three.
                  lastRun:
                    type: string
                    description: The Job that was counted last, or when that run was first seen.
                  fewSamples:
                    type: array
                    items:
                      type: string
                    description: Containers of short runs. Their requests may shrink, but no limit is lowered yet.
                description: The state of the learning period.
              hpa:
                type: object
                properties:
                  name:
                    type: string
                    description: The HorizontalPodAutoscaler.
                  recommender:
                    type: string
                    description: The recommender that wrote this.
                  minReplicas:
                    type: integer
                  maxReplicas:
                    type: integer
                  case:
                    type: string
                    enum:
                    - AtMinReplicas
                    - WithinRange
                    - AtMaxReplicas
                    - LeftAlone
                    description: Requests may shrink at the minimum, and grow at the maximum.
                  message:
                    type: string
                  advice:
                    type: string
                    description: What a change to the HPA's range would do instead.
                  metrics:
                    type: array
                    items:
                      type: object
                      properties:
                        resource:
                          type: string
                        targetUtilization:
                          type: integer
                          description: In percent of the request.
                        containerName:
                          type: string
                          description: Empty for the whole pod.
                        typicalDemand:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                          description: The median use of all pods together.
                        peakDemand:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                          description: Its 99th percentile.
                      required:
                      - resource
                      - targetUtilization
                    description: Those with a utilisation target.
                  requests:
                    type: array
                    items:
                      type: object
                      properties:
                        containerName:
                          type: string
                        resource:
                          type: string
                        request:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                          description: The target, for every group. Zero means none.
                        template:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                          description: What the newest pod's template asks for.
                        atLeast:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                          description: What pods have while a shrink must wait. The message says why.
                        isChanging:
                          type: boolean
                          description: Some pods have yet to get a new target.
                      required:
                      - containerName
                      - resource
                      - request
                      - template
                    description: Those that the HPA scales on.
                  scaleDownSeconds:
                    type: integer
                    description: How long the HPA waits before it removes pods. The default is 300.
                  isLearning:
                    type: boolean
                    description: Demand has not been measured for a whole learning period.
                required:
                - name
                - recommender
                - minReplicas
                - maxReplicas
                - case
                description: Set while an HPA scales the workload on utilisation.
              scaleUpPoints:
                type: array
                items:
                  type: object
                  properties:
                    hpa:
                      type: string
                      description: The HorizontalPodAutoscaler.
                    resource:
                      type: string
                    containerName:
                      type: string
                      description: Empty for the whole pod.
                    utilization:
                      type: integer
                      description: Its target, in percent of the request. A wide scale-up tolerance raises it.
                    value:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                      description: Or its target as an average for each pod.
                  required:
                  - hpa
                  - resource
                description: The usage at which an HPA adds pods. Limits stay above it.
              nodesShortOfMemory:
                type: array
                items:
                  type: string
                description: Up to 100 of the pods' nodes on which pods use 90% of the memory or more.
              nearMemoryLimit:
                type: array
                items:
                  type: object
                  properties:
                    podName:
                      type: string
                    containerName:
                      type: string
                    limit:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                      description: The limit that it had when it was measured.
                  required:
                  - podName
                  - containerName
                  - limit
                description: Under Responsive or Dense, up to 100 containers that use 90% of their memory limit
                  or more.
              phase:
                type: string
                description: The phase of the plan, from the updater. With several groups, it is the most pressing
                  one.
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
      jsonPath: .spec.updatePolicy.updateMode
      type: string
    - name: CPU
      jsonPath: .status.recommendation.containerRecommendations[0].target.cpu
      type: string
    - name: Mem
      jsonPath: .status.recommendation.containerRecommendations[0].target.memory
      type: string
    - name: Provided
      jsonPath: .status.conditions[?(@.type=='RecommendationProvided')].status
      type: string
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
    - name: Scope
      jsonPath: .spec.scope
      type: string
    - name: Phase
      jsonPath: .status.phase
      type: string
    - name: MinReplicas
      jsonPath: .spec.updatePolicy.minReplicas
      type: integer
      priority: 1
    - name: OOMSeconds
      jsonPath: .spec.updatePolicy.evictAfterOOMSeconds
      type: integer
      priority: 1
    subresources:
      status: {}
  - name: v1beta2
    storage: false
    deprecated: true
    served: true
    schema:
      openAPIV3Schema:
        description: 'Sizes the pods of one workload: all alike, or by a label of their node.'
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
              targetRef:
                type: object
                properties:
                  kind:
                    type: string
                    description: Any built-in workload kind, or a custom controller.
                  name:
                    type: string
                  apiVersion:
                    type: string
                    description: Needed only for a custom controller.
                required:
                - kind
                - name
                x-kubernetes-map-type: atomic
                description: The workload whose pods are sized.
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
                description: Label keys to try, in order, for a pod whose group has no recommendation yet. The default
                  for hostname scope is the instance type; [] turns it off.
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
                    description: How pods get their size. The default is Recreate; Auto is its old name. InPlace
                      needs its gate.
                  minReplicas:
                    type: integer
                    format: int32
                    description: Fewer live pods than this are left alone.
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
                    description: Outside these, no running pod is shrunk, evicted or restarted. Empty means at any
                      time.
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
                          description: Replaces this container's share of the recommender's floor of 25m and 250Mi
                            a pod.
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
                          description: Limits that stay the template's while requests move beneath them. An OOM
                            kill still raises one.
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
                  in place, and needs the mode InPlaceOrRecreate or InPlace. Dense is Responsive with a memory request
                  that follows usage too. It overcommits memory, and is only for Burstable pods.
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
                description: For a request whose utilisation an HPA scales on. Cooperate, the default, sizes it
                  from the workload's total demand. Ignore sizes it from each pod's usage, which fights the HPA.
              podSelector:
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
                description: In place of targetRef, for pods with no lasting owner. They are sized when they are
                  made, and never evicted. A pod that has a VPA by its owner keeps that one.
            x-kubernetes-validations:
            - rule: has(self.targetRef) != has(self.podSelector)
              fieldPath: .targetRef
              message: give either targetRef or podSelector
            - rule: '!has(self.podSelector) || has(self.podSelector.matchLabels) && size(self.podSelector.matchLabels)
                > 0 || has(self.podSelector.matchExpressions) && size(self.podSelector.matchExpressions) > 0'
              fieldPath: .podSelector
              message: needs at least one label or expression
          status:
            type: object
            properties:
              recommendation:
                type: object
                properties:
                  containerRecommendations:
                    type: array
                    items:
                      type: object
                      properties:
                        containerName:
                          type: string
                        target:
                          type: object
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: The recommended request. In `recommendation` of a VPA that acts, it is what
                            a new pod gets.
                        lowerBound:
                          type: object
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: A pod that requests less is updated.
                        upperBound:
                          type: object
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: A pod that requests more is updated.
                        uncappedTarget:
                          type: object
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: The target before the policy's bounds. Not set in groups.
                        usageTarget:
                          type: object
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: What usage calls for, where the default floor raised the target. That floor
                            only stops a shrink.
                        peakMemory:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                          description: The most that any one pod has used, or is thought to need after an OOM kill.
                            Limits stay above it.
                        startupCpu:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                          description: Set while the CPU target follows load. It is Steady's target, and a new pod
                            gets no less.
                        beforePlan:
                          type: object
                          properties:
                            target:
                              type: object
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                            lowerBound:
                              type: object
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                            upperBound:
                              type: object
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                          required:
                          - target
                          description: The recommendation, while the plan gives new pods something else. Not set
                            in groups.
                      required:
                      - target
                description: For the whole workload, with or without scope.
              scope:
                type: string
                description: The label key that the groups were formed by.
              recommendationGroups:
                type: array
                items:
                  type: object
                  properties:
                    scopeValue:
                      type: string
                      description: The label's value, or __absent__ for nodes without the label.
                    containerRecommendations:
                      type: array
                      items:
                        type: object
                        properties:
                          containerName:
                            type: string
                          target:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: The recommended request. In `recommendation` of a VPA that acts, it is
                              what a new pod gets.
                          lowerBound:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: A pod that requests less is updated.
                          upperBound:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: A pod that requests more is updated.
                          uncappedTarget:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: The target before the policy's bounds. Not set in groups.
                          usageTarget:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: What usage calls for, where the default floor raised the target. That floor
                              only stops a shrink.
                          peakMemory:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            description: The most that any one pod has used, or is thought to need after an OOM
                              kill. Limits stay above it.
                          startupCpu:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            description: Set while the CPU target follows load. It is Steady's target, and a new
                              pod gets no less.
                          beforePlan:
                            type: object
                            properties:
                              target:
                                type: object
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                              lowerBound:
                                type: object
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                              upperBound:
                                type: object
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                            required:
                            - target
                            description: The recommendation, while the plan gives new pods something else. Not set
                              in groups.
                        required:
                        - target
                  required:
                  - scopeValue
                description: One for each value of the scope.
              fallbackGroups:
                type: array
                items:
                  type: object
                  properties:
                    scope:
                      type: string
                    scopeValue:
                      type: string
                    containerRecommendations:
                      type: array
                      items:
                        type: object
                        properties:
                          containerName:
                            type: string
                          target:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: The recommended request. In `recommendation` of a VPA that acts, it is
                              what a new pod gets.
                          lowerBound:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: A pod that requests less is updated.
                          upperBound:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: A pod that requests more is updated.
                          uncappedTarget:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: The target before the policy's bounds. Not set in groups.
                          usageTarget:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: What usage calls for, where the default floor raised the target. That floor
                              only stops a shrink.
                          peakMemory:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            description: The most that any one pod has used, or is thought to need after an OOM
                              kill. Limits stay above it.
                          startupCpu:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            description: Set while the CPU target follows load. It is Steady's target, and a new
                              pod gets no less.
                          beforePlan:
                            type: object
                            properties:
                              target:
                                type: object
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                              lowerBound:
                                type: object
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                              upperBound:
                                type: object
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                            required:
                            - target
                            description: The recommendation, while the plan gives new pods something else. Not set
                              in groups.
                        required:
                        - target
                  required:
                  - scope
                  - scopeValue
                description: One for each value of each fallback.
              recommendationSlices:
                type: array
                items:
                  type: string
                description: The RecommendationSlices that hold the groups, when they outgrow this status.
              learning:
                type: object
                properties:
                  recommender:
                    type: string
                    description: The recommender that wrote this. It binds no other one's status.
                  cpuPeriodSeconds:
                    type: integer
                  memoryPeriodSeconds:
                    type: integer
                  containers:
                    type: array
                    items:
                      type: object
                      properties:
                        containerName:
                          type: string
                        cpuUntil:
                          type: string
                          format: date-time
                          description: An estimate. Absent once there is enough CPU history.
                        memoryUntil:
                          type: string
                          format: date-time
                          description: The same for memory.
                      required:
                      - containerName
                    description: Those that may grow, but not shrink yet.
                  runs:
                    type: integer
                    description: How often a CronJob or other batch work has run, counted up to three.
                  lastRun:
                    type: string
                    description: The Job that was counted last, or when that run was first seen.
                  fewSamples:
                    type: array
                    items:
                      type: string
                    description: Containers of short runs. Their requests may shrink, but no limit is lowered yet.
                description: The state of the learning period.
              hpa:
                type: object
                properties:
                  name:
                    type: string
                    description: The HorizontalPodAutoscaler.
                  recommender:
                    type: string
                    description: The recommender that wrote this.
                  minReplicas:
                    type: integer
                  maxReplicas:
                    type: integer
                  case:
                    type: string
                    enum:
                    - AtMinReplicas
                    - WithinRange
                    - AtMaxReplicas
                    - LeftAlone
                    description: Requests may shrink at the minimum, and grow at the maximum.
                  message:
                    type: string
                  advice:
                    type: string
                    description: What a change to the HPA's range would do instead.
                  metrics:
                    type: array
                    items:
                      type: object
                      properties:
                        resource:
                          type: string
                        targetUtilization:
                          type: integer
                          description: In percent of the request.
                        containerName:
                          type: string
                          description: Empty for the whole pod.
                        typicalDemand:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                          description: The median use of all pods together.
                        peakDemand:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                          description: Its 99th percentile.
                      required:
                      - resource
                      - targetUtilization
                    description: Those with a utilisation target.
                  requests:
                    type: array
                    items:
                      type: object
                      properties:
                        containerName:
                          type: string
                        resource:
                          type: string
                        request:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                          description: The target, for every group. Zero means none.
                        template:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                          description: What the newest pod's template asks for.
                        atLeast:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                          description: What pods have while a shrink must wait. The message says why.
                        isChanging:
                          type: boolean
                          description: Some pods have yet to get a new target.
                      required:
                      - containerName
                      - resource
                      - request
                      - template
                    description: Those that the HPA scales on.
                  scaleDownSeconds:
                    type: integer
                    description: How long the HPA waits before it removes pods. The default is 300.
                  isLearning:
                    type: boolean
                    description: Demand has not been measured for a whole learning period.
                required:
                - name
                - recommender
                - minReplicas
                - maxReplicas
                - case
                description: Set while an HPA scales the workload on utilisation.
              scaleUpPoints:
                type: array
                items:
                  type: object
                  properties:
                    hpa:
                      type: string
                      description: The HorizontalPodAutoscaler.
                    resource:
                      type: string
                    containerName:
                      type: string
                      description: Empty for the whole pod.
                    utilization:
                      type: integer
                      description: Its target, in percent of the request. A wide scale-up tolerance raises it.
                    value:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                      description: Or its target as an average for each pod.
                  required:
                  - hpa
                  - resource
                description: The usage at which an HPA adds pods. Limits stay above it.
              nodesShortOfMemory:
                type: array
                items:
                  type: string
                description: Up to 100 of the pods' nodes on which pods use 90% of the memory or more.
              nearMemoryLimit:
                type: array
                items:
                  type: object
                  properties:
                    podName:
                      type: string
                    containerName:
                      type: string
                    limit:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                      description: The limit that it had when it was measured.
                  required:
                  - podName
                  - containerName
                  - limit
                description: Under Responsive or Dense, up to 100 containers that use 90% of their memory limit
                  or more.
              phase:
                type: string
                description: The phase of the plan, from the updater. With several groups, it is the most pressing
                  one.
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
      jsonPath: .spec.updatePolicy.updateMode
      type: string
    - name: CPU
      jsonPath: .status.recommendation.containerRecommendations[0].target.cpu
      type: string
    - name: Mem
      jsonPath: .status.recommendation.containerRecommendations[0].target.memory
      type: string
    - name: Provided
      jsonPath: .status.conditions[?(@.type=='RecommendationProvided')].status
      type: string
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
    - name: Scope
      jsonPath: .spec.scope
      type: string
    - name: Phase
      jsonPath: .status.phase
      type: string
    - name: MinReplicas
      jsonPath: .spec.updatePolicy.minReplicas
      type: integer
      priority: 1
    - name: OOMSeconds
      jsonPath: .spec.updatePolicy.evictAfterOOMSeconds
      type: integer
      priority: 1
    subresources:
      status: {}
