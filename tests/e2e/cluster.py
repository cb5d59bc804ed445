"""The lab's control plane, made reachable from pods, with two real nodes. It runs only in sandbox.sh."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from tests.e2e.metrics_server import API, MetricsServer
from tests.e2e.nodes import Node
from vpa_admission.tls.pem import issue, write_certificates
from vpa_lab.client import Api
from vpa_lab.control_plane import ControlPlane
from vpa_lab.errors import ApiError
from vpa_lab.programs import find_program
from vpa_lab.waiting import wait_for

KUBERNETES_SERVICE, CONTROL_PLANE = "10.96.0.1", "10.200.0.1"
NODES = ("busy", "quiet")


class InClusterControlPlane(ControlPlane):
    """There is no kube-proxy, so the API server itself listens at the kubernetes Service's address."""

    def __init__(self, group):
        super().__init__(group, None)
        self.url = "https://127.0.0.1:443"
        self.kubeconfig = self.write_kubeconfig(self.url, self.token)
        self.api = Api(self.url, self.token, self.certificates.client_context())
        authority, pair = issue([KUBERNETES_SERVICE], datetime.now(UTC), timedelta(days=1))
        ca, chain, key = (group.directory / f"in-cluster.{part}" for part in ("ca", "crt", "key"))
        ca.write_bytes(write_certificates([authority]))
        chain.write_bytes(pair.chain)
        key.write_bytes(pair.key)
        self._changed_flags = {
            "kube-apiserver": {
                "--bind-address": "0.0.0.0",
                "--secure-port": "443",
                "--advertise-address": CONTROL_PLANE,
                "--tls-sni-cert-key": f"{chain},{key}:{KUBERNETES_SERVICE}",
                "--enable-aggregator-routing": "true",
                "--kubelet-preferred-address-types": "InternalIP",
                "--disable-admission-plugins": "",
            },
            "kube-controller-manager": {"--controllers": "*", "--root-ca-file": ca},
        }

    def _spawn(self, name, flags, env=None):
        changed = self._changed_flags.get(name, {})
        kept = [flag for flag in flags if flag.partition("=")[0] not in changed]
        return super()._spawn(name, kept + [f"{flag}={value}" for flag, value in changed.items()], env)


class Cluster:
    def __init__(self, group):
        self._group = group  # If it were garbage-collected, its guardian would end the cluster.
        self.directory = group.directory
        plane = InClusterControlPlane(group)
        self.api, self.kubeconfig = plane.api, plane.kubeconfig
        self.nodes = [Node(group, self.kubeconfig, name, number) for number, name in enumerate(NODES, 2)]
        with ThreadPoolExecutor() as pool:
            loading = pool.map(Node.load_images, self.nodes)
            plane.start_etcd()
            plane.start_api_server()
            plane.start_controllers()
            plane.wait_for_controllers()
            list(loading)
        for node in self.nodes:
            node.process.wait_until(lambda name=node.name: self._takes_pods(name), "a ready node", 120)
        self.metrics = MetricsServer(self.api, NODES, CONTROL_PLANE, plane.certificates.server_context())
        wait_for(self._serves_metrics, "the metrics API")

    def run(self, program, *arguments):
        command = [find_program(program), f"--kubeconfig={self.kubeconfig}", *arguments]
        env = {"HOME": str(self.directory), "PATH": os.defpath}
        done = subprocess.run(command, capture_output=True, text=True, env=env, stdin=subprocess.DEVNULL)
        assert done.returncode == 0, f"{program} {arguments}: {done.stdout}{done.stderr}"
        return done.stdout

    def kubectl(self, *arguments):
        return self.run("kubectl", *arguments)

    def log(self, pod):
        path = "/api/v1/namespaces/{namespace}/pods/{name}/log".format(**pod["metadata"])
        return self.api.request("GET", path)

    def describe(self):
        """What to read first when a test fails."""
        parts = [self.kubectl("get", "pods", "--all-namespaces", "--output=wide")]
        parts.append(self.kubectl("events", "--all-namespaces", "--types=Warning"))
        for pod in self.api.list("Pod", labels={"app.kubernetes.io/part-of": "scoped-vpa"}):
            try:
                log = "\n".join(self.log(pod).splitlines()[-30:])
            except ApiError as error:
                log = str(error)
            parts.append(f"The end of {pod['metadata']['name']}'s log:\n{log}")
        return "\n\n".join(parts + [node.process.log_tail(8) for node in self.nodes])

    def _takes_pods(self, name):
        node = self.api.get("Node", name)
        conditions = {each["type"]: each["status"] for each in node["status"]["conditions"]}
        return conditions["Ready"] == "True" and not node["spec"].get("taints")

    def _serves_metrics(self):
        try:
            return self.api.request("GET", f"/apis/{API}/pods")
        except ApiError:
            return None
