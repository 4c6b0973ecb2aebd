"""Measuring several things side by side, on a machine whose speed drifts."""

from collections.abc import Callable, Sequence

import numpy as np


def in_turns(measures: Sequence[Callable[[], Sequence[float]]], rounds: int) -> list[list[float]]:
    """For each measure, the median of each of its figures. They take turns, so a slow minute slows them all."""
    medians: list[list[float]] = np.median(
        [[measure() for measure in measures] for _ in range(rounds)], axis=0
    ).tolist()
    return medians
