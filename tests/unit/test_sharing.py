"""Pods of one template share their parts, which is what keeps memory flat while pods are replaced."""

import weakref

from tests.unit.builders import container, pod


def of_template(number, **details):
    labels = {"app": f"app-{number}"}
    return pod(container(f"main-{number}", {"cpu": "1"}), metadata={"labels": labels}, **details)


def read_other_templates():
    for number in range(1, 3000):
        of_template(number)


def test_a_replacement_shares_with_its_siblings_after_thousands_of_other_templates():
    sibling = of_template(0, nodeName="node-a")
    read_other_templates()
    replacement = of_template(0, name="web-1", nodeName="node-b")
    assert replacement.spec is sibling.spec
    assert replacement.labels is sibling.labels
    assert replacement.labels == {"app": "app-0"}


def test_the_parts_of_a_template_with_no_pods_are_let_go():
    gone = of_template(0)
    parts = [weakref.ref(gone.spec), weakref.ref(gone.labels)]
    del gone
    read_other_templates()
    assert [part() for part in parts] == [None, None]
