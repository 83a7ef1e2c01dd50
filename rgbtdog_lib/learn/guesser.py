"""The guesser: a small network on DINOv2 that sees a dog's build, pose, view and floor in the look of its picture.

Keypoints cannot tell short legs from a high camera, but the picture can.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import roma
import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

from rgbtdog_lib.body.breeds import CONTROLS
from rgbtdog_lib.body.floor import POSTURES
from rgbtdog_lib.body.skeleton import MOVING, mirror_pose, pose_of
from rgbtdog_lib.fit.impression import Impression
from rgbtdog_lib.labels.masks import Box
from rgbtdog_lib.learn.base import DEVICE, fastest_precision
from rgbtdog_lib.learn.head import FEATURES, PATCHES, Attention, position_codes
from rgbtdog_lib.learn.weights import Weighted
from rgbtdog_lib.render.window import Window
from rgbtdog_lib.store.errors import reading
from rgbtdog_lib.store.files import ASSETS, load_arrays, save_arrays

Glances = Float[np.ndarray, "view cell 384"]  # of a crop, and perhaps of its mirror image

CELLS = PATCHES // 2  # on a glance's side
WIDTH, LAYERS = 192, 2
KEPT = 0.6  # of the cells, while it trains: this is faster, and it cannot learn a picture by one corner
# What each of its three questions is answered with, and how many of those numbers have a spread of their own.
BUILD, ANGLES, VIEW = len(CONTROLS), 3 * len(MOVING), (6, 3, len(POSTURES), 1)
SPREADS = (BUILD, ANGLES, 3)
LEAST_CONTROL_SPREAD = 0.2  # units: it learns photos by their breed, and dogs of one breed differ by about this
LEFT_TO_RIGHT = np.array([-1.0, 1, 1])  # in the camera's frame
OTHER_FLANK = np.array([1.0, -1, 1])  # in the dog's


def glances_of(features: Float[Tensor, "view patch 384"], box: Box) -> Glances:
    """A crop's features, four patches to a cell. Those outside the dog's box are blank, so a margin changes little."""
    cells = features.float().unflatten(1, (CELLS, 2, CELLS, 2)).mean((2, 4)).cpu().numpy()
    near_edges = abs((np.arange(CELLS) + 0.5) / CELLS - 0.5) - 0.4 / CELLS
    columns, rows = near_edges < box[2:, None] / (2 * Window.around(box).side)
    return (cells * np.outer(rows, columns)[..., None]).reshape(len(cells), -1, FEATURES).astype(np.float16)


class Guesses(NamedTuple):
    """A batch of its answers, in the units of `Impression`."""

    controls: Float[Tensor, "batch control"]
    angles: Float[Tensor, "batch 102"]
    rotation: Float[Tensor, "batch 3 3"]
    up: Float[Tensor, "batch 3"]
    postures: Float[Tensor, "batch posture"]  # logits
    whole: Float[Tensor, "batch"]
    log_spreads: Float[Tensor, "batch spread"]  # of the controls, the angles, the rotation, the elevation and the roll


class Guesser(Weighted):
    """Three tokens, for the build, the pose and the view, each read the cells of a glance."""

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(FEATURES), nn.Linear(FEATURES, WIDTH))
        self.position = nn.Parameter(position_codes(WIDTH, CELLS))
        self.questions = nn.Parameter(torch.randn(len(SPREADS), WIDTH) / 2)
        self.overall = nn.Sequential(nn.LayerNorm(FEATURES), nn.Linear(FEATURES, WIDTH))
        self.attend = nn.Sequential(*(Attention(WIDTH) for _ in range(LAYERS)), nn.LayerNorm(WIDTH))
        self.answers = nn.ModuleList(
            nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, size))
            for size in (BUILD, ANGLES, sum(VIEW))
        )
        self.doubt = nn.Sequential(nn.Linear(len(SPREADS) * WIDTH, 32), nn.GELU(), nn.Linear(32, sum(SPREADS)))

    def forward(self, glances: Float[Tensor, "batch cell 384"]) -> Guesses:
        """One answer for each glance."""
        count = glances.shape[1]
        kept = torch.randperm(count)[: int(KEPT * count)] if self.training else torch.arange(count)
        with fastest_precision():
            cells = glances[:, kept].float()
            questions = self.questions + self.overall(cells.mean(1, keepdim=True))
            tokens = self.attend(torch.cat([questions, self.project(cells) + self.position[kept]], 1))
        tokens = tokens[:, : len(self.questions)].float()
        controls, angles, view = (answer(token) for answer, token in zip(self.answers, tokens.unbind(1)))
        axes, up, postures, whole = view.split(VIEW, 1)
        rotation = roma.special_gramschmidt(axes.view(-1, 3, 2))
        log_spreads = self.doubt(tokens.detach().flatten(1)) - 1
        return Guesses(controls, angles, rotation, F.normalize(up), postures, whole[:, 0], log_spreads)

    @torch.no_grad()
    def impression(self, glances: Glances) -> Impression:
        """The mean of its answers for a crop and, if given, for its mirror image."""
        guesses = self(torch.from_numpy(np.array(glances)).to(DEVICE))
        controls, angles, rotation, up, logits, whole, log_spreads = (x.double().cpu().numpy() for x in guesses)
        control_spreads, angle_spreads, view_spreads = np.split(np.exp(log_spreads), np.cumsum(SPREADS)[:-1], 1)
        if len(glances) == 2:
            angles[1], angle_spreads[1] = _mirrored(angles[1]), abs(_mirrored(angle_spreads[1]))
            rotation[1] = LEFT_TO_RIGHT[:, None] * rotation[1] * OTHER_FLANK
            up[1] *= LEFT_TO_RIGHT
        mean_rotation = roma.special_procrustes(torch.from_numpy(rotation.mean(0)))
        return Impression(
            controls=controls.mean(0),
            control_spreads=np.hypot(control_spreads.mean(0), LEAST_CONTROL_SPREAD),
            angles=angles.mean(0),
            angle_spreads=angle_spreads.mean(0),
            rotation=roma.rotmat_to_rotvec(mean_rotation).numpy(),
            rotation_spread=view_spreads[:, 0].mean(),
            up=up.sum(0) / np.linalg.norm(up.sum(0)),
            up_spreads=view_spreads[:, 1:].mean(0),
            postures=torch.from_numpy(logits.mean(0)).softmax(0).numpy(),
            whole=whole.mean(),
        )

    def save(self, path: Path, **notes: Any) -> None:
        """Write an npz file, in half precision."""
        save_arrays(path, "guesser", self.arrays(), **notes)

    @staticmethod
    def load(path: Path | None = None) -> Guesser:
        """A file that `save` wrote, or else the shipped one, which is for non-commercial use."""
        path = path or ASSETS / "guesser.npz"
        arrays, _ = load_arrays(path, "guesser")
        guesser = Guesser()
        with reading(path, "an RGBT-Dog guesser file"):
            guesser.take(arrays)
        return guesser.to(DEVICE).eval()


def _mirrored(angles: Float[np.ndarray, "102"]) -> Float[np.ndarray, "102"]:
    return mirror_pose(pose_of(angles))[MOVING].ravel()
