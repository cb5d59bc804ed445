"""Notes a template that is known to be too small, since its pods would fail if the VPA went away."""

from vpa_common.api.meta import WorkloadId
from vpa_common.api.quantity import MEBIBYTE, MEMORY, format_amount, rounded_up
from vpa_common.api.record import Recovery, Sizes
from vpa_common.sizing.plan.draft import Draft
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.sizes import size_key

_MARGIN = 1.15
_OOM_GUESS = 1.27  # The recommender counts a kill as a peak of a fifth more, and rounds that up by up to 5%.
_LEAST_OOM_GUESS = 110 * MEBIBYTE


def apply(draft: Draft) -> None:
    needs: Sizes = {}
    messages = []
    for name in draft.names:
        key, entry = size_key(name, "limits", MEMORY), draft.entries.get(name)
        if not (limit := draft.template.get(key)):
            continue
        recovery = draft.plan.recoveries.get(name)
        peak = entry.peak_memory.value if entry and entry.peak_memory else 0
        if recovery and recovery.killed_with >= limit:
            needed = max(recovery.memory, limit * _MARGIN, peak)
        elif peak > max(limit, _guess_after(recovery)):
            needed = peak * _MARGIN
        elif not peak and draft.last.template.get(key) == limit and key in draft.last.template_needs:
            needed = draft.last.template_needs[key]  # The status was lost.
        else:
            continue
        needs[key] = rounded_up(needed, MEBIBYTE)
        is_guaranteed = draft.pod.spec.qos_class(draft.containers) == "Guaranteed"
        patch = _patch(draft.vpa.target, name, needs[key], is_guaranteed)
        messages.append(
            f"Container {name} needs more than its template's memory limit of "
            f"{format_amount(MEMORY, limit)}, "
            f"and would be OOM-killed without the VPA. To cure that: {patch}"
        )
    draft.plan.template_needs = needs
    if messages:
        draft.conditions.append(Why(Reason.TemplateTooSmall, " ; ".join(messages)))


def _guess_after(recovery: Recovery | None) -> float:
    """Up to here a peak may be no measurement, but only what a kill under a lower limit was counted as."""
    killed_with = recovery.killed_with if recovery else 0
    return killed_with and max(killed_with * _OOM_GUESS, killed_with * 1.05 + _LEAST_OOM_GUESS)


def _patch(target: WorkloadId, container: str, memory: int, is_guaranteed: bool) -> str:
    size = f"memory={format_amount(MEMORY, memory)}"
    sides = ("limits", "requests") if is_guaranteed else ("limits",)
    if not target.is_built_in:
        return f"set {size} in its {' and '.join(sides)}, in {target}"
    options = " ".join(f"--{side}={size}" for side in sides)
    workload = f"{target.kind.lower()}/{target.name} -n {target.namespace}"
    return f"kubectl set resources {workload} -c {container} {options}"
