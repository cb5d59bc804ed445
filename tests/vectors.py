"""Upstream 1.7.1's reference outputs."""

import json
from pathlib import Path

import pytest

VECTORS = json.loads((Path(__file__).parent / "data" / "vectors.json").read_text())


def cases(section):
    """Those that record no upstream quirk, as test parameters."""
    return [pytest.param(case, id=case["name"]) for case in VECTORS[section] if not case.get("upstreamQuirk")]


def case_named(section, name):
    return next(case for case in VECTORS[section] if case["name"] == name)
