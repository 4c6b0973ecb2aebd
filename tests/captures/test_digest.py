import json
import struct
import subprocess
from hashlib import sha256
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inkverify.captures.capture import Name
from inkverify.client import Upload, cut_into_packets
from inkverify.signers.batch import SignerBatch
from inkverify.signers.reply import Reply
from inkverify.signers.signer import Signer
from inkverify_schemas.decision import Decision
from inkverify_schemas.ink import Device, Ink
from inkverify_schemas.packet import Packet
from tests.acting import T0, capture_request

ROOT = Path(__file__).parents[2]
VECTORS = json.loads((ROOT / "docs/digest-vectors.json").read_text())
NAME = Name("s", "t", "c")
INK = Ink(strokes=[{"x": [31.5, 33], "y": [80, 78], "t": [0, 10]}], device=Device(rotation=90))
CONTEXT = {"order": "é", "amount": 12.5}
# Of that ink and context, as the code that wrote format 1 computed it.
FORMER = "e33434a6df61458385fa4da2ea7ee93fa34d3a1112e3c4c5d20f79ed0d37e97e"


def digest(packets):
    return Upload(Packet.model_validate_json(json.dumps(packet)) for packet in packets).digest


def in_node(captures):
    code = f"""
        import {{ digest }} from {json.dumps((ROOT / "examples/till.mjs").as_uri())};
        import {{ readFileSync }} from "node:fs";
        console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map(digest)));"""
    command = ["node", "--input-type=module", "-e", code]
    return json.loads(
        subprocess.run(command, input=json.dumps(captures), text=True, check=True, stdout=-1).stdout
    )


def test_python_and_the_node_till_reproduce_the_published_vectors():
    captures, published = [vector["packets"] for vector in VECTORS], [vector["digest"] for vector in VECTORS]
    assert list(map(digest, captures)) == in_node(captures) == published


def test_the_first_vector_is_the_bytes_that_the_manual_describes():
    head = b'{"context":{},"level":"standard","purpose":"verify","rotation":0,"y_up":false}'
    numbers = [1, 1, 1, 0, 31.5, 33, 34, 80, 78, 0.1, 0, 10, 20, 0.3, 0.5, 1]
    assert head.decode() == VECTORS[0]["head"]
    assert sha256(head + struct.pack("<16d", *numbers)).hexdigest() == VECTORS[0]["digest"]


numbers = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**70), 2**70)
values = st.recursive(
    st.none() | st.booleans() | numbers | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)
pieces = st.integers(0, 3).flatmap(
    lambda size: st.fixed_dictionaries(
        dict.fromkeys("xy", column := st.lists(numbers, min_size=size, max_size=size)),
        optional={"n": st.none() | st.integers(0, 2), "t": st.none() | column, "p": column},
    )
)


def test_python_and_the_node_till_agree_on_any_capture():
    captures = []

    @given(st.dictionaries(st.text(max_size=3), values, max_size=4), st.lists(pieces, max_size=5))
    def collect(context, strokes):
        captures.append(
            [{"v": 1, **NAME._asdict(), "seq": 0, "end": "done", "context": context, "strokes": strokes}]
        )

    collect()
    assert list(map(digest, captures)) == in_node(captures)


@pytest.mark.parametrize("number", [float("nan"), float("inf"), 10**400])
def test_a_number_that_no_double_holds_counts_as_null(number):
    odd, null = (Upload(cut_into_packets(INK, NAME, context={"a": value})).digest for value in (number, None))
    assert odd == null


def test_each_level_has_its_own_digest():
    uploads = [Upload(cut_into_packets(INK, NAME, level=level)) for level in ("low", "standard", "high")]
    assert len({upload.digest for upload in uploads}) == 3


@pytest.mark.parametrize(
    ("head", "same"),
    [
        ({"context": CONTEXT}, True),
        ({"context": {"amount": 5}}, False),
        ({"context": CONTEXT, "level": "high"}, False),
    ],
)
def test_a_capture_sent_again_across_the_upgrade_gets_its_stored_decision_and_no_other_does(head, same):
    times = dict.fromkeys(["received_at", "decided_at"], "2027-01-01T00:00:00Z")
    stored = Decision(
        decision_id="d",
        **NAME._asdict(),
        digest=FORMER,
        purpose="verify",
        outcome="accept",
        reason="match",
        **times,
    )
    reply = Reply(FORMER, [("decisions", stored.model_dump_json().encode())])
    upload = Upload(cut_into_packets(INK, NAME, **head))
    request = capture_request(INK, T0, NAME.capture_id, NAME.signer_id, NAME.terminal_id, **head)
    published = SignerBatch(Signer("s"), {NAME.reply_id: reply}).take(request, T0, policy=None)
    assert json.loads(published[0][1])["reason"] == ("match" if same else "capture_id_reused")
    assert (published == reply.messages) == upload.is_answered_by(stored) == same
