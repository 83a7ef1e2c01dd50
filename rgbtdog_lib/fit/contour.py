"""Match the model's outline to the mask's, which gives the silhouette term a gradient for free."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from PIL import Image
from scipy import ndimage

from rgbtdog_lib.body.compiled import compiled
from rgbtdog_lib.body.template import N_VERTICES, Body, Points
from rgbtdog_lib.labels.masks import Mask, box_of
from rgbtdog_lib.render.camera import Camera
from rgbtdog_lib.render.raster import vertex_normals
from rgbtdog_lib.render.renderer import fragments_of

SIDE = 90.0  # pixels: the root of the mask's area in the working picture. A leg is then still several pixels wide
SAMPLES = 160  # points on the mask's outline: one every few pixels
LONGEST = 5 * SIDE  # pixels of the working picture, however thin the dog
BORDER = 0.3 * SIDE  # pixels around the mask, in which a stray limb is still seen
EDGE_ON = 0.55  # a vertex is on a rim if its normal's part along the line of sight is below this
DEPTH_STEP = 0.05  # metres to what lies behind a rim, for it to be an edge within the dog, such as a leg's
# The squared pixels that are added to a match's distance when the two face at right angles, and when the
# vertex is on an edge within the dog, which a mask does not show.
FACING_COST, INNER_COST = 50.0, 30.0
VERTEX_SPACING = 3  # pixels that a match may slide along the outline for free
OUTSIDE_WEIGHT = 0.3  # of a vertex outside the mask, against a point of its outline: masks often lack a tail or a leg
SMOOTHING = 1.2  # pixels, over which the outline's direction is taken
BOX_WEIGHT = 2.0  # of each side of a box, against one point of an outline
AT_THE_EDGE = 0.02  # of √area: a box that comes this near the photo's edge may cut the dog


class Pulls(NamedTuple):
    """Vertices that should move by `-distance` along `normal`, in units of √area."""

    vertex: Int[np.ndarray, "pull"]
    normal: Float[np.ndarray, "pull 2"]
    distance: Float[np.ndarray, "pull"]
    weight: Float[np.ndarray, "pull"]


@compiled
def _rim(points: np.ndarray, normals: np.ndarray, xy: np.ndarray, depth: np.ndarray) -> tuple:
    """Vertices that are seen edge-on, their normals in the picture, and which have background beyond."""
    ids, outward, outer = (np.empty(N_VERTICES, np.int64), np.empty((N_VERTICES, 2)), np.empty(N_VERTICES, np.bool_))
    count = 0
    for i in range(N_VERTICES):
        u, v = points[i, 0] / points[i, 2], points[i, 1] / points[i, 2]
        if abs(normals[i, 0] * u + normals[i, 1] * v + normals[i, 2]) < EDGE_ON:
            nx, ny = normals[i, 0] - u * normals[i, 2], normals[i, 1] - v * normals[i, 2]
            length = np.sqrt(nx * nx + ny * ny) + 1e-12
            nx, ny = nx / length, ny / length
            x, y = xy[i, 0] + nx, xy[i, 1] + ny
            beyond = depth[int(y), int(x)] if 0 <= x < depth.shape[1] and 0 <= y < depth.shape[0] else 0.0
            if beyond == 0 or abs(beyond - points[i, 2]) > DEPTH_STEP:
                ids[count], outward[count, 0], outward[count, 1], outer[count] = i, nx, ny, beyond == 0
                count += 1
    return ids[:count], outward[:count], outer[:count]


@compiled
def _nearest(
    points: np.ndarray, normals: np.ndarray, others: np.ndarray, other_normals: np.ndarray, extra: np.ndarray
) -> np.ndarray:
    """For each point, the nearest of the others that faces the same way."""
    best = np.zeros(len(points), np.int64)
    for i in range(len(points)):
        lowest = np.inf
        for k in range(len(others)):
            cost = (points[i, 0] - others[k, 0]) ** 2 + (points[i, 1] - others[k, 1]) ** 2 + extra[k]
            cost += FACING_COST * (1 - normals[i, 0] * other_normals[k, 0] - normals[i, 1] * other_normals[k, 1])
            if cost < lowest:
                lowest, best[i] = cost, k
    return best


class Contour:
    """A mask in a small working picture. Where the photo's edge cuts the dog there is no outline."""

    def __init__(self, mask: Mask, camera: Camera) -> None:
        zoom, box = SIDE / np.sqrt(mask.sum()), box_of(mask)
        zoom = min(zoom, LONGEST / box[2:].max())
        low = np.maximum(box[:2] - BORDER / zoom, 0)
        high = np.minimum(box[:2] + box[2:] + BORDER / zoom, mask.shape[::-1])
        size = np.maximum((high - low) * zoom - 1e-6, 3).astype(int)
        self.camera, self.unit = camera.window(low[0], low[1], zoom, *size), zoom * np.sqrt(mask.sum())
        self.photo = np.array([-low, mask.shape[::-1] - low]) * zoom  # its corners in the working picture
        window = (*low, *np.minimum(low + size / zoom, high))
        cover = Image.fromarray(mask * np.uint8(255)).resize(tuple(size), Image.Resampling.BILINEAR, window)
        soft = np.array(cover) / 255
        inside = soft > 0.5

        # The signed distance to the outline, in pixels. Next to it, the soft cover places it within a pixel.
        depth, distance = ndimage.distance_transform_edt(inside), ndimage.distance_transform_edt(~inside)
        self.field = np.where(inside, 0.5 - depth, distance - 0.5)
        self.field = np.where(abs(self.field) < 0.6, 1.3 * (0.5 - soft), self.field)
        self.slope = np.stack(np.gradient(ndimage.gaussian_filter(self.field, SMOOTHING))[::-1], -1)
        self.slope /= np.linalg.norm(self.slope, axis=-1, keepdims=True) + 1e-9

        y, x = np.nonzero(inside & ~ndimage.binary_erosion(inside, border_value=1))
        chosen = np.random.default_rng(0).permutation(len(x))[:SAMPLES]
        x, y = x[chosen], y[chosen]
        self.normals = self.slope[y, x]
        self.outline = np.stack([x, y], 1) + 0.5 - self.normals * self.field[y, x, None]

    def pulls(self, points: Points, body: Body) -> Pulls:
        """What would bring the posed body's outline onto the mask's."""
        xy = self.camera.project(points)
        depth = fragments_of(points, body, self.camera).depth
        ids, outward, outer = _rim(points, vertex_normals(points, body.faces), xy, depth)
        if not len(ids):
            return Pulls(np.zeros(1, int), np.zeros((1, 2)), np.ones(1), np.full(1, SAMPLES))

        # Each point of the mask's outline pulls the nearest vertex on the model's.
        nearest = _nearest(self.outline, self.normals, xy[ids], outward, INNER_COST * ~outer)
        gap = xy[ids[nearest]] - self.outline
        across = (gap * self.normals).sum(1, keepdims=True)
        along = gap - across * self.normals
        slide = np.linalg.norm(along, axis=1, keepdims=True) + 1e-9
        gap = across * self.normals + along * np.maximum(1 - VERTEX_SPACING / slide, 0)
        length = np.linalg.norm(gap, axis=1) + 1e-9

        # Each vertex on the model's outline that lies outside the mask, and in the photo, is pulled in.
        edge = ids[outer]
        edge = edge[((xy[edge] > self.photo[0]) & (xy[edge] < self.photo[1])).all(1)]
        at = np.clip(xy[edge], 0.5, np.array(self.field.shape[::-1]) - 0.5)
        outside = ndimage.map_coordinates(self.field, (at - 0.5).T[::-1], order=1) + abs(xy[edge] - at).sum(1)
        x, y = at[outside > 0].astype(int).T
        return Pulls(
            np.append(ids[nearest], edge[outside > 0]),
            np.vstack([gap / length[:, None], self.slope[y, x]]),
            np.append(length, outside[outside > 0]) / self.unit,
            np.append(np.ones(len(gap)), np.full(len(x), OUTSIDE_WEIGHT)),
        )


class BoxOutline:
    """Without a mask, the labelled box still says how far the dog reaches on each side."""

    NORMALS = np.array([[-1.0, 0], [0, -1], [1, 0], [0, 1]])

    def __init__(self, box: Float[np.ndarray, "4"], scale: float, camera: Camera) -> None:
        self.camera, self.scale, self.reach = camera, scale, np.append(-box[:2], box[:2] + box[2:])
        clear = np.array([0, 0, camera.width, camera.height]) - self.reach
        self.weight = np.where(clear > AT_THE_EDGE * scale, BOX_WEIGHT, 0)

    def pulls(self, points: Points, body: Body) -> Pulls:
        """What would bring the farthest vertex on each side onto the box."""
        xy = self.camera.project(points[:N_VERTICES]).clip(0, (self.camera.width, self.camera.height))
        beyond = xy @ self.NORMALS.T - self.reach
        return Pulls(beyond.argmax(0), self.NORMALS, beyond.max(0) / self.scale, self.weight)
