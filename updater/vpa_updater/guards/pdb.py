"""A resize that restarts a container obeys PodDisruptionBudgets. Kubernetes checks only evictions."""

from vpa_common.api.pdb import Pdb
from vpa_common.api.pod import Pod
from vpa_common.sizing.reasons import Reason, Why
from vpa_updater.decisions import Action, Decision, Disruption, Urgency
from vpa_updater.guards.guard import Guard
from vpa_updater.state.context import VpaContext


class PodDisruptionBudgets(Guard):
    def check(self, decision: Decision, context: VpaContext) -> Why | None:
        pod, view = decision.pod, self.state.view
        # The eviction API asks no budget about a Pending pod.
        meets_budgets = decision.action is Action.EVICT and pod.phase != "Pending"
        if meets_budgets and len(budgets := list(view.pdbs_of(pod))) > 1:
            names = " and ".join(sorted(each.key[1] for each in budgets))
            message = (
                f"PodDisruptionBudgets {names} all cover it, and Kubernetes evicts no pod that has several"
            )
            return Why(Reason.DisruptionBudget, message)
        is_disabled = "RestartBudget" in context.vpa.spec.update_policy.disabled_safeguards
        is_restart = decision.disruption is Disruption.RESTART
        if is_disabled or decision.disruption is Disruption.NONE or decision.urgency is Urgency.EMERGENCY:
            return None
        if is_restart and not view.pdbs.is_available:
            return Why(
                Reason.DisruptionBudget, f"the resize would restart it, and the updater {view.pdbs.problem}"
            )
        # The eviction API asks for itself, but it knows nothing of our restarts.
        if not (is_restart or self.state.expectations.restarting):
            return None
        for pdb in view.pdbs_of(pod):
            if not self._allows(pdb, decision):
                what = "restart" if is_restart else "eviction"
                return Why(
                    Reason.DisruptionBudget, f"PodDisruptionBudget {pdb.key[1]} allows no {what} just now"
                )
        return None

    def _allows(self, pdb: Pdb, decision: Decision) -> bool:
        if decision.pod.ready_since is None:
            return pdb.lets_unready_pods_go
        if pdb.disruptions_allowed <= 0:
            return False
        # The budget's status lags behind the pods, and counts one that is about to restart as healthy.
        others = [each for each in self.state.view.pods_under(pdb) if each.uid != decision.pod.uid]
        going = sum(each.ready_since is not None and self._is_going(each) for each in others)
        unready = sum(each.ready_since is None for each in others)
        return going < pdb.disruptions_allowed and going + unready < pdb.may_be_down

    def _is_going(self, pod: Pod) -> bool:
        expectations = self.state.expectations
        is_evicted = pod.uid in expectations.evicted or pod.is_disruption_target or pod.is_deleted
        return is_evicted or pod.uid in expectations.restarting or bool(pod.restarted_by(pod.spec.containers))
