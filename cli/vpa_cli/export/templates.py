"""Reads workloads' pod templates, which the services never need, and writes patches for them."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import msgspec

from vpa_common.api.annotations import WireResources
from vpa_common.api.codec import convert
from vpa_common.api.meta import Key, WorkloadId
from vpa_common.api.pod import SIDES, Containers, Pod, Resources, Role
from vpa_common.api.pod_decoding import decode_pod
from vpa_common.api.policy import ROLLOUT
from vpa_common.api.quantity import SIZED_RESOURCES, format_amount
from vpa_common.kube.resources import WORKLOADS, Resource
from vpa_common.sizing.rules import NamespaceRules

ROLLOUTS = Resource("argoproj.io/v1alpha1", "rollouts", "Rollout")
# By full kind. A Job's template can't be changed.
PATCHABLE = {kind: each for kind, each in WORKLOADS.items() if kind != "Job"} | {ROLLOUT: ROLLOUTS}

# What a patch sets, by container. A limit of zero is one that it removes.
Sizes = Mapping[str, Resources]


class Template(NamedTuple):
    key: Key
    pod: Pod  # As the API server would make it, before any webhook.


def decode_template(rules_of: Callable[[str], NamespaceRules], data: bytes | msgspec.Raw) -> Template:
    workload = msgspec.json.decode(data)
    namespace = workload["metadata"]["namespace"]
    if "workloadRef" in workload["spec"]:  # A Rollout can take its template from a Deployment.
        return Template((namespace, workload["metadata"]["name"]), decode_pod(b'{"spec": {}}', namespace))
    template = defaulted_template(workload, rules_of(namespace))
    return Template(
        (namespace, workload["metadata"]["name"]), decode_pod(msgspec.json.encode(template), namespace)
    )


def defaulted_template(workload: dict[str, Any], rules: NamespaceRules) -> dict[str, Any]:
    """Its pod template, with the requests and limits that the API server would fill in."""
    template: dict[str, Any] = _template_in(workload)
    ranges = [each for each in rules.limit_ranges if each.type == "Container"]
    requests = {name: str(amount) for each in ranges for name, amount in each.default_request.items()}
    limits = {name: str(amount) for each in ranges for name, amount in each.default.items()}
    for container in _containers_in(template):
        # In a pod, but not yet in its template, a missing request defaults to the limit.
        # A LimitRange fills in the rest.
        resources = container.setdefault("resources", {})
        resources["requests"] = requests | resources.get("limits", {}) | resources.get("requests", {})
        resources["limits"] = limits | resources.get("limits", {})
    return template


def patch_for(workload: WorkloadId, containers: Containers, sizes: Sizes) -> dict[str, Any]:
    """A strategic merge patch. It matches containers by name, and leaves all else in them alone."""
    pod_spec: dict[str, list[dict[str, Any]]] = {}
    entries: dict[str, list[dict[str, Any]]] = {}
    for container in containers:
        # Kustomize puts those that a patch names first, which would start a sidecar before its turn.
        so_far = entries.setdefault(container.list_name, [])
        so_far.append({"name": container.name})
        if container.name in sizes and container.role is not Role.INIT:
            so_far[-1]["resources"] = _described(sizes[container.name])
            pod_spec[container.list_name] = list(so_far)
    spec: dict[str, Any] = {"template": {"spec": pod_spec}}
    if workload.kind == "CronJob":
        spec = {"jobTemplate": {"spec": spec}}
    return WORKLOADS[workload.kind].new({"name": workload.name, "namespace": workload.namespace}, spec=spec)


def json_patch_for(containers: Containers, sizes: Sizes) -> list[dict[str, Any]]:
    """For a custom resource, where a merge would replace the whole list of containers.

    A JSON Patch goes by position, so it first tests each container's name, and fails if that has moved.
    """
    operations: list[dict[str, Any]] = []
    for container in containers:
        if container.name in sizes and container.role is not Role.INIT:
            path = f"/spec/template/spec/{container.list_name}/{container.position}"
            # The whole field is replaced, since a patch can't add to a map that is missing.
            resources = {
                side: amounts
                for side, own, new in zip(SIDES, container.resources, sizes[container.name], strict=True)
                if (
                    amounts := {
                        name: format_amount(name, each) for name, each in {**own, **new}.items() if each
                    }
                )
            }
            operations.append({"op": "test", "path": f"{path}/name", "value": container.name})
            operations.append({"op": "add", "path": f"{path}/resources", "value": resources})
    return operations


def sizes_in(patch: Any) -> Sizes:
    """The reverse of `patch_for` and `json_patch_for`. Raises ValueError."""
    try:
        if isinstance(patch, list):
            return {
                test["value"]: _amounts(add["value"])
                for test, add in zip(patch[::2], patch[1::2], strict=True)
            }
        containers = _containers_in(_template_in(patch))
        return {each["name"]: _amounts(each["resources"]) for each in containers if "resources" in each}
    except (KeyError, TypeError, AttributeError):
        raise ValueError("it is not a patch of containers' resources") from None


def _template_in(workload: dict[str, Any]) -> dict[str, Any]:
    spec = workload["spec"]
    template: dict[str, Any] = spec.get("jobTemplate", {"spec": spec})["spec"]["template"]
    return {"metadata": {}, **template}


def _containers_in(template: dict[str, Any]) -> list[dict[str, Any]]:
    return [*template["spec"].get("containers", ()), *template["spec"].get("initContainers", ())]


def _described(resources: Resources) -> dict[str, dict[str, str | None]]:
    return {
        side: {
            name: format_amount(name, amounts[name]) if amounts[name] else None
            for name in SIZED_RESOURCES
            if name in amounts
        }
        for side, amounts in resources._asdict().items()
        if amounts
    }


def _amounts(described: dict[str, dict[str, str | None]]) -> Resources:
    sides = {side: {name: text or 0 for name, text in each.items()} for side, each in described.items()}
    return convert(sides, WireResources).amounts()
