"""Finds settings in a VPA that are sound by themselves, but that the rest of its spec leaves without effect.

The webhook gives each message as a warning, and the recommender as a condition. Mode Off is no cause for one:
it is how a spec is tried out, and `vpa explain` and `vpa report` apply all its settings.
"""

from collections.abc import Iterator

from vpa_common.api.container_policy import NO_POLICY, ContainerPolicy
from vpa_common.api.percentiles import NO_SHARES, Percentiles, percentile_fields
from vpa_common.api.quantity import CPU, MEMORY, SIZED_RESOURCES
from vpa_common.api.slips import BOUNDS, label_of, settings_of
from vpa_common.api.vpa import ResourceTuning, Strategy, UpdateMode, VpaSpec

# Only the recommender applies these, and only with the gate PerVPAConfig.
_GATED = (
    "oom_bump_up_ratio",
    "oom_min_bump_up",
    "memory_aggregation_interval_seconds",
    "memory_aggregation_interval_count",
)
_ONLY_FOR = {CPU: percentile_fields(CPU), MEMORY: (*percentile_fields(MEMORY), *_GATED)}


def unused_settings(spec: VpaSpec) -> Iterator[str]:
    """`spec` is as `slips.corrected` gives it."""
    for policy in spec.resource_policy.container_policies:
        yield from (f"{label_of(policy)}: {message}" for message in _in_container_policy(policy))
    if spec.resource_policy.pod_policies is not None:
        yield "podPolicies has no effect, since it is not implemented; set bounds in containerPolicies"
    if spec.scope_fallbacks and not spec.scope:
        yield "scopeFallbacks has no effect without a scope"
    if not all(each.name for each in spec.recommenders):
        yield "recommenders has an empty name, which no recommender has"
    for resource in SIZED_RESOURCES:
        policies = [spec.policy_for("*"), *spec.resource_policy.container_policies]
        is_sized = any(resource in each.resources for each in policies)
        if getattr(spec.tuning, resource) != ResourceTuning() and not is_sized:
            yield f"tuning.{resource} has no effect, since no container's {resource} is controlled"
    yield from _percentiles_beside_strategy(spec)
    updating = spec.update_policy
    if not all(each.resources for each in updating.eviction_requirements):
        yield "evictionRequirements has an entry with no resources, which never holds, so no pod is updated"
    if spec.mode is UpdateMode.INITIAL:
        for_running_pods = {
            "minReplicas": updating.min_replicas,
            "evictionRequirements": updating.eviction_requirements,
            "evictAfterOOMSeconds": updating.evict_after_oom_seconds,
            "windows": updating.windows,
        }
        for name in filter(for_running_pods.get, for_running_pods):
            yield f"{name} has no effect in mode Initial, which does not update running pods"


def needing_per_vpa_config(spec: VpaSpec) -> Iterator[str]:
    """For a recommender that runs without the gate."""
    for policy in spec.resource_policy.container_policies:
        if names := [written for name, written in settings_of(policy).items() if name in _GATED]:
            yield (
                f"{label_of(policy)}: {', '.join(names)} has no effect, "
                "since the recommender lacks --feature-gates=PerVPAConfig=true"
            )


def unapplied_strategy(spec: VpaSpec) -> str | None:
    if spec.strategy in (None, spec.strategy_in_force):
        return None
    if spec.pod_selector:
        return f"Pods under a podSelector are never resized, so this VPA acts as Steady, not {spec.strategy}."
    return (
        f"Mode {spec.mode} can't resize a running pod, so this VPA acts as Steady, not {spec.strategy}. "
        "Use InPlaceOrRecreate, or leave the strategy out."
    )


def hidden_settings(spec: VpaSpec) -> Iterator[str]:
    """A named policy replaces the one for "*" whole, which surprises those who expect a merge."""
    if (wildcard := spec.policy_for("*")) is NO_POLICY:
        return
    for policy in spec.resource_policy.container_policies:
        if policy is wildcard or policy.mode == "Off":
            continue
        # Naming a container is the way to switch it on beside a wildcard that is Off.
        passed_on = {"mode", *Percentiles.__struct_fields__, *settings_of(policy)}
        if hidden := [written for name, written in settings_of(wildcard).items() if name not in passed_on]:
            yield (
                f"{label_of(policy)} replaces the one for '*', "
                f"so that container does not get its {', '.join(hidden)}"
            )


def _percentiles_beside_strategy(spec: VpaSpec) -> Iterator[str]:
    strategy, policies = spec.strategy_in_force, spec.resource_policy.container_policies
    if strategy.follows_load and any(any(each.shares(CPU)[::2]) for each in policies):
        yield f"percentiles for cpu's bounds have no effect under {strategy}, which sets them itself"
    has_own = spec.tuning.memory.percentile or any(each.shares(MEMORY) != NO_SHARES for each in policies)
    if strategy is Strategy.DENSE and has_own:
        yield "percentiles have no effect on memory that follows usage under Dense; use marginPercent"


def _in_container_policy(policy: ContainerPolicy) -> Iterator[str]:
    given = settings_of(policy)
    if not policy.container_name:
        yield 'it has no effect, since it has no containerName; "*" stands for all containers'
        return
    if policy.mode == "Off":
        if others := [written for name, written in given.items() if name != "mode"]:
            yield f"{', '.join(others)} has no effect, since the mode is Off"
        return
    if not policy.resources and policy.controlled_values:
        yield "controlledValues has no effect, since controlledResources is empty"
    for resource in SIZED_RESOURCES:
        if resource in policy.resources:
            yield from _conflicts(policy, resource)
            continue
        naming = [
            name for name in (*BOUNDS, "drop_limits", "keep_limits") if resource in getattr(policy, name)
        ]
        if unused := [given[name] for name in (*naming, *_ONLY_FOR[resource]) if name in given]:
            yield f"{', '.join(unused)} has no effect on {resource}, which is not in controlledResources"


def _conflicts(policy: ContainerPolicy, resource: str) -> Iterator[str]:
    least = policy.min_allowed.get(resource)
    for name, ceilings in (("maxAllowed", policy.max_allowed), ("maxLimits", policy.max_limits)):
        if least and (most := ceilings.get(resource)) and most.nano < least.nano:
            yield f"minAllowed {resource}: {least} is above {name}, {most}, which wins"
    if resource in policy.max_limits and policy.controlled_values == "RequestsOnly":
        yield f"maxLimits {resource} has no effect with RequestsOnly, which leaves limits alone"
    if resource in policy.keep_limits and resource in policy.drop_limits:
        yield f"keepLimits has no effect on {resource}, since dropLimits names it too"
    if (shares := policy.shares(resource)) != NO_SHARES:
        given = [each for each in shares if each is not None]
        if given != sorted(given):
            yield f"its percentiles for {resource} are out of order, so the bounds give way to the target"
