"""The floor that a dog is on, and how a dog is set down on it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial.transform import Rotation

from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.skeleton import LEFTWARD, NECK_AND_HEAD, PITCH, TAIL, UP, UPPER, J
from rgbtdog_lib.body.template import N_VERTICES, Body
from rgbtdog_lib.store.errors import checked, one_of

POSTURES = ("stand", "run", "jump", "sit", "lie")  # a walking or trotting dog stands, and a begging one sits
JUMP_HEIGHT = 0.3  # of the dog's own. One picture does not show how high a dog flies, so this is assumed
STEEPEST = 0.5  # radians: a dog that would have to tip further to touch with both ends is rearing
TAIL_STEP = 0.1  # radians by which a tail is raised until it clears the floor


@dataclass(frozen=True, eq=False)
class Floor:
    """The plane of the points p with `normal` · p = `offset`, and how the dog is on it."""

    normal: Float[np.ndarray, "3"]  # up, of length 1
    offset: float  # metres
    posture: str = "stand"  # one of POSTURES

    def __post_init__(self) -> None:
        object.__setattr__(self, "normal", checked("normal", self.normal, 3))
        one_of("posture", self.posture, POSTURES)

    @staticmethod
    def under(dog: Dog, normal: Float[np.ndarray, "3"] = UP, posture: str = "stand") -> Floor:
        """Through the dog's lowest point, or some way below it if the dog jumps."""
        lowest = (dog.points()[:N_VERTICES] @ normal).min()
        flight = JUMP_HEIGHT * dog.scale * dog.body.height(dog.shape) if posture == "jump" else 0.0
        return Floor(normal, float(lowest - flight), posture)

    def heights(self, points: Float[np.ndarray, "*point 3"]) -> Float[np.ndarray, "*point"]:
        """Metres above it."""
        return points @ self.normal - self.offset

    def scaled(self, times: float) -> Floor:
        """About the origin."""
        return replace(self, offset=self.offset * times)

    def to_json(self) -> dict[str, Any]:
        """The arguments that make it again."""
        return {"normal": self.normal.tolist(), "offset": self.offset, "posture": self.posture}


def on_floor(dog: Dog) -> Dog:
    """Above the origin, with its lowest point at z = 0."""
    dog = dog.but(translation=np.zeros(3))
    return dog.but(translation=-Floor.under(dog).offset * UP)


@cache
def _halves(body: Body) -> tuple[Bool[np.ndarray, "2426"], Bool[np.ndarray, "2426"], Bool[np.ndarray, "2426"]]:
    """The vertices of the forequarters, of the hindquarters, and of the tail."""
    weights = body.weights[:N_VERTICES]
    tail = weights[:, TAIL].sum(1) > 0.5
    head = weights[:, NECK_AND_HEAD].sum(1) > 0.5
    ahead = body.template[:N_VERTICES, 0] > body.template[N_VERTICES + J["Spine01"], 0]
    return ahead & ~head, ~ahead & ~tail, tail


def grounded(dog: Dog) -> Dog:
    """A dog that faces +X, tipped until both of its ends touch the floor, with its tail above that.

    A pose that was captured on long legs leaves one end of a short-legged dog in the air.
    """
    front, hind, tail = _halves(dog.body)
    vertices = dog.but(translation=np.zeros(3)).points()[:N_VERTICES]
    tips = np.linspace(-STEEPEST, STEEPEST, 101)
    heights = np.outer(np.cos(tips), vertices[:, 2]) - np.outer(np.sin(tips), vertices[:, 0])
    gaps = abs(heights[:, front].min(1) - heights[:, hind].min(1))
    if 0 < gaps.argmin() < len(tips) - 1:
        dog = dog.moved(Rotation.from_rotvec(tips[gaps.argmin()] * LEFTWARD))

    while dog.pose[TAIL[0], PITCH] + TAIL_STEP < UPPER[TAIL[0], PITCH]:
        heights = dog.points()[:N_VERTICES, 2]
        if not tail[heights.argmin()]:
            break
        pose = dog.pose.copy()
        pose[TAIL[0], PITCH] += TAIL_STEP
        dog = dog.but(pose=pose)
    return dog
