"""Masks for labelled dogs that have none, from SAM. They are model-labelled."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.masks import Mask, encode_mask
from rgbtdog_lib.learn.base import DEVICE, fastest_precision, normalised
from rgbtdog_lib.render.window import Window
from rgbtdog_lib.store.pretrained import OUTLINER, pretrained
from rgbtdog_lib.store.progress import progress

SIZE = 1024  # pixels on a side: SAM's own


@torch.no_grad()
def _mask(model: Any, dog: LabelledDog) -> Mask:
    photo, window = dog.picture(), Window.around(dog.extent, SIZE)
    corners = window.xy(np.array([dog.extent[:2], dog.extent[:2] + dog.extent[2:]]))
    box = torch.tensor(corners, device=DEVICE).float().reshape(1, 1, 4)
    crop = normalised(torch.from_numpy(window(photo))[None].to(DEVICE))
    with fastest_precision():
        logits = model(crop, input_boxes=box, multimask_output=False).pred_masks[0]
    is_dog = F.interpolate(logits.float(), SIZE, mode="bilinear")[0, 0] > 0
    return window.pasted(is_dog.byte().cpu().numpy(), (photo.shape[1], photo.shape[0])) > 0


def outlined(dogs: Sequence[LabelledDog]) -> list[LabelledDog]:
    """Each dog with its own mask, or else with what SAM finds in its box. That takes about a second a dog."""
    model = pretrained(OUTLINER).to(DEVICE)
    return [
        dog if dog.mask is not None else dog.but(segmentation=encode_mask(_mask(model, dog)))
        for dog in progress(dogs, "outlining")
    ]
