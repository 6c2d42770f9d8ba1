"""A seal: the secrets of a commitment to data, in a file that counts its evaluations.

The file's body never changes. Each evaluation appends one byte, which no crash and no other
process can tear.
"""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import FileIO
from pathlib import Path
from typing import Any

from covey.client.data.examples import DataError
from covey.client.data.labels import Label
from covey.client.data.schema import Schema
from covey.client.standalone.framing import FileKind, InvalidFile, join, split
from covey.client.standalone.model import Model
from covey.client.standalone.public_model import same_commitment, setup_digest
from covey.client.standalone.sealed.evaluation import require_provable
from covey.client.standalone.sealed.form import PublicData
from covey.client.standalone.sealed.records import (
    Digests,
    Labelled,
    Records,
    SealOptions,
    first_reading,
    later_reading,
)
from covey.client.standalone.tags import SEAL_TAG
from covey.prover import domains, formats
from covey.prover.bn254.curve import SCALAR_BYTES
from covey.prover.circuit.data import DataLayout
from covey.prover.circuit.sealed import seal_column_power, seal_shard_size
from covey.prover.files import write_private
from covey.prover.kzg.srs import Srs
from covey.prover.proof.data import DataOpening, commit_data

_FILE = FileKind(formats.SEAL, SEAL_TAG, max_bytes=1 << 24)
_END, _MARK = b"evaluations:", b"+"


@dataclass(frozen=True, eq=False)
class Seal:
    """The secrets of sealed data. `time` names an archive's array of times.

    `schema` is the JSON of the schema that made a table's cells into the sealed inputs, if one did.
    """

    path: Path
    public: PublicData
    time: str
    schema: bytes = field(repr=False)
    salt: bytes = field(repr=False)
    digests: Digests = field(repr=False)
    blinders: tuple[int, ...] = field(repr=False)
    version: int = formats.SEAL.version

    @property
    def commitment(self) -> str:
        return self.public.commitment

    @property
    def examples(self) -> int:
        return self.public.form.examples

    @property
    def evaluations(self) -> int:
        """How many proofs this file has made."""
        return self.path.stat().st_size - len(self._encode())

    @contextmanager
    def counting(self) -> Iterator[list[int]]:
        """Count an evaluation if the block succeeds, and then give its number in the list."""
        body, number = self._encode(), list[int]()
        with FileIO(os.open(self.path, os.O_RDWR | os.O_APPEND), "r+") as file:
            if file.read(len(body)) != body:
                raise InvalidFile(f"{self.path} is no longer this seal")
            yield number
            file.write(_MARK)
            os.fsync(file.fileno())
            number.append(file.tell() - len(body))

    def open(
        self, data: Labelled, srs: Srs, label: Label = None, time: str | None = None
    ) -> tuple[Records, DataOpening]:
        """Read the data and commit to it again. Any other data is refused, with the cause."""
        self.public.check_setup(srs)
        try:
            schema = Schema.model_validate_json(self.schema) if self.schema else None
        except ValueError as error:
            raise InvalidFile("the seal's schema is damaged") from error
        records = later_reading(self.public.form, data, label, time or self.time or None, schema)
        own, sealed = records.digests(), self.digests
        if own != sealed:
            both = zip(("inputs", "labels"), own, sealed, strict=False)
            parts = [name for name, found, wanted in both if found != wanted]
            cause = f"its {' and its '.join(parts)} differ"
            if own.in_any_order == sealed.in_any_order:
                cause = "it has the same examples in another order"
            raise DataError(f"{records.origin} is not the sealed data: {cause}")
        opening = _commit(srs, records, self.blinders)
        if (opening.commitment, _salted(self.salt, own)) != (
            self.public.columns,
            self.public.records,
        ):
            raise DataError(f"the seal's commitment is not to {records.origin}")
        return records, opening

    @classmethod
    def load(cls, path: Path | str) -> "Seal":
        version, rest = _FILE.decode(_FILE.read(path))
        # A power cut may leave a zero in place of a mark.
        body, checksum, end = split(rest.rstrip(_MARK + b"\0"), 3)
        if (checksum, end) != (hashlib.sha256(body).digest(), _END):
            raise InvalidFile("the seal is damaged: it does not match its checksum")
        described, time, schema, salt, *digests, blinders = split(body, 8)
        starts = range(0, len(blinders), SCALAR_BYTES)
        numbers = tuple(int.from_bytes(blinders[at : at + SCALAR_BYTES]) for at in starts)
        public, name = PublicData.decode(described), time.decode(errors="replace")
        return cls(
            Path(path).absolute(), public, name, schema, salt, Digests(*digests), numbers, version
        )

    def _encode(self) -> bytes:
        blinders = b"".join(blinder.to_bytes(SCALAR_BYTES) for blinder in self.blinders)
        body = join(
            [
                self.public.encode(),
                self.time.encode(),
                self.schema,
                self.salt,
                *self.digests,
                blinders,
            ]
        )
        fields = [body, hashlib.sha256(body).digest(), _END]
        return _FILE.encode(self.version, fields)


def seal(data: Labelled, model: Model, srs: Srs, path: Path | str, **options: Any) -> Seal:
    """Commit to labelled data, and write the secrets to `path`, over no other file.

    The model gives only the form of the inputs. `options` are those of `SealOptions`.
    """
    said, exists = SealOptions(**options), f"{path} exists already, and a seal replaces no file"
    if Path(path).exists():
        raise InvalidFile(exists)
    records = first_reading(model, data, said, seal_column_power(srs.size))
    require_provable(records.form)
    opening, salt, digests = _commit(srs, records), secrets.token_bytes(32), records.digests()
    form = records.form.model_dump_json().encode()
    public = PublicData(form, setup_digest(srs), opening.commitment, _salted(salt, digests))
    time = "" if records.form.features else said.time or ""
    schema = records.schema.model_dump_json().encode() if records.schema else b""
    made = Seal(Path(path).absolute(), public, time, schema, salt, digests, opening.blinders)
    try:
        write_private(made.path, made._encode(), replace=False)
    except FileExistsError as error:
        raise InvalidFile(exists) from error
    return made


def check_seal(
    seal: Seal,
    data: Labelled,
    srs: Srs,
    data_commitment: str | None = None,
    *,
    label: Label = None,
    time: str | None = None,
) -> None:
    """For an auditor: return only if the seal, with that commitment, is of exactly this data."""
    if not same_commitment(data_commitment, seal.commitment):
        raise DataError(f"the seal has another commitment, {seal.commitment}")
    seal.open(data, srs, label, time)


def _commit(srs: Srs, records: Records, blinders: tuple[int, ...] | None = None) -> DataOpening:
    form = records.form
    task, power = form.target.task, form.column_power
    shard_size = seal_shard_size(DataLayout(form.layout, form.examples, task), power)
    return commit_data(srs, task, records.cells, records.labels, power, None, blinders, shard_size)


def _salted(salt: bytes, digests: Digests) -> bytes:
    return hashlib.sha256(domains.SEALED_RECORDS + join([salt, *digests])).digest()
