"""3. An hour after the last fault each pod has its plan or a reason, and neither sizes nor evictions loop."""

from collections import defaultdict
from dataclasses import dataclass

from simulation.apps import App
from simulation.clock import DAY, HOUR, MINUTE, now
from simulation.invariants.invariant import Invariant, Run, Streaks
from simulation.model.state import Pod, Size, Workload, amount
from simulation.model.store import Object

_LOOK_SECONDS = 10 * MINUTE
_TENTH = 0.1
_MOST_EVICTIONS = 5  # For each replica in an hour. That leaves room for every step of an OOM recovery.
_NOT_REASONS = {"RecommendationProvided", "LowConfidence", "HistoryLoaded", "OomRecovery", "PodsFailing"}
_RESOURCES = ("cpu", "memory")
# These faults change neither the load nor what the workload's owners ask for.
_NEUTRAL = ("release", "killed", "api_server_down", "metrics_down", "node_rebooted", "small_node_joins")


@dataclass
class Course:
    """Follows an amount. A move counts once it is a tenth away from the last turning point."""

    last: float
    direction: int = 0

    def turns_at(self, value: float) -> bool:
        direction = (value > self.last) - (value < self.last)
        is_move = abs(value - self.last) > _TENTH * self.last
        has_turned = is_move and direction == -self.direction
        if is_move or direction == self.direction:
            self.last, self.direction = value, direction
        return has_turned


class Settles(Invariant):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._streaks = Streaks()
        self._courses: dict[tuple[str, str], Course] = {}
        self._evictions: dict[str, list[float]] = defaultdict(list)
        run.world.server.on_pod_write.append(self._on_pod_write)

    def _on_pod_write(self, pod: Pod, before: Size | None, _: bool) -> None:
        if before is None:
            app = self.run.app_of(pod)
            times = self._evictions[app.name] = [at for at in self._evictions[app.name] if now() - at < HOUR]
            times.append(now())
            if len(times) > _MOST_EVICTIONS * max(pod.workload.wanted, 1):
                self.run.breach("eviction loop", app, f"{len(times)} of its pods were evicted in an hour")

    async def check(self, app: App, workload: Workload) -> None:
        if app.mode == "Initial" or app.kind == "CronJob":
            return
        is_quiet = self.run.is_quiet(app, 0)
        missing = workload.wanted - workload.ready
        if self._streaks.seconds(app.name, is_quiet and missing > 0) > HOUR and not self._may_stay_down(app):
            self.run.breach(
                "left down", app, f"it has lacked Ready pods for an hour, and now lacks {missing}"
            )
        if now() % _LOOK_SECONDS < MINUTE:
            for pod in workload.live:
                is_astray = is_quiet and pod.is_ready and await self._is_astray(app, pod)
                if self._streaks.seconds(pod, is_astray) > HOUR:
                    self.run.breach("no plan or reason", app, f"{pod.name} has had {pod.size} for an hour")
        if app.repeats_daily and app.strategy == "Steady" and now() > DAY + HOUR:
            self._follow_requests(app, workload)

    def _may_stay_down(self, app: App) -> bool:
        """Only a stated bound on its size excuses that."""
        said = self.run.warnings(app) | {each.get("reason", "") for each in self.run.conditions(app).values()}
        return any("Ceiling" in reason or reason == "QuotaExceeded" for reason in said)

    async def _is_astray(self, app: App, pod: Pod) -> bool:
        """It is outside the recommended bounds, a new pod would get another size, and nothing says why."""
        entry = _entry(self.run.status(app), pod)
        outside = [
            place
            for place, resource in enumerate(_RESOURCES)
            if resource in entry.get("upperBound", ())
            and not amount(entry["lowerBound"], resource)
            <= pod.applied[place]
            <= amount(entry["upperBound"], resource)
        ]
        if not outside or (self.run.conditions(app).keys() | self.run.warnings(app)) - _NOT_REASONS:
            return False
        plan = await self.run.replacement(pod)
        if plan and "startupCpu" in entry and plan.cpu > pod.applied.cpu > amount(entry["upperBound"], "cpu"):
            outside.remove(0)  # A new pod starts with more than the load needs, so it is no guide here.
        return bool(
            plan and any(abs(plan[at] - pod.applied[at]) > _TENTH * pod.applied[at] for at in outside)
        )

    def _follow_requests(self, app: App, workload: Workload) -> None:
        """Follows their mean. A pod that the webhook missed is left out, since we did not size it."""
        faults = (each for each in self.run.faults if each.app in (None, app) and each.at <= now())
        if any(fault.kind not in _NEUTRAL for fault in faults):
            return
        pods = [pod for pod in workload.live if not pod.missed_webhook]
        for place, resource in enumerate(_RESOURCES if pods else ()):
            mean = sum(pod.size[place] for pod in pods) / len(pods)
            course = self._courses.setdefault((app.name, resource), Course(mean))
            last = course.last
            if course.turns_at(mean):
                self.run.breach(
                    "reversal", app, f"its mean {resource} request turns from {last:.0f} to {mean:.0f}"
                )


def _entry(status: Object, pod: Pod) -> Object:
    groups: dict[str, Object] = {each["scopeValue"]: each for each in status.get("recommendationGroups", ())}
    own: Object = groups.get(pod.pinned_to) or status.get("recommendation") or {}
    entries = own.get("containerRecommendations")
    entry: Object = entries[0] if entries else {}
    return entry
