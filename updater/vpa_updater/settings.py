"""The updater's own flags."""

from dataclasses import dataclass
from typing import NamedTuple

from vpa_common.api.meta import Key
from vpa_common.api.options import boolean, duration, flag, fraction, integer, number, positive_duration
from vpa_common.kube.leases import WEBHOOK_LEASE

_LEAST_DEFAULT_BUDGET = 10
_READY_PASSES = 15
_DISRUPTION_PASSES = 60


class PodBudget(NamedTuple):
    share: float
    at_least: int

    def of(self, pods: int) -> int:
        return max(int(pods * self.share), self.at_least)


def pod_budget(text: str) -> PodBudget:
    """A count, or a percentage. A percentage that is not zero allows at least one pod."""
    if not text:
        return PodBudget(0.1, _LEAST_DEFAULT_BUDGET)
    amount = number(text[:-1]) if text.endswith("%") else int(text) if text.isdecimal() else -1
    if amount < 0 or (text.endswith("%") and amount > 100):
        raise ValueError("expected a count such as 20, or a share such as 5%")
    return PodBudget(amount / 100, int(amount > 0)) if text.endswith("%") else PodBudget(0, int(amount))


def _factor(text: str) -> float:
    if (value := number(text)) < 1:
        raise ValueError("expected a number that is at least 1")
    return value


@dataclass(frozen=True, kw_only=True)
class UpdaterSettings:
    """Updating"""

    updater_interval: float = flag("1m", "Time between passes.", positive_duration)
    min_replicas: int = flag("2", "A workload with fewer live pods has none evicted or restarted.", integer)
    eviction_tolerance: float = flag(
        "0.5", "The share of a workload's pods that may be down or unready.", fraction
    )
    eviction_rate_limit: float = flag(
        "-1", "Evictions a second, and resizes a second. Negative is unlimited.", number
    )
    eviction_rate_burst: int = flag("1", "How many may go at once before that rate applies.", integer)
    in_place_skip_disruption_budget: bool = flag(
        "false", "Resize regardless of replicas and tolerance, when no container would restart.", boolean
    )
    max_disrupted_pods: PodBudget = flag(
        "",
        "The most pods in the cluster that may be down at once for updates: a count, or a share of those "
        "that it governs, as in 5%. The default is 10%, and at least 10.",
        pod_budget,
    )
    oom_recovery_max_factor: float = flag(
        "8",
        "Memory stops at this many times what a container first needed, unless its policy has a bound.",
        _factor,
    )
    rollback_ready_timeout: float | None = flag(
        None,
        "How long a pod that was made smaller may stay unready. The default is 15 passes, and at least 10s.",
        positive_duration,
    )
    rollback_wait: float = flag(
        "6h",
        "How long a size that was rolled back is not tried again. It doubles each time.",
        positive_duration,
    )
    move_wait: float = flag(
        "30m",
        "How long a node's pods may want more CPU than it has before one is moved. For memory, a sixth "
        "of it.",
        duration,
    )
    rescue_wait: float = flag(
        "5m", "How long an unschedulable pod may wait for a new node before it is shrunk.", duration
    )
    use_admission_controller_status: bool = flag(
        "true", "Act only while the webhook's Lease is fresh.", boolean
    )
    admission_controller_status_lease_name: str = flag(WEBHOOK_LEASE, "The name of that Lease.")
    admission_controller_status_lease_namespace: str = flag("", "Its namespace. The default is $NAMESPACE.")
    admission_controller_status_lease_timeout: float = flag(
        "1m", "The age at which it is stale.", positive_duration
    )

    @property
    def emergency_seconds(self) -> float:
        """Time for the Events that explain a pod's trouble to come, and for more trouble to join a pass."""
        return min(self.updater_interval / 2, 2)

    @property
    def ready_seconds(self) -> float:
        return self.rollback_ready_timeout or max(_READY_PASSES * self.updater_interval, 10)

    @property
    def disruption_seconds(self) -> float:
        """How long a pod that has not come back counts against the rest of the cluster."""
        return min(max(_DISRUPTION_PASSES * self.updater_interval, 30), max(600, 3 * self.updater_interval))

    def webhook_lease(self, home: str) -> Key:
        """`home` is the updater's own namespace."""
        namespace = self.admission_controller_status_lease_namespace or home
        return namespace, self.admission_controller_status_lease_name
