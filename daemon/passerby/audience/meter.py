"""Adds up the audience over a stretch of time: the life of the daemon, or one play."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import get_args

from passerby.audience.events import Audience, Event, Track, TrackEnd
from passerby.vocabulary import AgeGroup, Gender

SECONDS = ("observed_s", "dwell_s", "attention_s")
COUNTS = ("plays", "tracks", "watchers", "watchers_2s", *get_args(Gender), *get_args(AgeGroup))
MEASURES = (*SECONDS, *COUNTS)
ALWAYS_KNOWN = ("plays", "observed_s")
LONG_LOOK_S = 2.0
MAX_GAP_S = 5.0  # a longer silence between messages was not observed
MAX_PERIODS = 8  # of a track's seconds that can still be taken back

Tally = defaultdict[str, float]
Changes = defaultdict[int, Tally]  # by period


def new_tally() -> Tally:
    return defaultdict(float)


@dataclass
class _Credit:
    """What one track has added, so that it can be put right as more becomes known."""

    period: int  # where it is counted
    last: tuple[float, float]  # its dwell and attention when last seen here
    attention_s: float = 0.0
    counts: frozenset[str] = frozenset()
    seconds: Changes = field(default_factory=lambda: defaultdict(new_tally))


class Meter:
    def __init__(self, start: Audience | None = None) -> None:
        """Time that the tracks of `start` have already spent is not counted."""
        self._changes: Changes = defaultdict(new_tally)
        self._credits: dict[int, _Credit] = {}
        self._already = {t.id: (t.dwell_s, t.attention_s) for t in start.tracks} if start else {}
        self._seeing_since = start.t if start and start.camera == "ok" else None

    def observe(self, events: Iterable[Event], period: int) -> None:
        for event in events:
            if isinstance(event, Audience):
                if self._seeing_since is not None and 0 < event.t - self._seeing_since <= MAX_GAP_S:
                    self._changes[period]["observed_s"] += event.t - self._seeing_since
                self._seeing_since = event.t if event.camera == "ok" else None
                for track in event.tracks:
                    self._credit(track, period)
            elif isinstance(event, TrackEnd):
                self._credit(event.track, period)
                self._already.pop(event.track.id, None)
                credit = self._credits.pop(event.track.id, None)
                if credit and event.reason == "static":
                    self._take_back(credit)

    def count_play(self, period: int) -> None:
        self._changes[period]["plays"] += 1

    def take_changes(self) -> Changes:
        changes, self._changes = self._changes, defaultdict(new_tally)
        return changes

    def _credit(self, track: Track, period: int) -> None:
        now = track.dwell_s, track.attention_s
        if (credit := self._credits.get(track.id)) is None:
            before = self._already.get(track.id, (0.0, 0.0))
            if now == before:  # last seen before this stretch began
                return
            credit = self._credits[track.id] = _Credit(period, before)
        dwell, attention = now[0] - credit.last[0], now[1] - credit.last[1]
        credit.last = now
        for tally in (self._changes[period], credit.seconds[period]):
            tally["dwell_s"] += dwell
            tally["attention_s"] += attention
        if len(credit.seconds) > MAX_PERIODS:
            del credit.seconds[next(iter(credit.seconds))]
        credit.attention_s += attention
        counts = {
            "tracks",
            *(label.value for label in (track.profile.gender, track.profile.age_group) if label),
        }
        if credit.attention_s > 0:
            counts.add("watchers")
        if credit.attention_s >= LONG_LOOK_S - 1e-6:
            counts.add("watchers_2s")
        self._recount(credit, frozenset(counts))

    def _recount(self, credit: _Credit, counts: frozenset[str]) -> None:
        for name in counts ^ credit.counts:
            self._changes[credit.period][name] += 1 if name in counts else -1
        credit.counts = counts

    def _take_back(self, credit: _Credit) -> None:
        """A poster was never an audience."""
        self._recount(credit, frozenset())
        for period, seconds in credit.seconds.items():
            for name, amount in seconds.items():
                self._changes[period][name] -= amount


def figures(tally: Mapping[str, float]) -> dict[str, float | None]:
    """Every measure, rounded. Where nothing was observed the audience is unknown, not zero."""
    seen = tally.get("observed_s", 0) > 0
    amounts = {
        name: round(tally.get(name, 0), 2 if name in SECONDS else None) + 0 for name in MEASURES
    }
    return {
        name: amount if seen or name in ALWAYS_KNOWN else None for name, amount in amounts.items()
    }
