import itertools
import json
import os
import signal
import sys
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest

from passerby.capture import freeze
from passerby.capture.ribbon import whole_sensor_mode
from passerby.errors import SourceError
from passerby.picture import whole
from passerby.settings.source import SourceSettings
from tests.cameras import ffmpeg, paced, swaying
from tools.services import wait_for

LISTING = """Available cameras
-----------------
0 : imx708 [4608x2592 10-bit RGGB] (/base/soc/i2c0mux/i2c@1/imx708@1a)
    Modes: 'SRGGB10_CSI2P' : 1536x864 [120.13 fps - (768, 432)/3072x1728 crop]
                             2304x1296 [56.03 fps - (0, 0)/4608x2592 crop]
                             4608x2592 [14.35 fps - (0, 0)/4608x2592 crop]

1 : imx219 [3280x2464 10-bit RGGB] (/base/soc/i2c0mux/i2c@0/imx219@10)
    Modes: 'SRGGB10_CSI2P' : 640x480 [206.65 fps - (1000, 752)/1280x960 crop]
                             1640x1232 [41.85 fps - (0, 0)/3280x2464 crop]
                             1920x1080 [47.57 fps - (680, 692)/1920x1080 crop]
                             3280x2464 [21.19 fps - (0, 0)/3280x2464 crop]

2 : ov5647 [2592x1944 10-bit GBRG] (/base/soc/i2c0mux/i2c@2/ov5647@36)
    Modes: 'SGBRG10_CSI2P' : 640x480 [58.92 fps - (16, 0)/2560x1920 crop]
                             1296x972 [43.25 fps - (0, 0)/2592x1944 crop]
                             1920x1080 [30.62 fps - (348, 434)/1928x1080 crop]
                             2592x1944 [15.63 fps - (0, 0)/2592x1944 crop]
"""


def writer(frames, tmp_path, name="camera", first=""):
    """A program that writes these frames, round and round."""
    np.save(saved := tmp_path / "frames.npy", frames)
    (path := tmp_path / name).write_text(f"""#!{sys.executable}
import itertools, sys, time
{first}
import numpy
for frame in itertools.cycle(numpy.load("{saved}")):
    sys.stdout.buffer.write(frame.tobytes())
    sys.stdout.flush()
    time.sleep(0.03)
""")
    path.chmod(0o755)
    return str(path)


@pytest.mark.slow
def test_a_repeating_pipe_is_frozen_unless_it_decodes_a_network_camera(
    couple, tmp_path, monkeypatch
):
    monkeypatch.setattr(freeze, "SENSOR_S", 0.6)
    size = {"uri": "pipe", "width": 640, "height": 360}
    command = writer([couple], tmp_path)
    assert list(paced(SourceSettings(command=[command, "rtsp://camera/live"], **size), 1.2))
    with pytest.raises(SourceError, match="repeats one frame"):
        list(paced(SourceSettings(command=[command], **size), 8))


@pytest.mark.parametrize("pixel_format", ["bgr24", "rgb24", "gray", "yuv420p", "yuvj420p"])
def test_every_pixel_format_of_a_pipe_while_frames_are_skipped(couple, tmp_path, pixel_format):
    cv2.imwrite(str(still := tmp_path / "still.png"), couple)
    raw = ffmpeg("-i", still, f"-f rawvideo -pix_fmt {pixel_format}", tmp_path / "raw")
    command = ["sh", "-c", f"while cat {raw}; do sleep 0.01; done"]
    settings = SourceSettings(
        uri="pipe", command=command, width=640, height=360, pixel_format=pixel_format
    )
    with closing(paced(settings, 30, 0.05)) as frames:
        pictures = [frame.picture for frame in itertools.islice(frames, 3)]
    grey = cv2.cvtColor(couple, cv2.COLOR_BGR2GRAY)
    truth = cv2.merge([grey] * 3) if pixel_format == "gray" else couple
    for picture in pictures:
        assert cv2.absdiff(whole(picture), truth).mean() < 1
        assert cv2.absdiff(picture.grey(1), grey).mean() < 1


@pytest.mark.parametrize(
    ("camera", "width", "mode"),
    [
        ("0", 1280, "2304:1296"),
        ("1", 1280, "1640:1232"),
        ("1", 1920, "3280:2464"),
        ("2", 640, "1296:972"),
        ("2", 4096, "2592:1944"),
        ("3", 1280, "2304:1296"),
    ],
)
def test_a_ribbon_camera_gets_a_mode_that_sees_the_whole_sensor(camera, width, mode):
    assert whole_sensor_mode(LISTING, camera, width) == mode


def test_a_ribbon_camera_is_read_in_full_range_and_may_speak(couple, tmp_path, monkeypatch, capfd):
    cv2.imwrite(str(still := tmp_path / "dim.png"), dim := couple // 8)
    raw = ffmpeg("-i", still, "-f rawvideo -pix_fmt yuvj420p", tmp_path / "raw")
    first = (
        f"'--list-cameras' in sys.argv and sys.exit(print({LISTING!r}))\n"
        "print(*sys.argv, file=sys.stderr)"
    )
    writer([np.fromfile(raw, np.uint8)], tmp_path, "rpicam-vid", first)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    (frame,) = paced(SourceSettings(uri="rpicam:1", width=640, height=360), 0)
    assert cv2.absdiff(whole(frame.picture), dim).mean() < 1
    said = capfd.readouterr().err
    assert "--mode 1640:1232 --width 640 --height 360" in said
    assert "--verbose 0" not in said


@pytest.mark.slow
def test_a_command_s_words_are_logged_redacted_and_it_dies_with_the_daemon(start, couple, tmp_path):
    first = "print('opening rtsp://u:hunter2@cam with', sys.argv[1][8:], file=sys.stderr)"
    camera = writer([swaying(couple, n) for n in range(5)], tmp_path, first=first)
    command = json.dumps(["sh", "-c", f"{camera} user-pw=sesame & echo $! > pid; wait"])
    settings = f'[source]\nuri = "pipe"\nwidth = 640\nheight = 360\ncommand = {command}'
    daemon = start("run", settings=settings)
    daemon.expect("audience", count=2)
    assert "opening rtsp://***@cam with ***" in daemon.log.read_text()
    os.kill(pid := int((tmp_path / "pid").read_text()), signal.SIGSTOP)  # it hangs
    daemon.process.terminate()
    assert daemon.finish() == 0
    status = Path(f"/proc/{pid}/status")
    wait_for(lambda: not status.exists() or "zombie" in status.read_text(), 5)
