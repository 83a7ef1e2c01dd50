"""Follow dogs from frame to frame. Each look at one says where to look next, so the detector seldom runs."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
from pycocotools import mask as coco

from rgbtdog_lib.capture.shots import is_black
from rgbtdog_lib.labels.masks import Box
from rgbtdog_lib.learn.base import Network
from rgbtdog_lib.learn.detector import find_dogs
from rgbtdog_lib.learn.prediction import (
    SURE,
    Prediction,
    extent_of,
    has_landmarks,
    is_convincing,
    predict_cropped,
    predict_many,
)
from rgbtdog_lib.store.videos import Frame

# Seconds between looks at a dog, which take most of the time. Each is a little under a whole number of frames.
SLOW_GAP, FAST_GAP = 0.06, 0.03
FAST = 1.6  # times its box's longer side a second: the speed of a dog's quickest keypoints about its middle, in a trot
SEARCH_GAPS = {"no dog": 0.3, "for more": 2.0}  # seconds between runs of the detector
LEAST_FILL = 0.1  # the share of its box that the silhouette fills: with less, the dog is lost
SAME_DOG = 0.3  # the IoU of two boxes, from which a detection is of a dog that is being followed
MERGED = 0.75  # likewise, from which two tracks have slid onto one dog


def overlap(a: Box, b: Box) -> float:
    """The IoU of two boxes."""
    return float(coco.iou(a[None], b[None], [False])[0, 0])


def _is_held(found: Prediction) -> bool:
    """Whether a dog is still in its box. Less will do than for `is_convincing`, so that a blur does not end a track."""
    fills_the_box = np.count_nonzero(found.parts) > LEAST_FILL * found.box[2:].prod()
    return bool(fills_the_box) and has_landmarks(found, SURE)


def _whole_dog(found: Prediction) -> Box:
    """The box of its silhouette and its keypoints. A pole cuts a silhouette, but the keypoints beyond it are found."""
    left, top, width, height = extent_of(found)
    points = np.vstack([[left, top], [left + width, top + height], found.keypoints[found.confidence > SURE]])
    return np.append(points.min(0), np.ptp(points, axis=0))


@dataclass
class Followed:
    """A dog at the last look."""

    time: float
    box: Box
    keypoints: np.ndarray  # pixels
    drift: np.ndarray = field(default_factory=lambda: np.zeros(2))  # of its box, in pixels a second
    is_fast: bool = True

    def expected(self, time: float) -> Box:
        """Its box then."""
        return self.box + np.append(self.drift * (time - self.time), [0, 0])

    def seen(self, time: float, found: Prediction) -> Followed:
        """After another look."""
        box = _whole_dog(found)
        moves = (found.keypoints - self.keypoints)[found.confidence > SURE] / (time - self.time)
        drift = np.median(moves, 0)
        quickest = np.percentile(np.linalg.norm(moves - drift, axis=1), 80)
        return Followed(time, box, found.keypoints, drift, bool(quickest > FAST * box[2:].max()))


@dataclass
class Tracker:
    """All that must be kept from one frame to the next."""

    cropped: bool  # the video shows one dog, so no detector runs
    dogs: dict[int, Followed] = field(default_factory=dict)  # by track id
    count: int = 0  # of tracks so far
    searched: float | None = None  # when it last looked for dogs, in this shot

    def _search(self, network: Network, frame: Frame) -> list[Box]:
        self.searched = frame.time
        if not self.cropped:
            return [box for box, _ in find_dogs(frame.picture)]
        found = predict_cropped([network], frame.picture)
        return [extent_of(found)] if is_convincing(network, found) else []

    def _is_search_due(self, time: float, followed: int) -> bool:
        if self.cropped and followed:
            return False
        if self.searched is None or followed < len(self.dogs):
            return True
        return time - self.searched > SEARCH_GAPS["for more" if followed else "no dog"]

    def _is_look_due(self, time: float) -> bool:
        return any(time - dog.time > (FAST_GAP if dog.is_fast else SLOW_GAP) for dog in self.dogs.values())

    def look(self, network: Network, frame: Frame, surely: bool = False) -> dict[int, Prediction]:
        """The dogs in the next frame, by track id; or none, if it is not `surely` looked at, and can be passed over."""
        if self.dogs and not (surely or self._is_look_due(frame.time)):
            return {}

        def dogs_in(boxes: dict[int, Box]) -> dict[int, Prediction]:
            seen = predict_many([network], [frame.picture] * len(boxes), list(boxes.values()), careful=False)
            return {track: dog for track, dog in zip(boxes, seen) if _is_held(dog)}

        expected = {track: dog.expected(frame.time) for track, dog in self.dogs.items()}
        found = dogs_in(expected)
        if self._is_search_due(frame.time, len(found)) and not is_black(frame.picture):
            for box in self._search(network, frame):
                track = max(expected, key=lambda each: overlap(expected[each], box), default=None)
                if track is None or overlap(expected[track], box) < SAME_DOG:
                    track = self.count + 1
                if track not in found:
                    found |= dogs_in({track: box})
                    self.count = max(self.count, *found, 0)

        self.dogs = {
            track: self.dogs[track].seen(frame.time, dog)
            if track in self.dogs
            else Followed(frame.time, _whole_dog(dog), dog.keypoints)
            for track, dog in found.items()
        }
        for (_, older), (track, newer) in combinations(sorted(self.dogs.items()), 2):
            if overlap(older.box, newer.box) > MERGED:
                self.dogs.pop(track, None)
        return {track: found[track] for track in sorted(self.dogs)}

    def end_shot(self) -> None:
        """Every track ends here."""
        self.dogs, self.searched = {}, None
