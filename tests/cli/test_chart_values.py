"""Values as people write them: left blank, or with a flag that other objects must agree with."""

from tests.shipping.rendering import render


def test_a_value_that_is_left_blank_is_empty():
    blank = dict.fromkeys(("flags", "podLabels", "volumes", "volumeMounts"))
    mounted = {"certificate": {"source": "secret"}}
    values = {"recommender": blank, "updater": blank, "admissionController": {**blank, **mounted}}
    assert render(values) == render({"admissionController": mounted})
