"""What surrounds a synthetic dog: the place, its shadow, things in the way, and the lens."""

from __future__ import annotations

from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float
from PIL import Image, ImageDraw, ImageFilter

from rgbtdog_lib.body.compiled import compiled
from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.floor import Floor
from rgbtdog_lib.body.skeleton import PARTS
from rgbtdog_lib.render.camera import Camera
from rgbtdog_lib.render.renderer import fragments_of
from rgbtdog_lib.store.images import Picture, read_photo

BILINEAR = Image.Resampling.BILINEAR
BACKGROUND_SIDE = 512  # pixels that are kept of a background's longer side
# At three bytes a pixel these take 260 MB at most.
BACKGROUNDS_KEPT = 330
INVENTED_PLACES, INVENTED_SIDE = 48, 384
GROUNDS = [(88, 120, 58), (118, 132, 70), (186, 166, 128), (128, 124, 120), (226, 228, 234), (132, 96, 66)]
HEDGE, SKY = (62, 88, 56), (196, 212, 230)
NOISE_SIDE = 768  # pixels
SHADOW_SIDE = 48  # pixels at which a shadow is drawn, since it is blurred anyway
SHADOW_SLANT = 0.35  # of the lamp's own: a full slant would throw most shadows out of the picture
# Hair grows down and out from the body, and wanders. Each is its share in the direction; the sizes are by eye.
DROOP, BRISTLE, WANDER = 0.7, 1.0, 0.35
STRAND_STEPS, STRAND_STEP = 3, 1.5  # to either side along a hair, and pixels each
HAIR_CONTRAST, CONTRAST_UP_TO = 0.045, 3.0  # of the brightness for each pixel of fur; and pixels
SHORT_HAIR = {"head": 0.45, "muzzle": 0.2, "left_eye": 0, "right_eye": 0}  # shares of the body's fur


@lru_cache(maxsize=BACKGROUNDS_KEPT)
def _background(path: Path, modified: int) -> Picture:
    image = Image.fromarray(read_photo(path))
    image.thumbnail((BACKGROUND_SIDE, BACKGROUND_SIDE))
    return np.asarray(image)


@cache
def _noise(cells: int, side: int = NOISE_SIDE) -> Float[np.ndarray, "side side"]:
    """Smooth noise of about unit variance."""
    coarse = np.random.default_rng(cells).normal(size=(cells, cells)).astype(np.float32)
    return np.array(Image.fromarray(coarse).resize((side, side), Image.Resampling.BICUBIC))


@cache
def _invented_place(index: int) -> Image.Image:
    """A stand-in for a photo of a place: mottled ground, something on the horizon, and sky."""
    random = np.random.default_rng([index, 11])
    side = INVENTED_SIDE
    top, left = random.integers(NOISE_SIDE - side, size=2)
    coarse, middle, fine = (_noise(cells)[top : top + side, left : left + side, None] for cells in (12, 70, 400))
    down = np.linspace(0, 1, side)[:, None, None] - random.uniform(0.3, 0.55)  # from the horizon
    mottle = 0.06 * coarse + 0.05 * middle + (0.03 + 0.14 * down) * fine  # nearer ground shows more grain
    ground = np.add(GROUNDS[index % len(GROUNDS)], random.normal(0, 9, 3)) * (1 + mottle)
    hedge = np.add(HEDGE, random.normal(0, 14, 3)) * (1 + 0.2 * middle + 0.12 * fine)
    sky = np.add(SKY, random.normal(0, 8, 3)) + 70 * down + 7 * coarse
    picture = np.where(down > 0, ground, np.where(down > 0.05 * coarse + 0.015 * middle - 0.16, hedge, sky))
    return Image.fromarray(picture.clip(0, 255).astype(np.uint8))


def place(backgrounds: tuple[Path, ...], size: int, random: np.random.Generator) -> Picture:
    """A square from the lower part of a photo, since dogs are photographed looking down."""
    if backgrounds:
        path = backgrounds[random.integers(len(backgrounds))]
        image = Image.fromarray(_background(path, path.stat().st_mtime_ns))
    else:
        image = _invented_place(random.integers(INVENTED_PLACES))
    side = min(image.size) * random.uniform(0.45, 1)
    left, top = (np.array(image.size) - side) * [random.random(), random.random() ** 0.4]
    picture = np.array(image.resize((size, size), BILINEAR, (left, top, left + side, top + side)))
    return picture[:, ::-1].copy() if random.random() < 0.5 else picture


def shadow(dog: Dog, camera: Camera, floor: Floor, lamp: np.ndarray) -> Float[np.ndarray, "height width"]:
    """The dog squashed onto the floor along the light, blurred: 1 in full shade."""
    points, small = dog.points(), camera.window(0, 0, SHADOW_SIDE / camera.width, SHADOW_SIDE, SHADOW_SIDE)
    slant = floor.normal + SHADOW_SLANT * (lamp - floor.normal * (lamp @ floor.normal))
    heights = floor.heights(points)
    cover = fragments_of(points - 0.999 * np.outer(heights, slant), dog.body, small).face >= 0
    blurred = Image.fromarray(cover * np.uint8(255)).filter(ImageFilter.BoxBlur(1.2))
    return np.array(blurred.resize((camera.width, camera.height), BILINEAR)) / np.float32(255)


def ellipse(box: list[float], size: int) -> Bool[np.ndarray, "size size"]:
    """The pixels of the ellipse in a box of left, top, right and bottom."""
    image = Image.new("1", (size, size))
    ImageDraw.Draw(image).ellipse(box, 1)
    return np.array(image)


@compiled
def _strands(near: np.ndarray, noise: np.ndarray, swirl: np.ndarray, at: np.ndarray) -> np.ndarray:
    """For each pixel near the dog: noise that is drawn out along its hair, and the x and y of the way that it grows.

    `near` is the blurred silhouette, which falls away outwards.
    """
    size, wrap = len(near), len(noise)
    strands = np.zeros((size, size, 3), np.float32)
    for y in range(size):
        for x in range(size):
            if near[y, x] == 0:
                continue
            dx = float(near[y, max(x - 1, 0)]) - float(near[y, min(x + 1, size - 1)])
            dy = float(near[max(y - 1, 0), x]) - float(near[min(y + 1, size - 1), x])
            steepness = np.sqrt(dx * dx + dy * dy) + 20  # of 255: a slope much gentler than this is no edge
            dx = BRISTLE * dx / steepness + WANDER * swirl[(y + at[0]) % wrap, (x + at[1]) % wrap]
            dy = BRISTLE * dy / steepness + DROOP
            length = np.sqrt(dx * dx + dy * dy) + 1e-6
            dx, dy = dx / length, dy / length
            total = 0.0
            for step in range(-STRAND_STEPS, STRAND_STEPS + 1):
                row = int(y + step * STRAND_STEP * dy + wrap + 0.5) + at[2]
                column = int(x + step * STRAND_STEP * dx + wrap + 0.5) + at[1]
                total += noise[row % wrap, column % wrap]
            strands[y, x, 0] = total / np.sqrt(2 * STRAND_STEPS + 1)
            strands[y, x, 1] = dx
            strands[y, x, 2] = dy
    return strands


@compiled
def _compose(
    dog: np.ndarray,
    parts: np.ndarray,
    behind: np.ndarray,
    shade: np.ndarray,
    strands: np.ndarray,
    fur: np.ndarray,
    specks: np.ndarray,
) -> np.ndarray:
    """Each pixel reads the dog a little way along its hair, by that hair's own length, which frays the outline.

    The read is bilinear and counts only dog pixels, so what it lacks of full cover is left to the background.
    """
    size = len(parts)
    out, colour = np.empty_like(dog), np.empty(3)
    for y in range(size):
        for x in range(size):
            strand, reach = strands[y, x, 0], fur[parts[y, x]]
            fx = min(max(x - reach * strand * strands[y, x, 1] + 0.25, 0), size - 1.001)
            fy = min(max(y - reach * strand * strands[y, x, 2] + 0.25, 0), size - 1.001)
            i, k, cover = int(fy), int(fx), 0.0
            colour[0] = colour[1] = colour[2] = 0
            for dy in range(2):
                for dx in range(2):
                    if parts[i + dy, k + dx]:
                        weight = abs(1 - dy - (fy - i)) * abs(1 - dx - (fx - k))
                        cover += weight
                        for c in range(3):
                            colour[c] += weight * dog[i + dy, k + dx, c]
            hair = 1 + HAIR_CONTRAST * min(reach, CONTRAST_UP_TO) * strand
            for c in range(3):
                value = colour[c] * hair + (1 - cover) * (1 - shade[y, x]) * behind[y, x, c] + specks[y, x]
                out[y, x, c] = min(max(value + 0.5, 0), 255)
    return out


def compose(
    dog: Picture,
    parts: np.ndarray,
    behind: Picture,
    shade: np.ndarray,
    fur: float,
    grain: float,
    random: np.random.Generator,
) -> Picture:
    """Lay the dog on its background with soft edges, frayed by `fur` pixels and speckled by `grain`."""
    reach = np.full(256, fur)
    reach[[PARTS.index(part) for part in SHORT_HAIR]] *= list(SHORT_HAIR.values())
    near = Image.fromarray((parts > 0) * np.uint8(255)).filter(ImageFilter.BoxBlur(2 * float(fur) + 1))
    offsets = random.integers(NOISE_SIDE, size=3)
    strands = _strands(np.array(near), _noise(600), _noise(40), offsets)
    rows, columns = (np.arange(len(parts)) + offsets[:2, None]) % NOISE_SIDE
    specks = np.float32(grain) * _noise(600)[rows][:, columns]
    return _compose(dog, parts, behind, shade, strands, reach, specks)
