"""Heatmap targets, the losses, and the way back from heatmaps to keypoints."""

from __future__ import annotations

import torch
from jaxtyping import Float, UInt8
from torch import Tensor
from torch.nn import functional as F

from rgbtdog_lib.body.skeleton import UNKNOWN

Heatmaps = Float[Tensor, "batch keypoint side side"]
PartLogits = Float[Tensor, "batch 24 side side"]
LabelMaps = UInt8[Tensor, "batch size size"]


def gaussians(keypoints: Float[Tensor, "batch keypoint 2"], side: int, sigma: float) -> Heatmaps:
    """A bump of height 1 at each keypoint. Keypoints are shares of the crop; `sigma` is in cells."""
    cells = torch.arange(side, device=keypoints.device) + 0.5
    x, y = (-((cells - side * keypoints[..., None]) ** 2 / (2 * sigma**2)).clamp(max=30)).exp().unbind(2)
    return y[..., :, None] * x[..., None, :]


def heatmap_error(heatmaps: Heatmaps, keypoints: Tensor, weights: Float[Tensor, "batch keypoint"]) -> Tensor:
    """The paper's mean squared error, scaled so that a blank heatmap costs 1."""
    side = heatmaps.shape[-1]
    sigma = max(side / 20, 1)
    error = F.mse_loss(heatmaps, gaussians(keypoints, side, sigma), reduction="none").sum((2, 3))
    return (error * weights).mean() / (torch.pi * sigma**2)


def heatmap_entropy(logits: Heatmaps, keypoints: Tensor, weights: Float[Tensor, "batch keypoint"]) -> Tensor:
    """Ours: each heatmap is a distribution. For a keypoint outside the crop it should be flat."""
    inside = ((keypoints > 0) & (keypoints < 1)).all(-1)
    target = gaussians(keypoints, logits.shape[-1], 0.8).flatten(2) * inside[..., None] + 1e-8
    entropy = -(target * logits.flatten(2).log_softmax(-1)).sum(-1) / target.sum(-1)
    return (entropy * weights * torch.where(inside, 1, 0.2)).mean()


def _by_cell(logits: PartLogits, *maps: LabelMaps) -> list[Tensor]:
    """One row a cell: its logits, and the labels at its centre."""
    centres = ((torch.arange(logits.shape[-1]) + 0.5) * maps[0].shape[-1] / logits.shape[-1]).long()
    return [logits.permute(0, 2, 3, 1).flatten(0, 2), *(m[:, centres][:, :, centres].long().flatten() for m in maps)]


def part_entropy(logits: PartLogits, parts: LabelMaps) -> Tensor:
    """The paper's softmax cross entropy, with no weight on unknown pixels."""
    rows, labels = _by_cell(logits, parts)
    return F.cross_entropy(rows, labels, ignore_index=UNKNOWN, reduction="sum") / (labels != UNKNOWN).sum().clamp(min=1)


def outline_and_parts(logits: PartLogits, parts: LabelMaps, outlines: LabelMaps) -> Tensor:
    """Ours asks two questions apart. Logit 0: is this background? The others: if not, which part?

    A photo without a mask answers only the second well. One softmax would learn from it to draw dogs too wide.
    """
    rows, labels, outline = _by_cell(logits, parts, outlines)
    sureness = (outline / 127.5 - 1).abs()
    if (outline == 255).any():  # a fit's guess at the outline is the last resort: it lacks the real fur and tail
        sureness = sureness.floor()
    edge = F.binary_cross_entropy_with_logits(rows[:, 0], (outline < 128).float(), sureness)
    dog = (labels > 0) & (labels != UNKNOWN)
    logs, truth = rows[dog, 1:].log_softmax(1), F.one_hot(labels[dog], rows.shape[1])[:, 1:].float()
    both = (logs.exp() * truth).sum(0)
    soft_iou = (both + 1) / ((logs.exp() + truth).sum(0) - both + 1)  # so that a paw counts as much as the torso
    return 2 * edge - (logs * truth).sum() / len(rows) + 0.5 * (1 - soft_iou).mean()


def peaks(heatmaps: Heatmaps) -> tuple[Float[Tensor, "batch keypoint 2"], Float[Tensor, "batch keypoint"]]:
    """Each heatmap's centre of mass around its highest hill, as shares of the crop, and that mass."""
    side, heatmaps = heatmaps.shape[-1], heatmaps.clamp(min=0) + 1e-12
    top = F.avg_pool2d(heatmaps, 3, 1, 1).flatten(2).argmax(-1)
    cells = torch.arange(side, device=heatmaps.device)
    columns, rows = ((cells - at[..., None]).abs() <= 2 for at in (top % side, top // side))
    hill = heatmaps * rows[..., :, None] * columns[..., None, :]
    mass = hill.sum((2, 3))
    return torch.stack([hill.sum(axis) @ (cells + 0.5) for axis in (2, 3)], -1) / (side * mass[..., None]), mass
