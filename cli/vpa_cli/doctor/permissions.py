"""Asks the API server whether each service's account may do its job."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import NamedTuple

import msgspec

from vpa_admission.main import COMMAND_LINE as ADMISSION
from vpa_admission.registration import CONFIGURATION, RegistrationSettings
from vpa_admission.settings import AdmissionSettings
from vpa_admission.tls.settings import TlsSettings
from vpa_cli.doctor.context import CheckContext
from vpa_cli.doctor.findings import Finding, failure, ok, skipped, warning
from vpa_cli.installed import Deployed, Service, webhook_lease_of
from vpa_common.api.pause import CLUSTER_PAUSE_NAMESPACE
from vpa_common.kube import resources as api
from vpa_common.kube.client import Client
from vpa_common.kube.election import ElectionSettings
from vpa_common.runtime.settings import CommonSettings
from vpa_recommender.ledger.settings import LedgerSettings
from vpa_recommender.main import COMMAND_LINE as RECOMMENDER
from vpa_recommender.settings import RecommenderSettings
from vpa_updater.main import COMMAND_LINE as UPDATER
from vpa_updater.settings import UpdaterSettings

_REVIEWS = api.Resource("authorization.k8s.io/v1", "subjectaccessreviews", "SubjectAccessReview")
_READ = "list watch"
_WRITE = "list watch create patch delete"
_CURE = "Apply this project's roles: they are in the chart, and in manifests/base."


class Need(NamedTuple):
    """A permission that a service needs."""

    verbs: str
    resource: api.Resource
    subresource: str = ""
    is_vital: bool = True  # Without the others, only a feature is lost.
    namespace: str | None = None  # None is wherever the service works.
    name: str = ""


READ_CLUSTER_PAUSE = Need(_READ, api.NAMESPACES, is_vital=False, namespace="", name=CLUSTER_PAUSE_NAMESPACE)


def _shared_needs() -> Iterator[Need]:
    yield from (Need(_READ, api.VPAS), Need(_READ, api.LIMIT_RANGES), READ_CLUSTER_PAUSE)
    yield Need(_READ, api.NODES, namespace="", is_vital=False)
    optional = api.SLICES, api.RECORDS, api.QUOTAS, *api.WORKLOADS.values()
    yield from (Need(_READ, each, is_vital=False) for each in optional)


def _lease_needs(namespace: str, name: str) -> Iterator[Need]:
    yield Need("create", api.LEASES, namespace=namespace)
    yield Need("get update", api.LEASES, namespace=namespace, name=name)


def _election_needs(service: Service) -> Iterator[Need]:
    if (given := service.settings[ElectionSettings]).leader_elect:
        yield from _lease_needs(given.leader_elect_resource_namespace, given.leader_elect_resource_name)


def _recommender_needs(service: Service) -> Iterator[Need]:
    yield from (Need(_READ, api.PODS), Need("patch", api.VPAS, "status"), *_election_needs(service))
    if not service.settings[RecommenderSettings].use_external_metrics:
        yield Need("list", api.POD_METRICS)
    yield from (
        Need(_WRITE, each, is_vital=False) for each in (api.CHECKPOINTS, api.GROUP_CHECKPOINTS, api.SLICES)
    )
    yield from (Need(_READ, each, is_vital=False) for each in (api.HPAS, api.EVENTS))
    yield from (Need(_READ, each, namespace="", is_vital=False) for each in (api.POLICIES, api.NAMESPACES))
    yield Need("patch", api.POLICIES, "status", namespace="", is_vital=False)
    yield Need("create patch delete", api.VPAS, is_vital=False)
    if service.settings[LedgerSettings].ledger_interval:
        yield Need("get list create patch delete", api.LEDGER_DAYS, namespace="", is_vital=False)
        yield Need("list watch create patch", api.ORIGINAL_SIZES, is_vital=False)


def _updater_needs(service: Service) -> Iterator[Need]:
    yield from (Need(_READ, api.PODS), Need("get", api.VPAS))
    yield from (Need("create", api.PODS, "eviction"), *_election_needs(service))
    yield Need("patch", api.PODS, "resize", is_vital=False)
    yield Need("patch", api.PODS, is_vital=False)
    yield Need("list watch create patch", api.EVENTS, is_vital=False)
    yield Need("patch", api.VPAS, "status", is_vital=False)
    yield Need("create patch delete", api.RECORDS, is_vital=False)
    yield Need(_READ, api.PDBS, is_vital=False)
    yield Need(_READ, api.WEBHOOK_CONFIGURATIONS, namespace="", name=CONFIGURATION, is_vital=False)
    if service.settings[UpdaterSettings].use_admission_controller_status:
        namespace, name = webhook_lease_of(service)
        yield Need("get", api.LEASES, namespace=namespace, name=name)


def _webhook_needs(service: Service) -> Iterator[Need]:
    own = service.settings[AdmissionSettings]
    yield Need("list", api.PODS, is_vital=False)
    yield from _lease_needs(own.status_lease_namespace or service.home, own.status_lease_name)
    if service.settings[RegistrationSettings].register_webhook:
        yield Need("get patch", api.WEBHOOK_CONFIGURATIONS, namespace="", name=CONFIGURATION)
    # Without the flag it may have files at the default paths, which can't be seen from here.
    arguments = service.deployed.arguments if service.deployed else ()
    if any(word.partition("=")[0] == "--tls-secret" for word in arguments):
        secret = service.settings[TlsSettings].tls_secret
        yield Need("get patch", api.SECRETS, namespace=service.home, name=secret)


async def check_permissions(context: CheckContext) -> AsyncIterator[Finding]:
    if not context.installation.deployments:
        yield skipped("No Deployment was found, so there is no service account to ask about.")
    for command_line, own_needs in (
        (RECOMMENDER, _recommender_needs),
        (UPDATER, _updater_needs),
        (ADMISSION, _webhook_needs),
    ):
        for service in context.installation.services(command_line):
            assert service.deployed
            served = service.settings[CommonSettings].vpa_object_namespace
            needs = (
                need._replace(namespace=served) if need.namespace is None else need
                for need in (*_shared_needs(), *own_needs(service))
            )
            yield _verdict(service.deployed, await denied_to(context.client, service.deployed, needs))


async def denied_to(client: Client, deployed: Deployed, needs: Iterable[Need]) -> list[Need]:
    """One for each verb that the Deployment's account lacks."""
    asked = [need._replace(verbs=verb) for need in needs for verb in need.verbs.split()]
    answers = await asyncio.gather(*(_is_allowed(client, deployed, need) for need in asked))
    return [need for need, may in zip(asked, answers, strict=True) if not may]


async def _is_allowed(client: Client, deployed: Deployed, need: Need) -> bool:
    namespace = deployed.key[0]
    spec = {
        "user": f"system:serviceaccount:{namespace}:{deployed.account}",
        "groups": ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{namespace}"],
        "resourceAttributes": {
            "verb": need.verbs,
            "group": need.resource.api_version.rpartition("/")[0],
            "resource": need.resource.plural,
            "subresource": need.subresource,
            "namespace": need.namespace,
            "name": need.name,
        },
    }
    answer = await client.create(_REVIEWS.path(), _REVIEWS.new({}, spec=spec))
    return bool(msgspec.json.decode(answer)["status"]["allowed"])


def _verdict(deployed: Deployed, denied: list[Need]) -> Finding:
    account = f"{deployed.key[0]}/{deployed.account}"
    if not denied:
        return ok(f"{account} may do all that {deployed.program} needs.")
    verbs: dict[str, dict[str, None]] = {}
    for need in denied:
        name = "pod metrics" if need.resource is api.POD_METRICS else need.resource.plural
        verbs.setdefault(f"{name}/{need.subresource}".rstrip("/"), {})[need.verbs] = None
    alike: dict[str, list[str]] = {}
    for name, listed in verbs.items():
        alike.setdefault("/".join(listed), []).append(name)
    lacks = "; ".join(f"{listed} {', '.join(names)}" for listed, names in alike.items())
    if any(need.is_vital for need in denied):
        return failure(f"{account} may not: {lacks}.", _CURE)
    return warning(f"Some features are off, since {account} may not: {lacks}.", _CURE)
