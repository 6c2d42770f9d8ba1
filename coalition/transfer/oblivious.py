"""k-out-of-n oblivious transfer on Ed25519, after Chu and Tzeng, in one request and one answer.

Message j is encrypted under a key made from a * H(j). The receiver sends k points b * H(j), and the
sender multiplies each by its secret a. Each layer has its own a and its own k, so a point opens a
message of one layer only. Every operation on a secret is libsodium's.
"""

import hashlib
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate, islice

from nacl import bindings as sodium
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from covey.coalition.serving import Quota
from covey.prover import domains
from covey.prover.errors import CoveyError

POINT_BYTES = sodium.crypto_core_ed25519_BYTES
SCALAR_BYTES = sodium.crypto_core_ed25519_SCALARBYTES
_BOX_BYTES = SecretBox.NONCE_SIZE + SecretBox.MACBYTES
_INDEX_BYTES = 4


class InvalidTransfer(CoveyError):
    """A request or an answer that breaks the protocol, whichever messages were chosen."""


@dataclass(frozen=True)
class Choice:
    """The receiver's secret: a blinding scalar for each index that it wants, layer by layer."""

    blinds: Mapping[int, bytes] = field(repr=False)

    @staticmethod
    def of(indices: Sequence[int]) -> "Choice":
        return Choice({index: random_secret() for index in indices})


def random_secret() -> bytes:
    return sodium.crypto_core_ed25519_scalar_reduce(secrets.token_bytes(2 * SCALAR_BYTES))


def make_request(session: bytes, choice: Choice) -> bytes:
    """The receiver's request: uniform points of the group, which say nothing of the choice."""
    return b"".join(_multiply(blind, _point_of(session, j)) for j, blind in choice.blinds.items())


def make_answer(
    session: bytes,
    secret: bytes,
    request: bytes,
    quotas: Sequence[Quota],
    messages: Sequence[bytes],
) -> bytes:
    """Let the receiver read its budget in each layer. Answer no second request in one session."""
    budget = sum(quota.budget for quota in quotas)
    if len(request) != budget * POINT_BYTES:
        raise InvalidTransfer(f"the request must hold exactly {budget} points")
    points, signed, boxes = iter(split_evenly(request, POINT_BYTES)), list[bytes](), list[bytes]()
    for layer, quota in enumerate(quotas):
        key = _layer_secret(secret, layer)
        try:
            # libsodium refuses a point outside the group of prime order.
            signed += [_multiply(key, point) for point in islice(points, quota.budget)]
        except CryptoError:
            raise InvalidTransfer("the request holds a point that is not in the group") from None
        boxes += (
            _box(session, j, _multiply(key, _point_of(session, j))).encrypt(messages[j])
            for j in quota.offered
        )
    return b"".join([*signed, *boxes])


def answer_size(budget: int, sizes: Mapping[int, int]) -> int:
    return budget * POINT_BYTES + sum(sizes.values()) + len(sizes) * _BOX_BYTES


def open_answer(
    session: bytes, choice: Choice, answer: bytes, sizes: Mapping[int, int]
) -> dict[int, bytes]:
    """The chosen messages that decrypt, given the size of each message on offer.

    One that does not is left out and raises nothing: a failure would depend on the choice.
    """
    budget, offered = len(choice.blinds), sorted(sizes)
    if len(answer) != answer_size(budget, sizes):
        raise InvalidTransfer("the answer has the wrong length")
    lengths = (sizes[j] + _BOX_BYTES for j in offered)
    starts = dict(zip(offered, accumulate(lengths, initial=budget * POINT_BYTES), strict=False))
    signed = split_evenly(answer[: budget * POINT_BYTES], POINT_BYTES)
    messages = {}
    for (j, blind), point in zip(choice.blinds.items(), signed, strict=True):
        with suppress(CryptoError):
            box = _box(
                session, j, _multiply(sodium.crypto_core_ed25519_scalar_invert(blind), point)
            )
            messages[j] = box.decrypt(answer[starts[j] : starts[j] + sizes[j] + _BOX_BYTES])
    return messages


def split_evenly(data: bytes, size: int) -> list[bytes]:
    return [data[start : start + size] for start in range(0, len(data), size)]


def _layer_secret(secret: bytes, layer: int) -> bytes:
    digest = hashlib.sha512(domains.TRANSFER_LAYER + layer.to_bytes(_INDEX_BYTES) + secret).digest()
    return sodium.crypto_core_ed25519_scalar_reduce(digest)


def _multiply(scalar: bytes, point: bytes) -> bytes:
    return sodium.crypto_scalarmult_ed25519_noclamp(scalar, point)


def _point_of(session: bytes, index: int) -> bytes:
    """Hash an index to a uniform point. It adds two, as Elligator 2 reaches half the group."""
    digest = hashlib.sha512(
        domains.TRANSFER_INDEX + index.to_bytes(_INDEX_BYTES) + session
    ).digest()
    halves = map(sodium.crypto_core_ed25519_from_uniform, split_evenly(digest, POINT_BYTES))
    return sodium.crypto_core_ed25519_add(*halves)


def _box(session: bytes, index: int, point: bytes) -> SecretBox:
    material = domains.TRANSFER_KEY + index.to_bytes(_INDEX_BYTES) + point + session
    return SecretBox(hashlib.sha256(material).digest())
