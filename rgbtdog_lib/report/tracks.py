"""What a video gives beside its annotations: tables of each track, and the video with its dogs drawn in."""

from __future__ import annotations

import csv
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.floor import Floor
from rgbtdog_lib.fit.ground import to_world
from rgbtdog_lib.labels.layouts import KEYPOINTS
from rgbtdog_lib.labels.records import IN_VIEW, Record
from rgbtdog_lib.motion import gait
from rgbtdog_lib.render.renderer import CLAY
from rgbtdog_lib.report.pictures import STAGE, on_stage, with_keypoints, with_label
from rgbtdog_lib.store.files import write_text
from rgbtdog_lib.store.images import Picture
from rgbtdog_lib.store.progress import progress
from rgbtdog_lib.store.videos import Frame, read_frames, write_video

LONGEST = 720  # pixels of the overlay's longer side, at most
PANEL = 240  # pixels on a side of each view of a 3D dog
SCORER = "rgbtdog"
_HEADER = [
    ["scorer", *[SCORER] * 3 * len(KEYPOINTS)],
    ["bodyparts", *(name for name in KEYPOINTS for _ in range(3))],
    ["coords", *["x", "y", "likelihood"] * len(KEYPOINTS)],
]


def _frames(chunks: Iterable[Record]) -> Iterator[tuple[Record, list[Record]]]:
    """Each frame's image entry, and its annotations."""
    for chunk in chunks:
        dogs = defaultdict(list)
        for record in chunk["annotations"]:
            dogs[record["image_id"]].append(record)
        yield from ((image, dogs[image["id"]]) for image in chunk["images"])


def _add_keypoints(path: Path, frame: int, record: Record, is_first: bool) -> None:
    """One row of DeepLabCut's table. Its tools take row n for frame n, so those before the track are there, blank."""
    joints = np.column_stack([np.reshape(record["keypoints"], (-1, 3))[:, :2], record["keypoint_scores"]])
    with path.open("w" if is_first else "a", newline="", encoding="utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        if is_first:
            table.writerows(_HEADER)
            table.writerows([number, *[""] * 3 * len(KEYPOINTS)] for number in range(frame))
        table.writerow([frame, *np.vstack([joints, record["landmarks"]]).ravel().tolist()])


def _write_gait(path: Path, rows: list[tuple], height: float) -> Record:
    """The table of angles and contacts. Returns what it shows of the whole track."""
    frames, times, reasons, joints = map(np.array, zip(*rows))
    table = pd.DataFrame({"frame": frames, "time": times, "trusted": (reasons == "").astype(int)})
    table = table.assign(**{name: degrees.round(1) for name, degrees in gait.joint_angles(joints).items()})
    down = gait.contacts(joints, times, height).astype(int)
    table = table.assign(**{f"{paw}_contact": column for paw, column in zip(gait.PAWS, down.T)}, doubt=reasons)
    write_text(path, table.to_csv(index=False, lineterminator="\n"))

    doubts = Counter(reason.split(":")[0] for reason in reasons.tolist() if reason)
    stride = gait.stride_time(joints, times, height) if table["trusted"].mean() > 0.5 else None
    return {"doubts": dict(doubts), "stride_s": stride and round(stride, 3)}


def write_track_tables(folder: Path, chunks: Iterable[Record], height: float) -> list[Record]:
    """N_keypoints.csv for each track and, if it was fitted, N_angles.csv. Returns a summary of each."""
    folder.mkdir(exist_ok=True)
    tracks: dict[int, Record] = {}
    rows = defaultdict(list)
    for image, dogs in _frames(chunks):
        for record in dogs:
            track = record["track_id"]
            _add_keypoints(folder / f"{track}_keypoints.csv", image["frame"], record, track not in tracks)
            tracks.setdefault(track, {"id": track, "first_frame": image["frame"]})["last_frame"] = image["frame"]
            if "floor" in record:
                joints = np.array(record["keypoints_3d"])
                turn, shift = to_world(Floor(**record["floor"]), joints[0])
                rows[track].append(
                    (image["frame"], image["time"], record.get("reason", ""), turn.apply(joints) + shift)
                )
    for track, fitted in rows.items():
        tracks[track] |= _write_gait(folder / f"{track}_angles.csv", fitted, height)
    return list(tracks.values())


def track_line(track: Record) -> str:
    """A track's summary in words."""
    line = f"Track {track['id']}: frames {track['first_frame']} to {track['last_frame']}"
    line += f", a stride every {track['stride_s']:.2f} s" if track.get("stride_s") else ""
    doubts = "; ".join(f"{reason}: {count}" for reason, count in track.get("doubts", {}).items())
    return f"{line}. Frames not to be trusted: {doubts}." if doubts else f"{line}."


def _panel(record: Record) -> Picture:
    dog = Dog(**record["parameters"])
    side = on_stage(
        dog.moved(*to_world(Floor(**record["floor"]), dog.translation)), CLAY, np.pi / 2, PANEL, steady=True
    )
    return with_label(side, f"{record['track_id']}: " + record.get("reason", "from its left").split(":")[0])


def _drawn(frame: Frame, dogs: list[Record], with_panels: bool) -> Frame:
    small = Image.fromarray(frame.picture)
    small.thumbnail((LONGEST, LONGEST), Image.Resampling.BILINEAR)
    picture, zoom = np.array(small), small.width / frame.picture.shape[1]
    for dog in dogs:
        points, box = np.reshape(dog["keypoints"], (-1, 3)), zoom * np.array(dog["bbox"])
        picture = with_keypoints(picture, zoom * points[:, :2], points[:, 2] == IN_VIEW, span=box[2:].max())
        picture = with_label(picture, f"track {dog['track_id']}", box[:2] - [0, PANEL / 12])
    if with_panels:
        picture = np.pad(picture, [(0, max(PANEL - len(picture), 0)), (0, PANEL), (0, 0)], constant_values=STAGE)
        fitted = [dog for dog in dogs if "parameters" in dog]
        for top, dog in zip(range(0, len(picture) - PANEL + 1, PANEL), fitted):
            picture[top : top + PANEL, -PANEL:] = _panel(dog)
    return frame._replace(picture=picture)


def write_overlay_video(path: Path, video: Path, chunks: Iterable[Record], with_panels: bool) -> None:
    """The video with each dog's joints and track id and, `with_panels`, its 3D dog beside it."""
    pairs = zip(read_frames(video), _frames(chunks))
    write_video(path, (_drawn(frame, dogs, with_panels) for frame, (_, dogs) in progress(pairs, "drawing")))
