"""Which keypoints each public data set labels, and in what order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rgbtdog_lib.body.skeleton import JOINTS, mirror_order
from rgbtdog_lib.store.errors import MAX_KEYPOINTS, InputError, one_of
from rgbtdog_lib.store.files import read_json

_SIDES, _LEGS = ("left", "right"), ("left_front", "right_front", "left_hind", "right_hind")
# StanfordExtra's 24 slots. A leg's top is its elbow or stifle; its middle, its wrist or hock.
LANDMARKS = (
    *(f"{s}_{end}_{p}" for s in _SIDES for end in ("front", "hind") for p in ("paw", "middle", "top")),
    *("tail_base", "tail_tip", "left_ear_base", "right_ear_base", "nose", "chin"),
    *("left_ear_tip", "right_ear_tip", "left_eye", "right_eye", "withers", "throat"),
)
KEYPOINTS = JOINTS + LANDMARKS  # everything that a layout can name
MIRROR_KEYPOINTS = mirror_order(KEYPOINTS)


@dataclass(frozen=True)
class Layout:
    name: str
    keypoints: tuple[str, ...]  # one of KEYPOINTS for each slot, or "" for a slot that we ignore
    titles: tuple[str, ...] = ()  # the data set's own words for them, if it has any

    @property
    def indices(self) -> np.ndarray:
        """Each slot's place in KEYPOINTS; an ignored slot gets the root's."""
        return np.array([KEYPOINTS.index(name or "Root") for name in self.keypoints])

    @property
    def used(self) -> np.ndarray:
        return np.array(self.keypoints) != ""


_FACE = ("left_eye", "right_eye", "nose")
_BADJA = {15: "Neck01", 25: "tail_base", 28: "Tail3", 31: "tail_tip", 32: "chin", 33: "nose"}
_BADJA |= {35: "right_ear_tip", 36: "left_ear_tip"}
for _slot, _side in ((8, "Right"), (12, "Left")):
    _BADJA |= {_slot + i: _side + name for i, name in enumerate(["ForeArm", "Wrist", "Hand"])}
    _BADJA |= {_slot + 10 + i: _side + name for i, name in enumerate(["LowerLeg", "Ankle", "Foot"])}

JOINT_LAYOUT = Layout("rgbtdog", JOINTS)
STANFORD = Layout("stanford-extra", LANDMARKS)
ANIMAL_POSE = Layout(
    "animal-pose",
    (
        *_FACE,
        "left_ear_base",
        "right_ear_base",
        *(f"{leg}_{p}" for p in ("top", "middle", "paw") for leg in _LEGS),
        "throat",
        "withers",
        "tail_base",
    ),
    (
        *_FACE,
        "left_ear",
        "right_ear",
        *(f"{leg}_{p}".replace("hind", "back") for p in ("elbow", "knee", "paw") for leg in _LEGS),
        "throat",
        "withers",
        "tailbase",
    ),
)
ANIMAL_POSE_XML = Layout(  # the first release, and its conversions to COCO
    "animal-pose",
    (
        "left_eye",
        "right_eye",
        "left_ear_base",
        "right_ear_base",
        "nose",
        "throat",
        "tail_base",
        "withers",
        *ANIMAL_POSE.keypoints[5:17],
    ),
    (
        "L_Eye",
        "R_Eye",
        "L_EarBase",
        "R_EarBase",
        "Nose",
        "Throat",
        "TailBase",
        "Withers",
        *(f"{leg}_{p}" for p in ("Elbow", "Knee", "Paw") for leg in ("L_F", "R_F", "L_B", "R_B")),
    ),
)
ANIMAL_POSE_WEB = replace(  # the XML files of its web photos have other names for three things
    ANIMAL_POSE_XML, titles=tuple(title.replace("Base", "") for title in ANIMAL_POSE_XML.titles)
)
AP10K = Layout(
    "ap10k",
    (*_FACE, "Neck02", "tail_base", *(f"{leg}_{p}" for leg in _LEGS for p in ("top", "middle", "paw"))),
    (
        *_FACE,
        "neck",
        "root_of_tail",
        *(f"{s}_{p}" for s in _SIDES for p in ("shoulder", "elbow", "front_paw")),
        *(f"{s}_{p}" for s in _SIDES for p in ("hip", "knee", "back_paw")),
    ),
)
BADJA = Layout("badja", tuple(_BADJA.get(slot, "") for slot in range(37)))
LAYOUTS = {layout.name: layout for layout in (JOINT_LAYOUT, STANFORD, ANIMAL_POSE, AP10K)}


def layout_named(name: str) -> Layout:
    one_of("layout", name, LAYOUTS)
    return LAYOUTS[name]


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def find_layout(path: Path, titles: Sequence[str] | int, given: str | None = None) -> Layout:
    """The layout of a label file, from its keypoints' names or, if it has none, their number.

    `given` is a layout's name, or a JSON file that maps the labels' names to KEYPOINTS (or to null).
    """
    count = titles if isinstance(titles, int) else len(titles)
    if count > MAX_KEYPOINTS:
        raise InputError(f"{path}: {count:,} keypoints a dog is past the limit of {MAX_KEYPOINTS}")
    if given and given.endswith(".json"):
        mapping = read_json(Path(given))
        if not isinstance(mapping, dict):
            raise InputError(f"{given}: expected a JSON object from your keypoint names to ours")
        names = tuple(mapping if isinstance(titles, int) else titles)
        for name in names:
            if name not in mapping:
                raise InputError(f"{given}: keypoint {name!r} of {path} is not mapped; use null to ignore it")
            one_of(f"{given}: {name}", mapping[name] or "Root", KEYPOINTS)
        layout = Layout("custom", tuple(mapping[name] or "" for name in names), names)
    elif isinstance(titles, int):
        # Twenty unnamed keypoints are ambiguous: Animal-Pose has had two orders.
        by_count = {43: JOINT_LAYOUT, 24: STANFORD, 17: AP10K}
        if not given and count not in by_count:
            raise InputError(f"{path}: cannot tell what its {count} keypoints are; give --layout")
        layout = layout_named(given) if given else by_count[count]
    else:
        for known in (*LAYOUTS.values(), ANIMAL_POSE_XML, ANIMAL_POSE_WEB, Layout("custom", KEYPOINTS)):
            ours = dict(zip(map(_plain, known.titles or known.keypoints), known.keypoints))
            if all(_plain(title) in ours for title in titles):
                return Layout(known.name, tuple(ours[_plain(title)] for title in titles), tuple(titles))
        if not given:
            odd = [title for title in titles if _plain(title) not in ours]
            raise InputError(f"{path}: unknown keypoint names, such as {odd[0]!r}; give --layout")
        layout = layout_named(given)
    if len(layout.keypoints) != count:
        raise InputError(f"{path}: has {count} keypoints a dog, but layout {given} has {len(layout.keypoints)}")
    return layout
