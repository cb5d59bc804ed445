"""Why a service did not do all that a VPA asks. The troubleshooting table is made from this list."""

from enum import Enum
from typing import NamedTuple


class Reason(Enum):
    """Each value is the cause and its cure. The name is what users see in conditions, Events and metrics."""

    # Conditions, written by the recommender.
    ConfigUnsupported = (
        "The target does not exist, or the spec can't be read.",
        "Correct the spec as the message says.",
    )
    NoPodsMatched = (
        "The target owns no pod that is still running.",
        "Check `targetRef`. History is kept meanwhile.",
    )
    NoMetrics = (
        "The metrics API has no usable sample for these pods. They keep their requests.",
        "Check `kubectl top pod` and metrics-server.",
    )
    NothingControlled = (
        "Every container is `Off` or has empty `controlledResources`.",
        "Remove the empty list, or switch a container on.",
    )
    UnknownContainer = ("A container policy names a container that no pod has.", "Correct `containerName`.")
    PodsNotOwned = (
        "A custom target's scale selects pods that it does not own. They are measured, but never updated.",
        "Target the controller that owns them.",
    )
    CannotReadOwner = (
        "A custom target's scale selects pods whose owner we may not read, so they are never updated.",
        "Add the resource in the message to the chart's value `customResources`.",
    )
    Superseded = ("Another VPA governs the same pods.", "Delete one, or set it to `Off`.")
    HpaConflict = (
        "`hpaPolicy` is `Ignore`, and an HPA scales on the utilisation of a request that this VPA changes.",
        "Remove `hpaPolicy`, or take that resource out of `controlledResources`.",
    )
    CannotReadHpas = (
        "The recommender may not list HPAs, so no request that one might scale on is changed.",
        "Apply this project's roles, or set `hpaPolicy: Ignore`.",
    )
    LeftToHpa = (
        "An HPA scales on a request that can't be sized from total demand, such as memory. It is left alone.",
        "To have it sized, give the HPA an `AverageValue` target, or remove the cause in the message.",
    )
    ScopeLabelMissing = (
        "No node, or no pod, has the scope's label.",
        "Correct `spec.scope`, or add the label.",
    )
    GroupsNotApplied = (
        "The pods' node is unknown when they are created, and the mode can't resize them afterwards.",
        "Use `InPlaceOrRecreate`, or a `nodeSelector` on the scope's label.",
    )
    StrategyNotApplied = (
        "The strategy follows load, but this VPA can't resize a running pod. It acts as `Steady`.",
        "Use `InPlaceOrRecreate` and a `targetRef`.",
    )
    GroupsNotStored = (
        "The recommender can't write RecommendationSlices or GroupCheckpoints.",
        "Apply `manifests/crds` and this project's roles.",
    )
    CheckpointUnreadable = (
        "A checkpoint is corrupt or of an unknown version. It is neither loaded nor overwritten.",
        "Delete it, or repair it and restart the recommender. New history is saved beside it.",
    )
    HistoryUnavailable = (
        "Prometheus can't be read. Loading is retried.",
        "Check `--prometheus-address` and credentials.",
    )
    HistoryEmpty = (
        "Prometheus has no usage for this workload. Loading is retried.",
        "Check the label flags, if you set any.",
    )
    LowConfidence = (
        "A container has too little history. Its requests may grow, but nothing is lowered yet.",
        'Wait until the time that it names, or set `updatePolicy.learningPeriod`; `"0s"` acts at once.',
    )
    InitialDelayActive = (
        "`initialDelaySeconds` has not passed since the VPA was created, so it is in mode `Off`.",
        "Wait until the time that it names, or remove that field.",
    )
    InvalidPolicy = (
        "The spec has an unknown resource, or a value that can't be meant. It is not applied as written.",
        "Correct it. A bare number is bytes or whole cores: write `512Mi` or `500m`.",
    )
    SettingUnused = (
        "A setting has no effect, because of another setting or a missing feature gate.",
        "Remove it, or change what the message names.",
    )
    PolicyHidden = (
        'A named container policy replaces the `"*"` policy, and lacks some of its settings.',
        "Repeat those settings in the named policy.",
    )

    # Conditions and Warning Events, written by the updater.
    OomRecovery = (
        "A container was OOM-killed, and gets more memory.",
        "None, unless it repeats. Then look for a leak.",
    )
    OomCeilingReached = (
        "A container is still OOM-killed with the most memory that it may have.",
        "Fix the leak, or raise the ceiling that the message names.",
    )
    DenseNotApplied = (
        "The strategy is `Dense`, but a container's memory request can't follow usage. Its CPU still does.",
        "Remove the cause that the message names, or use `Responsive`.",
    )
    MemoryCeilingReached = (
        "A container's memory has grown to its ceiling. This may be a leak.",
        "Fix the leak. If it really needs more, set `maxAllowed`, or raise the template.",
    )
    PodsFailing = (
        "Pods are down for want of memory, or at a size that we gave them.",
        "The VPA's other conditions and its Warning Events say what stops the repair.",
    )
    Experiment = (
        "A pod has failed or was refused, so another size is tried to learn whether ours was the cause.",
        "None. If the other size does not help, nothing else changes.",
    )
    RolledBack = (
        "A size made pods fail or was refused, and an earlier size helped. The workload goes back to that.",
        "Set `minAllowed` or `maxAllowed` to what it needs. Otherwise the size is tried again later.",
    )
    TemplateTooSmall = (
        "The template's memory limit is less than the container needs, so pods would fail without the VPA.",
        "Raise it in the template, with the patch in the message.",
    )
    CannotReadQuotas = (
        "The updater may not list ResourceQuotas, so no pod gets more than its siblings have.",
        "Apply this project's roles.",
    )
    CannotReadRecords = (
        "The updater may not list SizingRecords, so running pods keep their sizes.",
        "Apply `manifests/crds` and this project's roles.",
    )
    Paused = ("Someone paused the VPA, or the whole cluster.", "Run `vpa resume`.")

    # Warning Events, written by the updater.
    WebhookUnavailable = (
        "The webhook's Lease is stale, so new pods might not be sized.",
        "Check the webhook's pods.",
    )
    WebhookIneffective = (
        "Evicted pods came back unchanged, so evictions are paused.",
        "Check the webhook's `caBundle` and network path, and other webhooks that set resources.",
    )
    AwaitingReplacements = (
        "Several evicted pods in the cluster have yet to come back, so the webhook may not be working.",
        "It resumes, at a pace that doubles, as they come back with their new size.",
    )
    StaleCache = (
        "The updater's view of the cluster may be out of date.",
        "It resumes when the API server answers.",
    )
    SliceMissing = (
        "The status names a RecommendationSlice that does not exist.",
        "The recommender writes it again.",
    )
    PlanPending = (
        "The plan has just changed, and the webhook would still give a replacement the old size.",
        "It resumes within 30 seconds for a pod that is down, and otherwise in the next pass.",
    )
    ScopePending = (
        "`spec.scope` has changed, and the recommender has not published the new groups yet.",
        "It resumes after the recommender's next pass. Check the recommender if this lasts.",
    )
    FeatureGateOff = ("The mode is `InPlace`, but that gate is off.", "Pass `--feature-gates=InPlace=true`.")
    LimitProtected = (
        "A lower limit would be under a pod's peak or its declared heap, or the process read it at start.",
        "None. A Guaranteed pod's request stays with it, unless you set `updatePolicy.allowQosChange`.",
    )
    StaysGuaranteed = (
        "The pod is Guaranteed and no limit is lowered by default, so its requests can only grow.",
        "To shrink it, set `updatePolicy.allowQosChange: true` or `controlledValues: RequestsAndLimits`.",
    )
    HpaNeedsHeadroom = (
        "With this size, the limit would stop usage short of the point at which an HPA adds pods.",
        "Raise or remove the limit, or lower the HPA's target.",
    )
    NearMemoryLimit = (
        "Under `Responsive` or `Dense`, a container nears its memory limit. A raised limit stays for a day.",
        "If the message says that it can't be raised, raise it in the template, or set `maxLimits`.",
    )
    TemplateRaised = (
        "Someone raised a request or limit in the template, which is a floor for one learning period.",
        "None. To make it last, set `minAllowed`.",
    )
    ManualResize = (
        "Someone resized a pod, and that size is a floor for one learning period.",
        "None. To make it last, set `minAllowed`.",
    )
    HpaWouldScale = (
        "A lower CPU request, or one more pod down, could make an HPA add pods.",
        "It resumes by itself. `status.hpa.message` says what a lower request waits for.",
    )
    MaxDecrease = (
        "`updatePolicy.maxDecrease` allows no more in this period.",
        "It goes on in the next period.",
    )
    OutsideWindow = (
        "No maintenance window is open, or one of `updatePolicy.windows` can't be read.",
        "It resumes at the time that the message names.",
    )
    ClusterBudget = (
        "As many pods are down as `--max-disrupted-pods` allows, or this VPA has had its share of that.",
        "It resumes as pods become Ready.",
    )
    RecordNotStored = (
        "The updater can't write the VPA's SizingRecord, so the webhook misses a recovery or rollback.",
        "Apply `manifests/crds` and this project's roles.",
    )
    TooFewReplicas = (
        "The change would evict or restart a pod, and the workload has fewer live pods than `minReplicas`.",
        "Lower `minReplicas`, or add a replica. Otherwise the pod's replacement gets the size.",
    )
    StatefulPod = (
        "The change needs an eviction, and an in-place mode never evicts a stateful pod that is Ready.",
        "None: the pod gets the size at its next restart. Delete it when that suits you.",
    )
    EvictionTolerance = (
        "As many pods are down, unready or being resized as `--eviction-tolerance` allows.",
        "It resumes as pods become Ready.",
    )
    RolloutPending = (
        "The template has changed since the pod was made, so an eviction would roll that change out.",
        "Finish or undo the rollout.",
    )
    DisruptionBudget = (
        "A PodDisruptionBudget allows no eviction, and no resize that restarts a container.",
        "Loosen it. `unhealthyPodEvictionPolicy: AlwaysAllow` lets a pod that is down go. On a "
        "DaemonSet, only "
        "an integer `minAvailable` allows any disruption.",
    )
    RateLimited = ("`--eviction-rate-limit` left no time in this pass.", "It resumes in the next pass.")
    EvictionRequirements = ("`evictionRequirements` rule out this change.", "None, if that is intended.")
    DoNotDisrupt = (
        "The pod runs to completion, as a Job's does, or has an annotation that forbids disruption.",
        "None. Later pods get the target.",
    )
    NoRoom = (
        "The pod's node, or every node that it may use, lacks room for the new size.",
        "Free some room, or set `--provisionable-node`.",
    )
    NodeShare = (
        "The DaemonSets on the pod's node want more than `--max-node-share` of it between them.",
        "Raise that flag, or use a larger node.",
    )
    LargerThanAnyNode = (
        "The target exceeds every node that the pod may use.",
        "Set `maxAllowed`, or `--provisionable-node` if larger nodes can be added.",
    )
    QuotaExceeded = ("A ResourceQuota has no room for the new size.", "Raise the quota, or set `maxAllowed`.")
    LimitRange = ("A LimitRange forbids the target, or the pod's replacement.", "Widen the LimitRange.")
    PodLevelResources = ("The target exceeds the pod's own `spec.resources`.", "Raise or remove those.")
    CappedAtLimit = (
        "The target exceeds a limit that stays (`RequestsOnly`) or `maxLimits`.",
        "Raise the limit, or use `RequestsAndLimits`.",
    )
    QosClassChange = (
        "The policy takes a Guaranteed pod's requests away from its limits, which makes it Burstable.",
        "None, if that is intended. Otherwise remove `RequestsOnly` and `allowQosChange`.",
    )
    ReplacementNotNearer = (
        "A new pod would not be nearer the target, since its node is unknown when it is created.",
        "Use an in-place mode, and make room on the pod's node.",
    )
    ResizePending = (
        "The kubelet has deferred the resize, or is still applying it.",
        "See the pod's conditions.",
    )
    ResizeNotPossible = (
        "Kubernetes can't resize this pod in place, and it may not be evicted for that.",
        "Delete the pod when that suits you. Its replacement gets the size.",
    )
    ResizeUndone = (
        "An operator set the pod back to its template's size after we resized it, so we resize it no more.",
        "Set the size in the operator's own resource, and this VPA's mode to `Off`.",
    )
    LimitNotLowered = (
        "Kubernetes 1.33 lowers a memory limit in place only if the container restarts. The rest is applied.",
        "None: the pod's replacement gets it. Or set the memory's `resizePolicy` to `RestartContainer`.",
    )
    RequestFailed = (
        "The API server refused or failed an eviction or a resize.",
        "See the message. It is retried.",
    )

    @property
    def cause(self) -> str:
        return str(self.value[0])

    @property
    def cure(self) -> str:
        return str(self.value[1])


UPDATER_CONDITIONS = (
    Reason.PodsFailing,
    Reason.OomRecovery,
    Reason.OomCeilingReached,
    Reason.MemoryCeilingReached,
    Reason.DenseNotApplied,
    Reason.Experiment,
    Reason.RolledBack,
    Reason.TemplateTooSmall,
    Reason.CannotReadQuotas,
    Reason.CannotReadRecords,
    Reason.Paused,
)


class Why(NamedTuple):
    reason: Reason
    message: str
