"""Where a scan hints at people too far off for it, a window is scanned again, more closely."""

import numpy as np

from passerby.audience.types import Box, Floats
from passerby.vision.ssd_decoding import LOGIT, Candidates

HINT = 0.3  # the score from which a far body is worth a close scan
FAR_BODY_PX = 48  # in the scan
ZOOM = 1.7
WINDOWS = ((96, 96), (256, 128))  # as the network takes them, the cheapest first
PLACES = np.linspace(0, 1, 9, dtype=np.float32)[:, None]  # that a window may have, along each axis
MARGIN = 0.15  # of a body's height, which a window leaves around it
OUTRANKED = 1.0  # logits that the scan's candidates lose where the close scan saw better


def choose_window(
    bodies: Candidates, size: tuple[int, int], scale: float
) -> tuple[Box, tuple[int, int]] | None:
    """The window that holds the most far bodies, and its size for the network.

    `scale` is the picture's pixels to one of the scan's.
    """
    far = bodies[bodies[:, 3] < FAR_BODY_PX * scale]
    if not len(far) or scale < ZOOM:
        return None
    margins, frame = far[:, 3:4] * MARGIN, np.array(size, np.float32)
    starts = np.maximum(far[:, :2] - margins, 0)
    ends = np.minimum(far[:, :2] + far[:, 2:4] + margins, frame - 1)
    first, last = starts.min(0), ends.max(0)
    for pixels in WINDOWS:
        sides = np.minimum(np.multiply(pixels, scale / ZOOM), frame)
        if (last - first < sides).all():
            corner = ((first + last - sides) / 2).clip(0, frame - sides)
            break
    else:
        corner = _fullest(starts, ends, sides, PLACES * (frame - sides))
    return Box(*corner.tolist(), *sides.tolist()), pixels


def _fullest(starts: Floats, ends: Floats, sides: Floats, corners: Floats) -> Floats:
    """Of every left with every top in `corners`, the pair whose window holds the most boxes."""
    room = np.minimum(starts - corners[:, None], corners[:, None] + sides - ends)
    # At a tie, the one with most room to spare. That often ties too, so in whole numbers, which
    # every processor sums alike.
    held = (room >= 0) * (100_000 + (1000 * room / sides).astype(np.int64))
    left, top = divmod(int((held[..., 0] @ held[..., 1].T).argmax()), len(corners))
    return np.array((corners[left, 0], corners[top, 1]))


def merged(scan: Candidates, close: Candidates, window: Box, size: tuple[int, int]) -> Candidates:
    """Without the close scan's candidates that the window's edge may have cut."""
    edge, (x, y, width, height) = window.height / 50, window
    start = [at + edge if at > edge else -np.inf for at in (x, y)]
    end = [
        at - edge if at < side - edge else np.inf
        for at, side in zip((x + width, y + height), size, strict=True)
    ]
    rows = np.concatenate((scan, close))
    inside = np.asarray(((rows[:, :2] > start) & (rows[:, :2] + rows[:, 2:4] < end)).all(1))
    rows[: len(scan), LOGIT] -= OUTRANKED * inside[: len(scan)]
    inside[: len(scan)] = True
    return rows[inside]
