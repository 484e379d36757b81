"""A decision DAG over one-against-one classifiers."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from passerby.audience.types import Floats


def pairs(classes: int) -> list[tuple[int, int]]:
    return list(combinations(range(classes), 2))


def decide(margins: Sequence[float], classes: int) -> tuple[int, float]:
    """The class left standing, and its narrowest win. A positive margin favours a pair's first."""
    margin_of = dict(zip(pairs(classes), margins, strict=True))
    first, last, wins = 0, classes - 1, [np.inf] * classes
    while first < last:
        margin = margin_of[first, last]
        winner = first if margin >= 0 else last
        wins[winner] = min(wins[winner], abs(margin))
        first, last = (first, last - 1) if margin >= 0 else (first + 1, last)
    return first, wins[first]


def probabilities(log_odds: Sequence[float], classes: int) -> Floats:
    """The winner gets the chance of its narrowest win, and the others share the rest."""
    winner, margin = decide(log_odds, classes)
    chance = 1 / (1 + np.exp(-margin))
    result = np.full(classes, (1 - chance) / (classes - 1), np.float32)
    result[winner] = chance
    return result
