"""Decides what the self-managed Secret should hold.

Renewal takes two steps, so that the API server always trusts whatever any replica serves. With a third of
the certificate's life left, its successor is stored and the successor's CA joins the bundle. With a sixth
left, the successor takes over. The old CA stays in the bundle for replicas that have not yet noticed.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from cryptography import x509

from vpa_admission.tls.pem import (
    CLOCK_SKEW,
    KeyPair,
    host_names,
    is_signed_by,
    issue,
    read_certificates,
    write_certificates,
)

# Those of the previous, the serving and the next certificate.
MAX_AUTHORITIES = 3


@dataclass(frozen=True)
class Keyring:
    ca_bundle: bytes
    serving: KeyPair
    successor: KeyPair | None = None


def renewed(keyring: Keyring, hosts: set[str], now: datetime, lifetime: timedelta) -> Keyring:
    """The keyring as it should be now: an equal one when nothing is due."""
    authorities = [each for each in read_certificates(keyring.ca_bundle) if now < each.not_valid_after_utc]

    def usable(pair: KeyPair | None) -> x509.Certificate | None:
        leaf = pair.leaf() if pair else None
        if leaf is None or now >= leaf.not_valid_after_utc or not hosts <= host_names(leaf):
            return None
        return leaf if any(is_signed_by(leaf, each) for each in authorities) else None

    def new_pair() -> tuple[bytes, KeyPair]:
        # Earlier names are kept, or replicas with different flags would replace each other's certificate.
        earlier = [name for each in read_certificates(keyring.serving.chain) for name in host_names(each)]
        authority, pair = issue(hosts.union(earlier), now, lifetime)
        return write_certificates([*authorities, authority][-MAX_AUTHORITIES:]), pair

    serving = usable(keyring.serving)
    share_left = _share_of_life_left(serving, now) if serving else 0.0
    if share_left > 1 / 3:
        return keyring
    if keyring.successor and usable(keyring.successor):
        return keyring if share_left > 1 / 6 else Keyring(keyring.ca_bundle, keyring.successor)
    ca_bundle, pair = new_pair()
    return Keyring(ca_bundle, keyring.serving, pair) if serving else Keyring(ca_bundle, pair)


def _share_of_life_left(certificate: x509.Certificate, now: datetime) -> float:
    end = certificate.not_valid_after_utc
    return (end - now) / max(end - certificate.not_valid_before_utc - CLOCK_SKEW, timedelta(seconds=1))
