"""A certificate that the replicas make, share and renew in a Secret."""

import logging
from datetime import UTC, datetime, timedelta

from vpa_admission.tls.pem import CertificateError, KeyPair
from vpa_admission.tls.renewal import Keyring, renewed
from vpa_admission.tls.settings import TlsSettings
from vpa_common.api.codec import Wire, decoder
from vpa_common.kube.client import ApiError, Client
from vpa_common.kube.resources import SECRETS

log = logging.getLogger(__name__)


class _Metadata(Wire):
    resource_version: str


class _Secret(Wire):
    metadata: _Metadata
    data: dict[str, bytes] | None = None


_decode_secret = decoder(_Secret)


class SharedSecret:
    def __init__(self, settings: TlsSettings, hosts: set[str], client: Client, namespace: str) -> None:
        self.name = f"Secret {namespace}/{settings.tls_secret}"
        self.poll_seconds: float | None = min(10, settings.tls_secret_lifetime / 30)
        self._client, self._hosts = client, hosts
        self._namespace, self._secret_name = namespace, settings.tls_secret
        self._path = SECRETS.path(namespace, settings.tls_secret)
        self._lifetime = timedelta(seconds=settings.tls_secret_lifetime)

    async def read(self) -> tuple[KeyPair, bytes]:
        """Renews what is due. Raises a transient ApiError if another replica did so first."""
        try:
            secret = await self._get()
            stored = _keyring((secret and secret.data) or {})
            keyring = renewed(stored, self._hosts, datetime.now(UTC), self._lifetime)
            if keyring != stored:
                await self._store(keyring, secret)
                log.info("Renewed the contents of %s", self.name)
        except ApiError as error:
            if error.is_transient:
                raise
            raise CertificateError(
                f"{error}. Apply the manifests, which hold this Secret and the right to fill it, "
                "or mount a certificate at --tls-cert-file and --tls-private-key"
            ) from None
        return keyring.serving, keyring.ca_bundle

    async def _get(self) -> _Secret | None:
        try:
            return _decode_secret(await self._client.get(self._path, timeout=10))
        except ApiError as error:
            if error.status == 404:
                return None
            raise
        except ValueError:
            raise ApiError(0, "the API server's answer is not a Secret") from None

    async def _store(self, keyring: Keyring, existing: _Secret | None) -> None:
        # Either way only one replica can win, and none serves a certificate that was not stored.
        data = _data(keyring)
        if existing:
            await self._client.patch(self._path, {"metadata": existing.metadata, "data": data})
        else:
            present = {key: value for key, value in data.items() if value}
            secret = SECRETS.new({"name": self._secret_name}, data=present)
            await self._client.create(SECRETS.path(self._namespace), secret)


def _keyring(data: dict[str, bytes]) -> Keyring:
    def pair(prefix: str) -> KeyPair:
        return KeyPair(data.get(f"{prefix}.crt", b""), data.get(f"{prefix}.key", b""))

    return Keyring(data.get("ca.crt", b""), pair("tls"), pair("next") if "next.crt" in data else None)


def _data(keyring: Keyring) -> dict[str, bytes | None]:
    successor = keyring.successor
    return {
        "ca.crt": keyring.ca_bundle,
        "tls.crt": keyring.serving.chain,
        "tls.key": keyring.serving.key,
        "next.crt": successor.chain if successor else None,
        "next.key": successor.key if successor else None,
    }
