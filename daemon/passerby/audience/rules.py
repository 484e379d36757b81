"""Turns the operator's rules on and off."""

import math
from collections.abc import Collection, Sequence

from passerby.audience.events import Trigger
from passerby.audience.viewer import Viewer
from passerby.settings.rules import RuleSettings


class _Rule:
    def __init__(self, settings: RuleSettings) -> None:
        self.settings, self._traits = settings, settings.traits
        self.wanted = False  # on, unless a higher priority is
        self.off_at = -math.inf
        self._differs_since: float | None = None

    def _matches(self, viewer: Viewer) -> bool:
        rule = self.settings
        if self._traits and viewer.pool.minor:
            return False
        for trait, accepted in self._traits.items():
            label = getattr(viewer.pool.profile, trait)
            if not label or label.value not in accepted or label.confidence < rule.min_confidence:
                return False
        return (
            rule.looking in (None, viewer.attention.looking)
            and viewer.attention.seconds >= rule.min_attention_s
            and viewer.dwell_s >= rule.min_dwell_s
            and rule.min_distance_m <= viewer.distance_m <= (rule.max_distance_m or math.inf)
            and (rule.zone is None or rule.zone in viewer.zones)
        )

    def update(self, viewers: Collection[Viewer], t: float) -> None:
        rule = self.settings
        if rule.unless_minor and any(viewer.pool.minor for viewer in viewers):
            self.reset()
            return
        count = sum(map(self._matches, viewers))
        met = rule.min_count <= count and (rule.max_count is None or count <= rule.max_count)
        if met == self.wanted:
            self._differs_since = None
            return
        if self._differs_since is None:
            self._differs_since = t
        if t - self._differs_since >= (rule.hold_s if met else rule.release_s):
            self.wanted, self._differs_since = met, None

    def reset(self) -> None:
        self.wanted, self._differs_since = False, None


class Rules:
    def __init__(self, rules: Sequence[RuleSettings]) -> None:
        self._rules = {rule.name: _Rule(rule) for rule in sorted(rules, key=lambda r: -r.priority)}
        self.active: tuple[str, ...] = ()

    def update(self, viewers: Collection[Viewer], t: float) -> list[Trigger]:
        ready = []
        for rule in self._rules.values():
            rule.update(viewers, t)
            if rule.wanted and t - rule.off_at >= rule.settings.cooldown_s:
                ready.append(rule.settings)
        return self._switch_to(tuple(r.name for r in ready if r.priority == ready[0].priority), t)

    def clear(self, t: float) -> list[Trigger]:
        for rule in self._rules.values():
            rule.reset()
        return self._switch_to((), t)

    def _switch_to(self, active: tuple[str, ...], t: float) -> list[Trigger]:
        before, self.active = self.active, active
        ended = [name for name in before if name not in active]
        for name in ended:
            self._rules[name].off_at = t
        started = [Trigger(t, name, active=True) for name in active if name not in before]
        return [Trigger(t, name, active=False) for name in ended] + started
