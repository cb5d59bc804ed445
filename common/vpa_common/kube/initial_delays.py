"""Shows a VPA in mode Off until its `initialDelaySeconds` have passed, so that every reader obeys them."""

import asyncio
import time
from contextlib import suppress

from msgspec import Raw

from vpa_common.api.codec import parse_time
from vpa_common.api.meta import Key
from vpa_common.api.vpa import DelayedVpa, UpdateMode, Vpa
from vpa_common.api.vpa_decoding import decode_vpa
from vpa_common.kube.cache import Cache


def decode_in_force(data: bytes | Raw) -> Vpa:
    vpa = decode_vpa(data)
    delay = vpa.spec.update_policy.initial_delay_seconds
    if not delay or vpa.spec.mode is UpdateMode.OFF:
        return vpa
    if (until := parse_time(vpa.metadata.creation_timestamp) + delay) <= time.time():
        return vpa
    off = vpa.in_mode(UpdateMode.OFF)
    return DelayedVpa(off.metadata, off.spec, off.status, until=until, afterwards=vpa)


class InitialDelays:
    """No watch reports that a delay has passed, so this puts the VPA's own mode into the cache."""

    def __init__(self, vpas: Cache[Vpa]) -> None:
        self._vpas = vpas
        self._delayed: dict[Key, DelayedVpa] = {}
        self._changed = asyncio.Event()
        vpas.listeners.append(self._on_vpa)

    async def run(self) -> None:
        while True:
            now = time.time()
            for vpa in [each for each in self._delayed.values() if each.until <= now]:
                self._vpas.put(vpa.afterwards)
            self._changed.clear()
            wait = min((each.until - now for each in self._delayed.values()), default=None)
            with suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await self._changed.wait()

    def _on_vpa(self, old: Vpa | None, new: Vpa | None) -> None:
        if old:
            self._delayed.pop(old.key, None)
        if isinstance(new, DelayedVpa) and new.key in self._vpas.objects:
            self._delayed[new.key] = new
            self._changed.set()
