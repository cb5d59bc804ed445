"""Picks the few things that are most worth a person's time, each with the command that starts it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from vpa_cli.nodes.reasons import Obstacle
from vpa_cli.report.balances import weight
from vpa_cli.report.model import Action, Balance, Blocker, NodeEstimate, Sized, Unsized
from vpa_cli.units import both_amounts, counted, listed
from vpa_common.api.hpa_status import HpaCase
from vpa_common.api.quantity import CPU, SIZED_RESOURCES, Amounts
from vpa_common.sizing.reasons import Reason

MOST_ACTIONS = 10
_MOST_BLOCKERS = 2
_LEAST_GAP = 0.1  # Of the requests. The updater does not act on less either.
# What a workload with no VPA would save is unknown. For ranking only, it is taken as this share of it.
_UNKNOWN_SAVING = 0.25
_FAULTS = {
    "PodsFailing": "Its pods are down, at a size of ours or for want of memory.",
    "MemoryCeilingReached": "Its memory has grown to its ceiling, which may be a leak.",
    "TemplateTooSmall": "Its template's memory limit is too small to run without the VPA.",
    "OomCeilingReached": "It is still OOM-killed with the most memory that it may have.",
    "RolledBack": "A smaller size made it fail, and was rolled back.",
}


class _Ranked(NamedTuple):
    is_a_fault: bool  # These come before any saving.
    weight: float
    finding: str
    advice: str


def top_actions(sized: Iterable[Sized], unsized: Iterable[Unsized]) -> list[Action]:
    """At most one for each workload."""
    found: list[tuple[_Ranked, Sized | Unsized]] = [
        (best, each) for each in sized if (best := max(_for_sized(each), default=None))
    ]
    found += [(_for_unsized(each), each) for each in unsized if weight(each.requested)]
    found.sort(
        key=lambda pair: (isinstance(pair[1], Sized) and pair[1].is_failing, pair[0][:2]), reverse=True
    )
    return [
        Action(workload.namespace, workload.kind, workload.name, ranked.finding, ranked.advice)
        for ranked, workload in found[:MOST_ACTIONS]
    ]


def _for_sized(workload: Sized) -> Iterator[_Ranked]:
    balance = workload.balance
    vpa = f"{workload.vpa} -n {workload.namespace}"
    if workload.fits_no_node:
        advice = f"Check its minAllowed: vpa explain {vpa}"
        yield _Ranked(True, weight(balance.requested), "Its target fits no node.", advice)
        return
    if finding := next((text for name, text in _FAULTS.items() if name in workload.conditions), None):
        yield _Ranked(True, weight(balance.requested), finding, f"See what happened: vpa explain {vpa}")
    yield from _for_hpa(workload)
    if workload.mode == "Off" and Reason.InitialDelayActive.name not in workload.conditions:
        advice = f"Try switching it on: vpa explain {vpa} --as-mode InPlaceOrRecreate"
    elif workload.mode == "Initial" and not workload.holds:
        advice = "Restart it, so that new pods get the target."
    elif workload.ways_out:
        advice = f"It stays Guaranteed. {'. '.join(map(str, workload.ways_out))}."
    else:
        advice = f"See what holds it back: vpa explain {vpa}"
    if under := _worth_closing(balance.under, balance):
        yield _Ranked(False, weight(balance.under), f"It requests {both_amounts(under)} too little.", advice)
    if over := _worth_closing(balance.over, balance):
        saving = balance.monthly_saving
        money = f", worth {saving:,.2f} a month" if saving and saving > 0 else ""
        finding = f"It requests {both_amounts(over)} too much{money}."
        yield _Ranked(False, weight(balance.over), finding, advice)


def _for_hpa(workload: Sized) -> Iterator[_Ranked]:
    """The HPA's range is the cause only once CPU requests have nowhere left to go."""
    hpa, balance = workload.hpa, workload.balance
    if (
        hpa
        and hpa.advice
        and all(CPU not in _worth_closing(gap, balance) for gap in (balance.over, balance.under))
    ):
        is_short = hpa.case == HpaCase.AT_MAXIMUM
        advice = f"Review the range of HPA {hpa.name}: vpa explain {workload.vpa} -n {workload.namespace}"
        yield _Ranked(is_short, weight(balance.requested) * _UNKNOWN_SAVING, f"{hpa.advice}.", advice)


def _worth_closing(gap: Amounts, balance: Balance) -> Amounts:
    return {name: gap[name] for name in SIZED_RESOURCES if gap[name] > _LEAST_GAP * balance.requested[name]}


def _for_unsized(workload: Unsized) -> _Ranked:
    return _Ranked(
        False,
        weight(workload.requested) * _UNKNOWN_SAVING,
        f"It requests {both_amounts(workload.requested)}, and has no VPA.",
        f"A VpaPolicy with this line would cover it: {workload.policy_line}",
    )


def node_actions(estimate: NodeEstimate) -> list[Action]:
    """The nodes to drain, and then the blockers that each keep the most nodes."""
    actions = []
    if names := [each.name for each in estimate.nodes if each.removable]:
        finding = f"{counted(len(names), 'node')} can go together: {listed(names)}."
        advice = "Let the node autoscaler consolidate, or drain them: vpa report --nodes"
        actions.append(Action("", "Node", "", finding, advice))
    kept: dict[str, list[Blocker]] = defaultdict(list)
    for node in estimate.nodes:
        for reason, blocker in {each.reason: each for each in reversed(node.blockers)}.items():
            if blocker.pod and reason != Obstacle.NoRoom.name:
                kept[reason].append(blocker)
    for first, *others in sorted(kept.values(), key=len, reverse=True)[:_MOST_BLOCKERS]:
        finding = f"{first.reason} keeps {counted(1 + len(others), 'node')}. For example, {first.message}."
        actions.append(Action("", "Node", "", finding, first.cure))
    return actions
