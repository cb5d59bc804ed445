from datetime import timedelta

from cryptography import x509

from vpa_cli.doctor.webhook import judge_bundle
from vpa_lab.certificates import Certificates


def test_a_bundle_warns_near_its_end_and_fails_outside_its_life(tmp_path):
    bundle = Certificates(tmp_path).ca.read_bytes()
    authority = x509.load_pem_x509_certificate(bundle)
    begins, ends, minute = authority.not_valid_before_utc, authority.not_valid_after_utc, timedelta(minutes=1)
    moments = begins - minute, begins + minute, ends - minute, ends + minute
    assert [judge_bundle(bundle, now).status for now in moments] == ["fail", "ok", "warn", "fail"]
    assert judge_bundle(b"not a certificate", begins).status == "fail"
