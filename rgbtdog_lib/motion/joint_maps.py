"""Which of a capture's joints stands for each of ours."""

from __future__ import annotations

from pathlib import Path

from rgbtdog_lib.body.skeleton import JOINTS, PARENTS
from rgbtdog_lib.motion.bvh import Bvh
from rgbtdog_lib.store.errors import InputError, one_of
from rgbtdog_lib.store.files import read_json

JointMap = dict[str, str]  # our name to theirs


def _both_sides(middle: JointMap, limbs: JointMap) -> JointMap:
    sides = ("Left", "Right")
    return {**middle, **{s + ours: theirs.format(s) for s in sides for ours, theirs in limbs.items()}}


MANN = _both_sides(
    {"Root": "Hips", "Spine01": "Spine1", "Neck01": "Neck", "Head": "Head", "Nose": "Head_end"}
    | {"TailBase": "Tail", "Tail2": "Tail1", "Tail5": "Tail1_end"},
    {"Shoulder": "{}Shoulder", "Arm": "{}Arm", "ForeArm": "{}ForeArm", "Wrist": "{}Hand", "Hand": "{}Hand_end"}
    | {"Leg": "{}UpLeg", "LowerLeg": "{}Leg", "Ankle": "{}Foot", "Foot": "{}Foot_end"},
)
LABRADOR = _both_sides(
    {"Root": "b_Hips", "Spine01": "b_Spine1", "Spine02": "b_Spine3", "Neck01": "b__Neck", "Head": "b_Head"}
    | {"TailBase": "b_Tail001", "Tail1": "b_Tail002", "Tail2": "b_Tail003"},
    {"Shoulder": "b_{}Arm", "ForeArm": "b_{}ForeArm", "Wrist": "b_{}Hand", "Hand": "b_{}Finger"}
    | {"Leg": "b_{}LegUpper", "LowerLeg": "b_{}Leg", "Ankle": "b_{}Leg1", "Foot": "b_{}Ankle"},
) | {"LeftHand": "b__LeftFinger"}
REQUIRED = ("Head", *_both_sides({}, dict.fromkeys(["ForeArm", "Hand", "Leg", "Foot"], "")))


def match_joints(bvh: Bvh, joint_map: JointMap | Path | None = None) -> dict[str, int]:
    """Our joint names to the file's node indices, by a given map or a skeleton that we know."""
    if joint_map is None:
        if bvh.parents == PARENTS.tolist():  # RGBD-Dog's own skeleton, whose End Sites have no names
            return {name: index for index, name in enumerate(JOINTS)}
        joint_map = max(MANN, LABRADOR, key=lambda known: len(set(known.values()) & set(bvh.names)))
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
