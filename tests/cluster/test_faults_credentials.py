"""Credentials stay out of logs, conditions, Events and metrics, at full verbosity and when things fail."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.cluster.scene import FAST_RECOMMENDER, FAST_UPDATER, VPA, start_webhook
from vpa_lab.processes import LOOPBACK
from vpa_lab.waiting import wait_for

SECRET = "s3cr3t-Zq81xW"
BASIC = base64.b64encode(f"reader:{SECRET}".encode()).decode()
VERBOSE = "--v=10"


class EchoingGateway(BaseHTTPRequestHandler):
    """Like a proxy in front of Prometheus, whose error page quotes the request."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.seen.add(self.headers["Authorization"])
        page = f"Bad request with {self.headers['Authorization']}".encode()
        self.send_response(400)
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)

    def log_message(self, *_):
        pass


@pytest.fixture
def gateway():
    with ThreadingHTTPServer((LOOPBACK, 0), EchoingGateway) as server:
        server.seen = set()
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def all_that_is_shown(scene, services):
    stored = [scene.api.list(kind, scene.namespace) for kind in (VPA, "Event")]
    return json.dumps(stored) + "".join(each.get("/metrics")[1] + each.log() for each in services)


def test_no_token_or_password_is_shown(scene, gateway):
    lab, proxy, address = scene.lab, scene.lab.proxy(), f"{LOOPBACK}:{gateway.server_port}"
    token = json.loads(proxy.kubeconfig.read_text())["users"][0]["user"]["token"]
    sign_ins = {
        "password": (f"--prometheus-address=http://reader:{SECRET}@{address}",),
        "token": (f"--prometheus-address=http://{address}", f"--prometheus-bearer-token={SECRET}"),
    }
    options, services = {"kubeconfig": proxy.kubeconfig}, []
    scene.add_nodes("a")
    for name, sign_in in sign_ins.items():
        flags = (*FAST_RECOMMENDER, VERBOSE, "--storage=prometheus", f"--recommender-name={name}", *sign_in)
        services.append(lab.start_service("recommender", *flags, wait=False, **options))
        scene.workload(name=name)
        scene.vpa(name=name, recommenders=[{"name": name}])
    services.append(lab.start_service("updater", *FAST_UPDATER, VERBOSE, wait=False, **options))
    services.append(start_webhook(lab, VERBOSE, **options))
    for name in sign_ins:
        wait_for(lambda name=name: "Bad request with" in scene.says("HistoryUnavailable", name), "the page")
    assert gateway.seen == {f"Basic {BASIC}", f"Bearer {SECRET}"}

    services[2].wait_ready()
    proxy.answer(401)
    proxy.expire_watches()
    wait_for(lambda: all("HTTP 401" in each.log() for each in services), "the refusals")
    proxy.cut_off()
    wait_for(lambda: all("cannot reach" in each.log() for each in services), "the cut")
    shown = all_that_is_shown(scene, services)
    assert [secret for secret in (token, SECRET, BASIC) if secret in shown] == []


def test_a_service_that_cannot_start_does_not_quote_its_secrets(lab, tmp_path):
    config = json.loads(lab.kubeconfig.read_text())
    config["users"][0]["user"]["token"] = SECRET
    broken = tmp_path / "kubeconfig"
    broken.write_text(json.dumps(config).replace(f'{SECRET}"', f'{SECRET}" "'))
    services = [
        lab.start_service("updater", VERBOSE, kubeconfig=broken, wait=False),
        lab.start_service("recommender", f"--pasword={SECRET}", wait=False),
    ]
    for service, cause in zip(services, ("kubeconfig", "pasword"), strict=True):
        assert service.wait() != 0
        assert cause in service.log() and SECRET not in service.log()
