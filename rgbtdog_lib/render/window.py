"""The square crop around a dog: its pixels, its points and its camera, by one transform."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float
from PIL import Image

from rgbtdog_lib.render.camera import Camera
from rgbtdog_lib.store.images import Size

Pixels = Float[np.ndarray, "point 2"]

ROOM = 1.2  # times the box's longer side: a fifth more leaves space for ears and paws that the box missed
SMALLEST_SIDE = 4  # pixels
SHRINK_FROM = 1.65  # times the crop's size, from which bicubic sampling would alias unless pixels are averaged first


@dataclass(frozen=True)
class Window:
    """A square of a photo, as a picture of `size` pixels on a side."""

    left: float  # in the photo's pixels
    top: float
    side: float
    size: int
    turn: float = 0.0  # radians about its centre

    @staticmethod
    def around(box: Float[np.ndarray, "4"], size: int = 288) -> Window:
        """The crop that networks see, for a box of left, top, width and height."""
        left, top, width, height = box
        side = max(ROOM * max(width, height), SMALLEST_SIDE)
        return Window(left + (width - side) / 2, top + (height - side) / 2, side, size)

    @staticmethod
    def whole(photo: np.ndarray, size: int = 288) -> Window:
        """The smallest square that holds all of a photo."""
        height, width = photo.shape[:2]
        side = max(width, height)
        return Window((width - side) / 2, (height - side) / 2, side, size)

    @property
    def matrix(self) -> Float[np.ndarray, "2 3"]:
        """From the crop's (x, y, 1) to the photo's pixels."""
        cos, sin = np.cos(self.turn), np.sin(self.turn)
        axes = np.array([[cos, -sin], [sin, cos]])
        corner = [self.left, self.top] + (1 - axes.sum(1)) * self.side / 2
        return np.column_stack([axes * self.side / self.size, corner])

    def __call__(self, pixels: np.ndarray, fill: int = 0) -> np.ndarray:
        """The crop: resampled smoothly for a picture, and by the nearest pixel for a map of labels."""
        image = Image.fromarray(pixels)
        shape = (self.size, self.size)
        if pixels.ndim == 2:
            matrix = self.matrix.ravel().tolist()
            return np.array(image.transform(shape, Image.Transform.AFFINE, matrix, fillcolor=fill))
        shrink = max(int(self.side / self.size + 2 - SHRINK_FROM), 1)
        image = image.reduce(shrink) if shrink > 1 else image
        matrix = (self.matrix / shrink).ravel().tolist()
        smooth = Image.Resampling.BICUBIC
        return np.array(image.transform(shape, Image.Transform.AFFINE, matrix, smooth, fillcolor=(fill,) * 3))

    def cut(self, pixels: np.ndarray) -> np.ndarray:
        """The photo's own pixels that lie in the crop, not resampled. For a window that is not turned."""
        rows = slice(max(int(self.top), 0), int(self.top + self.side))
        columns = slice(max(int(self.left), 0), int(self.left + self.side))
        return pixels[rows, columns]

    def shown(self, picture: np.ndarray) -> np.ndarray:
        """The crop of a picture for people to look at: light grey, not black, where the photo ends."""
        return self(picture, fill=235)

    def xy(self, points: Pixels) -> Pixels:
        """From the photo's pixels to the crop's."""
        return np.linalg.solve(self.matrix[:, :2], (points - self.matrix[:, 2]).T).T

    def back(self, points: Pixels) -> Pixels:
        """From the crop's pixels to the photo's."""
        return points @ self.matrix[:, :2].T + self.matrix[:, 2]

    def holds(self, points: Pixels) -> Bool[np.ndarray, "point"]:
        """Which of the photo's points lie in the crop."""
        inside = self.xy(points)
        return np.asarray(((inside > 0) & (inside < self.size)).all(1))

    def pasted(self, labels: np.ndarray, photo: Size) -> np.ndarray:
        """The crop's map of labels laid back on a blank photo of this size. For a window that is not turned."""
        corners = self.xy(np.array([(0, 0), photo])).ravel().tolist()
        return np.array(Image.fromarray(labels).transform(photo, Image.Transform.EXTENT, corners))

    def camera(self, camera: Camera) -> Camera:
        """The camera that sees just the crop. For a window that is not turned."""
        return camera.window(self.left, self.top, self.size / self.side, self.size, self.size)
