"""Does a pose prior earn its place? Measurements on clips that it never saw."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from scipy.stats import mannwhitneyu

from rgbtdog_lib.body.collision import DEEP, Spheres
from rgbtdog_lib.body.skeleton import LOWER, MOVING, UPPER, J, Poses
from rgbtdog_lib.body.template import N_VERTICES, Body
from rgbtdog_lib.motion.clip import Clip
from rgbtdog_lib.motion.prior import LATENTS, PosePrior
from rgbtdog_lib.motion.vae import PoseVAE, kl_divergence, poses_of, rotations_of, template_in
from rgbtdog_lib.motion.variety import PoseBank


def vertex_error(poses: Poses, rebuilt: Poses) -> float:
    """The mean distance between the template's vertices in the two, in centimetres."""
    a, b = (template_in(rotations_of(p), slice(N_VERTICES)) for p in (poses, rebuilt))
    return 100 * (a - b).norm(dim=-1).mean().item()


def plausible(poses: Poses) -> np.ndarray:
    """Which poses keep within the joint limits and are free of deep self-intersection."""
    spheres = Spheres.of(Body.load())
    overlap = spheres.overlap(template_in(rotations_of(poses)).numpy(), spheres.clearance(Body.load().template))
    return ((poses >= LOWER) & (poses <= UPPER))[:, MOVING].all((1, 2)) & (overlap.max(1) < DEEP)


def broken(poses: Poses, random: np.random.Generator) -> Poses:
    """Each pose with one knee or elbow bent backwards, or the neck twisted, by 45 to 90 degrees."""
    poses = poses.copy()
    straight = {"LeftLowerLeg": -0.9, "RightLowerLeg": -0.9, "LeftForeArm": 0.3, "RightForeArm": 0.3}
    for pose, angle in zip(poses, random.uniform(np.pi / 4, np.pi / 2, len(poses))):
        if random.random() < 0.5:
            name = random.choice(list(straight))
            pose[J[name], 1] = straight[name] + np.sign(straight[name]) * angle
        else:
            pose[J[f"Neck0{random.integers(1, 5)}"]] += random.choice([-1, 1]) * angle * np.array([0.57, 0, 0.82])
    return poses


def surprise(vae: PoseVAE, poses: Poses) -> np.ndarray:
    """How unlikely the prior finds each pose: its code's length, and what the code cannot say."""
    rotations = rotations_of(poses)
    z = vae.encode(rotations)[0]
    return (z.square().sum(1) + (vae.decode(z) - rotations).square().sum((1, 2, 3)) / 0.1**2).numpy()


def evaluate(prior: PosePrior, test: Sequence[Clip], count: int = 1000, seed: int = 0) -> dict[str, float]:
    """On `count` poses of the test clips, and as many of its own samples."""
    random, vae = np.random.default_rng(seed), PoseVAE.of(prior)
    poses = PoseBank.of(test).draw(count, random)
    mean, spread = vae.encode(rotations_of(poses))
    basis, linear = np.linalg.eigh(prior.arrays["covariance"])[1][:, -LATENTS:], poses.copy()
    centred = poses[:, MOVING].reshape(count, -1) - prior.arrays["mean"]
    linear[:, MOVING] = (centred @ basis @ basis.T + prior.arrays["mean"]).reshape(count, -1, 3)
    samples = poses_of(vae.decode(torch.tensor(random.normal(size=(count, LATENTS)), dtype=torch.float32)))
    ranked = mannwhitneyu(surprise(vae, broken(poses, random)), surprise(vae, poses)).statistic
    return {
        "vertex error, cm": vertex_error(poses, poses_of(vae.decode(mean))),
        "PCA of 40, cm": vertex_error(poses, linear),
        "active latents": int((mean.var(0) > 0.01).sum()),
        "KL, nats": kl_divergence(mean, spread).sum(1).mean().item(),
        "plausible samples, %": 100 * plausible(samples).mean(),
        "plausible test poses, %": 100 * plausible(poses).mean(),
        "AUC, real against broken": ranked / count**2,
    }
