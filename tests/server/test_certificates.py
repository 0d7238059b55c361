"""A certificate that gRPC cannot use is refused at once, and a sound one never is."""

from pathlib import Path

import psutil
import pytest
from cryptography.x509 import ExtendedKeyUsageOID as Usage

from asc_client import AuthenticationError, Client, ShardUnavailableError, Tls
from asc_server.security import Security
from asc_server.settings import ServeError, Settings
from support.certificates import Certificate, issue

WHAT_WORKS = "gRPC cannot use.*RSA, ECDSA P-256 or ECDSA P-384"
UNUSABLE = [({"kind": kind}, WHAT_WORKS) for kind in ("Ed25519", "P-521", "Ed448", "secp256k1")]
UNUSABLE.append(({"years": (2000, 2001)}, "has expired"))


def listening_ports():
    sockets = psutil.Process().net_connections()
    return {each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN}


def search_with_mutual_tls(fleet, index, daemon, client, name=None):
    node = fleet.start(index, tls_cert=daemon.cert, tls_key=daemon.key, tls_client_ca=client.ca)
    tls = Tls(ca=daemon.ca, cert=client.cert, key=client.key, server_name=name)
    with Client.connect(node.address, tls=tls) as connected:
        return connected.search({"w1": 1})


@pytest.mark.parametrize(("options", "cause"), UNUSABLE)
def test_an_unusable_certificate_is_refused_at_either_end(options, cause, fleet, tmp_path):
    files, before = issue(tmp_path, "127.0.0.1", **options), listening_ports()
    with pytest.raises(ServeError, match=cause):  # and so before it looks for the index
        fleet.start(tmp_path / "no index", tls_cert=files.cert, tls_key=files.key)
    with pytest.raises(AuthenticationError, match=cause):
        Client.connect([], tls=Tls(cert=files.cert, key=files.key))
    assert listening_ports() <= before


@pytest.mark.parametrize(
    ("kind", "ca_kind"),
    [("RSA", "RSA"), ("P-384", "P-384"), ("P-256", "P-521"), ("P-256", "Ed25519")],
)
def test_the_keys_that_work(kind, ca_kind, fleet, one_shard, tmp_path, capfd):
    """Each end has a private CA and an intermediate, and a certificate for its own role alone."""

    def chain(role, usage, *names):
        root = Certificate(kind=ca_kind, is_ca=True)
        issuer = Certificate(issuer=root, kind=ca_kind, is_ca=True)
        return Certificate(*names, issuer=issuer, kind=kind, usage=usage).write(tmp_path / role)

    daemon = chain("daemon", Usage.SERVER_AUTH, "*.asc.test")
    client = chain("client", Usage.CLIENT_AUTH)
    assert search_with_mutual_tls(fleet, one_shard, daemon, client, "a.asc.test")
    assert "Handshake" not in capfd.readouterr().err


def test_an_authority_with_an_unusable_key_fails_only_on_connecting(fleet, one_shard, tmp_path):
    """A handshake cannot be tried with a CA alone, so the docs list the keys that work."""
    client = Certificate(issuer=Certificate(kind="Ed448", is_ca=True)).write(tmp_path / "client")
    with pytest.raises(ShardUnavailableError):
        search_with_mutual_tls(fleet, one_shard, issue(tmp_path, "127.0.0.1"), client)


def test_what_only_a_peer_can_judge_passes_and_no_port_stays_open(tmp_path):
    root, before = Certificate(is_ca=True), listening_ports()
    lapsed = Certificate(issuer=root, is_ca=True, years=(2000, 2001))
    names = ([], ["127.0.0.1"], ["::1", "192.0.2.1"], ["*.test"], ["spiffe://asc.test/daemon"])
    for certificate in [
        *(Certificate(*each, issuer=root) for each in names),
        Certificate("self-signed.test"),
        Certificate("asc.test", issuer=lapsed),  # a client may hold a renewed intermediate
        Certificate("asc.test", issuer=root, years=(2099, 2100)),  # our clock may be behind
    ]:
        files = certificate.write(tmp_path)
        (both := tmp_path / "both").write_text(
            Path(files.key).read_text() + Path(files.cert).read_text(), newline="\r\n"
        )
        for cert, key in ((files.cert, files.key), (str(both), str(both))):
            settings = Settings(tls_cert=cert, tls_key=key, tls_client_ca=files.ca)
            assert Security(settings, "127.0.0.1").credentials
    assert listening_ports() <= before


def test_a_key_in_place_of_the_authority_is_named(tmp_path):
    with pytest.raises(AuthenticationError, match="holds no certificate"):
        Client.connect([], tls=Tls(ca=issue(tmp_path).key))
