"""Which group a pod is in, and which recommendation each of its containers therefore gets."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from vpa_common.api.meta import Key
from vpa_common.api.node import Node
from vpa_common.api.pod import Pod, Role
from vpa_common.api.status import SLICE_FORMAT, ContainerRecommendation, RecommendationSlice, VpaStatus
from vpa_common.api.vpa import ABSENT, Vpa
from vpa_common.sizing.bounds import Bounds

POD_LABEL_SCOPES = ("statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index")
WORKLOAD_WIDE = "workload"


class Scope(NamedTuple):
    """One group: a label key and its value."""

    key: str
    value: str

    def __str__(self) -> str:
        return f"{self.key}={self.value}"


def scopes_from(keys: tuple[str, ...], value_of: Callable[[str], str | None]) -> tuple[Scope, ...]:
    """The group and then the fallbacks, without those that are unknown.

    A missing label is a group but never a fallback, since cloud labels can arrive late.
    """
    values = ((key, value_of(key)) for key in keys)
    return tuple(
        [
            Scope(key, value)
            for key, value in values
            if value is not None and (value != ABSENT or key == keys[0])
        ]
    )


def scopes_of(keys: tuple[str, ...], pod: Pod, node: Node | None) -> tuple[Scope, ...]:
    """`node` is None while the pod's node is unknown."""

    def value_of(key: str) -> str | None:
        if key in POD_LABEL_SCOPES:
            return pod.labels.get(key, ABSENT)
        return node.labels.get(key, ABSENT) if node else pod.spec.node_selector.get(key)

    return scopes_from(keys, value_of) if keys else ()


class Advice(NamedTuple):
    """A recommendation for each container that has one, and where each came from."""

    containers: dict[str, ContainerRecommendation]
    sources: dict[str, Scope | None]
    consulted: tuple[Scope | None, ...] = ()  # The groups that were looked at, until all containers had one.
    bounds: Bounds = {}  # From the safeguards.

    @property
    def uses_a_group(self) -> bool:
        return any(self.sources.values())

    def describe_sources(self, scope_key: str) -> str:
        """The text of the sized-by annotation."""
        texts = {
            name: WORKLOAD_WIDE
            if scope is None
            else f"{'group' if scope.key == scope_key else 'fallback'} {scope}"
            for name, scope in self.sources.items()
        }
        if len(set(texts.values())) == 1:
            return next(iter(texts.values()))
        return "; ".join(f"{name}: {text}" for name, text in texts.items())


_Entries = dict[Scope | None, list[ContainerRecommendation]]


def _entries_in(part: VpaStatus | RecommendationSlice, scope_key: str) -> _Entries:
    entries: _Entries = {}
    for group in part.recommendation_groups:
        entries[Scope(scope_key, group.scope_value)] = group.container_recommendations
    for fallback in part.fallback_groups:
        entries[Scope(fallback.scope, fallback.scope_value)] = fallback.container_recommendations
    return entries


class GroupIndex:
    """All that one VPA has published. It hides whether a group is in the status or in a slice."""

    def __init__(
        self,
        status: VpaStatus,
        scope_key: str,
        parts: Iterable[VpaStatus | RecommendationSlice],
        earlier: "GroupIndex | None" = None,
    ) -> None:
        """Slices change one at a time, so those that `earlier` has read are not read again."""
        workload_wide = status.recommendation.container_recommendations if status.recommendation else []
        self.entries: _Entries = {None: [entry.recommended for entry in workload_wide]}
        self._read: dict[tuple[int, str], tuple[object, _Entries]] = {}  # Holds each part, so its id is safe.
        for part in parts:
            key = id(part), scope_key
            self._read[key] = (earlier and earlier._read.get(key)) or (part, _entries_in(part, scope_key))
            self.entries.update(self._read[key][1])

    @staticmethod
    def of(entries: Mapping[Scope | None, list[ContainerRecommendation]]) -> "GroupIndex":
        """For entries that are not published."""
        index = GroupIndex(VpaStatus(), "", ())
        index.entries.update(entries)
        return index

    @staticmethod
    def read(
        vpa: Vpa, slices: Mapping[Key, RecommendationSlice], earlier: "GroupIndex | None" = None
    ) -> "GroupIndex | None":
        """None while a slice that the status names is missing."""
        status = vpa.status
        scope_key = status.scope or vpa.spec.scope
        parts: list[VpaStatus | RecommendationSlice] = [status]
        for name in status.recommendation_slices:
            found = slices.get((vpa.metadata.namespace, name))
            if found is None or found.version != SLICE_FORMAT or found.scope != scope_key:
                return None
            parts.append(found)
        return GroupIndex(status, scope_key, parts, earlier)

    def advise(self, pod: Pod, scopes: tuple[Scope, ...]) -> Advice:
        names = {container.name for container in pod.spec.containers if container.role is not Role.INIT}
        containers: dict[str, ContainerRecommendation] = {}
        sources: dict[str, Scope | None] = {}
        consulted = []
        for scope in (*scopes, None):
            consulted.append(scope)
            for entry in self.entries.get(scope, ()):
                if entry.container_name in names and entry.target:
                    names.remove(entry.container_name)
                    containers[entry.container_name] = entry
                    sources[entry.container_name] = scope
            if not names:
                break
        return Advice(containers, sources, tuple(consulted))
