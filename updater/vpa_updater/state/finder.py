"""Finds the plan for a pod of one VPA, and measures the pod against it."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from vpa_common.api.annotations import SIZED_BY
from vpa_common.api.pod import Pod
from vpa_common.api.quantity import MEMORY
from vpa_common.sizing.drift import Drift, DriftSettings, drift_of, had_quick_oom
from vpa_common.sizing.groups import WORKLOAD_WIDE, Advice, GroupIndex, Scope, scopes_of
from vpa_common.sizing.plan import next_plan
from vpa_common.sizing.plan.inputs import Inputs, Kill, News, Situation, own_group
from vpa_common.sizing.plan.result import Plan
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.record import Record
from vpa_common.sizing.sizes import template_sizes
from vpa_updater.settings import UpdaterSettings
from vpa_updater.state.candidates import Candidate
from vpa_updater.state.capacity import greatest_memory_limit
from vpa_updater.state.cluster import ClusterView
from vpa_updater.state.failures import has_failed_lately
from vpa_updater.state.findings import Findings

_FAILING = Why(Reason.PodsFailing, "it has been failing")


@dataclass
class CandidateFinder:
    """For one VPA in one pass."""

    view: ClusterView
    situation: Situation
    record: Record
    groups: GroupIndex
    now: float
    closed_window: Why | None
    settings: UpdaterSettings
    drift_settings: DriftSettings
    quick_oom_seconds: float

    def __post_init__(self) -> None:
        self.spec = self.situation.vpa.spec
        self._keys = self.spec.scope_keys
        self._first_start = math.inf
        self._plans: dict[Hashable, Plan] = {}
        self._pods: dict[Scope | None, Sequence[Pod]] = {}

    def scopes(self, pod: Pod) -> tuple[Scope, ...]:
        """Its group and the fallbacks. Only a resize can give a pod the size for the node that it is on."""
        if self._keys and self.spec.mode.resizes:
            return scopes_of(self._keys, pod, self.view.node(pod.known_node))
        return self.scopes_at_admission(pod)

    def scopes_at_admission(self, pod: Pod) -> tuple[Scope, ...]:
        return scopes_of(self._keys, pod, self.view.placement(pod).fixed_node) if self._keys else ()

    def make_plan(
        self, pod: Pod, scopes: tuple[Scope, ...], pods: Sequence[Pod], kills: Sequence[Kill] = ()
    ) -> Plan:
        """The plan for the pod's template, given what has happened to the pods of its group."""
        view, settings = self.view, self.settings

        def greatest(each: Pod) -> int:
            return greatest_memory_limit(view.node(each.node_name), view.rules(each.namespace))

        factor, support = settings.oom_recovery_max_factor, view.resize_support
        news = News(pods, kills, settings.updater_interval, factor, greatest, support)
        inputs = Inputs.of(self.situation, self.record, pod, scopes, self.groups.advise(pod, scopes))
        plan = self._plans[_template_of(pod), scopes] = next_plan(inputs, self.now, news)
        self._pods[plan.inputs.group] = pods
        if self.situation.vpa.hpa_status:
            self._first_start = min(filter(None, (self._first_start, *(each.start_time for each in pods))))
        return plan

    def forget_plans(self) -> None:
        """Those of a DaemonSet's thousands of groups would take more memory than its pods do."""
        self._plans.clear()

    def for_new_pod(self, pod: Pod, scopes: tuple[Scope, ...], record: Record | None = None) -> Advice:
        """As the webhook works it out, from a stored plan alone. That is the latest, or else `record`'s."""
        record = record or self.record
        situation = self.situation.with_summary(record.summary)
        inputs = Inputs.of(situation, record, pod, scopes, self.groups.advise(pod, scopes))
        return next_plan(inputs, self.now).for_new_pod

    def for_replacement(self, pod: Pod, record: Record | None = None) -> Advice:
        return self.for_new_pod(pod, self.scopes_at_admission(pod), record)

    def candidate(self, pod: Pod) -> Candidate:
        return self._measure(pod, self._plan(pod, self.scopes(pod)))

    def sort(self, members: Iterable[tuple[Pod, tuple[Scope, ...]]], found: Findings) -> float:
        """Adds the pods that need something. Returns until when that holds, if nothing changes."""
        valid_until, old_age = (
            math.inf,
            self.drift_settings.in_recommendation_bounds_eviction_lifetime_threshold,
        )
        # Siblings share their equal parts, so most pods need no measuring of their own.
        known: dict[Hashable, tuple[Plan, Candidate]] = {}
        verdicts: dict[Hashable, Findings] = {}
        for pod, scopes in members:
            if self.view.lacks_node(pod):
                valid_until = 0
                continue
            key: Hashable = (
                id(pod.spec),
                id(pod.current),
                id(pod.annotations),
                scopes,
                self._keys and pod.node_name,
            )
            plan = known[key][0] if key in known else self._plan(pod, scopes)
            if pod.exits or pod.resize or pod.ready_since is None or pod.uid in plan.singled_out:
                key = pod.uid
                valid_until = min(valid_until, self.now + self.settings.ready_seconds)
            if key not in known:
                known[key] = plan, self._measure(pod, plan)
                valid_until = min(valid_until, plan.valid_until)
            like, age = known[key][1], self._age(pod)
            if age < old_age and like.unbounded.size:
                valid_until = min(valid_until, self.now + old_age - age)
            if (verdict := verdicts.get(kind := (key, age >= old_age))) is None:
                verdict = verdicts[kind] = _sorted(like._replace(age=age))
            for of_kind, of_all in (
                (verdict.required, found.required),
                (verdict.due, found.due),
                (verdict.following, found.following),
            ):
                if of_kind:
                    of_all.append(of_kind[0]._replace(pod=pod, placement=self.view.placement(pod), age=age))
                    valid_until = 0
            if verdict.held:
                found.held.append((pod, verdict.held[0][1]))
        return valid_until

    def _age(self, pod: Pod) -> float:
        """Beside an HPA all count as the oldest. Were they to differ, each scaling would move their mean."""
        return self.now - min(pod.start_time, self._first_start) if pod.start_time else 0.0

    def _plan(self, pod: Pod, scopes: tuple[Scope, ...]) -> Plan:
        """A pod of an older template has a plan of its own, which is not stored."""
        known = self._plans.get((_template_of(pod), scopes))
        return known or self.make_plan(
            pod, scopes, self._pods.get(own_group(self.situation.vpa, scopes), [pod])
        )

    def _measure(self, pod: Pod, plan: Plan) -> Candidate:
        spec, placement = self.spec, self.view.placement(pod)
        on_node = at_admission = plan.inputs.advice
        if self._keys and not placement.is_fixed:
            on_node = self.groups.advise(pod, scopes_of(self._keys, pod, placement.node))
            at_admission = self.groups.advise(pod, scopes_of(self._keys, pod, None))
        is_failing = has_failed_lately(pod, self.now, self.settings.ready_seconds)
        advice, required = plan.for_running_pod(pod, self.closed_window or (_FAILING if is_failing else None))
        unbounded = drift_of(pod, advice, spec)
        is_placed_late = on_node.sources != at_admission.sources
        is_first_resize = (
            spec.mode.resizes
            and is_placed_late
            and pod.annotations.get(SIZED_BY, WORKLOAD_WIDE)
            in (WORKLOAD_WIDE, at_admission.describe_sources(spec.scope))
        )
        # Without resizes a boost can't end, and only a replacement, which gets none, has the right CPU.
        if pod.is_boosted and self.view.resize_support.is_served:
            # Its CPU is meant to be off target, but it may never get Ready for want of memory.
            unbounded = Drift.of(tuple(gap for gap in unbounded.gaps if gap.resource == MEMORY))
            is_first_resize = False
        drift, holds = unbounded.within(advice.bounds)
        return Candidate(
            pod,
            placement,
            advice,
            on_node if is_placed_late else None,
            drift,
            unbounded,
            self._age(pod),
            bool(pod.oom_kills) and had_quick_oom(pod, drift, self.quick_oom_seconds, self.now),
            is_first_resize,
            self.drift_settings,
            holds,
            required,
        )


def _template_of(pod: Pod) -> Hashable:
    return pod.spec.images, len(pod.spec.containers), *template_sizes(pod).items()


def _sorted(whole: Candidate) -> Findings:
    """CPU that follows load is a matter of its own, and never makes a pod due."""
    found, candidate = Findings(), whole.apart_from_load()
    if whole.required:
        found.required.append(whole)
    if whole.lags_load:
        found.following.append(whole)
    if candidate.needs_update:
        found.due.append(candidate)
    elif whole.holds and whole._replace(drift=whole.unbounded).is_due():
        found.held.append((whole.pod, whole.holds))
    return found
