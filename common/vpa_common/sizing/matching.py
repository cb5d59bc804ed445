"""Which VPAs a pod falls under. Pods are matched by ownership, so overlapping selectors do no harm."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from vpa_common.api.meta import WorkloadId
from vpa_common.api.vpa import UpdateMode, Vpa
from vpa_common.api.workload import Workload

_LONGEST_CHAIN = 8


def precedence(vpa: Vpa) -> tuple[bool, bool, bool, str, str]:
    """Least first: one that acts, then a scoped one, then the oldest."""
    is_off = vpa.spec.mode is UpdateMode.OFF
    created = vpa.metadata.creation_timestamp or ""
    return is_off, is_off and not vpa.spec.has_boost, not vpa.spec.scope, created, vpa.metadata.name


class VpaIndex:
    def __init__(
        self,
        by_target: Mapping[WorkloadId, Mapping[str, Vpa]],
        workload: Callable[[WorkloadId], Workload | None],
        is_scale_pending: Callable[[WorkloadId], bool] = lambda _: False,
    ) -> None:
        self.by_target = by_target
        self._workload, self._is_scale_pending = workload, is_scale_pending

    def owners(self, controller: WorkloadId | None) -> list[WorkloadId]:
        """The controller and those above it, as far as they are known."""
        chain: list[WorkloadId] = []
        while controller and controller not in chain and len(chain) < _LONGEST_CHAIN:
            chain.append(controller)
            found = self._workload(controller)
            controller = found.controller if found else None
        return chain

    def vpas_of(self, owners: Iterable[WorkloadId], labels: Mapping[str, str]) -> list[Vpa]:
        """The VPAs of a pod with these owners and labels. The first one governs it."""
        vpas = list(self._matching(owners, labels))
        return sorted(vpas, key=precedence) if len(vpas) > 1 else vpas

    def _matching(self, owners: Iterable[WorkloadId], labels: Mapping[str, str]) -> Iterator[Vpa]:
        for owner in owners:
            if (vpas := self.by_target.get(owner)) and (
                owner.is_built_in or self._scale_selects(owner, labels)
            ):
                yield from vpas.values()

    def _scale_selects(self, owner: WorkloadId, labels: Mapping[str, str]) -> bool:
        """A custom resource can own several workloads. Its scale, if it has one, says which is meant."""
        scale = self._workload(owner)
        selector = scale.selector() if scale else None
        return selector.matches(labels.get) if selector else not self._is_scale_pending(owner)
