"""Whether a pod's workload can spare it just now: its replicas, its tolerance, its order and its rollout."""

from collections.abc import Sequence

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


class Allowance:
    """For one VPA in one pass. Pods share a budget if they share a keeper (see `View.keeper_of`)."""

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
        self._keepers = {controller: view.keeper_of(controller) for controller in controllers}
        self._controllers: dict[WorkloadId, list[WorkloadId]] = {}
        for controller, keeper in self._keepers.items():
            self._controllers.setdefault(keeper, []).append(controller)
        self._first_seen = {keeper: self._live_pods(keeper) for keeper in self._controllers}
        self._budgets: dict[WorkloadId, Budget] = {}
        self.pods = [pod for pods in self._first_seen.values() for pod in pods]
        for keeper, pods in self._first_seen.items():
            journal.forget_headcount_if_regained(keeper, len(pods))

    def family(self, pod: Pod) -> tuple[WorkloadId, list[WorkloadId]]:
        """The pod's keeper, and the controllers whose pods count towards its budget."""
        assert pod.controller
        keeper = self._keepers[pod.controller]
        return keeper, self._controllers[keeper]

    def limit_on(self, decision: Decision) -> Why | None:
        pod, budget = decision.pod, self._budget(decision.pod)
        if decision.action is Action.EVICT:
            return budget.too_few() or budget.exhausted(pod) or self._controllers_objection(pod, budget)
        if restarts(pod, decision.containers):
            if why := protection(pod):
                return why
        elif self._settings.in_place_skip_disruption_budget:
            return None
        # A boost must end however few pods there are, and a pod under resize counts as down already.
        too_few = None if decision.action is Action.UNBOOST else budget.too_few()
        return too_few or (None if self._is_being_resized(pod) else budget.exhausted(pod))

    def recount(self, pod: Pod) -> None:
        """A rollout or a lost node may have taken some of its siblings since the pass began."""
        keeper, _ = self.family(pod)
        self._budget(pod).count(self._live_pods(keeper), self._wanted_pods(keeper))

    def take(self, decision: Decision, *, is_certain: bool) -> None:
        pod, (keeper, _) = decision.pod, self.family(decision.pod)
        self._budget(pod).take(pod)
        if decision.action is Action.EVICT and is_certain:
            self._journal.evicted[pod.uid] = pod.key
            if not keeper.is_built_in:
                self._journal.note_headcount(keeper, len(self._first_seen[keeper]), self._now)

    def _controllers_objection(self, pod: Pod, budget: Budget) -> Why | None:
        """Why the pod would not come back as it is."""
        workload = self._view.workload(self.family(pod)[0])
        if workload is None:
            return None
        if workload.rollout and workload.rollout.would_change(pod.labels, ordinal_of(pod)):
            return Why(Reason.RolloutPending, "its replacement would be made from another template")
        return budget.out_of_order(pod, workload.first_ordinal) if workload.starts_in_order else None

    def _live_pods(self, keeper: WorkloadId) -> list[Pod]:
        view, evicted = self._view, self._journal.evicted
        return [
            pod
            for controller in self._controllers[keeper]
            for pod in view.governed_pods(self._vpa, controller)
            if pod.uid not in evicted
        ]

    def _is_being_resized(self, pod: Pod) -> bool:
        return progress_of(pod, self._now) is Progress.UNDER_WAY or self._journal.awaits_resize(pod)

    def _is_down(self, pod: Pod) -> bool:
        """An eviction marks a pod before it deletes it, and a killed updater's may be half done."""
        return pod.is_disruption_target or self._is_being_resized(pod) or self._view.lacks_node(pod)

    def _budget(self, pod: Pod) -> Budget:
        keeper, _ = self.family(pod)
        if keeper not in self._budgets:
            self._budgets[keeper] = Budget(
                self._first_seen[keeper],
                self._wanted_pods(keeper),
                self._vpa.spec.update_policy.min_replicas or self._settings.min_replicas,
                self._settings.eviction_tolerance,
                self._is_down,
            )
        return self._budgets[keeper]

    def _wanted_pods(self, keeper: WorkloadId) -> int:
        live, workload = len(self._first_seen[keeper]), self._view.workload(keeper)
        stated = (workload.replicas if workload else None) or 0
        if keeper.kind == "Job":
            return live  # Its pods finish.
        if keeper.is_built_in:
            return stated
        # A custom controller's scale is minutes old. Without one, a pod that is leaving may be one it wants.
        others = sum(
            (not stated) if pod.is_deleted else (not pod.node_name) for pod in self._view.pods_of(keeper)
        )
        return max(stated, live + others, self._journal.headcount(keeper))
