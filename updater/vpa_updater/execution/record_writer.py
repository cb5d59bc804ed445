"""Stores a VPA's plans in its SizingRecords. Those have no owner, so that they outlive the VPA."""

import logging
from typing import Any

from msgspec import Raw

from vpa_common.api.record import RECORD_FORMAT
from vpa_common.api.record_decoding import UnreadGroup
from vpa_common.api.vpa import Vpa
from vpa_common.kube.client import ApiError
from vpa_common.kube.resources import RECORDS
from vpa_common.sizing.groups import Scope
from vpa_common.sizing.record import shard_name, shard_of
from vpa_updater.state.context import VpaContext
from vpa_updater.state.records import WorkingRecord

log = logging.getLogger(__name__)

MOST_BYTES = 224 * 1024  # The rest of 256 KiB is left for metadata.
_BYTES_AROUND_A_GROUP = 40


def record_object(vpa: Vpa, name: str, **fields: object) -> dict[str, Any]:
    metadata = {"name": name, "namespace": vpa.metadata.namespace}
    return RECORDS.new(
        metadata, version=RECORD_FORMAT, vpaName=vpa.metadata.name, target=str(vpa.target), **fields
    )


async def save_record(context: VpaContext) -> None:
    """What fails stays unsaved, and is tried again in the next pass."""
    record, cache = context.record, context.state.view.records
    if not (record.unsaved and cache.is_available):
        record.problem = "" if cache.is_available else f"the updater {cache.problem}"
        return
    numbers, record.unsaved = record.unsaved, set()
    groups: dict[int, list[Scope | None]] = {number: [] for number in numbers}
    for scope in record.groups:
        if (number := shard_of(scope)) in groups:
            groups[number].append(scope)
    try:
        for number in sorted(groups):
            await _save_shard(context, number, groups[number])
            numbers.remove(number)
        while record.obsolete:
            await context.state.view.client.delete(
                RECORDS.path(context.vpa.metadata.namespace, record.obsolete[-1])
            )
            record.obsolete.pop()
        record.problem = ""
    except ApiError as error:
        if not record.problem:
            log.warning("Cannot save a SizingRecord: %s", error, extra={"vpa": "/".join(context.vpa.key)})
        record.problem = f"its SizingRecord can't be saved: {error}"
    finally:
        record.unsaved |= numbers


async def _save_shard(context: VpaContext, number: int, scopes: list[Scope | None]) -> None:
    vpa, client = context.vpa, context.state.view.client
    name = shard_name(vpa, number)
    path = RECORDS.path(vpa.metadata.namespace, name)
    holds_summary = number == shard_of(None)
    if not (scopes or holds_summary):
        await client.delete(path)
        return
    fields: dict[str, Any] = {"summary": context.record.summary} if holds_summary else {}
    groups = _as_many_as_fit(context.record, scopes)
    await client.apply(path, record_object(vpa, name, groups=groups, **fields))


def _as_many_as_fit(record: WorkingRecord, scopes: list[Scope | None]) -> list[UnreadGroup]:
    """A group that is left out goes by the workload's record, so those with a recovery come first."""
    groups, room = [], MOST_BYTES
    for scope in sorted(
        scopes, key=lambda each: (b'"recoveries"' not in record.groups.get(each, b""), str(each))
    ):
        if data := record.groups.get(scope):
            room -= len(data) + len(str(scope).encode()) + _BYTES_AROUND_A_GROUP
            if room >= 0:
                key, value = scope or ("", "")
                groups.append(UnreadGroup(scope=key, scope_value=value, plan=Raw(data)))
    return groups
