"""A capture that has closed, and the names that it goes by."""

from dataclasses import dataclass
from hashlib import sha256
from typing import NamedTuple

from inkverify.captures.digest import Head, former_digest_of
from inkverify.ink.samples import Samples

__all__ = ["Capture", "Head", "Name", "derive_id", "spare_id"]


def derive_id(*parts: str) -> str:
    """An id that is the same on every worker. Lengths go in, so no two lists of parts collide."""
    return sha256("".join([f"{len(part)}:{part}" for part in parts]).encode()).hexdigest()[:32]


def spare_id(id: str, digest: str | None) -> str:
    """What names the answer to some content, when other content has taken its own `id`."""
    return derive_id(id, digest or "")


class Name(NamedTuple):
    signer_id: str
    terminal_id: str
    capture_id: str

    @property
    def reply_id(self) -> str:
        """What its reply is stored under."""
        return derive_id("decision", *self)


@dataclass(slots=True)
class Capture:
    """Times are the broker's, in milliseconds. `ink` is the samples, or the reason why there are none."""

    name: Name
    head: Head
    began_at: int
    received_at: int
    ink: Samples | str
    digest: str | None = None  # None unless every packet came

    def has_digest(self, digest: str) -> bool:
        """Whether a stored decision with this digest was made of this very capture."""
        return digest == self.digest or digest == former_digest_of(self.head, self.ink)
