"""The answers to the course's exercises, by other routes than the folded solutions take.

Each has its exercise's name, takes the notebook's variables by their names, and has the hint as its docstring.
For a function that the student writes, it gives the arguments to try, and then the result.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch.distributions import Normal, kl_divergence

from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.newton import bounded_step
from rgbtdog_lib.body.skeleton import UNKNOWN, J, mirror_pose
from rgbtdog_lib.fit.fitting import Fit
from rgbtdog_lib.fit.soundness import shake
from rgbtdog_lib.labels import metrics
from rgbtdog_lib.labels.masks import box_of
from rgbtdog_lib.motion.gait import joint_angles
from rgbtdog_lib.motion.vae import rotations_of

Trial = tuple[tuple, Any]


def skin(body: Any, theta: Any, world: Any) -> Trial:
    """Blend the 43 matrices for each vertex, and apply the blend to (x, y, z, 1)."""
    return (body.template, body.weights, world), Dog(pose=theta).points()


def pixels(seen: Any) -> Any:
    """Divide by depth before you add the centre."""
    return seen.keypoints_2d


def beta(body: Any) -> Any:
    """Project onto each row, and divide by its squared length."""
    return body.breed("corgi")[: body.n_beta]


def distance() -> Any:
    """Average the two matrices, and apply the result to the vertex."""
    return np.cos(np.radians(60))


def imitate(coats: Any) -> Trial:
    """Take the mean away first, and add it back last. Each component must have length one, and the largest count."""
    few = coats[:, ::997].astype(float)
    centre = few.mean(0)
    axes = np.linalg.svd(few - centre, full_matrices=False)[2][:3]
    return (few[0], few, 3), centre + (few[0] - centre) @ axes.T @ axes


def thresholded(space: Any, gamma: Any) -> Any:
    """Did you clamp?"""
    return space.texture(gamma)


def count(explained: Any) -> Any:
    """Add them up from the largest, and count from one."""
    return (explained < 90).sum() + 1


def centre(uv: Any) -> Any:
    """The centre has equal barycentric weights."""
    return uv[100, -1]


def vae_loss(rotations: Any) -> Trial:
    """Sum the KL over the latents, take each pose's error as one length, and then average both over the batch."""
    numbers = torch.linspace(0.2, 3, 40 * len(rotations)).view(-1, 40)
    mean, spread, rebuilt = numbers - 1, numbers.flip(1), rotations.roll(1, 0)
    kl = kl_divergence(Normal(mean, spread), Normal(0, 1)).sum() / len(mean)
    errors = [torch.dist(ours, theirs) for ours, theirs in zip(rebuilt, rotations)]
    return (mean, spread, rebuilt, rotations), 0.005 * kl + 0.995 * sum(errors) / len(errors)


def mirrored(poses: Any) -> Any:
    """A nod looks the same in the mirror. A turn and a roll do not."""
    return mirror_pose(poses[0])


def cost() -> Any:
    """It is (μ² + σ² − 1) / 2 − ln σ."""
    return kl_divergence(Normal(1.0, 0.1), Normal(0, 1))


def after(prior: Any, shipped_vae: Any, poses: Any) -> Any:
    """`encode` gives the means and the spreads. Decode the first of the two."""
    codes = shipped_vae.encode(rotations_of(poses[:8]))[0].detach().numpy()
    return rotations_of(np.stack([prior.decode(code) for code in codes]))


def damped_step(problem: Any, candidates: Any) -> Trial:
    """Add the damping to the diagonal alone, and go downhill: against the gradient."""
    near = problem.linearise(problem.unknowns_at(candidates[0]))
    room = np.full(len(near.gradient), np.inf)
    return (near.gradient, near.hessian, 10.0), bounded_step(near.hessian, near.gradient, room, room, 10.0)


def overlap(fit: Any) -> Any:
    """Pixels in both, over pixels in either."""
    return fit.iou


def share(labels: Any, camera: Any, start: Any) -> Any:
    """Count only the keypoints in labels.visible."""
    return Fit(labels, camera, [start]).pck


def translation(fit: Any) -> Any:
    """Twice as large looks the same from how far?"""
    return fit.dog.with_height(2 * fit.dog.body.height(fit.dog.shape)).translation


def composite(seen: Any, behind: Any) -> Trial:
    """Give the cover a third axis, so that it multiplies all three colours."""
    cover = seen.silhouette * np.linspace(0, 1, len(behind))
    return (seen.image, cover, behind), behind + np.einsum("yx,yxc->yxc", cover, seen.image - behind.astype(float))


def box(seen: Any) -> Any:
    """A box from column 3 to column 5 is three pixels wide."""
    return box_of(seen.silhouette)


def joints(record: Any) -> Any:
    """The parameters are Dog's arguments."""
    return record["keypoints_3d"]


def torso(seen: Any) -> Any:
    """Leave the background out."""
    return 100 * (seen.parts[seen.parts > 0] == 1).mean()


def heatmap(gaussians: Any) -> Trial:
    """Rows are y. A cell's centre is half a cell in, and the exponent is the squared distance over 2σ²."""
    return (20.3, 7.9, 32, 1.6), gaussians(torch.tensor([[[20.3, 7.9]]]) / 32, 32, 1.6)[0, 0]


def flipped(right: Any) -> Any:
    """Move the points, and then swap their names."""
    return right.joints


def point(example: Any) -> Any:
    """Rows are y, and a cell's centre is half a cell in."""
    return (example.keypoints[0] // 8 + 0.5) * 8


def entropy(part_entropy: Any) -> Any:
    """Each class gets a chance of 1/24, and unknown pixels are not counted at all."""
    return part_entropy(torch.zeros(1, 24, 2, 2), torch.tensor([[[3, UNKNOWN]] * 2]))


def percent_correct(truth: Any, reach: Any) -> Trial:
    """Measure each joint's distance, compare it with the threshold, and give a percentage."""
    guess = truth + np.random.default_rng(0).normal(0, 0.15 * reach, truth.shape)
    return (guess, truth, metrics.JOINT_REACH * reach), 100 * metrics.joint_hits(guess, truth).mean()


def background(found: Any, example: Any) -> Any:
    """Mask both maps with `known`."""
    return metrics.class_iou(metrics.overlaps(found.parts, example.parts)[None])[0]


def bounds(mixed: Any) -> Any:
    """Take each draw's mean, and then the percentiles of those."""
    return metrics.interval(mixed)


def angle_at(motion: Any) -> Trial:
    """Both bones start at the middle joint. Divide their dot product by their lengths, and give degrees."""
    three = (motion.joints[:, J[name]] for name in ("LeftArm", "LeftForeArm", "LeftWrist"))
    return tuple(three), joint_angles(motion.joints)["left_elbow"]


def duty(table: Any) -> Any:
    """The column holds 1 while the paw is down."""
    return 100 * (table["left_front_contact"] == 1).sum() / len(table)


def tremor(motion: Any) -> Any:
    """Centre each frame on its own mean joint. `np.diff` takes the order of the difference."""
    return 100 * shake(motion.joints)
