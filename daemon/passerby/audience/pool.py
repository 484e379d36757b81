"""Pools a track's estimates into one steady profile, in memory that does not grow."""

from collections import deque
from collections.abc import Collection
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from passerby.audience.events import Profile, Shares
from passerby.audience.profile import age_and_group, age_quantiles, choose, to_profile
from passerby.audience.types import ADULT_AGE, AGE_BINS, CLASSES, Estimate, Floats
from passerby.vocabulary import Eyes

MOMENTARY, MOMENT_S = ("smile", "eyes"), 1.0
MIN_SAMPLES = 2
SETTLED_WEIGHT = 4.0
AGE_STEP = 2  # years that the pooled age must move before the published one follows


def weighted_median(weights: ArrayLike) -> float:
    """The index that splits the weight in half; at a tie, midway to the next one with weight."""
    running = np.cumsum(weights)
    half = running[-1] / 2
    return float(running.searchsorted([half * (1 - 1e-9), half * (1 + 1e-9)]).mean())


class Pool:
    """Weighted votes are a mean of probabilities: seeing a frame again adds no confidence."""

    def __init__(self, published: Collection[str], *, profile_minors: bool = False) -> None:
        self._published, self._profile_minors = published, profile_minors
        self.samples = 0
        self.minor = False
        self.profile = to_profile({}, published)
        self._weight = 0.0
        self._sums: dict[str, Floats] = {}
        self._ages = np.zeros(AGE_BINS + 1)
        self._recent: deque[tuple[float, float, dict[str, Floats]]] = deque(maxlen=32)
        self._tallies = {trait: dict.fromkeys(CLASSES[trait], 0) for trait in MOMENTARY}
        self._labels: dict[str, Any] = {}

    @property
    def settled(self) -> bool:
        return self._weight >= SETTLED_WEIGHT

    def add(self, estimate: Estimate, t: float, *, publish: bool = True) -> None:
        weight = max(estimate.quality, 1e-3)
        self.samples += 1
        self._weight += weight
        moment = {}
        for trait, probabilities in estimate.probabilities.items():
            if trait in MOMENTARY:
                moment[trait] = probabilities * weight
                self._tallies[trait][choose(trait, probabilities).value] += 1
            else:
                self._sums[trait] = self._sums.get(trait, 0) + probabilities * weight
        self._recent.append((t, weight, moment))
        while t - self._recent[0][0] > MOMENT_S:
            self._recent.popleft()
        if "age" in estimate.probabilities:
            self._ages[round(age_quantiles(estimate.probabilities["age"])[1])] += weight
        if publish and self.samples >= MIN_SAMPLES:
            self._relabel()

    def forget_moment(self, t: float) -> None:
        """Smile and eyes become unknown once a second has passed with no estimate."""
        if self._labels and self._recent and t - self._recent[-1][0] > MOMENT_S:
            self._recent.clear()
            self._labels |= dict.fromkeys(MOMENTARY)
            self.profile = self._shown()

    def _relabel(self) -> None:
        means = {trait: total / self._weight for trait, total in self._sums.items()}
        recent_weight = sum(weight for _, weight, _ in self._recent)
        for trait in self._recent[-1][2]:
            means[trait] = sum(moment[trait] for *_, moment in self._recent) / recent_weight  # type: ignore[assignment]
        labels = self._labels
        for trait in means.keys() & CLASSES.keys():
            labels[trait] = choose(trait, means[trait], labels.get(trait))
        if "age" in means:
            years, shown = weighted_median(self._ages), labels.get("age")
            # Becoming a minor never waits.
            if (
                shown
                and abs(years - shown.value) < AGE_STEP
                and not years < ADULT_AGE <= shown.value
            ):
                years = shown.value
            labels["age"], labels["age_group"] = age_and_group(means, years)
            self.minor = years < ADULT_AGE or labels["age_group"].value in ("infant", "child")
        self.profile = self._shown()

    @property
    def _withheld(self) -> bool:
        return self.minor and not self._profile_minors

    def _shown(self) -> Profile:
        labels = {"age_group": self._labels["age_group"]} if self._withheld else self._labels
        return to_profile(labels, self._published)

    def shares(self) -> Shares:
        if self._withheld or not self._labels:
            return Shares()
        smile, eyes = (
            [round(looks / self.samples, 2) for looks in self._tallies[trait].values()]
            for trait in MOMENTARY
        )
        return Shares(
            smile[1] if any(smile) else None,
            dict(zip(get_args(Eyes), eyes, strict=True)) if any(eyes) else None,
        )
