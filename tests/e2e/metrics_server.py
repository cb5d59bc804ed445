"""A thin stand-in for metrics-server: each kubelet's /metrics/resource, served as metrics.k8s.io."""

import json
import re
import threading
from collections import defaultdict
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client.parser import text_string_to_metric_families

from vpa_lab.errors import LabError

API = "metrics.k8s.io/v1beta1"
PODS_PATH = re.compile(rf"/apis/{API}(?:/namespaces/([^/]+))?/pods")
DISCOVERY = {
    "kind": "APIResourceList",
    "groupVersion": API,
    "resources": [{"name": "pods", "kind": "PodMetrics", "namespaced": True, "verbs": ["list"]}],
}


class MetricsServer:
    def __init__(self, api, nodes, address, tls):
        self._api, self._nodes = api, nodes
        self._counters = {}
        # By namespace, pod and container: the sample's end and length, its cores and its bytes.
        self.usage = {}
        self._stopped = threading.Event()
        self._server = ThreadingHTTPServer((address, 0), Handler)
        self._server.socket = tls.wrap_socket(self._server.socket, True, do_handshake_on_connect=False)
        self._server.pod_metrics = self._pod_metrics
        for work in (self._server.serve_forever, self._keep_scraping):
            threading.Thread(target=work, daemon=True).start()
        self._register(address, self._server.server_port)

    def close(self):
        self._stopped.set()
        self._server.shutdown()
        self._server.server_close()

    def _register(self, address, port):
        name = {"name": "metrics-server", "namespace": "kube-system"}
        self._api.create({"kind": "Service", "metadata": name, "spec": {"ports": [{"port": 443}]}})
        subset = {"addresses": [{"ip": address}], "ports": [{"port": port}]}
        self._api.create({"kind": "Endpoints", "metadata": name, "subsets": [subset]})
        spec = {
            "group": "metrics.k8s.io",
            "version": "v1beta1",
            "service": name,
            "insecureSkipTLSVerify": True,
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
        }
        self._api.create({"kind": "APIService", "metadata": {"name": "v1beta1.metrics.k8s.io"}, "spec": spec})

    def _keep_scraping(self):
        while not self._stopped.wait(2):
            try:
                pages = [
                    self._api.request("GET", f"/api/v1/nodes/{node}/proxy/metrics/resource")
                    for node in self._nodes
                ]
            except LabError as error:
                print(f"Cannot scrape a kubelet: {error}")
            else:
                self._record(pages)

    def _record(self, pages):
        containers = defaultdict(dict)
        for family in (family for page in pages for family in text_string_to_metric_families(page)):
            for sample in family.samples:
                if "container" in sample.labels:
                    key = tuple(sample.labels[label] for label in ("namespace", "pod", "container"))
                    containers[key][sample.name] = sample
        usage = {key: value for key, value in self.usage.items() if key in containers}
        for key, samples in containers.items():
            cpu = samples.get("container_cpu_usage_seconds_total")
            memory = samples.get("container_memory_working_set_bytes")
            if cpu and memory:
                earlier, self._counters[key] = self._counters.get(key, cpu), cpu
                window = cpu.timestamp - earlier.timestamp
                # A restart resets the counter.
                if window > 0 and cpu.value >= earlier.value:
                    usage[key] = (cpu.timestamp, window, (cpu.value - earlier.value) / window, memory.value)
        self.usage = usage

    def _pod_metrics(self, only_namespace):
        pods = {}
        for (namespace, pod, container), (end, window, cores, memory) in self.usage.items():
            if only_namespace in (None, namespace):
                row = {
                    "metadata": {"name": pod, "namespace": namespace},
                    "timestamp": f"{datetime.fromtimestamp(end, UTC):%Y-%m-%dT%H:%M:%SZ}",
                    "window": f"{window:.3f}s",
                    "containers": [],
                }
                used = {"cpu": f"{cores * 1e9:.0f}n", "memory": f"{memory // 1024:.0f}Ki"}
                pods.setdefault((namespace, pod), row)["containers"].append(
                    {"name": container, "usage": used}
                )
        return {"apiVersion": API, "kind": "PodMetricsList", "metadata": {}, "items": list(pods.values())}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        if match := PODS_PATH.fullmatch(path):
            answer = self.server.pod_metrics(match[1])
        elif path == f"/apis/{API}":
            answer = DISCOVERY
        else:
            self.send_error(404)
            return
        body = json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
