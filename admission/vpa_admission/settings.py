"""The webhook's own flags."""

from dataclasses import dataclass

from vpa_common.api.options import flag, integer, positive_duration
from vpa_common.kube.leases import WEBHOOK_LEASE


@dataclass(frozen=True, kw_only=True)
class AdmissionSettings:
    """Serving"""

    port: int = flag("8000", "The TLS port.", integer)
    bind_address: str = flag("", "The address to serve it on. Empty means all.")
    status_lease_name: str = flag(
        WEBHOOK_LEASE, "The Lease that tells the updater that the webhook is alive."
    )
    status_lease_namespace: str = flag("", "Its namespace. The default is $NAMESPACE.")
    status_lease_update_interval: float = flag("10s", "Time between its renewals.", positive_duration)

    def __post_init__(self) -> None:
        if not 0 <= self.port < 2**16:
            raise ValueError("--port must be from 0 to 65535")
