"""All that a plan is made from. A rule can read nothing else, so equal inputs give an equal plan."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from vpa_common.api.lazy import cached_property
from vpa_common.api.pause import Pause
from vpa_common.api.pod import Pod
from vpa_common.api.record import Experiment, GroupPlan, QuotaShortage, Rollback, Sizes, Summary
from vpa_common.api.vpa import Vpa
from vpa_common.sizing.groups import Advice, Scope
from vpa_common.sizing.reasons import Why
from vpa_common.sizing.record import Record
from vpa_common.sizing.resizing import ResizeSupport
from vpa_common.sizing.sizes import merged, settled_sizes, template_sizes


class Situation(NamedTuple):
    """What holds for all groups of a VPA."""

    vpa: Vpa  # Without its recommendations, so that a change in one group leaves the others' inputs equal.
    pause: Pause | None = None
    experiment: Experiment | None = None
    rollback: Rollback | None = None
    quota_shortage: QuotaShortage | None = None
    missing_rights: tuple[Why, ...] = ()

    def with_summary(self, summary: Summary) -> "Situation":
        return Situation(
            self.vpa,
            self.pause,
            summary.experiment,
            summary.rollback,
            summary.quota_shortage,
            self.missing_rights,
        )

    @staticmethod
    def of(vpa: Vpa, record: Record, pause: Pause | None, missing_rights: tuple[Why, ...]) -> "Situation":
        status = replace(vpa.status, recommendation=None, recommendation_groups=[], fallback_groups=[])
        bare = replace(vpa, status=status, metadata=replace(vpa.metadata, resource_version=""))
        return Situation(bare, pause, missing_rights=missing_rights).with_summary(record.summary)


class Inputs(NamedTuple):
    situation: Situation
    pod: Pod  # Any pod of the template that the plan is for.
    group: Scope | None  # None is the whole workload.
    advice: Advice
    last: GroupPlan | None = None
    is_new_group: bool = False  # Then `last` is the whole workload's plan.

    @staticmethod
    def of(
        situation: Situation, record: Record, pod: Pod, scopes: tuple[Scope, ...], advice: Advice
    ) -> "Inputs":
        group = own_group(situation.vpa, scopes)
        own = record.plan(group)
        return Inputs(situation, pod, group, advice, own or record.plan(None), own is None and bool(group))


class Kill(NamedTuple):
    pod: Pod  # As it was when it was killed.
    container: str
    at: float
    is_witnessed: bool  # If not, it may have been counted before a restart of the updater.


@dataclass
class News:
    """What the updater has seen of a group. The webhook has none of this."""

    pods: Sequence[Pod]
    kills: Sequence[Kill]  # Since the last plan, and only those for want of the container's own memory.
    interval: float
    ceiling_factor: float
    greatest_memory_limit: Callable[[Pod], int]  # By its node and LimitRanges; zero if neither says.
    resize_support: ResizeSupport = field(default_factory=ResizeSupport)

    @cached_property
    def by_name(self) -> Mapping[str, Pod]:
        return {pod.name: pod for pod in self.pods}

    def most(self, template: Sizes) -> Sizes:
        """The most that any pod of this template has."""
        kinds = {(id(pod.current), id(pod.annotations)): pod for pod in self.pods}  # Siblings share these.
        return merged(settled_sizes(pod) for pod in kinds.values() if template_sizes(pod) == template)


def own_group(vpa: Vpa, scopes: tuple[Scope, ...]) -> Scope | None:
    """None without a scope, or while the pod's group is unknown."""
    return scopes[0] if scopes and scopes[0].key == vpa.spec.scope else None
