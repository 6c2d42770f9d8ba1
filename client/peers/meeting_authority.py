"""The certificate authority with which an organizer vouches for its own meeting point.

Its certificate travels in federation.json, so members trust the meeting point with no further step.
Its key is derived from the organizer's, so there is nothing more to keep.
"""

import hmac
import ipaddress
import ssl
import tempfile
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from eth_account.signers.local import LocalAccount

from covey.client.peers.http_host import server_tls
from covey.client.peers.identity import certificate_without_expiry
from covey.prover import domains

_AUTHORITY, _MEETING_POINT = "Covey organizer", "Covey meeting point"
_CURVE = ec.SECP256R1()  # Proxies that inspect TLS seldom know Ed25519.
_CURVE_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551
_SIGNS_CERTIFICATES = x509.KeyUsage(
    key_cert_sign=True,
    digital_signature=False,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    crl_sign=False,
    encipher_only=False,
    decipher_only=False,
)


class MeetingAuthority:
    def __init__(self, organizer: LocalAccount, contract: str) -> None:
        purpose = domains.MEETING_AUTHORITY + contract.lower().encode()
        secret = int.from_bytes(hmac.digest(organizer.key, purpose, "sha512"))
        self._key = ec.derive_private_key(secret % (_CURVE_ORDER - 1) + 1, _CURVE)

    def certificate(self) -> str:
        """The authority's own certificate, in PEM."""
        own = (
            certificate_without_expiry(_AUTHORITY, _AUTHORITY, self._key.public_key())
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(_SIGNS_CERTIFICATES, critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(self._key.public_key()), False)
        )
        return own.sign(self._key, hashes.SHA256()).public_bytes(Encoding.PEM).decode()

    def tls_for(self, host: str) -> ssl.SSLContext:
        """A server's TLS, under a new key that this authority certifies for the host."""
        key = ec.generate_private_key(_CURVE)
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        certificate = (
            certificate_without_expiry(_AUTHORITY, _MEETING_POINT, key.public_key())
            .add_extension(x509.SubjectAlternativeName([_name_of(host)]), critical=False)
            .add_extension(issuer, critical=False)
            .sign(self._key, hashes.SHA256())
        )
        secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        with tempfile.NamedTemporaryFile() as file:  # `ssl` reads keys from files only.
            file.write(secret + certificate.public_bytes(Encoding.PEM))
            file.flush()
            return server_tls(Path(file.name))


def _name_of(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host.encode("idna").decode())
