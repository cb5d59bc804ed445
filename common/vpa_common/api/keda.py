"""Reads a KEDA ScaledObject as the HPA that KEDA makes for it. KEDA deletes that HPA while it is paused."""

from collections.abc import Collection, Iterable

import msgspec

from vpa_common.api.codec import Wire, decoder
from vpa_common.api.hpa import Hpa, UtilisationTarget
from vpa_common.api.meta import Metadata, workload_id
from vpa_common.api.quantity import SIZED_RESOURCES


class _Target(Wire):
    name: str
    api_version: str = "apps/v1"
    kind: str = "Deployment"


class _Trigger(Wire):
    type: str
    metric_type: str = ""
    metadata: dict[str, str] = {}


class _Spec(Wire):
    scale_target_ref: _Target
    min_replica_count: int = 0
    max_replica_count: int = 100
    triggers: list[_Trigger] = []


class _ScaledObject(Wire):
    metadata: Metadata
    spec: _Spec


_decode = decoder(_ScaledObject)


def decode_scaled_object(data: bytes | msgspec.Raw) -> Hpa:
    wire = _decode(data)
    spec, target = wire.spec, wire.spec.scale_target_ref
    targets = tuple(
        UtilisationTarget(each.type, each.metadata.get("containerName", ""), int(percent))
        for each in spec.triggers
        # Older manifests give the type in the metadata.
        if each.type in SIZED_RESOURCES and (each.metric_type or each.metadata.get("type")) == "Utilization"
        if (percent := each.metadata.get("value", "")).isdecimal() and int(percent)
    )
    scaled = workload_id(wire.metadata.namespace, target.api_version, target.kind, target.name)
    replicas = max(spec.min_replica_count, 1), spec.max_replica_count
    return Hpa(wire.metadata.key, scaled, targets, *replicas, is_paused=True)


def with_paused(live: Collection[Hpa], scaled_objects: Iterable[Hpa]) -> list[Hpa]:
    """The HPAs that exist, and those that KEDA will make again."""
    scaled = {each.target for each in live}
    return [*live, *(each for each in scaled_objects if each.target not in scaled)]
