"""The paper's solver: Eq. 7 by autograd, in stages as in SMPLify-X, with the pose inside the prior."""

from __future__ import annotations

import numpy as np
import roma
import torch
from torch import Tensor

from rgbtdog_lib.body.collision import Spheres
from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.lbs import pose_points
from rgbtdog_lib.body.skeleton import MOVING
from rgbtdog_lib.body.template import N_VERTICES, Body, Shape
from rgbtdog_lib.fit import energy
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.fit.starts import Start, starts
from rgbtdog_lib.labels.labelled import LabelledDog, square_around
from rgbtdog_lib.labels.landmarks import keypoint_rig
from rgbtdog_lib.model import DogModel
from rgbtdog_lib.motion.vae import PoseVAE
from rgbtdog_lib.render import p3d
from rgbtdog_lib.render.camera import Camera
from rgbtdog_lib.store.errors import InputError
from rgbtdog_lib.store.images import Picture, crop

# The paper gives no λ. Its priors start strong and weaken; collision and the pictures' terms rise.
SCHEDULE = {
    "keypoints": (100, 100, 100, 100),
    "pose": (1, 0.3, 0.1, 0.05),
    "shape": (3, 1, 0.3, 0.1),
    "angles": (0.3, 0.1, 0.03, 0.03),
    "collision": (0, 0, 0.003, 0.01),
    "silhouette": (0, 0, 10, 30),
    "colour": (0, 0, 0, 20),
    "texture": (0, 0, 0, 0.1),
}
KEYPOINT_SCALES = (1.0, 0.5, 0.3, 0.3)  # of the Geman-McClure function, over √area


class Objective:
    def __init__(
        self, labels: LabelledDog, camera: Camera, settings: Settings, body: Body, photo: Picture | None
    ) -> None:
        self.labels, self.camera, self.model = labels, camera, DogModel(body)
        self.vae, self.spheres = PoseVAE.of(settings.prior), Spheres.of(body)
        self.off = {*settings.off, *(["silhouette", "colour"] if labels.mask is None else [])}
        if not self.off >= {"silhouette", "colour"} and not p3d.AVAILABLE:
            raise InputError(
                f"the reference silhouette and colour terms need {p3d.HOW_TO_GET}; or pass --off silhouette"
            )
        if "colour" not in self.off and photo is None:
            raise InputError("the colour term needs the photo")
        rig = keypoint_rig(body, labels.layout)  # the keypoints, then the body's own points
        weights = rig.dense_weights()
        self.template, self.directions, self.weights, self.xy = (
            torch.tensor(a, dtype=torch.float32) for a in (rig.template, rig.directions, weights, labels.xy)
        )
        (left, top, side), size = square_around(labels.extent), settings.silhouette_size
        self.window = camera.window(left, top, size / side, size, size)
        if labels.mask is not None:
            cover = np.repeat(labels.mask[..., None], 3, 2) * np.uint8(255)
            self.mask = torch.tensor(crop(cover, left, top, side, size)[..., 0] / np.float32(255))
            if photo is not None:
                self.photo = torch.tensor(crop(photo, left, top, side, size)) / 255 * self.mask[..., None]

    def theta(self, x: dict[str, Tensor]) -> Tensor:
        decoded = roma.rotmat_to_rotvec(self.vae.decode(x["z"][None]))[0]
        return torch.zeros(43, 3).index_copy(0, torch.tensor([0, *MOVING]), torch.cat([x["r"][None], decoded]))

    def __call__(self, x: dict[str, Tensor], stage: int, clearance: Tensor) -> Tensor:
        theta, n = self.theta(x), len(self.xy)
        rest = (self.template + self.directions[..., : len(x["beta"])] @ x["beta"])[None]
        posed = pose_points(rest, rest[:, -43:], theta[None], self.weights)[0] + x["t"]
        vertices, faces, visible = (posed[n : n + N_VERTICES], self.model.faces, torch.tensor(self.labels.visible))
        projected, scale = (torch.stack(self.camera.xy(posed[:n]), 1), KEYPOINT_SCALES[stage] * self.labels.scale)
        terms = {
            "keypoints": lambda: energy.keypoint_energy(projected, self.xy, visible, scale),
            "pose": lambda: energy.square_energy(x["z"]),
            "shape": lambda: energy.square_energy(x["beta"]),
            "angles": lambda: energy.angle_energy(theta),
            "collision": lambda: energy.collision_energy(posed[n:], self.spheres, clearance),
            "silhouette": lambda: energy.silhouette_energy(
                p3d.soft_silhouette(vertices, faces, self.window, 5e-5), self.mask
            ),
            "colour": lambda: energy.colour_energy(
                p3d.render(vertices, faces, self.model.texture(x["gamma"][None])[0], self.window)[0], self.photo
            ),
            "texture": lambda: energy.square_energy(x["gamma"]),
        }
        active = [name for name in terms if SCHEDULE[name][stage] and name not in self.off]
        return torch.stack([SCHEDULE[name][stage] * terms[name]() for name in active]).sum()

    def dog(self, x: dict[str, Tensor]) -> Dog:
        body, theta = self.model.body, self.theta(x).detach().numpy()
        shape = np.zeros(len(body.directions))
        shape[: len(x["beta"])] = x["beta"].detach().numpy()
        return Dog(shape, theta, theta[0], x["t"].detach().numpy(), body=body)

    def minimise(self, x: dict[str, Tensor], stage: int) -> float:
        """L-BFGS, stopped as soon as an iteration gains under a ten-thousandth."""
        rest = self.model.body.shaped(self.dog(x).shape)
        clearance = torch.tensor(self.spheres.clearance(rest), dtype=torch.float32)
        free = [value for value in x.values() if value.requires_grad]
        optimiser = torch.optim.LBFGS(free, max_iter=100, tolerance_change=1e-4, line_search_fn="strong_wolfe")
        losses = []

        def closure() -> Tensor:
            optimiser.zero_grad()
            loss = self(x, stage, clearance)
            loss.backward()
            losses.append(loss.item())
            return loss

        optimiser.step(closure)
        return min(losses)


def solve(
    labels: LabelledDog, camera: Camera, settings: Settings, body: Body, shape: Shape | None, photo: Picture | None
) -> list[Dog]:
    """The dog at the start and after each stage. The starts are the fast solver's."""
    objective = Objective(labels, camera, settings, body, photo)

    def unknowns(start: Start) -> dict[str, Tensor]:
        dog, z, _ = start
        beta = dog.shape[: body.n_beta] if shape is None else shape
        values = {"beta": beta, "gamma": np.zeros(11), "z": z, "r": dog.rotation, "t": dog.translation}
        return {k: torch.tensor(v, dtype=torch.float32, requires_grad=v is not shape) for k, v in values.items()}

    tried = [(start[0], unknowns(start)) for start in starts(labels, camera, settings.prior, body, settings.starts)]
    first, x = min(tried, key=lambda pair: objective.minimise(pair[1], 0))
    steps = [first, objective.dog(x)]
    for stage in (1, 2, 3):
        objective.minimise(x, stage)
        steps.append(objective.dog(x))
    return steps
