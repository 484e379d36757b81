"""Cameras on loopback that can be made to fail."""

import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np

from passerby.audience.schedule import Every
from passerby.capture.opening import watch
from tests.helpers import require
from tools.cameras import MULTIPART, has_rtsp_server, part
from tools.services import free_port, program


def ffmpeg(*arguments):
    """Its last argument is the file that it writes."""
    require(program("ffmpeg"), "ffmpeg is not installed")
    words = [w for a in arguments for w in (a.split() if isinstance(a, str) else [str(a)])]
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-y", *words], check=True)
    return arguments[-1]


def free_ports():
    """The environment for a daemon that needs no subscriber."""
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    return {"PASSERBY_HTTP__PORT": str(free_port()), "PASSERBY_ZEROMQ__ENDPOINT": endpoint}


def require_rtsp_server():
    require(has_rtsp_server(), "gir1.2-gst-rtsp-server-1.0 is not installed")


def swaying(image, n):
    return np.roll(image, n % 4, axis=1)


class MjpegCamera(ThreadingHTTPServer):
    """`mode` is ok, hung, frozen, unplugged, covered or resized. `junk` is sent between frames."""

    def __init__(self, image):
        super().__init__(("127.0.0.1", 0), _Stream)
        self.image, self.mode, self.junk, self.connections = image, "ok", [], 0
        self.url = f"http://admin:hunter2@127.0.0.1:{self.server_port}/video"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def jpeg(self, n):
        image = swaying(self.image, 0 if self.mode == "frozen" else n)
        if self.mode == "covered":
            image = np.full_like(image, 90)
        if self.mode == "resized":
            image = cv2.resize(image, (800, 450))
        return cv2.imencode(".jpg", image)[1].tobytes()

    def handle_error(self, request, client_address):
        pass  # the daemon hung up


class _Stream(BaseHTTPRequestHandler):
    def do_GET(self):
        camera, n = self.server, 0
        if camera.mode == "unplugged":
            return
        camera.connections += 1
        self.send_response(200)
        self.send_header("Content-Type", MULTIPART)
        self.end_headers()
        while camera.mode != "unplugged":
            if camera.mode != "hung":
                self.wfile.write(camera.junk.pop() if camera.junk else b"")
                self.wfile.write(part(camera.jpeg(n := n + 1)))
            time.sleep(1 / 20)

    def log_message(self, *_):
        pass


def paced(settings, seconds, period_s=0.2):
    """The frames that a pipeline of this pace would get."""
    pace = Every(period_s)
    for frame in watch(settings, pace.is_due, seconds):
        pace.take(frame.t)
        yield frame
