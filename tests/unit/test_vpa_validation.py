import pytest

from vpa_admission.vpa_validation import judge_vpa
from vpa_common.api.gates import Gates

ALL = Gates(True, True, True)
TARGET = {"targetRef": {"kind": "Deployment", "name": "web"}}
POLICY = "spec.resourcePolicy.containerPolicies[0]"


def policy(**fields):
    return {"resourcePolicy": {"containerPolicies": [{"containerName": "*", **fields}]}}


def refused(spec, gates=ALL, old=None):
    return [problem.field for problem in judge_vpa(TARGET | spec, old, gates).problems]


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"targetRef": None}, "spec.targetRef"),
        ({"recommenders": [{"name": "a"}, {"name": "b"}]}, "spec.recommenders"),
        ({"updatePolicy": {"minReplicas": 0}}, "spec.updatePolicy.minReplicas"),
        ({"updatePolicy": {"evictAfterOOMSeconds": 0}}, "spec.updatePolicy.evictAfterOOMSeconds"),
        ({"updatePolicy": {"updateMode": True}}, "spec.updatePolicy.updateMode"),
        (policy(containerName=""), f"{POLICY}.containerName"),
        (policy(mode="On"), f"{POLICY}.mode"),
        (policy(mode="Off", controlledValues="RequestsAndLimits"), f"{POLICY}.controlledValues"),
        (policy(minAllowed={"cpu": "0.5m"}), f"{POLICY}.minAllowed.cpu"),
        (policy(maxAllowed={"memory": "-1Gi"}), f"{POLICY}.maxAllowed.memory"),
        (policy(minAllowed={"memory": "2Gi"}, maxLimits={"memory": "1Gi"}), f"{POLICY}.maxLimits.memory"),
        (policy(oomBumpUpRatio="0.9"), f"{POLICY}.oomBumpUpRatio"),
        (policy(oomMinBumpUp="-1"), f"{POLICY}.oomMinBumpUp"),
        (policy(memoryAggregationIntervalCount=0), f"{POLICY}.memoryAggregationIntervalCount"),
        ({"startupBoost": {"cpu": {}}}, "spec.startupBoost.cpu.type"),
        ({"startupBoost": {"cpu": {"type": "Factor"}}}, "spec.startupBoost.cpu.factor"),
        (
            policy(startupBoost={"cpu": {"type": "Quantity", "quantity": "1u"}}),
            f"{POLICY}.startupBoost.cpu.quantity",
        ),
        ({"scope": "a/b/c"}, "spec.scope"),
        ({"scopeFallbacks": ["pool"]}, "spec.scopeFallbacks"),
        ({"scope": "pool", "scopeFallbacks": ["pool"]}, "spec.scopeFallbacks"),
        ({"scope": "pool", "scopeFallbacks": [""]}, "spec.scopeFallbacks[0]"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_rule_names_its_field(spec, field):
    assert refused(spec) == [field]


def test_all_problems_come_together():
    assert len(refused({"scope": "?", "updatePolicy": {"minReplicas": 0}})) == 2


@pytest.mark.parametrize(
    "gated",
    [{"updatePolicy": {"updateMode": "InPlace"}}, {"startupBoost": {}}, policy(oomBumpUpRatio=2)],
    ids=range(3),
)
def test_a_gated_field_needs_its_gate_unless_the_stored_object_used_it(gated):
    assert not refused(gated)
    assert refused(gated, Gates())
    assert not refused(gated | {"scope": "pool"}, Gates(), old=TARGET | gated)


def test_a_stored_object_stays_editable_while_its_spec_is_unchanged():
    assert not refused({"scope": "?"}, old=TARGET | {"scope": "?"})


def test_auto_is_admitted_with_a_warning():
    verdict = judge_vpa(TARGET | {"updatePolicy": {"updateMode": "Auto"}}, None, Gates())
    assert (verdict.problems, "deprecated" in verdict.warnings[0]) == ([], True)


def test_a_resource_name_stays_text_in_the_patch_path():
    (_, mend) = judge_vpa(TARGET | policy(maxAllowed={"example.com/a~b": 0.5}), None, ALL).patch
    assert mend["path"].endswith("/maxAllowed/example.com~1a~0b")
