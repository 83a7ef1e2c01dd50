"""Is a track better than its frames one by one? One of the studies."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from rgbtdog_lib.body.template import Body
from rgbtdog_lib.capture.labeller import Labeller
from rgbtdog_lib.capture.photos import predict_all
from rgbtdog_lib.capture.video import predict_video
from rgbtdog_lib.datasets.films import write_film
from rgbtdog_lib.datasets.sampling import Sources
from rgbtdog_lib.fit import soundness
from rgbtdog_lib.fit.batch import fit_of
from rgbtdog_lib.labels.collection import Collection
from rgbtdog_lib.labels.landmarks import keypoints_3d
from rgbtdog_lib.labels.metrics import landmark_hits, mean
from rgbtdog_lib.labels.readers import read_labels
from rgbtdog_lib.labels.records import Record, read_coco
from rgbtdog_lib.motion.clip import MOTIONS, Clip
from rgbtdog_lib.motion.gait import stride_time
from rgbtdog_lib.motion.retarget import retarget_all
from rgbtdog_lib.motion.variety import held_out
from rgbtdog_lib.store.images import photos_in, read_photo, write_image
from rgbtdog_lib.store.runs import Run
from rgbtdog_lib.store.sources import captured_dogs
from rgbtdog_lib.store.videos import Frame, read_frames, write_video

FRAMES, SEED = 75, 2**30  # of each rendered clip; no set is trained on this seed
WAYS = ("frame by frame", "as a track")
NO_DEPTH = np.array([1, 1, 0])  # in the camera's frame


def _both_ways(video: Path, frames: range | list[int], cropped: bool) -> tuple[dict[str, dict[int, Record]], Record]:
    """For each of WAYS, the largest dog of each of these frames that has one; and the longest track's summary."""
    with TemporaryDirectory() as name:
        folder, options = Path(name), {"cropped": cropped, "fit": True}
        for frame in read_frames(video, frames):
            write_image(folder / f"frames/{frame.number}.png", frame.picture)
        apart = read_coco(predict_all(folder / "frames", folder / "apart", **options))
        together = read_coco(predict_video(video, folder / "together", Labeller.of(**options), overlay=False))
    found: dict[str, dict[int, Record]] = {way: {} for way in WAYS}
    for way, content in zip(WAYS, (apart, together)):
        for record in sorted(content["annotations"], key=lambda record: record["area"]):
            number = record["image"].get("frame", int(record["photo"].stem) if way == WAYS[0] else None)
            if "parameters" in record and number in frames:
                found[way][number] = record
    return found, max(together["info"]["tracks"], key=lambda track: track["last_frame"] - track["first_frame"])


def _joints(records: dict[int, Record]) -> np.ndarray:
    return np.array([records[number]["keypoints_3d"] for number in sorted(records)])


def _stretches(clips: list[Clip], motion: str, count: int) -> list[tuple[Clip, range]]:
    """Those of FRAMES that are most purely of one motion, each from another clip."""
    shares = [np.convolve(clip.motions == MOTIONS.index(motion), np.ones(FRAMES), "valid") for clip in clips]
    best = sorted(range(len(clips)), key=lambda index: -shares[index].max())[:count]
    return [(clips[index], range(first := shares[index].argmax(), first + FRAMES)) for index in best]


def _on_renders(
    name: str, clips: list[Clip], counts: dict[str, int], sources: Sources, folder: Path
) -> dict[str, dict[str, float]]:
    """Film so many stretches of each motion, and score what comes back."""
    clips = [clip for clip in clips if len(clip) >= FRAMES and clip.fps < 31]  # every other frame of 60 a second
    chosen = [(motion, *each) for motion, count in counts.items() for each in _stretches(clips, motion, count)]
    errors, flat_errors, strides = {way: [] for way in WAYS}, {way: [] for way in WAYS}, []
    for number, (motion, clip, frames) in enumerate(chosen):
        truth = write_film(folder / "film.mp4", clip, frames, SEED + number, sources)
        found, track = _both_ways(folder / "film.mp4", range(0, FRAMES, 5), cropped=True)
        for way, records in found.items():
            ours, theirs = _joints(records), truth[sorted(records)]
            errors[way].append(100 * soundness.track_error(ours, theirs))
            flat_errors[way].append(100 * soundness.track_error(ours * NO_DEPTH, theirs * NO_DEPTH))
        true_stride = stride_time(clip.joints[frames], np.array(frames) / clip.fps, 0.5)
        if true_stride and motion != "run":
            strides.append(100 * abs((track["stride_s"] or 0) / true_stride - 1))
    return {
        f"{name} ({len(chosen)}): 3D joint error, cm": {way: mean(each) for way, each in errors.items()},
        f"{name}: the same without depth, cm": {way: mean(each) for way, each in flat_errors.items()},
        f"{name}: the worst error of the stride time, % ({len(strides)} walks and trots)": {WAYS[1]: max(strides)},
    }


def _on_badja(data: Path, folder: Path) -> dict[str, dict[str, float]]:
    badja = data / "photos/badja"
    hits = {(what, way): [] for what in ("network's", "3D dog's") for way in WAYS}
    for name in ("dog", "dog-agility"):
        frames = enumerate(map(read_photo, photos_in(badja / "DAVIS/JPEGImages/480p" / name)))
        write_video(folder / "badja.mp4", (Frame(number, number / 24, picture) for number, picture in frames))
        dogs = [dog.on_photo() for dog in read_labels(badja / f"joint_annotations/{name}.json", badja)]
        found, _ = _both_ways(folder / "badja.mp4", [dog.frame for dog in dogs], cropped=False)
        for way, records in found.items():
            for dog in dogs:
                theirs = fitted = np.full_like(dog.xy, np.inf)
                if record := records.get(dog.frame):
                    fit = fit_of(record)
                    theirs = np.vstack([np.reshape(record["keypoints"], (-1, 3))[:, :2], fit.labels.xy])
                    theirs[len(theirs) - len(fit.labels.xy) :][~fit.labels.visible] = np.inf
                    theirs, fitted = theirs[dog.layout.indices], fit.camera.project(keypoints_3d(fit.dog, dog.layout))
                hits["network's", way] += landmark_hits(theirs, dog).tolist()
                hits["3D dog's", way] += landmark_hits(fitted, dog).tolist()
    return {
        f"BADJA: PCK of the {what} keypoints": {way: 100 * mean(hits[what, way]) for way in WAYS} for what, _ in hits
    }


def video(run: Run) -> dict[str, dict[str, float]]:
    """`predict --fit` on videos, and on their frames as photos. The clips are renders of captures, scored after
    centring each frame and one scale, with nothing turned; the tracker was tuned on the training ones. BADJA: its 17
    labelled frames, where a lost dog misses every keypoint. The shake is the mean second difference of the centred
    joints, at 30 frames a second and 0.5 m high."""
    seen, unseen = held_out(retarget_all(captured_dogs(run.data), Body.load(), 2)[0])
    sources = Sources(backgrounds=tuple(Collection(run.data / "photos").backgrounds()))
    with TemporaryDirectory() as name:
        rows = _on_renders("held-out clips", unseen, {"walk": 2, "trot": 2, "run": 1}, sources, Path(name))
        rows |= _on_renders("training clips", seen, {"walk": 5, "trot": 5, "run": 2}, sources, Path(name))
        rows |= _on_badja(run.data, Path(name))
    if (walk := run.data / "videos/10.mp4").exists():
        found, _ = _both_ways(walk, range(120, 180), cropped=False)
        rows["a real walk: shake, cm"] = {way: 100 * soundness.shake(_joints(each)) for way, each in found.items()}
    return rows
