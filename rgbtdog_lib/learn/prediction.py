"""From a photo and a box to keypoints and parts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import torch
from jaxtyping import Float, UInt8
from scipy import ndimage
from torch import Tensor
from torch.nn import functional as F

from rgbtdog_lib.fit.impression import Impression
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.layouts import EVERYTHING, THE_JOINTS, THE_LANDMARKS, Layout
from rgbtdog_lib.labels.masks import Box, box_of, encode_mask
from rgbtdog_lib.learn.base import DEVICE, Network
from rgbtdog_lib.learn.guesser import Guesser, glances_of
from rgbtdog_lib.render.window import Window
from rgbtdog_lib.store.images import Picture

BATCH = 8  # dogs at a time
SURE = 0.42  # the chance of being right from which a keypoint counts as found; a fit can outvote those that are not
SMALLEST_DOG = 0.015  # of a photo that is said to be one dog; our head marks less than this in most empty scenes
LEAST_LANDMARKS = 5  # that must be found, for a silhouette to be taken for a dog
FINEST = 288  # pixels on a side at which parts are decided: about what the networks see
PAST_THE_BOX = 0.04  # of the crop's side; what lies farther outside the box is another dog's
TIGHT = 0.88  # of a photo's longer side: a dog that spans this much is as large as in some training crops
SPECK = 0.1  # of the largest piece of a silhouette: smaller ones would only widen its box


@dataclass(frozen=True, eq=False)
class Prediction:
    """What the networks say of one dog."""

    keypoints: Float[np.ndarray, "67 2"]  # the joints, then the landmarks, in the photo's pixels
    confidence: Float[np.ndarray, "67"]  # 0 to 1
    parts: UInt8[np.ndarray, "height width"]
    box: Box  # that the networks were given
    features: Float[Tensor, "view patch 384"] | None = None  # of their backbone, if they have one

    @property
    def joints(self) -> Float[np.ndarray, "43 2"]:
        """The first of its keypoints."""
        return self.keypoints[THE_JOINTS]

    def impression(self, guesser: Guesser | None) -> Impression | None:
        """What the guesser makes of it, if there is one and the network has its backbone."""
        if guesser is None or self.features is None:
            return None
        return guesser.impression(glances_of(self.features, self.box))

    def labels(self, name: str = "photo", layout: Layout = EVERYTHING) -> LabelledDog:
        """The confident keypoints and the silhouette, as if they had been labelled, for a fit."""
        height, width = self.parts.shape
        xy = self.keypoints[layout.indices]
        inside = ((xy >= 0) & (xy < (width, height))).all(1)
        sure = self.confidence[layout.indices] > SURE
        return LabelledDog(name, layout, xy, sure & inside, (width, height), segmentation=encode_mask(self.parts > 0))


def _part_ids(
    network: Network, chances: Float[Tensor, "24 side side"], photo: Picture, box: Box
) -> UInt8[np.ndarray, "height width"]:
    """First dog or not, then which part: a pixel torn between two legs is still a dog's."""
    window = Window.around(box)
    window = replace(window, size=min(int(window.side) + 1, FINEST))
    maps = F.interpolate(chances[None].contiguous(memory_format=torch.channels_last), window.size, mode="bilinear")[0]
    is_dog = network.sharpened(maps[0].numpy(), window(photo)) < 0.5
    part = maps[1:].max(0).indices.numpy() + 1

    from_centre = abs((np.arange(window.size) + 0.5) / window.size - 0.5)
    columns, rows = from_centre < box[2:, None] / (2 * window.side) + PAST_THE_BOX
    ids = part * is_dog * np.outer(rows, columns)
    return window.pasted(ids.astype(np.uint8), (photo.shape[1], photo.shape[0]))


@torch.no_grad()
def predict_many(
    networks: Sequence[Network],
    photos: Sequence[Picture],
    boxes: Sequence[Box],
    careful: bool = True,
    earlier: Sequence[Prediction] = (),
) -> list[Prediction]:
    """The dog in each photo's box, in batches. Give one network that does both tasks, or one for each.

    `earlier` predictions for the same boxes spare the backbone that work.
    """
    dogs = [(photo, np.asarray(box, float)) for photo, box in zip(photos, boxes)]
    found: list[dict[str, Any]] = [{"box": box} for _, box in dogs]
    for network, first in product(networks, range(0, len(dogs), BATCH)):
        batch = dogs[first : first + BATCH]
        windows = [Window.around(box, network.size) for _, box in batch]
        crops = np.stack([window(photo) for window, (photo, _) in zip(windows, batch)])
        known = [dog.features[0] for dog in earlier[first : first + BATCH] if dog.features is not None]
        at_hand = torch.stack(known).to(DEVICE) if known else None
        decoded = network.decode(torch.from_numpy(crops).to(DEVICE), careful, at_hand)
        places, confidence, chances = decoded.places.cpu(), decoded.confidence.cpu(), decoded.chances.cpu()
        features = None if decoded.features is None else decoded.features.cpu()
        for index, (photo, box) in enumerate(batch):
            fields = found[first + index]
            if "keypoints" in network.tasks:
                fields["keypoints"] = windows[index].back(network.size * places[index].numpy())
                fields["confidence"] = confidence[index].numpy()
            if "parts" in network.tasks:
                fields["parts"] = _part_ids(network, chances[index], photo, box)
            if features is not None:
                fields["features"] = features[index]
    return [Prediction(**fields) for fields in found]


def predict(networks: Sequence[Network], photo: Picture, box: Box) -> Prediction:
    """The dog in one box."""
    return predict_many(networks, [photo], [box])[0]


def whole_box(photo: Picture) -> Box:
    """The box of all of a photo."""
    return np.array([0, 0, photo.shape[1], photo.shape[0]], float)


def extent_of(found: Prediction) -> Box:
    """The box of a silhouette that is not empty, without its specks."""
    left, top, width, height = box_of(found.parts > 0).astype(int)
    pieces, _ = ndimage.label(found.parts[top : top + height, left : left + width])
    areas = np.bincount(pieces[pieces > 0])
    is_large = areas > SPECK * areas.max()
    return box_of(is_large[pieces]) + [left, top, 0, 0]


def predict_many_cropped(networks: Sequence[Network], photos: Sequence[Picture]) -> list[Prediction]:
    """Photos of one dog each, with any margin: glance once to find its extent, and then look again, closer."""
    found = predict_many(networks, photos, list(map(whole_box, photos)), careful=False)
    extents = {index: extent_of(first) for index, first in enumerate(found) if _has_silhouette(first)}
    tight = [index for index, extent in extents.items() if extent[2:].max() > TIGHT * found[index].box[2:].max()]
    loose = [index for index in extents if index not in tight]
    glanced = [found[index] for index in tight]
    again = predict_many(networks, [photos[i] for i in tight], [dog.box for dog in glanced], earlier=glanced)
    closer = predict_many(networks, [photos[i] for i in loose], [extents[i] for i in loose])
    for index, second in zip(tight + loose, again + closer):
        found[index] = second
    return found


def predict_cropped(networks: Sequence[Network], photo: Picture) -> Prediction:
    """The dog of one such photo."""
    return predict_many_cropped(networks, [photo])[0]


def _has_silhouette(found: Prediction) -> bool:
    return bool((found.parts > 0).mean() > SMALLEST_DOG)


def has_landmarks(found: Prediction, chance: float) -> bool:
    """Whether enough of its landmarks are right with more than this chance."""
    return bool((found.confidence[THE_LANDMARKS] > chance).sum() >= LEAST_LANDMARKS)


def is_convincing(network: Network, found: Prediction) -> bool:
    """Whether a photo or a frame that was said to be of one dog does show one."""
    return _has_silhouette(found) and has_landmarks(found, network.convincing)
