"""`rgbtdog predict CLIP.mp4`: watch it once to follow its dogs, and then fit each track.

Both passes go some seconds at a time, so memory does not grow with the video, and a kill loses little.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import count, groupby
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from rgbtdog_lib.body.skeleton import FORWARD
from rgbtdog_lib.body.template import Shape
from rgbtdog_lib.capture.labeller import PER_PHOTO, Labeller
from rgbtdog_lib.capture.looks import Look, untangled
from rgbtdog_lib.capture.shots import with_ends
from rgbtdog_lib.capture.tracking import Tracker
from rgbtdog_lib.fit.batch import fit_fields
from rgbtdog_lib.fit.fitting import Fit, is_fittable
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.fit.starts import typical_shape
from rgbtdog_lib.fit.track import Sighting, Stretch, common_shape, fit_stretch
from rgbtdog_lib.labels.layouts import STANFORD, THE_JOINTS, THE_LANDMARKS
from rgbtdog_lib.labels.masks import box_of
from rgbtdog_lib.labels.records import Record, image_record, listed
from rgbtdog_lib.labels.regions import LEGS, guessed_regions
from rgbtdog_lib.report.tracks import track_line, write_overlay_video, write_track_tables
from rgbtdog_lib.store.errors import InputError, log
from rgbtdog_lib.store.files import content_hash, read_json, write_json
from rgbtdog_lib.store.images import Size
from rgbtdog_lib.store.jobs import Job, job
from rgbtdog_lib.store.parallel import threaded
from rgbtdog_lib.store.progress import progress
from rgbtdog_lib.store.values import load_value, save_value
from rgbtdog_lib.store.videos import count_frames, read_frames

PIECE = 150  # frames at a time
AHEAD = 6  # looks of the next piece that are smoothed with each, so that the two meet without a kink
FOR_THE_BUILD = 8  # looks, each the best of its own part of the track
END_ON = np.cos(np.radians(25))  # of the angle between a dog's trunk and the line of sight: its legs hide each other
SMALLEST = 25  # pixels of √area, below which a leg is about two wide


@dataclass(frozen=True, eq=False)
class Piece:
    """Some seconds of a video, watched."""

    size: Size
    times: dict[int, float]  # of each frame, by its number
    looks: dict[int, list[Look]]  # by track id
    tracker: Tracker  # as it was at the end


def _watch(video: Path, frames: int, labeller: Labeller, claim: Job) -> list[Path]:
    """The first pass. Returns the folder of each `Piece`."""
    folders = (claim.work / f"watched-{index}" for index in count())
    done = []
    while (folder := next(folders)).with_suffix(".json").exists():
        done.append(folder)
    tracker = load_value(done[-1], claim.work).tracker if done else Tracker(labeller.cropped)

    first = PIECE * len(done)
    stream = with_ends(read_frames(video, count(max(first - 1, 0))))  # a cut is told by the change before it, too
    left = progress((each for each in stream if each[0].number >= first), "watching", max(frames - first, 0))
    for _, piece in groupby(left, lambda each: each[0].number // PIECE):
        times, looks = {}, defaultdict(list)
        for frame, ends_shot in piece:
            times[frame.number] = frame.time
            for track, dog in tracker.look(labeller.network, frame, ends_shot or frame.number % PIECE == 0).items():
                box = box_of(dog.parts > 0)
                x, y, width, height = box.astype(int)
                parts, impression = dog.parts[y : y + height, x : x + width].copy(), dog.impression(labeller.guesser)
                looks[track].append(
                    Look(frame.number, frame.time, dog.keypoints, dog.confidence, box, parts, impression)
                )
            if ends_shot:
                tracker.end_shot()
        size = frame.picture.shape[1], len(frame.picture)
        save_value(folder, Piece(size, times, dict(looks), tracker), claim.work)
        write_json(folder.with_suffix(".json"), "watched")
        done.append(folder)
        folder = next(folders)
    if not done:
        raise InputError(f"{video}: none of its frames can be decoded")
    return done


def _doubt(fit: Fit) -> str | None:
    """Why a frame's motion cannot be trusted, even if the fit matches its picture."""
    trunk = Rotation.from_rotvec(fit.dog.rotation).apply(FORWARD)
    sight = fit.dog.translation / np.linalg.norm(fit.dog.translation)
    rules = {
        "the dog is seen end-on": abs(trunk @ sight) > END_ON,
        "the dog is too small in the picture": fit.labels.scale < SMALLEST,
        "most of its legs are out of sight": len(set(LEGS) & set(guessed_regions(fit.labels))) > len(LEGS) / 2,
    }
    return next((reason for reason, broken in rules.items() if broken), None)


class _Annotator:
    """The second pass: from each `Piece` to the annotations of its frames."""

    def __init__(self, video: Path, folders: list[Path], labeller: Labeller, claim: Job) -> None:
        self.video, self.labeller, self.claim = video, labeller, claim
        self.count = len(folders)
        self.piece = lru_cache(3)(lambda index: load_value(folders[index], claim.work))
        self.size = self.piece(0).size
        self.shapes: dict[int, Shape] = {}
        # For each track: the piece and place of each look, and how much of the dog it shows.
        self.worths: dict[int, list[tuple[float, int, int]]] = defaultdict(list)
        for index in range(self.count):
            for track, looks in self.piece(index).looks.items():
                self.worths[track] += [(look.confidence.mean(), index, at) for at, look in enumerate(looks)]

    def _sightings(self, looks: list[Look]) -> list[Sighting]:
        """Those that can be fitted."""
        return [each for look in looks if is_fittable((each := look.sighting(self.size)).labels)]

    def _shape(self, track: int, settings: Settings) -> Shape:
        if track not in self.shapes:
            worths = self.worths[track]
            step = -(-len(worths) // FOR_THE_BUILD)
            best = [max(worths[first : first + step]) for first in range(0, len(worths), step)]
            sightings = self._sightings([self.piece(index).looks[track][at] for _, index, at in best])
            self.shapes[track] = common_shape(sightings, settings) if sightings else typical_shape(settings.body)
        return self.shapes[track]

    def _track(self, index: int, track: int, held: dict) -> list[Record]:
        """One track's annotations in one piece. `held` has what each track's last stretch held, and is updated."""
        piece, settings = self.piece(index), self.labeller.settings
        ahead = self.piece(index + 1).looks.get(track, [])[:AHEAD] if index + 1 < self.count else []
        behind = self.piece(index - 1).looks.get(track, [])[-AHEAD:] if index else []
        looks = untangled(behind + piece.looks[track] + ahead)[len(behind) :]
        frames = []
        for look, later in zip(looks[: len(piece.looks[track])], [*looks[1:], None]):
            between = range(look.frame + 1, later.frame) if later else ()
            frames += [look, *(look.towards(later, number, piece.times[number]) for number in between if later)]

        stretch = None
        if settings and (sightings := self._sightings(looks)):
            stretch = fit_stretch(sightings, settings, self._shape(track, settings), held.pop(track, None))
            if ahead and stretch.times[0] < ahead[0].time:
                held[track] = stretch.held(ahead[0].time)

        place, looked = list(piece.looks).index(track), {look.frame for look in looks}
        records = threaded(partial(self._record, place=place, stretch=stretch), frames)
        return [
            record | {"track_id": track, "interpolated": look.frame not in looked}
            for record, look in zip(records, frames)
        ]

    def _record(self, look: Look, place: int, stretch: Stretch | None) -> Record:
        dog, image = look.prediction(self.size), look.frame + 1
        score = float(dog.confidence[THE_JOINTS].mean())
        record = self.labeller.record(dog, score, PER_PHOTO * image + place, image, self.claim.folder)
        record["landmarks"] = listed(np.column_stack([dog.keypoints, dog.confidence])[THE_LANDMARKS])
        if stretch:
            fit = stretch.fit_at(look.time, dog.labels(self.video.name, STANFORD))
            record |= fit_fields(fit, self.labeller.height)
            if record["accepted"] and (doubt := _doubt(fit)):
                record |= {"accepted": False, "reason": doubt}
        elif self.labeller.settings:
            record |= {"accepted": False, "reason": "too few keypoints"}
        return record

    def chunks(self) -> list[Path]:
        """A JSON file of each piece's `images` and `annotations`."""
        paths, left = self.claim.unfinished(range(self.count))
        about = {"hash": content_hash(self.video)}
        for path, index in progress(left, "fitting"):
            piece = self.piece(index)
            held = load_value(self.claim.work / f"held-{index - 1}", self.claim.work) if index else {}
            records = [record for track in piece.looks for record in self._track(index, track, held)]
            images = [
                image_record(number + 1, self.video.name, piece.size) | about | {"frame": number, "time": time}
                for number, time in piece.times.items()
            ]
            save_value(self.claim.work / f"held-{index}", held, self.claim.work)
            write_json(path, {"images": images, "annotations": sorted(records, key=lambda record: record["id"])})
        return paths


def predict_video(video: Path, out: Path, labeller: Labeller, overlay: bool = True) -> Path:
    """Write `out`/annotations.json, the tables of each track and the `overlay` video. Returns `out`."""
    video = Path(video).resolve()
    frames = count_frames(video)
    labeller.fetch_models()
    inputs = {"video": video, "name": video.name, "overlay": overlay, **labeller.inputs}
    with job(out, (predict_video, type(labeller.network)), command="predict", **inputs) as claim:
        if not claim.done:
            chunks = _Annotator(video, _watch(video, frames, labeller, claim), labeller, claim).chunks()
            tracks = write_track_tables(claim.folder / "tracks", map(read_json, chunks), labeller.height)
            if overlay:
                write_overlay_video(
                    claim.folder / "overlay.mp4", video, map(read_json, chunks), bool(labeller.settings)
                )
            labeller.write(claim.folder, chunks, video.parent, tracks=tracks)
            log.info("%s", "\n".join(map(track_line, tracks)) or f"{video.name}: no dog found")
    return claim.folder
