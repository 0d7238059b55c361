"""Certificates for tests, with any kind of key."""

from contextlib import suppress
from datetime import datetime
from ipaddress import ip_address
from types import SimpleNamespace
from uuid import uuid4

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

KEYS = {
    "RSA": lambda: rsa.generate_private_key(65537, 2048),
    "P-256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "P-384": lambda: ec.generate_private_key(ec.SECP384R1()),
    "P-521": lambda: ec.generate_private_key(ec.SECP521R1()),
    "secp256k1": lambda: ec.generate_private_key(ec.SECP256K1()),
    "Ed25519": ed25519.Ed25519PrivateKey.generate,
    "Ed448": ed448.Ed448PrivateKey.generate,
}


class Certificate:
    """Self-signed if it has no issuer. It is valid from `years[0]` until `years[1]` begins."""

    def __init__(
        self, *names, issuer=None, kind="P-256", is_ca=False, usage=None, years=(2000, 2100)
    ):
        self.key, self.issuer = KEYS[kind](), issuer
        self.is_edwards = kind.startswith("Ed")
        self.subject = x509.Name.from_rfc4514_string(f"CN={uuid4()}")
        signer, (start, end) = issuer or self, (datetime(year, 1, 1) for year in years)
        serial, public = x509.random_serial_number(), self.key.public_key()
        builder = x509.CertificateBuilder(signer.subject, self.subject, public, serial, start, end)
        builder = builder.add_extension(x509.BasicConstraints(is_ca, None), True)
        if names:
            builder = builder.add_extension(x509.SubjectAlternativeName(map(_name, names)), False)
        if usage:
            builder = builder.add_extension(x509.ExtendedKeyUsage([usage]), False)
        signed = builder.sign(signer.key, None if signer.is_edwards else hashes.SHA256())
        self.pem = signed.public_bytes(Encoding.PEM)

    def write(self, folder):
        """The paths of its root CA, of its chain without the root, and of its key."""
        chain = [self]
        while chain[-1].issuer:
            chain.append(chain[-1].issuer)
        # Kubernetes reads a service account's ECDSA key only in the traditional form.
        form = PrivateFormat.PKCS8 if self.is_edwards else PrivateFormat.TraditionalOpenSSL
        contents = {
            "ca": chain[-1].pem,
            "cert": b"".join(each.pem for each in chain[:-1] or chain),
            "key": self.key.private_bytes(Encoding.PEM, form, NoEncryption()),
        }
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in contents.items():
            (folder / name).write_bytes(content)
        return SimpleNamespace(**{name: str(folder / name) for name in contents})


def issue(folder, *names, **options):
    """The paths of a new CA, and of a certificate and key that it has signed for these names."""
    return Certificate(*names, issuer=Certificate(is_ca=True), **options).write(folder)


def _name(name):
    with suppress(ValueError):
        return x509.IPAddress(ip_address(name))
    return x509.UniformResourceIdentifier(name) if "://" in name else x509.DNSName(name)
