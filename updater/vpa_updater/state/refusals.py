"""The API server's refusals to create a pod, which controllers report as FailedCreate Events."""

import re

import msgspec

from vpa_common.api.codec import Wire, decoder, parse_time
from vpa_common.api.meta import Key, Metadata, WorkloadId, workload_id

# These have nothing to do with a pod's size. A quota has, but the webhook sizes the next try to fit it.
_UNRELATED = re.compile(
    "exceeded quota|being terminated|error looking up service account|violates PodSecurity"
    "|failed calling webhook|already exists|status unknown for quota|Operation cannot be fulfilled"
    "|not found|no PriorityClass with name"
)
_QUOTA_ON_REQUESTS = re.compile(r"(?<!limits\.)\b(cpu|memory)\b")
_REFUSED = re.compile("is forbidden|is invalid|denied")


class Refusal(msgspec.Struct, frozen=True, gc=False):
    key: Key
    controller: WorkloadId
    may_be_for_size: bool
    quota_resources: frozenset[str]  # Those whose requests a quota has no room for.
    message: str
    at: float


class _Involved(Wire):
    api_version: str = ""
    kind: str = ""
    name: str = ""


class _Event(Wire):
    metadata: Metadata
    involved_object: _Involved = msgspec.field(default_factory=_Involved)
    message: str = ""
    last_timestamp: str | None = None


_decode_event = decoder(_Event)


def decode_refusal(data: bytes | msgspec.Raw) -> Refusal:
    event = _decode_event(data)
    subject, message = event.involved_object, event.message
    controller = workload_id(event.metadata.namespace, subject.api_version, subject.kind, subject.name)
    may_be_for_size = bool(_REFUSED.search(message)) and not _UNRELATED.search(message)
    limited = message.partition("exceeded quota")[2].rpartition("limited:")[2]
    at = parse_time(event.last_timestamp or event.metadata.creation_timestamp)
    return Refusal(
        event.metadata.key,
        controller,
        may_be_for_size,
        frozenset(_QUOTA_ON_REQUESTS.findall(limited)),
        message,
        at,
    )
