"""The webhook's warning about an edit that may leave pods with a template that is too small."""

import pytest

from tests.unit import builders
from vpa_admission.stepping_back import warnings_for

ON = {"updatePolicy": {"updateMode": "Recreate"}}
POLICY = {"namespaceSelector": {}, "template": ON}
NO_CONTAINER = {"resourcePolicy": {"containerPolicies": [{"containerName": "*", "mode": "Off"}]}}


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
    condition = {"type": "TemplateTooSmall", "status": "True", "message": "raise it"}
    vpa = builders.vpa(
        metadata={"labels": {"scoped-vpa.io/policy": "all"}}, status={"conditions": [condition]}
    )
    warnings = warnings_for({vpa.key: vpa}, ("", "all"), POLICY | edit, POLICY, is_policy=True)
    assert ["raise it" in each for each in warnings] == [True] * warns
