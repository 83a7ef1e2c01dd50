"""The named shape controls, and the 11 authored builds that stand in for the paper's scans."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rgbtdog_lib.body.skeleton import EARS, N_JOINTS, PITCH, TAIL, Pose, mirror_pose

# Each build as amounts of each control added to the slim source hound. One unit of a control is
# roughly its standard deviation between breeds.
_TABLE = """
               dachs  grey  bull   pug  labr  shep  dane  chih corgi  span spitz
leg_length      -3.6   0.9  -2.5  -1.8  -0.5  -0.2   0.7  -1.1  -3.5  -1.1  -1.0
leg_thickness    1.2  -0.4   3.2   1.7   1.7   1.2   0.9   0.3   2.0   1.5   1.0
hind_length        0     0     0     0     0  -0.2     0     0     0     0     0
thigh_length     0.8   0.3   1.0   1.0   0.7   0.4   0.5   0.8   1.0   0.8   0.9
body_length      1.7   0.6  -0.9  -1.5   0.0   0.8   0.2  -1.0   0.8  -0.6  -1.3
girth            0.5  -0.5   3.8   2.5   1.6   0.8   0.8   0.7   1.6   1.0   1.0
chest_depth     -0.5   1.6   0.9   0.4   0.9   0.9   1.6  -0.7   0.0   0.5   0.0
belly            1.3  -1.0   1.8   1.8   1.4   0.7   0.1   0.6   1.6   1.1   1.3
neck_length     -0.2   1.3  -2.8  -2.6  -1.1  -0.5   0.9  -1.6  -1.3  -0.8  -1.4
neck_thickness   0.2  -0.7   3.4   2.8   1.4   0.8   0.8   0.4   1.2   0.6   1.0
head_size        1.4  -0.4   3.6   4.0   2.3   2.0   1.7   4.2   3.0   2.4   2.4
skull           -0.2  -1.0   2.6   2.8   0.8   0.3  -0.2   2.4   1.0   0.8   1.0
muzzle           0.4   1.2  -3.2  -3.9  -0.3   0.4   0.2  -2.2  -0.7  -0.9  -1.3
muzzle_depth    -0.2  -0.7   3.2   1.8   1.2   0.4   2.0  -0.6   0.0   1.3  -0.2
ear_size         3.4  -1.4  -1.6  -1.2   1.3   1.0   1.6   1.5   1.0   4.8  -1.0
ear_width        1.8  -1.0   0.0   0.4   1.4   0.5   0.8   1.5   1.2   1.8   0.0
tail_length     -0.6   0.6  -2.4  -1.3  -0.3   0.5   0.5  -0.6  -1.5  -1.6  -0.3
coat_body          0     0     0     0   0.3   0.9     0     0   1.2   1.3   3.2
coat_neck          0     0   0.2   0.3   0.1   1.0     0     0   1.3   0.7   3.2
coat_legs          0     0     0     0   0.1   0.5     0     0   0.6   2.6   1.5
coat_tail        0.2     0   0.7   0.9   1.1   2.2   0.2   0.3   2.2   1.2   4.2
"""
_ROWS = [line.split() for line in _TABLE.strip().splitlines()[1:]]
BUILD_CONTROLS = tuple(row[0] for row in _ROWS)  # what the builds are made of; a body file holds these
# What photographed dogs have, and the authored builds lack. Every body gets these same ones, after its own.
ADDED_CONTROLS = (
    *("youth", "loin_arch"),
    *("coat_skirt", "coat_bib", "coat_breeches", "coat_feet", "coat_head", "coat_beard", "coat_ears", "coat_plume"),
)
CONTROLS = BUILD_CONTROLS + ADDED_CONTROLS
IS_COAT = np.char.startswith(CONTROLS, "coat")  # the controls that are fur, not build
_AMOUNTS = np.array([row[1:] for row in _ROWS], float).T

# The left ear's rotation, in radians, for each way of carrying it.
EAR_CARRIAGE = {
    "pricked": (0.0, 0.0, 0.0),
    "folded": (-1.5, 1.2, -0.15),
    "hanging": (-2.4, 0.75, 0.1),
    "back": (-0.7, -0.8, 0.5),
}


def carriage(ears: str = "pricked", lift: float = 0.0, curl: float = 0.0) -> Pose:
    """The rest pose with these ears, and the tail raised and curled by these angles in radians."""
    pose = np.zeros((N_JOINTS, 3))
    pose[EARS[0]] = EAR_CARRIAGE[ears]
    pose += mirror_pose(pose)
    pose[TAIL[0], PITCH] = lift
    pose[TAIL[1:], PITCH] = curl / (len(TAIL) - 1)
    return pose


@dataclass(frozen=True)
class Breed:
    """One authored build."""

    controls: np.ndarray  # of BUILD_CONTROLS
    height: float  # at the withers, in metres
    pose: Pose  # how it carries its ears and tail
    coat: str


BREEDS = {
    name: Breed(amounts, height, carriage(*held), coat)
    for amounts, (name, height, held, coat) in zip(
        _AMOUNTS,
        [
            ("dachshund", 0.21, ("hanging", 0.6, 0.2), "black_and_tan"),
            ("greyhound", 0.72, ("back", -0.45, 0.3), "brindle"),
            ("bulldog", 0.37, ("folded", 0.1, 0.0), "piebald"),
            ("pug", 0.29, ("folded", 1.9, 4.2), "mask"),
            ("labrador", 0.58, ("hanging", 0.5, 0.1), "yellow"),
            ("german_shepherd", 0.61, ("pricked", -0.2, 0.0), "saddle"),
            ("great_dane", 0.78, ("hanging", -0.25, 0.2), "merle"),
            ("chihuahua", 0.18, ("pricked", 1.5, 1.6), "tricolour"),
            ("corgi", 0.28, ("pricked", 0.7, 0.4), "red_and_white"),
            ("spaniel", 0.39, ("hanging", 0.7, 0.0), "liver"),
            ("spitz", 0.44, ("pricked", 1.8, 2.4), "yellow"),
        ],
    )
}
