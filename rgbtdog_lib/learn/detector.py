"""Find the dogs in a photo, with DETR."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
import torch
from PIL import Image

from rgbtdog_lib.labels.masks import Box
from rgbtdog_lib.learn.base import DEVICE, fastest_precision, normalised
from rgbtdog_lib.store.images import Picture
from rgbtdog_lib.store.pretrained import DETECTOR, pretrained

LONGER_SIDE = 576  # pixels that DETR sees: under half of its usual, since dogs are large in their photos
SHORTEST_SIDE = 32  # pixels: its stride
# DETR is sure of an animal before it is sure which: it takes a tenth of the validation dogs partly for other ones.
ANIMALS, LEAST_DOG = ("dog", "cat", "bear", "sheep", "cow", "horse"), 0.25
SAME_DOG = 0.12  # of a box's longer side: two boxes that differ by less in every number are of one dog


@cache
def detector() -> Any:
    """DETR, downloaded on first use."""
    return pretrained(DETECTOR).to(DEVICE)


@torch.no_grad()
def find_dogs(photo: Picture, threshold: float = 0.7) -> list[tuple[Box, float]]:
    """The box of each dog, in pixels, and its score up to 1, surest first. `threshold` is for being any animal."""
    model = detector()
    size = np.array(photo.shape[1::-1])
    small_size = np.maximum(size * LONGER_SIDE // size.max(), SHORTEST_SIDE)
    small = Image.fromarray(photo).resize(tuple(small_size), Image.Resampling.BILINEAR, reducing_gap=2)
    with fastest_precision():
        output = model(normalised(torch.from_numpy(np.array(small))[None].to(DEVICE)))

    chances, ids = output.logits[0].float().softmax(-1).cpu().numpy(), model.config.label2id
    is_animal = chances[:, [ids[name] for name in ANIMALS]].sum(1) > threshold
    scores = chances[:, ids["dog"]] * is_animal
    centres, sides = np.split(output.pred_boxes[0].float().cpu().numpy() * np.tile(size, 2), 2, axis=1)
    found: list[tuple[Box, float]] = []
    for index in np.argsort(-scores)[: (scores > LEAST_DOG).sum()]:
        box = np.append(centres[index] - sides[index] / 2, sides[index])
        if all(abs(box - other).max() > SAME_DOG * other[2:].max() for other, _ in found):
            found.append((box, float(scores[index])))
    return found
