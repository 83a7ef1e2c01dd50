"""The pinhole camera, at the origin: x right, y down, z forward, as in OpenCV.

Pixel coordinates follow COCO: (0, 0) is the top left corner of the top left pixel, whose centre
is (0.5, 0.5).
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from rgbtdog_lib.body.dog import Dog

NEAR = 1e-3  # metres; nothing closer is drawn
_FACING_CAMERA = Rotation.from_matrix([[0, 1, 0], [0, 0, -1], [-1, 0, 0]])


@dataclass(frozen=True)
class Camera:
    """The picture's size, the focal length and the principal point, all in pixels."""

    width: int
    height: int
    focal: float
    cx: float
    cy: float

    @staticmethod
    def centred(width: int, height: int | None = None, zoom: float = 2.0) -> Camera:
        """A camera whose focal length is `zoom` times the picture's longer side."""
        height = height or width
        width, height = int(width), int(height)
        return Camera(width, height, float(zoom) * max(width, height), width / 2, height / 2)

    def xy(self, points: Any) -> tuple[Any, Any]:
        """The pixel x and y of (..., 3) points in metres, as numpy arrays or torch tensors."""
        scale = self.focal / points[..., 2].clip(NEAR)
        return points[..., 0] * scale + self.cx, points[..., 1] * scale + self.cy

    def project(self, points: Any) -> Any:
        """The (..., 2) pixels of (..., 3) points in metres. Torch tensors keep their gradients."""
        if isinstance(points, np.ndarray):
            return np.stack(self.xy(points), -1)
        import torch  # here, since fitting never needs it

        return torch.stack(self.xy(points), -1)

    def ray(self, pixel: np.ndarray) -> np.ndarray:
        """The point at a depth of one metre that it sees at this pixel."""
        return np.append((pixel - (self.cx, self.cy)) / self.focal, 1)

    def window(self, left: float, top: float, zoom: float, width: int, height: int) -> Camera:
        """The camera of a crop that starts at (left, top) and is enlarged `zoom` times."""
        return Camera(width, height, self.focal * zoom, (self.cx - left) * zoom, (self.cy - top) * zoom)

    def enlarged(self, times: int) -> Camera:
        """The same view with this many times the pixels on a side."""
        return self.window(0, 0, times, self.width * times, self.height * times)


def view(azimuth: float, elevation: float = 0.0, roll: float = 0.0) -> Rotation:
    """From the dog's frame to the camera's, in radians. Azimuth 0 faces it; π/2 sees its left side."""
    return Rotation.from_euler("yxz", [azimuth, elevation, roll]) * _FACING_CAMERA


def framed(dog: Dog, camera: Camera, turn: Rotation, fill: float = 0.9) -> Dog:
    """The dog turned by `turn`, and placed to fill this share of the picture."""
    dog = dog.but(translation=np.zeros(3)).moved(turn)
    points = dog.points()
    slope = fill * np.array([camera.width, camera.height]) / (2 * camera.focal)
    # The nearest place at which each side of the view still clears every point.
    high = (points[:, :2] - slope * points[:, 2:]).max(0)
    low = (points[:, :2] + slope * points[:, 2:]).min(0)
    return dog.but(translation=np.append(-(high + low) / 2, ((high - low) / (2 * slope)).max()))
