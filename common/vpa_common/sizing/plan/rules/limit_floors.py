"""A request serves the typical pod; a limit protects the worst. This never raises a limit, only keeps one."""

from vpa_common.api.quantity import MEBIBYTE, MEMORY, format_amount, rounded_up
from vpa_common.sizing.bounds import Pods
from vpa_common.sizing.plan.draft import Draft
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.sizes import size_key

_MARGIN = 1.15
# A runtime needs memory beside its heap: for code, thread stacks and the collector's own tables.
_HEAP_MARGIN = 1.25
_LEAST_BESIDE_HEAP = 256 * MEBIBYTE


def apply(draft: Draft) -> None:
    pause = draft.situation.pause  # A restore keeps what is known to be needed, and no margin above that.
    if (pause and pause.restores) or "LimitFloors" in draft.spec.update_policy.disabled_safeguards:
        return
    for name, entry in draft.entries.items():
        if peak := entry.peak_memory:
            _keep_limit(draft, name, peak.value * _MARGIN, f"a pod may need {peak}")
    for container in draft.containers:
        heap, volumes = container.declared.heap, container.declared.volumes
        if heap or volumes:
            for_heap = max(heap * _HEAP_MARGIN, heap + _LEAST_BESIDE_HEAP) if heap else 0
            parts = (("a heap of", heap), ("memory-backed volumes of", volumes))
            sizes = " and ".join(f"{what} {format_amount(MEMORY, size)}" for what, size in parts if size)
            _keep_limit(draft, container.name, for_heap + volumes * _MARGIN, f"it declares {sizes}")


def _keep_limit(draft: Draft, container: str, needed: float, cause: str) -> None:
    key, why = size_key(container, "limits", MEMORY), Why(Reason.LimitProtected, cause)
    whole = rounded_up(int(needed), MEBIBYTE)
    if key in draft.template:
        draft.at_least({key: min(whole, max(draft.template[key], draft.last.sizes.get(key, 0)))}, why)
    draft.at_least({key: whole}, why, Pods.RUNNING)
