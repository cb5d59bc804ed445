"""Generated pods with the VPA and the namespace's rules around them, and a judge of such pods.

The judge applies Kubernetes' rules to plain JSON and shares no code with the services.
"""

import math
import re
from dataclasses import dataclass
from fractions import Fraction

from hypothesis import strategies as st

RESOURCES = ("cpu", "memory")
SIDES = ("requests", "limits")
MI = 2**20
_SUFFIXES = {"": 1, "m": Fraction(1, 1000)}
_SUFFIXES |= {suffix: 1000**power for power, suffix in enumerate("kMGTPE", 1)}
_SUFFIXES |= {f"{suffix}i": 1024**power for power, suffix in enumerate("KMGTPE", 1)}


def amount(text, resource):
    """Millicores or bytes."""
    number, suffix = re.fullmatch(r"([0-9.]+)([A-Za-z]*)", text).groups()
    return math.ceil(Fraction(number) * _SUFFIXES[suffix] * (1000 if resource == "cpu" else 1))


def written(size, resource):
    return f"{size}m" if resource == "cpu" else str(size)


def size_of(holder, side, resource):
    """Of a container, or of a pod's spec. None if it is unset."""
    text = holder.get("resources", {}).get(side, {}).get(resource)
    return None if text is None else amount(text, resource)


def containers_of(spec):
    return [*spec["containers"], *spec.get("initContainers", ())]


def long_running(spec):
    return spec["containers"] + [each for each in spec.get("initContainers", ()) if "restartPolicy" in each]


def container_sum(spec, side, resource):
    sidecars = peak = 0
    for each in spec.get("initContainers", ()):
        size = size_of(each, side, resource) or 0
        peak = max(peak, sidecars + size)
        sidecars += size if "restartPolicy" in each else 0
    return max(peak, sidecars + sum(size_of(each, side, resource) or 0 for each in spec["containers"]))


def pod_size(spec, side, resource):
    own = size_of(spec, side, resource)
    return container_sum(spec, side, resource) if own is None else own


def qos_class(spec):
    holders = [spec] if "resources" in spec else containers_of(spec)
    pairs = [[size_of(each, side, name) for side in SIDES] for each in holders for name in RESOURCES]
    if not any(map(any, pairs)):
        return "BestEffort"
    return "Guaranteed" if all(limit and request == limit for request, limit in pairs) else "Burstable"


def refusals(spec, limit_ranges=(), quota=None):
    """All that the API server would hold against the pod. `quota` is what is free."""
    found = []
    for resource in RESOURCES:
        most = size_of(spec, "limits", resource)
        for each in containers_of(spec):
            request, limit = (size_of(each, side, resource) for side in SIDES)
            if limit is not None and (request or 0) > limit:
                found.append(f"{each['name']}'s {resource} request is above its limit")
            if most is not None and (limit or 0) > most:
                found.append(f"{each['name']}'s {resource} limit is above the pod's")
        if container_sum(spec, "requests", resource) > pod_size(spec, "requests", resource):
            found.append(f"the containers request more {resource} than the pod")
        for item in limit_ranges:
            for request, limit in _judged_sizes(spec, item["type"], resource):
                found += _range_refusals(item, resource, request, limit)
    for name, free in (quota or {}).items():
        side, resource = name.split(".")
        if pod_size(spec, side, resource) > amount(free, resource):
            found.append(f"the quota for {name} is exceeded")
        if "resources" not in spec and any(size_of(c, side, resource) is None for c in containers_of(spec)):
            found.append(f"the quota needs {name} on each container")
    return found


def _judged_sizes(spec, kind, resource):
    if kind == "Pod":
        return [[pod_size(spec, side, resource) or None for side in SIDES]]
    return [[size_of(each, side, resource) for side in SIDES] for each in containers_of(spec)]


def _range_refusals(item, resource, request, limit):
    rule = f"the {item['type']} LimitRange's {resource}"
    if text := item.get("min", {}).get(resource):
        least = amount(text, resource)
        if request is None or request < least or (limit is not None and limit < least):
            yield f"{rule} min"
    if (text := item.get("max", {}).get(resource)) and (
        limit is None or max(limit, request or 0) > amount(text, resource)
    ):
        yield f"{rule} max"
    # In floating point, as the API server has it.
    if (text := item.get("maxLimitRequestRatio", {}).get(resource)) and (
        not request or not limit or limit / request * 1000 > amount(text, "cpu")
    ):
        yield f"{rule} ratio"


@dataclass
class World:
    """The API server accepts `spec` under these rules, and has filled in its defaults."""

    spec: dict
    policies: list
    targets: dict  # By container.
    limit_ranges: list
    quota: dict  # What is free without this pod.
    node: dict  # Allocatable, enough for the pod.
    is_pinned: bool  # As a DaemonSet's pod is.
    boost: dict | None


_SIZES = {
    "cpu": st.sampled_from([100, 1, 10, 250, 1000, 4000]) | st.integers(1, 8000),
    "memory": st.sampled_from([100 * MI, MI, 10**9, 4096 * MI])
    | st.integers(1, 16384).map(lambda mebibytes: mebibytes * MI)
    | st.integers(MI, 2**34),
}
_SHAPES = st.sampled_from(["request", "both", "equal", "none"])
_SLACK = st.sampled_from([1, Fraction(11, 10), Fraction(3, 2), 2, 10])
_SOMETIMES = st.sampled_from([False, False, True])
_SOME_RESOURCES = st.sampled_from([(), ("cpu",), ("memory",), RESOURCES])
_EXTRA_CONTAINERS = st.lists(st.sampled_from(["main", "sidecar", "init"]), max_size=3)
_BOOSTS = st.sampled_from(
    [None, None, {"type": "Factor", "factor": 3}, {"type": "Quantity", "quantity": "500m"}]
)


def _sizes(draw, resources):
    return {resource: written(draw(_SIZES[resource]), resource) for resource in resources}


def _above(draw, size, resource):
    return written(math.ceil(size * draw(_SLACK)), resource)


def _container(draw, name, usual_shape):
    resources = {}
    for resource in RESOURCES:
        shape = usual_shape or draw(_SHAPES)
        if shape != "none":
            request = draw(_SIZES[resource])
            resources.setdefault("requests", {})[resource] = written(request, resource)
        if shape in ("both", "equal"):
            limit = written(request, resource) if shape == "equal" else _above(draw, request, resource)
            resources.setdefault("limits", {})[resource] = limit
    return {"name": name, "image": "example.com/app", "resources": resources}


def _spec(draw):
    usual_shape, spec = draw(st.none() | _SHAPES), {}
    for number, role in enumerate(["main", *draw(_EXTRA_CONTAINERS)]):
        container = _container(draw, f"{role}-{number}", usual_shape)
        if role == "sidecar":
            container["restartPolicy"] = "Always"
        spec.setdefault("containers" if role == "main" else "initContainers", []).append(container)
    for resource in draw(_SOME_RESOURCES) if draw(_SOMETIMES) else ():
        own = spec.setdefault("resources", {})
        least = container_sum(spec, "requests", resource) or draw(_SIZES[resource])
        own.setdefault("requests", {})[resource] = _above(draw, least, resource)
        if draw(st.booleans()):
            limits = [size_of(each, "limits", resource) or 0 for each in containers_of(spec)]
            least = max(size_of(spec, "requests", resource), *limits)
            own.setdefault("limits", {})[resource] = _above(draw, least, resource)
    return spec


def _limit_range(draw, spec, kind):
    """Each rule is at or near the pod's own size, where it is most likely to matter."""
    item = {"type": kind}
    for resource in RESOURCES:
        requests, limits = zip(*_judged_sizes(spec, kind, resource), strict=True)
        if all(requests) and draw(st.booleans()):
            least = min(filter(None, requests + limits)) / draw(_SLACK)
            item.setdefault("min", {})[resource] = written(math.ceil(least), resource)
        if all(limits) and draw(st.booleans()):
            item.setdefault("max", {})[resource] = _above(draw, max(requests + limits), resource)
            if kind == "Container":
                item.setdefault("default", {})[resource] = item["max"][resource]
        # The API server refuses a ratio above max / min.
        is_free = resource not in item.get("min", {}) or resource not in item.get("max", {})
        if all(requests + limits) and is_free and draw(st.booleans()):
            ratio = max(1, *(limit / request for request, limit in zip(requests, limits, strict=True)))
            item.setdefault("maxLimitRequestRatio", {})[resource] = _above(
                draw, math.ceil(ratio * 1000), "cpu"
            )
    return item


def _quota(draw, spec):
    return {
        f"{side}.{resource}": _above(draw, pod_size(spec, side, resource), resource)
        for side in SIDES
        for resource in draw(_SOME_RESOURCES)
        if all(size_of(each, side, resource) for each in containers_of(spec))
    }


def _policy(draw, name):
    policy = {"containerName": name}
    for resource in draw(_SOME_RESOURCES):
        least, most, most_limit = sorted(draw(_SIZES[resource]) for _ in range(3))
        for field, size in (("minAllowed", least), ("maxAllowed", most), ("maxLimits", most_limit)):
            if draw(st.booleans()):
                policy.setdefault(field, {})[resource] = written(size, resource)
    if draw(_SOMETIMES):
        policy["controlledResources"] = list(draw(_SOME_RESOURCES))
    oddity = draw(st.sampled_from([None, None, "RequestsOnly", "dropLimits", "Off"]))
    if oddity == "RequestsOnly":
        policy.pop("maxLimits", None)
        policy["controlledValues"] = oddity
    elif oddity == "dropLimits":
        policy[oddity] = list(draw(_SOME_RESOURCES))
    elif oddity == "Off":
        policy.pop("controlledResources", None)
        policy["mode"] = oddity
    return policy


@st.composite
def worlds(draw, boosts=True):
    spec = _spec(draw)
    names = [each["name"] for each in long_running(spec)]
    kinds = draw(st.lists(st.sampled_from(["Container", "Pod"]), max_size=2))
    roomy = {"cpu": 64_000, "memory": 2**38}
    return World(
        spec,
        [_policy(draw, name) for name in ("*", names[-1]) if draw(st.booleans())],
        {name: _sizes(draw, RESOURCES) for name in names if name == names[0] or not draw(_SOMETIMES)},
        [_limit_range(draw, spec, kind) for kind in kinds],
        _quota(draw, spec) if draw(_SOMETIMES) else {},
        {
            name: _above(draw, pod_size(spec, "requests", name) or draw(_SIZES[name]), name)
            if draw(_SOMETIMES)
            else written(roomy[name], name)
            for name in RESOURCES
        },
        draw(st.booleans()),
        draw(_BOOSTS) if boosts else None,
    )
