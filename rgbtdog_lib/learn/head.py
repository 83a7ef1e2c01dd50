"""Our network: a light head on a frozen DINOv2, with losses that suit photos without masks."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

from rgbtdog_lib.body.skeleton import MIRROR_PARTS, UNKNOWN
from rgbtdog_lib.datasets.examples import NO_OUTLINE, SURE_OUTLINE
from rgbtdog_lib.labels.layouts import KEYPOINTS, MIRROR_KEYPOINTS
from rgbtdog_lib.labels.metrics import CLASSES
from rgbtdog_lib.learn.base import (
    BETAS,
    DEVICE,
    HALF,
    PEAK_RATE,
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
from rgbtdog_lib.store.images import Picture
from rgbtdog_lib.store.pretrained import BACKBONE, pretrained

PATCH, FEATURES = 14, 384  # DINOv2-small's: pixels on a patch's side, and numbers for each
PATCHES = 20  # on a crop's side
AT_A_TIME = 2  # crops through the backbone on a CPU, where larger batches are no faster
GLIMPSE = 8 * PATCHES  # pixels on a side at which the head reads the picture's own edges
HEAD_WIDTH = 64  # channels of one attention head
COARSE, FINE, EDGES = 96, 32, 16  # channels at twice the patches' resolution, at four times, and from the picture

SIGMA = 0.8  # cells, of a keypoint's target: narrow, yet `peaks` still finds its centre between cells
OUTSIDE_WEIGHT = 0.2  # of a keypoint outside the crop, whose flat target teaches only doubt
EDGE_WEIGHT, IOU_WEIGHT = 2, 0.5  # beside the parts' cross entropy: the outline is what people's masks can check

WEIGHT_DECAY = 0.05  # in the usual range for a small transformer

FILTER_GRID, FILTER_RADIUS = 48, 1  # cells on a crop's side, and to either side: about two of the head's own
FILTER_DOUBT = 1e-3  # squared colour: a weaker edge than this is taken for noise


@cache
def _backbone() -> Any:
    backbone = pretrained(BACKBONE, img_size=Head.size, num_classes=0).to(DEVICE, torch.bfloat16 if HALF else None)
    for block in backbone.blocks:
        block.attn.fused_attn = not HALF  # in bfloat16 on a CPU, torch's fused attention takes three times as long
    return backbone


@torch.no_grad()
def backbone_features(images: Images | np.ndarray) -> Features:
    """What DINOv2-small sees in each patch. It never trains, so these can be cached."""
    x = normalised(torch.as_tensor(images, device=DEVICE))
    pieces = (x.bfloat16() if HALF else x).split(AT_A_TIME if DEVICE.type == "cpu" else len(x))
    tokens = torch.cat([_backbone().forward_features(piece) for piece in pieces])
    return tokens[:, 1:].half()  # the first is the class token


def _glimpse(images: Images) -> Images:
    return F.interpolate(images.permute(0, 3, 1, 2), GLIMPSE, mode="nearest-exact").permute(0, 2, 3, 1)


def heatmap_entropy(logits: Heatmaps, places: Places, weights: Weights) -> Tensor:
    """Each heatmap is a distribution, scored by cross entropy. For a keypoint outside the crop it should be flat."""
    inside = ((places > 0) & (places < 1)).all(-1)
    target = gaussians(places, logits.shape[-1], SIGMA).flatten(2) * inside[..., None] + 1e-8
    entropy = -(target * logits.flatten(2).log_softmax(-1)).sum(-1) / target.sum(-1)
    return (entropy * weights * torch.where(inside, 1, OUTSIDE_WEIGHT)).mean()


def outline_and_parts(logits: PartMaps, parts: LabelMaps, outlines: LabelMaps) -> Tensor:
    """Two questions, asked apart. Logit 0: is this background? The others: if not, which part?

    A photo without a mask answers only the second well. One softmax would learn from it to draw dogs too wide.
    """
    rows = by_cell(logits)
    labels = at_cells(parts, logits.shape[-1])
    outline = at_cells(outlines, logits.shape[-1])

    surely_dog = int(SURE_OUTLINE[1])
    sureness = (outline / (surely_dog / 2) - 1).abs()
    if (outline == surely_dog).any():  # a fit's guess at the outline is the last resort: it lacks the real fur and tail
        sureness = sureness.floor()
    edge = F.binary_cross_entropy_with_logits(rows[:, 0], (outline < NO_OUTLINE).float(), sureness)

    dog = (labels > 0) & (labels != UNKNOWN)
    logs = rows[dog, 1:].log_softmax(1)
    truth = F.one_hot(labels[dog], len(CLASSES))[:, 1:].float()
    entropy = -(logs * truth).sum() / len(rows)

    # A soft IoU for each part, so that a paw counts as much as the torso.
    both = (logs.exp() * truth).sum(0)
    either = (logs.exp() + truth).sum(0) - both
    iou = (both + 1) / (either + 1)
    return EDGE_WEIGHT * edge + entropy + IOU_WEIGHT * (1 - iou).mean()


class Attention(nn.Module):
    """A transformer layer. Written out, it trains faster on a CPU than torch's fused one."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.ask = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.answer = nn.Linear(width, width)
        self.think = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, x: Float[Tensor, "batch token width"]) -> Float[Tensor, "batch token width"]:
        """Each token hears the others, and then thinks alone."""
        queries, keys, values = self.ask(x).unflatten(2, (3, -1, HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
        attention = ((queries / HEAD_WIDTH**0.5) @ keys.transpose(2, 3)).softmax(-1)
        heard = (attention @ values).transpose(1, 2).flatten(2)
        x = x + self.answer(heard)
        return x + self.think(x)


def position_codes(width: int, side: int = PATCHES) -> Float[Tensor, "patch width"]:
    """Slow random waves over the crop, so that neighbouring patches start with like codes."""
    grid = torch.cartesian_prod(*[torch.linspace(-1, 1, side)] * 2)
    waves = grid @ torch.randn(2, width) * 2
    phases = 2 * torch.pi * torch.rand(width)
    return 0.5 * torch.sin(waves + phases)


def _mean_of_views(maps: Tensor, twins: np.ndarray, views: int) -> Tensor:
    """With two views, the mean of the maps of some crops and of their mirror images, which follow them."""
    if views == 1:
        return maps
    straight, mirrored = maps.chunk(2)
    return (straight + mirrored[:, twins.tolist()].flip(-1)) / 2


class Head(Network):
    """Attention tells left from right and front from hind; the picture itself sharpens the outline."""

    size = PATCH * PATCHES
    # Untrained, the keypoint loss is about 7 and the part loss about 3. Doubling the second brings them nearer.
    task_weights = {"keypoints": 1.0, "parts": 2.0}  # noqa: RUF012
    calibration = (1.31, 0.8)
    convincing = 0.55  # its fifth surest is under 0.5 in empty scenes, and over 0.6 in the validation photos

    def __init__(self, width: int = 192, layers: int = 3) -> None:
        super().__init__()
        self.config = {"kind": "head", "width": width, "layers": layers}
        self.notes = {}
        self.project = nn.Sequential(nn.LayerNorm(FEATURES), nn.Linear(FEATURES, width))
        self.position = nn.Parameter(position_codes(width))
        self.attend = nn.Sequential(*(Attention(width) for _ in range(layers)), nn.LayerNorm(width))
        doubling = nn.ConvTranspose2d(width, COARSE, 2, stride=2)
        self.coarse = nn.Sequential(doubling, nn.ReLU(inplace=True), convolution(COARSE, COARSE, 3))
        self.heatmaps = nn.Conv2d(COARSE, len(KEYPOINTS), 1)
        self.edges = convolution(3, EDGES, 3, stride=2)
        self.up = nn.ConvTranspose2d(COARSE, FINE, 2, stride=2)
        self.parts = nn.Sequential(convolution(FINE + EDGES, FINE, 3), nn.Conv2d(FINE, len(CLASSES), 1))

    def forward(self, images: Images, features: Features | None = None) -> list[Output]:
        """Its one answer: heatmaps of 40 cells on a side, and part maps of 80."""
        features = backbone_features(images) if features is None else features
        tokens = self.attend(self.project(features.float()) + self.position)
        coarse = self.coarse(tokens.unflatten(1, (PATCHES, PATCHES)).permute(0, 3, 1, 2))
        edges = self.edges(normalised(_glimpse(images)))
        parts = self.parts(torch.cat([self.up(coarse), edges], 1))
        return [Output(self.heatmaps(coarse).float(), parts.float())]

    @staticmethod
    def prepared(batch: Batch) -> Batch:
        """With the backbone's features, it needs only a glimpse of the picture itself."""
        small = _glimpse(torch.from_numpy(batch.images)).numpy()
        return batch._replace(images=small, features=backbone_features(batch.images).cpu().numpy())

    def losses(self, output: Output, targets: Targets) -> dict[str, Tensor]:
        """`heatmap_entropy`, and `outline_and_parts`."""
        return {
            "keypoints": heatmap_entropy(output.heatmaps, targets.places, targets.weights),
            "parts": outline_and_parts(output.parts, targets.parts, targets.outlines),
        }

    def optimiser(self) -> torch.optim.Optimizer:
        """AdamW."""
        return torch.optim.AdamW(self.parameters(), PEAK_RATE, BETAS, weight_decay=WEIGHT_DECAY, foreach=True)

    def learning_rate(self, step: int, steps: int) -> float:
        """As `scheduled`."""
        return scheduled(step, steps)

    def decode(self, images: Images, careful: bool = True, features: Features | None = None) -> Decoded:
        """If `careful`, it also looks in the mirror. A keypoint's confidence comes from the chance near its peak."""
        views = [images, images.flip(2)] if careful else [images]
        first = backbone_features(images) if features is None else features
        features = torch.cat([first, *map(backbone_features, views[1:])])
        with fastest_precision():
            heatmaps, logits = self(torch.cat(views), features)[-1]
        heatmaps = heatmaps.flatten(2).softmax(-1).view(heatmaps.shape)
        places, mass = peaks(_mean_of_views(heatmaps, MIRROR_KEYPOINTS, len(views)))
        background = logits[:, :1].sigmoid()
        chances = torch.cat([background, (1 - background) * logits[:, 1:].softmax(1)], 1)
        chances = _mean_of_views(chances, MIRROR_PARTS[: len(CLASSES)], len(views))
        return Decoded(places, self.calibrated(mass), chances, torch.stack(features.chunk(len(views)), 1))

    def sharpened(self, background: Float[np.ndarray, "side side"], crop: Picture) -> Float[np.ndarray, "side side"]:
        """He, Sun and Tang's guided filter: in each small window, the chance becomes linear in the colour.

        The slopes change slowly, so they are found on a coarser grid.
        """
        colour = torch.from_numpy(np.dstack([crop, np.full_like(crop[..., 0], 255)])).permute(2, 0, 1) / 255  # RGB, 1
        products = colour[:, None] * torch.cat([colour, torch.from_numpy(background)[None]])

        def local_mean(maps: Tensor) -> Tensor:
            return F.avg_pool2d(maps, 2 * FILTER_RADIUS + 1, 1, FILTER_RADIUS, count_include_pad=False)

        means = local_mean(F.adaptive_avg_pool2d(products, FILTER_GRID)).permute(2, 3, 0, 1)
        moments = means[..., :-1] + torch.diag(torch.tensor([FILTER_DOUBT] * 3 + [0]))
        slopes = torch.linalg.solve(moments, means[..., -1]).permute(2, 0, 1)
        enlarged = F.interpolate(local_mean(slopes)[None], len(background), mode="bilinear")[0]
        return (enlarged * colour).sum(0).numpy()
