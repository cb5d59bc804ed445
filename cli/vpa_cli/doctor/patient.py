"""The cluster under examination, which every check is given."""

from dataclasses import dataclass
from typing import Any

import msgspec

from vpa_cli.installed import Installation, Service
from vpa_common.kube.client import ApiError, Client
from vpa_common.runtime.flags import CommandLine


@dataclass(frozen=True)
class Patient:
    client: Client
    namespace: str  # Whose VPAs are checked; empty for all.
    installation: Installation

    def services(self, command_line: CommandLine) -> list[Service]:
        """Each Deployment of it, or else one with the default flags."""
        return self.installation.services(command_line) or [self.installation.service(command_line)]

    async def read(self, path: str, **query: str) -> Any:
        """None if it does not exist. Raises ApiError."""
        try:
            return msgspec.json.decode(await self.client.get(path, query, timeout=15))
        except ApiError as error:
            if error.status != 404:
                raise
            return None
