import pytest

from tests.history.layouts import deployment
from vpa_recommender.history.matching import belongs_to
from vpa_recommender.history.model import PodHistory

WEB_POD = "web-5d8f7c6b9-x2x4z"
WEB_LABELS = {"app_kubernetes_io_name": "web"}


def selects_web(look_up):
    return look_up("app.kubernetes.io/name") == "web"


@pytest.mark.parametrize(
    ("owners", "labels", "kind", "expected"),
    [
        (deployment("web"), {}, "Deployment", True),
        (deployment("web")[:1], {}, "Deployment", True),
        (deployment("web-canary"), WEB_LABELS, "Deployment", False),
        (deployment("web-canary")[:1], WEB_LABELS, "Deployment", False),
        ((("DaemonSet", "web"),), WEB_LABELS, "Deployment", False),
        ((("Job", "web-29000000"),), {}, "CronJob", True),
        ((deployment("web")[0], ("Rollout", "web")), {}, "Rollout", True),
        ((deployment("web")[0], ("Rollout", "other")), WEB_LABELS, "Rollout", False),
        ((("StatefulSet", "web-nodes"),), WEB_LABELS, "Database", True),
        ((("StatefulSet", "web-nodes"),), {}, "Database", False),
        ((), WEB_LABELS, "DaemonSet", True),
        ((), {"app_kubernetes_io_name": "other"}, "Deployment", False),
    ],
)
def test_owners_outrank_labels_and_labels_outrank_the_name(owners, labels, kind, expected):
    pod = PodHistory("shop", WEB_POD, owners, exported_labels=labels)
    assert belongs_to(pod, kind, "web", selects_web) is expected


@pytest.mark.parametrize(
    ("pod", "kind", "name", "expected"),
    [
        (WEB_POD, "Deployment", "web", True),
        (WEB_POD, "DaemonSet", "web", False),
        ("web-canary-5d8f7c6b9-x2x4z", "Deployment", "web", False),
        ("web-cache-x2x4z", "Deployment", "web", False),
        ("w" * 50 + "-5d8f7c6x2x4z", "Deployment", "w" * 50, True),
        ("web-x2x4z", "DaemonSet", "web", True),
        ("web-admin", "DaemonSet", "web", False),
        ("web-12", "StatefulSet", "web", True),
        ("web-1-0", "StatefulSet", "web", False),
        ("web-29000000-x2x4z", "CronJob", "web", True),
        ("web-29000000-x2x4z", "Job", "web", False),
    ],
)
def test_a_name_counts_only_if_that_workload_could_have_generated_it(pod, kind, name, expected):
    assert belongs_to(PodHistory("shop", pod), kind, name, selects_web) is expected
