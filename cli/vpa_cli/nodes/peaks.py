"""How many pods each HPA will run at its peak."""

import math
from typing import NamedTuple

import msgspec

from vpa_common.api.codec import Wire, decoder
from vpa_common.api.hpa import Hpa, decode_hpa
from vpa_common.api.hpa_status import HpaStatus
from vpa_common.api.meta import Key, Metadata
from vpa_common.api.pod import Containers, Role


class Scaler(NamedTuple):
    key: Key
    hpa: Hpa
    metrics: int  # Of every kind.
    wakes: bool = False  # Whether its workload can come back from no pods by itself, as under KEDA.


class _Spec(Wire):
    metrics: list[msgspec.Raw] = []
    min_replicas: int = 1


class _Hpa(Wire):
    metadata: Metadata
    spec: _Spec


_decode = decoder(_Hpa)


def decode_scaler(data: msgspec.Raw) -> Scaler:
    hpa, rest = decode_hpa(data), _decode(data)
    return Scaler(
        hpa.key,
        hpa,
        len(rest.spec.metrics),
        bool(rest.metadata.owner_references) or not rest.spec.min_replicas,
    )


def peak_replicas(scaler: Scaler, measured: HpaStatus | None, size: Containers) -> int:
    """For pods of this size. It is `maxReplicas`, unless the peak of every metric has been measured."""
    hpa = scaler.hpa
    peaks = (
        {(each.resource, each.container_name): each.peak_demand for each in measured.metrics}
        if measured
        else {}
    )
    needed = []
    for target in hpa.targets:
        request = sum(
            each.resources.requests.get(target.resource, 0)
            for each in size
            if each.role is not Role.INIT and target.container in ("", each.name)
        )
        if request and (peak := peaks.get((target.resource, target.container))):
            needed.append(math.ceil(peak.amount(target.resource) / (target.share * request)))
    if not needed or len(needed) < scaler.metrics:
        return hpa.max_replicas
    return min(max(*needed, hpa.min_replicas), hpa.max_replicas)
