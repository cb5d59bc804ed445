"""Reading and writing Leases, with only the verbs that upstream's roles grant."""

import time
from typing import Any

import msgspec

from vpa_common.api.codec import format_time
from vpa_common.kube.client import ApiError, Client
from vpa_common.kube.resources import LEASES

WEBHOOK_LEASE = "vpa-admission-controller"


async def read_lease(client: Client, namespace: str, name: str, timeout: float = 10) -> dict[str, Any] | None:
    try:
        lease: dict[str, Any] = msgspec.json.decode(
            await client.get(LEASES.path(namespace, name), timeout=timeout)
        )
    except ApiError as error:
        if error.status == 404:
            return None
        raise
    except ValueError as error:
        raise ApiError(0, f"unreadable Lease: {error}") from None
    lease.setdefault("spec", {})
    return lease


async def write_lease(
    client: Client,
    namespace: str,
    name: str,
    existing: dict[str, Any] | None,
    holder: str,
    seconds: int,
    timeout: float = 10,
) -> None:
    """Create the Lease or replace `existing`. The API server answers 409 if another writer came first."""
    lease = existing or LEASES.new({"name": name, "namespace": namespace}, spec={})
    spec, now = lease["spec"], format_time(time.time(), micro=True)
    if holder and spec.get("holderIdentity") != holder:
        spec |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
    spec |= {"holderIdentity": holder, "leaseDurationSeconds": seconds, "renewTime": now}
    method, path = ("PUT", LEASES.path(namespace, name)) if existing else ("POST", LEASES.path(namespace))
    await client.request(method, path, lease, timeout=timeout)
