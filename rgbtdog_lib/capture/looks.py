"""What the networks saw of a dog in one frame, and what the frames around it say of that."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from jaxtyping import Float
from PIL import Image

from rgbtdog_lib.body.skeleton import MIRROR_PARTS
from rgbtdog_lib.fit.impression import Impression
from rgbtdog_lib.fit.smoothing import USUAL_GAP
from rgbtdog_lib.fit.track import Sighting
from rgbtdog_lib.labels.layouts import KEYPOINTS, LANDMARKS, MIRROR_KEYPOINTS, STANFORD
from rgbtdog_lib.labels.masks import Box
from rgbtdog_lib.labels.regions import keypoints_in, parts_in
from rgbtdog_lib.learn.prediction import Prediction
from rgbtdog_lib.store.images import Size

PAIRS = (("left front", "right front"), ("left hind", "right hind"))
# What it costs to overrule the network in one look, in squared second differences of keypoints over the dog's box.
# On six rendered clips this halved the swaps; at a fifth of it, it made as many as it mended.
SWAP_COST = 0.01


@dataclass(frozen=True, eq=False)
class Look:
    """What the networks made of one dog in one frame."""

    frame: int
    time: float  # seconds
    keypoints: np.ndarray  # as in `Prediction`
    confidence: np.ndarray
    box: Box  # that holds its parts, in whole pixels
    parts: np.ndarray  # within that box
    impression: Impression | None

    def prediction(self, size: Size) -> Prediction:
        """On a frame of this size."""
        parts = Image.new("L", size)
        parts.paste(Image.fromarray(self.parts), tuple(np.rint(self.box[:2]).astype(int)))
        return Prediction(self.keypoints, self.confidence, np.array(parts), self.box)

    def sighting(self, size: Size) -> Sighting:
        """For the fitter."""
        return Sighting(self.prediction(size).labels("frame", STANFORD), self.impression, self.time)

    def towards(self, later: Look, frame: int, time: float) -> Look:
        """For a frame between the two: keypoints move in a straight line, and the parts go along as they are."""
        share = (time - self.time) / (later.time - self.time)
        moves = share * (later.keypoints - self.keypoints)
        return replace(
            self,
            frame=frame,
            time=time,
            keypoints=self.keypoints + moves,
            confidence=self.confidence + share * (later.confidence - self.confidence),
            box=self.box + np.append(np.median(moves, 0), [0, 0]),
        )

    def swapped(self, pair: Sequence[str]) -> Look:
        """With these two legs in each other's places."""
        order = np.where(keypoints_in(pair), MIRROR_KEYPOINTS, np.arange(len(KEYPOINTS)))
        parts = np.where(np.isin(self.parts, parts_in(pair)), MIRROR_PARTS[self.parts], self.parts)
        return replace(self, keypoints=self.keypoints[order], confidence=self.confidence[order], parts=parts)


def _best_swaps(choices: Float[np.ndarray, "look 2 point 2"], times: Float[np.ndarray, "look"]) -> tuple[int, ...]:
    """For each look, 0 or 1: the choices that move most smoothly. This is Viterbi's algorithm on pairs of looks."""
    paths: dict[tuple[int, ...], tuple[float, tuple[int, ...]]]
    paths = {pair: (SWAP_COST * sum(pair), pair) for pair in product((0, 1), repeat=2)}
    for at in range(2, len(times)):
        gaps = np.diff(times[at - 2 : at + 1]) / USUAL_GAP
        longer: dict[tuple[int, ...], tuple[float, tuple[int, ...]]] = {}
        for (cost, path), choice in product(paths.values(), (0, 1)):
            speeds = np.diff(choices[range(at - 2, at + 1), [*path[-2:], choice]], axis=0) / gaps[:, None, None]
            jolt = ((speeds[1] - speeds[0]) ** 2).sum(1).mean() / gaps.mean()
            candidate, end = (cost + jolt + SWAP_COST * choice, (*path, choice)), (path[-1], choice)
            longer[end] = min(longer.get(end, candidate), candidate)
        paths = longer
    return min(paths.values())[1]


def untangled(looks: Sequence[Look]) -> list[Look]:
    """Seen from the side, a network may take one leg for the other. But legs pass each other, and do not bounce."""
    looks, times = list(looks), np.array([look.time for look in looks])
    size = np.median([look.box[2:].max() for look in looks])
    places = np.array([look.keypoints - np.median(look.keypoints, 0) for look in looks]) / size
    for pair in PAIRS:
        legs = np.flatnonzero(keypoints_in(pair) & np.isin(KEYPOINTS, LANDMARKS))
        swaps = _best_swaps(np.stack([places[:, legs], places[:, MIRROR_KEYPOINTS[legs]]], 1), times)
        looks = [look.swapped(pair) if swap else look for look, swap in zip(looks, swaps)]
    return looks
