"""Who a peer is: a certificate that it made itself, and whose hash it registered on chain.

Python's `ssl` accepts only certificates that lead to a trusted issuer. So each member signs its own
with one issuer whose key is public. That signature vouches for nothing. The handshake shows that
the other end holds the certificate's key, and the registered hash shows whose certificate it is.
"""

import hashlib
import ssl
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from covey.client.base.state import StateFolder

if TYPE_CHECKING:
    from covey.client.peers.meeting_link import MeetingLink

_PROTOCOL = "covey/1"
_ISSUER_NAME = "Covey peer"
_PUBLIC_ISSUER_KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))


@dataclass(frozen=True)
class Peer:
    """A member's registration."""

    address: str
    endpoint: str
    fingerprint: bytes


@dataclass(frozen=True)
class Identity:
    """This process's own certificate, ready for either end of a connection.

    With a link to the `meeting` point, it also reaches peers that it cannot call directly.
    """

    address: str
    fingerprint: bytes
    server_context: ssl.SSLContext
    client_context: ssl.SSLContext
    meeting: "MeetingLink | None" = None

    @classmethod
    def load(cls, state: StateFolder, address: str, key: str | None = None) -> Self:
        """The identity kept in the state folder, made on first use, and anew for another `key`."""
        name = f"tls/{key or address}.pem"
        certificate = x509.load_pem_x509_certificate(state.once(name, lambda: _new_pem(address)))
        server_context = _context(ssl.PROTOCOL_TLS_SERVER, state.path / name)
        server_context.num_tickets = 0
        return cls(
            address,
            fingerprint_of(certificate.public_bytes(Encoding.DER)),
            server_context,
            _context(ssl.PROTOCOL_TLS_CLIENT, state.path / name),
        )


def fingerprint_of(certificate: bytes) -> bytes:
    return hashlib.sha256(certificate).digest()


def claimed_address(certificate: bytes) -> str:
    """The account that a certificate names. Only that account's registration can confirm it."""
    try:
        subject = x509.load_der_x509_certificate(certificate).subject
        (name,) = subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
    except (ValueError, TypeError, x509.InvalidVersion):  # OpenSSL has laxer rules.
        return ""
    return str(name.value)


def _new_pem(address: str) -> bytes:
    key = Ed25519PrivateKey.generate()
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return secret + _certify(address, key).public_bytes(Encoding.PEM)


def certificate_without_expiry(
    issuer: str, subject: str, key: CertificatePublicKeyTypes
) -> x509.CertificateBuilder:
    """Begin a certificate that lasts until it is replaced, whatever the two ends' clocks say."""
    return x509.CertificateBuilder(
        issuer_name=x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, issuer)]),
        subject_name=x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, subject)]),
        public_key=key,
        serial_number=x509.random_serial_number(),
        not_valid_before=datetime(2000, 1, 1, tzinfo=UTC),
        not_valid_after=datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC),
    )


def _certify(name: str, key: Ed25519PrivateKey) -> x509.Certificate:
    builder = certificate_without_expiry(_ISSUER_NAME, name, key.public_key())
    constraints = x509.BasicConstraints(ca=key is _PUBLIC_ISSUER_KEY, path_length=None)
    return builder.add_extension(constraints, critical=True).sign(_PUBLIC_ISSUER_KEY, None)


def _context(side: int, pem: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(side)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols([_PROTOCOL])
    context.load_cert_chain(pem)
    issuer = _certify(_ISSUER_NAME, _PUBLIC_ISSUER_KEY)
    context.load_verify_locations(cadata=issuer.public_bytes(Encoding.DER))
    return context
