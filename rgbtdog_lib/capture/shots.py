"""Where a video breaks: at a cut, a black frame or a hole in time. No track goes on across one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
from PIL import Image

from rgbtdog_lib.store.images import Picture
from rgbtdog_lib.store.videos import Frame

THUMBNAIL = 24  # pixels on a side at which frames are compared: a dog's own motion then changes little
BLACK = 12  # of 255: the brightest pixel of a black frame, with its noise
# A cut changes the picture by this many levels of 255 in the mean, and by this many times what the frames to either
# side of it do, which a fast pan does not.
LEAST_CUT, CUT_OVER_PAN = 10.0, 3.0
LONGEST_HOLE = 0.5  # seconds between frames


def _thumbnail(picture: Picture) -> np.ndarray:
    step = max(min(picture.shape[:2]) // (8 * THUMBNAIL), 1)
    return np.array(Image.fromarray(picture[::step, ::step]).resize((THUMBNAIL,) * 2, Image.Resampling.BOX), float)


def is_black(picture: Picture) -> bool:
    """Whether it shows nothing at all."""
    return bool(_thumbnail(picture).max() < BLACK)


def _changes(frames: Iterable[Frame]) -> Iterator[tuple[Frame, float]]:
    """Each frame, and by how much the next differs: infinitely, if either is black, or the next is late or missing."""
    last = None
    for frame in frames:
        small = _thumbnail(frame.picture)
        if last:
            earlier, its_small = last
            lit = np.maximum(small, its_small).max(2) >= BLACK  # not the black borders
            breaks = min(small.max(), its_small.max()) < BLACK or frame.time - earlier.time > LONGEST_HOLE
            yield earlier, np.inf if breaks else float(abs(small - its_small)[lit].mean())
        last = frame, small
    if last:
        yield last[0], np.inf


def with_ends(frames: Iterable[Frame]) -> Iterator[tuple[Frame, bool]]:
    """Each frame, and whether it is the last of its shot."""
    changes, before = _changes(frames), 0.0
    here = next(changes, None)
    for following in chain(changes, [None]):
        if here:
            frame, change = here
            around = [each for each in (before, following[1] if following else 0.0) if each < np.inf]
            yield frame, change > max(LEAST_CUT, CUT_OVER_PAN * max(around, default=0))
            here, before = following, change
