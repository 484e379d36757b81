"""A connection to an MQTT broker that reconnects by itself and leaves a last will."""

import threading
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode

TIMEOUT_S = 3
KEEPALIVE_S = 30


class Broker:
    """Topics lie under the URL's path, or else under passerby/DEVICE."""

    def __init__(self, url: str, device: str, will: tuple[str, bytes]) -> None:
        parts = urlsplit(url)
        self._prefix = parts.path.strip("/").replace("{device}", device) or f"passerby/{device}"
        self._will = will
        self.sessions = 0  # rises with every connection
        self._connected = threading.Event()
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        if parts.username:
            client.username_pw_set(unquote(parts.username), unquote(parts.password or ""))
        if secure := parts.scheme == "mqtts":
            client.tls_set()
        client.will_set(f"{self._prefix}/{will[0]}", will[1], qos=1, retain=True)
        client.on_connect = lambda _client, _data, _flags, reason, _more: self._greeted(
            not reason.is_failure
        )
        client.on_disconnect = lambda *_: self._connected.clear()
        client.connect_timeout = TIMEOUT_S
        client.max_queued_messages_set(100)
        client.reconnect_delay_set(1, 8)
        client.connect_async(
            parts.hostname or "", parts.port or (8883 if secure else 1883), KEEPALIVE_S
        )
        client.loop_start()

    def _greeted(self, accepted: bool) -> None:
        if accepted:
            self.sessions += 1
            self._connected.set()

    def send(self, topic: str, payload: bytes, *, retain: bool) -> None:
        """Returns once the broker has it."""
        if not self._connected.wait(1):
            raise ConnectionError("the broker is unreachable, or refuses the login")
        delivery = self._client.publish(f"{self._prefix}/{topic}", payload, qos=1, retain=retain)
        if delivery.rc == MQTTErrorCode.MQTT_ERR_SUCCESS:
            delivery.wait_for_publish(TIMEOUT_S)
            if delivery.is_published():
                return
        raise ConnectionError("the broker did not acknowledge a message")

    def close(self) -> None:
        if self._connected.is_set():  # a clean goodbye discards the will
            self._client.publish(f"{self._prefix}/{self._will[0]}", self._will[1], retain=True)
        self._client.disconnect()
        self._client.loop_stop()
