"""What the reference solver moves in place of the joint angles: a code that a pose prior decodes."""

from __future__ import annotations

from typing import Protocol

import torch
from jaxtyping import Float
from torch import Tensor

from rgbtdog_lib.body.skeleton import MOVING, N_JOINTS
from rgbtdog_lib.motion.prior import PosePrior
from rgbtdog_lib.motion.vae import PoseVAE

Theta = Float[Tensor, "batch 43 3"]  # axis-angle, in radians; the root's row is ignored
Code = Float[Tensor, "batch code"]


class PoseCoder(Protocol):
    """A pose prior in torch. E_θ is the squared length of the code, so likely poses should have short codes."""

    def encode_pose(self, theta: Theta) -> Code:
        """The code to start from, for a pose."""

    def decode_pose(self, code: Code) -> Theta:
        """The pose of a code, differentiably."""


class LinearCoder:
    """The moving joints' angles are `mean + axes @ code`."""

    def __init__(self, mean: Float[Tensor, "102"], axes: Float[Tensor, "102 102"]) -> None:
        self.mean = mean
        self.axes = axes

    @staticmethod
    def gaussian(prior: PosePrior) -> LinearCoder:
        """The prior's Gaussian: the code's length is the Mahalanobis distance."""
        covariance = torch.tensor(prior.wide_covariance)
        return LinearCoder(torch.tensor(prior.arrays["mean"]).float(), torch.linalg.cholesky(covariance).float())

    @staticmethod
    def plain() -> LinearCoder:
        """The code is the angles themselves."""
        return LinearCoder(torch.zeros(3 * len(MOVING)), torch.eye(3 * len(MOVING)))

    def encode_pose(self, theta: Theta) -> Code:
        """The one code that gives this pose."""
        return torch.linalg.solve(self.axes, (theta[:, MOVING].flatten(1) - self.mean).T).T

    def decode_pose(self, code: Code) -> Theta:
        """The pose of a code."""
        angles = (self.mean + code @ self.axes.T).unflatten(1, (-1, 3))
        return angles.new_zeros(len(code), N_JOINTS, 3).index_copy(1, torch.tensor(MOVING), angles)


def coder_of(prior: PosePrior, kind: str) -> PoseCoder:
    """The coder for one of `settings.PRIORS`."""
    if kind == "none":
        return LinearCoder.plain()
    return LinearCoder.gaussian(prior) if kind == "gaussian" else PoseVAE.of(prior)
