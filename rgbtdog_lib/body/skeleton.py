"""The 43 joints, the 25 parts, and how far each joint turns.

The dog's frame is +X forward, +Y to its left and +Z up, in metres. In the rest pose every joint's
axes are these axes, so a pose is one axis-angle vector a joint, in radians, relative to its parent:
Y pitches (positive swings a leg back and the nose down), Z turns left, and X rolls.
"""

from __future__ import annotations

import numpy as np
from jaxtyping import Float, Int

Pose = Float[np.ndarray, "43 3"]
Poses = Float[np.ndarray, "frame 43 3"]

ROLL, PITCH, YAW = range(3)  # the components of a joint's axis-angle vector
FORWARD, LEFTWARD, UP = np.eye(3)
SIDES = ("Left", "Right")

_ARM = ["Shoulder", "Arm", "ForeArm", "Wrist", "Hand", "Finger"]
_LEG = ["Leg", "LowerLeg", "Ankle", "Foot", "Toe"]
_CHAINS = [  # each chain hangs from the joint named first; the order is the RGBD-Dog skeleton's
    (None, ["Root", "Spine01", "Spine02"]),
    ("Spine02", [f"Left{name}" for name in _ARM]),
    ("Spine02", [f"Right{name}" for name in _ARM]),
    ("Spine02", ["Neck01", "Neck02", "Neck03", "Neck04", "Head", "Nose"]),
    ("Head", ["LeftEar", "LeftEarEnd"]),
    ("Head", ["RightEar", "RightEarEnd"]),
    ("Root", [f"Left{name}" for name in _LEG]),
    ("Root", [f"Right{name}" for name in _LEG]),
    ("Root", ["TailBase", "Tail1", "Tail2", "Tail3", "Tail4", "Tail5", "Tail6", "TailEnd"]),
]
JOINTS = tuple(name for _, chain in _CHAINS for name in chain)
N_JOINTS = len(JOINTS)
J = {name: index for index, name in enumerate(JOINTS)}  # a joint's index by its name
PARENTS = np.array([J[parent] if parent else -1 for top, chain in _CHAINS for parent in [top, *chain[:-1]]])


def joints(*names: str) -> Int[np.ndarray, "joint"]:
    """The indices of these joints."""
    return np.array([J[name] for name in names])


def paired(*names: str) -> Int[np.ndarray, "joint"]:
    """The left and then the right joint of each name: `paired("Ear")` is LeftEar and RightEar."""
    return joints(*(side + name for name in names for side in SIDES))


def span(first: str, last: str) -> Int[np.ndarray, "joint"]:
    """The joints from `first` to `last`, both included."""
    return np.arange(J[first], J[last] + 1)


ROOT = J["Root"]
END_SITES = np.setdiff1d(np.arange(N_JOINTS), PARENTS)
# The 34 joints that a pose turns: the root's rotation is r, and an end site moves nothing.
MOVING = np.setdiff1d(np.arange(N_JOINTS), [ROOT, *END_SITES])
SPINE = span("Spine01", "Spine02")
NECK = span("Neck01", "Neck04")
NECK_AND_HEAD = span("Neck01", "Head")
EARS = paired("Ear")
TAIL = span("TailBase", "Tail6")
# Each of these runs front left, front right, hind left, hind right.
TOES = paired("Finger", "Toe")
PAWS = paired("Hand", "Foot")
WRISTS_AND_HOCKS = paired("Wrist", "Ankle")
ELBOWS_AND_STIFLES = paired("ForeArm", "LowerLeg")

_LIMBS = {"front": ["upper", "lower", "pastern", "paw"], "hind": ["upper", "lower", "hock", "paw"]}
PARTS = (
    "background",
    "torso",
    *(f"{side}_{limb}_{piece}" for limb, pieces in _LIMBS.items() for side in ("left", "right") for piece in pieces),
    *("tail", "neck", "head", "muzzle", "left_ear", "right_ear", "left_eye", "right_eye"),
)
UNKNOWN = 255  # the part id of pixels that no one can vouch for


def part_ids(*words: str) -> Int[np.ndarray, "part"]:
    """The ids of the parts whose names hold any of these words."""
    return np.array([index for index, name in enumerate(PARTS) if any(word in name for word in words)])


def mirror_order(names: tuple[str, ...]) -> Int[np.ndarray, "name"]:
    """For each name, the index of the same thing on the dog's other side."""
    swaps = {"Left": "Right", "Right": "Left", "left": "right", "right": "left"}

    def twin(name: str) -> str:
        return next((name.replace(side, other) for side, other in swaps.items() if side in name), name)

    return np.array([names.index(twin(name)) for name in names])


MIRROR_JOINTS = mirror_order(JOINTS)
MIRROR_PARTS = np.arange(UNKNOWN + 1, dtype=np.uint8)  # a look-up table for part maps
MIRROR_PARTS[: len(PARTS)] = mirror_order(PARTS)


def pose_of(angles: Float[np.ndarray, "102"]) -> Pose:
    """The pose whose MOVING joints have these angles."""
    pose = np.zeros((N_JOINTS, 3))
    pose[MOVING] = angles.reshape(-1, 3)
    return pose


def mirror_pose(pose: Float[np.ndarray, "*batch 43 3"]) -> Float[np.ndarray, "*batch 43 3"]:
    """The pose as a mirror shows it: a nod looks the same, and a roll and a turn go the other way."""
    return pose[..., MIRROR_JOINTS, :] * np.array([-1, 1, -1], pose.dtype)


# The lowest and highest roll, pitch and yaw of the left and middle joints, in degrees. They are
# authored: wide enough for the captured dogs to sit and lie, and no wider.
_RANGES = {
    ("Spine01", "Spine02"): ((-25, 25), (-30, 40), (-35, 35)),
    ("LeftShoulder",): ((-15, 20), (-35, 35), (-20, 20)),
    ("LeftArm",): ((-30, 45), (-75, 65), (-35, 35)),
    ("LeftForeArm",): ((-12, 12), (-125, 25), (-25, 25)),
    ("LeftWrist",): ((-15, 15), (-40, 150), (-15, 15)),
    ("LeftHand",): ((-10, 10), (-50, 70), (-10, 10)),
    ("Neck01", "Neck02", "Neck03", "Neck04"): ((-20, 20), (-25, 45), (-30, 30)),
    ("Head",): ((-40, 40), (-70, 50), (-45, 45)),
    ("LeftEar",): ((-160, 25), (-60, 90), (-45, 70)),
    ("LeftLeg",): ((-30, 55), (-115, 55), (-35, 45)),
    ("LeftLowerLeg",): ((-15, 15), (-50, 105), (-20, 20)),
    ("LeftAnkle",): ((-15, 15), (-100, 60), (-15, 15)),
    ("LeftFoot",): ((-10, 10), (-50, 90), (-10, 10)),
    ("TailBase",): ((-25, 25), (-50, 115), (-55, 55)),
    ("Tail1", "Tail2", "Tail3", "Tail4", "Tail5", "Tail6"): ((-15, 15), (-35, 50), (-35, 35)),
}


def _limits() -> tuple[Pose, Pose]:
    """The lowest and the highest pose, in radians, with the right side's limits mirrored from the left's."""
    ends = np.zeros((2, N_JOINTS, 3))
    for names, ranges in _RANGES.items():
        ends[:, joints(*names)] = np.radians(ranges).T[:, None]
    both_sides = np.concatenate([ends, mirror_pose(ends)])
    return both_sides.min(0), both_sides.max(0)


LOWER, UPPER = _limits()
