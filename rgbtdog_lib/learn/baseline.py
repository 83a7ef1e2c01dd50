"""The trivial baseline, which any network must beat for its score to mean anything."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from rgbtdog_lib.datasets.examples import Examples
from rgbtdog_lib.labels.metrics import CLASSES
from rgbtdog_lib.learn.base import DEVICE, Decoded, Features, Images, Network
from rgbtdog_lib.learn.crops import Batch

MOST_EXAMPLES = 1000  # more would not move an average


class AverageDog(Network):
    """Never looks at the picture: each keypoint at its median place in the crop, and each pixel its usual part."""

    size = 64
    places: Tensor
    chances: Tensor

    def __init__(self, examples: Examples) -> None:
        super().__init__()
        crops = Batch.of([examples[index].cropped(self.size) for index in range(min(len(examples), MOST_EXAMPLES))])
        counts = np.stack([(crops.parts == part).sum(0) for part in range(len(CLASSES))])
        self.register_buffer("places", torch.tensor(np.median(crops.keypoints, 0) / self.size).float())
        self.register_buffer("chances", torch.tensor(counts / np.maximum(counts.sum(0), 1)).float())
        self.to(DEVICE)

    def decode(self, images: Images, careful: bool = True, features: Features | None = None) -> Decoded:
        """The same answer for every crop."""
        places = self.places.expand(len(images), -1, -1)
        return Decoded(places, torch.ones_like(places[..., 0]), self.chances.expand(len(images), -1, -1, -1))
