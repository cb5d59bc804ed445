"""Sets the candidate scopes of one workload side by side, and picks one."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import msgspec

from vpa_cli.prices import Prices
from vpa_cli.recommend.manifests import manifest, shared_policy
from vpa_cli.recommend.sizing import DryRecommender, Published
from vpa_cli.recommend.workloads import Workload
from vpa_common.aggregation.settings import EstimatorSettings
from vpa_common.api.annotations import original_containers
from vpa_common.api.hpa_status import HpaStatus
from vpa_common.api.node import Node
from vpa_common.api.pod import Role
from vpa_common.api.quantity import MEMORY, SIZED_RESOURCES, Amounts
from vpa_common.api.vpa import HOSTNAME, INSTANCE_TYPE
from vpa_common.api.vpa_decoding import decode_vpa
from vpa_common.sizing.daemons import Daemon, wanted_on
from vpa_common.sizing.groups import POD_LABEL_SCOPES, GroupIndex
from vpa_common.sizing.plan.rules.default_floor import floored_target
from vpa_common.sizing.record import Record
from vpa_recommender.history.model import PodHistory

ORDINAL = POD_LABEL_SCOPES[0]
# The scope that gives each pod a group to itself.
_FINEST = {"DaemonSet": HOSTNAME, "StatefulSet": ORDINAL}
_SAVING_WORTH_A_SCOPE = 0.1
_FAR = 1.5

Uses = dict[tuple[str, str, str], float]  # By pod, container and resource.


class Size(NamedTuple):
    """One container of one live pod."""

    pod: str
    node: str
    group: str | None  # The pod's value for the scope, if there is one and it is known.
    container: str
    request: Amounts
    target: Amounts  # Only what is recommended.
    limit: Amounts
    applied: Amounts  # What a VPA would give it. A Guaranteed pod, for one, keeps more than its target.
    peak_memory: int | None

    def gets(self, resource: str) -> int:
        return self.applied.get(resource, self.request.get(resource, 0))


class Shortfall(NamedTuple):
    pod: str
    node: str
    container: str
    resource: str
    gets: int
    uses: int


@dataclass(frozen=True)
class Candidate:
    scope: str
    groups: GroupIndex
    sizes: list[Size]
    shortfalls: list[Shortfall]  # The worst first.

    def total(self, resource: str) -> int:
        return sum(size.gets(resource) for size in self.sizes)

    @property
    def short_pods(self) -> int:
        return len({each.pod for each in self.shortfalls})

    @property
    def group_count(self) -> int:
        return sum(scope is not None and scope.key == self.scope for scope in self.groups.entries)


@dataclass(frozen=True)
class Comparison:
    workload: Workload
    history_seconds: float
    today: Candidate  # The requests as they are.
    candidates: list[Candidate]  # The first has no scope.
    suggested: Candidate
    judged_pods: int  # Those with a history of their own, which can so be found short.
    hpa: HpaStatus | None
    has_usage: bool
    idle: list[Size]  # For a workload with no pod, the same for its template.
    has_a_leader: bool
    published: Mapping[str, Published]  # By scope.

    def saving(self, candidate: Candidate, resource: str) -> int:
        """Negative if it reserves more than today's requests."""
        return self.today.total(resource) - candidate.total(resource)

    def monthly_saving(self, candidate: Candidate, prices: Prices) -> float:
        return prices.monthly({name: self.saving(candidate, name) for name in SIZED_RESOURCES})

    @property
    def containers(self) -> dict[str, Role]:
        """Those of its pods. With no pod, those that have history."""
        live: dict[str, Role] = {
            each.name: each.role
            for pod in self.workload.pods
            for each in pod.current
            if each.role is not Role.INIT
        }
        return live or {entry.container_name: Role.MAIN for entry in self.suggested.groups.entries[None]}

    @property
    def left_to_hpa(self) -> set[str]:
        """The resources that an HPA scales on, and whose requests stay as they are."""
        changing = {each.resource for each in self.hpa.requests if each.is_changing} if self.hpa else set()
        return self.workload.scaled_by - changing

    @property
    def peaks_far_above_target(self) -> bool:
        return any(
            (size.peak_memory or 0) > _FAR * size.target.get(MEMORY, math.inf)
            for size in self.suggested.sizes
        )


def compare(
    workload: Workload, past: Sequence[PodHistory], recommender: DryRecommender, more_scopes: Sequence[str]
) -> Comparison:
    policies = [shared_policy(workload)]
    published = {
        scope: recommender.publish(
            decode_vpa(msgspec.json.encode(manifest(workload, scope, workload.id.name, "InPlace", policies))),
            workload.pods,
            past,
            workload.hpas,
        )
        for scope in _scopes(workload, more_scopes, recommender.cluster.nodes.is_available)
    }
    return _weigh(workload, published, recommender)


def with_shared_nodes(comparisons: Sequence[Comparison], recommender: DryRecommender) -> list[Comparison]:
    """DaemonSets share a part of each node, so they are sized again once all their targets are known."""
    agents = {each.workload.id: each for each in comparisons if each.workload.id.kind == "DaemonSet"}
    known: dict[str, list[Daemon]] = {}

    def daemons_on(node: Node) -> list[Daemon]:
        if node.name not in known:
            known[node.name] = [with_target(each, node) for each in recommender.cluster.daemons_on(node)]
        return known[node.name]

    def with_target(daemon: Daemon, node: Node) -> Daemon:
        agent, stored = agents.get(daemon.workload), recommender.cluster.workload(daemon.workload)
        if not (agent and stored and stored.daemon_pod):
            return daemon
        own = agent.published[agent.suggested.scope]
        return daemon._replace(wanted=wanted_on(node, stored.daemon_pod, own.vpa, own.groups, Record()))

    sharing = replace(recommender, daemons_on=daemons_on)
    return [
        _weigh(each.workload, each.published, sharing) if each.workload.id in agents else each
        for each in comparisons
    ]


def _weigh(workload: Workload, published: Mapping[str, Published], recommender: DryRecommender) -> Comparison:
    finest = published.get(_FINEST.get(workload.id.kind, "-"))
    margin = recommender.settings[EstimatorSettings].recommendation_margin_fraction
    uses = dict(_own_uses(finest, margin)) if finest else {}
    candidates = [
        _candidate(scope, each.groups, list(_sizes(scope, each, recommender)), uses)
        for scope, each in published.items()
    ]
    unscoped = candidates[0]
    today = _candidate(
        "", unscoped.groups, [size._replace(target={}, applied={}) for size in unscoped.sizes], uses
    )
    span = max((estimate.span for estimate in published[""].estimates.values()), default=0.0)
    judged = len({key[0] for key in uses})
    hpa = published[""].hpa
    # Beside an HPA, a workload with no pod can have usage and yet no target.
    has_usage = bool(unscoped.groups.entries[None] or (hpa and published[""].estimates))
    stand_in = published[""]._replace(placed=[(workload.template, ())] if workload.template else [])
    idle = list(_sizes("", stand_in, recommender))
    has_a_leader = workload.id.kind == "StatefulSet" and _has_a_leader(uses)
    suggested = unscoped if has_a_leader else _pick(workload, candidates)
    return Comparison(
        workload, span, today, candidates, suggested, judged, hpa, has_usage, idle, has_a_leader, published
    )


def _has_a_leader(uses: Uses) -> bool:
    """Pods that are far busier than the rest look like primaries, whose load may move to a small standby."""
    for resource in SIZED_RESOURCES:
        by_pod = Counter[str]()
        for (pod, _, name), amount in uses.items():
            by_pod[pod] += int(amount) if name == resource else 0
        if any(more > _FAR * less for less, more in pairwise(sorted(by_pod.values()))):
            return True
    return False


def _scopes(workload: Workload, more: Sequence[str], knows_nodes: bool) -> list[str]:
    """The scopes that are worth comparing, from the coarsest to the finest."""
    kind = workload.id.kind
    if kind not in _FINEST or not workload.pods:
        return [""]
    keys = [INSTANCE_TYPE, *(key for key in more if key not in _FINEST.values()), HOSTNAME, ORDINAL]
    usable = (key for key in keys if (kind == "StatefulSet" if key in POD_LABEL_SCOPES else knows_nodes))
    return ["", *dict.fromkeys(usable)]


def _sizes(key: str, published: Published, recommender: DryRecommender) -> Iterator[Size]:
    for pod, scopes in published.placed:
        advice = published.groups.advise(pod, scopes)
        templates = original_containers(pod.spec.containers, pod.annotations)
        new = recommender.new_pod(published.vpa, pod, scopes, advice)
        group = scopes[0].value if scopes and scopes[0].key == key else None
        for each, template, sized in zip(pod.current, templates, new, strict=True):
            if each.role is Role.INIT:
                continue
            entry, policy = advice.containers.get(each.name), published.vpa.spec.policy_for(each.name)
            target = {
                name: floored_target(entry, policy, name, template.resources.requests.get(name, 0))
                for name in SIZED_RESOURCES
                if entry and name in entry.target
            }
            applied = {name: sized.resources.requests.get(name, 0) for name in target}
            peak = entry.peak_memory.value if entry and entry.peak_memory else None
            requests, limits = each.resources
            yield Size(pod.name, pod.known_node, group, each.name, requests, target, limits, applied, peak)


def _own_uses(finest: Published, margin: float) -> Iterator[tuple[tuple[str, str, str], float]]:
    """The percentile that a pod's own target rests on, with no margin, floor or warm-up."""
    for pod, scopes in finest.placed:
        is_own = scopes and scopes[0].key in _FINEST.values()
        for container in pod.current if is_own else ():
            if estimate := finest.estimates.get((container.name, scopes[0])):
                for resource, band in zip(SIZED_RESOURCES, (estimate.cpu, estimate.memory), strict=True):
                    if band:
                        yield (pod.name, container.name, resource), band[1] / (1 + max(margin, 0))


def _candidate(scope: str, groups: GroupIndex, sizes: list[Size], uses: Uses) -> Candidate:
    shortfalls = [
        Shortfall(size.pod, size.node, size.container, resource, size.gets(resource), used)
        for size in sizes
        for resource in SIZED_RESOURCES
        if (used := int(uses.get((size.pod, size.container, resource), 0))) > size.gets(resource)
    ]
    shortfalls.sort(key=lambda each: (each.gets / each.uses, each.pod))
    return Candidate(scope, groups, sizes, shortfalls)


def _pick(workload: Workload, candidates: list[Candidate]) -> Candidate:
    """The coarsest scope that does as well as any. A finer one has less history in each group."""
    best = candidates[0]
    for finer in candidates[1:]:
        # A StatefulSet's pod is admitted before it has a node, so only its ordinal survives an eviction.
        if workload.id.kind == "StatefulSet" and finer.scope not in POD_LABEL_SCOPES:
            continue
        saves = any(
            finer.total(resource) < (1 - _SAVING_WORTH_A_SCOPE) * best.total(resource)
            for resource in SIZED_RESOURCES
        )
        if finer.short_pods < best.short_pods or (saves and finer.short_pods == best.short_pods):
            best = finer
    return best
