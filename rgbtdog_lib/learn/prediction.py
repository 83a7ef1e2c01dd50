"""From a photo to keypoints, parts and a 3D dog."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from jaxtyping import Float, UInt8
from PIL import Image
from scipy import ndimage
from torch import Tensor
from torch.nn import functional as F

from rgbtdog_lib.body.skeleton import MIRROR_PARTS
from rgbtdog_lib.labels.labelled import LabelledDog, square_around
from rgbtdog_lib.labels.layouts import EVERYTHING, MIRROR_KEYPOINTS, Layout
from rgbtdog_lib.labels.masks import box_of, encode_mask
from rgbtdog_lib.labels.metrics import CLASSES
from rgbtdog_lib.learn.losses import peaks
from rgbtdog_lib.learn.networks import DEVICE, HALF, Head, Network, Output, normalised
from rgbtdog_lib.store import pretrained
from rgbtdog_lib.store.images import Picture, crop

Box = Float[np.ndarray, "4"]  # left, top, width, height
SURE = 0.3  # the confidence from which a keypoint counts as found
# Of a photo that is said to be one dog. Our head marks at most 1.1% of empty scenes, and at least 10% of such photos.
SMALLEST_DOG = 0.015
_detector = cache(lambda: pretrained.pretrained(pretrained.DETECTOR))


@dataclass(frozen=True, eq=False)
class Prediction:
    keypoints: Float[np.ndarray, "67 2"]  # the joints, then the landmarks, in the photo's pixels
    confidence: Float[np.ndarray, "67"]  # 0 to 1
    parts: UInt8[np.ndarray, "height width"]

    def labels(self, name: str = "photo", layout: Layout = EVERYTHING) -> LabelledDog:
        """The confident keypoints and the silhouette, as if they had been labelled, for a fit."""
        xy, mask, size = self.keypoints[layout.indices], encode_mask(self.parts > 0), self.parts.shape[::-1]
        sure = (self.confidence[layout.indices] > SURE) & ((xy >= 0) & (xy < size)).all(1)
        return LabelledDog(name, layout, xy, sure, (size[0], size[1]), segmentation=mask)


@torch.no_grad()
def _maps(network: Network, images: Tensor) -> Output:
    """Heatmaps and part probabilities. Ours also looks in the mirror, and takes the mean."""
    ours = isinstance(network, Head)
    with torch.autocast("cpu", torch.bfloat16, HALF):
        heatmaps, parts = network(torch.cat([images, images.flip(2)]) if ours else images)[-1]
    if not ours:
        return Output(heatmaps, parts.softmax(1))
    heatmaps, behind = heatmaps.flatten(2).softmax(-1).view(heatmaps.shape), parts[:, :1].sigmoid()
    parts = torch.cat([behind, (1 - behind) * parts[:, 1:].softmax(1)], 1)
    twins = (MIRROR_KEYPOINTS.tolist(), MIRROR_PARTS[: len(CLASSES)].tolist())
    return Output(*((m[: len(images)] + m[len(images) :, t].flip(-1)) / 2 for m, t in zip((heatmaps, parts), twins)))


def _snapped(chance: Float[np.ndarray, "side side"], picture: Picture) -> Float[np.ndarray, "side side"]:
    """He, Sun and Tang's guided filter: in each small window, the chance becomes linear in the colour."""

    def local(values: np.ndarray) -> np.ndarray:
        return ndimage.uniform_filter(values, [len(chance) // 40 * 2 + 1] * 2 + [1] * (values.ndim - 2))

    colour = np.dstack([picture, np.full_like(picture[..., 0], 255)])[..., None] / np.float32(255)
    moments = local(colour * colour.swapaxes(2, 3)) + np.diag([1e-3, 1e-3, 1e-3, 0])
    return (local(np.linalg.solve(moments, local(colour * chance[..., None, None]))) * colour).sum((2, 3))


def _part_ids(network: Network, chances: Float[Tensor, "1 24 side side"], photo: Picture, box: Box) -> np.ndarray:
    """First dog or not, then which part: a pixel torn between two legs is still a dog's."""
    left, top, side = square_around(box)
    size = min(int(side) + 1, 288)
    maps = F.interpolate(chances, size, mode="bilinear")[0].permute(1, 2, 0).cpu().numpy()
    behind = _snapped(maps[..., 0], crop(photo, left, top, side, size)) if isinstance(network, Head) else maps[..., 0]
    # What lies well outside the box is another dog's.
    x, y = abs((np.arange(size) + 0.5) / size - 0.5) < box[2:, None] / (2 * side) + 0.04
    ids = (maps[..., 1:].argmax(-1) + 1) * (behind < 0.5) * np.outer(y, x)
    window = (np.array([-left, -top, photo.shape[1] - left, photo.shape[0] - top]) * size / side).tolist()
    return np.array(Image.fromarray(ids.astype(np.uint8)).transform(photo.shape[1::-1], Image.Transform.EXTENT, window))


def predict(networks: Sequence[Network], photo: Picture, box: Box) -> Prediction:
    """The dog in `box`. Give one network that does both tasks, or one for each."""
    box = np.asarray(box, float)
    left, top, side = square_around(box)
    for network in networks:
        heatmaps, chances = _maps(
            network, torch.from_numpy(crop(photo, left, top, side, network.size))[None].to(DEVICE)
        )
        if "keypoints" in network.tasks:
            shares, mass = peaks(heatmaps)
            xy = shares[0].cpu().numpy() * side + [left, top]
            confidence = (mass if isinstance(network, Head) else heatmaps.amax((2, 3)))[0].clamp(0, 1)
        if "parts" in network.tasks:
            parts = _part_ids(network, chances, photo, box)
    return Prediction(xy, confidence.cpu().numpy(), parts)


def predict_cropped(networks: Sequence[Network], photo: Picture) -> Prediction:
    """A photo of one dog, with any margin: look once to find its extent, and then again, closer."""
    first = predict(networks, photo, np.array([0, 0, photo.shape[1], photo.shape[0]], float))
    if not shows_a_dog(first):
        return first
    pieces, _ = ndimage.label(first.parts)
    areas = np.bincount(pieces[pieces > 0])
    return predict(networks, photo, box_of((areas > areas.max() / 10)[pieces]))  # specks would widen the box


def shows_a_dog(found: Prediction) -> bool:
    """Whether a photo that was said to be of one dog has one at all."""
    return bool((found.parts > 0).mean() > SMALLEST_DOG)


@torch.no_grad()
def find_dogs(photo: Picture, threshold: float = 0.7) -> list[tuple[Box, float]]:
    """Each dog that DETR finds, with its score, surest first."""
    model, (height, width, _) = _detector().to(DEVICE), photo.shape
    size = np.maximum(np.array([width, height]) * 576 // max(width, height), 32)
    small = np.array(Image.fromarray(photo).resize(tuple(size), Image.Resampling.BILINEAR, reducing_gap=2))
    output = model(normalised(torch.from_numpy(small)[None].to(DEVICE)))
    scores = output.logits[0].softmax(-1)[:, model.config.label2id["dog"]].cpu().numpy()
    centres, sizes = np.split(output.pred_boxes[0].cpu().numpy() * [width, height, width, height], 2, 1)
    found: list[tuple[Box, float]] = []
    for i in np.argsort(-scores)[: (scores > threshold).sum()]:
        box = np.append(centres[i] - sizes[i] / 2, sizes[i])
        if all(abs(box - other).max() > 0.12 * other[2:].max() for other, _ in found):  # not the same dog twice
            found.append((box, float(scores[i])))
    return found
