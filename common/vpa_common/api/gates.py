"""Upstream's feature gates."""

from typing import NamedTuple

from vpa_common.api.options import boolean, comma_list

_ALPHA = ("CPUStartupBoost", "InPlace", "PerVPAConfig")
# InPlaceOrRecreate is always on, and there is no beta gate, but older manifests still name them.
_KNOWN = (*_ALPHA, "AllAlpha", "AllBeta", "InPlaceOrRecreate")


class Gates(NamedTuple):
    cpu_startup_boost: bool = False
    in_place: bool = False
    per_vpa_config: bool = False


def gate_list(text: str) -> Gates:
    given = {}
    for item in comma_list(text):
        name, _, value = (part.strip() for part in item.partition("="))
        if name not in _KNOWN:
            raise ValueError(f"{name!r} is not a feature gate; there are: {', '.join(_KNOWN)}")
        given[name] = boolean(value)
    return Gates(*(given.get(name, given.get("AllAlpha", False)) for name in _ALPHA))
