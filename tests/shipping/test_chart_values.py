"""Values as people write them: left blank, or with a flag that other objects must agree with."""

import pytest

from tests.shipping.rendering import helm_template, named, render


def test_a_value_that_is_left_blank_is_empty():
    blank = dict.fromkeys(("flags", "podLabels", "volumes", "volumeMounts"))
    mounted = {"certificate": {"source": "secret"}}
    values = {"recommender": blank, "updater": blank, "admissionController": {**blank, **mounted}}
    assert render(values) == render({"admissionController": mounted})


def test_roles_follow_a_renamed_webhook_lease():
    values = {
        "admissionController": {"flags": {"status-lease-name": "alive"}},
        "updater": {"flags": {"admission-controller-status-lease-name": "alive"}},
    }
    roles = named(render(values), "Role")
    for name, verbs in (("admission-controller", ["get", "update"]), ("updater", ["get"])):
        rules = roles[f"scoped-vpa:{name}"]["rules"]
        assert [rule["verbs"] for rule in rules if rule.get("resourceNames") == ["alive"]] == [verbs]


@pytest.mark.parametrize(("flag", "value"), [("port", "port"), ("tls-secret", "certificate.secretName")])
def test_a_flag_that_the_service_or_role_would_not_follow_is_refused(flag, value):
    done = helm_template({"admissionController": {"flags": {flag: "9000"}}})
    assert done.returncode != 0 and f"set admissionController.{value} " in done.stderr
