"""Rendered videos and pictures of one dog, whose 3D truth is known."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from jaxtyping import Float

from rgbtdog_lib.datasets.sampling import INGREDIENTS, Sources, film_frame
from rgbtdog_lib.fit.batch import ASSUMED_HEIGHT
from rgbtdog_lib.motion.authored import TAKES, authored_clip
from rgbtdog_lib.motion.clip import Clip
from rgbtdog_lib.store.images import write_image
from rgbtdog_lib.store.jobs import job
from rgbtdog_lib.store.videos import Frame, write_video

SIZE = 384  # pixels on a side
EXAMPLE = 3  # the seed of a short-haired dog that stands out from its place
EXAMPLE_VIEWS = {"run": 1.2, "sit": -0.8, "stand": 2.0, "walk": -1.5}  # radians round from ahead of it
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


def example_film(out: Path) -> Path:
    """A video of an authored trot, in `out`."""
    with job(out, example_film) as claim:
        if not claim.done:
            trot = authored_clip("trot", TAKES + 1)
            write_film(claim.folder / "trot.mp4", trot, range(len(trot)), EXAMPLE)
    return claim.folder / "trot.mp4"


def example_photos(out: Path) -> Path:
    """A folder in `out` with pictures of one rendered dog, in several poses and from several sides."""
    with job(out, example_photos) as claim:
        for motion, azimuth in {} if claim.done else EXAMPLE_VIEWS.items():
            clip = authored_clip(motion, TAKES + 1)
            sample = film_frame(Sources(), clip, len(clip) // 2, EXAMPLE, SIZE, UNHIDDEN, azimuth)
            write_image(claim.folder / f"photos/{motion}.jpg", sample.image)
    return claim.folder / "photos"
