"""What a VPA's conditions should say. It does no I/O."""

from collections.abc import Iterable, Iterator

from vpa_common.api.codec import format_time
from vpa_common.api.hpa import Hpa
from vpa_common.api.status import Condition, Learning
from vpa_common.api.unused import hidden_settings, needing_per_vpa_config, unapplied_strategy, unused_settings
from vpa_common.api.vpa import ABSENT, DelayedVpa, UnreadableVpa, UpdateMode, Vpa
from vpa_common.sizing.reasons import UPDATER_CONDITIONS, Reason, Why
from vpa_recommender.tracking.runs import ENOUGH_RUNS
from vpa_recommender.tracking.tracker import Members

PROVIDED = "RecommendationProvided"
HISTORY_LOADED = "HistoryLoaded"
UPDATERS_CONDITIONS = {reason.name for reason in UPDATER_CONDITIONS}
OUR_CONDITIONS = {PROVIDED, HISTORY_LOADED, "ConfigDeprecated", *Reason.__members__} - UPDATERS_CONDITIONS
NO_PODS = Why(Reason.NoPodsMatched, "No pods match this VPA object")
_LONGEST_MESSAGE = 1000


def findings_in_spec(vpa: Vpa, *, per_vpa_config: bool) -> Iterator[Why]:
    """The settings that are not applied as they are written."""
    vpa = vpa.afterwards if isinstance(vpa, DelayedVpa) else vpa
    spec = vpa.spec
    messages = {
        Reason.InvalidPolicy: vpa.slips,
        Reason.SettingUnused: (
            *unused_settings(spec),
            *(() if per_vpa_config else needing_per_vpa_config(spec)),
        ),
        Reason.PolicyHidden: tuple(hidden_settings(spec)),
        Reason.StrategyNotApplied: tuple(filter(None, [unapplied_strategy(spec)])),
    }
    return (Why(reason, "; ".join(each)) for reason, each in messages.items() if each)


def findings(vpa: Vpa, members: Members, target_problem: str | None, hpas: Iterable[Hpa]) -> Iterator[Why]:
    """The problems with the VPA or its workload, each of which becomes a condition."""
    spec = vpa.spec
    if isinstance(vpa, UnreadableVpa):
        yield Why(Reason.ConfigUnsupported, f"The spec can't be read: {vpa.problem}")
    elif target_problem:
        yield Why(Reason.ConfigUnsupported, target_problem)
    if isinstance(vpa, DelayedVpa):
        mode = vpa.afterwards.spec.mode
        yield Why(Reason.InitialDelayActive, f"The mode {mode} begins at {format_time(vpa.until)}")
    if not members.pods:
        return
    named = {policy.container_name for policy in spec.resource_policy.container_policies}
    if unknown := named - {"*", *members.containers}:
        known = ", ".join(sorted(members.containers))
        yield Why(
            Reason.UnknownContainer,
            f"No pod has a container named {', '.join(sorted(unknown))}; they have: {known}",
        )
    if members.superseded_by:
        yield Why(
            Reason.Superseded, f"VPA {members.superseded_by} governs these pods, so this one only recommends"
        )
    if {scope.value for scope in members.groups if scope.key == spec.scope} == {ABSENT}:
        yield Why(
            Reason.ScopeLabelMissing,
            f"Nothing that runs this workload has the label {spec.scope}, so all pods are in one group",
        )
    if spec.mode is UpdateMode.OFF:
        return
    if members.unread_owner:
        yield Why(
            Reason.CannotReadOwner,
            f"Some pods may not be owned by {vpa.target}, and are left alone. {members.unread_owner}",
        )
    elif members.has_unowned_pods:
        yield Why(Reason.PodsNotOwned, f"{vpa.target} does not own all the pods that its scale selects")
    if members.needs_resize_for_groups and not spec.mode.resizes:
        yield Why(
            Reason.GroupsNotApplied,
            f"These pods have no node when they are created and mode {spec.mode} can't resize them later, "
            "so they get the workload-wide size. Use InPlaceOrRecreate.",
        )
    conflicts = {
        f"HPA {hpa.key[1]} scales by {resource} utilisation"
        for hpa in hpas
        for resource, only in hpa.utilisation_of
        if any(
            resource in spec.policy_for(name).resources for name in members.containers if only in ("", name)
        )
    }
    if conflicts and not spec.cooperates_with_hpa:
        yield Why(
            Reason.HpaConflict,
            f"{'; '.join(sorted(conflicts))}, which changes whenever this VPA changes the request",
        )


def why_nothing_is_recommended(vpa: Vpa, members: Members, metrics_problem: str | None) -> Why:
    if members.containers and not any(vpa.spec.policy_for(name).resources for name in members.containers):
        return Why(
            Reason.NothingControlled, "Every container is Off or has no cpu or memory in controlledResources"
        )
    return Why(Reason.NoMetrics, metrics_problem or "The metrics API has no usage for these pods yet")


def why_still_learning(learning: Learning, vpa: Vpa) -> Why | None:
    if not learning.containers:
        return None
    end = max(max(each.cpu_until or "", each.memory_until or "") for each in learning.containers)
    names = ", ".join(each.container_name for each in learning.containers)
    message = f"Learning until about {end}. Meanwhile these containers may grow but not shrink: {names}"
    if (vpa.target.kind == "CronJob" or vpa.spec.pod_selector) and learning.runs < ENOUGH_RUNS:
        message += f". The time between runs counts after {ENOUGH_RUNS} runs; so far: {learning.runs}"
    return Why(Reason.LowConfidence, message)


def stated(kind: str, why_not: Why | None, message: str = "") -> Condition:
    """A condition that is True, with the message, unless there is a reason."""
    if why_not:
        return Condition(kind, "False", why_not.reason.name, why_not.message)
    return Condition(kind, "True", message=message)


def warning(why: Why) -> Condition:
    return Condition(why.reason.name, "True", why.reason.name, why.message)


def merge_conditions(existing: list[Condition], wanted: Iterable[Condition], now: float) -> list[Condition]:
    """Other writers' conditions are kept, and a time moves only when its status does."""
    before = {condition.type: condition for condition in existing}
    merged = {kind: condition for kind, condition in before.items() if kind not in OUR_CONDITIONS}
    for condition in wanted:
        old = before.get(condition.type)
        since = old.last_transition_time if old and old.status == condition.status else None
        message = condition.message[:_LONGEST_MESSAGE]
        merged[condition.type] = Condition(
            condition.type, condition.status, condition.reason, message, since or format_time(now)
        )
    # Another writer's order is no cause for a write.
    return existing if merged == before else [merged[kind] for kind in sorted(merged)]
