"""From a photo and a box to keypoints and parts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from jaxtyping import Float, UInt8
from scipy import ndimage
from torch.nn import functional as F

from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.layouts import EVERYTHING, THE_JOINTS, Layout
from rgbtdog_lib.labels.masks import Box, box_of, encode_mask
from rgbtdog_lib.learn.base import DEVICE, Network
from rgbtdog_lib.learn.heatmaps import PartMaps
from rgbtdog_lib.render.window import Window
from rgbtdog_lib.store.images import Picture

SURE = 0.3  # the confidence from which a keypoint counts as found
# Of a photo that is said to be one dog. Our head marks at most 1.1% of empty scenes, and at least 10% of such photos.
SMALLEST_DOG = 0.015
FINEST = 288  # pixels on a side at which parts are decided: about what the networks see
PAST_THE_BOX = 0.04  # of the crop's side; what lies farther outside the box is another dog's
SPECK = 0.1  # of the largest piece of a silhouette: smaller ones would only widen its box


@dataclass(frozen=True, eq=False)
class Prediction:
    """What the networks say of one dog."""

    keypoints: Float[np.ndarray, "67 2"]  # the joints, then the landmarks, in the photo's pixels
    confidence: Float[np.ndarray, "67"]  # 0 to 1
    parts: UInt8[np.ndarray, "height width"]

    @property
    def joints(self) -> Float[np.ndarray, "43 2"]:
        """The first of its keypoints."""
        return self.keypoints[THE_JOINTS]

    def labels(self, name: str = "photo", layout: Layout = EVERYTHING) -> LabelledDog:
        """The confident keypoints and the silhouette, as if they had been labelled, for a fit."""
        height, width = self.parts.shape
        xy = self.keypoints[layout.indices]
        inside = ((xy >= 0) & (xy < (width, height))).all(1)
        sure = self.confidence[layout.indices] > SURE
        return LabelledDog(name, layout, xy, sure & inside, (width, height), segmentation=encode_mask(self.parts > 0))


def _part_ids(network: Network, chances: PartMaps, photo: Picture, box: Box) -> UInt8[np.ndarray, "height width"]:
    """First dog or not, then which part: a pixel torn between two legs is still a dog's."""
    window = Window.around(box)
    window = replace(window, size=min(int(window.side) + 1, FINEST))
    maps = F.interpolate(chances, window.size, mode="bilinear")[0].permute(1, 2, 0).cpu().numpy()
    is_dog = network.sharpened(maps[..., 0], window(photo)) < 0.5
    part = maps[..., 1:].argmax(-1) + 1

    from_centre = abs((np.arange(window.size) + 0.5) / window.size - 0.5)
    columns, rows = from_centre < box[2:, None] / (2 * window.side) + PAST_THE_BOX
    ids = part * is_dog * np.outer(rows, columns)
    return window.pasted(ids.astype(np.uint8), (photo.shape[1], photo.shape[0]))


@torch.no_grad()
def predict(networks: Sequence[Network], photo: Picture, box: Box) -> Prediction:
    """The dog in `box`. Give one network that does both tasks, or one for each."""
    box = np.asarray(box, float)
    for network in networks:
        window = Window.around(box, network.size)
        decoded = network.decode(torch.from_numpy(window(photo))[None].to(DEVICE))
        if "keypoints" in network.tasks:
            keypoints = window.back(network.size * decoded.places[0].cpu().numpy())
            confidence = decoded.confidence[0].cpu().numpy()
        if "parts" in network.tasks:
            parts = _part_ids(network, decoded.chances, photo, box)
    return Prediction(keypoints, confidence, parts)


def predict_cropped(networks: Sequence[Network], photo: Picture) -> Prediction:
    """A photo of one dog, with any margin: look once to find its extent, and then again, closer."""
    first = predict(networks, photo, np.array([0, 0, photo.shape[1], photo.shape[0]], float))
    if not shows_a_dog(first):
        return first
    pieces, _ = ndimage.label(first.parts)
    areas = np.bincount(pieces[pieces > 0])
    is_large = areas > SPECK * areas.max()
    return predict(networks, photo, box_of(is_large[pieces]))


def shows_a_dog(found: Prediction) -> bool:
    """Whether a photo that was said to be of one dog has one at all."""
    return bool((found.parts > 0).mean() > SMALLEST_DOG)
