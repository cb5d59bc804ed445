"""Spares a pass the judging of DaemonSet pods for which nothing has changed.

With a group for each node no pod can borrow a sibling's result, and nearly all are content in every pass.
"""

import math

import msgspec

from vpa_common.api.node import Node
from vpa_common.api.pod import Pod, Role
from vpa_common.api.vpa import ContainerRecommendation, VpaSpec
from vpa_common.sizing.drift import DriftSettings
from vpa_common.sizing.groups import GroupIndex, Scope
from vpa_updater.assessment import Assessment


class _Grounds(msgspec.Struct, gc=False):
    """All that a verdict rests on. The caches replace each of these objects when it changes."""

    pod: Pod
    node: Node
    group: Scope
    entries: list[ContainerRecommendation]
    until: float


class Contentment:
    """For one VPA in one pass. It takes over from the last pass only what is asked about and still holds."""

    def __init__(self, spec: VpaSpec, groups: GroupIndex, last: "Contentment | None", now: float) -> None:
        self._spec, self._entries, self._now = spec, groups.entries, now
        self._earlier: dict[str, _Grounds] = last._grounds if last and last._spec == spec else {}
        self._grounds: dict[str, _Grounds] = {}

    def still_holds(self, pod: Pod, node: Node | None) -> bool:
        known = self._earlier.pop(pod.uid, None)
        if known is None or known.pod is not pod or known.node is not node:
            return False
        if self._entries.get(known.group) is not known.entries or self._now >= known.until:
            return False
        self._grounds[pod.uid] = known
        return True

    def note(self, case: Assessment, settings: DriftSettings) -> None:
        """For a pod that is not due. Only one that its own group's entries size in full is remembered."""
        pod, node, sources = case.pod, case.placement.node, case.on_node.sources
        sizable = sum(each.role is not Role.INIT for each in pod.spec.containers)
        if not (pod.pinned_node and node and sources and len(sources) == sizable):
            return
        group, *others = set(sources.values())
        if group and group.key == self._spec.scope and not others:
            until = math.inf
            if case.drift.is_due(math.inf, False, settings):
                until = pod.start_time + settings.in_recommendation_bounds_eviction_lifetime_threshold
            self._grounds[pod.uid] = _Grounds(pod, node, group, self._entries[group], until)
