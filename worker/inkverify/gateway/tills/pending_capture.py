"""One capture on its way through a WebSocket. No I/O."""

from inkverify.captures.assembly import Assembly
from inkverify.captures.claim import Claim
from inkverify.ink.errors import InkError
from inkverify_schemas.decision import Decision
from inkverify_schemas.limits import MAX_SAMPLES
from inkverify_schemas.packet import Packet


class PendingCapture:
    """What the till has sent, what Kafka has acknowledged, and the decisions heard under its name."""

    def __init__(self) -> None:
        self._assembly = Assembly()
        self._hashes: dict[int, int] = {}
        self._heard: list[Decision] = []
        self._unacknowledged = 0
        self.claim = Claim()
        self.repeated = False

    @property
    def done(self) -> bool:
        """Whether it is whole, and was not cancelled."""
        return self._assembly.whole and self._assembly.ends[self._assembly.next] == "done"

    def has(self, seq: int) -> bool:
        return seq in self._assembly.packets

    def contradicts(self, seq: int, encoded: bytes) -> bool:
        """Other content under a known seq: the till has begun another capture under the same id."""
        return self.has(seq) and self._hashes[seq] != hash(encoded)

    def add(self, packet: Packet, encoded: bytes) -> None:
        # The packet that passes the limit still goes on, and makes the worker answer `too_large`.
        if self._assembly.too_large and not self.has(packet.seq):
            raise InkError("too_large", f"the signature has more than {MAX_SAMPLES} samples")
        self.repeated |= not self._assembly.add(packet)
        self._hashes.setdefault(packet.seq, hash(encoded))
        self._unacknowledged += 1
        if self._assembly.whole and not self.claim.digest:
            self.claim = self.claim.completed(self._assembly)

    def acknowledge(self, at_ms: int | None) -> None:
        """`at_ms` is the broker's time, or None if it did not take the packet."""
        self._unacknowledged -= 1
        if self.claim.since_ms is None:
            self.claim = self.claim._replace(since_ms=at_ms)

    def hear(self, decision: Decision) -> None:
        """When packets are sent again, their decision may come before the last of them."""
        self._heard = [*self._heard[-3:], decision]

    def answer(self) -> Decision | None:
        if self._unacknowledged:
            return None
        # A till that began at packet 0 is sending them all, so its digest is worth waiting for.
        all_sent = self.claim.digest or (self._assembly.ends and not self.has(0))
        for decision in self._heard:
            if (all_sent or decision.digest is None) and self.claim.fits(decision):
                return decision
        return None
