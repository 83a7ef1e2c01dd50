"""Are the breeds in proportion? One of the studies."""

from __future__ import annotations

import numpy as np
import pandas as pd

from rgbtdog_lib.body.breeds import IS_COAT
from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.skeleton import J, part_ids
from rgbtdog_lib.body.template import N_VERTICES
from rgbtdog_lib.store.runs import Run

OURS = {  # the learned breed for each of the standards' names
    "Pembroke Welsh Corgi": "pembroke",
    "Golden Retriever": "golden_retriever",
    "Labrador Retriever": "labrador_retriever",
    "German Shepherd Dog": "learned_german_shepherd",
    "Boxer": "boxer",
    "Miniature Schnauzer": "miniature_schnauzer",
}


def _ratios(dog: Dog) -> dict[str, float]:
    body = dog.body
    shape = dog.shape - body.of_controls(body.amounts @ dog.shape * IS_COAT)
    points, height = body.shaped(shape), body.height(shape)
    joints, floor = points[N_VERTICES:], points[:, 2].min()
    trunk = points[body.faces[np.isin(body.parts, part_ids("torso", "upper"))].ravel()]
    torso = points[body.faces[np.isin(body.parts, part_ids("torso"))].ravel()]
    lengths = {
        "body_length": np.ptp(trunk[trunk[:, 2] > joints[J["LeftForeArm"], 2], 0]),
        "back_length": joints[J["LeftShoulder"], 0] - joints[J["TailBase"], 0],
        "elbow_height": joints[J["LeftForeArm"], 2] - floor,
        "chest_depth": height - (torso[:, 2].min() - floor),
    }
    return {f"{name}_over_height": length / height for name, length in lengths.items()}


def breeds(run: Run) -> dict[str, dict[str, float]]:
    """Learned breeds without their fur, beside the ideals of their breed standards."""
    rows = {}
    for standard in pd.read_csv(run.data / "breeds/proportions.csv").itertuples():
        ratios = _ratios(Dog.of_breed(OURS[standard.breed])) if standard.breed in OURS else {}
        if standard.ratio in ratios:
            row = {"standard": np.nanmean([standard.min, standard.max]), "learned": ratios[standard.ratio]}
            row["the mean dog"] = _ratios(Dog())[standard.ratio]
            rows[f"{standard.breed}: {standard.ratio.replace('_', ' ')}"] = row
    return rows
