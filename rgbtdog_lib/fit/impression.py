"""What a network guesses of a dog in 3D from the look of its picture. A fit can start from this, and lean on it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from rgbtdog_lib.render.camera import Camera


def line_of_sight(pixel: Float[np.ndarray, "2"], camera: Camera) -> Rotation:
    """The shortest turn from the camera's axis to its ray through a pixel."""
    return Rotation.align_vectors([camera.ray(pixel)], [[0, 0, 1]])[0]


@dataclass(frozen=True, eq=False)
class Impression:
    """Each guess comes with its standard deviation. Directions are as a camera aimed straight at the dog has them."""

    controls: Float[np.ndarray, "control"]
    control_spreads: Float[np.ndarray, "control"]
    angles: Float[np.ndarray, "102"]  # of the moving joints, in radians
    angle_spreads: Float[np.ndarray, "102"]
    rotation: Float[np.ndarray, "3"]  # of the root, as an axis-angle vector
    rotation_spread: float  # radians
    up: Float[np.ndarray, "3"]  # the floor's normal
    up_spreads: Float[np.ndarray, "2"]  # radians, of the camera's elevation and of its roll
    postures: Float[np.ndarray, "posture"]  # the chance of each of POSTURES
    whole: float  # the share of its joints that are in the picture

    def turned(self, turn: Rotation) -> Impression:
        """In another camera's frame."""
        rotation = (turn * Rotation.from_rotvec(self.rotation)).as_rotvec()
        return replace(self, rotation=rotation, up=turn.apply(self.up))
