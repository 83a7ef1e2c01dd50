"""Frames a second from a video to its 3D dogs' annotations and tables, once the networks are loaded, on two cores.
The clip is BADJA's dog at 30 frames a second, played to and fro where it must be longer. The peer is `predict --fit` on
the same frames as photos."""

import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from timing import record

from rgbtdog_lib.capture.labeller import Labeller
from rgbtdog_lib.capture.photos import predict_all
from rgbtdog_lib.capture.video import predict_video
from rgbtdog_lib.store.images import photos_in, read_photo, write_image
from rgbtdog_lib.store.sources import data_folder
from rgbtdog_lib.store.videos import Frame, write_video


def filmed(path: Path, pictures: list[np.ndarray]) -> Path:
    write_video(path, (Frame(number, number / 30, picture) for number, picture in enumerate(pictures)))
    return path


if __name__ == "__main__":
    if (data := data_folder()) is None:
        sys.exit("This benchmark needs DATA.")
    small = list(map(read_photo, photos_in(data / "photos/badja/DAVIS/JPEGImages/480p/dog")))
    large = [np.array(Image.fromarray(picture).resize((1920, 1080))) for picture in small]
    with TemporaryDirectory() as name:
        folder, labeller = Path(name), Labeller.of(fit=True)
        track = partial(predict_video, labeller=labeller, overlay=False)
        track(filmed(folder / "warm.mp4", small[:5]), folder / "warm")
        for number, picture in enumerate(small[:16]):
            write_image(folder / f"frames/{number}.jpg", picture)
        there_and_back = filmed(folder / "small.mp4", small + small[::-1] + small)
        jobs = {
            "frame by frame, 854 x 480": (16, partial(predict_all, folder / "frames", fit=True)),
            "as a track, 854 x 480": (180, partial(track, there_and_back)),
            "and its overlay video": (60, partial(track, filmed(folder / "short.mp4", small), overlay=True)),
            "as a track, 1920 x 1080": (60, partial(track, filmed(folder / "large.mp4", large))),
        }
        rows = {}
        for title, (frames, job) in jobs.items():
            start = time.perf_counter()
            job(folder / f"out{len(rows)}")
            rows[title] = {"frames": frames, "frames a second": frames / (time.perf_counter() - start)}
            rows[title]["times the peer"] = (
                rows[title]["frames a second"] / next(iter(rows.values()))["frames a second"]
            )
    record("video", __doc__, rows)
