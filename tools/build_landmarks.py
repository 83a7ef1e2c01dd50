"""Learn where people click each keypoint on the model: python tools/build_landmarks.py DATA

Alternates fitting the training dogs with moving each landmark to where its labels fall. Each dog is
fitted without a quarter of its keypoints, and those correct the landmarks: a fit to a keypoint would
bend to it and hide the error. Run without DATA, it writes the anatomical first guess.
"""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np

from rgbtdog_lib.body.skeleton import PARTS, J
from rgbtdog_lib.body.template import N_VERTICES, Body
from rgbtdog_lib.fit.fitting import fit_dog
from rgbtdog_lib.labels import landmarks
from rgbtdog_lib.labels.collection import Collection
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.layouts import KEYPOINTS, MIRROR_KEYPOINTS
from rgbtdog_lib.store.files import ASSETS, save_arrays
from rgbtdog_lib.store.parallel import mapped

FLIP = np.array([1, -1, 1])
CONVENTIONS = ("animal-pose", "stanford-extra")


def first_guess(body: Body) -> dict[str, np.ndarray]:
    joints = body.template[N_VERTICES:]

    def nearest(point: np.ndarray, midline: bool = False) -> int:
        return np.linalg.norm((body.template[:N_VERTICES] - point) * [1, 1 + 99 * midline, 1], axis=1).argmin()

    eye = body.template[body.faces[body.parts == PARTS.index("left_eye")]].mean((0, 1))
    at_joint = {
        "left_front_paw": "LeftHand", "left_front_middle": "LeftWrist", "left_front_top": "LeftForeArm",
        "left_hind_paw": "LeftFoot", "left_hind_middle": "LeftAnkle", "left_hind_top": "LeftLowerLeg",
        "tail_base": "TailBase", "tail_tip": "TailEnd", "nose": "Nose", "left_ear_tip": "LeftEarEnd",
    }  # fmt: skip
    anchors = {name: N_VERTICES + J[joint] for name, joint in at_joint.items()} | {
        "left_eye": nearest(eye),
        "left_ear_base": nearest(joints[J["LeftEar"]] + [0.012, -0.018, -0.014]),
        "chin": nearest(joints[J["Nose"]] + [-0.03, 0, -0.05], True),
        "throat": nearest(joints[J["Head"]] + [0.03, 0, -0.11], True),
        "withers": body.withers,
    }
    anchors |= {name.replace("left", "right"): body.mirror[at] for name, at in anchors.items() if "left" in name}
    offsets = np.array([[0.02, 0, -0.012] if name.endswith("paw") else [0, 0, 0] for name in KEYPOINTS])
    spreads = {"eye": 0.015, "nose": 0.015, "paw": 0.025, "middle": 0.035, "tip": 0.03, "chin": 0.03, "base": 0.04}
    scatter = np.array([spreads.get(name.split("_")[-1], 0.05 if name.islower() else 0.035) for name in KEYPOINTS])
    arrays = {"anchors": np.array([anchors[name] if name in anchors else N_VERTICES + J[name] for name in KEYPOINTS])}
    return arrays | {
        f"{c}.{key}": v.copy() for c in CONVENTIONS for key, v in (("offsets", offsets), ("scatter", scatter))
    }


def normal_equations(task: tuple[int, LabelledDog]) -> np.ndarray:
    """For each keypoint, [A | b] such that A (its offset's change) = b best explains this dog's label."""
    landmarks.learned.cache_clear()
    landmarks.keypoint_rig.cache_clear()
    seed, labels = task
    hidden = labels.visible & (np.random.default_rng(seed).permutation(len(labels.xy)) % 4 == 0)
    fit = fit_dog(labels.but(visible=labels.visible & ~hidden))
    rig, x = landmarks.keypoint_rig(fit.dog.body, labels.layout), fit.dog.vector()
    points, world, system = rig.pose(x), rig.world_rotations(x), np.zeros((len(KEYPOINTS), 3, 4))
    for slot in np.flatnonzero(hidden & (fit.reason is None)):
        turn = np.tensordot(rig.weights[slot], world[rig.bones[slot]], 1)
        ray = np.column_stack([np.eye(2), -points[slot, :2] / points[slot, 2]])
        miss = (labels.xy[slot] - fit.keypoints[slot]) * points[slot, 2] / fit.camera.focal  # metres
        rows = ray @ turn
        system[labels.layout.indices[slot]] = rows.T @ np.column_stack([rows, miss]) / (1 + miss @ miss / 0.04**2)
    return system


def update(dogs: list[LabelledDog], seed: int, doubt: float) -> np.ndarray:
    """The change of each offset. `doubt` is how many labels of no change are added."""
    system = sum(mapped(normal_equations, [(seed * 10_000 + i, dog) for i, dog in enumerate(dogs)], "landmarks"))
    system = system + system[MIRROR_KEYPOINTS] * np.outer(FLIP, np.append(FLIP, 1))
    return np.linalg.solve(system[..., :3] + doubt * np.eye(3), system[..., 3:])[..., 0]


if __name__ == "__main__":
    arrays = first_guess(Body.load())
    save_arrays(ASSETS / "landmarks.npz", "landmarks", arrays)
    if len(sys.argv) > 1:
        photos = Collection(Path(sys.argv[1]) / "photos")
        many, few = (
            [dog for dog in dogs if photos.split_of(dog.file_name) == "train" and dog.visible.sum() >= 11]
            for dogs in (photos.animal_pose(), photos.stanford())
        )
        for seed in range(2):
            change = update(many, seed, 15)
            for name in CONVENTIONS:
                arrays[f"{name}.offsets"] += 0.7 * change
            save_arrays(ASSETS / "landmarks.npz", "landmarks", arrays)
        arrays["stanford-extra.offsets"] += update(few * 12, 2, 15)
        save_arrays(ASSETS / "landmarks.npz", "landmarks", arrays, dogs=[len(many), len(few)])
