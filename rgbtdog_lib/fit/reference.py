"""The paper's solver: Eq. 7 by autograd, in stages as in SMPLify-X, with the pose inside the prior."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from rgbtdog_lib.body.collision import Spheres
from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.template import Shape
from rgbtdog_lib.fit import energy
from rgbtdog_lib.fit.codes import LinearCoder, coder_of
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.fit.starts import Start, starts
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.model import DogModel, Mesh
from rgbtdog_lib.render import differentiable, p3d
from rgbtdog_lib.render.camera import Camera
from rgbtdog_lib.render.window import Window

# λ of each term in each stage. The paper gives none. As in SMPLify-X, the priors start strong and weaken, so that
# the dog finds its place before it bends; collision and the silhouette grow stronger. The last stage runs only
# with colour. They were balanced on training and validation dogs, for IoU without mangling them.
SCHEDULE = {
    "keypoints": (100, 100, 200, 300, 300),
    "pose": (1, 0.3, 0.2, 0.15, 0.15),
    "shape": (3, 1, 1, 0.7, 0.7),
    "angles": (0.3, 0.1, 0.03, 0.03, 0.03),
    "collision": (0, 0, 0.02, 0.1, 0.1),
    "silhouette": (0, 20, 150, 400, 400),
    "colour": (0, 0, 0, 0, 100),
    "texture": (0, 0, 0, 0, 0.3),
}
NEED_A_MASK = ("silhouette", "colour", "texture")
KEYPOINT_SCALES = (1.0, 0.5, 0.5, 0.4, 0.4)  # of the Geman-McClure function, over √area: wide while the dog is far off
*STAGES, COLOUR_STAGE = range(len(KEYPOINT_SCALES))
# Pixels over which the soft silhouette fades. A wide edge pulls from farther off, and makes the dog look fatter.
EDGES = (1.0, 1.0, 0.6, 0.4, 0.4)
ITERATIONS = (50, 100, 100, 250, 20)  # at most: the first stage runs for every start, and LPIPS makes the last slow
SMALLEST_GAIN = 1e-4  # of an iteration, below which a stage ends

Unknowns = dict[str, Tensor]  # beta, controls, gamma, z, r and t, each for one dog


@dataclass(frozen=True)
class Guess:
    """What a term of the energy is given: one dog as the solver has it now, with gradients."""

    unknowns: Unknowns
    theta: Float[Tensor, "43 3"]  # radians
    mesh: Mesh  # a batch of one, in metres in the camera's frame; its landmarks are the labels' keypoints
    labels: LabelledDog
    camera: Camera
    stage: int  # 0 to 4
    clearance: Float[Tensor, "pair"]  # metres that each pair of collision spheres must keep


class Objective:
    """Eq. 7 for one labelled dog. Each term is the method of its name in SCHEDULE."""

    def __init__(self, labels: LabelledDog, camera: Camera, settings: Settings) -> None:
        self.labels = labels
        self.camera = camera
        self.settings = settings
        self.model = DogModel(settings.body, settings.coats, labels.layout)
        self.spheres = Spheres.of(settings.body)
        self.coder = settings.coder or coder_of(settings.prior, settings.prior_kind)
        self.gaussian = LinearCoder.gaussian(settings.prior)
        self.renderer = p3d if settings.renderer == "pytorch3d" else differentiable

        self.active = [name for name in SCHEDULE if settings.uses(name)]
        if labels.mask is None:
            self.active = [name for name in self.active if name not in NEED_A_MASK]
            return
        cover = np.repeat(labels.mask[..., None], 3, 2) * np.uint8(255)  # as a picture, for smooth edges
        self.window = Window.around(labels.extent, settings.silhouette_size)
        self.mask = torch.tensor(self.window(cover)[..., 0]) / 255
        if "colour" in self.active:
            self.small = Window.around(labels.extent, settings.colour_size)
            self.photo = torch.tensor(self.small(labels.picture() & cover)) / 255

    def keypoints(self, guess: Guess) -> Tensor:
        """E_J."""
        pixels = self.camera.project(guess.mesh.landmarks[0])
        labelled = pixels.new_tensor(self.labels.xy)
        scale = KEYPOINT_SCALES[guess.stage] * self.labels.scale
        return energy.keypoint_energy(pixels, labelled, torch.tensor(self.labels.visible), scale)

    def pose(self, guess: Guess) -> Tensor:
        """E_θ."""
        of_code = energy.square_energy(guess.unknowns["z"])
        if self.settings.prior_kind == "both":
            return of_code + energy.square_energy(self.gaussian.encode_pose(guess.theta[None]))
        return of_code

    def shape(self, guess: Guess) -> Tensor:
        """E_β."""
        return energy.square_energy(guess.unknowns["beta"])

    def angles(self, guess: Guess) -> Tensor:
        """E_α."""
        return energy.angle_energy(guess.theta)

    def collision(self, guess: Guess) -> Tensor:
        """E_IP."""
        points = torch.cat([guess.mesh.vertices[0], guess.mesh.joints[0]])
        return energy.collision_energy(points, self.spheres, guess.clearance)

    def silhouette(self, guess: Guess) -> Tensor:
        """E_S."""
        camera = self.window.camera(self.camera)
        sigma = (EDGES[guess.stage] / (camera.width / 2)) ** 2
        soft = self.renderer.soft_silhouette(guess.mesh.vertices, self.model.faces, camera, sigma)
        return energy.silhouette_energy(soft[0], self.mask)

    def colour(self, guess: Guess) -> Tensor:
        """E_RGB."""
        texture = self.model.texture(guess.unknowns["gamma"][None])
        (picture,) = self.renderer.picture(
            guess.mesh.vertices, self.model.faces, texture, self.small.camera(self.camera)
        )
        return (energy.colour_energy if self.settings.perceptual else energy.pixel_energy)(picture, self.photo)

    def texture(self, guess: Guess) -> Tensor:
        """E_γ."""
        return energy.square_energy(guess.unknowns["gamma"])

    def __call__(self, unknowns: Unknowns, stage: int, clearance: Tensor) -> Tensor:
        """The weighted sum of the terms of this stage, and of the settings' own."""
        theta = self.coder.decode_pose(unknowns["z"][None])
        mesh = self.model(theta=theta, **{name: unknowns[name][None] for name in ("beta", "controls", "r", "t")})
        guess = Guess(unknowns, theta[0], mesh, self.labels, self.camera, stage, clearance)
        total = 0 * unknowns["t"].sum()  # with every term off there is still a gradient, of zero
        for name in self.active:
            term: Callable[[Guess], Tensor] = getattr(self, name)
            if weight := SCHEDULE[name][stage]:
                total = total + weight * term(guess)
        for own_term in self.settings.terms:
            total = total + own_term(guess)
        return total

    def unknowns_at(self, start: Start, shape: Shape | None = None) -> Unknowns:
        """Where the solver begins. A given `shape` is held fixed; else β is free, and the controls stay at zero."""
        n_beta = self.settings.body.n_beta
        is_ours = self.settings.coder is None and self.settings.prior_kind in ("vae", "both")
        code = start.code if is_ours else self.coder.encode_pose(torch.tensor(start.dog.pose[None]).float())[0]
        values = {
            "beta": (start.dog.shape if shape is None else shape)[:n_beta],
            "controls": (0 * start.dog.shape if shape is None else shape)[n_beta:],
            "gamma": np.zeros(len(self.model.coats.components) if "colour" in self.active else 0),
            "z": code,
            "r": start.dog.rotation,
            "t": start.dog.translation,
        }
        fixed = {"controls"} if shape is None else {"beta", "controls"}
        tensors = {name: torch.as_tensor(value).detach().float().clone() for name, value in values.items()}
        return {name: value.requires_grad_(name not in fixed) for name, value in tensors.items()}

    @torch.no_grad()
    def dog(self, unknowns: Unknowns) -> Dog:
        """The dog that these unknowns describe."""
        shape = torch.cat([unknowns["beta"], unknowns["controls"]])
        pose = self.coder.decode_pose(unknowns["z"][None])[0]
        rotation, translation = unknowns["r"].detach(), unknowns["t"].detach()
        dog = Dog(shape.numpy(), pose.numpy(), rotation.numpy(), translation.numpy(), body=self.settings.body)
        if "colour" not in self.active:
            return dog
        return dog.but(gamma=unknowns["gamma"].detach().numpy(), coat_space=self.model.coats.hash)

    def minimise(self, unknowns: Unknowns, stage: int, only: str | None = None) -> float:
        """One stage of L-BFGS, in place, on every free unknown or `only` on one. Returns the lowest energy."""
        rest = self.settings.body.shaped(self.dog(unknowns).shape)
        clearance = torch.tensor(self.spheres.clearance(rest), dtype=torch.float32)
        free = [value for value in unknowns.values() if value.requires_grad and value.numel()]
        free = [unknowns[only]] if only else free
        optimiser = torch.optim.LBFGS(
            free, max_iter=ITERATIONS[stage], tolerance_change=SMALLEST_GAIN, line_search_fn="strong_wolfe"
        )
        energies = []

        def closure() -> Tensor:
            optimiser.zero_grad()
            total = self(unknowns, stage, clearance)
            total.backward(inputs=free)
            energies.append(total.item())
            return total

        optimiser.step(closure)
        return min(energies)


@contextmanager
def _one_thread() -> Iterator[None]:
    """One dog is too small to share out, and so the fit is the same to the last bit with any number of workers."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@_one_thread()
def solve(labels: LabelledDog, camera: Camera, settings: Settings, shape: Shape | None = None) -> list[Dog]:
    """The dog at the start and after each stage. Every start gets the first stage, and the best goes on."""
    objective = Objective(labels, camera, settings)
    tried = [(start, objective.unknowns_at(start, shape)) for start in starts(labels, camera, settings)]
    start, unknowns = min(tried, key=lambda pair: objective.minimise(pair[1], STAGES[0]))
    steps = [start.dog, objective.dog(unknowns)]
    for stage in STAGES[1:]:
        objective.minimise(unknowns, stage)
        steps.append(objective.dog(unknowns))
    if "colour" in objective.active:
        # The coat first: beside the far stiffer pose it would never get to move.
        if settings.perceptual:
            # LPIPS hardly minds hue, and from the mean coat it invents patches. So it starts from the pixels' own best.
            by_pixels = Objective(labels, camera, replace(settings, perceptual=False))
            by_pixels.minimise(unknowns, COLOUR_STAGE, only="gamma")
        objective.minimise(unknowns, COLOUR_STAGE, only="gamma")
        objective.minimise(unknowns, COLOUR_STAGE)
        steps.append(objective.dog(unknowns))
    return steps
