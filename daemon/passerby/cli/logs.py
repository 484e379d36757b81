"""One redacted, rate-limited log for the daemon, its native libraries and its child processes."""

import contextlib
import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import TextIO

from passerby.redaction import redact

BURST, SECONDS_PER_LINE = 30, 60  # for each logger
MAX_LINE_BYTES = 2000


class RateLimit(logging.Filter):
    """Each logger has its own allowance, so that a chatty library cannot hide a change of state."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__()
        self._clock = clock
        self._spent_until: dict[str, float] = {}
        self._left_out: dict[str, int] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        now, name = self._clock(), record.name
        spent_until = max(self._spent_until.get(name, now), now)
        if spent_until - now > (BURST - 1) * SECONDS_PER_LINE:
            self._left_out[name] = self._left_out.get(name, 0) + 1
            return False
        self._spent_until[name] = spent_until + SECONDS_PER_LINE
        if left_out := self._left_out.pop(name, 0):
            record.msg, record.args = (
                f"{record.getMessage()} ({left_out} lines left out before this)",
                None,
            )
        return True


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


def log_to(stream: TextIO) -> None:
    handler = logging.StreamHandler(stream)
    handler.setFormatter(_Redacting("%(levelname)s: %(message)s"))
    handler.addFilter(RateLimit())
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)


def _relay(pipe: int) -> None:
    with open(pipe, "rb") as lines:
        while line := lines.readline(MAX_LINE_BYTES):
            if (
                text := line.decode(errors="replace").strip()
            ) and "XNNPACK delegate for CPU" not in text:
                logging.getLogger("native").warning("%s", text)


@contextlib.contextmanager
def native_output_logged() -> Iterator[None]:
    """FFmpeg, OpenCV and camera commands write to descriptor 2 directly, passwords included."""
    with open(os.dup(2), "w", errors="backslashreplace") as terminal:
        log_to(terminal)
        reading, writing = os.pipe()
        os.dup2(writing, 2)
        os.close(writing)
        relay = threading.Thread(target=_relay, args=[reading], name="native log", daemon=True)
        relay.start()
        try:
            yield
        finally:
            os.dup2(terminal.fileno(), 2)
            relay.join(0.5)
            log_to(sys.stderr)
