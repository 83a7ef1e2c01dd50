"""Q of Eq. 5 in torch: parameters in, a textured and posed mesh out."""

from __future__ import annotations

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn

from rgbtdog_lib.body.breeds import ADDED_CONTROLS, BUILD_CONTROLS, CONTROLS
from rgbtdog_lib.body.lbs import pose_points
from rgbtdog_lib.body.skeleton import N_JOINTS
from rgbtdog_lib.body.template import N_VERTICES, Body
from rgbtdog_lib.coat.pca import CoatSpace
from rgbtdog_lib.labels.landmarks import keypoint_rig
from rgbtdog_lib.labels.layouts import STANFORD, Layout
from rgbtdog_lib.store.errors import InputError


class Mesh(NamedTuple):
    """A batch of posed dogs, in metres."""

    vertices: Float[Tensor, "batch 2426 3"]
    joints: Float[Tensor, "batch 43 3"]
    texture: Float[Tensor, "batch 4848 4 4 4 3"] | None  # only if γ was given
    landmarks: Float[Tensor, "batch keypoint 3"]  # of the model's layout: StanfordExtra's 24 by default


class DogModel(nn.Module):
    """Batched and differentiable. Every argument defaults to zero, and a batch of one broadcasts."""

    template: Float[Tensor, "point 3"]  # the landmarks, then the vertices, then the joints
    directions: Float[Tensor, "shape 3 point"]
    weights: Float[Tensor, "point 43"]
    faces: Tensor

    def __init__(self, body: Body | None = None, coats: CoatSpace | None = None, layout: Layout = STANFORD) -> None:
        super().__init__()
        self.body = body or Body.load()
        self.layout = layout
        self._coats = coats
        rig = keypoint_rig(self.body, layout)
        arrays = {"template": rig.template, "directions": rig.directions.T.copy(), "weights": rig.dense_weights()}
        for name, array in arrays.items():
            self.register_buffer(name, torch.tensor(array, dtype=torch.float32))
        self.register_buffer("faces", torch.tensor(self.body.faces))

    @property
    def coats(self) -> CoatSpace:
        """The space that γ is in. The authored one is built when it is first needed."""
        return self._coats or CoatSpace.authored()

    def texture(self, gamma: Float[Tensor, "batch 11"]) -> Float[Tensor, "batch 4848 4 4 4 3"]:
        """Eq. 1, with γ in standard deviations."""
        gamma = self._checked("gamma", gamma, len(self.coats.components))
        mean = torch.from_numpy(self.coats.mean).to(gamma)
        components = torch.from_numpy(self.coats.components).to(gamma)
        return (mean + torch.tensordot(gamma, components, 1)).clamp(0, 1)

    def shaped(self, shape: Float[Tensor, "batch shape"]) -> Float[Tensor, "batch point 3"]:
        """The rest pose in metres, for β followed by the controls."""
        # The x, y and z of all points stay apart in memory, which is how `skin` reads them.
        flat = torch.addmm(self.template.T.flatten(), shape, self.directions.flatten(1))
        return flat.view(len(shape), 3, -1).transpose(1, 2)

    def forward(
        self,
        beta: Float[Tensor, "batch 10"] | None = None,  # standard deviations
        gamma: Float[Tensor, "batch 11"] | None = None,  # standard deviations
        theta: Float[Tensor, "batch 43 3"] | None = None,  # axis-angle; the root's row is ignored
        r: Float[Tensor, "batch 3"] | None = None,  # axis-angle
        t: Float[Tensor, "batch 3"] | None = None,  # metres
        controls: Float[Tensor, "batch 31"] | None = None,  # in the order of CONTROLS; or only the first 21
    ) -> Mesh:
        """Eq. 5."""
        if controls is not None and torch.as_tensor(controls).shape[-1:] == (len(BUILD_CONTROLS),):
            controls = nn.functional.pad(torch.as_tensor(controls), (0, len(ADDED_CONTROLS)))
        given = {
            "beta": self._checked("beta", beta, self.body.n_beta),
            "controls": self._checked("controls", controls, len(CONTROLS)),
            "theta": self._checked("theta", theta, N_JOINTS, 3),
            "r": self._checked("r", r, 3),
            "t": self._checked("t", t, 3),
        }
        texture = None if gamma is None else self.texture(gamma)
        sizes = {name: len(v) for name, v in {**given, "gamma": texture}.items() if v is not None and len(v) != 1}
        if len(set(sizes.values())) > 1:
            raise InputError(f"expected one batch size, got {sizes}")
        batch = max(sizes.values(), default=1)
        beta, controls, theta, r, t = (value.expand(batch, *value.shape[1:]) for value in given.values())

        rest = self.shaped(torch.cat([beta, controls], 1))
        rotations = torch.cat([r[:, None], theta[:, 1:]], 1)
        posed = pose_points(rest, rest[:, -N_JOINTS:], rotations, self.weights).add_(t[:, None])
        landmarks, vertices, joints = posed.split([len(self.layout.keypoints), N_VERTICES, N_JOINTS], 1)
        return Mesh(vertices, joints, texture, landmarks)

    def _checked(self, name: str, value: Tensor | None, *size: int) -> Tensor:
        if value is None:
            return self.template.new_zeros(1, *size)
        value = torch.as_tensor(value).to(self.template)
        if value.shape[1:] != size or len(value) == 0:
            wanted = ", ".join(map(str, size))
            raise InputError(f"{name}: expected shape (batch, {wanted}), got {tuple(value.shape)}")
        if not value.isfinite().all():
            raise InputError(f"{name}: expected finite numbers, got NaN or infinity")
        return value
