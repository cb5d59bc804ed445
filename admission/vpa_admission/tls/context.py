"""The TLS context that the server holds for life, while the certificate behind it changes."""

import contextlib
import logging
import os
import re
import ssl
import sys
import tempfile
from collections.abc import Iterator

from vpa_admission.tls.pem import CertificateError, KeyPair

log = logging.getLogger(__name__)

TLS_VERSIONS = {"tls1_2": ssl.TLSVersion.TLSv1_2, "tls1_3": ssl.TLSVersion.TLSv1_3}

# The flag takes IANA's names, and OpenSSL its own. These are the TLS 1.2 suites that Go deems secure.
_BULK_CIPHERS = {
    "AES_128_CBC_SHA": "AES128-SHA",
    "AES_256_CBC_SHA": "AES256-SHA",
    "AES_128_GCM_SHA256": "AES128-GCM-SHA256",
    "AES_256_GCM_SHA384": "AES256-GCM-SHA384",
    "CHACHA20_POLY1305_SHA256": "CHACHA20-POLY1305",
}
_OPENSSL_NAMES = {
    f"TLS_ECDHE_{signature}_WITH_{iana}": f"ECDHE-{signature}-{openssl}"
    for signature in ("ECDSA", "RSA")
    for iana, openssl in _BULK_CIPHERS.items()
}


class LiveContext:
    def __init__(self, pair: KeyPair, min_version: str, iana_ciphers: str) -> None:
        self._min_version = TLS_VERSIONS[min_version]
        self._ciphers = _openssl_ciphers(iana_ciphers)
        self._current = self._build(pair)
        # Each handshake is handed to the current context. Loading a new pair into this one would break
        # it if the pair were bad, and would leave the old certificate in use if the key's type changed.
        self.context = self._build(pair)
        self.context.sni_callback = self._hand_over

    def serve(self, pair: KeyPair) -> None:
        """Raises CertificateError, and keeps the old pair, if this one is unusable."""
        self._current = self._build(pair)

    def _hand_over(self, connection: ssl.SSLSocket | ssl.SSLObject, _name: str | None, _: object) -> None:
        connection.context = self._current

    def _build(self, pair: KeyPair) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = self._min_version
        if self._ciphers:
            context.set_ciphers(self._ciphers)
        try:
            with _as_file(pair.chain) as chain, _as_file(pair.key) as key:
                # Without a password, OpenSSL would wait at the terminal for an encrypted key's.
                context.load_cert_chain(chain, key, password="")
        except ssl.SSLError as error:
            cause = error.reason or "not unencrypted PEM"
            raise CertificateError(f"the certificate and key are not a usable pair ({cause})") from error
        return context


def _openssl_ciphers(iana_ciphers: str) -> str:
    names = re.findall(r"[^,:\s]+", iana_ciphers)
    if unknown := [name for name in names if name not in _OPENSSL_NAMES]:
        log.warning("--tls-ciphers: ignoring %s: not among the secure TLS 1.2 suites", ", ".join(unknown))
    return ":".join(_OPENSSL_NAMES[name] for name in names if name in _OPENSSL_NAMES)


@contextlib.contextmanager
def _as_file(content: bytes) -> Iterator[str]:
    """The ssl module reads keys only by path, and the image has no writable folder."""
    if sys.platform == "linux" and hasattr(os, "memfd_create"):
        with os.fdopen(os.memfd_create("tls"), "wb", buffering=0) as memory:
            memory.write(content)
            yield f"/proc/self/fd/{memory.fileno()}"
    else:
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(content)
            yield file.name
