"""The eight terms of Eq. 7 as the paper gives them, in torch."""

from __future__ import annotations

import warnings
from functools import cache
from pathlib import Path
from typing import Any

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from rgbtdog_lib.body.collision import Spheres
from rgbtdog_lib.body.skeleton import PITCH, J
from rgbtdog_lib.store.pretrained import PERCEPTUAL, pretrained

# The angle prior needs a sign for each joint: the one for which a wrong-way bend is positive.
BENDS = {"ForeArm": 1, "Wrist": -1, "LowerLeg": -1, "Ankle": 1}
_JOINTS = [J[side + name] for name in BENDS for side in ("Left", "Right")]
_SIGNS = [sign for sign in BENDS.values() for _ in range(2)]


def geman_mcclure(x: Tensor) -> Tensor:
    """Half the square near zero, and never more than a half."""
    return x**2 / 2 / (1 + x**2)


def keypoint_energy(
    projected: Float[Tensor, "keypoint 2"],
    labelled: Float[Tensor, "keypoint 2"],
    visible: Bool[Tensor, "keypoint"],
    scale: float,
) -> Tensor:
    """E_J. `scale` is the pixel error at which a label starts to count as an outlier."""
    return (geman_mcclure((projected - labelled) / scale).sum(-1) * visible).sum()


def silhouette_energy(soft: Float[Tensor, "height width"], mask: Float[Tensor, "height width"]) -> Tensor:
    """E_S, the inverse of IoU, kept finite where nothing overlaps."""
    both = (soft * mask).sum()
    return 1 / (both / (soft.sum() + mask.sum() - both) + 0.01)


def square_energy(parameters: Tensor) -> Tensor:
    """E_β, E_γ, and E_θ of the latent code."""
    return parameters.square().sum()


def angle_energy(theta: Float[Tensor, "43 3"]) -> Tensor:
    """E_α: elbows, wrists, stifles and hocks do not bend the wrong way."""
    return (theta[_JOINTS, PITCH] * theta.new_tensor(_SIGNS)).exp().sum()


def collision_energy(points: Float[Tensor, "2469 3"], spheres: Spheres, clearance: Tensor) -> Tensor:
    """E_IP: the squared depth, in centimetres, by which inscribed spheres overlap."""
    return (100 * spheres.overlap(points, clearance)).square().sum()


@cache
def _lpips() -> Any:
    import lpips

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="torchvision")  # of the old arguments that lpips gives it
        metric = lpips.LPIPS(net="vgg", pretrained=False, pnet_rand=True, verbose=False)
    # Its own file of layer weights is in a format so old that torch reads it only as code. We trust it as we do lpips.
    layers = torch.load(Path(lpips.__file__).with_name("weights") / "v0.1/vgg.pth", "cpu", weights_only=False)
    metric.load_state_dict(metric.state_dict() | layers)
    weights = pretrained(PERCEPTUAL).state_dict()
    metric.net.load_state_dict({k: weights[f"features.{k.split('.', 1)[1]}"] for k in metric.net.state_dict()})
    return metric.requires_grad_(False)


def colour_energy(rendered: Float[Tensor, "height width 3"], photo: Float[Tensor, "height width 3"]) -> Tensor:
    """E_RGB: the LPIPS distance between two pictures in [0, 1] whose backgrounds are black."""
    return _lpips()(*(image.permute(2, 0, 1)[None] for image in (rendered, photo)), normalize=True).sum()


def pixel_energy(rendered: Float[Tensor, "height width 3"], photo: Float[Tensor, "height width 3"]) -> Tensor:
    """In place of E_RGB where its weights cannot be had: the root mean square difference, which is about as large."""
    return (rendered - photo).square().sum(-1).mean().sqrt()
