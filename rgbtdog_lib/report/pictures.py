"""Draw labels on pictures, and lay pictures out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from PIL import Image, ImageColor, ImageDraw
from scipy import ndimage
from scipy.spatial.transform import Rotation

from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.floor import Floor
from rgbtdog_lib.body.skeleton import LEFTWARD, PARENTS, PARTS, UNKNOWN, UP, part_ids
from rgbtdog_lib.body.template import Body
from rgbtdog_lib.datasets.scene import shadow
from rgbtdog_lib.fit.fitting import Fit
from rgbtdog_lib.labels.landmarks import keypoints_3d
from rgbtdog_lib.labels.layouts import JOINT_LAYOUT, Layout
from rgbtdog_lib.labels.metrics import landmark_hits
from rgbtdog_lib.labels.regions import region_of
from rgbtdog_lib.render.camera import Camera, framed, view
from rgbtdog_lib.render.renderer import CLAY, Rendering, render, smooth
from rgbtdog_lib.render.window import Window
from rgbtdog_lib.store.images import Picture

Item = TypeVar("Item")

# Okabe and Ito's colours, which stay apart under colour blindness. A limb lightens towards its paw.
GROUP_COLOURS = {
    "left front": "#D55E00", "right front": "#0072B2", "left hind": "#E69F00", "right hind": "#56B4E9",
    "torso": "#999999", "tail": "#F0E442", "neck": "#CC79A7", "head": "#009E73",
}  # fmt: skip
_FACE_COLOURS = {
    "muzzle": (130, 220, 190),
    "left_ear": (255, 160, 110),
    "right_ear": (60, 70, 200),
    "left_eye": (70, 20, 0),
    "right_eye": (0, 20, 70),
}
MISSED = "red"
STAGE, STAGE_SHADOW = 215, 0.4  # a grey of 255 on which white dogs show too; and the share that a shadow takes
STEADY_AIM, STEADY_DISTANCE = (0.28, 0, 0.35), 3.0  # metres at scale 1: from the floor under the hips, and from there
DOTS_A_SIDE = 68  # a keypoint's radius is the picture's longer side over this


def _palette() -> np.ndarray:
    palette = np.zeros((UNKNOWN + 1, 3), np.uint8)
    for group, colour in GROUP_COLOURS.items():
        rgb, ids = np.array(ImageColor.getrgb(colour)), part_ids(group.replace(" ", "_"))
        down = np.linspace(0, 1, len(ids))[:, None]
        palette[ids] = (0.7 + 0.3 * down) * rgb + 0.39 * down * (255 - rgb) if len(ids) > 1 else rgb
    for part, rgb_of_part in _FACE_COLOURS.items():
        palette[PARTS.index(part)] = rgb_of_part
    palette[UNKNOWN] = 255
    return palette


PALETTE = _palette()  # a look-up table from part ids to RGB


def evenly(items: Sequence[Item], count: int) -> list[Item]:
    """At most this many, evenly spaced from the first to the last."""
    return [items[index] for index in np.linspace(0, len(items) - 1, min(count, len(items))).astype(int)]


def keypoint_colour(name: str) -> str:
    """That of the group which a joint or landmark belongs to."""
    return GROUP_COLOURS[region_of(name)]


def with_keypoints(
    picture: Picture, xy: np.ndarray, shown: Any = True, layout: Layout = JOINT_LAYOUT, span: float | None = None
) -> Picture:
    """Dots at the pixels `xy` that are `shown` and, for the 43 joints, the bones between them.

    They are sized for a dog that spans this many pixels, or else the whole picture.
    """
    height, width, _ = picture.shape
    times = 2 if max(height, width) <= 500 else 1  # drawn large and shrunk, for smooth edges
    image = Image.fromarray(picture).resize((times * width, times * height))
    pen = ImageDraw.Draw(image)
    radius = times * (span or max(height, width)) / DOTS_A_SIDE
    xy = times * xy.clip(-1e4, 1e5)  # Pillow walks along a line, however far outside it leads
    shown = np.broadcast_to(shown, len(xy))
    colours = [keypoint_colour(name) for name in layout.keypoints]
    if layout == JOINT_LAYOUT:
        for joint in np.flatnonzero(shown & shown[PARENTS] & (PARENTS >= 0)):
            pen.line([*xy[joint], *xy[PARENTS[joint]]], colours[joint], int(0.7 * radius) + 1)
    for slot in np.flatnonzero(shown):
        pen.ellipse([*(xy[slot] - radius), *(xy[slot] + radius)], colours[slot], "black")
    return np.array(image.reduce(times))


def with_parts(picture: Picture, parts: np.ndarray, opacity: float = 0.6) -> Picture:
    """A map of part ids laid over a picture of its size."""
    cover = Image.fromarray((parts > 0) * np.uint8(255 * opacity))
    return np.array(Image.composite(Image.fromarray(PALETTE[parts]), Image.fromarray(picture), cover))


def with_outline(picture: Picture, mask: np.ndarray) -> Picture:
    """A mask's edge in white, with what lies outside it dimmed."""
    edge = ndimage.binary_dilation(mask) & ~mask
    return np.where(edge[..., None], np.uint8(255), np.where(mask[..., None], picture, picture // 2))


def part_texture(body: Body) -> np.ndarray:
    """A texture that paints each face in its part's colour."""
    return np.ones_like(CLAY) * (PALETTE[body.parts] / np.float32(255))[:, None, None, None]


def with_mesh(picture: Picture, dog: Dog, camera: Camera, opacity: float = 0.8) -> Picture:
    """The dog in clay, laid over the picture that the camera took."""
    drawn = render(dog, camera.enlarged(2))
    cover = Image.fromarray(drawn.silhouette * np.uint8(255 * opacity)).reduce(2)
    return np.array(Image.composite(Image.fromarray(smooth(dog, camera)), Image.fromarray(picture), cover))


def side_view(dog: Dog, texture: np.ndarray = CLAY, size: int = 288, turn: float = 1.4) -> Picture:
    """A dog in the camera's frame, seen from `turn` radians round: where a mangled fit shows."""
    camera = Camera.centred(size)
    return smooth(framed(dog, camera, Rotation.from_euler("y", turn)), camera, texture)


def heading(dog: Dog) -> float:
    """The radians from +X to where a dog in the world's frame faces. Its left side says so even if it rears."""
    x, y, _ = Rotation.from_rotvec(dog.rotation).apply(LEFTWARD)
    return float(np.arctan2(y, x) - np.pi / 2)


def on_stage(
    dog: Dog, texture: np.ndarray, azimuth: float, size: int = 288, elevation: float = 0.15, steady: bool = False
) -> Picture:
    """A dog in the world's frame with its shadow on z = 0, from `azimuth` radians round from straight ahead of it.

    A `steady` camera keeps its distance and height whatever the pose, as a film needs.
    """
    camera, turn = Camera.centred(size), view(heading(dog) + azimuth, elevation)
    if steady:
        ahead = Rotation.from_rotvec(heading(dog) * UP).apply(STEADY_AIM)
        aim = dog.translation * [1, 1, 0] + dog.scale * ahead
        placed = dog.moved(turn, turn.apply(-aim) + [0, 0, STEADY_DISTANCE * dog.scale])
    else:
        placed = framed(dog, camera, turn, 0.88)
    up = turn.apply(UP)
    floor = Floor(up, up @ placed.translation - dog.translation[2])
    backdrop = STAGE * (1 - STAGE_SHADOW * shadow(placed, camera, floor, up))
    return smooth(placed, camera, texture, behind=np.repeat(backdrop[..., None], 3, 2).astype(np.uint8))


def with_label(picture: Picture, text: str, corner: Sequence[float] = (0, 0)) -> Picture:
    """White text on black, from this pixel."""
    image = Image.fromarray(picture)
    pen, size = ImageDraw.Draw(image), max(14, max(image.size) // 40)
    at = corner[0] + 3, corner[1] + 1
    left, top, right, bottom = pen.textbbox(at, text, font_size=size)
    pen.rectangle([left - 3, top - 3, right + 3, bottom + 3], "black")
    pen.text(at, text, "white", font_size=size)
    return np.array(image)


def fit_panels(fit: Fit, photo: Picture, size: int = 288, step: int = -1) -> list[Picture]:
    """The labels and mask; the mesh on the photo, with the labels that it misses; and the mesh from the side."""
    labels, dog = fit.labels, fit.steps[step]
    window = Window.around(labels.extent, size)
    picture = window.shown(photo)
    masked = picture if labels.mask is None else with_outline(picture, window(labels.mask.astype(np.uint8)) > 0)
    marked = with_keypoints(masked, window.xy(labels.xy), labels.visible, labels.layout)

    meshed = Image.fromarray(with_mesh(picture, dog, window.camera(fit.camera)))
    pen, landed = ImageDraw.Draw(meshed), fit.camera.project(keypoints_3d(dog, labels.layout))
    missed = landmark_hits(landed, labels) == 0
    for label, ours in zip(window.xy(labels.xy[missed]), window.xy(landed[missed]).clip(-size, 2 * size)):
        pen.line([*label, *ours], MISSED, 2)
        pen.circle(tuple(label), size / DOTS_A_SIDE + 2, outline=MISSED, width=2)
    return [marked, np.array(meshed), side_view(dog, size=size)]


def film_strip(dogs: Sequence[Dog], texture: np.ndarray, size: int = 200) -> list[Picture]:
    """Dogs in the world's frame, each seen from its own left, and all from one distance."""
    camera, placed = Camera.centred(size, size * 4 // 5), []
    for dog in dogs:
        a_little_ahead = view(heading(dog) + np.pi / 2 - 0.3, elevation=0.1)
        placed.append(framed(dog, camera, a_little_ahead, fill=0.95))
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
