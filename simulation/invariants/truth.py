"""4. A size in a target, a condition or an Event is one that pods have or get. PodsFailing is true too."""

import re
from collections import defaultdict
from typing import NamedTuple

from simulation.apps import App
from simulation.clock import HOUR, MINUTE, now
from simulation.invariants.invariant import Invariant, Run, Streaks
from simulation.model.programs import MI
from simulation.model.scheduler import fits
from simulation.model.state import Size, Workload, amount
from simulation.model.store import Change, key_of
from vpa_common.api.quantity import Quantity

_CLAIM = re.compile(r"(?:\b(?:gets?|has|have|to)|->) (\d+(?:m|Mi|Gi))\b")
_GRACE_SECONDS = 30 * MINUTE
_FAILING = "PodsFailing"


class _Claim(NamedTuple):
    at: float
    size: str
    message: str


class TellsTheTruth(Invariant):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._claims: defaultdict[str, list[_Claim]] = defaultdict(list)  # By workload, until borne out.
        self._seen: defaultdict[str, dict[Size, float]] = defaultdict(dict)  # When a pod last had each size.
        self._streaks = Streaks()
        run.world.store.listeners["events"].append(self._on_event)
        run.world.store.listeners["verticalpodautoscalers"].append(self._on_vpa)
        run.world.store.listeners["pods"].append(self._on_pod)

    async def check(self, app: App, workload: Workload) -> None:
        if self._claims[app.name]:
            await self._check_claims(app, workload)
        if now() % _GRACE_SECONDS < MINUTE:
            await self._check_target(app, workload)
        says_so = _FAILING in self.run.conditions(app)
        is_whole = workload.ready >= workload.wanted
        if not says_so and is_whole:
            self._streaks.seconds((app.name, True), False)
            self._streaks.seconds((app.name, False), False)
            return
        is_short = any(
            not pod.is_ready and pod.last_exit and pod.last_exit["reason"] == "OOMKilled"
            for pod in workload.live
        )
        is_wrong = is_whole and app.kind != "CronJob" if says_so else is_short
        self._streaks.seconds((app.name, not says_so), False)
        if (
            self._streaks.seconds((app.name, says_so), is_wrong and self.run.is_quiet(app, 0))
            > _GRACE_SECONDS
        ):
            text = "all its pods are Ready" if says_so else "its pods are down for want of memory"
            self.run.breach("PodsFailing", app, f"{text}, and {_FAILING} is {says_so}")

    async def _check_target(self, app: App, workload: Workload) -> None:
        """A node autoscaler counts on a replacement's fitting in that much. Agents are never moved."""
        entries = self.run.status(app).get("recommendation", {}).get("containerRecommendations")
        is_due = entries and workload.live and app.kind != "DaemonSet" and self.run.is_quiet(app)
        new = await self.run.replacement(workload.live[-1]) if is_due else None
        target = entries[0]["target"] if new else {}
        is_more = new and not fits(new, (amount(target, "cpu"), amount(target, "memory")))
        if self._streaks.seconds((app.name, "target"), is_more):
            self.run.breach("untrue target", app, f"the target is {target}, and a new pod gets {new}")

    async def _check_claims(self, app: App, workload: Workload) -> None:
        seen = self._seen[app.name]
        seen |= {pod.size: now() for pod in workload.pods}
        claims = [
            claim
            for claim in self._claims[app.name]
            if not any(at > claim.at - HOUR and _names(claim.size, size) for size, at in seen.items())
        ]
        pods = [pod for pod in self.run.world.cluster.pods.values() if pod.workload is workload]
        for pod in pods if claims else []:
            if new := await self.run.replacement(pod):
                claims = [claim for claim in claims if not _names(claim.size, new)]
        self._claims[app.name] = [claim for claim in claims if now() - claim.at <= _GRACE_SECONDS]
        # A fault may overtake what was true when it was said.
        for claim in claims:
            if now() - claim.at > _GRACE_SECONDS and self.run.is_quiet(app, _GRACE_SECONDS):
                self.run.breach(
                    "untrue size", app, f"no pod has or gets the {claim.size} in: {claim.message}"
                )

    def _on_pod(self, change: Change) -> None:
        if change.new and (pod := self.run.world.cluster.pods.get(key_of(change.new))):
            self._seen[pod.workload.name][pod.size] = now()

    def _on_event(self, change: Change) -> None:
        if change.new and "source" in change.new and (app := self.run.subject_of(change.new)):
            self._note(app.name, change.new["message"])

    def _on_vpa(self, change: Change) -> None:
        if new := change.new:
            before = (change.old or {}).get("status", {}).get("conditions", [])
            for condition in new.get("status", {}).get("conditions", ()):
                if condition["status"] == "True" and condition not in before:
                    self._note(new["spec"]["targetRef"]["name"], condition.get("message", ""))

    def _note(self, name: str, message: str) -> None:
        self._claims[name] += [_Claim(now(), size, message) for size in _CLAIM.findall(message)]


def _names(text: str, size: Size) -> bool:
    """Messages round sizes, and a plan may move a little between the message and the pod."""
    resource, amounts, least = ("cpu", size[::2], 1) if text.endswith("m") else ("memory", size[1::2], MI)
    named = Quantity.parse(text).amount(resource)
    return any(abs(named - each) <= max(least, 0.01 * each) for each in amounts)
