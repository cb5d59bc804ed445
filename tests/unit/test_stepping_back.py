"""The webhook's warning about an edit that may leave pods with a template that is too small."""

import pytest

from tests.unit import builders
from vpa_admission.stepping_back import warnings_for

ON = {"updatePolicy": {"updateMode": "Recreate"}}
POLICY = {"namespaceSelector": {}, "template": ON}
NO_CONTAINER = {"resourcePolicy": {"containerPolicies": [{"containerName": "*", "mode": "Off"}]}}


def generated_vpa():
    condition = {"type": "TemplateTooSmall", "status": "True", "message": "raise it"}
    return builders.vpa(
        metadata={"labels": {"scoped-vpa.io/policy": "all"}}, status={"conditions": [condition]}
    )


@pytest.mark.parametrize(
    ("edit", "warns"),
    [
        ({"template": {"updatePolicy": {"updateMode": "Off"}}}, True),
        ({"namespaceSelector": {"matchLabels": {"team": "a"}}}, True),
        ({"template": ON | NO_CONTAINER}, True),
        ({"template": {"updatePolicy": {"updateMode": "InPlaceOrRecreate"}}}, False),
        ({}, False),
    ],
)
def test_an_edit_of_a_policy_warns_if_it_may_size_less(edit, warns):
    vpa = generated_vpa()
    warnings = warnings_for({vpa.key: vpa}, ("", "all"), POLICY | edit, POLICY, is_policy=True)
    assert ["raise it" in each for each in warnings] == [True] * warns


@pytest.mark.parametrize(
    ("name", "mode", "count"), [("web", "Off", 1), ("web", "Recreate", 0), ("db", "Off", 0)]
)
def test_a_new_vpa_in_off_warns_if_it_displaces_the_policys(name, mode, count):
    vpa = generated_vpa()
    spec = {"targetRef": {"kind": vpa.target.kind, "name": name}, "updatePolicy": {"updateMode": mode}}
    assert len(list(warnings_for({vpa.key: vpa}, ("default", "own"), spec, None, is_policy=False))) == count
