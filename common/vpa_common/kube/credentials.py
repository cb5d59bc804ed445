"""Where the API server is and how to sign in: from the pod's service account, or from a kubeconfig."""

import os
import ssl
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_TOKEN_REREAD_SECONDS = 60


class ConfigurationError(Exception):
    """The program can't work as it is set up. The message is one line and says what to change."""


@dataclass
class Credentials:
    server: str
    tls: ssl.SSLContext = field(repr=False)
    read_authorization: Callable[[], Awaitable[str | None]] = field(repr=False)
    namespace: str = "default"
    server_name: str | None = None
    proxy: str | None = field(default=None, repr=False)
    _authorization: str | None = field(default=None, repr=False)
    _read_at: float = float("-inf")

    async def authorization(self) -> str | None:
        if time.monotonic() - self._read_at > _TOKEN_REREAD_SECONDS:
            self._authorization = await self.read_authorization()
            self._read_at = time.monotonic()
        return self._authorization

    def expire(self) -> None:
        self._read_at = float("-inf")


def in_cluster() -> Credentials:
    """Written without the `kubernetes` library, whose import would add 11 MiB to every service."""
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    token = _SERVICE_ACCOUNT / "token"
    if not host or not token.is_file():
        raise ConfigurationError("not in a pod with a service account token: pass --kubeconfig")

    async def read_token() -> str:
        return f"Bearer {token.read_text().strip()}"

    tls = ssl.create_default_context(cafile=_SERVICE_ACCOUNT / "ca.crt")
    return Credentials(
        f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}", _lenient(tls), read_token
    )


async def from_kubeconfig(path: str | None, context: str | None = None) -> Credentials:
    """With no path, follows $KUBECONFIG and then ~/.kube/config."""
    from kubernetes.aio import client, config

    found = client.Configuration()
    try:
        loader = await config.load_kube_config(path, context, found, persist_config=False)
        tls = ssl.create_default_context(cafile=found.ssl_ca_cert)
        if found.cert_file:
            tls.load_cert_chain(found.cert_file, found.key_file)
    except Exception as error:
        # A YAML error quotes the file, which holds secrets.
        is_safe = isinstance(error, config.ConfigException | OSError)
        cause = str(error).partition("\n")[0] if is_safe else "it is not a well-formed kubeconfig"
        raise ConfigurationError(f"cannot use the kubeconfig {path or 'of this user'}: {cause}") from None
    if not found.verify_ssl:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    is_first_read = True

    async def read_token() -> str | None:
        nonlocal is_first_read
        if not is_first_read:
            await loader.load_and_set(found)  # Runs an exec plugin whose token has expired.
        is_first_read = False
        token: str | None = found.api_key.get("BearerToken")
        return token.strip() if token else None

    namespace = loader.current_context["context"].get("namespace") or "default"
    return Credentials(found.host, _lenient(tls), read_token, namespace, found.tls_server_name, found.proxy)


def _lenient(tls: ssl.SSLContext) -> ssl.SSLContext:
    # Python 3.13 refuses CAs without key identifiers, which older clusters have and Go accepts.
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return tls
