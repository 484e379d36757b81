"""The ZeroMQ feed, and the socket on which a player reports its plays."""

from collections.abc import Sequence

import zmq
from pydantic_core import to_json

from passerby.errors import PasserbyError
from passerby.outputs.inbox import MAX_NOTICE_BYTES, Inbox, NoticeError
from passerby.outputs.wire import Message

QUEUED_PER_SUBSCRIBER = 1000
LINGER_MS = 500  # for the last messages to leave


def bind(kind: int, endpoint: str, key: str) -> "zmq.Socket[bytes]":
    socket: zmq.Socket[bytes] = zmq.Context().socket(kind)
    socket.linger, socket.sndhwm, socket.maxmsgsize = (
        LINGER_MS,
        QUEUED_PER_SUBSCRIBER,
        4 * MAX_NOTICE_BYTES,
    )
    socket.ipv6 = "[" in endpoint
    try:
        socket.bind(endpoint.replace("//localhost:", "//127.0.0.1:"))
    except zmq.ZMQError as error:
        socket.context.destroy(0)
        problem = zmq.strerror(error.errno or 0)
        raise PasserbyError(
            f"cannot bind {endpoint}: {problem}. Free it, or change {key}"
        ) from None
    return socket


def _has_mail(socket: "zmq.Socket[bytes]") -> bool:
    return bool(socket.get(zmq.EVENTS) & zmq.POLLIN.value)  # type: ignore[operator]


class Feed:
    def __init__(self, endpoint: str) -> None:
        self._socket = bind(zmq.XPUB, endpoint, "zeromq.endpoint")
        self._socket.set(zmq.XPUB_VERBOSE, 1)  # or only the first subscriber to a topic shows

    def someone_joined(self) -> bool:
        joined = False
        for _ in range(100):
            if not _has_mail(self._socket):
                break
            joined |= self._socket.recv().startswith(b"\x01")
        return joined

    def publish(self, messages: Sequence[Message]) -> None:
        for event, json in messages:
            self._socket.send(b"%s %s" % (event.type.encode(), json))  # XPUB drops, never waits

    def close(self) -> None:
        self._socket.context.destroy()


class PlaySocket:
    def __init__(self, endpoint: str, inbox: Inbox) -> None:
        self._socket, self._inbox = bind(zmq.REP, endpoint, "zeromq.plays_endpoint"), inbox

    def answer(self) -> None:
        for _ in range(10):
            if not _has_mail(self._socket):
                break
            try:
                self._inbox.put(b"".join(self._socket.recv_multipart()))
                self._socket.send(to_json({"ok": True}))
            except NoticeError as error:
                self._socket.send(to_json({"ok": False, "error": str(error)}))

    def close(self) -> None:
        self._socket.context.destroy()
