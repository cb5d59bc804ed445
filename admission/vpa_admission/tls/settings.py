"""The flags for the webhook's certificate and TLS."""

from dataclasses import dataclass

from vpa_common.api.options import boolean, flag, one_of, positive_duration

DEFAULT_CERTIFICATE_FILE = "/etc/tls-certs/serverCert.pem"
DEFAULT_KEY_FILE = "/etc/tls-certs/serverKey.pem"


@dataclass(frozen=True, kw_only=True)
class TlsSettings:
    """Certificates and TLS"""

    client_ca_file: str = flag("/etc/tls-certs/caCert.pem", "The CA that the API server should trust us by.")
    tls_cert_file: str = flag(DEFAULT_CERTIFICATE_FILE, "The serving certificate, in PEM.")
    tls_private_key: str = flag(DEFAULT_KEY_FILE, "Its key, in PEM.")
    reload_cert: bool = flag("false", "Follow changes to those three files.", boolean)
    tls_secret: str = flag(
        "vpa-webhook-certs",
        "With no certificate at the default paths, the replicas make one and share it in this Secret.",
    )
    tls_secret_lifetime: float = flag(
        "8760h", "How long such a certificate is valid. It is renewed in good time.", positive_duration
    )
    min_tls_version: str = flag("tls1_2", "tls1_2 or tls1_3.", one_of("tls1_2", "tls1_3"))
    tls_ciphers: str = flag("", "The TLS 1.2 suites to allow, by their IANA names, with commas or colons.")

    def __post_init__(self) -> None:
        if not 10 <= self.tls_secret_lifetime <= 876_000 * 3600:
            raise ValueError("--tls-secret-lifetime must be from 10s to 876000h")
