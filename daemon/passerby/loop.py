"""Read, step, publish, until told to stop."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass

from passerby.audience.events import Audience, Event
from passerby.audience.plays import Plays
from passerby.capture.source import Frame, Source
from passerby.outputs.inbox import Inbox
from passerby.outputs.metrics import Metrics
from passerby.outputs.reports.store import period_of
from passerby.outputs.systemd import Notifier
from passerby.outputs.web.preview import Preview
from passerby.outputs.wire import Sink, Wire
from passerby.outputs.zeromq import Feed, PlaySocket
from passerby.pipeline import FramePipeline
from passerby.timing import timed

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outputs:
    wire: Wire
    sinks: Sequence[Sink]
    feed: Feed
    metrics: Metrics
    preview: Preview
    plays: Plays
    inbox: Inbox
    play_socket: PlaySocket | None


class Loop:
    def __init__(self, source: Source, pipeline: FramePipeline, outputs: Outputs) -> None:
        self._source, self._pipeline, self._outputs = source, pipeline, outputs
        self._step = timed(pipeline.step, outputs.metrics.stage("step"))
        self._send = timed(self._send_to_all, outputs.metrics.stage("publish"))
        self._notifier = Notifier()
        self._stopping = False

    def stop(self) -> None:
        """Safe in a signal handler: the frame in hand is finished first."""
        self._stopping = True

    def run(self) -> None:
        self._notifier.send("READY=1")
        try:
            while not self._stopping:
                self._advance()
                self._answer_players()
                self._notifier.keep_alive()
        except EOFError:
            log.info("the file has ended")
        finally:
            self._notifier.send("STOPPING=1")
            self._publish(self._pipeline.finish())
            self._answer_players()
            self._send(self._outputs.plays.finish(self._pipeline.audience().t))

    def _advance(self) -> None:
        outputs, counts, item = self._outputs, self._source.counts, self._source.read()
        if isinstance(item, Frame):
            age = time.monotonic() - item.captured_at
            self._publish(self._step(item.image, item.t))
            outputs.metrics.frame_done(age, time.monotonic() - item.captured_at)
            outputs.preview.offer(item.image)
        else:
            self._publish(self._pipeline.interrupt(item.camera, item.t))
            if item.camera:
                outputs.preview.offer(None)
        outputs.metrics.loop_passed(counts.read, counts.dropped)

    def _answer_players(self) -> None:
        outputs = self._outputs
        if outputs.feed.someone_joined():
            self._publish([self._pipeline.audience()])
        if outputs.play_socket:
            outputs.play_socket.answer()
        for notice in outputs.inbox.take():
            self._send(
                outputs.plays.notify(notice, self._pipeline.audience(), period_of(time.time()))
            )

    def _publish(self, events: list[Event]) -> None:
        if not events:
            return
        if (
            isinstance(last := events[-1], Audience)
            and last.camera != self._outputs.metrics.audience.camera
        ):
            log.info("camera: %s", last.camera)
            self._notifier.send(f"STATUS=camera: {last.camera}")
        self._send([*events, *self._outputs.plays.observe(events, period_of(time.time()))])

    def _send_to_all(self, events: Sequence[Event]) -> None:
        if messages := self._outputs.wire.encode(events):
            for sink in self._outputs.sinks:
                sink.publish(messages)
