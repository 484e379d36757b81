"""HTTP, UDP, TCP and MQTT. Each raises OSError when a packet may not have arrived."""

import select
import socket
from typing import Protocol
from urllib.parse import unquote, urlsplit

import urllib3

from passerby.outputs.mqtt import Broker
from passerby.outputs.players.formats import Packet

TIMEOUT_S = 2


class Transport(Protocol):
    def send(self, packet: Packet) -> None: ...

    def was_reset(self) -> bool:
        """Whether the other end has gone away since the last packet, and so may have forgotten."""

    def close(self) -> None: ...


class Http:
    def __init__(self, url: str) -> None:
        self._url = parts = urlsplit(url)
        self._pool = urllib3.PoolManager(1, timeout=TIMEOUT_S, retries=False)
        # A connection kept open would fail whenever the player had closed it.
        self._headers = {"Content-Type": "application/json", "Connection": "close"}
        if parts.username:
            login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            self._headers |= urllib3.make_headers(basic_auth=login)

    def send(self, packet: Packet) -> None:
        path = self._url.path
        if packet.path:
            path = path.rstrip("/").removesuffix(packet.path) + packet.path
        url = self._url._replace(netloc=self._url.netloc.rpartition("@")[2], path=path).geturl()
        method = "GET" if packet.body is None else "POST"
        try:
            response = self._pool.request(
                method,
                url,
                packet.body,
                headers=self._headers,
                redirect=False,
                preload_content=False,
            )
        except urllib3.exceptions.HTTPError as error:
            raise ConnectionError(type(error).__name__) from None
        response.close()
        if not 200 <= response.status < 300:  # Anthias answers a failed login with a redirect
            raise ConnectionError(f"HTTP status {response.status}")

    def was_reset(self) -> bool:
        return False

    def close(self) -> None:
        self._pool.clear()


class Socket:
    """UDP or TCP. Connected UDP also hears of a closed port, one packet late."""

    def __init__(self, url: str) -> None:
        self._url = urlsplit(url)
        self._socket: socket.socket | None = None

    def _connect(self) -> socket.socket:
        host, port = self._url.hostname or "", self._url.port or 0
        if self._url.scheme == "tcp":
            stream = socket.create_connection((host, port), TIMEOUT_S)
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 5000 * TIMEOUT_S)
            return stream
        # IPv4 first: players listen there, and UDP cannot tell which address answers.
        family, kind, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM))
        datagrams = socket.socket(family, kind)
        datagrams.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        datagrams.connect(address)
        return datagrams

    def send(self, packet: Packet) -> None:
        self._hear()
        try:
            self._socket = self._socket or self._connect()
            self._socket.sendall(packet.body or b"")
        except OSError:
            self.close()
            raise

    def _hear(self) -> None:
        """Discards replies, and closes a socket that the other end has closed."""
        if self._socket and select.select([self._socket], [], [], 0)[0]:
            try:
                alive = self._socket.recv(65536) or self._url.scheme == "udp"
            except OSError:
                self.close()
                raise
            if not alive:
                self.close()

    def was_reset(self) -> bool:
        self._hear()
        if self._socket is None:  # connecting at once shows whether the player is back
            self._socket = self._connect()
            return True
        return False

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None


class Mqtt:
    def __init__(self, url: str, device: str, last_word: bytes) -> None:
        self._broker, self._sessions = Broker(url, device, ("state", last_word)), 0

    def send(self, packet: Packet) -> None:
        self._broker.send("state", packet.body or b"", retain=True)
        self._sessions = self._broker.sessions

    def was_reset(self) -> bool:
        return self._broker.sessions != self._sessions

    def close(self) -> None:
        self._broker.close()
