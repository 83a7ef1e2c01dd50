"""Which keypoints each public data set labels, and in what order."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Int

from rgbtdog_lib.body.skeleton import JOINTS, N_JOINTS, mirror_order
from rgbtdog_lib.store.errors import one_of

# Where people click: StanfordExtra's 24 slots. A leg's top is its elbow or stifle; its middle, its wrist or hock.
LANDMARKS = (
    *("left_front_paw", "left_front_middle", "left_front_top", "left_hind_paw", "left_hind_middle", "left_hind_top"),
    *("right_front_paw", "right_front_middle", "right_front_top"),
    *("right_hind_paw", "right_hind_middle", "right_hind_top"),
    *("tail_base", "tail_tip", "left_ear_base", "right_ear_base", "nose", "chin", "left_ear_tip", "right_ear_tip"),
    *("left_eye", "right_eye", "withers", "throat"),
)
KEYPOINTS = JOINTS + LANDMARKS  # everything that a layout can name
THE_JOINTS, THE_LANDMARKS = slice(0, N_JOINTS), slice(N_JOINTS, None)  # where each lie in KEYPOINTS
MIRROR_KEYPOINTS = mirror_order(KEYPOINTS)
IGNORED = ""  # a slot that stands for none of KEYPOINTS


@dataclass(frozen=True)
class Layout:
    """What each slot of a label means."""

    name: str
    keypoints: tuple[str, ...]  # one of KEYPOINTS for each slot, or IGNORED
    titles: tuple[str, ...] = ()  # the data set's own words for them, if it has any

    @staticmethod
    def of(name: str, meanings: dict[str, str]) -> Layout:
        """From a data set's titles, in its order, to ours."""
        return Layout(name, tuple(meanings.values()), tuple(meanings))

    @property
    def indices(self) -> Int[np.ndarray, "slot"]:
        """Each slot's place in KEYPOINTS; an ignored slot gets the root's."""
        return np.array([KEYPOINTS.index(name or "Root") for name in self.keypoints])

    @property
    def used(self) -> Bool[np.ndarray, "slot"]:
        """Which slots are not ignored."""
        return np.array(self.keypoints) != IGNORED


JOINT_LAYOUT = Layout("rgbtdog", JOINTS)
STANFORD = Layout("stanford-extra", LANDMARKS)
EVERYTHING = Layout("stanford-extra", KEYPOINTS)  # the 43 joints, then the 24 landmarks as StanfordExtra places them

_LEG_POINTS = {"paw": "paw", "knee": "middle", "elbow": "top"}  # as Animal-Pose and Ultralytics call them
DOG_POSE = Layout.of(  # Ultralytics' names for StanfordExtra's slots
    "stanford-extra",
    {
        f"{their_end}_{side}_{their_point}": f"{side}_{end}_{point}"
        for side in ("left", "right")
        for their_end, end in (("front", "front"), ("rear", "hind"))
        for their_point, point in _LEG_POINTS.items()
    }
    | {"tail_start": "tail_base", "tail_end": "tail_tip"}
    | {name: name for name in LANDMARKS[LANDMARKS.index("left_ear_base") :]},
)

_FACE = {"left_eye": "left_eye", "right_eye": "right_eye", "nose": "nose"}
ANIMAL_POSE = Layout.of(
    "animal-pose",
    _FACE
    | {"left_ear": "left_ear_base", "right_ear": "right_ear_base"}
    | {
        f"{side}_{their_end}_{their_point}": f"{side}_{end}_{_LEG_POINTS[their_point]}"
        for their_point in ("elbow", "knee", "paw")
        for their_end, end in (("front", "front"), ("back", "hind"))
        for side in ("left", "right")
    }
    | {"throat": "throat", "withers": "withers", "tailbase": "tail_base"},
)
ANIMAL_POSE_XML = Layout.of(  # the first release, and its conversions to COCO
    "animal-pose",
    {"L_Eye": "left_eye", "R_Eye": "right_eye", "L_EarBase": "left_ear_base", "R_EarBase": "right_ear_base"}
    | {"Nose": "nose", "Throat": "throat", "TailBase": "tail_base", "Withers": "withers"}
    | {
        f"{their_side}_{their_end}_{their_point.title()}": f"{side}_{end}_{_LEG_POINTS[their_point]}"
        for their_point in ("elbow", "knee", "paw")
        for their_end, end in (("F", "front"), ("B", "hind"))
        for their_side, side in (("L", "left"), ("R", "right"))
    },
)
ANIMAL_POSE_WEB = Layout(  # the XML files of its web photos have shorter names for the ears and the tail
    "animal-pose", ANIMAL_POSE_XML.keypoints, tuple(title.replace("Base", "") for title in ANIMAL_POSE_XML.titles)
)

# AP-10K names each point of a leg after the joint above the one that it marks: its elbow is the wrist.
_AP10K_FRONT = {"shoulder": "front_top", "elbow": "front_middle", "front_paw": "front_paw"}
_AP10K_HIND = {"hip": "hind_top", "knee": "hind_middle", "back_paw": "hind_paw"}
AP10K = Layout.of(
    "ap10k",
    _FACE
    | {"neck": "Neck02", "root_of_tail": "tail_base"}
    | {
        f"{side}_{theirs}": f"{side}_{ours}"
        for leg in (_AP10K_FRONT, _AP10K_HIND)
        for side in ("left", "right")
        for theirs, ours in leg.items()
    },
)

_BADJA_SLOTS = {  # of the 37 joints of the SMAL model, those that BADJA labels
    **{8: "RightForeArm", 9: "RightWrist", 10: "RightHand", 12: "LeftForeArm", 13: "LeftWrist", 14: "LeftHand"},
    **{18: "RightLowerLeg", 19: "RightAnkle", 20: "RightFoot", 22: "LeftLowerLeg", 23: "LeftAnkle", 24: "LeftFoot"},
    **{15: "Neck01", 25: "tail_base", 28: "Tail3", 31: "tail_tip"},
    **{32: "chin", 33: "nose", 35: "right_ear_tip", 36: "left_ear_tip"},
}
BADJA = Layout("badja", tuple(_BADJA_SLOTS.get(slot, IGNORED) for slot in range(max(_BADJA_SLOTS) + 1)))

LAYOUTS = {layout.name: layout for layout in (JOINT_LAYOUT, STANFORD, ANIMAL_POSE, AP10K)}


def layout_named(name: str) -> Layout:
    """One of LAYOUTS."""
    one_of("layout", name, LAYOUTS)
    return LAYOUTS[name]
