"""The ledger, from the real recommender to `vpa report --since`."""

import csv
import io
import json
from datetime import UTC, datetime, time, timedelta
from pathlib import Path

import pytest

from tests.cli.invoking import vpa
from tests.cluster.scene import FAST_RECOMMENDER, INSTANCE_TYPE, MI, main, wait_passes
from vpa_cli.report.ledger import today
from vpa_lab.waiting import wait_for

STORED = json.loads((Path(__file__).parent.parent / "data/stored/ledger/v1.json").read_text())


@pytest.fixture
def empty_ledger(lab):
    """At midnight the ledger begins another day, so a test that would run into that waits for it."""
    wait_for(lambda: datetime.now(UTC).time() < time(23, 58, 30), "the new day", timeout=100)
    lab.api.delete_all("LedgerDay")
    yield
    lab.api.delete_all("LedgerDay")


def whole_day(days_ago, nodes):
    date = (today() - timedelta(days_ago)).isoformat()
    pools = [STORED["day"]["pools"][0] | {"nodes": nodes}]
    return STORED["day"] | {
        "date": date,
        "metadata": {"name": f"{date}-other"},
        "seconds": 86400,
        "pools": pools,
    }


def test_a_saving_outlives_a_kill_and_an_export_and_old_days_go(scene, empty_ledger):
    lab = scene.lab
    for days_ago, nodes in ((398, 20), (3, 12), (1, 5)):
        lab.api.create(whole_day(days_ago, nodes))
    scene.add_nodes("a", "b", cpu="4", labels={INSTANCE_TYPE: "general"})
    scene.workload(containers=[main({"cpu": "1", "memory": "1Gi"})])
    scene.vpa(mode="Off")
    scene.use(("100m", "200Mi"))

    def report(*arguments):
        return vpa("report", "-n", scene.namespace, "--cpu-price=0.1", *arguments, kubeconfig=lab.kubeconfig)

    def ledger():
        return report("--since=30d", "-o", "json").json["ledger"]

    def written_today():
        return {each["date"]: each for each in lab.api.list("LedgerDay")}[today().isoformat()]

    recommender = lab.start_service("recommender", *FAST_RECOMMENDER)
    first = wait_for(written_today, "the first write")
    wait_passes(recommender, 6)
    assert written_today() == first, "Nothing has changed, so the next write is 20 minutes away."
    assert len(lab.api.list("LedgerDay")) == 3
    day = ledger()["days"][-1]
    assert day["original"] == day["requested"] == {"cpu": 2000, "memory": 2048 * MI}
    assert (day["used"], day["nodes"], day["capacity"]["cpu"]) == ({"cpu": 200, "memory": 400 * MI}, 2, 8000)
    recommender.kill()

    exported = {"template": {"spec": {"containers": [main({"cpu": "200m", "memory": "1Gi"})]}}}
    lab.api.patch("Deployment", "web", {"spec": exported}, scene.namespace)
    scene.sized(2, cpu="200m")
    lab.start_service("recommender", *FAST_RECOMMENDER)
    wait_for(lambda: written_today()["seconds"] == 2 * first["seconds"], "a write after the restart")

    assert report("-o", "json").json["total"]["monthlySaved"] == 116.8
    found = ledger()
    assert [found["days"][-1][side]["cpu"] for side in ("original", "requested")] == [2000, (2000 + 400) / 2]
    assert (len(found["days"]), len(found["gaps"]), found["change"]["nodes"]) == (3, 28, -7)
    assert "Nodes went from 12 on" in report("--since=30d").out
    rows = csv.DictReader(io.StringIO(report("--since=1w", "-o", "csv").out))
    assert [row["nodes"] for row in rows] == ["12.0", "5.0", "2.0"]
