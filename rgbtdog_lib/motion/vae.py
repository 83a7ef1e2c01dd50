"""The variational pose prior of Eq. 2 to 4, after VPoser, and its training."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import roma
import torch
from jaxtyping import Float
from scipy.cluster.vq import kmeans2
from torch import Tensor, nn
from tqdm import trange

from rgbtdog_lib.body.lbs import joint_transforms, skin
from rgbtdog_lib.body.skeleton import LOWER, MOVING, N_JOINTS, UPPER, Poses
from rgbtdog_lib.body.template import N_VERTICES, Body
from rgbtdog_lib.motion.clip import Clip
from rgbtdog_lib.motion.prior import LATENTS, LEAK, PosePrior
from rgbtdog_lib.motion.variety import PoseBank
from rgbtdog_lib.store.errors import one_of

Rotations = Float[Tensor, "batch 34 3 3"]  # of the moving joints
LOSSES = ("ours", "as read", "as printed")
C1, C3 = 0.005, 0.0001


def rotations_of(poses: Poses) -> Rotations:
    return roma.rotvec_to_rotmat(torch.tensor(poses[:, MOVING], dtype=torch.float32))


def poses_of(rotations: Rotations) -> Poses:
    poses = np.zeros((len(rotations), 43, 3))
    poses[:, MOVING] = roma.rotmat_to_rotvec(rotations.detach()).numpy()
    return poses


def template_in(rotations: Rotations, ids: np.ndarray | slice = slice(None)) -> Float[Tensor, "batch point 3"]:
    """Some points of the mean shape, posed."""
    body, batch = Body.load(), len(rotations)
    full = torch.eye(3).repeat(batch, 43, 1, 1).index_copy(1, torch.tensor(MOVING), rotations)
    points, joints, weights = (
        torch.tensor(a, dtype=torch.float32)
        for a in (body.template[ids], body.template[N_VERTICES:], body.weights[ids])
    )
    return skin(points.expand(batch, -1, -1), joint_transforms(joints.expand(batch, -1, -1), full), weights)


class PoseVAE(nn.Module):
    def __init__(self, width: int = 512) -> None:
        super().__init__()

        def layers(inputs: int, outputs: int) -> nn.Sequential:
            hidden = [nn.Linear(inputs, width), nn.LeakyReLU(LEAK), nn.Linear(width, width), nn.LeakyReLU(LEAK)]
            return nn.Sequential(*hidden, nn.Linear(width, outputs))

        self.encoder, self.decoder = layers(9 * len(MOVING), 2 * LATENTS), layers(LATENTS, 6 * len(MOVING))
        self.decoder.get_parameter("4.bias").data = torch.eye(3)[:2].flatten().repeat(len(MOVING))
        self.encoder.get_parameter("4.bias").data[LATENTS:] = -2

    @staticmethod
    def of(prior: PosePrior) -> PoseVAE:
        vae = PoseVAE()
        vae.load_state_dict({name: torch.tensor(prior.arrays[name]) for name in vae.state_dict()})
        return vae.requires_grad_(False)

    def encode(self, rotations: Rotations) -> tuple[Float[Tensor, "batch 40"], Float[Tensor, "batch 40"]]:
        """The mean and standard deviation of q(Z | R)."""
        mean, spread = self.encoder(3 * (rotations - torch.eye(3)).flatten(1)).chunk(2, 1)
        return mean, nn.functional.softplus(spread) + 1e-4

    def decode(self, z: Float[Tensor, "batch 40"]) -> Rotations:
        """Two columns a joint, made orthonormal: unlike angles, they never jump."""
        return roma.special_gramschmidt(self.decoder(z).unflatten(1, (-1, 2, 3)).transpose(2, 3))

    def encode_pose(self, theta: Float[Tensor, "batch 43 3"]) -> Float[Tensor, "batch 40"]:
        """The most likely code of each pose, which is in axis-angle radians."""
        return self.encode(roma.rotvec_to_rotmat(theta[:, MOVING]))[0]

    def decode_pose(self, code: Float[Tensor, "batch 40"]) -> Float[Tensor, "batch 43 3"]:
        """θ of each code, as `DogModel` takes it."""
        angles = roma.rotmat_to_rotvec(self.decode(code))
        moving = torch.tensor(MOVING, device=code.device)
        return angles.new_zeros(len(code), N_JOINTS, 3).index_copy(1, moving, angles)


def kl_divergence(mean: Tensor, spread: Tensor) -> Float[Tensor, "batch 40"]:
    return (mean**2 + spread**2 - 1) / 2 - spread.log()


def past_limits(angles: Float[Tensor, "batch 34 3"], margin: float = 0.0) -> Float[Tensor, "batch 34 3"]:
    """How many radians each angle lies outside its joint's range."""
    low, high = (angles.new_tensor(limit[MOVING]) for limit in (LOWER + margin, UPPER - margin))
    return (low - angles).relu() + (angles - high).relu()


def loss_terms(vae: PoseVAE, rotations: Rotations, vertices: np.ndarray) -> dict[str, Tensor]:
    """Eq. 3 and 4. The sum over the mesh is estimated from the sample `vertices`."""
    mean, spread = vae.encode(rotations)
    rebuilt = vae.decode(mean + spread * torch.randn_like(spread))
    moved = template_in(rebuilt, vertices) - template_in(rotations, vertices)
    dreamt = vae.decode(1.3 * torch.randn(len(mean) // 2, LATENTS))
    return {
        "KL": kl_divergence(mean, spread).sum(1).mean(),
        "mesh": N_VERTICES * moved.square().sum(-1).mean(),
        "pose": (rebuilt - rotations).flatten(1).norm(dim=1).mean(),
        "reg": torch.stack([torch.dot(p.flatten(), p.flatten()) for p in vae.parameters()]).sum(),
        "limits": past_limits(roma.rotmat_to_rotvec(dreamt), 0.04).sum((1, 2)).mean(),
    }


def loss_weights(loss: str, early: bool) -> dict[str, float]:
    """Eq. 2. `early` stands for the paper's first ten epochs."""
    one_of("loss", loss, LOSSES)
    c2 = (1 - C1) * early
    return {
        "as printed": {"reg": C1 + C3, "mesh": c2, "pose": c2},
        "as read": {"KL": C1, "mesh": 1 - C1, "pose": c2, "reg": C3},
        "ours": {"KL": 3 * C1, "mesh": 1 - C1, "pose": max(c2, 0.3), "reg": C3, "limits": 0.5},
    }[loss]


def train_prior(
    clips: Sequence[Clip], steps: int, loss: str = "ours", seed: int = 0
) -> tuple[PosePrior, list[dict[str, float]]]:
    """Train on batches of 128 poses. Returns the prior, and the loss terms every 20 steps."""
    torch.manual_seed(seed)
    random, bank, vae, history = np.random.default_rng(seed), PoseBank.of(clips), PoseVAE(), []
    optimiser = torch.optim.Adam(vae.parameters(), betas=(0.9, 0.99), foreach=True)
    for step in trange(steps, desc="prior", leave=False, disable=None):
        optimiser.param_groups[0]["lr"] = 1e-3 * min((step + 1) / 50, 1) * (1 - step / steps)
        terms = loss_terms(vae, rotations_of(bank.draw(128, random)), random.choice(N_VERTICES, 128))
        optimiser.zero_grad()
        torch.stack([w * terms[name] for name, w in loss_weights(loss, step < steps / 10).items()]).sum().backward()
        nn.utils.clip_grad_norm_(vae.parameters(), 10.0)
        optimiser.step()
        if step % 20 == 0:
            history.append({"step": step, **{name: value.item() for name, value in terms.items()}})
    arrays = {name: value.numpy().astype(np.float16) for name, value in vae.state_dict().items()}
    sample = bank.draw(20_000, random)
    with torch.no_grad():
        codes = vae.encode(rotations_of(sample))[0].numpy()
    # Typical poses, each a trunk rotation and a code: the centres of clusters of whole bodies.
    stance = template_in(rotations_of(sample), N_VERTICES + np.array([5, 7, 11, 13, 19, 20, 26, 28, 31, 33])).numpy()
    groups = kmeans2(np.column_stack([stance.reshape(-1, 30), 0.5 * sample[:, 0, 1]]), 64, minit="points", seed=seed)[1]
    rows = np.column_stack([sample[:, 0], codes])
    arrays["starts"] = np.stack([rows[groups == group].mean(0) for group in np.unique(groups)])
    angles = sample[:, MOVING].reshape(len(sample), -1)
    arrays["mean"], arrays["covariance"] = angles.mean(0), np.cov(angles.T)
    licence = "Apache-2.0" if bank.sources == ("authored",) else "that of its clips: non-commercial for MANN's"
    notes = {"data": bank.sources, "frames": len(bank.poses), "steps": steps, "loss": loss, "seed": seed}
    return PosePrior(arrays, {**notes, "licence": licence, "model": Body.load().hash}), history
