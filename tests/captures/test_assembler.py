import pytest
from hypothesis import given
from hypothesis import strategies as st

from inkverify.captures.assembler import Assembler, Limits
from inkverify.captures.capture import Name
from inkverify.client import Upload, cut_into_packets
from inkverify.kafka.offsets import Lease
from inkverify_schemas.limits import MAX_PACKETS, MAX_SAMPLES
from inkverify_schemas.packet import Packet, PacketHead
from tests.acting import T0, genuine


class Partition:
    def __init__(self, assembler=None, captures=100, bytes=1e9):
        self.assembler = assembler or Assembler(Limits(15_000, 150_000, captures, bytes))
        self.lease = Lease("packets", 0)
        self.end, self.captures, self.holds = 0, [], []

    def append(self, packets, at=T0):
        for packet in packets:
            self.end += 1
            self.take(self.assembler.add(self.lease, self.end - 1, at, packet))

    def idle(self, fetches, each_ms=1000):
        for _ in range(fetches):
            self.take(self.assembler.idle(self.lease, each_ms))

    def take(self, closed):
        self.captures += [each.capture for each in closed]
        self.holds += [each.partition.hold(each.offset) for each in closed]
        self.lease.finish(self.lease.take((), self.end), self.assembler.first_open(self.lease))

    @property
    def closed(self):
        return [
            (c.name.capture_id, c.digest and "whole" if not isinstance(c.ink, str) else c.ink)
            for c in self.captures
        ]


def packets(capture="c", terminal="t", n=0, size=40):
    return cut_into_packets(genuine(n), Name("s", terminal, capture), size, context={"order": capture})


@given(st.data(), st.integers(5, 300))
def test_cutting_order_doubling_and_interleaving_do_not_change_a_capture(data, size):
    sent = [packets(f"c{n}", n=n, size=size) for n in range(3)]
    flat = [packet for capture in sent for packet in capture]
    doubles = data.draw(st.lists(st.sampled_from(flat), max_size=5))
    partition = Partition()
    partition.append(data.draw(st.permutations(flat + doubles)))
    whole = {c.name.capture_id: (c.digest, c.head.context) for c in partition.captures}
    assert whole == {
        f"c{n}": (Upload(packets(f"c{n}", n=n, size=5000)).digest, {"order": f"c{n}"}) for n in range(3)
    }


@given(st.data())
def test_reading_again_from_the_safe_offset_finds_every_unanswered_capture_whole(data):
    log = data.draw(st.permutations([packet for n in range(4) for packet in packets(f"c{n}", size=100)]))
    first = Partition()
    first.append(log[: data.draw(st.integers(0, len(log)))])
    answered = set()
    for capture, hold in zip(first.captures, first.holds, strict=True):
        if data.draw(st.booleans()):
            hold.release()
            answered.add(capture.name.capture_id)
    successor = Partition()
    successor.append(log[first.lease.safe_offset() :])
    assert answered | {id for id, state in successor.closed if state == "whole"} == {"c0", "c1", "c2", "c3"}


def test_offset_zero_is_held_and_then_passed():
    partition = Partition()
    partition.append(sent := packets())
    assert partition.lease.safe_offset() == 0
    partition.holds[0].release()
    assert partition.lease.safe_offset() == len(sent)


def test_the_first_copy_of_a_seq_counts():
    partition, real = Partition(), packets()
    partition.append([real[0], real[1], packets(n=1)[1], *real[2:]])
    assert partition.captures[0].digest == Upload(real).digest


def test_captures_that_differ_only_by_terminal_stay_apart():
    partition = Partition()
    for pair in zip(packets(terminal="a"), packets(terminal="b"), strict=True):
        partition.append(pair)
    assert [capture.name.terminal_id for capture in partition.captures] == ["a", "b"]


@pytest.mark.parametrize("missing", [0, 2, -1])
def test_a_capture_with_a_packet_missing_is_incomplete_after_the_timeout(missing):
    partition, sent = Partition(), packets()
    del sent[missing]
    partition.append(sent)
    partition.idle(15)
    assert partition.closed == []
    partition.idle(1)
    assert partition.closed == [("c", "incomplete")]
    assert (partition.assembler.count, partition.assembler.bytes) == (0, 0)


def test_an_outage_in_mid_capture_does_not_make_it_incomplete():
    partition, sent = Partition(), packets()
    partition.append(sent[:2])
    partition.idle(1, each_ms=3_600_000)
    partition.append(packets("other"), at=T0 + 7_200_000)
    partition.append(sent[2:], at=T0 + 9_000_000)
    assert partition.closed == [("other", "whole"), ("c", "whole")]


def test_records_alone_time_a_capture_out_on_a_busy_partition():
    partition = Partition()
    partition.append(packets()[:1])
    for second in range(1, 17):
        partition.append(packets(f"busy{second}"), at=T0 + 1000 * second)
    assert partition.closed.index(("c", "incomplete")) == 15


def test_a_capture_that_keeps_trickling_ends_at_its_longest_life():
    partition = Partition()
    for packet in packets(size=5)[:17]:
        partition.append([packet])
        partition.idle(10)
    assert partition.closed == [("c", "incomplete")]


@pytest.mark.parametrize("gap", [False, True])
def test_clear_cancels_a_capture_even_with_a_packet_missing(gap):
    partition, sent = Partition(), packets()
    partition.append([sent[0], sent[1 + gap].model_copy(update={"end": "cancelled", "strokes": []})])
    partition.idle(16)
    assert partition.closed == [("c", "cancelled")]


def test_too_many_samples_are_refused_without_waiting_for_the_end():
    partition, column = Partition(), [1.0] * (MAX_SAMPLES // 2 + 1)
    head = {"v": 1, "signer_id": "s", "terminal_id": "t", "capture_id": "c"}
    partition.append([Packet(**head, seq=seq, strokes=[{"x": column, "y": column}]) for seq in (0, 1)])
    assert partition.closed == [("c", "too_large")]


@pytest.mark.parametrize("limit", [{"captures": 10}, {"bytes": 75_000}])
def test_a_flood_pushes_out_its_own_oldest_captures_and_no_others(limit):
    partition, honest = Partition(**limit), packets("honest", "quiet")
    partition.append(honest[:1])
    for n in range(50):
        partition.append(packets(f"flood{n}", "noisy")[:1])
    partition.append(honest[1:])
    assert ("honest", "whole") in partition.closed
    pushed_out = [id for id, state in partition.closed if state == "overloaded"]
    assert pushed_out == [f"flood{n}" for n in range(len(pushed_out))]
    assert len(pushed_out) >= 30


def test_a_lost_partition_is_forgotten_without_a_decision():
    lost = Partition()
    kept = Partition(lost.assembler)
    lost.append(packets("lost")[:1])
    kept.append(packets("kept")[:1])
    lost.assembler.drop(lost.lease)
    lost.idle(20)
    kept.idle(20)
    assert kept.closed == [("kept", "incomplete")]
    assert (kept.assembler.count, kept.assembler.bytes) == (0, 0)


def test_a_capture_far_past_the_limits_fails_once_for_each_time_that_it_is_sent():
    partition, column = Partition(), [1.0] * 16
    head = {"v": 1, "signer_id": "s", "terminal_id": "t", "capture_id": "c"}
    for sendings in (1, 2):
        for seq in range(20_000):  # a millisecond apart, and from 10,000 on too many
            at = T0 + partition.end
            if seq < MAX_PACKETS:
                partition.append([Packet(**head, seq=seq, strokes=[{"x": column, "y": column}])], at)
            else:
                partition.end += 1
                refused = PacketHead(**head, seq=seq)
                partition.take(
                    partition.assembler.refuse(partition.lease, partition.end, at, refused, "invalid")
                )
        assert partition.closed == [("c", "too_large")] * sendings
    assert (partition.assembler.count, partition.assembler.bytes) == (0, 0)


def test_a_failed_capture_that_is_sent_again_in_any_order_is_answered_again():
    partition, sent = Partition(), packets()
    partition.append(sent[:1])
    partition.idle(18)
    partition.append(reversed(sent))
    assert partition.closed == [("c", "incomplete"), ("c", "whole")]
