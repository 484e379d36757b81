"""Events as JSON messages, and the protocol of whatever takes them."""

import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import count
from typing import Any, NamedTuple, Protocol

from pydantic import TypeAdapter
from pydantic_core import to_json

from passerby.audience.events import EVENT_TYPES, Event

SCHEMA = 1


class Message(NamedTuple):
    event: Event
    json: bytes


class Sink(Protocol):
    def publish(self, messages: Sequence[Message]) -> None:
        """Never waits."""

    def close(self) -> None: ...


class Wire:
    def __init__(self, device: str, **extra: str) -> None:
        self._common = {"device": device, "run": uuid.uuid4().hex[:12], **extra}
        self._sequence = count(1)

    def encode(self, events: Sequence[Event]) -> list[Message]:
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        messages = []
        for event in events:
            head = {
                "schema": SCHEMA,
                "type": event.type,
                **self._common,
                "seq": next(self._sequence),
                "time": now,
            }
            messages.append(
                Message(event, to_json({**head, **vars(event), "t": round(event.t, 3)}))
            )
        return messages


def json_schema() -> dict[str, Any]:
    schemas, shared = TypeAdapter.json_schemas(
        [(k.type, "serialization", TypeAdapter(k)) for k in EVENT_TYPES]
    )
    for kind in EVENT_TYPES:
        head = {
            "schema": {"const": SCHEMA},
            "type": {"const": kind.type},
            "device": {"type": "string"},
            "run": {"type": "string"},
            "seq": {"type": "integer"},
            "time": {"type": "string", "format": "date-time"},
        }
        body = shared["$defs"][kind.__name__]
        body["properties"], body["required"] = head | body["properties"], [*head, *body["required"]]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Passerby messages",
        "oneOf": list(schemas.values()),
        **shared,
    }
