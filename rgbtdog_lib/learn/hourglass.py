"""The paper's network: Newell, Yang and Deng's hourglass, stacked twice, with the paper's losses."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rgbtdog_lib.body.skeleton import UNKNOWN
from rgbtdog_lib.labels.layouts import KEYPOINTS
from rgbtdog_lib.labels.metrics import CLASSES
from rgbtdog_lib.learn.base import (
    BETAS,
    TASKS,
    Decoded,
    Features,
    Images,
    Network,
    Output,
    Targets,
    convolution,
    fastest_precision,
    normalised,
    scheduled,
)
from rgbtdog_lib.learn.crops import Batch
from rgbtdog_lib.learn.heatmaps import (
    Heatmaps,
    LabelMaps,
    PartMaps,
    Places,
    Weights,
    at_cells,
    by_cell,
    gaussians,
    peaks,
)
from rgbtdog_lib.store.errors import one_of, within

RATE = 1e-3  # the paper's
SIZES = range(64, 513, 64)  # pixels: each can be halved all the way down
DEPTH = 4  # halvings within a stack, as in Newell's; one fewer at the smallest size, which would end at one cell
BUMPS_A_SIDE = 20  # a target's sigma is the map's side over this, and at least a cell, so that it covers several


def heatmap_error(heatmaps: Heatmaps, places: Places, weights: Weights) -> Tensor:
    """The paper's mean squared error, scaled so that a blank heatmap costs 1."""
    side = heatmaps.shape[-1]
    sigma = max(side / BUMPS_A_SIDE, 1)
    error = (heatmaps - gaussians(places, side, sigma)).square().sum((2, 3))
    of_a_blank = torch.pi * sigma**2
    return (error * weights).mean() / of_a_blank


def part_entropy(logits: PartMaps, parts: LabelMaps) -> Tensor:
    """The paper's softmax cross entropy, with no weight on unknown pixels."""
    labels = at_cells(parts, logits.shape[-1])
    total = F.cross_entropy(by_cell(logits), labels, ignore_index=UNKNOWN, reduction="sum")
    return total / (labels != UNKNOWN).sum().clamp(min=1)


class Residual(nn.Module):
    """A bottleneck of half the width, added to its input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        half = width // 2
        self.branch = nn.Sequential(convolution(width, half, 1), convolution(half, half, 3), nn.Conv2d(half, width, 1))

    def forward(self, x: Tensor) -> Tensor:
        """Of the same shape as `x`."""
        return x + self.branch(x)


class Level(nn.Module):
    """Halve the resolution, recurse, double it again, and add what was there."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.skip = Residual(width)
        inner = Level(width, depth - 1) if depth > 1 else Residual(width)
        self.low = nn.Sequential(nn.MaxPool2d(2), Residual(width), inner, Residual(width), nn.Upsample(scale_factor=2))

    def forward(self, x: Tensor) -> Tensor:
        """Of the same shape as `x`."""
        return self.skip(x) + self.low(x)


class Hourglass(Network):
    """Each of its two stacks gives maps of a quarter of the input's `size`, which is in pixels."""

    # Untrained, the keypoint loss is 1 and the part loss ln 24, about 3. Doubling the first brings them nearer.
    task_weights = {"keypoints": 2.0, "parts": 1.0}  # noqa: RUF012
    calibration = (1.39, 1.11)

    def __init__(
        self, features: int = 64, size: int = 128, tasks: tuple[str, ...] = TASKS, decays: bool = False
    ) -> None:
        super().__init__()
        one_of("size", size, SIZES)
        within("features", features, 8, 1024)
        self.size = size
        self.tasks = tuple(tasks)
        self.config = {"kind": "hourglass", "features": features, "size": size, "tasks": self.tasks, "decays": decays}
        self.notes = {}

        maps = len(KEYPOINTS) + len(CLASSES)
        depth = DEPTH - (size == SIZES[0])
        halvings = convolution(3, features // 2, 7, stride=2), convolution(features // 2, features, 3, stride=2)
        self.stem = nn.Sequential(*halvings, Residual(features))
        stacks = [nn.Sequential(Level(features, depth), convolution(features, features, 1)) for _ in range(2)]
        self.stacks = nn.ModuleList(stacks)
        self.outputs = nn.ModuleList(nn.Conv2d(features, maps, 1) for _ in stacks)
        self.remap = nn.Conv2d(features + maps, features, 1)
        for parameter in self.outputs.parameters():  # blank maps are already nearly right
            nn.init.zeros_(parameter)

    def forward(self, images: Images) -> list[Output]:
        """The first stack's answer, and the second's, which sees the first's."""
        x = self.stem(normalised(images))
        hidden = self.stacks[0](x)
        first = self.outputs[0](hidden)
        x = x + self.remap(torch.cat([hidden, first], 1))
        second = self.outputs[1](self.stacks[1](x))
        return [Output(*maps.float().split([len(KEYPOINTS), len(CLASSES)], 1)) for maps in (first, second)]

    def varied(self, batch: Batch, random: np.random.Generator) -> Batch:
        """The paper's augmentations."""
        from rgbtdog_lib.learn.augment import augmented  # imgaug is slow to load, and only training needs it

        return augmented(batch, random)

    def losses(self, output: Output, targets: Targets) -> dict[str, Tensor]:
        """The paper's."""
        losses = {}
        if "keypoints" in self.tasks:
            losses["keypoints"] = heatmap_error(output.heatmaps, targets.places, targets.weights)
        if "parts" in self.tasks:
            losses["parts"] = part_entropy(output.parts, targets.parts)
        return losses

    def optimiser(self) -> torch.optim.Optimizer:
        """Adam."""
        return torch.optim.AdamW(self.parameters(), RATE, BETAS, weight_decay=0, foreach=True)

    def learning_rate(self, step: int, steps: int) -> float:
        """Constant, as in the paper; or as `scheduled`, if it was made with `decays`."""
        return scheduled(step, steps) if self.config["decays"] else RATE

    def decode(self, images: Images, careful: bool = True, features: Features | None = None) -> Decoded:
        """From the second stack. A keypoint's confidence comes from the height of its heatmap."""
        with fastest_precision():
            heatmaps, logits = self(images)[-1]
        return Decoded(peaks(heatmaps)[0], self.calibrated(heatmaps.amax((2, 3))), logits.softmax(1))
