"""Readiness and watchdog datagrams for systemd."""

import contextlib
import os
import socket
import time


class Notifier:
    """Does nothing outside systemd."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._period_s = int(os.environ.get("WATCHDOG_USEC", "0")) / 2e6
        self._next_ping = 0.0

    def send(self, state: str) -> None:
        if self._address:
            kind = socket.SOCK_DGRAM | socket.SOCK_NONBLOCK
            with socket.socket(socket.AF_UNIX, kind) as channel, contextlib.suppress(OSError):
                channel.sendto(state.encode(), self._address)

    def keep_alive(self) -> None:
        """Only the loop calls this, so a stuck loop is restarted."""
        if self._period_s and (now := time.monotonic()) >= self._next_ping:
            self._next_ping = now + self._period_s * 0.9
            self.send("WATCHDOG=1")
