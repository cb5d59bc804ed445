"""The webhook, called directly with what no API server should send."""

import base64
import http.client
import json
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import jsonpatch
import pytest

from tests.cluster.scene import MI, Scene, entry, main, requests_of, start_webhook
from vpa_lab.certificates import CA_FILE
from vpa_lab.processes import LOOPBACK

NAMESPACE = "reviews"
LARGEST = 5 * MI
JSON = {"Content-Type": "application/json"}


class Caller:
    def __init__(self, service, like):
        self.service = service
        self._tls = ssl.create_default_context(cafile=service.certificate_folder / CA_FILE)
        metadata = {key: like["metadata"][key] for key in ("labels", "ownerReferences")}
        self.pod = {"metadata": metadata, "spec": {"containers": [main({"cpu": "100m"})]}}

    def connect(self):
        connection = http.client.HTTPSConnection(
            LOOPBACK, self.service.webhook_port, context=self._tls, timeout=60
        )
        connection.connect()
        return closing(connection)

    def post(self, body, headers=JSON):
        with self.connect() as connection:
            connection.request("POST", "/", body, headers)
            response = connection.getresponse()
            return response.status, response.read()

    def response_to(self, body):
        status, answer = self.post(body)
        assert status == 200
        return json.loads(answer)["response"]

    def assert_sizes(self, response=None, uid="uid"):
        response = response or self.response_to(review(self.pod))
        assert (response["uid"], response["allowed"]) == (uid, True)
        patch = json.loads(base64.b64decode(response["patch"]))
        assert requests_of(jsonpatch.apply_patch(self.pod, patch))["cpu"] == "300m"

    def memory(self):
        return self.service.metric("process_resident_memory_bytes")


def review(pod, uid="uid"):
    request = {"uid": uid, "resource": {"resource": "pods"}, "namespace": NAMESPACE, "object": pod}
    return json.dumps({"kind": "AdmissionReview", "request": request}).encode()


def head(length):
    lines = (
        "POST / HTTP/1.1",
        "Host: webhook",
        "Content-Type: application/json",
        f"Content-Length: {length}",
    )
    return "\r\n".join((*lines, "", "")).encode()


@pytest.fixture(scope="module")
def caller(lab):
    with lab.sandbox():
        lab.create_namespace(NAMESPACE)
        scene = Scene(lab, NAMESPACE)
        scene.add_nodes("a")
        like, _ = scene.workload()
        scene.vpa_at(entry({"cpu": "300m"}))
        service = start_webhook(lab)
        scene.wait_for_webhook(like, cpu="300m")
        caller = Caller(service, like)
        yield caller
        caller.assert_sizes()
        assert "level=error" not in service.log()


@pytest.fixture(scope="module", autouse=True)
def slow_clients(caller):
    """They stall at each stage of a request, and stay through the other tests until their time is up."""
    with ExitStack() as stack:
        sockets = []
        for sent in [
            b"",
            head(100)[:30],
            head(100),
            head(100) + b'{"request"',
            head(MI) + b" " * 300_000,
        ] * 3:
            sockets.append(stack.enter_context(caller.connect()).sock)
            sockets[-1].sendall(sent)
        yield sockets


def nested(depth):
    return b"[" * depth + b"]" * depth


def with_pod_text(text):
    return review("POD").replace(b'"POD"', text)


UNREADABLE = {
    "empty": b"",
    "truncated": review({"spec": {"containers": []}})[:-9],
    "not text": b"\xff\xfe\x00",
    "a list": b"[]",
    "no request": b"{}",
    "null request": b'{"request": null}',
    "numeric uid": b'{"request": {"uid": 7}}',
    "nested": b'{"request": {"other": ' + nested(1_000_000) + b"}}",
    "nested and open": b'{"request": {"object": ' + b'{"a":' * 500_000,
    "nested pod": with_pod_text(b'{"spec": {"volumes": ' + nested(100_000) + b"}}"),
}
UNREADABLE_PODS = {
    "null": None,
    "text": "pod",
    "no spec": {},
    "containers": {"spec": {"containers": {"name": "main"}}},
    "quantity": {"spec": {"containers": [main({"cpu": "lots"})]}},
    "exponent": {"spec": {"containers": [main({"cpu": "1e999999999"})]}},
    "labels": {"metadata": {"labels": {"a": 1}}, "spec": {}},
}


@pytest.mark.parametrize("body", UNREADABLE.values(), ids=UNREADABLE)
def test_an_unreadable_review_refuses_nothing_and_says_why(caller, body):
    response = caller.response_to(body)
    assert response["allowed"] and "patch" not in response
    assert 40 < len(response["warnings"][0]) < 256


@pytest.mark.parametrize("pod", UNREADABLE_PODS.values(), ids=UNREADABLE_PODS)
def test_an_unreadable_pod_is_admitted_unchanged(caller, pod):
    response = caller.response_to(review(pod))
    assert (response["uid"], response["allowed"]) == ("uid", True)
    assert "patch" not in response and "left this unchanged" in response["warnings"][0]


def test_another_content_type_is_refused(caller):
    status, answer = caller.post(review(caller.pod), {"Content-Type": "text/plain"})
    assert status == 415 and b"application/json" in answer


def test_an_oversized_body_is_refused_before_it_is_sent(caller):
    with caller.connect() as connection:
        connection.sock.sendall(head(LARGEST + 1))
        response = http.client.HTTPResponse(connection.sock)
        response.begin()
        assert response.status == 413 and str(LARGEST).encode() in response.read()


def test_the_limit_holds_to_the_byte_for_a_body_of_unknown_length(caller):
    body = review(caller.pod).ljust(LARGEST)
    caller.assert_sizes(caller.response_to(iter([body])))
    assert caller.post(iter([body, b" "]))[0] == 413


def test_a_client_that_leaves_in_the_middle_does_no_harm(caller):
    with caller.connect() as connection:
        connection.sock.sendall(head(1000) + b'{"request": ')
    caller.assert_sizes()


def test_200_reviews_at_once_each_get_their_own_answer(caller):
    everyone = threading.Barrier(200)

    def ask(uid):
        with caller.connect() as connection:
            # A connection that has never asked is dropped after a few seconds, and the others may take
            # longer.
            connection.request("POST", "/", review(caller.pod), JSON)
            connection.getresponse().read()
            everyone.wait(60)
            connection.request("POST", "/", review(caller.pod, uid), JSON)
            caller.assert_sizes(json.load(connection.getresponse())["response"], uid)

    with ThreadPoolExecutor(200) as pool:
        list(pool.map(ask, map(str, range(200))))


def test_large_pods_leave_nothing_behind(caller):
    def large(number):
        text = f"{number:03}" * (MI // 3)
        metadata = {"labels": {"a": text}, "annotations": {"scoped-vpa.io/original-resources": text}}
        spec = {"tolerations": [{"key": text}]}
        return review({"metadata": caller.pod["metadata"] | metadata, "spec": caller.pod["spec"] | spec})

    def send(numbers):
        with ThreadPoolExecutor(4) as pool:
            assert all(pool.map(lambda number: caller.response_to(large(number))["allowed"], numbers))

    send(range(8))
    before = caller.memory()
    send(range(8, 68))
    # Keeping even one of the three parts of each would be 60 MiB.
    assert caller.memory() - before < 40 * MI


def test_slow_clients_are_told_so_and_dropped(slow_clients):
    for each in slow_clients:
        with each.makefile("rb") as answer:
            assert answer.read().startswith(b"HTTP/1.1 408 ")
