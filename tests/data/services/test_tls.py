"""A loopback server with the ciphers that OpenDART's is reported to have."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from stand_in_dart import Dart
from stand_in_server import KEY

from dartboard.data import read_filings
from dartboard.data.services.dart_api import DART
from dartboard.data.services.upbit import UPBIT
from dartboard.errors import DartboardError

COMMAND = "dart --categories B --start 2024-01-01 --end 2024-01-09"
LOAD_CERTIFICATES = ssl.SSLContext.load_verify_locations
PEM = serialization.Encoding.PEM


def certificate(path, name):
    """A self-signed certificate, with its key in the same file."""
    key, now = rsa.generate_private_key(65537, 2048), datetime.now(UTC)
    subject = x509.Name.from_rfc4514_string("CN=stand-in")
    signed = (
        x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([name]), critical=False)
        .sign(key, hashes.SHA256())
    )
    secret = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    Path(path).write_bytes(signed.public_bytes(PEM) + secret)


@pytest.fixture
def old_server(clock, monkeypatch):
    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", LOAD_CERTIFICATES)
    monkeypatch.setenv("DART_API_KEY", KEY)
    monkeypatch.setenv("SSL_CERT_FILE", "server.pem")

    def make(name=x509.IPAddress(ip_address("127.0.0.1"))):  # noqa: B008
        certificate("server.pem", name)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers("AES128-GCM-SHA256")
        context.load_cert_chain("server.pem")
        server = Dart(clock).use_tls(context)
        monkeypatch.setenv("DARTBOARD_DART_URL", server.url)
        return server

    return make


def test_a_server_with_no_ecdhe_is_reached(old_server, fetch):
    with old_server():
        fetch(COMMAND)
    assert read_filings("data/dart").height == 9


@pytest.mark.parametrize("fault", ["signer", "host"])
def test_certificates_are_still_verified(old_server, fetch, monkeypatch, clock, fault):
    with old_server(x509.DNSName("other.invalid")) if fault == "host" else old_server() as server:
        if fault == "signer":
            certificate("server.pem", x509.IPAddress(ip_address("127.0.0.1")))
        with pytest.raises(DartboardError, match=r"certificate of 127\.0\.0\.1 is not trusted"):
            fetch(COMMAND)
    assert not server.requests and clock.seconds < 1


def test_the_older_ciphers_come_last_and_only_for_opendart():
    usual, more = ([cipher["name"] for cipher in service.tls().get_ciphers()] for service in (UPBIT, DART))
    assert more[: len(usual)] == usual
    assert set(more) - set(usual) == {"AES128-GCM-SHA256", "AES256-GCM-SHA384"}
