"""Reads labels from probabilities, whether of one look or pooled over a track."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from passerby.audience.events import Age, Label, Profile, ProfileWithEthnicity
from passerby.audience.types import AGE_BINS, AGE_GROUP_STARTS, CLASSES, LOWER_FACE, Floats
from passerby.vocabulary import AgeGroup

INTERVAL = (0.1, 0.9)
# The chance that the likeliest value needs, or the trait is null. Having a trait needs more than
# lacking it: enough to be right 85% of the time, also where the trait is rare.
SURE: dict[tuple[str, object], float] = {
    ("gender", "female"): 0.6, ("gender", "male"): 0.6, ("smile", True): 0.75,
    ("eyewear", True): 0.75, ("beard", True): 0.75, ("moustache", True): 0.7,
    ("eyes", "closed"): 0.9,
}  # fmt: skip
LIKELIER = 0.55  # for any other value
KEEP = 0.05  # a value that is shown stays while it is within this of sure
COVERED = 0.05  # a bare mouth seldom scores more, and a masked one often scores under a half
_GROUPS, _GROUP_STARTS = list(AGE_GROUP_STARTS), list(AGE_GROUP_STARTS.values())
_YEAR_EDGES = np.arange(AGE_BINS) + 0.5


def readable(probabilities: Mapping[str, Floats]) -> dict[str, Floats]:
    """Without what a covered mouth hides."""
    covered = "covered" in probabilities and probabilities["covered"][1] > COVERED
    hidden = ("covered", *LOWER_FACE * bool(covered))
    return {trait: chances for trait, chances in probabilities.items() if trait not in hidden}


def choose(trait: str, probabilities: Floats, shown: Label[Any] | None = None) -> Label[Any] | None:
    chances = probabilities.tolist()
    value = CLASSES[trait][chances.index(chance := max(chances))]
    needed = SURE.get((trait, value), LIKELIER)
    if shown and shown.value == value:
        needed -= KEEP
    return Label(value, round(chance, 2)) if chance >= needed else None


def age_quantiles(years: Floats) -> list[float]:
    """The interval's low end, the median and the high end."""
    quantiles = np.interp((INTERVAL[0], 0.5, INTERVAL[1]), years.cumsum(), _YEAR_EDGES)
    return [round(age, 1) for age in quantiles.tolist()]


def group_of(age: float) -> AgeGroup:
    return _GROUPS[sum(age >= start for start in _GROUP_STARTS) - 1]


def group_chances(probabilities: Mapping[str, Floats]) -> dict[AgeGroup, float]:
    shares = probabilities.get("age_group", np.add.reduceat(probabilities["age"], _GROUP_STARTS))
    return dict(zip(_GROUPS, shares.tolist(), strict=True))


def age_and_group(
    probabilities: Mapping[str, Floats], value: float | None = None
) -> tuple[Age, Label[AgeGroup]]:
    """`value`, a track's pooled median, replaces that of the probabilities."""
    low, median, high = age_quantiles(probabilities["age"])
    chances, years = group_chances(probabilities), median if value is None else value
    classified = "age_group" in probabilities
    group = max(chances, key=chances.__getitem__) if classified else group_of(years)
    return Age(years, min(low, years), max(high, years)), Label(group, round(chances[group], 2))


def to_profile(labels: Mapping[str, Any], published: Collection[str]) -> Profile:
    kind = ProfileWithEthnicity if "ethnicity" in published else Profile
    return kind(
        **{k: label for k, label in labels.items() if k.removesuffix("_group") in published}
    )


def raw_profile(probabilities: Mapping[str, Floats], published: Collection[str]) -> Profile:
    """One look's estimate, with nothing withheld."""
    chances = readable(probabilities)
    labels: dict[str, Any] = {t: choose(t, p) for t, p in chances.items() if t in CLASSES}
    if "age" in chances:
        labels["age"], labels["age_group"] = age_and_group(chances)
    return to_profile(labels, published)
