"""The paper's five augmentations, by imgaug."""

from __future__ import annotations

import numpy as np
from imgaug import augmenters as iaa

from rgbtdog_lib.body.skeleton import MIRROR_PARTS
from rgbtdog_lib.labels.layouts import MIRROR_KEYPOINTS
from rgbtdog_lib.learn.crops import Batch

# The chance of each. The paper gives none; dogs are seldom photographed upside down.
CHANCES = {"horizontal flip": 0.5, "vertical flip": 0.1, "blur": 0.25, "hue and saturation": 0.4, "noise": 0.15}
_AUGMENTERS = {
    "horizontal flip": iaa.Fliplr(1),
    "vertical flip": iaa.Flipud(1),
    "blur": iaa.GaussianBlur((0.3, 1.2)),
    "hue and saturation": iaa.AddToHueAndSaturation(value_hue=(-15, 15), value_saturation=(-40, 30)),
    "noise": iaa.AdditiveGaussianNoise(scale=(2, 10)),
}


def augmented(
    batch: Batch, random: np.random.Generator, chances: dict[str, float] = CHANCES, swap: bool = True
) -> Batch:
    """Any single flip, the vertical one too, is a mirror image, so left and right labels `swap`."""
    images, parts, outlines, keypoints, weights = (np.array(array) for array in batch[:5])
    for name, chance in chances.items():
        chosen, augmenter = np.flatnonzero(random.random(len(images)) < chance), _AUGMENTERS[name]
        if not len(chosen):
            continue
        augmenter.seed_(int(random.integers(2**31)))
        images[chosen] = augmenter(images=images[chosen])
        if name.endswith("flip"):
            axis = int(name == "vertical flip")
            parts[chosen], outlines[chosen] = (np.flip(a[chosen], 2 - axis) for a in (parts, outlines))
            keypoints[chosen, :, axis] = images.shape[1] - keypoints[chosen, :, axis]
            if swap:
                parts[chosen] = MIRROR_PARTS[parts[chosen]]
                keypoints[chosen], weights[chosen] = (a[chosen][:, MIRROR_KEYPOINTS] for a in (keypoints, weights))
    return Batch(images, parts, outlines, keypoints, weights)
