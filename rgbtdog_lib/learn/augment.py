"""The paper's five augmentations."""

from __future__ import annotations

import numpy as np
from imgaug import augmenters

from rgbtdog_lib.learn.crops import Batch

# The chance of each. The paper gives none; dogs are seldom photographed upside down.
CHANCES = {"horizontal flip": 0.5, "vertical flip": 0.1, "blur": 0.25, "hue and saturation": 0.4, "noise": 0.15}
# These change only the picture. Their ranges are mild, so that the dog still looks photographed.
_OF_PIXELS = {
    "blur": augmenters.GaussianBlur(sigma=(0.3, 1.2)),
    "hue and saturation": augmenters.AddToHueAndSaturation(value_hue=(-15, 15), value_saturation=(-40, 30)),
    "noise": augmenters.AdditiveGaussianNoise(scale=(2, 10)),
}


def augmented(
    batch: Batch, random: np.random.Generator, chances: dict[str, float] = CHANCES, swap: bool = True
) -> Batch:
    """Each crop gets each augmentation by its chance. A flip is a mirror image, so left and right labels `swap`."""
    examples = batch.examples()
    for name, chance in chances.items():
        chosen = np.flatnonzero(random.random(len(examples)) < chance)
        if not len(chosen):
            continue
        seed = int(random.integers(2**31))
        if name in _OF_PIXELS:
            _OF_PIXELS[name].seed_(seed)
            images = _OF_PIXELS[name](images=np.stack([examples[index].image for index in chosen]))
            changed = [examples[index].but(image=image) for index, image in zip(chosen, images)]
        else:
            changed = [examples[index].mirrored(name == "vertical flip", swap) for index in chosen]
        for index, example in zip(chosen, changed):
            examples[index] = example
    return Batch.of(examples)
