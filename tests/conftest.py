import os
import socket
from pathlib import Path

import cv2
import pytest
from hypothesis import settings

from passerby.capture.demo_scene import HEIGHT, WIDTH, DemoScene
from tests.helpers import require
from tools.services import Daemon, free_port, program

pytest_plugins = ["tests.recording"]
settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")
cv2.setNumThreads(1)


@pytest.fixture(scope="session", autouse=True)
def _no_saved_setup(tmp_path_factory):
    """A set-up that the developer saved must not reach the tests."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def shared():
    folder = os.environ.get("PASSERBY_SHARED")
    require(
        folder and Path(folder).is_dir(),
        "PASSERBY_SHARED does not name the shared clips and images",
    )
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def scene():
    """One loop of the demo, as frames and their times."""
    demo = DemoScene()
    return [(demo.image(), t) for t in demo.times(14)]


@pytest.fixture(scope="session")
def couple(scene):
    """A frame with both people: no glasses on the left, glasses on the right."""
    return scene[200][0]


@pytest.fixture(scope="session")
def clip(scene, tmp_path_factory):
    """Three seconds in which both people stand and look."""
    path = tmp_path_factory.mktemp("clip") / "deux visages é %03d.avi"
    plain = path.with_name("plain.avi")
    writer = cv2.VideoWriter(str(plain), cv2.VideoWriter.fourcc(*"MJPG"), 30, (WIDTH, HEIGHT))
    for image, _ in scene[160:250]:
        writer.write(image)
    writer.release()
    return plain.rename(path)


@pytest.fixture
def start(tmp_path):
    daemons = []

    def start(*arguments, settings="", **environment):
        daemons.append(Daemon(tmp_path, settings, arguments, environment))
        return daemons[-1]

    yield start
    for daemon in daemons:
        daemon.close()


@pytest.fixture
def broker_port():
    require(program("mosquitto"), "mosquitto is not installed")
    return free_port()


@pytest.fixture
def udp():
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(20)
        yield receiver, f"udp://127.0.0.1:{receiver.getsockname()[1]}"
