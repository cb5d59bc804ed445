"""Works out the plan of each of a VPA's groups, stores it, and finds the pods that are off it.

Most groups are settled, and working their plans out again in each pass would be most of the updater's work. A
plan is a pure function of its inputs, and says when the clock alone will change it. So a group is skipped
while its inputs and its pods are the same, that time has not come, and none of its pods needs anything.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from vpa_common.api.meta import Key
from vpa_common.api.pod import Pod
from vpa_common.api.record import Phase
from vpa_common.api.vpa import UpdateMode
from vpa_common.sizing.groups import Scope
from vpa_common.sizing.plan.inputs import Kill, Situation, own_group
from vpa_common.sizing.reasons import Why
from vpa_common.sizing.sizes import newest_pod
from vpa_updater.planning.experiments import Experiments
from vpa_updater.planning.kills import own_kills
from vpa_updater.planning.quota_shortages import QuotaShortages
from vpa_updater.planning.refusals import Refusals
from vpa_updater.state.context import State, VpaContext
from vpa_updater.state.findings import Findings

_EMPTY_GROUP_PASSES = 30

_Members = list[tuple[Pod, tuple[Scope, ...]]]  # Each pod, with its group and that group's fallbacks.


class _Group(NamedTuple):
    """What one group's plan came to. The plan itself is too large to keep for every group."""

    inputs: object
    pods: tuple[Pod, ...]
    valid_until: float
    phase: Phase
    conditions: tuple[Why, ...]
    held: tuple[tuple[Pod, tuple[Why, ...]], ...]


@dataclass(slots=True)
class _Memory:
    """Of one VPA, from its last review."""

    inputs: object = None
    situation: Situation | None = None
    valid_until: float = 0.0
    findings: Findings = field(default_factory=Findings)
    groups: dict[Scope | None, _Group] = field(default_factory=dict)
    newest: Pod | None = (
        None  # It stands for the template while there is no pod, as between a CronJob's runs.
    )
    emptied_at: dict[Scope, float] = field(default_factory=dict)


class Planner:
    def __init__(self, state: State) -> None:
        self._state = state
        self._memories: dict[Key, _Memory] = {}
        self._experiments, self._refusals = Experiments(state), Refusals(state)
        self._quota_shortages = QuotaShortages(state)

    def begin_pass(self) -> None:
        for gone in self._memories.keys() - self._state.controllers.keys():
            del self._memories[gone]

    def review(self, context: VpaContext) -> Iterator[None]:
        """Fills in `context.findings`, and yields after each group."""
        vpa, record, view = context.vpa, context.record, self._state.view
        # What a stale cache shows may be long past, and must not be stored as the pods' doing.
        is_fresh = not self._state.is_stale()
        kills, ended = view.changes.take(context.controllers) if is_fresh else ([], [])
        if context.mode is UpdateMode.OFF and not record.groups:
            context.findings = Findings(Phase.OFF)
            return
        if is_fresh:
            record.note_pause(vpa)
            self._refusals.review(context)
            self._quota_shortages.review(context)
            self._experiments.review(context, ended)
        memory = self._memories.get(vpa.key) or self._memories.setdefault(vpa.key, _Memory())
        nodes = view.node_changes if vpa.spec.scope else 0
        inputs = vpa, context.groups, context.pods, context.circumstances, nodes, record, record.version
        if kills or context.now >= memory.valid_until or inputs != memory.inputs:
            yield from self._review_groups(context, memory, own_kills(kills, context), is_fresh)
            memory.inputs = inputs
        context.findings = memory.findings

    def _review_groups(
        self, context: VpaContext, memory: _Memory, kills: list[Kill], stores: bool
    ) -> Iterator[None]:
        finder, vpa = context.finder, context.vpa
        situation = finder.situation.with_summary(context.record.summary)  # That may have changed just now.
        if (
            situation != memory.situation
        ):  # Otherwise it stays one object, which each group compares at no cost.
            memory.situation = situation
        finder.situation = memory.situation or situation
        members: dict[Scope | None, _Members] = {}
        for pod in context.pods:
            scopes = finder.scopes(pod)
            members.setdefault(own_group(vpa, scopes), []).append((pod, scopes))
        killed: dict[Scope | None, list[Kill]] = {}
        for kill in kills:
            # Its replacement may be admitted before its node is known, and then goes by the workload's plan.
            for scopes in (finder.scopes(kill.pod), finder.scopes_at_admission(kill.pod)):
                if kill not in (of_group := killed.setdefault(own_group(vpa, scopes), [])):
                    of_group.append(kill)
        memory.newest = newest_pod([*context.pods, *(kill.pod for kill in kills)]) or memory.newest
        findings, earlier, memory.groups = Findings(), memory.groups, {}
        # The workload's plan comes last, since a new group starts from what that was.
        for scope in dict.fromkeys(filter(None, (*members, *killed))):
            news = members.get(scope, []), killed.get(scope, [])
            memory.groups[scope] = _review(context, scope, *news, earlier.get(scope), findings, stores)
            finder.forget_plans()
            yield
        if memory.newest:
            news = members.get(None, []), killed.get(None, [])
            whole = _review(context, None, *news, earlier.get(None), findings, stores, memory.newest)
            memory.groups[None] = whole
        for name, group in memory.groups.items():
            if name or None in members or not members:
                findings.add(name, group.phase, group.conditions, group.held)
        times = [group.valid_until for group in memory.groups.values()]
        memory.valid_until = min(self._drop_empty_groups(context, memory), *times, math.inf) if stores else 0
        memory.findings = findings

    def _drop_empty_groups(self, context: VpaContext, memory: _Memory) -> float:
        """A group's plan goes a while after its pods and its recommendation. Returns when the next may."""
        unused = context.record.groups.keys() - memory.groups.keys() - context.groups.entries.keys()
        memory.emptied_at = {each: memory.emptied_at.get(each, context.now) for each in filter(None, unused)}
        wait = _EMPTY_GROUP_PASSES * self._state.settings.updater_interval
        for scope, at in memory.emptied_at.items():
            if context.now >= at + wait:
                context.record.remove(scope)
        return min(memory.emptied_at.values(), default=math.inf) + wait


def _review(
    context: VpaContext,
    scope: Scope | None,
    members: _Members,
    kills: Sequence[Kill],
    earlier: _Group | None,
    findings: Findings,
    stores: bool,
    newest: Pod | None = None,
) -> _Group:
    """Adds the group's pods that need something to `findings`."""
    finder, record = context.finder, context.record
    pods = tuple([pod for pod, _ in members] if scope else context.pods)
    kinds = {(id(pod.spec), scopes): pod for pod, scopes in members}
    entries = [context.groups.advise(pod, scopes).containers for (_, scopes), pod in kinds.items()]
    advised = (
        [entry for each in entries for entry in each.values()]
        if scope
        else [context.groups.entries[None], entries]
    )
    inputs = finder.situation, finder.closed_window, advised, record.groups.get(scope)
    is_same = (
        earlier and context.now < earlier.valid_until and (earlier.inputs, earlier.pods) == (inputs, pods)
    )
    if earlier and is_same and not kills:
        return earlier._replace(inputs=inputs)  # The earlier ones may be all that keeps an old status alive.
    model = newest or newest_pod([*pods, *(kill.pod for kill in kills)])
    assert model
    scopes = finder.scopes(model)
    plan = finder.make_plan(model, scopes if own_group(context.vpa, scopes) == scope else (), pods, kills)
    valid_until = plan.valid_until
    if stores:
        if own_group(context.vpa, scopes) == scope:
            record.count(plan.counts)
        if record.put(scope, plan.stored, is_exact=not earlier or earlier.pods != pods):
            valid_until = 0  # The next plan starts from this one.
    own = Findings()
    valid_until = (
        min(valid_until, finder.sort(members, own)) if context.mode is not UpdateMode.OFF else valid_until
    )
    findings.due += own.due
    findings.following += own.following
    findings.required += own.required
    held = (*own.held, *((pod, (why,)) for pod, why in plan.warnings))
    return _Group(inputs, pods, valid_until if stores else 0, plan.phase, tuple(plan.conditions), held)
