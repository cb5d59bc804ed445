"""What `vpa doctor` asks for, beside what the chart grants."""

import json

import pytest

from tests.shipping.rendering import named, render
from vpa_cli import installed
from vpa_cli.doctor import permissions

SERVICES = {
    "recommender": (permissions.RECOMMENDER, permissions._recommender_needs),
    "updater": (permissions.UPDATER, permissions._updater_needs),
    "admission-controller": (permissions.ADMISSION, permissions._webhook_needs),
}


def needs_of(objects, name):
    command_line, own_needs = SERVICES[name]
    deployed = installed._decode(json.dumps(named(objects, "Deployment")[f"vpa-{name}"]).encode())
    service = installed.Installation([deployed], True).service(command_line)
    assert not service.problem
    return [*permissions._shared_needs(), *own_needs(service)]


def grants(role, need, verb):
    return role["metadata"].get("namespace") in (None, need.namespace) and any(
        verb in rule["verbs"]
        and need.resource.api_version.rpartition("/")[0] in rule["apiGroups"]
        and f"{need.resource.plural}/{need.subresource}".rstrip("/") in rule["resources"]
        and need.name in rule.get("resourceNames", [need.name])
        for rule in role["rules"]
    )


@pytest.mark.parametrize("source", ["self-managed", "secret"])
def test_the_chart_grants_all_that_is_asked_and_a_self_managed_secret_is_asked_about(source):
    objects = render({"admissionController": {"certificate": {"source": source, "secretName": "own"}}}, "vpa")
    for name in SERVICES:
        own = (f"scoped-vpa:{name}", "scoped-vpa:reader")
        roles = [each for each in objects if "rules" in each and each["metadata"]["name"] in own]
        for need in needs_of(objects, name):
            assert all(any(grants(role, need, verb) for role in roles) for verb in need.verbs.split()), need
    needs = needs_of(objects, "admission-controller")
    secrets = [(each.namespace, each.name) for each in needs if each.resource.plural == "secrets"]
    assert secrets == ([("vpa", "own")] if source == "self-managed" else [])
