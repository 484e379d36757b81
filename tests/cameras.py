"""Cameras on loopback that can be made to fail."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np

RTSP_SERVER = """
import sys, gi
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtspServer
Gst.init(None)
server = GstRtspServer.RTSPServer(address="127.0.0.1", service=sys.argv[1])
factory = GstRtspServer.RTSPMediaFactory()
factory.set_launch(
    f"( multifilesrc location={sys.argv[2]}/%d.jpg loop=true caps=image/jpeg,framerate=15/1 "
    "! jpegdec ! jpegenc ! rtpjpegpay name=pay0 )"
)
server.get_mount_points().add_factory("/live", factory)
server.attach(None)
GLib.MainLoop().run()
"""


def swaying(image, n):
    return np.roll(image, n % 4, axis=1)


class MjpegCamera(ThreadingHTTPServer):
    """`mode` is ok, hung, frozen, unplugged, covered or resized."""

    def __init__(self, image):
        super().__init__(("127.0.0.1", 0), _Stream)
        self.image, self.mode = image, "ok"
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
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        while camera.mode != "unplugged":
            if camera.mode != "hung":
                jpeg = camera.jpeg(n := n + 1)
                self.wfile.write(
                    b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n"
                    % (len(jpeg), jpeg)
                )
            time.sleep(1 / 20)

    def log_message(self, *_):
        pass
