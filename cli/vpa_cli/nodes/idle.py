"""Makes a pod from the template of a workload that is scaled to zero, so that its peak can be counted."""

from collections.abc import Collection
from functools import partial
from typing import Any, NamedTuple

from msgspec import Raw

from vpa_cli.export.templates import defaulted_template
from vpa_cli.snapshot import read_once
from vpa_common.api.codec import Wire, decoder, encode
from vpa_common.api.meta import Key, Metadata, WorkloadId
from vpa_common.kube.cache import Cache
from vpa_common.kube.cluster import RuledCluster
from vpa_common.kube.resources import WORKLOADS


class _Spec(Wire):
    replicas: int = 1


class _Workload(Wire):
    metadata: Metadata
    spec: _Spec


class _Idle(NamedTuple):
    key: Key
    pod: bytes  # Empty for a workload that has pods.


_decode_workload = decoder(_Workload)
_decode_whole = decoder(dict[str, Any])


async def read_idle_pods(cluster: RuledCluster, targets: Collection[WorkloadId]) -> dict[WorkloadId, bytes]:
    """The JSON of a pod for each of these that is a built-in workload and wants no pods."""
    kinds = {each.kind for each in targets if each.is_built_in}
    decode = partial(_decode, cluster)
    caches = {
        kind: Cache(cluster.client, WORKLOADS[kind], decode, keep=lambda each: bool(each.pod))
        for kind in kinds
    }
    await read_once(caches.values(), caches.values())
    return {
        target: idle.pod
        for target in targets
        if target.is_built_in and (idle := caches[target.kind].objects.get((target.namespace, target.name)))
    }


def _decode(cluster: RuledCluster, data: Raw) -> _Idle:
    workload = _decode_workload(data)
    namespace, name = key = workload.metadata.key
    if workload.spec.replicas:
        return _Idle(key, b"")
    template = defaulted_template(_decode_whole(data), cluster.rules(namespace))
    metadata = template.get("metadata", {}) | {"namespace": namespace, "name": f"{name}-*"}
    return _Idle(key, encode(template | {"metadata": metadata}))
