"""The regions of a dog, and which of them some labels say nothing about."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Int

from rgbtdog_lib.body.skeleton import part_ids
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.layouts import KEYPOINTS

LEGS = ("left front", "right front", "left hind", "right hind")
REGIONS = (*LEGS, "torso", "tail", "neck", "head")
ON_THE_RUMP = ("tail_base", "TailBase")  # these say nothing of where the tail goes


def region_of(keypoint: str) -> str:
    """Which of REGIONS a joint or a landmark belongs to."""
    name = keypoint.lower()
    side = "left" if name.startswith("left") else "right"
    words = {
        "tail": ("tail",),
        "neck": ("neck", "throat"),
        f"{side} hind": ("hind", "leg", "ankle", "foot", "toe"),
        f"{side} front": ("front", "shoulder", "arm", "wrist", "hand", "finger"),
        "torso": ("root", "spine", "withers"),
    }
    return next((region for region, keys in words.items() if any(key in name for key in keys)), "head")


# The region that a label on each of KEYPOINTS vouches for.
_VOUCHES_FOR = np.array(["torso" if name in ON_THE_RUMP else region_of(name) for name in KEYPOINTS])


def guessed_regions(labels: LabelledDog) -> list[str]:
    """Those in which no keypoint is labelled, so that a fit can only guess them. A leg vouches for the torso too."""
    seen = set(_VOUCHES_FOR[labels.layout.indices[labels.visible]])
    if seen & {*LEGS, "tail"}:
        seen.add("torso")
    if {"torso", "head"} <= seen:
        seen.add("neck")
    return [region for region in REGIONS if region not in seen]


def keypoints_in(regions: Sequence[str]) -> Bool[np.ndarray, "67"]:
    """Which of KEYPOINTS lie in these regions."""
    return np.isin(_VOUCHES_FOR, regions)


def parts_in(regions: Sequence[str]) -> Int[np.ndarray, "part"]:
    """The ids of the parts in these regions."""
    of_the_head = ("muzzle", "_ear", "_eye") if "head" in regions else ()
    return part_ids(*(region.replace(" ", "_") for region in regions), *of_the_head)
