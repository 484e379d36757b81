"""`passerby listen`."""

import contextlib
from collections.abc import Sequence

import click
import zmq

from passerby.errors import PasserbyError


def print_feed(endpoint: str, topics: Sequence[str]) -> None:
    with zmq.Context() as context, context.socket(zmq.SUB) as feed:
        feed.linger, feed.ipv6 = 0, "[" in endpoint
        try:
            feed.connect(endpoint)
        except zmq.ZMQError:
            raise PasserbyError(
                f"cannot connect to {endpoint}: expected tcp://HOST:PORT or ipc://PATH"
            ) from None
        for topic in topics or [""]:
            feed.subscribe(topic)
        with contextlib.suppress(KeyboardInterrupt):
            while True:
                click.echo(feed.recv())
