"""The five augmentations, on a picture and its labels."""

from __future__ import annotations

import ipywidgets as widgets
import numpy as np

from rgbtdog_lib.datasets.examples import Examples
from rgbtdog_lib.learn.augment import CHANCES, augmented
from rgbtdog_lib.learn.crops import Batch
from rgbtdog_lib.report.pictures import PALETTE, tiled, with_keypoints
from rgbtdog_lib.store.images import Picture
from rgbtdog_lib.widgets.explorer import Explorer, slider


def augmentation_explorer(examples: Examples) -> Explorer:
    """One of a set's first examples, before and after the augmentations that are ticked."""

    def draw(example: int, seed: int, **chosen: bool) -> tuple[Picture, str]:
        before = Batch.of([examples[example].cropped(224)])
        chances = {name: float(on) for name, on in chosen.items()}
        (after,) = augmented(before, np.random.default_rng(seed), chances).examples()
        pictures = []
        for version in (*before.examples(), after):
            pictures += [with_keypoints(version.image, version.joints), PALETTE[version.parts]]
        return tiled(pictures), "Joints and parts before, and then after. The dog's left is orange, its right blue."

    boxes = {name: widgets.Checkbox(name in ("horizontal flip", "hue and saturation")) for name in CHANCES}
    return Explorer(draw, example=slider(0, min(len(examples), 200) - 1, 2), seed=slider(0, 20), **boxes)
