import tomllib

import cv2
import pytest

from passerby.config import Settings
from tests.helpers import cli
from tools.services import free_port


def check(source):
    return cli(
        "check", "--source", source,
        PASSERBY_HTTP__PORT=str(free_port()), PASSERBY_ZEROMQ__ENDPOINT=f"tcp://127.0.0.1:{free_port()}",
    )  # fmt: skip


def film(path, image, fps=10):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), fps, image.shape[1::-1])
    for _ in range(fps):
        writer.write(image)
    writer.release()
    return path


def test_a_good_set_up_passes(couple, tmp_path):
    result = check(film(tmp_path / "good.avi", couple))
    assert result.returncode == 0
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["ok"] * 8


@pytest.mark.parametrize(
    ("turn", "rotation"), [(cv2.ROTATE_90_CLOCKWISE, 270), (cv2.ROTATE_180, 180)]
)
def test_a_camera_on_its_side_gets_the_right_rotation(couple, tmp_path, turn, rotation):
    result = check(film(tmp_path / "side.avi", cv2.rotate(couple, turn)))
    assert result.returncode == 1
    assert f"set source.rotation = {rotation}" in result.stdout


def test_a_dim_slow_camera_gets_advice(couple, tmp_path):
    advice = check(film(tmp_path / "dim.avi", couple // 5, fps=4)).stdout
    assert "4.0 fps is too slow" in advice
    assert "is dim: add light" in advice


def test_a_missing_camera_fails():
    result = check("/dev/video77")
    assert result.returncode == 1
    assert "no camera at /dev/video77" in result.stdout


@pytest.mark.slow
def test_bench_suggests_valid_settings():
    suggestion = tomllib.loads("[detector]" + cli("bench").stdout.partition("[detector]")[2])
    assert Settings(**suggestion).detector.model_fields_set == {
        "variant",
        "max_rate",
        "follow_rate",
    }
