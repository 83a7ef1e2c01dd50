"""Draw one synthetic sample. Sample i depends on the seed and on i alone."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter
from scipy.spatial.transform import Rotation

from rgbtdog_lib.body.breeds import CONTROLS
from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.skeleton import LOWER, UPPER, J
from rgbtdog_lib.body.template import N_VERTICES, Body
from rgbtdog_lib.coat.atlas import Texture, cube_points
from rgbtdog_lib.coat.pca import COATS, CoatSpace, authored_coat
from rgbtdog_lib.datasets import scene
from rgbtdog_lib.motion.authored import authored_clips
from rgbtdog_lib.motion.clip import MOTIONS
from rgbtdog_lib.motion.variety import PoseBank
from rgbtdog_lib.render.camera import Camera, framed, view
from rgbtdog_lib.render.renderer import Light, Rendering, render
from rgbtdog_lib.store.errors import one_of
from rgbtdog_lib.store.images import Picture

# What `rich` adds to the paper's recipe. Each can be left out, to measure what it is worth.
INGREDIENTS = ("postures", "builds", "coats", "camera", "light", "fur", "occluders")
RECIPES = {"paper": (), "rich": INGREDIENTS}
_COAT_VOLUME = np.char.startswith(CONTROLS, "coat")


def recipe_named(name: str) -> tuple[str, ...]:
    one_of("recipe", name, RECIPES)
    return RECIPES[name]


@dataclass(frozen=True, eq=False)
class Sources:
    poses: PoseBank = field(default_factory=lambda: PoseBank.of(authored_clips()))
    backgrounds: tuple[Path, ...] = ()  # none: invented places
    coats: np.ndarray = field(default_factory=lambda: np.zeros((0, 4848, 4, 4, 4, 3), np.uint8))  # from photos


@dataclass(frozen=True, eq=False)
class Sample:
    dog: Dog
    camera: Camera
    image: Picture
    labels: Rendering  # of what the occluder leaves in sight
    occluder: list[float] | None  # the corners of an ellipse's box


def unoccluded(xy: np.ndarray, occluder: list[float] | None, size: int) -> np.ndarray:
    x, y = xy.clip(0, size - 1).astype(int).T
    return np.ones(len(xy), bool) if occluder is None else ~scene.ellipse(occluder, size)[y, x]


def visible_labels(labels: Rendering, occluder: list[float] | None) -> Rendering:
    if occluder is None:
        return labels
    clear = ~scene.ellipse(occluder, len(labels.parts))
    visible = labels.visible & unoccluded(labels.keypoints_2d, occluder, len(clear))
    return replace(labels, parts=labels.parts * clear, depth=labels.depth * clear, visible=visible)


@cache
def _collar(body: Body) -> np.ndarray:
    """The texture cells of a band around the neck."""
    centre, towards = body.template[N_VERTICES + J["Neck03"]], np.array([0.6, 0, 0.8])
    offsets = cube_points() @ body.template[body.faces] - centre
    return np.flatnonzero((abs(offsets @ towards) < 0.013) & (np.linalg.norm(offsets, axis=-1) < 0.15))


def draw_dog(bank: PoseBank, use: tuple[str, ...], random: np.random.Generator) -> Dog:
    body = Body.load()
    if "postures" in use:
        poses = bank.draw(3, random)
        pose = poses[(poses[:, 0, 1] > -1.15).argmax()]  # the captured dog begs far more than others do
    else:  # the paper's dogs were all on their feet
        pose = bank.poses[random.choice(np.flatnonzero(bank.motions < MOTIONS.index("sit")))]
    if "builds" not in use:
        return Dog(body.shape(random.normal(size=body.n_beta).clip(-2, 2)), pose, pose[0])
    a, b = body.example_shapes[random.integers(len(body.examples), size=2)]
    controls = random.normal(0, 0.3, len(CONTROLS))
    controls[_COAT_VOLUME] = abs(controls[_COAT_VOLUME]) + 1.5 * random.random() ** 4
    shape = a + random.uniform(0, 0.6) * (b - a) + np.append(np.zeros(body.n_beta), controls)
    return Dog(shape, pose, pose[0]).with_height(body.height(shape) * random.uniform(0.6, 1.2))


def draw_coat(photo_coats: np.ndarray, use: tuple[str, ...], random: np.random.Generator) -> Texture:
    if "coats" not in use:
        return CoatSpace.authored().texture(random.normal(size=len(COATS) - 1))
    if len(photo_coats) and random.random() < 0.5:
        return photo_coats[random.integers(len(photo_coats))] * np.float32(1 / 255)
    coat = authored_coat(COATS[random.integers(len(COATS))])
    grey = random.random() ** 3  # towards silver, cream and white
    mix = (1 - grey) * np.diag(random.normal(1, 0.02, 3)) + grey / 3
    return (coat.reshape(-1, 3) @ (mix * random.uniform(0.75, 1.2 + 0.3 * grey)).astype(np.float32)).reshape(coat.shape)


def draw_view(dog: Dog, size: int, use: tuple[str, ...], random: np.random.Generator) -> tuple[Dog, Camera, Rotation]:
    if "camera" not in use:
        camera, turn = Camera.centred(size), view(random.uniform(0, 2 * np.pi), random.uniform(-0.3, 0.3))
        return framed(dog, camera, turn, random.uniform(0.6, 0.9)), camera, turn
    # People photograph dogs from the front or the side, from above, and wait for them to look.
    azimuth = random.normal(0, 1.05) if random.random() < 0.8 else random.uniform(-np.pi, np.pi)
    elevation = random.gamma(2.2, 0.15) - 0.05
    if random.random() < 0.7:
        pose, trunk = dog.pose.copy(), dog.rotation[1] + dog.pose[1:3, 1].sum()
        neck = random.normal(0.15, 0.25) - 0.7 * trunk
        pose[15:19] = [0, neck / 4, 0]
        pose[19] = random.normal([0, 0.1 - 0.6 * elevation - trunk - neck, 0], [0.15, 0.2, 0.1])
        yaw = np.clip(azimuth, -1.6, 1.6) * min(random.uniform(-0.3, 1.6), 1)
        pose[15:20] += yaw / 5 * np.array([-np.sin(trunk + neck / 2), 0, np.cos(trunk + neck / 2)])
        dog = dog.but(pose=pose.clip(LOWER, UPPER))
    turn = view(azimuth, elevation, random.normal(0, 0.08))
    camera = Camera.centred(size, zoom=np.exp(random.uniform(np.log(0.9), np.log(2.8))))
    dog = framed(dog, camera, turn, random.uniform(0.7, 0.92))
    if random.random() < 0.3 and abs(azimuth) < 1.7:  # a close-up of the face, which cuts off the body
        zoom, head = random.uniform(1.2, 2.6), camera.project(dog.points()[N_VERTICES + J["Head"]])
        corner = head - size / zoom * np.array([random.uniform(0.35, 0.65), random.uniform(0.25, 0.5)])
        camera = camera.window(corner[0], corner[1], zoom, size, size)
    return dog, camera, turn


def draw_light(up: np.ndarray, use: tuple[str, ...], random: np.random.Generator) -> Light:
    if "light" not in use:
        return Light()
    tint, hard = (
        (1 + random.normal(0, 0.04) * np.array([1, 0, -1])) * random.uniform(0.8, 1.25),
        random.uniform(0.25, 0.7),
    )
    towards = up + random.normal([0, 0, -0.7], 0.7)
    return Light(tuple(towards / np.linalg.norm(towards)), tuple(1.15 * hard * tint), tuple((1.05 - hard) * tint))


def photograph(
    dog: Dog, camera: Camera, up: np.ndarray, sources: Sources, use: tuple[str, ...], random: np.random.Generator
) -> Sample:
    """Dress a placed dog, light it and set it in a place. `up` is the floor's normal."""
    size, coat, light = camera.width, draw_coat(sources.coats, use, random), draw_light(up, use, random)
    behind, occluder = scene.place(sources.backgrounds, size, random), None
    if "occluders" in use and random.random() < 0.3:
        coat.reshape(-1, 3)[_collar(dog.body)] = random.random(3) ** 2
    labels = render(dog, camera, coat, light)
    shade = np.zeros((size, size), np.float32)
    if "light" in use:
        shade = scene.shadow(dog, camera, up, np.array(light.towards)) * np.float32(random.uniform(0.2, 0.65))
    fluff = 0.15 + 0.4 * max(dog.shape[-4], 0) + 0.6 * random.random() ** 2 if "fur" in use else 0
    grain, blur = (random.uniform(0, 4), random.random() ** 3) if "fur" in use else (0, 0)
    image = scene.compose(labels.image, labels.parts, behind, shade, fluff * size / 200, grain, random)
    if "occluders" in use and random.random() < 0.2:
        centre, radii = random.uniform([0.1, 0.55], [0.9, 1]), random.uniform(0.06, 0.28, 2)
        box = np.round(size * np.append(centre - radii, centre + radii)).tolist()
        if np.count_nonzero((left := visible_labels(labels, box)).parts) > 0.6 * np.count_nonzero(labels.parts):
            labels, occluder = left, box
            np.copyto(image, scene.place(sources.backgrounds, size, random), where=scene.ellipse(box, size)[..., None])
    if blur > 0.3:
        image = np.array(Image.fromarray(image).filter(ImageFilter.BoxBlur(blur * size / 256)))
    return Sample(dog, camera, image, labels, occluder)


def draw_sample(
    sources: Sources, index: int, seed: int = 0, size: int = 256, use: tuple[str, ...] = INGREDIENTS
) -> Sample:
    random = np.random.default_rng([seed, index])
    dog, camera, turn = draw_view(draw_dog(sources.poses, use, random), size, use, random)
    return photograph(dog.rounded(), camera, turn.apply([0, 0, 1]), sources, use, random)
