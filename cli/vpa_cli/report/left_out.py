"""Names what no VPA covers, with the line of a policy that would cover it."""

from vpa_common.api.meta import WorkloadId
from vpa_common.api.pod import Pod
from vpa_common.api.policy import DEFAULT_KINDS, NAMESPACE_NAME_LABEL
from vpa_updater.state.cluster import ClusterView

# Labels that name what a pod does, in Airflow, Spark, Tekton, Argo Workflows and by convention.
_GROUPING_LABELS = (
    "task_id",
    "spark-role",
    "tekton.dev/task",
    "workflows.argoproj.io/workflow-template",
    "app.kubernetes.io/name",
    "app",
)
_OWN_TO_ONE_RUN = ("job-name", "controller-uid", "-hash", "-index", "-id", "-uid")


def left_out_as(view: ClusterView, pod: Pod) -> tuple[WorkloadId, str]:
    """The workload or the group of pods that it belongs to, and the policy's line."""
    top = next(reversed(view.index.owners(pod.controller)), None)
    if top and top.full_kind in DEFAULT_KINDS:
        return top, f"namespaceSelector: {{matchLabels: {{{NAMESPACE_NAME_LABEL}: {pod.namespace}}}}}"
    # The owner of a Spark executor, a Tekton task or a CI runner lives for one run, and would never learn.
    if top and top.kind not in ("Job", "Pod") and not pod.spec.runs_to_completion:
        return top, f"kinds: [{', '.join((*DEFAULT_KINDS, top.full_kind))}]"
    others = sorted(key for key in pod.labels if not key.endswith(_OWN_TO_ONE_RUN))
    key = next((each for each in (*_GROUPING_LABELS, *others) if each in pod.labels), None)
    group = WorkloadId(pod.namespace, "", "Pod", f"{key}={pod.labels[key]}" if key else pod.name)
    return (
        top if top and top.kind == "Job" else group,
        f"groupPodsBy: [{key}]" if key else "groupPodsBy: [app]  # Give the pods that label.",
    )
