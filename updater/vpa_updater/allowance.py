"""Whether a pod's workload can spare it just now: its replicas, its tolerance, its order and its rollout."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from vpa_common.api.meta import WorkloadId
from vpa_common.api.pod import Pod
from vpa_common.api.vpa import Vpa
from vpa_common.sizing.reasons import Reason, Why
from vpa_updater.budget import Budget, ordinal_of
from vpa_updater.decisions import Action, Decision
from vpa_updater.eviction import protection
from vpa_updater.journal import Journal
from vpa_updater.resizing import Progress, progress_of, restarts
from vpa_updater.settings import UpdaterSettings
from vpa_updater.view import View


class Family(NamedTuple):
    """Pods that share a budget."""

    keeper: WorkloadId  # It says how many there should be.
    controllers: list[WorkloadId]


class Allowance:
    """For one VPA in one pass. A pod draws on the budgets of its controller and of its Deployment."""

    def __init__(
        self,
        view: View,
        journal: Journal,
        settings: UpdaterSettings,
        vpa: Vpa,
        controllers: Sequence[WorkloadId],
        now: float,
    ) -> None:
        self._view, self._journal, self._settings, self._vpa, self._now = view, journal, settings, vpa, now
        self._first_seen = {controller: self._live_pods([controller]) for controller in controllers}
        self._budgets: dict[WorkloadId, Budget] = {}
        self.pods = [pod for pods in self._first_seen.values() for pod in pods]
        for controller, pods in self._first_seen.items():
            journal.forget_headcount_if_regained(controller, len(pods))

    def family(self, pod: Pod) -> Family:
        """The widest one that the pod draws on."""
        controller, keeper_of = pod.controller, self._view.keeper_of
        assert controller
        if controller == self._vpa.target or (keeper := keeper_of(controller)) == controller:
            return Family(controller, [controller])
        return Family(keeper, [each for each in self._first_seen if keeper_of(each) == keeper])

    def limit_on(self, decision: Decision) -> Why | None:
        limits = (self._limit_in(family, decision) for family in self._families(decision.pod))
        return next(filter(None, limits), None)

    def recount(self, pod: Pod) -> None:
        """A rollout or a lost node may have taken some of its siblings since the pass began."""
        for family in self._families(pod):
            self._budget(family).count(self._live_pods(family.controllers), self._wanted_pods(family.keeper))

    def take(self, decision: Decision, *, is_certain: bool) -> None:
        pod, keeper = decision.pod, self.family(decision.pod).keeper
        for family in self._families(pod):
            self._budget(family).take(pod)
        if decision.action is Action.EVICT and is_certain:
            self._journal.evicted[pod.uid] = pod.key
            if not keeper.is_built_in:
                self._journal.note_headcount(
                    keeper, len(self._first_seen[keeper]), self._stated(keeper), self._now
                )

    def _families(self, pod: Pod) -> list[Family]:
        assert pod.controller
        own, widest = Family(pod.controller, [pod.controller]), self.family(pod)
        return [own] if widest.keeper == own.keeper else [own, widest]

    def _limit_in(self, family: Family, decision: Decision) -> Why | None:
        pod, budget = decision.pod, self._budget(family)
        if decision.action is Action.EVICT:
            return budget.too_few(pod) or budget.exhausted(pod) or self._keepers_objection(family, pod)
        if restarts(pod, decision.containers):
            if why := protection(pod):
                return why
        elif self._settings.in_place_skip_disruption_budget:
            return None
        # A boost must end however few pods there are, and a pod under resize counts as down already.
        too_few = None if decision.action is Action.UNBOOST else budget.too_few(pod)
        return too_few or (
            None if _is_being_resized(self._journal, self._now, pod) else budget.exhausted(pod)
        )

    def _keepers_objection(self, family: Family, pod: Pod) -> Why | None:
        """Why the pod would not come back as it is."""
        workload, budget = self._view.workload(family.keeper), self._budget(family)
        if workload is None:
            return None
        if workload.rollout and workload.rollout.newest is None:
            return Why(Reason.RolloutPending, "its controller has yet to act on a change to its spec")
        if workload.rollout and workload.rollout.would_change(pod.labels, ordinal_of(pod)):
            return Why(Reason.RolloutPending, "its replacement would be made from another template")
        return budget.out_of_order(pod, workload.first_ordinal) if workload.starts_in_order else None

    def _live_pods(self, controllers: Sequence[WorkloadId]) -> list[Pod]:
        view, evicted = self._view, self._journal.evicted
        return [
            pod
            for controller in controllers
            for pod in view.governed_pods(self._vpa, controller)
            if pod.uid not in evicted
        ]

    def _budget(self, family: Family) -> Budget:
        keeper = family.keeper
        if keeper not in self._budgets:
            self._budgets[keeper] = Budget(
                [pod for controller in family.controllers for pod in self._first_seen[controller]],
                self._wanted_pods(keeper),
                self._vpa.spec.update_policy.min_replicas or self._settings.min_replicas,
                self._settings.eviction_tolerance,
                # Not a method of ours: that cycle would keep each pass's pods until a rare collection.
                partial(_is_down, self._view, self._journal, self._now),
            )
        return self._budgets[keeper]

    def _wanted_pods(self, keeper: WorkloadId) -> int:
        live, stated = len(self._first_seen.get(keeper, ())), self._stated(keeper)
        if keeper.kind == "Job":
            return live  # Its pods finish.
        if keeper.is_built_in:
            return stated
        # A custom controller's scale is minutes old. Without one, a pod that is leaving may be one it wants.
        others = sum(
            (not stated) if pod.is_deleted else (not pod.node_name) for pod in self._view.pods_of(keeper)
        )
        return max(stated, live + others, self._journal.headcount(keeper, stated))

    def _stated(self, keeper: WorkloadId) -> int:
        workload = self._view.workload(keeper)
        return (workload.replicas if workload else None) or 0


def _is_being_resized(journal: Journal, now: float, pod: Pod) -> bool:
    return progress_of(pod, now) is Progress.UNDER_WAY or journal.awaits_resize(pod)


def _is_down(view: View, journal: Journal, now: float, pod: Pod) -> bool:
    """An eviction marks a pod before it deletes it, and a killed updater's may be half done."""
    return pod.is_disruption_target or _is_being_resized(journal, now, pod) or view.lacks_node(pod)
