"""Sends each finished quarter hour to the fleet's broker, however late."""

from datetime import UTC, datetime

from pydantic_core import to_json

from passerby.audience.meter import figures
from passerby.outputs.reports.store import PERIOD_S, SCREEN, Store
from passerby.outputs.wire import SCHEMA

BATCH = 50


class Summaries:
    def __init__(self, url: str, device: str) -> None:
        self._device, self._announced = device, 0
        from passerby.outputs.mqtt import Broker

        self._broker = Broker(url, device, ("status", b"offline"))

    def send(self, store: Store, current_period: int) -> bool:
        """Whether more may be waiting."""
        if not self._announced or self._announced != self._broker.sessions:
            self._broker.send("status", b"online", retain=True)
            self._announced = self._broker.sessions
        periods = store.unsent(current_period, BATCH)
        for period in periods:
            contents = {content: figures(tally) for content, tally in store.totals(period).items()}
            summary = {
                "schema": SCHEMA,
                "type": "summary",
                "device": self._device,
                "period": datetime.fromtimestamp(period, UTC),
                "length_s": PERIOD_S,
                "screen": contents.pop(SCREEN, None),
                "contents": contents,
            }
            self._broker.send("summary", to_json(summary), retain=False)
        store.mark_sent(periods)
        return len(periods) == BATCH

    def close(self) -> None:
        self._broker.close()
