"""Runs every check. One that can't be made does not stop the others."""

import asyncio
from collections.abc import AsyncIterator, Callable

from vpa_cli.doctor import apis, objects, permissions, services, webhook
from vpa_cli.doctor.findings import Finding, failure, skipped
from vpa_cli.doctor.patient import Patient
from vpa_cli.errors import CliError
from vpa_cli.installed import Installation
from vpa_cli.options import Where
from vpa_cli.output import progress
from vpa_cli.snapshot import connect
from vpa_common.kube.client import ApiError

Check = Callable[[Patient], AsyncIterator[Finding]]

_CHECKS: dict[str, Check] = {
    "crds": apis.check_crds,
    "metrics": apis.check_metrics,
    "services": services.check_deployments,
    "permissions": permissions.check_permissions,
    "leaders": services.check_leaders,
    "registration": webhook.check_registration,
    "certificate": webhook.check_certificate,
    "webhook": webhook.check_answers,
    "lease": webhook.check_lease,
    "vpas": objects.check_vpas,
}


async def check_up(where: Where) -> list[Finding]:
    async with connect(where) as (client, namespace):
        with progress("Checking"):
            patient = Patient(client, namespace, await Installation.read(client))
            results = await asyncio.gather(*(_run(name, check, patient) for name, check in _CHECKS.items()))
    return [finding for findings in results for finding in findings]


async def _run(name: str, check: Check, patient: Patient) -> list[Finding]:
    findings = []
    try:
        async for finding in check(patient):
            findings.append(finding)
    except (ApiError, CliError) as error:
        if isinstance(error, ApiError) and error.status == 403:
            findings.append(skipped(f"You may not check this: {error.message}"))
        else:
            findings.append(
                failure(f"The check failed: {error}", "Check the API server, and run this again.")
            )
    for finding in findings:
        finding.check = name
    return findings
