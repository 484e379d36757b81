import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from passerby.audience.types import Box
from passerby.vision.close_scan import WINDOWS, choose_window, merged
from passerby.vision.ssd_decoding import LOGIT

FRAME, SCALE = (1280, 720), 4.5


def bodies(*places, height=120):
    return np.array([(x, y, height / 3, height, 1) for x, y in places], np.float32).reshape(-1, 5)


def holds(window, body):
    return window.intersection(box := Box(*body[:4])) == pytest.approx(box.width * box.height)


def test_near_people_and_small_frames_get_no_close_scan():
    assert not choose_window(bodies(), FRAME, SCALE)
    assert not choose_window(bodies((600, 100), height=400), FRAME, SCALE)
    assert not choose_window(bodies((100, 50), height=30), (320, 180), 320 / 288)


def test_one_far_person_gets_the_small_window_and_a_crowd_the_large_one():
    assert choose_window(bodies((900, 300)), FRAME, SCALE)[1] == WINDOWS[0]
    crowd = bodies((20, 300), (800, 310), (1000, 280), (1200, 330))
    window, pixels = choose_window(crowd, FRAME, SCALE)
    assert pixels == WINDOWS[-1]
    assert [holds(window, body) for body in crowd] == [False, True, True, True]


@given(st.lists(st.tuples(st.integers(0, 1230), st.integers(0, 590)), min_size=1, max_size=9))
def test_a_window_lies_in_the_frame_and_holds_someone(places):
    window, _ = choose_window(far := bodies(*places), FRAME, SCALE)
    assert holds(Box(0, 0, *FRAME), window)
    assert any(holds(window, body) for body in far)


def test_a_close_scan_outranks_the_scan_except_where_its_edge_cuts_someone():
    window = Box(600, 200, 680, 340)
    inside, at_frames_edge, cut = (800, 300), (1250, 300), (590, 300)
    rows = merged(bodies(inside, cut), bodies(inside, at_frames_edge, cut), window, FRAME)
    assert rows[:, [0, LOGIT]].tolist() == [[800, 0], [590, 1], [800, 1], [1250, 1]]
