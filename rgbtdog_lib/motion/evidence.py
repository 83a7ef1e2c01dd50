"""Does a pose prior earn its place? Measurements on clips that it never saw."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial.distance import cdist
from scipy.stats import mannwhitneyu

from rgbtdog_lib.body.collision import DEEP, Spheres
from rgbtdog_lib.body.skeleton import LOWER, MOVING, N_JOINTS, PITCH, UPPER, J, Poses
from rgbtdog_lib.body.template import N_VERTICES, Body
from rgbtdog_lib.motion.clip import Clip
from rgbtdog_lib.motion.prior import LATENTS, PosePrior
from rgbtdog_lib.motion.vae import PoseVAE, kl_divergence, poses_of, rotations_of, template_in
from rgbtdog_lib.motion.variety import PoseBank

NEIGHBOURS = 5  # Naeem and others' choice for coverage
ACTIVE = 0.01  # the variance of its means from which a latent is in use, as in Burda and others
REBUILT_WITHIN = 0.1  # of a rotation matrix's entry: about what a trained prior misses by
# The pitch at which each of these is straight, in radians. Beyond it, away from zero, it bends backwards.
STRAIGHT = {"LeftLowerLeg": -0.9, "RightLowerLeg": -0.9, "LeftForeArm": 0.3, "RightForeArm": 0.3}
ALONG_THE_NECK = np.array([0.57, 0, 0.82])


def vertex_error(poses: Poses, rebuilt: Poses) -> float:
    """The mean distance between the template's vertices in the two, in centimetres."""
    a, b = (template_in(rotations_of(p), slice(N_VERTICES)) for p in (poses, rebuilt))
    return 100 * (a - b).norm(dim=-1).mean().item()


def plausible(poses: Poses) -> np.ndarray:
    """Which poses keep within the joint limits and are free of deep self-intersection.

    Our loss enforces those limits, and a prior that only ever gave one pose would pass. So see `coverage` too.
    """
    spheres = Spheres.of(Body.load())
    overlap = spheres.overlap(template_in(rotations_of(poses)).numpy(), spheres.clearance(Body.load().template))
    return ((poses >= LOWER) & (poses <= UPPER))[:, MOVING].all((1, 2)) & (overlap.max(1) < DEEP)


def coverage(real: Poses, samples: Poses) -> tuple[float, float]:
    """The percentage of real poses that have a sample nearer than their fifth real neighbour; and the mean distance to
    the nearest sample in centimetres. Distances are between the joints, root mean square."""
    ours, theirs = (template_in(rotations_of(p), slice(N_VERTICES, None)).flatten(1) for p in (samples, real))
    nearest = cdist(theirs, ours).min(1)
    neighbourhood = np.sort(cdist(theirs, theirs), 1)[:, NEIGHBOURS]
    return 100 * (nearest < neighbourhood).mean(), 100 * nearest.mean() / N_JOINTS**0.5


def broken(poses: Poses, random: np.random.Generator) -> Poses:
    """Each pose with one knee or elbow bent backwards, or the neck twisted, by 45 to 90 degrees."""
    poses = poses.copy()
    for pose, angle in zip(poses, random.uniform(np.pi / 4, np.pi / 2, len(poses))):
        if random.random() < 0.5:
            name = str(random.choice(list(STRAIGHT)))
            pose[J[name], PITCH] = STRAIGHT[name] + np.sign(STRAIGHT[name]) * angle
        else:
            pose[J[f"Neck0{random.integers(1, 5)}"]] += random.choice([-1, 1]) * angle * ALONG_THE_NECK
    return poses


def surprise(vae: PoseVAE, poses: Poses) -> np.ndarray:
    """How unlikely the prior finds each pose: its code's length, and what the code cannot say."""
    rotations = rotations_of(poses)
    z = vae.encode(rotations)[0]
    missed = (vae.decode(z) - rotations).square().sum((1, 2, 3))
    return (z.square().sum(1) + missed / REBUILT_WITHIN**2).numpy()


def _row(real: Poses, rebuilt: Poses, samples: Poses, of_real: np.ndarray, of_broken: np.ndarray) -> dict[str, float]:
    covered, nearest = coverage(real, samples)
    return {
        "vertex error, cm": vertex_error(real, rebuilt),
        "plausible samples, %": 100 * plausible(samples).mean(),
        "held-out poses covered, %": covered,
        "to the nearest sample, cm": nearest,
        "AUC, real against broken": mannwhitneyu(of_broken, of_real).statistic / len(real) ** 2,
    }


def evaluate(prior: PosePrior, test: Sequence[Clip], count: int = 1000, seed: int = 0) -> dict[str, float]:
    """The VAE, on `count` poses of the test clips and as many of its own samples."""
    random, vae = np.random.default_rng(seed), PoseVAE.of(prior)
    real = PoseBank.of(test).draw(count, random)
    wrong = broken(real, random)
    mean, spread = vae.encode(rotations_of(real))
    samples = poses_of(vae.decode(torch.tensor(random.normal(size=(count, LATENTS))).float()))
    return _row(real, poses_of(vae.decode(mean)), samples, surprise(vae, real), surprise(vae, wrong)) | {
        "active latents": int((mean.var(0) > ACTIVE).sum()),
        "KL, nats": kl_divergence(mean, spread).sum(1).mean().item(),
    }


def evaluate_linear(
    prior: PosePrior, test: Sequence[Clip], components: int, count: int = 1000, seed: int = 0
) -> dict[str, float]:
    """The same for a PCA of the prior's training poses. With no components it is the mean pose: a collapsed prior."""
    random = np.random.default_rng(seed)
    real = PoseBank.of(test).draw(count, random)
    wrong = broken(real, random)
    variances, axes = np.linalg.eigh(prior.arrays["covariance"])
    variances, axes = variances[::-1][:components], axes[:, ::-1][:, :components]

    def centred(poses: Poses) -> np.ndarray:
        return poses[:, MOVING].reshape(count, -1) - prior.arrays["mean"]

    def decoded(codes: np.ndarray) -> Poses:
        poses = np.zeros_like(real)
        poses[:, MOVING] = (codes @ axes.T + prior.arrays["mean"]).reshape(count, -1, 3)
        return poses

    def its_surprise(poses: Poses) -> np.ndarray:
        codes = centred(poses) @ axes
        missed = 2 * ((centred(poses) - codes @ axes.T) ** 2).sum(1)  # a small turn moves two entries of a matrix
        return (codes**2 / variances).sum(1) + missed / REBUILT_WITHIN**2

    samples = decoded(random.normal(size=(count, components)) * np.sqrt(variances))
    return _row(real, decoded(centred(real) @ axes), samples, its_surprise(real), its_surprise(wrong))
