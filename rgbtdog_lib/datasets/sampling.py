"""Draw one synthetic sample. Sample i depends on the seed and on i alone."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float, UInt8
from PIL import Image, ImageFilter

from rgbtdog_lib.body.breeds import CONTROLS, IS_COAT
from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.floor import Floor
from rgbtdog_lib.body.skeleton import N_JOINTS, UP, J
from rgbtdog_lib.body.template import N_VERTICES, Body
from rgbtdog_lib.coat.atlas import TEXTURE_SHAPE, cube_points
from rgbtdog_lib.coat.pca import CoatSpace
from rgbtdog_lib.coat.photographed import PhotoCoats
from rgbtdog_lib.datasets import scene
from rgbtdog_lib.datasets.draws import Dice, Random, Use, draw_coat, draw_dog, draw_light, draw_view
from rgbtdog_lib.motion.authored import authored_clips
from rgbtdog_lib.motion.clip import POSTURE_OF, Clip
from rgbtdog_lib.motion.variety import PoseBank, varied
from rgbtdog_lib.render.camera import Camera, view
from rgbtdog_lib.render.renderer import Rendering, render
from rgbtdog_lib.store.errors import one_of
from rgbtdog_lib.store.images import Picture

# What `rich` adds to the paper's recipe. Each can be left out, to measure what it is worth.
INGREDIENTS = ("postures", "builds", "coats", "camera", "light", "fur", "occluders")
RECIPES = {"paper": (), "rich": INGREDIENTS}

# These are authored too, to look like the training photos.
COLLAR_SHARE, COLLAR_HALF_WIDTH, COLLAR_REACH = 0.3, 0.013, 0.15  # of the dogs; and metres
ALONG_THE_NECK = np.array([0.6, 0, 0.8])
SHADOWS = (0.2, 0.65)  # the share of the light that a shadow takes away
OCCLUDED_SHARE, OCCLUDER_RADII = 0.2, (0.06, 0.28)  # of the samples; and of the picture's side
OCCLUDER_CENTRES = ([0.1, 0.55], [0.9, 1])  # in the lower half, as grass, arms and furniture are
LEAST_IN_SIGHT = 0.6  # of the dog
SLEEK = 0.25  # units of the coat controls, on average, that even a smooth dog has
MOST_GRAIN = 4  # levels of 255
FILM_AZIMUTHS, FILM_ELEVATION = (0.6, 1.8), 0.2  # radians: from either side, where a gait shows
FILM_DISTANCE, FILM_HEIGHT = 3.0, 0.4  # metres at scale 1: the whole dog stays in view as it jumps


def recipe_named(name: str) -> Use:
    """The ingredients of one of RECIPES."""
    one_of("recipe", name, RECIPES)
    return RECIPES[name]


@dataclass(frozen=True, eq=False)
class Sources:
    """What samples are made from. By default everything is authored, and free for any use."""

    poses: PoseBank = field(default_factory=lambda: PoseBank.of(authored_clips()))
    backgrounds: tuple[Path, ...] = ()  # none: invented places
    lifted: UInt8[np.ndarray, "coat 4848 4 4 4 3"] = field(
        default_factory=lambda: np.zeros((0, *TEXTURE_SHAPE), np.uint8)
    )  # coats from photos
    body: Body = field(default_factory=Body.load)
    coats: CoatSpace | None = None  # your own, which then gives every coat
    breeds: Float[np.ndarray, "breed control"] = field(default_factory=lambda: np.zeros((0, len(CONTROLS))))  # learned
    photo_coats: PhotoCoats | None = None


@dataclass(frozen=True, eq=False)
class Sample:
    """One picture, and all that is true of it."""

    dog: Dog
    camera: Camera
    floor: Floor  # in the camera's frame
    image: Picture
    labels: Rendering  # of what the occluder leaves in sight
    occluder: list[float] | None  # the corners of an ellipse's box, in pixels


def unoccluded(xy: Float[np.ndarray, "point 2"], occluder: list[float] | None, size: int) -> Bool[np.ndarray, "point"]:
    """Which of these pixels the occluder leaves in sight."""
    x, y = xy.clip(0, size - 1).astype(int).T
    return np.ones(len(xy), bool) if occluder is None else ~scene.ellipse(occluder, size)[y, x]


def visible_labels(labels: Rendering, occluder: list[float] | None) -> Rendering:
    """The labels of what the occluder leaves in sight."""
    if occluder is None:
        return labels
    clear = ~scene.ellipse(occluder, len(labels.parts))
    visible = labels.visible & unoccluded(labels.keypoints_2d, occluder, len(clear))
    return replace(labels, parts=labels.parts * clear, depth=labels.depth * clear, visible=visible)


@cache
def _collar(body: Body) -> np.ndarray:
    """The texture cells of a band around the neck."""
    offsets = cube_points() @ body.template[body.faces] - body.template[N_VERTICES + J["Neck03"]]
    in_band = abs(offsets @ ALONG_THE_NECK) < COLLAR_HALF_WIDTH
    return np.flatnonzero(in_band & (np.linalg.norm(offsets, axis=-1) < COLLAR_REACH))


def _occluded(sample: Sample, sources: Sources, random: Random) -> Sample:
    """With a piece of another place in front of it, unless that would hide too much."""
    size = sample.camera.width
    centre, radii = random.uniform(*OCCLUDER_CENTRES), random.uniform(*OCCLUDER_RADII, 2)
    box = np.round(size * np.append(centre - radii, centre + radii)).tolist()
    left = visible_labels(sample.labels, box)
    if np.count_nonzero(left.parts) <= LEAST_IN_SIGHT * np.count_nonzero(sample.labels.parts):
        return sample
    image = np.where(scene.ellipse(box, size)[..., None], scene.place(sources.backgrounds, size, random), sample.image)
    return replace(sample, image=image, labels=left, occluder=box)


def photograph(dog: Dog, camera: Camera, floor: Floor, sources: Sources, use: Use, dice: Dice) -> Sample:
    """Dress a dog that is on a floor in the camera's frame, light it and set it in a place."""
    size = camera.width
    coat = draw_coat(sources.coats, sources.lifted, sources.photo_coats, use, dice("coat"))
    light = draw_light(floor.normal, use, dice("light"))
    behind = scene.place(sources.backgrounds, size, dice("place"))
    occluders, random = dice("occluders"), dice("fur")
    if "occluders" in use and occluders.random() < COLLAR_SHARE:
        coat.reshape(-1, 3)[_collar(dog.body)] = occluders.random(3) ** 2
    labels = render(dog, camera, coat, light, evened=True)

    shade = np.zeros((size, size), np.float32)
    if "light" in use:
        shade = scene.shadow(dog, camera, floor, np.array(light.towards)) * np.float32(dice("shadow").uniform(*SHADOWS))
    fur = grain = blur = 0.0
    if "fur" in use:
        thickness = max((dog.body.amounts @ dog.shape)[IS_COAT].mean() - SLEEK, 0)
        fur = (0.1 + 1.6 * thickness + 0.4 * random.random() ** 2) * size / 200  # pixels: more for a thick coat
        grain = random.uniform(0, MOST_GRAIN)
        blur = random.random() ** 3  # pixels, at 256 on a side
    image = scene.compose(labels.image, labels.parts, behind, shade, fur, grain, random)

    sample = Sample(dog, camera, floor, image, labels, None)
    if "occluders" in use and occluders.random() < OCCLUDED_SHARE:
        sample = _occluded(sample, sources, occluders)
    if blur > 0.3:  # less would not show
        blurred = Image.fromarray(sample.image).filter(ImageFilter.BoxBlur(blur * size / 256))
        sample = replace(sample, image=np.array(blurred))
    return sample


def draw_sample(sources: Sources, index: int, seed: int = 0, size: int = 256, use: Use = INGREDIENTS) -> Sample:
    """Sample `index` of a set, `size` pixels on a side, with these of INGREDIENTS."""
    dice = Dice(seed, index)
    dog, posture = draw_dog(sources.poses, sources.body, sources.breeds, use, dice)
    dog, camera, turn = draw_view(dog, size, use, dice("view"))
    return photograph(dog.rounded(), camera, Floor.under(dog, turn.apply(UP), posture), sources, use, dice)


def film_frame(
    sources: Sources, clip: Clip, frame: int, seed: int, size: int, use: Use, azimuth: float | None = None
) -> Sample:
    """One frame of a clip: the same dog, coat, light and place throughout, from a camera that follows.

    The camera is at this `azimuth`, or else on a side that the seed chooses.
    """
    dice = Dice(seed, 0, 1)  # the same for every frame, and unlike any sample's
    random = dice("view")
    like, _ = draw_dog(sources.poses, sources.body, sources.breeds, use, dice)
    like = like.but(pose=varied(np.zeros((1, N_JOINTS, 3)), random)[0])
    side = random.choice([-1, 1]) * random.uniform(*FILM_AZIMUTHS)
    turn = view(side if azimuth is None else azimuth, FILM_ELEVATION)
    dog = clip.dog(frame, like)
    middle = np.append(dog.points().mean(0)[:2], FILM_HEIGHT * dog.scale)
    origin = turn.apply(-middle) + np.array([0, 0, FILM_DISTANCE * dog.scale])  # the world's, which is on the floor
    floor = Floor(turn.apply(UP), turn.apply(UP) @ origin, POSTURE_OF[clip.motions[frame]])
    return photograph(dog.moved(turn, origin).rounded(), Camera.centred(size), floor, sources, use, dice)
