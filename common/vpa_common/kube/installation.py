"""Checks that the installed CRD is ours."""

from vpa_common.kube.client import ApiError, Client
from vpa_common.kube.resources import VPAS


async def scope_would_be_pruned(client: Client) -> bool:
    """Read from the OpenAPI document, which needs no permission. False when that can't be told."""
    try:
        document = await client.get(f"/openapi/v3/apis/{VPAS.api_version}", timeout=10)
    except ApiError:
        return False
    return b'"targetRef"' in document and b'"scopeFallbacks"' not in document
