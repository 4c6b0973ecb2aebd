import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from inkverify import Signature, load_engine
from inkverify.cli import main
from inkverify.engines.elastic import fusion
from inkverify.engines.elastic.encoder import as_weights, encode
from inkverify.engines.elastic.engine import lay_out, posed_trace
from inkverify.engines.elastic.frames import time_functions
from inkverify.engines.model_file import read_model
from inkverify.ink.synthetic import SyntheticSigner
from inkverify.lab.corpora import load_corpus
from inkverify.lab.protocol import Kind
from inkverify.lab.synthesis.imitation import imitate
from inkverify.lab.training.batches import KIND, batches
from inkverify.lab.training.loss import distances, pull
from inkverify.lab.training.trials import Hand
from tests.lab.test_calibration import write_corpus

ARRAYS = read_model("elastic").arrays
WEIGHTS = as_weights(ARRAYS)
HANDS = [Hand([Signature.from_strokes(SyntheticSigner(s).genuine(n)) for n in range(4)]) for s in range(6)]


@pytest.fixture
def network():
    pytest.importorskip("jax", reason="needs the extra `train`")
    return pytest.importorskip("inkverify.lab.training.network")


@pytest.fixture
def batch():
    return next(batches(HANDS, np.random.default_rng(0)))


def train(*args):
    return CliRunner().invoke(main, ["train", *map(str, args)])


def test_a_batch_has_every_kind_of_pair_without_real_forgeries(batch):
    assert set(batch.pairs[:, KIND]) == set(Kind)


def test_an_imitation_scores_between_the_owner_and_a_stranger():
    engine, rng = load_engine(), np.random.default_rng(0)
    scores = [
        [
            engine.verify(engine.enrol(own[:3]), probe).score
            for probe in (own[3], imitate(own[3], rng), other[0])
        ]
        for (own, *_), (other, *_) in zip(HANDS, HANDS[::-1], strict=True)
    ]
    owner, imitation, stranger = np.mean(scores, axis=0)
    assert owner > imitation > stranger


def test_the_distance_that_is_trained_is_the_one_that_the_engine_measures():
    reference, probe = HANDS[0].genuine[:2]
    engine = load_engine()
    measured = engine.examine(engine.enrol([reference]), probe).terms[fusion.DISTANCE]
    both = [
        encode(*time_functions(posed_trace(s, lay_out([reference]))), WEIGHTS) for s in (probe, reference)
    ]
    spans = np.array([[0, len(both[0])], [len(both[0]), sum(map(len, both))]])
    trained, _ = distances(np.concatenate(both), spans, np.array([[0, 1, Kind.GENUINE, True]]))
    assert trained[0] == pytest.approx(measured, abs=0.02)


def test_the_gradient_of_a_distance_agrees_with_finite_differences(batch):
    encoded, pair = encode(batch.motion, batch.pressure, WEIGHTS), batch.pairs[:1]
    gradient = np.zeros_like(encoded)
    pull(encoded, batch.spans, pair[0], *distances(encoded, batch.spans, pair)[1][0], 1.0, gradient)
    step = np.float32(2e-4) * np.sign(gradient)
    above, below = (distances(encoded + side * step, batch.spans, pair)[0][0] for side in (1, -1))
    assert (above - below) / 2 == pytest.approx((gradient * step).sum(), rel=0.03)


def test_jax_encodes_a_batch_as_the_kernel_encodes_each_signature(network, batch):
    together = network.forward(ARRAYS, batch.motion, batch.pressure, batch.inside)
    for start, end in batch.spans:
        alone = encode(batch.motion[start:end], batch.pressure[start:end], WEIGHTS)
        np.testing.assert_allclose(together[start:end], alone, atol=1e-4)


def test_the_same_seed_trains_the_same_weights(network):
    one, same, other = (network.train_encoder(HANDS, None, 20, [seed], lambda: None) for seed in (0, 0, 1))
    assert all((one[name] == same[name]).all() for name in one)
    assert (one["first"] != other["first"]).any()


def test_training_from_scratch_is_tested_on_signers_that_each_fold_lacks(network, tmp_path):
    corpus, out, folds = write_corpus(tmp_path / "shop", 10, 3, 3), tmp_path / "m.npz", tmp_path / "folds"
    options = ["--steps", 20, "--folds", 2, "--false-accept", "10%", "--keep-folds", folds, "--json"]
    result = train(corpus, "--from-scratch", "--out", out, *options)
    assert json.loads(result.stdout)["held_out"][0]["tests"]["skilled"]["eer"] < 10
    prints = {signer.id: signer.fingerprints[0] for signer in load_corpus(corpus)}
    assert load_engine("elastic", out).fitted_to == set(prints.values())
    listing = json.loads((folds / "folds.json").read_text())
    assert sorted(signer for fold in listing.values() for signer in fold["shop"]) == sorted(prints)
    for file, held_out in listing.items():
        seen = load_engine("elastic", folds / file).fitted_to
        assert {signer for signer, digest in prints.items() if digest not in seen} == set(held_out["shop"])


def test_genuine_signatures_alone_train_the_shipped_model_further(network, tmp_path):
    result = train(
        write_corpus(tmp_path / "c", 4, 3, 0), "--steps", 20, "--folds", 2, "--out", tmp_path / "m.npz"
    )
    assert "could only get stricter" in result.stderr
    before, after = read_model("elastic"), read_model("elastic", tmp_path / "m.npz")
    assert 0 < np.abs(after.arrays["first"] - before.arrays["first"]).max() < 0.05
    assert after.calibration.thresholds.accept >= before.calibration.thresholds.accept


@pytest.mark.parametrize("signers", [0, 4])
def test_training_from_scratch_needs_no_real_forgery(network, tmp_path, monkeypatch, signers):
    monkeypatch.setattr("inkverify.lab.training.recipe._TAUGHT", range(30))
    monkeypatch.setattr("inkverify.lab.training.recipe._TRIED", range(30, 36))
    corpus = [write_corpus(tmp_path / "c", signers, 3, 0)] if signers else []
    result = train(*corpus, "--from-scratch", "--steps", 20, "--folds", 2, "--out", tmp_path / "m.npz")
    assert "the rates are estimates" in result.stderr
    engine, hand = load_engine("elastic", tmp_path / "m.npz"), SyntheticSigner(50)
    template = engine.enrol([Signature.from_strokes(hand.genuine(n)) for n in range(3)])
    owner, forger = (
        engine.verify(template, Signature.from_strokes(s)) for s in (hand.genuine(9), hand.forgery(0))
    )
    assert (len(engine.fitted_to), owner.outcome) == (signers, "accept")
    assert forger.outcome != "accept"


def test_a_model_of_format_1_is_trained_further(network, tmp_path):
    old = Path(__file__).parents[1] / "engines" / "format-1" / "elastic.npz"
    corpus, out = write_corpus(tmp_path / "c", 4, 3, 0), tmp_path / "m.npz"
    train(corpus, "--model", old, "--steps", 20, "--folds", 2, "--out", out)
    assert load_engine("elastic", out).thresholds().accept >= load_engine("elastic", old).thresholds().accept


@pytest.mark.parametrize(
    ("signers", "cause"), [(4, "two signers in each of the 4 folds"), (0, "name a corpus")]
)
def test_train_refuses_too_little_before_it_starts(network, tmp_path, signers, cause):
    corpus = [write_corpus(tmp_path / "c", signers, 2, 0)] if signers else []
    result = train(*corpus, "--out", tmp_path / "m.npz")
    assert result.exit_code
    assert cause in result.stderr
