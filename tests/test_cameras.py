import itertools
import json
import threading
import time
from contextlib import closing

import cv2
import numpy as np
import pytest

from passerby.audience.schedule import Every
from passerby.capture import devices, freeze, live
from passerby.capture.footprint import release_library_pages
from passerby.capture.live import LiveSource
from passerby.capture.opening import open_source, watch
from passerby.capture.source import Device, Frame, Shot
from passerby.errors import SourceError
from passerby.picture import Decoded, whole
from passerby.settings.source import SourceSettings
from tests.cameras import MjpegCamera, ffmpeg, paced, require_rtsp_server, swaying
from tools.cameras import h264_payload, mjpeg_camera, part, rtsp_camera
from tools.services import fetch, free_port, resident_mb, wait_for


class Numbered(Device):
    """Gives a numbered frame for each release of `ready`."""

    def __init__(self):
        self.ready, self.number, self.decoded = threading.Semaphore(0), 0, 0

    def grab(self):
        self.ready.acquire()
        self.number += 1
        return True

    def retrieve(self):
        self.decoded += 1
        image = np.full((4, 4, 3), self.number, np.uint8)
        return Shot(Decoded(image), image.data)

    def release(self):
        pass


def test_a_slow_reader_gets_the_newest_frame():
    device = Numbered()
    source = LiveSource(lambda: device, lambda image: image, lambda _: True)
    device.ready.release(10)
    wait_for(lambda: source.counts.dropped == 9)
    assert whole(source.read().picture).max() == 10


def test_frames_that_will_not_be_used_are_not_decoded():
    device = Numbered()
    source = LiveSource(lambda: device, lambda image: image, lambda _: False)
    device.ready.release(10)
    wait_for(lambda: source.counts.read == 10)
    assert device.decoded == 0


def test_a_read_that_never_returns_is_abandoned_and_at_last_fatal(monkeypatch):
    monkeypatch.setattr(live, "STALLED_S", 0.05)
    monkeypatch.setattr(live, "ABANDON_S", 0.3)
    healthy = Numbered()
    healthy.ready.release()
    opened = iter([Numbered(), healthy, Numbered(), Numbered()])
    source = LiveSource(lambda: next(opened), lambda image: image, lambda _: True)
    assert source.read().camera == "stalled"
    wait_for(lambda: isinstance(source.read(), Frame))
    with pytest.raises(SourceError, match="restart"):
        wait_for(lambda: source.read() is None)


def test_a_usb_camera_is_asked_for_mjpg_and_its_link_is_resolved_at_each_opening(
    tmp_path, monkeypatch, caplog, couple
):
    class Capture(dict):
        isOpened, set = lambda _: True, dict.__setitem__  # noqa: N815

        def __init__(self, path, _backend):
            self.path = path

        def get(self, key):
            return 10 if key == cv2.CAP_PROP_FPS else self[key]

        def retrieve(self):
            assert self[cv2.CAP_PROP_CONVERT_RGB] == 0
            return True, cv2.imencode(".jpg", couple)[1].reshape(1, -1)

    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    caplog.set_level("INFO")
    for name in ("video0", "video1"):
        (tmp_path / name).touch()
        (link := tmp_path / "by-id").unlink(missing_ok=True)
        link.symlink_to(name)
        assert devices.open_device(SourceSettings(uri=str(link)))._capture.path == str(
            tmp_path / name
        )
    assert "gives MJPG at 1280x720, 10 fps" in caplog.text
    picture = devices.open_device(SourceSettings(uri=str(link))).retrieve().picture
    assert cv2.absdiff(whole(picture), couple).mean() < 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "state"),
    [
        ("hung", "stalled"),
        ("frozen", "frozen"),
        ("unplugged", "disconnected"),
        ("covered", "covered"),
    ],
)
def test_a_fault_shows_everywhere_ends_the_tracks_and_heals(start, couple, fault, state):
    camera = MjpegCamera(couple)
    daemon = start("run", "--source", camera.url)
    daemon.expect("audience", count=2)
    assert fetch(f"{daemon.url}/healthz")[0] == 200
    camera.mode = fault
    assert daemon.expect("track.end")["reason"] == state
    assert daemon.expect("audience", camera=state)["count"] is None
    wait_for(lambda: fetch(f"{daemon.url}/healthz")[0] == 503)
    metrics = daemon.metrics()
    assert (metrics["passerby_camera_up"], metrics[f"passerby_camera_faults_total{{{state}}}"]) == (
        0,
        1,
    )
    camera.mode = "ok"
    assert min(track["id"] for track in daemon.expect("audience", count=2)["tracks"]) == 3
    camera.mode = "unplugged"
    daemon.expect("audience", camera="missing")
    assert "hunter2" not in daemon.log.read_text() + json.dumps([daemon.messages, metrics])
    camera.shutdown()


@pytest.mark.slow
def test_rtsp_missing_at_boot_is_retried_until_it_comes(start, couple, tmp_path):
    require_rtsp_server()
    for n in range(4):
        cv2.imwrite(str(tmp_path / f"{n}.jpg"), swaying(couple, n))
    port = free_port()
    daemon = start("run", "--source", f"rtsp://admin:hunter2@127.0.0.1:{port}/live")
    daemon.expect("audience", camera="missing")
    files = f"multifilesrc location={tmp_path}/%d.jpg loop=true caps=image/jpeg,framerate=15/1"
    with rtsp_camera(f"{files} ! jpegdec ! jpegenc ! rtpjpegpay", port):
        daemon.expect("audience", camera="ok", count=2)
    assert daemon.expect("track.end")["reason"] in ("disconnected", "stalled")
    assert "rtsp://***@127.0.0.1" in daemon.log.read_text()
    assert "hunter2" not in daemon.log.read_text()


@pytest.mark.slow
def test_an_h264_camera_is_given_its_shape_and_may_hold_a_quiet_scene_still(
    couple, tmp_path, monkeypatch
):
    require_rtsp_server()
    monkeypatch.setattr(freeze, "SENSOR_S", 0.6)
    cv2.imwrite(str(still := tmp_path / "still.png"), couple)
    options = "-vf setsar=1,scale=176:360 -pix_fmt yuv420p -preset ultrafast -qp 20"
    mp4 = ffmpeg("-loop 1 -framerate 20 -t 10 -i", still, options, tmp_path / "quiet.mp4")
    with rtsp_camera(h264_payload(mp4)) as url:
        *_, before, last = (whole(frame.picture) for frame in paced(SourceSettings(uri=url), 1.5))
        assert (before == last).all()
        assert cv2.absdiff(last, couple).mean() < 7
        monkeypatch.setattr(freeze, "ENCODER_S", 0.6)
        with pytest.raises(SourceError, match="repeats one frame"):
            list(paced(SourceSettings(uri=url), 8))


@pytest.mark.slow
def test_undecodable_frames_are_passed_over_without_reopening(couple):
    camera = MjpegCamera(couple)
    jpeg = camera.jpeg(0)
    junk = [b"not a picture" * 99, jpeg[:2000], jpeg.replace(b"\xff\xdb", b"\xff\xfe"), b""]
    camera.junk = [b"stray bytes\r\n" * 9, *map(part, junk), b"", b"", part(junk[0])]
    frames = watch(SourceSettings(uri=camera.url), lambda _: True, 30)
    for frame in itertools.islice(frames, 12):
        assert cv2.absdiff(whole(frame.picture), couple).mean() < 12
    frames.close()
    assert (camera.junk, camera.connections) == ([], 1)
    camera.shutdown()


def test_a_frozen_camera_recovers_though_each_connection_begins_with_the_old_frame(
    couple, monkeypatch
):
    monkeypatch.setattr(freeze, "SENSOR_S", 0.6)
    monkeypatch.setattr(live, "RETRY_S", 0.1)
    camera = MjpegCamera(couple)
    camera.mode, jpeg = "frozen", camera.jpeg
    camera.jpeg = lambda n: jpeg(n - 1)
    with closing(open_source(SourceSettings(uri=camera.url), lambda _: True)) as source:
        wait_for(lambda: getattr(source.read(), "camera", None) == "frozen")
        camera.mode = "unplugged"
        wait_for(lambda: source.problem and "repeats" not in source.problem)
        camera.mode = "ok"
        wait_for(lambda: isinstance(source.read(), Frame))
    camera.shutdown()


def test_a_camera_that_gives_only_undecodable_frames_is_down(monkeypatch):
    monkeypatch.setattr(live, "UNDECODABLE_S", 0.05)
    device = Numbered()
    device.retrieve = lambda: time.sleep(0.01)
    device.ready.release(99)
    with closing(LiveSource(lambda: device, lambda picture: picture, lambda _: True)) as source:
        wait_for(lambda: source.read().camera == "disconnected")
        assert "cannot be decoded" in source.problem


@pytest.mark.slow
def test_frames_that_wait_during_a_nap_are_read_but_not_handed_on():
    jpegs = [cv2.imencode(".jpg", np.full((16, 16), n, np.uint8))[1].tobytes() for n in range(250)]
    pace, numbers = Every(0.2), []
    with (
        mjpeg_camera(jpegs, 30) as url,
        closing(open_source(SourceSettings(uri=url), pace.is_due)) as source,
    ):
        while len(numbers) < 7:
            if isinstance(frame := source.read(), Frame) and pace.take(frame.t):
                numbers.append((frame.picture.grey(1).max(), source.counts.read - 1))
    del numbers[0]  # before any nap, in the burst of frames that piled up during opening
    assert all(0 <= read - number <= 2 for number, read in numbers)
    assert np.median(np.diff([number for number, _ in numbers])) >= 5


@pytest.mark.parametrize("uri", ["rtsp://admin:hunter2@192.168.1..4/live", "~nobody-here/a.mp4"])
def test_a_source_that_can_never_open_is_a_bad_setting(uri):
    with pytest.raises(ValueError, match=r"not a host name|known user"):
        SourceSettings(uri=uri)


def test_the_libraries_work_on_after_their_pages_are_released(couple):
    before = cv2.imencode(".jpg", couple)[1]
    resident = resident_mb(field="RssFile")
    release_library_pages()
    assert resident_mb(field="RssFile") < resident
    assert (cv2.imencode(".jpg", couple)[1] == before).all()
