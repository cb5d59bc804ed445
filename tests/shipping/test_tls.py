"""Mounted certificates, seen through real handshakes."""

import asyncio
import shutil
import ssl
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from vpa_admission.registration import RegistrationSettings
from vpa_admission.tls import mounted
from vpa_admission.tls.certificates import load_certificates
from vpa_admission.tls.context import LiveContext
from vpa_admission.tls.pem import CertificateError, KeyPair, write_certificates
from vpa_admission.tls.settings import TlsSettings
from vpa_common.kube.credentials import ConfigurationError
from vpa_lab.certificates import Certificates


def settings_for(files, **more):
    paths = {"client_ca_file": files.ca, "tls_cert_file": files.certificate, "tls_private_key": files.key}
    return TlsSettings(**{flag: str(path) for flag, path in paths.items()}, **more)


def load(files, **more):
    return asyncio.run(load_certificates(settings_for(files, **more), RegistrationSettings(), None, "vpa"))


def pair_in(files):
    return KeyPair(files.certificate.read_bytes(), files.key.read_bytes())


def handshake(context, client):
    """The client's end, once both have finished."""
    to_server, to_client = ssl.MemoryBIO(), ssl.MemoryBIO()
    server_end = context.wrap_bio(to_server, to_client, server_side=True)
    client_end = client.wrap_bio(to_client, to_server, server_hostname="127.0.0.1")
    for end in (client_end, server_end) * 2:
        with suppress(ssl.SSLWantReadError):
            end.do_handshake()
    client_end.do_handshake()
    return client_end


def rsa_pair():
    key, name = rsa.generate_private_key(65537, 2048), x509.Name.from_rfc4514_string("CN=old")
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return KeyPair(write_certificates([builder.sign(key, hashes.SHA256())]), key.private_bytes(*form))


def test_a_new_pair_takes_over_even_with_another_key_type(tmp_path):
    files = Certificates(tmp_path)
    live = LiveContext(rsa_pair(), "tls1_2", "")
    live.serve(pair_in(files))
    client = files.client_context()
    client.maximum_version = ssl.TLSVersion.TLSv1_2
    client.set_ciphers("ECDHE-RSA-AES128-GCM-SHA256:ECDHE-ECDSA-AES128-GCM-SHA256")
    assert handshake(live.context, client).cipher()[0] == "ECDHE-ECDSA-AES128-GCM-SHA256"


def test_a_mismatched_pair_leaves_the_old_one_serving(tmp_path):
    old, new = Certificates(tmp_path / "old"), Certificates(tmp_path / "new")
    live = LiveContext(pair_in(old), "tls1_2", "")
    with pytest.raises(CertificateError, match="not a usable pair"):
        live.serve(KeyPair(pair_in(new).chain, pair_in(old).key))
    assert handshake(live.context, old.client_context()).getpeercert()


def test_version_and_cipher_flags_reach_the_handshake(tmp_path, caplog):
    files = Certificates(tmp_path)
    client = files.client_context()
    client.maximum_version = ssl.TLSVersion.TLSv1_2
    context = load(files, tls_ciphers="TLS_RC4,TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256:").context
    assert handshake(context, client).cipher()[0] == "ECDHE-ECDSA-CHACHA20-POLY1305"
    assert "ignoring TLS_RC4" in caplog.text
    with pytest.raises(ssl.SSLError, match="PROTOCOL"):
        handshake(load(files, min_tls_version="tls1_3").context, client)


def test_files_saved_on_windows_read_the_same(tmp_path):
    files = Certificates(tmp_path)
    client, ca = files.client_context(), files.ca.read_bytes()
    for path in (files.ca, files.certificate, files.key):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    loaded = load(files)
    assert loaded.ca_bundle == ca and handshake(loaded.context, client).getpeercert()


def test_a_key_in_the_ca_file_is_not_published(tmp_path):
    files = Certificates(tmp_path)
    ca = files.ca.read_bytes()
    files.ca.write_bytes(files.key.read_bytes() + ca)
    assert load(files).ca_bundle == ca


def test_a_missing_or_wrong_key_stops_the_start_and_names_the_file(tmp_path):
    files = Certificates(tmp_path)
    files.key.unlink()
    with pytest.raises(ConfigurationError, match=r"cannot read .*serverKey\.pem: No such file"):
        load(files)
    shutil.copy(Certificates(tmp_path / "other").key, files.key)
    with pytest.raises(ConfigurationError, match=r"serverKey\.pem: .* its own unencrypted key"):
        load(files)


def test_an_old_ca_is_trusted_while_it_is_in_use_and_for_a_while_after(tmp_path, monkeypatch):
    files, new = Certificates(tmp_path / "mounted"), Certificates(tmp_path / "new")
    old_ca, new_ca = files.ca.read_bytes(), new.ca.read_bytes()
    source = mounted.MountedFiles(settings_for(files))

    def bundle_at(seconds):
        monkeypatch.setattr(mounted, "monotonic", lambda: seconds)
        return asyncio.run(source.read())[1]

    assert bundle_at(0) == old_ca
    files.ca.write_bytes(b"")
    assert bundle_at(5000) == old_ca
    files.ca.write_bytes(new_ca)
    assert bundle_at(10_000) == new_ca + old_ca
    shutil.copytree(new.folder, files.folder, dirs_exist_ok=True)
    assert bundle_at(10_000 + mounted.OLD_CA_SECONDS) == new_ca + old_ca
    assert bundle_at(10_001 + mounted.OLD_CA_SECONDS) == new_ca
