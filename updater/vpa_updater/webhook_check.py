"""Whether the webhook is alive, going by its Lease."""

import logging
import time

from vpa_common.api.codec import parse_time
from vpa_common.kube.client import ApiError, Client
from vpa_common.kube.leases import read_lease
from vpa_common.runtime.settings import own_namespace
from vpa_common.sizing.reasons import Reason, Why
from vpa_updater.settings import UpdaterSettings

log = logging.getLogger(__name__)

_TRUST_SECONDS = 5


class WebhookCheck:
    """For one pass. A good answer is read again in a long pass, and a bad one stands until the next."""

    def __init__(self, client: Client, settings: UpdaterSettings) -> None:
        self._client, self._settings = client, settings
        self._problem: Why | None = None
        self._trusted_until = 0.0

    async def problem(self) -> Why | None:
        is_due = self._problem is None and time.monotonic() >= self._trusted_until
        if is_due and self._settings.use_admission_controller_status:
            self._problem = await self._read()
            self._trusted_until = time.monotonic() + _TRUST_SECONDS
        return self._problem

    async def _read(self) -> Why | None:
        settings = self._settings
        where = (
            settings.admission_controller_status_lease_namespace or own_namespace(),
            settings.admission_controller_status_lease_name,
        )
        try:
            lease = await read_lease(self._client, *where)
            problem = "does not exist" if lease is None else "is stale"
        except ApiError as error:
            lease, problem = None, f"can't be read: {error}"
        if lease:
            renewed = parse_time(lease["spec"].get("renewTime") or lease["metadata"].get("creationTimestamp"))
            if time.time() - renewed < settings.admission_controller_status_lease_timeout:
                return None
        message = f"the webhook's Lease {'/'.join(where)} {problem}"
        log.warning("Evicting and resizing nothing: %s", message)
        return Why(Reason.WebhookUnavailable, message)
