"""The API server's answer to a list, with its items left undecoded so that one bad item spoils no other."""

import msgspec
from msgspec import Raw

from vpa_common.api.codec import Wire, decoder
from vpa_common.api.meta import Metadata

UNFINISHED_PODS = "status.phase!=Succeeded,status.phase!=Failed"  # A field selector.


class Position(Wire):
    """Where a page is in its list. It also reads from a single object."""

    name: str = ""
    namespace: str = ""
    resource_version: str = ""
    next_page: str = msgspec.field(default="", name="continue")


class Page(Wire):
    metadata: Position
    items: list[Raw] | None = None


class _Item(Wire):
    metadata: Metadata


decode_page, _decode_item = decoder(Page), decoder(_Item)


def metadata_of(item: Raw) -> Metadata:
    return _decode_item(item).metadata
