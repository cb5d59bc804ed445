"""Looks for a node autoscaler. If there is one, the updater can count on nodes that do not exist yet."""

from collections.abc import AsyncIterator

from vpa_cli.doctor.context import CheckContext
from vpa_cli.doctor.findings import Finding, ok, skipped, warning
from vpa_cli.snapshot import read_once
from vpa_cli.units import listed
from vpa_common.api.node import KARPENTER_POOL, decode_node
from vpa_common.api.quantity import CPU, MEBIBYTE, MEMORY, format_amount
from vpa_common.api.vpa import Vpa
from vpa_common.api.vpa_decoding import decode_vpa
from vpa_common.kube.cache import Cache
from vpa_common.kube.client import ApiError
from vpa_common.kube.lists import decode_metadata_only
from vpa_common.kube.resources import NODES, VPAS, WORKLOADS
from vpa_common.sizing.sizer import USABLE_SHARE, SizingSettings
from vpa_updater.main import COMMAND_LINE as UPDATER

# A managed cluster runs it out of sight, but it still writes this.
_STATUS = "/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-status"
_BY_NAME = {"karpenter": "Karpenter", "cluster-autoscaler": "Cluster Autoscaler"}


async def check_node_autoscaler(context: CheckContext) -> AsyncIterator[Finding]:
    nodes = Cache(context.client, NODES, decode_node)
    deployments = Cache(context.client, WORKLOADS["Deployment"], decode_metadata_only)
    await read_once([nodes, deployments])
    if not nodes.is_available:
        yield skipped("You may not list Nodes.")
        return
    found = next(
        (name for _, each in deployments.objects for part, name in _BY_NAME.items() if part in each), None
    )
    if any(KARPENTER_POOL in node.labels for node in nodes.objects.values()):
        found = _BY_NAME["karpenter"]
        vpas = Cache(context.client, VPAS, decode_vpa, context.namespace)
        await read_once([vpas])
        if capped := sorted("/".join(key) for key, vpa in vpas.objects.items() if _passes_max_allowed(vpa)):
            yield warning(
                f"New pods get more than maxAllowed under {listed(capped)}, and Karpenter counts on no more.",
                "Raise maxAllowed to the target in the VPA's status, or let the pods shrink as `vpa "
                "explain` says.",
            )
    if found is None and await _has_status(context):
        found = _BY_NAME["cluster-autoscaler"]
    if found is None:
        yield ok("No node autoscaler was seen, so a pod is moved only to a node that has room.")
    elif all(each.settings[SizingSettings].provisionable_node for each in context.services(UPDATER)):
        yield ok(f"{found} adds nodes, and the updater counts on that.")
    else:
        sizes = [node.allocatable for node in nodes.objects.values()]
        largest = max(sizes, key=lambda each: (each.get(MEMORY, 0), each.get(CPU, 0)), default={})
        cpu, memory = (int(largest.get(name, 0) * USABLE_SHARE) for name in (CPU, MEMORY))
        room = f"cpu={format_amount(CPU, cpu)},memory={format_amount(MEMORY, memory - memory % MEBIBYTE)}"
        yield warning(
            f"{found} can add nodes, but the updater moves a pod only to a node that has room already.",
            f"Give the updater and the webhook --provisionable-node={room}, which is today's largest node "
            "less a tenth, or the room on the largest node that can be added.",
        )


def _passes_max_allowed(vpa: Vpa) -> bool:
    entries = vpa.status.recommendation.container_recommendations if vpa.status.recommendation else []
    return any(
        resource in entry.target and entry.target[resource].amount(resource) > most.amount(resource)
        for entry in entries
        if entry.before_plan
        for resource, most in vpa.spec.policy_for(entry.container_name).max_allowed.items()
    )


async def _has_status(context: CheckContext) -> bool:
    try:
        return await context.read(_STATUS) is not None
    except ApiError as error:
        if error.status != 403:
            raise
        return False
