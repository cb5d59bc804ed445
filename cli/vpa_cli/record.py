"""The base of the results that commands print."""

import msgspec


class Record(msgspec.Struct, rename="camel"):
    """Its fields, in camel case, are those of the JSON, YAML and CSV output."""
