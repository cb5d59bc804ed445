"""A blocking, thread-safe Kubernetes client that speaks in plain dicts.

It shares no code with the services' client, so a test never checks that client against itself.
"""

import json
import ssl
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

import urllib3

from vpa_lab.errors import ApiError, LabError

Object = dict[str, Any]
Objects = list[Object]
Labels = Mapping[str, str] | str
Patch = Object | Objects

MERGE_PATCH = "application/merge-patch+json"
_CONCURRENCY = 16
_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


@dataclass(frozen=True)
class _Resource:
    api_version: str
    plural: str
    namespaced: bool

    def path(self, namespace: str | None, name: str | None = None, subresource: str | None = None) -> str:
        parts = ["/apis" if "/" in self.api_version else "/api", self.api_version]
        if self.namespaced and (namespace or name):
            parts += ["namespaces", namespace or "default"]
        return "/".join(filter(None, [*parts, self.plural, name and quote(name, safe=""), subresource]))


def api_error(status: int, body: bytes, request: str) -> ApiError:
    message = body.decode(errors="replace")
    with suppress(ValueError, LookupError, TypeError):
        message = json.loads(body)["message"]
    return ApiError(status, message, request)


class Api:
    def __init__(self, url: str, token: str, tls: ssl.SSLContext) -> None:
        self.url = url
        self._token = token
        self._pool = urllib3.PoolManager(maxsize=2 * _CONCURRENCY, ssl_context=tls, retries=False, timeout=70)
        self._resources: dict[tuple[str, str | None], _Resource] = {}

    def close(self) -> None:
        self._pool.clear()

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        content_type: str | None = None,
        accept: str = "application/json, */*",
    ) -> Any:
        """The decoded answer, or its text if it is not JSON. Raises ApiError if the server refuses."""
        if content_type is None and method == "PATCH":
            content_type = "application/json-patch+json" if isinstance(body, list) else MERGE_PATCH
        headers = {
            "Authorization": f"Bearer {self._token}",
            "Accept": accept,
            "Content-Type": content_type or "application/json",
            "User-Agent": "vpa-lab",
        }
        data = None if body is None else json.dumps(body).encode()
        try:
            response = self._pool.request(method, self.url + path, body=data, headers=headers)
        except urllib3.exceptions.HTTPError as error:
            raise LabError(f"{method} {path}: cannot reach the API server: {error}") from error
        if response.status >= 400:
            raise api_error(response.status, response.data, f"{method} {path}")
        if "json" in response.headers.get("Content-Type", ""):
            return json.loads(response.data)
        return response.data.decode()

    def create(self, obj: Object) -> Object:
        resource = self._resource(obj["kind"], obj.get("apiVersion"))
        path = resource.path(obj["metadata"].get("namespace", "default"))
        return dict(self.request("POST", path, {"apiVersion": resource.api_version, **obj}))

    def create_many(self, objs: Iterable[Object]) -> Objects:
        with ThreadPoolExecutor(_CONCURRENCY) as pool:
            return [*pool.map(self.create, objs)]

    def apply(self, obj: Object) -> Object:
        """Server-side apply, taking over any field that another manager holds."""
        resource = self._resource(obj["kind"], obj.get("apiVersion"))
        path = resource.path(obj["metadata"].get("namespace"), obj["metadata"]["name"])
        body = {"apiVersion": resource.api_version, **obj}
        query = "?fieldManager=vpa-lab&force=true"
        return dict(self.request("PATCH", path + query, body, "application/apply-patch+yaml"))

    def get(
        self, kind: str, name: str, namespace: str | None = None, *, api_version: str | None = None
    ) -> Object:
        return dict(self.request("GET", self._resource(kind, api_version).path(namespace, name)))

    def list(
        self,
        kind: str,
        namespace: str | None = None,
        labels: Labels | None = None,
        *,
        fields: Labels | None = None,
        api_version: str | None = None,
    ) -> Objects:
        resource = self._resource(kind, api_version)
        items = self.request("GET", resource.path(namespace) + _query(labels, fields))["items"] or []
        return [{"apiVersion": resource.api_version, "kind": kind, **item} for item in items]

    def patch(
        self,
        kind: str,
        name: str,
        body: Patch,
        namespace: str | None = None,
        subresource: str | None = None,
        *,
        strategic: bool = False,
        api_version: str | None = None,
    ) -> Object:
        """A JSON patch for a list, a merge patch for a dict. `strategic` merges containers by name."""
        path = self._resource(kind, api_version).path(namespace, name, subresource)
        content_type = "application/strategic-merge-patch+json" if strategic else None
        return dict(self.request("PATCH", path, body, content_type))

    def delete(
        self,
        kind: str,
        name: str,
        namespace: str | None = None,
        *,
        grace_seconds: int | None = None,
        propagation: str = "Background",
        missing_ok: bool = False,
        api_version: str | None = None,
    ) -> None:
        options = {"propagationPolicy": propagation, "gracePeriodSeconds": grace_seconds}
        try:
            self.request("DELETE", self._resource(kind, api_version).path(namespace, name), options)
        except ApiError as error:
            if not (missing_ok and error.status == 404):
                raise

    def delete_all(self, kind: str, namespace: str | None = None, labels: Labels | None = None) -> None:
        """Deletes every match in one request, with no grace period."""
        path = self._resource(kind, None).path(namespace) + _query(labels, None)
        self.request("DELETE", path, {"propagationPolicy": "Background", "gracePeriodSeconds": 0})

    def _resource(self, kind: str, api_version: str | None) -> _Resource:
        if (kind, api_version) not in self._resources:
            self._resources = self._discover()
        if resource := self._resources.get((kind, api_version)):
            return resource
        raise ApiError(404, f"the server has no kind {kind} in {api_version or 'any group'}", "discovery")

    def _discover(self) -> dict[tuple[str, str | None], _Resource]:
        found: dict[tuple[str, str | None], _Resource] = {}
        # Groups and versions come in order of preference, so the first to name a kind is its default.
        for root in ("/api", "/apis"):
            for group in self.request("GET", root, accept=_DISCOVERY)["items"]:
                for version in group["versions"]:
                    api_version = f"{group['metadata'].get('name', '')}/{version['version']}".lstrip("/")
                    for each in version.get("resources", ()):
                        kind = each.get("responseKind", {}).get("kind", "")
                        resource = _Resource(api_version, each["resource"], each["scope"] == "Namespaced")
                        found.setdefault((kind, api_version), resource)
                        found.setdefault((kind, None), resource)
        return found


def _query(labels: Labels | None, fields: Labels | None) -> str:
    selectors = {
        name: terms if isinstance(terms, str) else ",".join(f"{key}={value}" for key, value in terms.items())
        for name, terms in (("labelSelector", labels), ("fieldSelector", fields))
        if terms
    }
    return f"?{urlencode(selectors)}" if selectors else ""
