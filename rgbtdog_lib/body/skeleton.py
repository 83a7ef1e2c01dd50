"""The 43 joints, the 25 parts, and how far each joint turns.

The dog's frame is +X forward, +Y to its left and +Z up, in metres. In the rest pose every joint's
axes are these axes, so a pose is one axis-angle vector a joint, in radians, relative to its parent:
Y pitches (positive swings a leg back and the nose down), Z turns left, and X rolls.
"""

from __future__ import annotations

import numpy as np
from jaxtyping import Float

Pose = Float[np.ndarray, "43 3"]
Poses = Float[np.ndarray, "frame 43 3"]

_ARM = ["Shoulder", "Arm", "ForeArm", "Wrist", "Hand", "Finger"]
_LEG = ["Leg", "LowerLeg", "Ankle", "Foot", "Toe"]
_CHAINS = [  # (parent of the first joint, joints), in the order of the RGBD-Dog skeleton
    (-1, ["Root", "Spine01", "Spine02"]),
    (2, [f"Left{name}" for name in _ARM]),
    (2, [f"Right{name}" for name in _ARM]),
    (2, ["Neck01", "Neck02", "Neck03", "Neck04", "Head", "Nose"]),
    (19, ["LeftEar", "LeftEarEnd"]),
    (19, ["RightEar", "RightEarEnd"]),
    (0, [f"Left{name}" for name in _LEG]),
    (0, [f"Right{name}" for name in _LEG]),
    (0, ["TailBase", *(f"Tail{i}" for i in range(1, 7)), "TailEnd"]),
]
JOINTS = tuple(name for _, chain in _CHAINS for name in chain)
J = {name: index for index, name in enumerate(JOINTS)}
PARENTS = np.array([J[name] - 1 if i else parent for parent, chain in _CHAINS for i, name in enumerate(chain)])
END_SITES = np.setdiff1d(np.arange(43), PARENTS)
# The 34 joints that a pose turns: the root's rotation is r, and an end site moves nothing.
MOVING = np.setdiff1d(np.arange(1, 43), END_SITES)
PAWS = np.array([J["LeftFinger"], J["RightFinger"], J["LeftToe"], J["RightToe"]])
EARS = np.array([J["LeftEar"], J["RightEar"]])
TAIL = np.arange(J["TailBase"], J["TailEnd"])

_LIMBS = {"front": ["upper", "lower", "pastern", "paw"], "hind": ["upper", "lower", "hock", "paw"]}
PARTS = (
    "background",
    "torso",
    *(f"{s}_{limb}_{p}" for limb, pieces in _LIMBS.items() for s in ("left", "right") for p in pieces),
    *("tail", "neck", "head", "muzzle", "left_ear", "right_ear", "left_eye", "right_eye"),
)
UNKNOWN = 255  # the part id of pixels that no one can vouch for


def mirror_order(names: tuple[str, ...]) -> np.ndarray:
    """For each name, the index of the same thing on the dog's other side."""
    swaps = {"Left": "Right", "Right": "Left", "left": "right", "right": "left"}
    others = [next((n.replace(a, b) for a, b in swaps.items() if a in n), n) for n in names]
    return np.array([names.index(other) for other in others])


MIRROR_JOINTS = mirror_order(JOINTS)
MIRROR_PARTS = np.concatenate([mirror_order(PARTS), np.arange(len(PARTS), 256)]).astype(np.uint8)


def mirror_pose(pose: Float[np.ndarray, "*batch 43 3"]) -> Float[np.ndarray, "*batch 43 3"]:
    """The pose as a mirror shows it."""
    return pose[..., MIRROR_JOINTS, :] * np.array([-1, 1, -1], pose.dtype)


def _limits() -> tuple[Pose, Pose]:
    degrees = {  # lowest and highest X, Y and Z of the left and middle joints
        ("Spine01", "Spine02"): (-25, 25, -30, 40, -35, 35),
        ("LeftShoulder",): (-15, 20, -35, 35, -20, 20),
        ("LeftArm",): (-30, 45, -75, 65, -35, 35),
        ("LeftForeArm",): (-12, 12, -125, 25, -25, 25),
        ("LeftWrist",): (-15, 15, -40, 150, -15, 15),
        ("LeftHand",): (-10, 10, -50, 70, -10, 10),
        ("Neck01", "Neck02", "Neck03", "Neck04"): (-20, 20, -25, 45, -30, 30),
        ("Head",): (-40, 40, -70, 50, -45, 45),
        ("LeftEar",): (-160, 25, -60, 90, -45, 70),
        ("LeftLeg",): (-30, 55, -115, 55, -35, 45),
        ("LeftLowerLeg",): (-15, 15, -50, 105, -20, 20),
        ("LeftAnkle",): (-15, 15, -100, 60, -15, 15),
        ("LeftFoot",): (-10, 10, -50, 90, -10, 10),
        ("TailBase",): (-25, 25, -50, 115, -55, 55),
        tuple(JOINTS[j] for j in TAIL[1:]): (-15, 15, -35, 50, -35, 35),
    }
    low, high = np.zeros((2, 43, 3))
    for names, ranges in degrees.items():
        for name in names:
            low[J[name]], high[J[name]] = np.radians(ranges).reshape(3, 2).T
    ends = mirror_pose(np.stack([low, high]))
    return np.minimum(low, ends.min(0)), np.maximum(high, ends.max(0))


LOWER, UPPER = _limits()
