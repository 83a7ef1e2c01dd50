"""From keypoints to heatmaps and back, and from label maps to a network's coarser cells."""

from __future__ import annotations

import torch
from jaxtyping import Float, Int, UInt8
from torch import Tensor
from torch.nn import functional as F

Places = Float[Tensor, "batch keypoint 2"]  # x and y as shares of the crop's side
Weights = Float[Tensor, "batch keypoint"]
Heatmaps = Float[Tensor, "batch keypoint side side"]
PartMaps = Float[Tensor, "batch 24 side side"]  # a score for each of CLASSES
LabelMaps = UInt8[Tensor, "batch size size"]

HILL = 2  # cells to either side of a peak that count towards its centre
LARGEST_EXPONENT = 30  # past this, exp gives denormal numbers, on which processors are very slow


def gaussians(places: Places, side: int, sigma: float) -> Heatmaps:
    """A bump of height 1 at each keypoint, on a map of `side` cells. `sigma` is in cells."""
    centres = torch.arange(side, device=places.device) + 0.5
    exponents = (centres - side * places[..., None]) ** 2 / (2 * sigma**2)
    profiles = torch.exp(-exponents.clamp(max=LARGEST_EXPONENT))
    # With the keypoints last in memory, as in a network's output, comparing the two takes a fraction of the time.
    across, down = profiles.permute(2, 0, 3, 1).contiguous()
    return (down[:, :, None] * across[:, None]).permute(0, 3, 1, 2)


def peaks(heatmaps: Heatmaps) -> tuple[Places, Weights]:
    """Each heatmap's centre of mass around its highest hill, and that mass."""
    side = heatmaps.shape[-1]
    heatmaps = heatmaps.clamp(min=0) + 1e-12
    top = F.avg_pool2d(heatmaps, kernel_size=3, stride=1, padding=1).flatten(2).argmax(-1)
    cells = torch.arange(side, device=heatmaps.device)
    near_column = (cells - top[..., None] % side).abs() <= HILL
    near_row = (cells - top[..., None] // side).abs() <= HILL
    hill = heatmaps * near_row[..., :, None] * near_column[..., None, :]

    mass = hill.sum((2, 3))
    x = hill.sum(2) @ (cells + 0.5)
    y = hill.sum(3) @ (cells + 0.5)
    return torch.stack([x, y], -1) / (side * mass[..., None]), mass


def by_cell(maps: PartMaps) -> Float[Tensor, "cell 24"]:
    """One row for each cell of each picture."""
    return maps.permute(0, 2, 3, 1).flatten(0, 2)


def at_cells(labels: LabelMaps, side: int) -> Int[Tensor, "cell"]:
    """The label at the centre of each cell of maps with this many on a side, in the order of `by_cell`."""
    centres = ((torch.arange(side, device=labels.device) + 0.5) * labels.shape[-1] / side).long()
    return labels[:, centres][:, :, centres].long().flatten()
