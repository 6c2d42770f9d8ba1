"""A member's keys for the hidden sum: one signs, and one agrees on masks. Both are on Ed25519.

Every operation on a secret is libsodium's, which refuses points outside the group of prime order.
"""

import hashlib

from nacl import bindings as sodium
from nacl.exceptions import CryptoError
from nacl.signing import SigningKey, VerifyKey

from covey.coalition.transfer.oblivious import random_secret, split_evenly
from covey.prover import domains
from covey.prover.errors import CoveyError

SECRET_BYTES = 32
KEY_BYTES = 32  # a point or a scalar; a public key is two points
SIGNATURE_BYTES = 64
DISCLOSURE_BYTES = 3 * KEY_BYTES

_BASE = sodium.crypto_scalarmult_ed25519_base_noclamp((1).to_bytes(KEY_BYTES, "little"))


class MaskKey:
    """One side of a Diffie-Hellman agreement. Without a secret it is a fresh one."""

    def __init__(self, secret: bytes | None = None) -> None:
        self._secret = secret or random_secret()
        self.public = _times(self._secret, _BASE)

    def agree(self, other: bytes) -> bytes:
        return _times(self._secret, other)

    def disclose(self, other: bytes, context: bytes) -> bytes:
        """The point agreed with `other`, and Chaum and Pedersen's proof that it is that point."""
        agreed, nonce = self.agree(other), random_secret()
        announced = _times(nonce, _BASE), _times(nonce, other)
        challenge = _challenge(context, self.public, other, agreed, *announced)
        product = sodium.crypto_core_ed25519_scalar_mul(challenge, self._secret)
        return agreed + challenge + sodium.crypto_core_ed25519_scalar_add(nonce, product)

    def introduce(self, context: bytes) -> bytes:
        """The public point, with a proof that its secret is known."""
        return self.disclose(_BASE, context)


class SumKey:
    """A member's lasting keys, from 32 random bytes."""

    def __init__(self, secret: bytes) -> None:
        if len(secret) != SECRET_BYTES:
            raise CoveyError(f"a key for the hidden sum has {SECRET_BYTES} bytes")
        material = hashlib.shake_256(domains.SUM_KEYS + secret).digest(3 * KEY_BYTES)
        self._signing = SigningKey(material[:KEY_BYTES])
        self.masking = MaskKey(sodium.crypto_core_ed25519_scalar_reduce(material[KEY_BYTES:]))
        self.public = bytes(self._signing.verify_key) + self.masking.public

    def sign(self, subject: bytes, body: bytes) -> bytes:
        """The body after a signature that says what it is."""
        return self._signing.sign(_digest(subject, body)).signature + body


def signed_body(public: bytes, subject: bytes, message: bytes) -> bytes | None:
    """The body of a message, if this key signed it with this subject."""
    signature, body = message[:SIGNATURE_BYTES], message[SIGNATURE_BYTES:]
    try:
        VerifyKey(public[:KEY_BYTES]).verify(_digest(subject, body), signature)
    except CryptoError:
        return None
    return body


def masking_point(public: bytes) -> bytes:
    """The point with which dealers agree on a member's masks.

    A member whose key is no point gets one whose secret is 1, as if it had published its secret.
    """
    point = public[KEY_BYTES:]
    is_valid = len(point) == KEY_BYTES and sodium.crypto_core_ed25519_is_valid_point(point)
    return point if is_valid else _BASE


def disclosed_point(own: bytes, other: bytes, context: bytes, disclosure: bytes) -> bytes | None:
    """The point that `own` and `other` agree on, if the disclosure proves it."""
    agreed, challenge, response = split_evenly(disclosure, KEY_BYTES)
    try:
        announced = [
            sodium.crypto_core_ed25519_sub(_times(response, base), _times(challenge, multiple))
            for base, multiple in ((_BASE, own), (other, agreed))
        ]
    except CryptoError:
        return None
    return agreed if challenge == _challenge(context, own, other, agreed, *announced) else None


def introduced_point(context: bytes, introduction: bytes) -> bytes | None:
    """The public point of an introduction, if its maker knows the secret."""
    return disclosed_point(introduction[:KEY_BYTES], _BASE, context, introduction)


def _times(scalar: bytes, point: bytes) -> bytes:
    return sodium.crypto_scalarmult_ed25519_noclamp(scalar, point)


def _challenge(context: bytes, *points: bytes) -> bytes:
    digest = hashlib.sha512(domains.SUM_KEY_PROOF + b"".join(points) + context).digest()
    return sodium.crypto_core_ed25519_scalar_reduce(digest)


def _digest(subject: bytes, body: bytes) -> bytes:
    return subject + hashlib.sha256(body).digest()
