"""The lab: a real control plane with played kubelets and a played metrics API."""

import subprocess
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Self

import yaml

from vpa_lab import objects
from vpa_lab.background import Background
from vpa_lab.client import Object
from vpa_lab.control_plane import ControlPlane
from vpa_lab.errors import ApiError, LabError
from vpa_lab.kubelets import Kubelets
from vpa_lab.metrics import SERVICE_HOST, Metrics
from vpa_lab.mirror import Mirror
from vpa_lab.processes import ProcessGroup, isolated_environment
from vpa_lab.programs import DEFAULT_VERSION, Progress, find_program
from vpa_lab.proxy import Proxy
from vpa_lab.services import NAMESPACE, Service
from vpa_lab.waiting import wait_for

CRD_FOLDER = Path(__file__).with_name("crds")
# Owners come before what they would make again.
_KINDS_THAT_SERVICES_READ = (
    "VerticalPodAutoscaler",
    "HorizontalPodAutoscaler",
    "PodDisruptionBudget",
    *objects.WORKLOAD_API_VERSIONS,
    "Pod",
    "VerticalPodAutoscalerCheckpoint",
    "GroupCheckpoint",
    "SizingRecord",
)


class Lab:
    """Starts on entering a `with` block. `controllers` covers the controller manager and the scheduler.

    With `fork_services`, services start faster but share memory, so their size and start-up time mislead.
    """

    def __init__(
        self,
        controllers: bool = True,
        kubelets: bool = True,
        progress: Progress | None = None,
        *,
        version: str = DEFAULT_VERSION,
        fork_services: bool = False,
    ) -> None:
        self.version = version
        self._fork_services = fork_services
        self._with_controllers = controllers
        self._with_kubelets = kubelets
        self._progress = progress
        self._kubelets: Kubelets | None = None
        self._parts = ExitStack()
        # Takes a way to undo each thing that is made. It is run only inside `sandbox`.
        self._undo = ExitStack()
        # Nodes go last, or the controllers would first make all their pods again.
        self._undo_nodes = ExitStack()
        self.services: list[Service] = []

    def __enter__(self) -> Self:
        find_program("etcd", self._progress, self.version)
        with ExitStack() as parts:
            self._start(parts)
            self._parts = parts.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._parts.close()

    def _start(self, parts: ExitStack) -> None:
        self._group = ProcessGroup(fork_python=self._fork_services)
        parts.callback(self._group.close)
        self._plane = plane = ControlPlane(self._group, self._progress, SERVICE_HOST, version=self.version)
        self.directory, self.kubeconfig, self.api = self._group.directory, plane.kubeconfig, plane.api
        parts.callback(self.api.close)
        plane.start_etcd()
        plane.start_api_server()
        self._background = Background(plane.url, plane.token, plane.certificates.client_context())
        parts.callback(self._background.close)
        pods = Mirror(self._background, "/api/v1/pods")
        self.metrics = Metrics(self._background, pods)
        parts.callback(self.metrics.close)
        self.metrics.start(self.api, plane.certificates)
        if self._with_controllers:
            plane.start_controllers()
            plane.wait_for_controllers()
        else:
            self._ensure_service_account("default", "default")
        if self._with_kubelets:
            self._kubelets = Kubelets(self._background, pods)
        self.metrics.wait_until_served(self.api)

    @property
    def kubelets(self) -> Kubelets:
        if self._kubelets is None:
            raise LabError("This lab plays no kubelets.")
        return self._kubelets

    @property
    def pids(self) -> dict[str, int]:
        """The process of each control plane program, by its name."""
        return {name: process.pid for name, process in self._plane.processes.items()}

    @contextmanager
    def sandbox(self) -> Iterator[None]:
        """Afterwards, removes the services, proxies, nodes and namespaces that this lab's methods made."""
        outer = self._undo, self._undo_nodes
        try:
            with ExitStack() as self._undo_nodes, ExitStack() as self._undo:
                try:
                    yield
                finally:
                    self.metrics.set_failing(False)
                    self.metrics.set_extra_rows([])
                    self.start_api_server()
        finally:
            self._undo, self._undo_nodes = outer

    def kubeconfig_for(self, namespace: str, service_account: str) -> Path:
        """A kubeconfig with only that service account's rights. The account is made if it is missing."""
        return self._plane.write_kubeconfig(self._plane.url, self._token_for(namespace, service_account))

    def kubectl(self, *args: str | Path, stdin: str | None = None) -> str:
        """Runs kubectl as the administrator and returns its output. Raises LabError if it fails."""
        program = find_program("kubectl", self._progress, self.version)
        command = [program, f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.directory / 'kubectl'}"]
        done = subprocess.run(
            [*map(str, command), *args],
            input=stdin or "",
            capture_output=True,
            text=True,
            env=isolated_environment(),
        )
        if done.returncode:
            raise LabError(f"kubectl {' '.join(map(str, args))} failed: {done.stderr.strip()}")
        return done.stdout

    def install_crds(self, folder: Path = CRD_FOLDER) -> None:
        files = (path.read_bytes() for path in sorted(folder.glob("*.yaml")))
        documents = (each for file in files for each in yaml.load_all(file, yaml.CSafeLoader))
        crds = [self.api.apply(each) for each in documents if each]
        if not crds:
            raise LabError(f"There are no CRDs in {folder}.")
        for crd in crds:
            wait_for(partial(self._is_served, crd), f"{crd['metadata']['name']} to be established")

    def create_namespace(
        self, name: str, labels: Mapping[str, str] | None = None, *, used_once: bool = False
    ) -> None:
        """Returns once pods can be made in it.

        If the name is `used_once`, a sandbox only empties it: deleting a namespace takes a hundred requests.
        """
        self.api.create({"kind": "Namespace", "metadata": {"name": name, "labels": dict(labels or {})}})
        self._undo.callback(self._empty_namespace if used_once else self.delete_namespace, name)
        self._ensure_service_account(name, "default")

    def delete_namespace(self, name: str) -> None:
        """What the services read goes at once; the namespace controller would wait five seconds."""
        with suppress(ApiError):  # It may be gone, or going, already.
            self.api.delete("Namespace", name)
        self._empty_namespace(name)

    def _empty_namespace(self, name: str) -> None:
        self.metrics.forget(name)
        if self._kubelets:
            self._kubelets.forget(name)
        for kind in _KINDS_THAT_SERVICES_READ:
            with suppress(ApiError):  # The CRDs may not be installed.
                self.api.delete_all(kind, name)

    def add_node(
        self,
        name: str,
        cpu: str = "8",
        memory: str = "32Gi",
        labels: Mapping[str, str] | None = None,
        hostname: str | None = None,
    ) -> Object:
        node = self.api.create(objects.node(name, cpu, memory, labels, hostname))
        self._undo_nodes.callback(self.remove_node, name)
        return node

    def remove_node(self, name: str) -> None:
        """Deletes the node, if it is there, and its pods."""
        self.api.delete("Node", name, missing_ok=True)
        for pod in self.api.list("Pod", fields={"spec.nodeName": name}):
            metadata = pod["metadata"]
            # By UID, since a StatefulSet's replacement on another node has the same name.
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
            path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
            with _tolerating(404, 409):
                self.api.request("DELETE", path, options)

    def stop_api_server(self) -> None:
        self._plane.stop_api_server()

    def start_api_server(self) -> None:
        """Starts it again at the same address, if it is stopped."""
        self._plane.start_api_server()
        self.metrics.wait_until_served(self.api)

    def start_service(
        self,
        name: str,
        *flags: str,
        kubeconfig: Path | None = None,
        env: Mapping[str, str] | None = None,
        wait: bool = True,
    ) -> Service:
        """Starts "recommender", "updater" or "admission". `flags` come last, so they win."""
        service = Service(self._group, name, flags, kubeconfig or self.kubeconfig, env or {})
        self.services.append(service)
        self._undo.callback(self._retire, service)
        if wait:
            try:
                service.wait_ready()
            except BaseException:
                service.kill()
                raise
        return service

    def proxy(self) -> Proxy:
        """A new way to the API server, which can be made to fail. Give its kubeconfig to a service."""
        proxy = Proxy(self._background, self._plane, self._token_for)
        self._undo.callback(proxy.close)
        self._parts.callback(proxy.close)
        return proxy

    def _retire(self, service: Service) -> None:
        service.kill()
        self.services.remove(service)
        if service.name == "admission" and all(each.name != "admission" for each in self.services):
            # Left in place, these would tell the API server and a later updater that a webhook is there.
            self.api.delete("MutatingWebhookConfiguration", "vpa-webhook-config", missing_ok=True)
            self.api.delete("Lease", "vpa-admission-controller", NAMESPACE, missing_ok=True)

    def _is_served(self, crd: Object) -> bool:
        conditions = self.api.get("CustomResourceDefinition", crd["metadata"]["name"])["status"]["conditions"]
        if not any(each["type"] == "Established" and each["status"] == "True" for each in conditions or ()):
            return False
        # Discovery follows a moment later, and answers 404 until then.
        self.api.list(crd["spec"]["names"]["kind"])
        return True

    def _ensure_service_account(self, namespace: str, name: str) -> None:
        with _tolerating(409):
            self.api.create({"kind": "ServiceAccount", "metadata": {"name": name, "namespace": namespace}})

    def _token_for(self, namespace: str, service_account: str) -> str:
        self._ensure_service_account(namespace, service_account)
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{service_account}/token"
        return str(self.api.request("POST", path, {"spec": {"expirationSeconds": 86400}})["status"]["token"])


@contextmanager
def _tolerating(*statuses: int) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status not in statuses:
            raise
