"""Our ground term: one floor, which holds up the paws, the rump or the chest by the dog's posture."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

from rgbtdog_lib.body.compiled import compiled
from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.floor import POSTURES, Floor
from rgbtdog_lib.body.skeleton import PARTS, ROOT, TOES, UP, J, paired, part_ids, span
from rgbtdog_lib.body.template import N_VERTICES, Body, Points
from rgbtdog_lib.fit.terms import Term, cauchy, cauchy_losses
from rgbtdog_lib.render.camera import view

# The camera's elevation and roll against the floor, in radians; and the floor's height over the root, in metres.
Tilt = Float[np.ndarray, "3"]

TILT_MEAN = (0.25, 0, 0)  # people look down at dogs by about this many radians, and hold the camera level
TILT_SPREAD = (0.25, 0.1, 100)  # radians, radians, and metres: its height is free
SOLE = 0.017  # metres from a toe's joint down to its pad
SINKING_SPREAD = 0.004  # metres by which a part may press into the floor
LEVEL_SPREAD, LEVEL_KNEE = 0.025, 1.5  # metres by which one hip or shoulder is typically above the other; spreads

# For each posture, the metres within which each support typically is of the floor: the four toes from the lowest to
# the highest, the rump, and the chest. Past its knee, in spreads, a support may simply be raised.
FREE = 1e3
_SUPPORTS = {
    "stand": ((0.008, 0.008, 0.012, 0.02, FREE, FREE), (4, 4, 3, 1, 1, 1)),
    "run": ((0.02, 0.05, 0.1, 0.15, FREE, FREE), (2, 2, 2, 2, 1, 1)),
    "jump": ((FREE, FREE, FREE, FREE, FREE, FREE), (1, 1, 1, 1, 1, 1)),
    "sit": ((0.004, 0.004, 0.004, 0.01, 0.015, FREE), (10, 10, 10, 3, 3, 1)),
    "lie": ((0.01, 0.012, 0.02, 0.05, 0.007, 0.007), (3, 3, 2, 1, 7, 7)),
}
_SPREADS, _KNEES = np.array([_SUPPORTS[posture] for posture in POSTURES]).transpose(1, 0, 2)
ANY_HEIGHT = 0.4  # metres over which a free support may lie
# The energy of each posture in itself: the normaliser of its supports' distributions. Without it, the posture that asks
# least of the dog would always win.
POSTURE_COSTS = 2 * np.log(np.minimum(_SPREADS, ANY_HEIGHT) / _SPREADS.min()).sum(1)
# The hips' height over the toes, as a share of the hind leg's length, says more surely than the supports whether a dog
# rests: they are costly from afar, yet forgive what stays far off. Between the two shares, either may be true.
FOLDED, STRAIGHT = 0.5, 0.7
_RESTS = np.isin(POSTURES, ("sit", "lie"))
COSTS_IF_FOLDED, COSTS_IF_STRAIGHT = 200.0 * ~_RESTS, 30.0 * _RESTS
_HIND_LEG = N_VERTICES + span("LeftLeg", "LeftToe")
_LEVEL = N_VERTICES + np.array([paired("Leg"), paired("Arm")])
_RUMP, _CHEST = 0, PARTS.index("torso")  # the regions that take the places of the background and the torso


def floor_normal(tilt: Tilt) -> Float[np.ndarray, "3 3"]:
    """Rows: the floor's normal in the camera's frame, its derivative by elevation, and its derivative by roll."""
    (cos_e, cos_r), (sin_e, sin_r) = np.cos(tilt[:2]), np.sin(tilt[:2])
    return np.array(
        [
            [cos_e * sin_r, -cos_e * cos_r, -sin_e],
            [-sin_e * sin_r, sin_e * cos_r, -cos_e],
            [cos_e * cos_r, cos_e * sin_r, 0],
        ]
    )


def elevation_and_roll(normal: Float[np.ndarray, "3"]) -> tuple[float, float]:
    """The camera's, in radians, against a floor with this normal in its frame."""
    return float(np.arcsin(-normal[2].clip(-1, 1))), float(np.arctan2(normal[0], -normal[1]))


def to_world(floor: Floor, root: Float[np.ndarray, "3"]) -> tuple[Rotation, Float[np.ndarray, "3"]]:
    """The turn and then the shift, in metres, that put a floor of the camera's frame at z = 0, under `root`."""
    turn = view(0, *elevation_and_roll(floor.normal)).inv()
    return turn, floor.heights(root) * UP - turn.apply(root)


@cache
def _regions(body: Body) -> Int[np.ndarray, "2426"]:
    """Each vertex's part; but the rump is the torso's rear with the thighs, and the chest its front with the elbows."""
    regions = np.zeros(N_VERTICES, int)
    regions[body.faces] = body.parts[:, None]
    is_behind = body.template[:N_VERTICES, 0] < body.template[N_VERTICES + J["Spine01"], 0]
    regions[(regions == _CHEST) & is_behind] = _RUMP
    regions[np.isin(regions, part_ids("hind_upper"))] = _RUMP
    regions[np.isin(regions, part_ids("front_upper"))] = _CHEST
    return regions


@compiled
def _lowest(heights: np.ndarray, regions: np.ndarray, count: int) -> np.ndarray:
    """The lowest vertex of each region, or -1 if it has none."""
    lowest = np.full(count, -1)
    for vertex in range(len(regions)):
        region = regions[vertex]
        if lowest[region] < 0 or heights[vertex] < heights[lowest[region]]:
            lowest[region] = vertex
    return lowest


class Footing(NamedTuple):
    """What is believed about how a dog is on its floor."""

    posture_costs: Float[np.ndarray, "posture"] = POSTURE_COSTS
    slack: float = 3.0  # times the spreads. With labels alone, a firmer floor costs 0.4 cm of 3D error on renders


def ground(points: Points, body: Body, tilt: Tilt, footing: Footing) -> tuple[Term, str]:
    """The term for whichever of POSTURES costs least, and that posture.

    Its supports rest on the floor, nothing sinks into it, and hips and shoulders tend to be level with it.
    """
    normal, root = floor_normal(tilt), N_VERTICES + ROOT
    heights = points @ normal[0] - (points[root] @ normal[0] + tilt[2])
    lowest = _lowest(heights, _regions(body), len(PARTS))
    toes = N_VERTICES + TOES[heights[N_VERTICES + TOES].argsort()]
    supports = np.append(toes, lowest[[_RUMP, _CHEST]])
    gaps = heights[supports] - SOLE * (supports >= N_VERTICES)
    spreads, knees = _SPREADS * footing.slack, np.maximum(_KNEES / footing.slack, 1)
    costs = cauchy_losses((gaps / spreads) ** 2, knees).sum(1)
    hind_leg = np.linalg.norm(np.diff(points[_HIND_LEG], axis=0), axis=1).sum()
    hips = (heights[root] - heights[toes[0]]) / hind_leg
    posture_costs = footing.posture_costs + (hips < FOLDED) * COSTS_IF_FOLDED + (hips > STRAIGHT) * COSTS_IF_STRAIGHT
    posture = (costs + posture_costs).argmin()

    # Each residual is the height of one point over another: over the root, less the floor's, or over its twin.
    sunk = lowest[(lowest >= 0) & (heights[lowest] < 0)]
    over_floor = np.append(supports, sunk)
    ids = np.vstack([np.column_stack([over_floor, np.full(len(over_floor), root)]), _LEVEL])
    spread = np.concatenate(
        [spreads[posture], np.full(len(sunk), SINKING_SPREAD * footing.slack), [LEVEL_SPREAD] * len(_LEVEL)]
    )
    knee = np.concatenate([knees[posture], np.full(len(sunk), FREE), [LEVEL_KNEE] * len(_LEVEL)])
    value = np.concatenate([gaps, heights[sunk], heights[_LEVEL[:, 0]] - heights[_LEVEL[:, 1]]]) / spread
    cost, weight = cauchy(value**2, knee)

    by_angles = (points[ids[:, 0]] - points[ids[:, 1]]) @ normal[1:].T
    by_tilt = np.column_stack([by_angles, -1.0 * (ids[:, 1] == root)]) / spread[:, None]
    along = np.array([normal[0], -normal[0]]) / spread[:, None, None]
    return Term(cost + posture_costs[posture], value, weight, ids, along, by_tilt), POSTURES[posture]


def touching(points: Points, elevation: float, roll: float) -> Tilt:
    """The floor of this slope that has the dog's lowest point on it."""
    heights = points @ floor_normal(np.array([elevation, roll]))[0]
    return np.array([elevation, roll, heights[:N_VERTICES].min() - heights[N_VERTICES + ROOT]])


def floor_at(dog: Dog, tilt: Tilt, footing: Footing) -> Floor:
    """The floor of a tilt, with the likeliest posture, moved by the little that puts the dog exactly on it."""
    _, posture = ground(dog.points() / dog.scale, dog.body, tilt, footing)
    return Floor.under(dog, floor_normal(tilt)[0], posture)


def find_floor(dog: Dog) -> Floor:
    """The likeliest floor under a dog, in the camera's frame, that was fitted without one."""
    points = dog.points() / dog.scale

    def energy(angles: np.ndarray) -> float:
        tilt = touching(points, *angles)
        return ground(points, dog.body, tilt, Footing())[0].cost + (((tilt - TILT_MEAN) / TILT_SPREAD) ** 2).sum()

    simplex = TILT_MEAN[:2] + np.vstack([np.zeros(2), np.diag(TILT_SPREAD[:2])])
    best = minimize(energy, simplex[0], method="Nelder-Mead", options={"initial_simplex": simplex, "xatol": 1e-3}).x
    return floor_at(dog, touching(points, *best), Footing())
