"""A certificate in files that someone else replaces."""

import asyncio
from pathlib import Path
from time import monotonic

from cryptography import x509

from vpa_admission.tls.pem import (
    CertificateError,
    KeyPair,
    is_signed_by,
    read_certificates,
    write_certificates,
)
from vpa_admission.tls.settings import TlsSettings

# Kubelets update a mounted Secret a minute or two apart, so another replica may still serve the old pair.
OLD_CA_SECONDS = 600


class MountedFiles:
    def __init__(self, settings: TlsSettings) -> None:
        self.name = f"{settings.tls_cert_file} and {settings.tls_private_key}"
        # Polling works alike for a file that is rewritten, renamed into place or behind a swapped symlink.
        self.poll_seconds = 2.0 if settings.reload_cert else None
        self._settings = settings
        self._trusted_until: dict[x509.Certificate, float] = {}

    async def read(self) -> tuple[KeyPair, bytes]:
        pair, authorities = await asyncio.to_thread(self._read_files)
        if pair.leaf() is None:
            raise CertificateError("they are not a PEM certificate and its own unencrypted key")
        now, chain = monotonic(), read_certificates(pair.chain)
        for old, until in list(self._trusted_until.items()):
            if any(is_signed_by(each, old) for each in chain):
                self._trusted_until[old] = now + OLD_CA_SECONDS
            elif now > until and authorities:
                del self._trusted_until[old]
        self._trusted_until |= dict.fromkeys(authorities, now + OLD_CA_SECONDS)
        earlier = [each for each in self._trusted_until if each not in authorities]
        return pair, write_certificates(authorities + earlier)

    def _read_files(self) -> tuple[KeyPair, list[x509.Certificate]]:
        settings = self._settings
        try:
            pair = KeyPair(
                Path(settings.tls_cert_file).read_bytes(), Path(settings.tls_private_key).read_bytes()
            )
        except OSError as error:
            raise CertificateError(f"cannot read {error.filename}: {error.strerror}") from None
        try:
            return pair, read_certificates(Path(settings.client_ca_file).read_bytes())
        except OSError:
            # No CA is needed where someone else registers the webhook, or the API server trusts the issuer.
            return pair, []
