"""Settings for the feed, the web server, players and reports."""

import re
import socket
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from passerby.settings.base import Name, Section, UserPath

DEFAULT_ENDPOINT = "tcp://127.0.0.1:5577"
Endpoint = Annotated[str, Field(pattern=r"^(tcp://\S+:\d+|ipc://.+)$")]
Origin = Annotated[
    str,
    Field(pattern=r"^(https?://[^/\s]+/?|null)$"),
    AfterValidator(lambda o: o.rstrip("/").lower()),
]
PlayerFormat = Literal[
    "json", "xibo-criteria", "xibo-webhook", "brightsign", "brightsign-variables",
    "broadsign", "anthias", "info-beamer",
]  # fmt: skip
HTTP, MQTT = ("http", "https"), ("mqtt", "mqtts")
SCHEMES: dict[PlayerFormat, tuple[str, ...]] = {
    "json": (*HTTP, "udp", "tcp", *MQTT),
    "xibo-criteria": HTTP,
    "xibo-webhook": HTTP,
    "brightsign": ("udp",),
    "brightsign-variables": ("udp",),
    "broadsign": ("tcp",),
    "anthias": HTTP,
    "info-beamer": ("udp",),
}


def _check_url(url: str, schemes: tuple[str, ...]) -> None:
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:  # its text may quote a password
        raise ValueError("url is malformed: write / ? # in a password as %2F %3F %23") from None
    if parts.scheme not in schemes or not parts.hostname:
        raise ValueError(f"url must be {' or '.join(f'{s}://HOST' for s in schemes)}")
    if parts.scheme in ("udp", "tcp") and not port:
        raise ValueError("url needs a port")
    if parts.scheme in MQTT and re.search(r"[+#]", parts.path):
        raise ValueError("an MQTT topic cannot hold + or #")


class DeviceSettings(Section):
    name: Name = Field(default_factory=socket.gethostname)


class ZeromqSettings(Section):
    endpoint: Endpoint = DEFAULT_ENDPOINT
    plays_endpoint: Endpoint | None = None
    audience_rate: float = Field(default=5, ge=1, le=60)


class HttpSettings(Section):
    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=8577, ge=1, le=65535)
    token: str | None = Field(default=None, min_length=16, pattern=r"^[\w.~+/=-]+$", repr=False)
    origins: tuple[Origin, ...] = ()
    hosts: tuple[str, ...] = ()


class PlayerSettings(Section):
    name: Name
    url: str = Field(repr=False)
    format: PlayerFormat = "json"
    # The rules that the player hears of, each with the player's own name for it. Empty is all.
    codes: dict[Name, Annotated[str, Field(pattern=r"^[^\x00-\x1f]{1,200}$")]] = Field(
        default_factory=dict
    )
    ttl_s: int = Field(default=30, ge=3)

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        _check_url(self.url, SCHEMES[self.format])
        if self.format == "anthias" and not self.codes:
            raise ValueError('anthias needs codes = { RULE = "ASSET_ID" }')
        separated = self.format in ("brightsign-variables", "info-beamer")
        if separated and any(re.search(":|!!", code) for code in self.codes.values()):
            raise ValueError(f"codes for {self.format} cannot hold : or !!")
        return self


class ReportsSettings(Section):
    path: UserPath | None = None
    retention_days: int = Field(default=400, ge=1)
    mqtt_url: str | None = Field(default=None, repr=False)

    @model_validator(mode="after")
    def _can_queue(self) -> Self:
        if self.mqtt_url:
            _check_url(self.mqtt_url, MQTT)
            if not self.path:
                raise ValueError("mqtt_url needs a path, where summaries wait while offline")
        return self
