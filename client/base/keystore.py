"""What a keystore must look like before its passphrase is stretched as the file says."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, field_validator, model_validator

# Wallets use 2^18 * 8 * 1 for scrypt, which takes 256 MiB, and up to a million rounds of PBKDF2.
_MOST_SCRYPT_WORK, _MOST_PBKDF2_ROUNDS = 1 << 23, 10_000_000

_Hex = Annotated[str, Field(pattern="^(0x)?([0-9a-fA-F]{2})*$")]


class _AnyCase(BaseModel):
    """Reads keys in any case and ignores unknown ones, since wallets differ in both."""

    @model_validator(mode="before")
    @classmethod
    def _lower(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        return {key.lower(): value for key, value in table.items()}


class _Stretching(_AnyCase):
    salt: _Hex
    dklen: int = Field(ge=32, le=64)  # With fewer bytes, any passphrase would pass the MAC.


class _Scrypt(_Stretching):
    n: int = Field(ge=2)
    r: int = Field(ge=1, le=64)
    p: int = Field(ge=1, le=64)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.n * self.r * self.p > _MOST_SCRYPT_WORK:
            raise ValueError(f"n * r * p is over the limit of {_MOST_SCRYPT_WORK:,}")
        return self


class _Pbkdf2(_Stretching):
    c: int = Field(ge=1, le=_MOST_PBKDF2_ROUNDS)
    prf: Literal["hmac-sha256"]


class _CipherParameters(_AnyCase):
    iv: _Hex


class _Sealed(_AnyCase):
    cipher: Literal["aes-128-ctr"]  # eth-keyfile would read any other as this one
    cipherparams: _CipherParameters
    ciphertext: _Hex
    mac: _Hex


class _UnderScrypt(_Sealed):
    kdf: Literal["scrypt"]
    kdfparams: _Scrypt


class _UnderPbkdf2(_Sealed):
    kdf: Literal["pbkdf2"]
    kdfparams: _Pbkdf2


class Keystore(_AnyCase):
    version: int
    address: str | None = None
    crypto: _UnderScrypt | _UnderPbkdf2 = Field(discriminator="kdf")

    @field_validator("crypto", mode="before")
    @classmethod
    def _known_function(cls, crypto: Any) -> Any:
        """Refuse an unknown function, without repeating the file's text as pydantic would."""
        if not isinstance(crypto, dict) or crypto.get("kdf") not in ("scrypt", "pbkdf2"):
            raise ValueError("kdf must be scrypt or pbkdf2")
        return crypto
