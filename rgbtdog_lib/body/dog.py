"""One dog's parameters."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from rgbtdog_lib.body.breeds import BREEDS
from rgbtdog_lib.body.learned import breed_named, learned_breeds
from rgbtdog_lib.body.rig import ROTATIONS, SHAPE, TRANSLATION, Rig
from rgbtdog_lib.body.skeleton import N_JOINTS, ROOT, Pose
from rgbtdog_lib.body.template import N_VERTICES, Body, Points, Shape
from rgbtdog_lib.store.errors import checked, within


@dataclass(frozen=True, eq=False)
class Dog:
    """β, θ, r, t and perhaps γ of Eq. 5, and a size. `points` poses them without torch."""

    shape: Shape = field(default_factory=lambda: Body.load().shape())
    pose: Pose = field(default_factory=lambda: np.zeros((N_JOINTS, 3)))  # the root's row is ignored
    rotation: Float[np.ndarray, "3"] = field(default_factory=lambda: np.zeros(3))  # axis-angle
    translation: Float[np.ndarray, "3"] = field(default_factory=lambda: np.zeros(3))  # of the root
    scale: float = 1.0  # all shapes share one trunk size; this makes a chihuahua small
    body: Body = field(default_factory=Body.load, repr=False)
    gamma: Float[np.ndarray, "gamma"] | None = None  # standard deviations, if a coat was fitted
    coat_space: str | None = None  # the `hash` of the CoatSpace that γ is in

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", self.body.completed(self.shape))
        sizes = {"pose": (N_JOINTS, 3), "rotation": (3,), "translation": (3,)}
        for name, size in sizes.items():
            object.__setattr__(self, name, checked(name, getattr(self, name), *size))
        self.pose[ROOT] = 0
        if self.gamma is not None:
            object.__setattr__(self, "gamma", checked("gamma", self.gamma, None))
        object.__setattr__(self, "scale", float(self.scale))
        within("scale", self.scale, 1e-3, 1e3)

    @staticmethod
    def of_breed(name: str) -> Dog:
        """One of the 11 authored builds or the 120 learned breeds, standing, with its own ears and tail."""
        name, body = breed_named(name), Body.load()
        if name in BREEDS:
            return Dog(body.breed(name), BREEDS[name].pose)
        return Dog(body.of_controls(learned_breeds()[name].controls), learned_breeds()[name].pose)

    def but(self, **changes: Any) -> Dog:
        """A copy with these fields changed."""
        return replace(self, **changes)

    def with_height(self, metres: float) -> Dog:
        """Scaled about the origin to this height at the withers: a camera there sees no change."""
        scale = metres / self.body.height(self.shape)
        return self.but(scale=scale, translation=self.translation * scale / self.scale)

    def moved(self, turn: Rotation, shift: np.ndarray | float = 0.0) -> Dog:
        """Turned about the origin, then shifted by these metres."""
        rotation = (turn * Rotation.from_rotvec(self.rotation)).as_rotvec()
        return self.but(rotation=rotation, translation=turn.apply(self.translation) + shift)

    def vector(self) -> np.ndarray:
        """The parameters of a `Rig`, which has scale 1."""
        return np.concatenate([self.translation / self.scale, self.rotation, self.pose[1:].ravel(), self.shape])

    @staticmethod
    def from_vector(x: np.ndarray, body: Body) -> Dog:
        """The inverse of `vector`."""
        pose = x[ROTATIONS].reshape(N_JOINTS, 3)
        return Dog(x[SHAPE], pose, pose[ROOT], x[TRANSLATION], body=body)

    def points(self) -> Points:
        """The posed vertices and then the joints, in metres."""
        return self.scale * Rig.of(self.body).pose(self.vector())

    def joints(self) -> Float[np.ndarray, "43 3"]:
        """The last 43 of `points`."""
        return self.points()[N_VERTICES:]

    def to_json(self) -> dict[str, Any]:
        """The arguments that make this dog again, on the same body."""
        numbers = {name: np.asarray(value).tolist() for name, value in self._numbers().items()}
        return numbers | ({"coat_space": self.coat_space} if self.coat_space else {})

    def rounded(self) -> Dog:
        """Rounded to what is worth storing, so that the stored numbers render the same labels."""
        return self.but(**{name: np.round(value, 5) for name, value in self._numbers().items()})

    def _numbers(self) -> dict[str, Any]:
        names = ("shape", "pose", "rotation", "translation", "scale", "gamma")
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}
