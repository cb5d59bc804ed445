"""A pod's requests and limits as one flat map, which is easy to store, merge and compare."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import cast

from vpa_common.api.annotations import boosted_containers, original_containers
from vpa_common.api.pod import SIDES, Containers, Pod, Role, Side
from vpa_common.api.quantity import CPU, SIZED_RESOURCES, format_amount
from vpa_common.api.record import Sizes


@lru_cache(maxsize=1024)
def size_key(container: str, side: Side, resource: str) -> str:
    return f"{container}/{side}/{resource}"


@lru_cache(maxsize=1024)
def key_parts(key: str) -> tuple[str, Side, str]:
    """The container, the side and the resource."""
    container, _, rest = key.partition("/")
    side, _, resource = rest.partition("/")
    return container, cast(Side, side), resource


def sizes_of(containers: Containers) -> Sizes:
    """A request or limit that is missing or zero is left out."""
    return {
        size_key(container.name, side, resource): amount
        for container in containers
        if container.role is not Role.INIT
        for side, amounts in zip(SIDES, container.resources, strict=True)
        for resource in SIZED_RESOURCES
        if (amount := amounts.get(resource))
    }


def template_sizes(pod: Pod) -> Sizes:
    return sizes_of(original_containers(pod.spec.containers, pod.annotations))


def newest_pod(pods: Iterable[Pod]) -> Pod | None:
    """Start times are in whole seconds. In a tie, the larger template is the safer one to believe."""
    pods = list(pods)
    latest = max((pod.start_time or math.inf for pod in pods), default=0)
    tied = {
        (id(pod.spec), id(pod.annotations)): pod for pod in pods if (pod.start_time or math.inf) == latest
    }
    if len(tied) == 1:
        return tied.popitem()[1]
    return max(tied.values(), key=lambda pod: sum(template_sizes(pod).values()), default=None)


def settled_sizes(pod: Pod) -> Sizes:
    """What the pod has. The template's CPU stands for a startup boost, which is not there to stay."""
    sizes = sizes_of(pod.current)
    if not pod.is_boosted:
        return sizes
    boosted = {size_key(name, side, CPU) for name in boosted_containers(pod.annotations) for side in SIDES}
    others = {key: amount for key, amount in sizes.items() if key not in boosted}
    return others | {key: amount for key, amount in template_sizes(pod).items() if key in boosted}


def with_template_lowered(sizes: Sizes, old_template: Sizes, template: Sizes) -> Sizes:
    """What pods had only because their template gave it goes when someone lowers the template."""
    if old_template == template:
        return sizes
    return {
        key: min(amount, template.get(key, 0)) if amount <= old_template.get(key, 0) else amount
        for key, amount in sizes.items()
        if key in template or amount > old_template.get(key, 0)
    }


def merged(sizes: Iterable[Mapping[str, int]], choose: Callable[[int, int], int] = max) -> Sizes:
    result: Sizes = {}
    for each in sizes:
        for key, amount in each.items():
            result[key] = choose(result[key], amount) if key in result else amount
    return result


def below(sizes: Mapping[str, int], reference: Mapping[str, int]) -> Sizes:
    """The reference's amounts that `sizes` falls short of. What `sizes` lacks altogether does not count."""
    return {key: amount for key, amount in reference.items() if sizes.get(key, amount) < amount}


def describe_size(key: str, amount: int) -> str:
    container, side, resource = key_parts(key)
    return f"{container}'s {resource} {side[:-1]} at {format_amount(resource, amount)}"


def describe_change(old: Containers, new: Containers) -> str:
    return describe_difference(sizes_of(old), sizes_of(new))


def describe_difference(before: Sizes, after: Sizes) -> str:
    """As in "app: memory request 300Mi -> 600Mi, memory limit 450Mi -> 900Mi"."""
    changes: dict[str, list[str]] = {}
    for key in before | after:
        container, side, resource = key_parts(key)
        texts = [format_amount(resource, each[key]) if key in each else "none" for each in (before, after)]
        if before.get(key) != after.get(key):
            changes.setdefault(container, []).append(f"{resource} {side[:-1]} {' -> '.join(texts)}")
    return "; ".join(f"{name}: {', '.join(items)}" for name, items in changes.items()) or "no change"
