"""The updater's budget and its backoff."""

import pytest

from tests.unit import builders
from tests.unit.planning import READY
from vpa_updater.decisions import Action, Decision
from vpa_updater.state.disruption_budget import DisruptionBudget
from vpa_updater.state.replacements import Replacements


def pod(name, cpu="100m", status=READY, seen_by_webhook=False):
    annotations = {"vpaObservedContainers": "main"} if seen_by_webhook else {}
    return builders.pod(
        builders.container(requests={"cpu": cpu}),
        name=name,
        status=status,
        metadata={"annotations": annotations},
    )


@pytest.mark.parametrize(
    ("ready", "unready", "wanted", "tolerance", "taken"),
    [
        (4, 0, 4, 0.5, 2),
        (3, 0, 4, 0.5, 1),
        (2, 0, 4, 0.5, 0),
        (3, 0, 3, 0.1, 1),
        (2, 0, 3, 0.1, 0),
        (0, 6, 6, 0.5, 3),
        (5, 0, 4, 0, 1),
    ],
)
def test_how_many_pods_may_go_in_one_pass(ready, unready, wanted, tolerance, taken):
    pods = [pod("p")] * ready + [pod("p", status={"phase": "Running"})] * unready
    budget, count = DisruptionBudget(pods, wanted, 2, tolerance, lambda _: False), 0
    for each in pods:
        if not budget.exhausted(each):
            budget.take(each)
            count += 1
    assert count == taken


def test_a_recount_charges_a_taken_pod_once_and_a_lost_sibling_too():
    pods = [pod(f"p-{number}") for number in range(6)]
    budget = DisruptionBudget(pods, 6, 2, 0.5, lambda _: False)
    budget.take(pods[0])
    for live, has_room in ((pods, True), (pods[1:], True), (pods[1:5], True), (pods[1:4], False)):
        budget.count(live, 6)
        assert (budget.exhausted(pods[1]) is None) == has_room


def evict(backoff, victim, pods, now):
    backoff.note_eviction(
        "vpa", pods, Decision(victim, Action.EVICT, containers=pod("", "500m").current), now
    )


def test_overdue_replacements_hold_up_their_own_namespace_and_hardly_any_other():
    replacements = Replacements(interval=60)
    for vpa in "abcdef" * 2:
        replacements.note_eviction(vpa, [], Decision(pod(vpa), Action.EVICT), now=100)
    assert replacements.unconfirmed("other", since=0, overdue_before=100) == 12
    assert [replacements.unconfirmed(each, 0, overdue_before=101) for each in ("default", "other")] == [6, 1]


def test_the_pause_doubles_while_single_tries_come_back_unchanged_and_ends_with_a_good_one():
    backoff, stays, victim, now = Replacements(interval=60), pod("stays"), pod("first"), 0
    for pause in (1800, 3600):
        evict(backoff, victim, [stays, victim], now)
        victim = pod(f"after-{pause}")
        backoff.review("vpa", [stays, victim], {stays.uid, victim.uid}, now)
        assert backoff.why_paused("vpa", now + pause - 1)
        now += pause
        assert not backoff.why_paused("vpa", now)
    evict(backoff, victim, [stays, victim], now)
    assert backoff.why_paused("vpa", now)
    backoff.review("vpa", [stays, pod("good", "500m", seen_by_webhook=True)], {stays.uid}, now)
    assert not backoff.why_paused("vpa", now)


@pytest.mark.parametrize(
    ("cpu", "is_paused"), [("100m", True), ("500m", False)], ids=["overridden", "target moved on"]
)
def test_a_pod_that_the_webhook_saw_is_unchanged_only_if_it_has_the_old_size(cpu, is_paused):
    backoff, victim, new = Replacements(interval=60), pod("first"), pod("new", cpu, seen_by_webhook=True)
    evict(backoff, victim, [victim], 0)
    backoff.review("vpa", [new], {new.uid}, 1)
    assert bool(backoff.why_paused("vpa", 1)) == is_paused
