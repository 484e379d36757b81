"""Follows what the player shows, and measures each play's audience."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from passerby.audience.events import Audience, Event, Play, PlayEnd
from passerby.audience.meter import Changes, Meter, Tally, figures, new_tally

Identifier = Annotated[str, Field(min_length=1, max_length=128, pattern=r"^[^\x00-\x1f\x7f]*$")]
MAX_SLOTS = 8
MAX_PLAY_S = 3600
REPEAT_S = 0.5  # a start with no play id, this soon after its twin, is a repeat
REMEMBERED_IDS = 256


class PlayNotice(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    event: Literal["start", "end"]
    content: Identifier
    play: Identifier | None = None
    slot: Identifier = "main"
    duration_s: float = Field(MAX_PLAY_S, gt=0, le=MAX_PLAY_S)


@dataclass
class _Showing:
    notice: PlayNotice
    since: float
    meter: Meter
    total: Tally = field(default_factory=new_tally)


class Plays:
    def __init__(self, record: Callable[[str, Changes], None]) -> None:
        """`record` is given each content's figures as they grow."""
        self._record = record
        self._slots: dict[str, _Showing] = {}
        self._started: deque[tuple[str, str, str]] = deque(maxlen=REMEMBERED_IDS)

    def observe(self, events: Sequence[Event], period: int) -> list[Play]:
        ended = []
        for slot, showing in list(self._slots.items()):
            showing.meter.observe(events, period)
            self._collect(showing)
            if events[-1].t - showing.since >= showing.notice.duration_s:
                ended.append(self._end(slot, "expired", events[-1].t))
        return ended

    def notify(self, notice: PlayNotice, now: Audience, period: int) -> list[Play]:
        ended = self.observe([now], period)
        showing = self._slots.get(notice.slot)
        same = showing is not None and showing.notice.content == notice.content
        if notice.event == "end":
            if showing and same and notice.play in (None, showing.notice.play or notice.play):
                ended.append(self._end(notice.slot, "ended", now.t))
            return ended
        if notice.play:
            if (key := (notice.slot, notice.content, notice.play)) in self._started:
                return ended
            self._started.append(key)
        elif showing and same and now.t - showing.since < REPEAT_S:
            return ended
        if showing or len(self._slots) >= MAX_SLOTS:
            ended.append(
                self._end(notice.slot if showing else next(iter(self._slots)), "replaced", now.t)
            )
        self._slots[notice.slot] = started = _Showing(notice, now.t, Meter(now))
        started.meter.count_play(period)
        return ended

    def finish(self, t: float) -> list[Play]:
        return [self._end(slot, "stopped", t) for slot in list(self._slots)]

    def _collect(self, showing: _Showing) -> None:
        if changes := showing.meter.take_changes():
            for tally in changes.values():
                for name, amount in tally.items():
                    showing.total[name] += amount
            self._record(showing.notice.content, changes)

    def _end(self, slot: str, reason: PlayEnd, t: float) -> Play:
        showing = self._slots.pop(slot)
        self._collect(showing)
        notice, audience = showing.notice, figures(showing.total)
        del audience["plays"]
        return Play(
            t, notice.content, notice.play, slot, reason, round(t - showing.since, 2), audience
        )
