"""Which of a capture's joints stands for each of ours."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from rgbtdog_lib.body.skeleton import JOINTS, SIDES
from rgbtdog_lib.motion.bvh import Bvh
from rgbtdog_lib.store.errors import InputError, one_of
from rgbtdog_lib.store.files import read_json

JointMap = dict[str, str]  # our name to theirs


class KnownSkeleton(NamedTuple):
    """One that needs no joint map."""

    joints: JointMap
    head_axes: tuple[str, str]  # those of the head's own axes that point forward, and to the left


def _both_sides(limbs: JointMap) -> JointMap:
    return {side + ours: theirs.format(side) for side in SIDES for ours, theirs in limbs.items()}


MANN = KnownSkeleton(
    {"Root": "Hips", "Spine01": "Spine1", "Neck01": "Neck", "Head": "Head", "Nose": "Head_end"}
    | {"TailBase": "Tail", "Tail2": "Tail1", "Tail5": "Tail1_end"}
    | _both_sides({"Shoulder": "{}Shoulder", "Arm": "{}Arm", "ForeArm": "{}ForeArm", "Wrist": "{}Hand"})
    | _both_sides({"Hand": "{}Hand_end", "Leg": "{}UpLeg", "LowerLeg": "{}Leg", "Ankle": "{}Foot"})
    | _both_sides({"Foot": "{}Foot_end"}),
    ("x", "y"),
)
LABRADOR = KnownSkeleton(
    {"Root": "b_Hips", "Spine01": "b_Spine1", "Spine02": "b_Spine3", "Neck01": "b__Neck", "Head": "b_Head"}
    | {"TailBase": "b_Tail001", "Tail1": "b_Tail002", "Tail2": "b_Tail003"}
    | _both_sides({"Shoulder": "b_{}Arm", "ForeArm": "b_{}ForeArm", "Wrist": "b_{}Hand"})
    | {"LeftHand": "b__LeftFinger", "RightHand": "b_RightFinger"}
    | _both_sides({"Leg": "b_{}LegUpper", "LowerLeg": "b_{}Leg", "Ankle": "b_{}Leg1", "Foot": "b_{}Ankle"}),
    ("x", "z"),
)
REQUIRED = ("Head", *(side + name for side in SIDES for name in ("ForeArm", "Hand", "Leg", "Foot")))


def known_skeleton(bvh: Bvh) -> KnownSkeleton | None:
    """The skeleton that we know, if the file has all of its joints."""
    return next((known for known in (MANN, LABRADOR) if set(known.joints.values()) <= set(bvh.names)), None)


def match_joints(bvh: Bvh, joint_map: JointMap | Path | None = None) -> dict[str, int]:
    """Our joint names to the file's node indices, by a given map or a skeleton that we know."""
    if joint_map is None:
        if bvh.is_rgbd_dog:  # its End Sites have no names
            return {name: index for index, name in enumerate(JOINTS)}
        joint_map = (known_skeleton(bvh) or MANN).joints
    names = joint_map if isinstance(joint_map, dict) else read_json(Path(joint_map))
    if not isinstance(names, dict):
        raise InputError(f"{joint_map}: expected a JSON object from our joint names to the clip's")
    for ours, theirs in names.items():
        one_of("joint map", ours, JOINTS)
        if theirs not in bvh.names:
            raise InputError(f"{bvh.path}: has no joint {theirs!r} to stand for {ours}; give a joint map")
    if missing := [name for name in REQUIRED if name not in names]:
        raise InputError(f"{bvh.path}: the joint map leaves {', '.join(missing)} unmapped")
    return {ours: bvh.names.index(names[ours]) for ours in JOINTS if ours in names}
