"""The HTTP server, on real sockets."""

import contextlib
import http.client
import json
import socket
import urllib.parse
import urllib.request

import pytest
from pydantic import ValidationError

from passerby.config import load_settings
from passerby.outputs.web import access, exchange, listener, streams
from passerby.settings.http import HttpSettings
from passerby.settings.zones import ZoneSettings
from tests.web import TILL, TOKEN, screens, viewer
from tools.services import fetch, wait_for

PRIVATE = ("/", "/sign", "/audience", "/events", "/status", "/preview.jpg", "/plays", "/setup")
BEARER = {"Authorization": f"Bearer {TOKEN}"}
START = {"event": "start", "content": "sale"}
PLAYER = "http://localhost:9696"
ALLOWED = "Access-Control-Allow-Origin"


@pytest.fixture
def serve(tmp_path):
    with screens(tmp_path) as serve:
        yield serve


@pytest.fixture
def send():
    """Opens a connection, sends the start of a request, and reads nothing."""

    def send(screen, line, rest="\r\n"):
        client = stack.enter_context(socket.socket())
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.settimeout(10)
        client.connect(("127.0.0.1", screen.port))
        client.sendall(f"{line} HTTP/1.1\r\nHost: localhost\r\n{rest}".encode())
        return client

    with contextlib.ExitStack() as stack:
        yield send


def is_cut(client):
    with contextlib.suppress(ConnectionError):
        for _ in range(100):
            if not client.recv(1_000_000):
                break
        else:
            return False
    return True


def answer_on(client):
    response = http.client.HTTPResponse(client)
    response.begin()
    return response.status, json.loads(response.read())


@pytest.mark.parametrize(
    ("polygon", "problem"),
    [
        ([(0, 0), (1, 1), (1, 0), (0, 1)], "edges cross"),
        ([(0, 0), (0.5, 0.5), (1, 0), (1, 1), (0.5, 0.5), (0, 1)], "edges cross"),
        ([(0, 0), (1, 0), (0.5, 0), (0.5, 1)], "edges cross"),
        ([(0, 0), (1, 0), (0, 1)] * 2, "edges cross"),
        ([(0.1, 0.1), (0.2, 0.2), (0.7, 0.7)], "in one line"),
        ([(0.5, 0.5)] * 3, "in one line"),
        ([(0, 0), (0.001, 0), (0, 0.001)], "enclose an area"),
    ],
)
def test_a_zone_must_be_one_simple_shape(polygon, problem):
    with pytest.raises(ValidationError, match=problem):
        ZoneSettings(name="zone", polygon=polygon)


@pytest.mark.parametrize(
    "polygon",
    [
        [(0, 0), (0.3, 0), (0.3, 0.6), (0.6, 0.6), (0.6, 0), (1, 0), (1, 1), (0, 1)],
        [(0, 0), (0.5, 0), (1, 0), (1, 1), (1, 1), (0, 0)],
    ],
)
def test_a_zone_may_be_concave_or_repeat_a_corner(polygon):
    for corners in (polygon, polygon[::-1]):
        assert ZoneSettings(name="zone", polygon=corners).polygon == tuple(corners)


def test_host_and_origin_are_checked_and_a_refusal_is_logged_once(serve, caplog):
    screen = serve(http={"origins": [f"{PLAYER}/", "HTTP://cms:80"], "hosts": ["Sign.example"]})
    assert screen.ask("/status", Host="other.example")[0] == 403
    assert screen.ask("/status", Host="sign.example:80")[0] == 200
    for _ in range(3):
        assert screen.ask("/plays", START, Origin="http://other.example")[0] == 403
    assert caplog.text.count("'http://other.example': add it to http.origins") == 1
    for origin in (PLAYER, "http://cms"):
        assert fetch(f"{screen.url}/status", Origin=origin)[2][ALLOWED] == origin
    assert ALLOWED not in fetch(f"{screen.url}/status", Origin="http://other.example")[2]


@pytest.mark.parametrize("token", [{}, {"token": TOKEN}])
def test_off_loopback_only_metrics_and_health_need_no_token(serve, monkeypatch, token):
    hosts = ("0.0.0.0", "::", "sign", "::1")
    assert [access.is_loopback(host) for host in hosts] == [False, False, False, True]
    monkeypatch.setattr(access, "is_loopback", lambda _: False)
    url = serve(http=token).url
    queries = ("", "?token=%C3%A9")
    assert {fetch(url + path + query)[0] for path in PRIVATE for query in queries} == {401}
    assert {fetch(url + path, Host="any.example")[0] for path in ("/metrics", "/healthz")} == {200}
    statuses = {
        fetch(f"{url}/status?token={TOKEN}")[0],
        fetch(f"{url}/status?token={urllib.parse.quote(TOKEN)}")[0],
        fetch(f"{url}/status", **BEARER)[0],
    }
    assert statuses == {200 if token else 401}


def test_a_page_with_no_origin_is_let_in_only_by_the_token(serve):
    assert serve().ask("/audience", Origin="null")[0] == 403
    url = serve(http={"token": TOKEN, "origins": ["null"]}).url
    status, _, headers = fetch(f"{url}/audience?token=wrong", Origin="null")
    assert (status, headers[ALLOWED]) == (403, None)
    status, _, headers = fetch(f"{url}/audience?token={TOKEN}", Origin="null")
    assert (status, headers[ALLOWED]) == (200, "null")
    with pytest.raises(ValidationError, match="every sandboxed page"):
        HttpSettings(origins=["null"])


def test_every_failure_on_plays_is_json(serve, send, monkeypatch):
    monkeypatch.setattr(exchange, "BODY_DEADLINE_S", 0.2)
    screen = serve(http={"token": TOKEN})
    post, chunks = f"POST /plays?token={TOKEN}", f"800\r\n{'x' * 0x800}\r\n" * 3
    answers = [
        screen.ask("/plays", b"{", **BEARER),
        screen.ask("/plays", START),
        screen.ask("/plays", START, Origin=PLAYER, **BEARER),
        screen.ask("/plays", **BEARER),
        answer_on(send(screen, post, "Content-Length: 50\r\n\r\n{")),
        screen.ask("/plays", b" " * 5000, **BEARER),
        answer_on(send(screen, post, f"Transfer-Encoding: chunked\r\n\r\n{chunks}")),
    ]
    assert [status for status, _ in answers] == [400, 401, 403, 405, 408, 413, 413]
    assert all(answer["ok"] is False and answer["error"] for _, answer in answers)


def test_clients_that_never_read_do_not_lock_out_a_browser(serve, send):
    screen = serve()
    idlers = [send(screen, "GET /events") for _ in range(streams.MAX_STREAMS)]
    wait_for(lambda: all(idler.recv(1, socket.MSG_PEEK) for idler in idlers))
    with urllib.request.urlopen(f"{screen.url}/events", timeout=10) as stream:
        assert b"event: audience\n" in stream
    assert is_cut(idlers[0])


def test_a_stalled_reader_is_cut_and_a_good_one_misses_nothing(serve, send):
    screen = serve()
    screen.stuck = True
    screen.show(*map(viewer, range(50)))
    stalled, numbers = send(screen, "GET /events"), []
    with urllib.request.urlopen(f"{screen.url}/events", timeout=10) as stream:
        events = (json.loads(line[5:]) for line in stream if line.startswith(b"data:"))
        next(events)
        for _ in range(30):
            screen.server.publish(screen.wire.encode([screen.status.audience]))
            numbers.append(next(events)["seq"])
    assert numbers == list(range(numbers[0], numbers[0] + 30))
    assert is_cut(stalled)


def test_half_sent_requests_make_room_for_others(serve, send):
    screen, halves = serve(), ("Content-Length: 99\r\n\r\n{", "Content-Le")
    stream = send(screen, "GET /events")
    stream.recv(1)
    clients = [
        send(screen, "POST /plays", halves[n % 2]) for n in range(2 * listener.MAX_CONNECTIONS)
    ]
    assert screen.ask("/healthz")[0] == 200
    assert [client.recv(99) for client in clients[:2]] == [b"", b""]
    server = screen.server._listener._runner.server  # lists closed connections for a moment
    wait_for(lambda: len(server.connections) < listener.MAX_CONNECTIONS + 20, 2)
    assert screen.server._streams._clients


def test_a_stuck_loop_serves_neither_its_last_audience_nor_its_last_picture(serve, monkeypatch):
    monkeypatch.setattr(streams, "STALE_S", 0.3)
    monkeypatch.setattr("passerby.outputs.web.preview.MAX_AGE_S", 0.3)
    screen = serve(setup_s=60)
    screen.stuck = True
    wait_for(lambda: screen.ask("/audience")[0] == 503)
    assert screen.ask("/preview.jpg")[0] == 404


def test_a_changed_token_cuts_the_streams_that_used_the_old_one(serve, send):
    screen = serve(http={"token": TOKEN})
    stream = send(screen, f"GET /events?token={TOKEN}")
    assert stream.recv(12) == b"HTTP/1.1 200"
    screen.change_http(token="another-token-altogether")
    assert is_cut(stream)


def test_the_picture_and_saving_are_only_for_this_site_in_set_up_mode(serve):
    screen = serve(setup_s=600, http={"origins": [PLAYER]})

    def statuses(**headers):
        picture = fetch(f"{screen.url}/preview.jpg", **headers)[0]
        return picture, screen.ask("/setup", {"zones": [TILL]}, **headers)[0]

    assert statuses(Origin=PLAYER) == (404, 403)
    assert statuses() == (200, 200)
    screen.preview.show_for(0)
    assert statuses() == (404, 403)


def test_a_save_is_checked_first_and_leaves_the_operators_file_alone(serve):
    screen = serve(setup_s=600, zones=[TILL], rules=[{"name": "queue", "zone": "till"}])
    written, before = screen.config.read_text(), screen.status.settings
    bow_tie = {"name": "bow", "polygon": [[0, 0], [1, 1], [1, 0], [0, 1]]}
    for changes, problem in [
        ({"zones": [TILL, bow_tie]}, "edges cross"),
        ({"zones": [TILL, TILL]}, "two are named"),
        ({"zones": []}, "needs a zone"),
        ({"http": {"port": 1}}, "unknown setting"),
        ([], "JSON object"),
        (b"[" * 100_000, "JSON object"),
    ]:
        status, answer = screen.ask("/setup", changes)
        assert (status, problem in answer["error"]) == (400, True)
    assert load_settings(screen.config) == screen.status.settings == before
    answer = screen.ask("/setup", {"attention": {"field_of_view": 100}})
    assert answer == (200, {"ok": True, "applied": True, "stored": True})
    assert screen.ask("/status")[1]["attention"]["field_of_view"] == 100
    assert load_settings(screen.config).attention.field_of_view == 100
    assert screen.config.read_text() == written


def test_an_invitation_opens_another_address_to_its_token_until_it_expires(serve):
    screen, guest = serve(), "127.0.0.2"
    (page,) = screen.server.open_setup(600, [guest])
    url, query = page.split("/?")
    assert url == f"http://{guest}:{screen.port}"
    assert {fetch(url + path)[0] for path in (*PRIVATE, "/metrics", "/healthz")} == {401}
    assert wait_for(lambda: fetch(f"{url}/preview.jpg?{query}")[1].startswith(b"\xff\xd8"))
    assert screen.ask("/preview.jpg")[0] == 404  # not for whoever else is on the board
    with urllib.request.urlopen(f"{url}/events?{query}", timeout=10) as stream:
        assert screen.server.open_setup(0.2, [guest]) == [page]
        with pytest.raises((http.client.IncompleteRead, ConnectionError)):
            stream.read()
    with pytest.raises(OSError, match="refused"):
        fetch(page)
    assert screen.server.open_setup(600, [guest]) != [page]
    assert fetch(page)[0] == 401


def test_the_daemon_streams_its_feed_and_answers_a_play_with_its_audience(start):
    daemon = start("demo")
    daemon.expect("audience")
    assert fetch(f"{daemon.url}/plays", json.dumps(START).encode())[0] == 202
    with urllib.request.urlopen(f"{daemon.url}/events", timeout=30) as stream:
        topics = (line.split()[1] for line in stream if line.startswith(b"event:"))
        assert next(topics) == b"audience"
        assert b"track.start" in topics
    assert json.loads(fetch(f"{daemon.url}/audience")[1])["run"] == daemon.messages[0]["run"]
    answer = fetch(f"{daemon.url}/plays", json.dumps(START | {"event": "end"}).encode())[1]
    assert json.loads(answer)["audience"]["tracks"] >= 1
