"""The random choices behind one synthetic picture: the dog, its coat, the camera and the light.

`use` holds the ingredients that are switched on; with none, each draw is the paper's. The ranges of the others are
authored, to look like the training photos. Angles are in radians.
"""

from __future__ import annotations

from zlib import crc32

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from rgbtdog_lib.body.breeds import CONTROLS, IS_COAT
from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.floor import grounded
from rgbtdog_lib.body.skeleton import FORWARD, LOWER, NECK, NECK_AND_HEAD, PITCH, ROOT, SPINE, UPPER, J
from rgbtdog_lib.body.template import Body, Shape
from rgbtdog_lib.coat.atlas import Texture
from rgbtdog_lib.coat.pca import COATS, CoatSpace, authored_coat
from rgbtdog_lib.coat.photographed import PhotoCoats
from rgbtdog_lib.motion.clip import MOTIONS, POSTURE_OF
from rgbtdog_lib.motion.variety import PoseBank
from rgbtdog_lib.render.camera import Camera, framed, view
from rgbtdog_lib.render.renderer import Light

Use = tuple[str, ...]
Random = np.random.Generator

BEGGING = -1.15  # the trunk's pitch. The captured dog begs far more than others do, so such a pose gets two redraws
BETA_LIMIT = 2  # standard deviations, within which every bone keeps the right way round
MOST_CROSSED = 0.6  # of the way from one authored build to another
CONTROL_SPREADS = (0.2, 0.7)  # units: from dogs of one breed to mongrels
LEARNED_SHARE = 0.6  # of the builds start from learned breeds, if there are any
HAIRY_SHARE, MOST_FUR = 0.45, 3.5  # of the authored builds get long hair, of up to this many units in each place
PUPPY_SHARE, MOST_YOUTH = 0.12, 3.0
SCALES = (0.6, 1.2)
ON_ITS_SIDE_SHARE, MOST_ROLL = 0.25, 1.4  # of lying dogs, since the captured ones always lie upright

LIFTED_SHARE = 0.5  # of the coats come from photos, if there are any
LEARNED_COAT_SHARE = 0.2  # of the others come from the space of photographed coats, if that is given
TINT, BRIGHTNESS = 0.02, (0.75, 1.2)  # of an authored coat
BRIGHTER_IF_GREY = 0.3  # so that some become white

# People photograph dogs from the front or the side, from above, and wait for them to look.
FRONT_SHARE, FRONT_SPREAD = 0.8, 1.05
ELEVATION_SHAPE, ELEVATION_SCALE, LOWEST = 2.0, 0.19, -0.05  # a gamma distribution, with a mean of 19 degrees
HIGHEST = 1.35
ROLL_SPREAD = 0.08
ZOOMS = (0.9, 2.8)  # focal lengths over the picture's side: from a phone's to a portrait lens
FILLS, PLAIN_FILLS = (0.7, 0.92), (0.6, 0.9)  # of the picture
PLAIN_ELEVATION = 0.3
LOOKING_SHARE, FARTHEST_LOOK = 0.7, 1.6
CLOSE_UP_SHARE, CLOSE_UP_ZOOMS, FACE_IN_VIEW = 0.3, (1.2, 2.6), 1.7

WARMTH, EXPOSURES = 0.04, (0.8, 1.25)  # of the light: from blue shade to low sun
HARDNESS = (0.25, 0.7)  # the share of the light that comes from the lamp: from overcast to clear
LAMP_OFFSET, LAMP_SPREAD = (0, 0, -0.7), 0.7  # from straight above: mostly behind the photographer


class Dice:
    """A stream of chance for each named choice, so that an ingredient which is switched off changes nothing else."""

    def __init__(self, *seed: int) -> None:
        self.seed = seed

    def __call__(self, choice: str) -> Random:
        """The same stream for the same seed and name."""
        return np.random.default_rng([*self.seed, crc32(choice.encode())])


def draw_build(body: Body, breeds: Float[np.ndarray, "breed control"], random: Random) -> Shape:
    """A cross of two learned `breeds` or two of the body's examples, with quirks and perhaps fur of its own."""
    is_learned = len(breeds) > 0 and random.random() < LEARNED_SHARE
    if is_learned:
        first, second = map(body.of_controls, breeds[random.integers(len(breeds), size=2)])
    else:
        first, second = body.example_shapes[random.integers(len(body.examples), size=2)]
    cross = first + random.uniform(0, MOST_CROSSED) * (second - first)

    quirks = random.normal(0, random.uniform(*CONTROL_SPREADS), len(CONTROLS))
    quirks[IS_COAT] = abs(quirks[IS_COAT]) / 2
    if not is_learned and random.random() < HAIRY_SHARE:
        quirks[IS_COAT] += random.uniform(0, MOST_FUR) * random.random(IS_COAT.sum())
    quirks[CONTROLS.index("youth")] = MOST_YOUTH * random.random() * (random.random() < PUPPY_SHARE)
    return body.groomed(cross + body.of_controls(quirks))


def draw_dog(bank: PoseBank, body: Body, breeds: np.ndarray, use: Use, dice: Dice) -> tuple[Dog, str]:
    """A build in a pose, facing +X; and which of POSTURES that is."""
    random, build = dice("pose"), dice("build")
    if "postures" in use:
        frames = bank.frames(3, random)
        frame = frames[(bank.poses[frames, ROOT, PITCH] > BEGGING).argmax()]
        pose = bank.poses_at(frame[None], random)[0]
    else:  # the paper's dogs were all on their feet
        frame = random.choice(np.flatnonzero(bank.motions < MOTIONS.index("sit")))
        pose = bank.poses[frame]
    posture = POSTURE_OF[bank.motions[frame]]

    if "builds" in use:
        shape = draw_build(body, breeds, build)
        dog = Dog(shape, pose, pose[ROOT], scale=build.uniform(*SCALES), body=body)
    else:
        beta = build.normal(size=body.n_beta).clip(-BETA_LIMIT, BETA_LIMIT)
        dog = Dog(body.shape(beta), pose, pose[ROOT], body=body)

    if "postures" not in use or posture in ("run", "jump"):
        return dog, posture
    if posture == "lie" and random.random() < ON_ITS_SIDE_SHARE:
        dog = dog.moved(Rotation.from_rotvec(random.uniform(-MOST_ROLL, MOST_ROLL) * FORWARD))
    return grounded(dog), posture


def draw_coat(
    space: CoatSpace | None, lifted: np.ndarray, learned: PhotoCoats | None, use: Use, random: Random
) -> Texture:
    """A sample of Eq. 1; or, as an ingredient and with no `space` of your own, a lifted, learned or authored coat."""
    if space or "coats" not in use:
        space = space or CoatSpace.authored()
        return space.texture(random.normal(size=len(space.components)))
    if len(lifted) and random.random() < LIFTED_SHARE:
        return lifted[random.integers(len(lifted))] * np.float32(1 / 255)
    if learned and random.random() < LEARNED_COAT_SHARE:
        return learned.texture(random.normal(size=len(learned.components)))
    coat = authored_coat(COATS[random.integers(len(COATS))])
    grey = random.random() ** 3  # a few go towards silver, cream and white
    mix = (1 - grey) * np.diag(random.normal(1, TINT, 3)) + grey / 3
    darkest, brightest = BRIGHTNESS
    mix *= random.uniform(darkest, brightest + BRIGHTER_IF_GREY * grey)
    return (coat.reshape(-1, 3) @ mix.astype(np.float32)).reshape(coat.shape)


def _looking(dog: Dog, azimuth: float, elevation: float, random: Random) -> Dog:
    """The dog with its head raised and turned, more or less, to a camera in that direction."""
    pose = dog.pose.copy()
    trunk = dog.rotation[PITCH] + pose[SPINE, PITCH].sum()
    neck = random.normal(0.15, 0.25) - 0.7 * trunk  # the neck undoes most of the trunk's slope
    pose[NECK] = [0, neck / len(NECK), 0]
    nod = 0.1 - 0.6 * elevation - trunk - neck  # the head undoes the rest, and the eyes do some of the looking up
    pose[J["Head"]] = random.normal([0, nod, 0], [0.15, 0.2, 0.1])
    attention = min(random.uniform(-0.3, 1.6), 1)  # a third look straight at it, and a few look away
    yaw = np.clip(azimuth, -FARTHEST_LOOK, FARTHEST_LOOK) * attention
    vertical = np.array([-np.sin(trunk + neck / 2), 0, np.cos(trunk + neck / 2)])  # in the neck's own frame
    pose[NECK_AND_HEAD] += yaw / len(NECK_AND_HEAD) * vertical
    return dog.but(pose=pose.clip(LOWER, UPPER))


def _close_up(dog: Dog, camera: Camera, random: Random) -> Camera:
    """A camera that has the face a little above its middle, and cuts off the body."""
    zoom = random.uniform(*CLOSE_UP_ZOOMS)
    place = np.array([random.uniform(0.35, 0.65), random.uniform(0.25, 0.5)])
    left, top = camera.project(dog.joints()[J["Head"]]) - camera.width / zoom * place
    return camera.window(left, top, zoom, camera.width, camera.height)


def draw_view(dog: Dog, size: int, use: Use, random: Random) -> tuple[Dog, Camera, Rotation]:
    """The dog in a camera's frame, that camera, and the turn from the world's frame to it."""
    if "camera" not in use:
        camera = Camera.centred(size)
        turn = view(random.uniform(0, 2 * np.pi), random.uniform(-PLAIN_ELEVATION, PLAIN_ELEVATION))
        return framed(dog, camera, turn, random.uniform(*PLAIN_FILLS)), camera, turn

    azimuth = random.normal(0, FRONT_SPREAD) if random.random() < FRONT_SHARE else random.uniform(-np.pi, np.pi)
    elevation = min(random.gamma(ELEVATION_SHAPE, ELEVATION_SCALE) + LOWEST, HIGHEST)
    if random.random() < LOOKING_SHARE:
        dog = _looking(dog, azimuth, elevation, random)
    turn = view(azimuth, elevation, random.normal(0, ROLL_SPREAD))
    camera = Camera.centred(size, zoom=np.exp(random.uniform(*np.log(ZOOMS))))
    dog = framed(dog, camera, turn, random.uniform(*FILLS))
    if random.random() < CLOSE_UP_SHARE and abs(azimuth) < FACE_IN_VIEW:
        camera = _close_up(dog, camera, random)
    return dog, camera, turn


def draw_light(up: np.ndarray, use: Use, random: Random) -> Light:
    """`up` is the floor's normal in the camera's frame."""
    if "light" not in use:
        return Light()
    tint = (1 + random.normal(0, WARMTH) * np.array([1, 0, -1])) * random.uniform(*EXPOSURES)
    hard = random.uniform(*HARDNESS)
    towards = up + random.normal(LAMP_OFFSET, LAMP_SPREAD)
    diffuse, ambient = 1.15 * hard * tint, (1.05 - hard) * tint  # a little over 1, since few faces meet the lamp
    return Light(tuple(towards / np.linalg.norm(towards)), tuple(diffuse), tuple(ambient))
