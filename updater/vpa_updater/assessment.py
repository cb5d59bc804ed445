"""Which pods of a VPA are due for an update, and in what order."""

from collections.abc import Iterable
from typing import NamedTuple

from vpa_common.api.annotations import SIZED_BY
from vpa_common.api.node import Node
from vpa_common.api.pod import Containers, Pod
from vpa_common.api.vpa import VpaSpec
from vpa_common.sizing.drift import Drift, DriftSettings, drift_of, had_quick_oom
from vpa_common.sizing.groups import WORKLOAD_WIDE, Advice, GroupIndex, Scope, scopes_of


class Placement(NamedTuple):
    node: Node | None
    is_fixed: bool  # Its replacement is sure to run on the same node.

    @property
    def fixed_node(self) -> Node | None:
        return self.node if self.is_fixed else None


class Assessment(NamedTuple):
    pod: Pod
    placement: Placement
    on_node: Advice  # For where it runs.
    at_admission: Advice  # For its replacement, whose node may be unknown.
    drift: Drift  # From the advice that the mode can reach.
    age: float
    had_quick_oom: bool
    is_first_resize: bool  # It has yet to be moved from the workload-wide size to its group's.

    @property
    def is_placed_late(self) -> bool:
        return self.on_node.sources != self.at_admission.sources

    @property
    def has_outdated_resize(self) -> bool:
        """The kubelet holds back a size that is no longer wanted, and quotas charge for it."""
        resize = self.pod.resize
        return bool(resize and resize.is_pending and self.drift.would_be_outside(self.pod.spec.containers))

    def is_due(self, settings: DriftSettings, reachable: Containers | None = None) -> bool:
        """With `reachable`, whether it is still due when that is the best that it can get."""
        drift = self.drift.towards(reachable) if reachable else self.drift
        if self.is_first_resize and any(gap.request != gap.target for gap in drift.gaps):
            return True
        return drift.is_due(self.age, self.had_quick_oom, settings)


class Assessor:
    def __init__(
        self, spec: VpaSpec, groups: GroupIndex, settings: DriftSettings, per_vpa_config: bool, now: float
    ) -> None:
        self._spec, self._groups, self._settings, self._now = spec, groups, settings, now
        self._keys, self._resizes = spec.scope_keys, spec.mode.resizes
        own_threshold = spec.update_policy.evict_after_oom_seconds if per_vpa_config else None
        self._quick_oom = own_threshold or settings.evict_after_oom_threshold
        # Siblings share their containers and annotations as objects, so most pods are a look-up here.
        self._known: dict[tuple[int, int, tuple[Scope, ...], bool], tuple[Advice, Advice, Drift]] = {}
        self._unscoped_drifts: dict[tuple[int, int], Drift] = {}

    def is_plainly_content(self, pod: Pod) -> bool:
        """A quick no for most pods. Without a scope, a sibling's drift is its own, whatever the node."""
        drift = self._unscoped_drifts.get((id(pod.current), id(pod.annotations)))
        if drift is None or pod.oom_kills or pod.resize:
            return False
        return not drift.is_due(self._age(pod), False, self._settings)

    def _age(self, pod: Pod) -> float:
        return self._now - pod.start_time if pod.start_time else 0.0

    def assess(self, pod: Pod, placement: Placement) -> Assessment:
        scopes = scopes_of(self._keys, pod, placement.node)
        key = id(pod.current), id(pod.annotations), scopes, placement.is_fixed
        if (known := self._known.get(key)) is None:
            at_admission = on_node = self._groups.advise(pod, scopes)
            if scopes and not placement.is_fixed:
                at_admission = self._groups.advise(pod, scopes_of(self._keys, pod, None))
            drift = drift_of(pod, on_node if self._resizes else at_admission, self._spec)
            known = self._known[key] = on_node, at_admission, drift
            if not self._keys:
                self._unscoped_drifts[key[:2]] = drift
        on_node, at_admission, drift = known
        return Assessment(
            pod,
            placement,
            on_node,
            at_admission,
            drift,
            self._age(pod),
            bool(pod.oom_kills) and had_quick_oom(pod, drift, self._quick_oom),
            self._resizes
            and on_node is not at_admission
            and on_node.sources != at_admission.sources
            and pod.annotations.get(SIZED_BY, WORKLOAD_WIDE)
            in (WORKLOAD_WIDE, at_admission.describe_sources(self._spec.scope)),
        )


def by_priority(assessments: Iterable[Assessment]) -> list[Assessment]:
    """Pods that need more come first, then the larger change."""
    return sorted(assessments, key=lambda each: (not each.drift.is_growth, -each.drift.size, each.pod.name))
