"""Works out one VPA's `status.hpa`, and puts its requests into the recommendation. It does no I/O.

Each pass starts from the request that the last pass published. As soon as one pod has that request, the
rules are applied as if all had it. So pods of other sizes, as in the midst of a change or after an outage of
the webhook, can't move it. While no pod has it, as in mode Off, it follows demand.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from vpa_common.aggregation.demand import WHOLE_POD, Demand
from vpa_common.aggregation.recommendation import ContainerShaper, LearningPeriods
from vpa_common.aggregation.settings import RecommendationSettings
from vpa_common.api.hpa import Hpa, UtilisationTarget
from vpa_common.api.hpa_status import HpaCase, HpaMetricStatus, HpaRequest, HpaStatus
from vpa_common.api.quantity import CPU, MEMORY, SIZED_RESOURCES, Quantity
from vpa_common.api.status import ContainerRecommendation
from vpa_common.api.vpa import Vpa
from vpa_common.sizing.groups import Scope
from vpa_common.sizing.reasons import Reason, Why
from vpa_recommender.hpa import wording
from vpa_recommender.hpa.pods import ScaledPods
from vpa_recommender.hpa.rules import Service, is_near

Entries = Mapping[Scope | None, list[ContainerRecommendation]]
_SAME_SIZE = 0.02
_BOUNDS = 0.05
_AMOUNTS = ("target", "uncapped_target", "usage_target", "lower_bound", "upper_bound")


@dataclass
class Planner:
    vpa: Vpa
    hpas: Sequence[Hpa]  # At least one.
    pods: ScaledPods
    demand: Demand
    current: Mapping[str, float]  # The newest sample of demand. Empty if there is none.
    earlier: HpaStatus | None
    settings: RecommendationSettings
    margin: float

    def __post_init__(self) -> None:
        self._hpa = self.hpas[0]
        self._levels = self.demand.levels()
        requests = self.earlier.requests if self.earlier else ()
        self._before = {(each.container_name, each.resource): each for each in requests}
        self._shapers: dict[str, ContainerShaper] = {}
        period = LearningPeriods.of(self.vpa.spec, self.settings).of_workload
        self._seconds_to_learn = period - self.demand.seconds

    @cached_property
    def service(self) -> Service | None:
        """None while CPU can't be sized from demand."""
        targets = [each for each in self._hpa.targets if each.resource == CPU]
        names = {each.container for each in targets}.union(self._scaled(CPU))
        is_measured = names <= self.current.keys() & self._levels.keys()
        if self._obstacle or not (targets and is_measured and self.pods.replicas):
            return None
        requests = {name: self.pods.commonest(name, CPU) for name in self.pods.template(CPU)}
        requests |= {name: self._capped(name, CPU, self._reached(name, CPU)) for name in self._movable(CPU)}
        if not requests or not all(requests.get(name) for name in names - {WHOLE_POD}):
            return None
        return Service(self._hpa, targets, self.pods.replicas, requests, self.current, self._levels)

    def case_now(self) -> HpaCase:
        return self.service.case() if self.service else HpaCase.WITHIN_RANGE

    def status(self, case: HpaCase, recommender: str) -> HpaStatus:
        changes, message = self._changes(case)
        requests = [
            self._request(name, resource, changes.get(name) if resource == CPU else None)
            for resource in SIZED_RESOURCES
            for name in self._movable(resource)
        ]
        advice = wording.advice(self.service, case) if self.service else ""
        if self._obstacle or (self.pods.newest and not self._movable(CPU)):
            case = HpaCase.LEFT_ALONE
            message = self._obstacle or (wording.MEMORY if requests else wording.NOT_CONTROLLED)
        elif any(map(self._larger_size, requests)) and (delay := self._why_not_lower(requests)):
            requests = [replace(each, at_least=self._larger_size(each)) for each in requests]
            message += f". {delay}"
        if self.earlier and not self.pods.newest:
            requests = self.earlier.requests
        hpa = self._hpa
        metrics = list(map(self._metric, hpa.targets))
        rest = case, message, advice, metrics, requests, hpa.scale_down_seconds, self._seconds_to_learn > 0
        return HpaStatus(hpa.key[1], recommender, hpa.min_replicas, hpa.max_replicas, *rest)

    def whys(self) -> Iterator[Why]:
        """Each becomes a condition."""
        names = ", ".join(sorted(hpa.key[1] for hpa in self.hpas))
        if cause := self._obstacle or (wording.MEMORY if self._movable(MEMORY) else None):
            yield Why(Reason.LeftToHpa, f"HPA {names}: {cause}")
        if self._seconds_to_learn > 0 and self._movable(CPU) and not self._obstacle:
            end = self.demand.latest and self.demand.latest + self._seconds_to_learn
            yield Why(Reason.LowConfidence, f"HPA {names}: {wording.learning_until(end)}")

    def overridden(self, entries: Entries, status: HpaStatus) -> Entries:
        """The HPA adds up the requests of all pods, so every group gets the same."""
        amounts = {(each.container_name, each.resource): self._published(each) for each in status.requests}
        if not self.pods.newest:  # With no pod to go by, a new one keeps its template's request.
            for entry in entries[None]:
                for resource in SIZED_RESOURCES:
                    if any(hpa.scales_on(entry.container_name, resource) for hpa in self.hpas):
                        amounts.setdefault((entry.container_name, resource), {})

        def changed(entry: ContainerRecommendation) -> ContainerRecommendation:
            for resource in SIZED_RESOURCES:
                if (own := amounts.get((entry.container_name, resource))) is not None:
                    entry = _with_amounts(entry, resource, own)
            return entry

        result = {scope: [e for e in map(changed, each) if e.target] for scope, each in entries.items()}
        return {scope: each for scope, each in result.items() if each or scope is None}

    @cached_property
    def _obstacle(self) -> str | None:
        """Why every request that the HPA scales on is left alone."""
        lacking = [name for name in self._scaled(CPU) if set(self.pods.requests(name, CPU)) == {0}]
        obstacles = {
            wording.SEVERAL_HPAS: len(self.hpas) > 1,
            wording.PAUSED: self._hpa.is_paused,
            wording.SOME_PODS: self.pods.has_others,
            wording.POD_LEVEL: self.pods.newest and self.pods.newest.spec.pod_resources,
            wording.NO_REQUEST.format(", ".join(lacking)): lacking,
        }
        return next((text for text, applies in obstacles.items() if applies), None)

    def _scaled(self, resource: str) -> list[str]:
        names = sorted(self.pods.template(resource))
        return [name for name in names if any(hpa.scales_on(name, resource) for hpa in self.hpas)]

    def _movable(self, resource: str) -> list[str]:
        spec = self.vpa.spec
        return [name for name in self._scaled(resource) if resource in spec.policy_for(name).resources]

    def _reached(self, name: str, resource: str) -> int:
        """The request that a change starts from."""
        template = self.pods.template(resource)[name]
        if (before := self._before.get((name, resource))) is None:
            return self.pods.commonest(name, resource)
        if before.request == before.template:
            return template  # We have not moved it, so it is still the template's to say.
        published = before.request.amount(resource)
        if resource == MEMORY:  # Only a new template moves it. Extra memory after an OOM kill does not.
            return published if before.template.value == template else template
        if any(self._on_target(name, resource, published)):
            return published
        return self.pods.commonest(name, resource, rather_than=template)

    def _changes(self, case: HpaCase) -> tuple[dict[str, int], str]:
        """The new CPU requests, and the message."""
        if (service := self.service) is None:
            before = {name: each for (name, resource), each in self._before.items() if resource == CPU}
            waiting = {name: each.request.milli for name, each in before.items() if each.is_changing}
            return {} if self._obstacle else waiting, wording.NO_DEMAND
        movable = self._movable(CPU)
        margin = self.vpa.spec.tuning.cpu.margin(self.margin)

        def shape(name: str, millicores: float) -> int:
            return self._shaper(name).request(CPU, math.ceil(millicores), service.requests[name])

        changes = service.changes(case, movable, margin, shape)
        # A window, a budget or the mode may hold a change until the HPA has left that end of its range.
        moved = [e for name in movable if (e := self._before.get((name, CPU))) and e.request != e.template]
        wanted = sum(self._capped(each.container_name, CPU, each.request.milli) for each in moved)
        reached = sum(service.requests[each.container_name] for each in moved)
        if not changes and not is_near(wanted, reached, _SAME_SIZE):
            unfinished = HpaCase.AT_MINIMUM if wanted < reached else HpaCase.AT_MAXIMUM
            if changes := service.changes(unfinished, movable, margin, shape):
                return changes, wording.UNFINISHED[unfinished]
        return changes, wording.CASES[case]

    def _request(self, name: str, resource: str, change: int | None) -> HpaRequest:
        before = self._before.get((name, resource))
        amount = change or self._reached(name, resource)
        if change and before and is_near(change, before.request.milli):
            amount = before.request.milli
        has_begun = bool(change or (before and before.is_changing))
        quantities = Quantity.of(resource, amount), Quantity.of(resource, self.pods.template(resource)[name])
        is_changing = has_begun and not all(self._on_target(name, resource, amount))
        return HpaRequest(name, resource, *quantities, is_changing=is_changing)

    def _on_target(self, name: str, resource: str, amount: int) -> list[bool]:
        target = self._capped(name, resource, amount)
        return [is_near(each, target, _SAME_SIZE) for each in self.pods.requests(name, resource)]

    def _larger_size(self, request: HpaRequest) -> Quantity | None:
        """What the pods have that a change has yet to lower. The template's counts only if it is the one."""
        name = request.container_name
        target = self._capped(name, request.resource, request.request.amount(request.resource))
        larger = {each for each in self.pods.requests(name, CPU) if each > target * (1 + _SAME_SIZE)}
        if not (request.resource == CPU and request.is_changing and larger):
            return None
        return Quantity.of(CPU, self._capped(name, CPU, max(larger - {request.template.milli} or larger)))

    def _why_not_lower(self, requests: Sequence[HpaRequest]) -> str | None:
        if self._seconds_to_learn > 0:
            return wording.LEARNING
        if self.service is None:
            return wording.NOTHING_LOWERED
        cpu = {each.container_name: each.request.milli for each in requests if each.resource == CPU}
        after = {name: self._capped(name, CPU, amount) for name, amount in cpu.items()}
        return wording.TOO_BUSY if self.service.would_add_pods(after) else None

    def _shaper(self, name: str) -> ContainerShaper:
        if name not in self._shapers:
            policy, containers = self.vpa.spec.policy_for(name), len(self.pods.template(CPU)) or 1
            annotations = self.vpa.metadata.annotations
            self._shapers[name] = ContainerShaper(name, policy, containers, annotations, self.settings)
        return self._shapers[name]

    def _capped(self, name: str, resource: str, amount: int) -> int:
        return amount and self._shaper(name).allowed(resource, amount)

    def _published(self, request: HpaRequest) -> dict[str, Quantity]:
        """By the field of a recommendation. Unless a change is under way, pods are within the bounds."""
        name, resource = request.container_name, request.resource
        if not (uncapped := request.request.amount(resource)):
            return {}
        target = self._capped(name, resource, uncapped)
        amounts = {math.ceil(target * (1 - _BOUNDS)), int(target * (1 + _BOUNDS))}
        if not request.is_changing:  # But a pod that the webhook missed misleads the HPA, and is resized.
            amounts |= self.pods.requests(name, resource).keys() - {0, request.template.amount(resource)}
        lower, upper = (self._capped(name, resource, each) for each in (min(amounts), max(amounts)))
        fields = {"target": target, "uncapped_target": uncapped, "lower_bound": lower, "upper_bound": upper}
        return {field: Quantity.of(resource, amount) for field, amount in fields.items()}

    def _metric(self, target: UtilisationTarget) -> HpaMetricStatus:
        """Its figures are published again only when one has moved, which saves most writes."""
        metric = HpaMetricStatus(target.resource, target.percent, target.container)
        if target.resource != CPU or (level := self._levels.get(target.container)) is None:
            return metric
        typical, peak = (Quantity.of(CPU, round(each)) for each in level)
        for shown in self.earlier.metrics if self.earlier else ():
            pairs = (typical, shown.typical_demand), (peak, shown.peak_demand)
            is_same = (shown.resource, shown.container_name) == (CPU, target.container)
            if is_same and all(old and is_near(new.milli, old.milli, _BOUNDS) for new, old in pairs):
                return replace(shown, target_utilization=target.percent)
        return replace(metric, typical_demand=typical, peak_demand=peak)


def _with_amounts(
    entry: ContainerRecommendation, resource: str, amounts: Mapping[str, Quantity]
) -> ContainerRecommendation:
    fields = {}
    for field in _AMOUNTS:
        fields[field] = {name: each for name, each in getattr(entry, field).items() if name != resource}
        if field in amounts and (field != "uncapped_target" or entry.uncapped_target):
            fields[field][resource] = amounts[field]
    # Under any strategy, such a request does not follow each pod's load.
    return replace(entry, startup_cpu=None if resource == CPU else entry.startup_cpu, **fields)
