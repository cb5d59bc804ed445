"""What a review of one VPA's plans has found."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from vpa_common.api.pod import Pod
from vpa_common.api.record import Phase
from vpa_common.sizing.groups import Scope
from vpa_common.sizing.reasons import Why
from vpa_updater.state.candidates import Candidate

_PHASES = list(Phase)


@dataclass(slots=True)
class Findings:
    phase: Phase | None = None  # The most pressing one. None if no group has a plan.
    conditions: list[Why] = field(default_factory=list)  # One for each reason.
    required: list[Candidate] = field(default_factory=list)  # Pods that lack what a rule demands for them.
    due: list[Candidate] = field(default_factory=list)  # Pods that have drifted, or whose resize is outdated.
    following: list[Candidate] = field(default_factory=list)  # Pods whose CPU lags their load.
    held: list[tuple[Pod, tuple[Why, ...]]] = field(
        default_factory=list
    )  # Pods that a rule keeps as they are.

    def add(
        self,
        scope: Scope | None,
        phase: Phase,
        conditions: Iterable[Why],
        held: Iterable[tuple[Pod, tuple[Why, ...]]],
    ) -> None:
        if phase is not self.phase:
            self.phase = min(self.phase or phase, phase, key=_PHASES.index)
        self.held += held
        for reason, message in conditions:
            if all(known.reason is not reason for known in self.conditions):
                self.conditions.append(Why(reason, f"In {scope}: {message}" if scope else message))
