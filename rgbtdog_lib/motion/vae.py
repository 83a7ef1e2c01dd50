"""The variational pose prior of Eq. 2 to 4, after VPoser, and its training."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import roma
import torch
from jaxtyping import Float
from scipy.cluster.vq import kmeans2
from torch import Tensor, nn

from rgbtdog_lib.body.lbs import joint_transforms, skin
from rgbtdog_lib.body.skeleton import LOWER, MOVING, N_JOINTS, PITCH, ROOT, UPPER, Poses, joints, paired
from rgbtdog_lib.body.template import N_VERTICES, Body
from rgbtdog_lib.motion.clip import Clip
from rgbtdog_lib.motion.prior import LATENTS, LEAK, PosePrior
from rgbtdog_lib.motion.variety import PoseBank
from rgbtdog_lib.store.errors import one_of
from rgbtdog_lib.store.progress import progress

Rotations = Float[Tensor, "batch 34 3 3"]  # of the moving joints
LOSSES = ("ours", "as read", "as printed")
C1, C3 = 0.005, 0.0001  # Eq. 2's
EARLY = 0.1  # of the steps stand for the paper's first ten epochs
# Ours: a stronger KL term, a pose term that stays, and a wall at the joint limits, all for more plausible samples.
OUR_KL, OUR_POSE, OUR_LIMITS = 3 * C1, 0.3, 0.5
DREAM_SPREAD, DREAM_MARGIN = 1.3, 0.04  # the wall is tested on codes this wide, and this many radians early

WIDTH = 512  # of each hidden layer, as in VPoser
INPUT_GAIN = 3  # brings a pose's differences from the rest pose to about unit size
FIRST_SPREAD = -2  # before the softplus: narrow clouds at first, so that the decoder learns to use the code
BATCH, VERTICES = 128, 128  # poses a step, and vertices that stand for the mesh
RATE, WARM_UP, LONGEST_GRADIENT = 1e-3, 50, 10.0
NOTE_EVERY = 20  # steps

SUMMARISED, TYPICAL = 20_000, 64  # poses that the Gaussian and the typical poses are found from; and how many of those
STANCE = np.append(paired("ForeArm", "Hand", "LowerLeg", "Foot"), joints("Head", "Nose"))  # what tells poses apart
METRES_A_RADIAN = 0.5  # of the trunk's pitch, beside those


def rotations_of(poses: Poses) -> Rotations:
    """R of Eq. 3 and 4: the moving joints' matrices."""
    return roma.rotvec_to_rotmat(torch.tensor(poses[:, MOVING], dtype=torch.float32))


def poses_of(rotations: Rotations) -> Poses:
    """The way back, to axis-angle radians."""
    poses = np.zeros((len(rotations), N_JOINTS, 3))
    poses[:, MOVING] = roma.rotmat_to_rotvec(rotations.detach()).numpy()
    return poses


def template_in(rotations: Rotations, ids: np.ndarray | slice = slice(None)) -> Float[Tensor, "batch point 3"]:
    """Some points of the mean shape, posed, in metres."""
    body, batch = Body.load(), len(rotations)
    every_joint = torch.eye(3).repeat(batch, N_JOINTS, 1, 1).index_copy(1, torch.tensor(MOVING), rotations)
    points = torch.tensor(body.template[ids]).float().expand(batch, -1, -1)
    pivots = torch.tensor(body.template[N_VERTICES:]).float().expand(batch, -1, -1)
    return skin(points, joint_transforms(pivots, every_joint), torch.tensor(body.weights[ids]).float())


def _layers(inputs: int, outputs: int) -> nn.Sequential:
    hidden = [nn.Linear(inputs, WIDTH), nn.LeakyReLU(LEAK), nn.Linear(WIDTH, WIDTH), nn.LeakyReLU(LEAK)]
    return nn.Sequential(*hidden, nn.Linear(WIDTH, outputs))


class PoseVAE(nn.Module):
    """An encoder from a pose to a cloud of codes, and a decoder back. Untrained, it decodes to about the rest pose."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = _layers(9 * len(MOVING), 2 * LATENTS)
        self.decoder = _layers(LATENTS, 6 * len(MOVING))
        self.encoder.get_parameter("4.bias").data[LATENTS:] = FIRST_SPREAD
        self.decoder.get_parameter("4.bias").data = torch.eye(3)[:2].flatten().repeat(len(MOVING))

    @staticmethod
    def of(prior: PosePrior) -> PoseVAE:
        """With a trained prior's weights, frozen. Gradients still reach the codes and poses."""
        vae = PoseVAE()
        vae.load_state_dict({name: torch.tensor(prior.arrays[name]) for name in vae.state_dict()})
        return vae.requires_grad_(False)

    def encode(self, rotations: Rotations) -> tuple[Float[Tensor, "batch 40"], Float[Tensor, "batch 40"]]:
        """The mean and standard deviation of q(Z | R)."""
        mean, spread = self.encoder(INPUT_GAIN * (rotations - torch.eye(3)).flatten(1)).chunk(2, 1)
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
    """Of each latent's normal distribution from the standard one, in nats."""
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
    dreamt = vae.decode(DREAM_SPREAD * torch.randn(len(mean) // 2, LATENTS))
    return {
        "KL": kl_divergence(mean, spread).sum(1).mean(),
        "mesh": N_VERTICES * moved.square().sum(-1).mean(),
        "pose": (rebuilt - rotations).flatten(1).norm(dim=1).mean(),
        "reg": torch.stack([torch.dot(p.flatten(), p.flatten()) for p in vae.parameters()]).sum(),
        "limits": past_limits(roma.rotmat_to_rotvec(dreamt), DREAM_MARGIN).sum((1, 2)).mean(),
    }


def loss_weights(loss: str, early: bool) -> dict[str, float]:
    """Eq. 2. `early` stands for the paper's first ten epochs."""
    one_of("loss", loss, LOSSES)
    c2 = (1 - C1) * early
    return {
        "as printed": {"reg": C1 + C3, "mesh": c2, "pose": c2},
        "as read": {"KL": C1, "mesh": 1 - C1, "pose": c2, "reg": C3},
        "ours": {"KL": OUR_KL, "mesh": 1 - C1, "pose": max(c2, OUR_POSE), "reg": C3, "limits": OUR_LIMITS},
    }[loss]


@torch.no_grad()
def _typical(vae: PoseVAE, poses: Poses, seed: int) -> Float[np.ndarray, "typical 3+40"]:
    """The centres of clusters of whole bodies, each as a trunk rotation and a code."""
    rotations = rotations_of(poses)
    stance = template_in(rotations, N_VERTICES + np.sort(STANCE)).flatten(1).numpy()
    features = np.column_stack([stance, METRES_A_RADIAN * poses[:, ROOT, PITCH]])
    _, clusters = kmeans2(features, TYPICAL, minit="points", seed=seed)
    rows = np.column_stack([poses[:, ROOT], vae.encode(rotations)[0].numpy()])
    return np.stack([rows[clusters == cluster].mean(0) for cluster in np.unique(clusters)])


def train_prior(
    clips: Sequence[Clip], steps: int, loss: str = "ours", seed: int = 0
) -> tuple[PosePrior, list[dict[str, float]]]:
    """Train with one of LOSSES. Returns the prior, and the history of the loss's terms."""
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    bank, vae = PoseBank.of(clips), PoseVAE()
    optimiser = torch.optim.Adam(vae.parameters(), betas=(0.9, 0.99), foreach=True)
    history = []
    for step in progress(range(steps), "prior"):
        rotations = rotations_of(bank.draw(BATCH, random))
        terms = loss_terms(vae, rotations, random.choice(N_VERTICES, VERTICES))
        weights = loss_weights(loss, early=step < EARLY * steps)
        total = torch.stack([weight * terms[name] for name, weight in weights.items()]).sum()
        optimiser.zero_grad()
        total.backward()
        nn.utils.clip_grad_norm_(vae.parameters(), LONGEST_GRADIENT)
        optimiser.param_groups[0]["lr"] = RATE * min((step + 1) / WARM_UP, 1) * (1 - step / steps)
        optimiser.step()
        if step % NOTE_EVERY == 0:
            history.append({"step": step, **{name: value.item() for name, value in terms.items()}})

    arrays = {name: value.numpy().astype(np.float16) for name, value in vae.state_dict().items()}
    sample = bank.draw(SUMMARISED, random)
    angles = sample[:, MOVING].reshape(len(sample), -1)
    arrays |= {"starts": _typical(vae, sample, seed), "mean": angles.mean(0), "covariance": np.cov(angles.T)}
    licence = "Apache-2.0" if bank.sources == ("authored",) else "that of its clips: non-commercial for MANN's"
    notes = {"data": bank.sources, "frames": len(bank.poses), "steps": steps, "loss": loss, "seed": seed}
    return PosePrior(arrays, {**notes, "licence": licence, "model": Body.load().hash}), history
