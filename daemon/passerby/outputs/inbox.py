"""Play notices on their way from HTTP or ZeroMQ to the loop."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from http import HTTPStatus

from pydantic import ValidationError

from passerby.audience.plays import PlayNotice

MAX_NOTICE_BYTES = 4096
MAX_PER_SECOND = 50


class NoticeError(ValueError):
    def __init__(self, problem: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST) -> None:
        super().__init__(problem)
        self.status = status


class Inbox:
    def __init__(self) -> None:
        self._notices: deque[PlayNotice] = deque()
        self._arrivals = deque([-1.0] * MAX_PER_SECOND, MAX_PER_SECOND)
        self._lock = threading.Lock()

    def put(self, body: bytes) -> None:
        if len(body) > MAX_NOTICE_BYTES:
            raise NoticeError(f"a notice is at most {MAX_NOTICE_BYTES} bytes", HTTPStatus(413))
        try:
            notice = PlayNotice.model_validate_json(body)
        except ValidationError as error:
            first = error.errors()[0]
            raise NoticeError(": ".join(map(str, (*first["loc"], first["msg"])))) from None
        with self._lock:
            if (now := time.monotonic()) - self._arrivals[0] < 1:
                raise NoticeError(f"at most {MAX_PER_SECOND} notices a second", HTTPStatus(429))
            self._arrivals.append(now)
            self._notices.append(notice)

    def take(self) -> Iterator[PlayNotice]:
        while self._notices:
            yield self._notices.popleft()
