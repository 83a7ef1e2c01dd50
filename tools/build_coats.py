"""Paint the 12 authored coats into assets/coats: python tools/build_coats.py

Each coat is a function of position on the source hound, so patterns run across the atlas's seams.
"""

from __future__ import annotations

import numpy as np
from controls import source_hound
from PIL import ImageColor
from scipy import ndimage
from surface import EAR_AXES, EAR_BASE, EYE, EYE_RADIUS

from rgbtdog_lib.body.skeleton import EARS, TAIL
from rgbtdog_lib.body.template import Body
from rgbtdog_lib.coat.atlas import atlas_fragments
from rgbtdog_lib.render.raster import vertex_normals
from rgbtdog_lib.store.files import ASSETS
from rgbtdog_lib.store.images import write_image

BLACK, WHITE, TAN, RED, CREAM = "#242123", "#ece8e0", "#b4743c", "#b2642b", "#ead6b0"


def below(value: np.ndarray, edge: float, soft: float) -> np.ndarray:
    """1 well below `edge`, 0 well above it."""
    return 0.5 - 0.5 * np.tanh((value - edge) / soft)


def paint(base: str | np.ndarray, *layers: tuple[str, np.ndarray]) -> np.ndarray:
    result = np.array(ImageColor.getrgb(base)) / 255 if isinstance(base, str) else base
    for colour, cover in layers:
        result = result + (paint(colour) - result) * np.clip(cover, 0, 1)[..., None]
    return result


class Canvas:
    """Where each texel lies on the dog, and the regions that coat markings follow."""

    def __init__(self, body: Body, size: int) -> None:
        hound = source_hound(body)
        drawn, _ = atlas_fragments(body, size)

        def spread(values: np.ndarray) -> np.ndarray:
            return np.einsum("hwc,hwck->hwk", drawn.bary, values[body.faces[drawn.face]])

        self.random = np.random.default_rng(0)
        self.at, normal = spread(hound), spread(vertex_normals(hound, body.faces))
        shares = np.stack([body.weights[:, bones].sum(1) for bones in (EARS, TAIL, [19])], 1)
        self.ear, self.tail, self.head = np.moveaxis(spread(shares), -1, 0)
        self.left = np.abs(self.at) * np.sign(self.at * [1, 0, 1] + [0, 1, 0])  # folded onto y > 0
        self.outward = normal * np.where(self.at[..., 1:2] < 0, [1, -1, 1], 1)
        flowing = self.noise(0.016, 0.0022, 0.0022)
        falling = self.noise(0.0025, 0.0025, 0.014)
        x, y, z = np.moveaxis(self.left, -1, 0)
        upright = np.maximum(below(z, 0.33, 0.04) * (1 - self.tail), below(-x, -0.15, 0.04) * (1 - self.head))
        self.fur = flowing + (falling - flowing) * upright
        # Markings end in hairs, not in lines.
        rough = (0.004 - 0.0028 * self.head) * (self.fur + self.noise(0.02))
        self.x, self.y, self.z = x + rough, y + 0.5 * rough, z + rough
        x, y, z = self.x, self.y, self.z
        self.under = below(normal[..., 2] + 0.1 * self.fur, -0.45, 0.3)
        self.back = below(-normal[..., 2], -0.55, 0.4) * below(-z, -0.3, 0.03)
        self.muzzle = below(-x + 0.55 * (z - 0.69), -0.385, 0.012) * self.head
        self.bib = (
            below(y, 0.04, 0.012) * below(-x + 0.42 * (z - 0.45), -0.21, 0.015) * below(abs(z - 0.49), 0.16, 0.02)
        )
        self.blaze = below(y - 0.16 * (x - 0.37).clip(-0.02), 0.007, 0.002) * below(-x, -0.33, 0.01) * self.head
        self.collar = below(abs(z + 0.55 * x - 0.69), 0.035, 0.006) * below(-x, -0.08, 0.01)
        self.tip = below(x, -0.63, 0.012) * self.tail
        self.brows = self.near((0.367, 0.02, 0.723), 0.007, 0.003)

    def noise(self, *scales: float) -> np.ndarray:
        """Smooth noise of unit variance whose features are about `scales` metres along x, y and z."""
        where = np.moveaxis(self.at / np.array(scales), -1, 0) % 64
        values = ndimage.map_coordinates(self.random.normal(size=(64,) * 3), where, order=2, mode="grid-wrap")
        return values / values.std()

    def blotches(self, scale: float, level: float) -> np.ndarray:
        return below(-self.noise(scale) - 0.3 * self.noise(scale / 3) - 0.1 * self.fur, -level, 0.08)

    def near(self, centre: tuple | np.ndarray, radius: float, soft: float) -> np.ndarray:
        return below(np.linalg.norm(self.left - centre, axis=-1), radius, soft)

    def socks(self, height: float, soft: float = 0.01) -> np.ndarray:
        return below(self.z, height, soft) * (1 - self.tail)

    def finish(self, colour: np.ndarray, nose: str = "#171516") -> np.ndarray:
        """Add fur, and the features that every dog has."""
        x, y, z = np.moveaxis(self.left, -1, 0)
        grain = 0.75 * self.fur + 0.35 * self.noise(0.035, 0.008, 0.008) + 0.25 * self.noise(0.06)
        colour = colour + (0.014 + 0.035 * colour) * (grain * (1 - 0.4 * self.head))[..., None]
        along, across, _ = np.moveaxis((self.left - EAR_BASE) @ EAR_AXES.T, -1, 0)
        inner_ear = below(-self.outward @ EAR_AXES[2], -0.6, 0.15) * below(abs(across) + 0.2 * along, 0.027, 0.004)
        lip_line = 0.6465 - 0.05 * (0.45 - x) + 2.2 * (0.395 - x).clip(0) ** 2
        lips = below(abs(z - lip_line), 0.0016, 0.001) * below(-x, -0.368, 0.006)
        philtrum = below(y, 0.001, 0.0006) * below(-x, -0.44, 0.002) * below(abs(z - 0.655), 0.009, 0.001)
        toes = below(z, 0.022, 0.004) * below(-self.outward[..., 0], -0.2, 0.2)
        toes *= below(np.cos((y - np.where(x > 0, 0.053, 0.081)) / 0.014 * 2 * np.pi + np.pi), -0.85, 0.12)
        ray = self.left - EYE
        gaze = np.array([0.84, 0.53, 0.1])
        off_gaze = np.linalg.norm(ray - (ray @ gaze)[..., None] * gaze, axis=-1) + 9 * (ray @ gaze < 0)
        off_gaze += 9 * (np.linalg.norm(ray, axis=-1) > 2 * EYE_RADIUS)
        glint = below(np.linalg.norm(np.cross(ray - [0, -0.001, 0.003], gaze), axis=-1), 0.0012, 0.0004)
        return paint(
            colour,
            ("#a5746c", 0.65 * inner_ear * self.ear),
            ("#241c1a", 0.85 * np.maximum(lips, philtrum) * self.head + 0.5 * toes + 0.9 * below(z, 0.002, 0.0015)),
            (nose, self.near((0.462, 0.002, 0.672), 0.0165, 0.001)),
            ("#050505", self.near((0.464, 0.008, 0.669), 0.0045, 0.001)),
            ("#30231c", 0.55 * below(off_gaze, 0.012, 0.004)),
            ("#0f0c0b", below(off_gaze, 0.0095, 0.0008)),
            ("#55300f", below(off_gaze, 0.0068, 0.0006)),
            ("#060505", below(off_gaze, 0.0042, 0.0006)),
            ("#e8e8e8", 0.9 * glint * below(off_gaze, 0.008, 0.001)),
        )


def coats(c: Canvas) -> dict[str, np.ndarray]:
    chest_spots = c.near((0.235, 0.04, 0.44), 0.033, 0.008)
    cheeks = c.muzzle * below(c.z, 0.672, 0.006) + c.near((0.345, 0.048, 0.665), 0.02, 0.008)
    points = c.socks(0.17, 0.04) + cheeks + c.brows + chest_spots + c.near((0.31, 0, 0.61), 0.035, 0.01)
    trim = c.socks(0.13) + c.bib + c.blaze + c.tip + c.under * below(abs(c.x + 0.05), 0.22, 0.02)
    saddle = (
        below(-c.z, -0.41, 0.03) * below(c.x, 0.13, 0.03) * below(-c.x * (1 - c.tail) + 0.6 * (0.5 - c.z), 0.33, 0.03)
    )
    mask = c.muzzle + 0.8 * c.near(EYE, 0.018, 0.009) + 0.9 * c.ear
    eye_patches = (c.head + c.ear) * (1 - c.blaze) * (1 - c.muzzle) * below(-c.z, -0.665, 0.008)
    stripes = below(c.noise(0.009, 0.07, 0.07) + 0.4 * c.noise(0.012) + 0.3 * c.fur, 0.1, 0.5)
    layered = {
        "black": paint(BLACK, ("#3a3638", 0.5 * c.back)),
        "black_and_tan": paint(BLACK, (TAN, points)),
        "brindle": paint(
            "#96683e",
            ("#2e241f", 0.9 * stripes + 0.8 * c.muzzle),
            (WHITE, c.socks(0.04) + c.bib * below(c.z, 0.5, 0.02)),
        ),
        "liver": paint("#5d3622", ("#7a4a2c", 0.5 * c.back + 0.4 * c.ear)),
        "mask": paint("#cfab7c", (CREAM, 0.6 * (c.under + c.bib)), ("#94734e", 0.5 * c.back), (BLACK, mask)),
        "merle": paint(
            "#92959c",
            ("#5f6168", 0.7 * c.blotches(0.02, 0.4)),
            (BLACK, c.blotches(0.04, 0.55)),
            (WHITE, c.socks(0.07) + c.bib),
        ),
        "piebald": paint(
            WHITE, ("#9c5a2b", c.blotches(0.12, 0.1) * (1 - c.socks(0.28)) * (1 - c.head) * (1 - c.bib) + eye_patches)
        ),
        "red_and_white": paint(
            RED, ("#8d4a20", 0.5 * c.back), (WHITE, trim + c.socks(0.26) + c.muzzle + c.collar * below(c.y, 0.2, 0.01))
        ),
        "saddle": paint(
            "#b57d42", (CREAM, 0.5 * (c.under + c.socks(0.15, 0.06))), (BLACK, saddle + c.tail * c.back + 0.85 * mask)
        ),
        "spotted": paint(
            WHITE, (BLACK, below(-c.noise(0.017) - 0.08 * c.fur, -1.05, 0.07) + c.ear * c.blotches(0.02, -0.4))
        ),
        "tricolour": paint(TAN, (BLACK, saddle + c.tail), (WHITE, trim + c.socks(0.24) + c.muzzle + c.collar)),
        "yellow": paint(
            "#dbb67e", ("#c4924f", 0.5 * c.back + 0.8 * c.ear), (CREAM, 0.8 * (c.under + c.bib + 0.6 * c.muzzle))
        ),
    }
    return {name: c.finish(colour, "#3a221b" if name == "liver" else "#171516") for name, colour in layered.items()}


if __name__ == "__main__":
    for name, colour in coats(Canvas(Body.load(), 1024)).items():
        write_image(ASSETS / "coats" / f"{name}.jpg", np.rint(255 * colour.clip(0, 1)).astype(np.uint8), 90)
