"""What a worker publishes to the topic `ink`: a capture as it was sent, and the references it was compared with.

Only the label of a record can be read without a key. That is enough for the ledger to file it and to sign it.
"""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any, NamedTuple, Self

import cramjam
import msgpack
import numpy as np

from inkverify.ink.samples import Samples
from inkverify.store.sealing import DamagedError, Keyring, Seal

_FORMAT = 1


class CaptureInk(NamedTuple):
    """`references` are as `Signature.to_bytes` gives them, or None where it is not known which they were."""

    samples: Samples
    references: Sequence[bytes] | None

    def to_bytes(self) -> bytes:
        """Pads send few digits, so the columns shrink well. The references are compact already."""
        ink = self.samples
        columns = b"".join([column.data for column in (ink.x, ink.y, ink.t, ink.p) if column is not None])
        squeezed = memoryview(cramjam.snappy.compress_raw(columns))
        packed: bytes = msgpack.packb(
            (_FORMAT, ink.starts.tolist(), ink.t is not None, ink.p is not None, squeezed, self.references)
        )
        return packed

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        starts, timed, pressed, squeezed, references = _unpack(data)
        rows = np.frombuffer(bytes(cramjam.snappy.decompress_raw(squeezed)), "<f8").reshape(
            2 + timed + pressed, -1
        )
        t, p = rows[2] if timed else None, rows[-1] if pressed else None
        return cls(Samples(rows[0], rows[1], t, p, np.array(starts, np.int64)), references)


class SealedInk(NamedTuple):
    """`fingerprint` is the SHA-256 of what is encrypted, so it stays the same under a new key."""

    decision_id: str
    signer_tag: str
    received_at: int
    fingerprint: bytes
    sealed: bytes

    def to_bytes(self) -> bytes:
        packed: bytes = msgpack.packb((_FORMAT, *self))
        return packed

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        fields = _unpack(data)
        if [type(field) for field in fields] != [str, str, int, bytes, bytes]:
            raise DamagedError("it cannot be decoded")
        return cls(*fields)

    def decrypt(self, keyring: Keyring) -> bytes:
        """What `CaptureInk.from_bytes` reads."""
        return Seal(keyring, self.signer_tag).decrypt(_name(self.decision_id), self.sealed)

    def encrypted_anew(self, keyring: Keyring) -> bytes:
        return Seal(keyring, self.signer_tag).encrypt(_name(self.decision_id), self.decrypt(keyring))


def seal_ink(seal: Seal, decision_id: str, received_at: int, ink: CaptureInk) -> bytes:
    """The value for the topic. `seal` is the signer's own, and `received_at` the capture's."""
    plain = ink.to_bytes()
    sealed = seal.encrypt(_name(decision_id), plain)
    return SealedInk(decision_id, seal.owner, received_at, sha256(plain).digest(), sealed).to_bytes()


def _name(decision_id: str) -> str:
    return f"ledger:{decision_id}"


def _unpack(data: bytes) -> list[Any]:
    try:
        version, *fields = msgpack.unpackb(data)
    except (ValueError, TypeError):
        raise DamagedError("it cannot be decoded") from None
    if version != _FORMAT:
        raise DamagedError("it is not in a format that this version reads")
    return list(fields)
