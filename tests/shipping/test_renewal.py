from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.x509.verification import PolicyBuilder, Store

from vpa_admission.tls.pem import KeyPair, host_names, issue, read_certificates
from vpa_admission.tls.renewal import MAX_AUTHORITIES, Keyring, renewed

HOST = "vpa-webhook.kube-system.svc"
START, YEAR = datetime(2030, 1, 1, tzinfo=UTC), timedelta(days=365)
EMPTY = Keyring(b"", KeyPair(b"", b""))


def assert_trusted(pair, ca_bundle, now):
    policy = PolicyBuilder().store(Store(read_certificates(ca_bundle))).time(now)
    policy.build_server_verifier(x509.DNSName(HOST)).verify(pair.leaf(), [])


def test_over_years_a_replica_or_bundle_one_step_behind_is_still_good():
    keyring = renewed(EMPTY, {HOST}, START, YEAR)
    served = set()
    for week in range(52 * 4):
        now = START + timedelta(weeks=week)
        earlier, keyring = keyring, renewed(keyring, {HOST}, now, YEAR)
        assert_trusted(keyring.serving, earlier.ca_bundle, now)
        assert_trusted(earlier.serving, keyring.ca_bundle, now)
        assert len(read_certificates(keyring.ca_bundle)) <= MAX_AUTHORITIES
        served.add(keyring.serving)
    assert len(served) == 6


@pytest.mark.parametrize("days_down", [250, 364, 366, 2000])
def test_settles_on_a_good_certificate_after_any_time_down(days_down):
    keyring = renewed(EMPTY, {HOST}, START, YEAR)
    now = START + timedelta(days=days_down)
    for _ in range(2):
        keyring = renewed(keyring, {HOST}, now, YEAR)
        assert_trusted(keyring.serving, keyring.ca_bundle, now)
    assert renewed(keyring, {HOST}, now, YEAR) == keyring


def test_a_damaged_keyring_is_replaced():
    good = renewed(EMPTY, {HOST}, START, YEAR)
    _, stranger = issue([HOST], START, YEAR)
    for damaged in (
        Keyring(b"not PEM", good.serving),
        Keyring(good.ca_bundle, stranger),
        Keyring(good.ca_bundle, KeyPair(good.serving.chain, stranger.key)),
        Keyring(good.ca_bundle, KeyPair(good.serving.chain[:200], good.serving.key)),
    ):
        repaired = renewed(damaged, {HOST}, START, YEAR)
        assert_trusted(repaired.serving, repaired.ca_bundle, START)


def test_replicas_that_want_different_names_agree_on_one_certificate():
    first = renewed(EMPTY, {HOST}, START, YEAR)
    second = renewed(first, {"127.0.0.1"}, START, YEAR)
    assert host_names(second.serving.leaf()) == {HOST, "127.0.0.1"}
    assert renewed(second, {HOST}, START, YEAR) == second
    assert_trusted(first.serving, second.ca_bundle, START)


def test_a_keyring_never_prints_its_key():
    assert "PRIVATE" not in repr(renewed(EMPTY, {HOST}, START, YEAR))
