"""Draw labels on pictures, and lay pictures out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageColor, ImageDraw
from scipy.spatial.transform import Rotation

from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.skeleton import PARENTS, PARTS, UNKNOWN
from rgbtdog_lib.body.template import Body
from rgbtdog_lib.fit.fitting import Fit
from rgbtdog_lib.labels.labelled import square_around
from rgbtdog_lib.labels.layouts import JOINT_LAYOUT, Layout
from rgbtdog_lib.render.camera import Camera, framed, view
from rgbtdog_lib.render.renderer import CLAY, Rendering, render, smooth
from rgbtdog_lib.store.images import Picture, crop

# Okabe and Ito's colours, which stay apart under colour blindness. A limb lightens towards its paw.
GROUP_COLOURS = {
    "left front": "#D55E00", "right front": "#0072B2", "left hind": "#E69F00", "right hind": "#56B4E9",
    "torso": "#999999", "tail": "#F0E442", "neck": "#CC79A7", "head": "#009E73",
}  # fmt: skip
_RGB = {name: np.array(ImageColor.getrgb(colour)) for name, colour in GROUP_COLOURS.items()}
PALETTE = np.zeros((256, 3), np.uint8)
PALETTE[1 : len(PARTS)] = [
    _RGB["torso"],
    *(
        np.interp(k, [0, 3], [0.7, 1]) * rgb + k * 0.13 * (255 - rgb)
        for rgb in list(_RGB.values())[:4]
        for k in range(4)
    ),
    *(_RGB[name] for name in ("tail", "neck", "head")),
    *((130, 220, 190), (255, 160, 110), (60, 70, 200), (70, 20, 0), (0, 20, 70)),  # muzzle, ears, eyes
]
PALETTE[UNKNOWN] = 255


def keypoint_colour(name: str) -> str:
    name, side = name.lower(), "left" if name.lower().startswith("left") else "right"
    words = {
        "tail": ("tail",),
        "neck": ("neck", "throat"),
        f"{side} hind": ("hind", "leg", "ankle", "foot", "toe"),
        f"{side} front": ("front", "shoulder", "arm", "wrist", "hand", "finger"),
        "torso": ("root", "spine", "withers"),
    }
    return GROUP_COLOURS[next((group for group, keys in words.items() if any(key in name for key in keys)), "head")]


def with_keypoints(picture: Picture, xy: np.ndarray, shown: Any = True, layout: Layout = JOINT_LAYOUT) -> Picture:
    """Dots and, for the 43 joints, the bones between them."""
    height, width, _ = picture.shape
    times = 2 if max(height, width) <= 1000 else 1  # drawn large and shrunk, for smooth edges
    image, shown = (Image.fromarray(picture).resize((times * width, times * height)), np.broadcast_to(shown, len(xy)))
    pen, radius, xy = ImageDraw.Draw(image), times * max(height, width) / 68, times * xy.clip(-1e4, 1e5)
    for joint in np.flatnonzero(shown) if layout == JOINT_LAYOUT else ():
        if joint and shown[PARENTS[joint]]:
            pen.line([*xy[joint], *xy[PARENTS[joint]]], keypoint_colour(layout.keypoints[joint]), int(0.7 * radius) + 1)
    for slot in np.flatnonzero(shown):
        pen.ellipse([*(xy[slot] - radius), *(xy[slot] + radius)], keypoint_colour(layout.keypoints[slot]), "black")
    return np.array(image.reduce(times))


def with_parts(picture: Picture, parts: np.ndarray, opacity: float = 0.6) -> Picture:
    cover = Image.fromarray((parts > 0) * np.uint8(255 * opacity))
    return np.array(Image.composite(Image.fromarray(PALETTE[parts]), Image.fromarray(picture), cover))


def part_texture(body: Body) -> np.ndarray:
    """A texture that paints each face in its part's colour."""
    return np.ones_like(CLAY) * (PALETTE[body.parts] / np.float32(255))[:, None, None, None]


class Window:
    """The square around a dog, as a picture of `size` pixels."""

    def __init__(self, box: np.ndarray, size: int = 288) -> None:
        self.square, self.size = square_around(box), size

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        return crop(pixels, *self.square, self.size, 235 if pixels.ndim == 3 else 0)

    def xy(self, points: np.ndarray) -> np.ndarray:
        return (points - self.square[:2]) * self.size / self.square[2]

    def camera(self, camera: Camera) -> Camera:
        return camera.window(*self.square[:2], self.size / self.square[2], self.size, self.size)


def with_mesh(picture: Picture, dog: Dog, camera: Camera, opacity: float = 0.8) -> Picture:
    drawn = render(dog, camera.enlarged(2))
    cover = Image.fromarray(drawn.silhouette * np.uint8(255 * opacity)).reduce(2)
    return np.array(Image.composite(Image.fromarray(smooth(dog, camera)), Image.fromarray(picture), cover))


def side_view(dog: Dog, texture: np.ndarray = CLAY, size: int = 288, turn: float = 1.4) -> Picture:
    """A dog in the camera's frame, seen from `turn` radians round: where a mangled fit shows."""
    camera = Camera.centred(size)
    return smooth(framed(dog, camera, Rotation.from_euler("y", turn)), camera, texture)


def fit_panels(fit: Fit, photo: Picture, size: int = 288, step: int = -1) -> list[Picture]:
    """The labels, the mesh on the photo, and the mesh from the side."""
    window, labels, dog = Window(fit.labels.extent, size), fit.labels, fit.steps[step]
    picture = window(photo)
    marked = with_keypoints(picture, window.xy(labels.xy), labels.visible, labels.layout)
    return [marked, with_mesh(picture, dog, window.camera(fit.camera)), side_view(dog, size=size)]


def film_strip(dogs: Sequence[Dog], texture: np.ndarray, size: int = 200) -> list[Picture]:
    """Dogs in the world's frame, each seen from its own left, and all from one distance."""
    camera, lefts = (
        Camera.centred(size, size * 4 // 5),
        [Rotation.from_rotvec(d.rotation).apply([0, 1, 0]) for d in dogs],
    )
    placed = [framed(dog, camera, view(np.arctan2(y, x) - 0.3, 0.1), 0.95) for dog, (x, y, _) in zip(dogs, lefts)]
    far = max(dog.translation[2] for dog in placed)
    return [smooth(dog.but(translation=np.append(dog.translation[:2], far)), camera, texture) for dog in placed]


def tiled(pictures: Sequence[Picture], columns: int | None = None) -> Picture:
    """Pictures of one size in rows, with white where the last row ends."""
    columns = columns or len(pictures)
    padded = [*pictures, *[np.full_like(pictures[0], 255)] * (-len(pictures) % columns)]
    return np.vstack([np.hstack(padded[i : i + columns]) for i in range(0, len(padded), columns)])


LAYERS = ("picture", "joints in view", "parts", "silhouette", "depth, near is bright")


def label_layers(picture: Picture, labels: Rendering) -> list[Picture]:
    """One picture for each of LAYERS."""
    depths = labels.depth[labels.silhouette]
    shade = np.interp(labels.depth, [depths.min(), depths.max()], [255, 60]) * labels.silhouette
    grey = [np.repeat(layer[..., None], 3, 2).astype(np.uint8) for layer in (255 * labels.silhouette, shade)]
    return [picture, with_keypoints(picture, labels.keypoints_2d, labels.visible), PALETTE[labels.parts], *grey]
