"""The policy: what may be said of a person, and whether they may be a minor."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from passerby.audience.profile import age_and_group, choose, group_chances, group_of
from passerby.audience.segment import Segment
from passerby.audience.types import ADULT_AGE, CLASSES
from passerby.vocabulary import AgeGroup

# Chances of being under 18: from which a profile is withheld, under which that is lifted again,
# and under which someone is surely an adult.
WITHHOLD, LIFT, SURELY_ADULT = 0.14, 0.1, 0.01
AGE_STEP = 2  # years that the pooled age must move before the published one follows
GROUP_ODDS = 2.0  # by which another age group must lead before it replaces the one shown


@dataclass(frozen=True)
class Verdict:
    labels: Mapping[str, Any] = field(default_factory=dict)
    groups: Mapping[AgeGroup, float] = field(default_factory=dict)  # the chance of each
    may_be_minor: bool = False
    surely_adult: bool = False

    def revised(self, evidence: Segment) -> "Verdict":
        """It changes only on clear evidence, so that nothing flickers."""
        chances = evidence.chances()
        labels: dict[str, Any] = {
            trait: choose(trait, chances[trait], self.labels.get(trait))
            for trait in CLASSES
            if trait in chances
        }
        if "age" not in chances:
            return Verdict(labels)
        classified = chances.pop("age_group", None)  # by an estimator's own classifier
        groups = group_chances(chances)
        years = self._steady_age(evidence.years, groups)
        labels["age"], labels["age_group"] = age_and_group(chances, years)
        minor = float(chances["age"][:ADULT_AGE].sum())
        if classified is not None and classified[:2].sum() > 0.5:
            minor = 1
        withheld = minor >= (LIFT if self.may_be_minor else WITHHOLD) or years < ADULT_AGE
        return Verdict(labels, groups, withheld, minor < SURELY_ADULT and not withheld)

    def _steady_age(self, years: float, groups: Mapping[AgeGroup, float]) -> float:
        if not (shown := self.labels.get("age")):
            return years
        new, old = group_of(years), group_of(shown.value)
        clear = new == old or groups[new] >= GROUP_ODDS * groups[old]
        return years if clear and abs(years - shown.value) >= AGE_STEP else float(shown.value)
