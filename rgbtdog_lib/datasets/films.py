"""A rendered video, whose 3D truth is known."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from jaxtyping import Float

from rgbtdog_lib.datasets.sampling import INGREDIENTS, Sources, film_frame
from rgbtdog_lib.fit.batch import ASSUMED_HEIGHT
from rgbtdog_lib.motion.clip import Clip
from rgbtdog_lib.store.videos import Frame, write_video

SIZE = 384  # pixels on a side
UNHIDDEN = tuple(name for name in INGREDIENTS if name != "occluders")


def write_film(
    path: Path, clip: Clip, frames: range, seed: int = 0, sources: Sources | None = None
) -> Float[np.ndarray, "frame 43 3"]:
    """Film a random dog through these frames of a clip. Returns its joints in the camera's frame, at 0.5 m high."""
    given, joints = sources or Sources(), []

    def filmed() -> Iterator[Frame]:
        for number, frame in enumerate(frames):
            sample = film_frame(given, clip, frame, seed, SIZE, UNHIDDEN)
            joints.append(sample.dog.with_height(ASSUMED_HEIGHT).joints())
            yield Frame(number, (frame - frames[0]) / clip.fps, sample.image)

    write_video(path, filmed())
    return np.array(joints)
