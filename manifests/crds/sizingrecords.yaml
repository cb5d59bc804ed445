# Made by `make generate`; edit the code instead.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sizingrecords.scoped-vpa.io
  labels:
    app.kubernetes.io/part-of: scoped-vpa
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: scoped-vpa.io
  scope: Namespaced
  names:
    kind: SizingRecord
    listKind: SizingRecordList
    plural: sizingrecords
    singular: sizingrecord
    shortNames:
    - vparecord
  versions:
  - name: v1alpha1
    storage: true
    served: true
    schema:
      openAPIV3Schema:
        description: The plans of a share of one VPA's groups, or the VPA's history. Times are Unix seconds.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          version:
            type: integer
            description: The format of this object.
          vpaName:
            type: string
          target:
            type: string
            description: The workload that it is about.
          summary:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-map-type: atomic
            description: The experiment, rollback, pause and counts of the whole VPA. Only its first record has
              this.
          groups:
            type: array
            items:
              type: object
              properties:
                scope:
                  type: string
                  description: Empty for the whole workload.
                scopeValue:
                  type: string
                plan:
                  type: object
                  properties:
                    phase:
                      type: string
                      enum:
                      - 'Off'
                      - Restored
                      - Paused
                      - Experiment
                      - RolledBack
                      - Recovering
                      - Learning
                      - Trial
                      - Settled
                    since:
                      type: integer
                      description: When the phase began.
                    sizes:
                      type: object
                      additionalProperties:
                        type: integer
                      description: What pods should have, in millicores or bytes, under keys such as "app/requests/cpu".
                        A move of under a tenth is stored with the next other change.
                    why:
                      type: array
                      items:
                        type: string
                      description: The reasons why that is not just the recommendation.
                    template:
                      type: object
                      additionalProperties:
                        type: integer
                      description: What the newest pod's template asks for.
                    images:
                      type: string
                      description: A hash of the newest pod's images.
                    created:
                      type: integer
                      description: When the group was first seen.
                    trial:
                      type: object
                      properties:
                        lastGood:
                          type: object
                          additionalProperties:
                            type: integer
                          description: The plan before it fell.
                        since:
                          type: integer
                      required:
                      - lastGood
                      - since
                      description: Set while a smaller size has yet to prove itself.
                    step:
                      type: object
                      properties:
                        start:
                          type: object
                          additionalProperties:
                            type: integer
                          description: What the largest pod had when the period began.
                        since:
                          type: integer
                          description: Zero until that pod has been made smaller.
                      required:
                      - start
                      description: The present period of maxDecrease.
                    floors:
                      type: array
                      items:
                        type: object
                        properties:
                          reason:
                            type: string
                            description: TemplateRaised, ManualResize, LimitProtected, NearMemoryLimit, OomRecovery
                              or RolledBack.
                          sizes:
                            type: object
                            additionalProperties:
                              type: integer
                          until:
                            type: integer
                        required:
                        - reason
                        - sizes
                        - until
                    recoveries:
                      type: object
                      additionalProperties:
                        type: object
                        properties:
                          memory:
                            type: integer
                            description: The limit that it is given, or the request if it has no limit.
                          killedWith:
                            type: integer
                            description: The most that it has been killed with.
                          ceiling:
                            type: integer
                          steps:
                            type: integer
                          lastKill:
                            type: integer
                          isInPeak:
                            type: boolean
                            description: Whether the recommender's peak has shown the last kill.
                        required:
                        - memory
                        - killedWith
                        - ceiling
                        - steps
                        - lastKill
                      description: For each container that was OOM-killed.
                    learnt:
                      type: object
                      additionalProperties:
                        type: integer
                      description: The memory that each container was first learnt to need.
                    ceilingFactor:
                      type: number
                      description: Memory stops at this many times that.
                    templateNeeds:
                      type: object
                      additionalProperties:
                        type: integer
                      description: What the template must have, if it is known to be too small.
                record:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  description: In version 1, this stood in place of the plan.
          changes:
            type: array
            items:
              type: object
              properties:
                time:
                  type: string
                  format: date-time
                action:
                  type: string
                  description: resize, evict, rescue, unboost, plan, or a phase that began, in lower case.
                pods:
                  type: array
                  items:
                    type: string
                  description: Up to ten of the pods that were changed alike.
                count:
                  type: integer
                  description: How many there were.
                before:
                  type: object
                  additionalProperties:
                    type: integer
                after:
                  type: object
                  additionalProperties:
                    type: integer
                causes:
                  type: array
                  items:
                    type: object
                    properties:
                      reason:
                        type: string
                      message:
                        type: string
                    required:
                    - reason
                    - message
              required:
              - time
              - action
            description: Oldest first. Only the record of the history has these.
          orphanedSince:
            type: integer
            description: When its VPA was found missing. It is deleted 8 days later.
        required:
        - version
        - vpaName
        - target
    additionalPrinterColumns:
    - name: VPA
      jsonPath: .vpaName
      type: string
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
