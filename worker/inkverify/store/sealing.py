"""AES-GCM over everything that is stored about a signer.

In this module a key is always an encryption key. A sealed value is: format (1 byte), key id (4), nonce (12),
ciphertext and tag. Each signer has a key of their own, derived from the operator's. That binds a value to its
signer, and keeps every key far below the 2^32 messages that random nonces allow.
"""

import base64
import hmac
import os
from collections.abc import Sequence
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from inkverify.settings import Settings

_FORMAT = b"\x01"
_NONCE_AT = 5
# The header is random and never reused, so it also serves as the value's version.
HEADER_BYTES = 17


class DamagedError(ValueError):
    """A stored value does not open."""


class UnknownKeyError(DamagedError):
    """A stored value names a key that this process does not hold."""


def new_key() -> str:
    return base64.b64encode(os.urandom(32)).decode()


def key_id_of(sealed: bytes) -> bytes:
    return sealed[1:_NONCE_AT]


class Keyring:
    """It opens with any of its keys, and seals with the `active` one."""

    def __init__(self, keys: Sequence[bytes]) -> None:
        self.keys = {hmac.digest(key, b"key id", "sha256")[:4]: key for key in keys}
        self.active = next(iter(self.keys))

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        text = settings.key.get_secret_value() if settings.key else ""
        if settings.key_file:
            text += " " + settings.key_file.read_text()
        if not (words := text.replace(",", " ").split()):
            raise ValueError(
                "no encryption key: set INKVERIFY_KEY or INKVERIFY_KEY_FILE (`inkverify secret new` makes one)"
            )
        try:
            keys = [base64.b64decode(word, validate=True) for word in words]
        except ValueError:
            keys = [b""]
        if any(len(key) != 32 for key in keys):
            raise ValueError(
                "an encryption key must be 32 bytes in base64 (`inkverify secret new` makes one)"
            )
        return cls(keys)


class Seal:
    """Seals and opens the values of one owner. A value opens only under the name that it was sealed for."""

    __slots__ = ("_ciphers", "_keyring", "owner")

    def __init__(self, keyring: Keyring, owner: str) -> None:
        self._keyring, self.owner = keyring, owner
        self._ciphers: dict[bytes, AESGCM] = {}

    def _cipher(self, key_id: bytes) -> AESGCM:
        if (cipher := self._ciphers.get(key_id)) is None:
            if (key := self._keyring.keys.get(key_id)) is None:
                raise UnknownKeyError(
                    f"it was encrypted with key {key_id.hex()}, which is not among those given"
                )
            cipher = self._ciphers[key_id] = AESGCM(
                hmac.digest(key, f"owner {self.owner}".encode(), "sha256")
            )
        return cipher

    def encrypt(self, name: str, plain: bytes) -> bytes:
        key_id, nonce = self._keyring.active, os.urandom(12)
        return b"".join((_FORMAT, key_id, nonce, self._cipher(key_id).encrypt(nonce, plain, name.encode())))

    def decrypt(self, name: str, sealed: bytes) -> bytes:
        if sealed[:1] != _FORMAT or len(sealed) < HEADER_BYTES:
            raise DamagedError("it is not in a format that this version reads")
        nonce, body = sealed[_NONCE_AT:HEADER_BYTES], memoryview(sealed)[HEADER_BYTES:]
        try:
            return self._cipher(key_id_of(sealed)).decrypt(nonce, body, name.encode())
        except InvalidTag:
            raise DamagedError("it was altered, or belongs elsewhere") from None
