"""From a photo to keypoints, parts and a 3D dog."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from jaxtyping import Float, UInt8
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from rgbtdog_lib.body.skeleton import MIRROR_PARTS
from rgbtdog_lib.labels.labelled import LabelledDog, box_of, encode_mask, square_around
from rgbtdog_lib.labels.landmarks import EVERYTHING
from rgbtdog_lib.labels.layouts import MIRROR_KEYPOINTS, Layout
from rgbtdog_lib.labels.metrics import CLASSES
from rgbtdog_lib.learn.losses import peaks
from rgbtdog_lib.learn.networks import DEVICE, HALF, Head, Network, Output, normalised
from rgbtdog_lib.store import pretrained
from rgbtdog_lib.store.images import Picture, crop

Box = Float[np.ndarray, "4"]  # left, top, width, height
SURE = 0.3  # the confidence from which a keypoint counts as found
_detector = cache(pretrained.detector)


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
    heatmaps, parts = heatmaps.flatten(2).softmax(-1).view(heatmaps.shape), parts.softmax(1)
    twins = (MIRROR_KEYPOINTS.tolist(), MIRROR_PARTS[: len(CLASSES)].tolist())
    return Output(*((m[: len(images)] + m[len(images) :, t].flip(-1)) / 2 for m, t in zip((heatmaps, parts), twins)))


def predict(networks: Sequence[Network], photo: Picture, box: Box) -> Prediction:
    """The dog in `box`. Give one network that does both tasks, or one for each."""
    left, top, side = square_around(np.asarray(box))
    maps: dict[str, tuple[Network, Output]] = {}
    for network in networks:
        output = _maps(network, torch.from_numpy(crop(photo, left, top, side, network.size))[None].to(DEVICE))
        maps |= dict.fromkeys(network.tasks, (network, output))
    (network, (heatmaps, _)), (_, (_, chances)) = maps["keypoints"], maps["parts"]
    xy, mass = peaks(heatmaps)
    confidence = (mass if isinstance(network, Head) else heatmaps.amax((2, 3)))[0].clamp(0, 1)
    chances = F.interpolate(chances, min(int(side) + 1, 320), mode="bilinear")[0]
    # First dog or not, then which part: a pixel torn between two legs is still a dog's.
    ids = ((chances[1:].permute(1, 2, 0).argmax(-1) + 1) * (chances[0] < 0.5)).byte().cpu().numpy()
    window = np.array([-left, -top, photo.shape[1] - left, photo.shape[0] - top]) * len(ids) / side
    parts = Image.fromarray(ids).transform(photo.shape[1::-1], Image.Transform.EXTENT, window.tolist())
    return Prediction(xy[0].cpu().numpy() * side + [left, top], confidence.cpu().numpy(), np.array(parts))


def predict_cropped(networks: Sequence[Network], photo: Picture) -> Prediction:
    """A photo of one dog, with any margin: look once to find its extent, and then again, closer."""
    first = predict(networks, photo, np.array([0, 0, photo.shape[1], photo.shape[0]], float))
    return predict(networks, photo, box_of(first.parts > 0)) if (first.parts > 0).mean() > 0.01 else first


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
