"""Reads a profile from probabilities, whether of one look or pooled over a track."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from passerby.audience.events import Age, Label, Profile, ProfileWithEthnicity
from passerby.audience.types import AGE_BINS, AGE_GROUP_STARTS, CLASSES, Floats
from passerby.vocabulary import AgeGroup

INTERVAL = (0.1, 0.9)
# A rare trait is reported on less than even odds, or most who have it would be missed. Its
# confidence stays the true probability.
LEANINGS = {"eyewear": (1, 3), "beard": (1, 3), "moustache": (1, 9), "eyes": (1, 1, 3)}
SWITCH_ODDS = 1.5  # by which another value must lead before it replaces the one shown
_GROUPS, _GROUP_STARTS = list(AGE_GROUP_STARTS), list(AGE_GROUP_STARTS.values())
_YEAR_EDGES = np.arange(AGE_BINS) + 0.5


def choose(trait: str, probabilities: Floats, shown: Label[Any] | None = None) -> Label[Any]:
    values, chances = CLASSES.get(trait, _GROUPS), probabilities.tolist()
    votes = list(chances)
    for index, leaning in enumerate(LEANINGS.get(trait, ())):
        votes[index] *= leaning
    if shown:
        votes[values.index(shown.value)] *= SWITCH_ODDS
    best = votes.index(max(votes))
    return Label(values[best], round(chances[best], 2))


def age_quantiles(years: Floats) -> list[float]:
    """The interval's low end, the median and the high end."""
    quantiles = np.interp((INTERVAL[0], 0.5, INTERVAL[1]), years.cumsum(), _YEAR_EDGES)
    return [round(age, 1) for age in quantiles.tolist()]


def group_of(age: float) -> AgeGroup:
    return _GROUPS[sum(age >= start for start in _GROUP_STARTS) - 1]


def age_and_group(
    probabilities: Mapping[str, Floats], value: float | None = None
) -> tuple[Age, Label[AgeGroup]]:
    """`value` replaces the median."""
    low, median, high = age_quantiles(probabilities["age"])
    value = median if value is None else value
    age = Age(value, min(low, value), max(high, value))
    if "age_group" in probabilities:
        return age, choose("age_group", probabilities["age_group"])
    group, shares = group_of(value), np.add.reduceat(probabilities["age"], _GROUP_STARTS)
    return age, Label(group, round(float(shares[_GROUPS.index(group)]), 2))


def to_profile(labels: Mapping[str, Any], published: Collection[str]) -> Profile:
    kind = ProfileWithEthnicity if "ethnicity" in published else Profile
    return kind(
        **{k: label for k, label in labels.items() if k.removesuffix("_group") in published}
    )


def raw_profile(probabilities: Mapping[str, Floats], published: Collection[str]) -> Profile:
    """One look's estimate, with nothing withheld."""
    labels: dict[str, Any] = {t: choose(t, p) for t, p in probabilities.items() if t in CLASSES}
    if "age" in probabilities:
        labels["age"], labels["age_group"] = age_and_group(probabilities)
    return to_profile(labels, published)
