"""Authored gaits and postures: stand-ins for motion capture that are free for any use.

Each is a script for where the trunk, head and paws go; inverse kinematics finds the joint angles.
"""

from __future__ import annotations

from functools import cache

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation

from rgbtdog_lib.body.rig import Rig
from rgbtdog_lib.body.skeleton import PAWS, TOES, WRISTS_AND_HOCKS, J
from rgbtdog_lib.body.template import N_VERTICES, Body
from rgbtdog_lib.motion import ik
from rgbtdog_lib.motion.clip import MOTIONS, Clip
from rgbtdog_lib.store.parallel import one_thread

FPS = 30.0
# Hip height (m), trunk pitch, neck pitch (rad, nose down); then for front and hind: the paw's
# distance ahead of the hips (m), its height (m), and the lean of the bone above it (rad, paw forward).
POSTURES = {
    "stand": (0.465, 0.0, 0.15, 0.47, 0.0, 0.3, -0.11, 0.0, 0.05),
    "sniff": (0.465, 0.14, 1.6, 0.45, 0.0, 0.3, -0.08, 0.0, 0.1),
    "sit": (0.13, -0.8, 0.1, 0.38, 0.0, 0.3, 0.17, 0.0, 1.5),
    "lie": (0.16, -0.03, 0.0, 0.72, 0.0, 1.5, 0.17, 0.0, 1.5),
    "crouch": (0.33, -0.1, 0.4, 0.47, 0.0, 0.5, 0.05, 0.0, 0.8),
    "leap": (0.6, -0.55, 0.2, 0.55, 0.62, -0.9, -0.3, 0.22, -0.7),
    "fly": (0.85, 0.0, 0.45, 0.75, 0.6, 0.6, -0.35, 0.6, -1.0),
    "land": (0.7, 0.5, 0.55, 0.55, 0.02, 0.5, -0.12, 0.42, -0.1),
}
# Speed (m/s), strides a second, share of a stride on the ground, and each paw's phase.
GAITS = {
    "walk": (0.8, 1.4, 0.64, (0.2, 0.7, 0.0, 0.5)),
    "trot": (2.0, 2.2, 0.42, (0.5, 0.0, 0.0, 0.5)),
    "run": (4.5, 2.6, 0.25, (0.45, 0.57, 0.1, 0.0)),
}
_SCRIPTS = {
    "stand": ["stand", "stand", "sniff", "stand", "stand"],
    "sit": ["stand", "sit", "sit", "sit", "sit"],
    "lie": ["sit", "lie", "lie", "lie", "lie"],
    "jump": ["stand", "stand", "crouch", "leap", "fly", "land", "stand", "stand"],
}
_TRUNK, _HEAD = [0, 15, 4, 10, 25, 30], [19, 20, 21, 23]


def authored_clip(motion: str, seed: int = 0) -> Clip:
    """One performance of a motion in MOTIONS. The seed varies its style and where the dog looks."""
    random, body = np.random.default_rng([seed, MOTIONS.index(motion)]), Body.load()
    shape = body.breed("labrador")
    rest = body.shaped(shape)[N_VERTICES:]
    time = np.arange(0, 1.6 if motion == "jump" else 4, 1 / FPS)

    def drift(size: float) -> np.ndarray:
        return PchipInterpolator(np.linspace(0, time[-1], 5), random.normal(0, size, 5))(time)

    keys = np.array([POSTURES[name] for name in _SCRIPTS.get(motion, ["stand"] * 2)])
    script = PchipInterpolator(np.linspace(0, time[-1], len(keys)), keys)(time)
    hips, pitch, neck = script[:, :3].T
    ahead, lift, lean = (script[:, [3 + k, 3 + k, 6 + k, 6 + k]] for k in range(3))
    ahead += random.normal(0, 0.025, 4)
    travel = 1.6 * time * (motion == "jump")
    if motion in GAITS:
        speed, rate, duty, phases = GAITS[motion]
        speed *= random.uniform(0.85, 1.15)
        phase = (rate * time[:, None] - phases) % 1
        swing = ((phase - duty) / (1 - duty)).clip(0)
        reach = np.where(phase < duty, 0.5 - phase / duty, -0.5 * np.cos(np.pi * swing)) * speed * duty / rate
        ahead += reach + [0, 0, 0.06, 0.06]
        lift += (0.04 + 0.025 * speed) * np.sin(np.pi * swing)
        lean += 2 * reach - np.sin(np.pi * swing**0.7) * [1.5, 1.5, 0.2, 0.2]
        pitch += 0.13 * (motion == "run") * np.sin(2 * np.pi * (rate * time - 0.35))
        hips += 0.45 * np.sin(pitch) / 2 - 0.007 * speed
        neck, travel = neck + 0.35, speed * time
    root = np.column_stack([travel, 0 * time, hips])

    def turned(joints: list[int], about: int, *angles: np.ndarray) -> np.ndarray:
        matrices = Rotation.from_euler("xyz", np.column_stack(angles)).as_matrix()
        return (rest[joints] - rest[about]) @ matrices.transpose(0, 2, 1)

    trunk = root[:, None] + turned(_TRUNK, 0, drift(0.04), pitch, drift(0.04))
    look, neck = drift(0.15 if motion in GAITS else 0.55), neck + drift(0.2)
    skull = trunk[:, 1:2] + turned([J["Head"]], J["Neck01"], 0 * time, neck, 0.7 * look)
    head = skull + turned(_HEAD, J["Head"], drift(0.12), 0.55 * neck + drift(0.15), look)
    spread = rest[PAWS, 1] + np.outer((0.4 - hips).clip(0), [0.03, -0.03, 0.14, -0.14])
    paws = np.stack([travel[:, None] + ahead, spread, lift + 0.037], -1)
    length = np.linalg.norm(rest[WRISTS_AND_HOCKS] - rest[PAWS], axis=1)
    above = paws + length[:, None] * np.stack([-np.sin(lean), 0 * lean, np.cos(lean)], -1)
    stifles = (trunk[:, 4:] + above[:, 2:]) / 2 + [[0.15, 0.08, 0], [0.15, -0.08, 0]]  # clear of the belly
    rig = Rig.of(body).select(N_VERTICES + np.concatenate([_TRUNK, _HEAD, PAWS, WRISTS_AND_HOCKS, TOES[2:] - 3]))
    weights = np.repeat([1, 0.3, 1, 1, 2, 0.7, 0.25], [2, 2, 2, 4, 4, 4, 2])
    vectors = ik.solve(rig, shape, np.concatenate([trunk, head, paws, above, stifles], 1), weights)
    return Clip(f"{motion}_{seed}", "authored", FPS, vectors)


@cache
def authored_clips(takes: int = 6) -> list[Clip]:
    with one_thread():
        return [authored_clip(motion, seed) for motion in MOTIONS for seed in range(takes)]
