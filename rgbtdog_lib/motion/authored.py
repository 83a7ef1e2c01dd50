"""Authored gaits and postures: stand-ins for motion capture that are free for any use.

Each is a script for where the trunk, head and paws go; inverse kinematics finds the joint angles.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np
from jaxtyping import Float
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation

from rgbtdog_lib.body.rig import Rig
from rgbtdog_lib.body.skeleton import PAWS, ROOT, WRISTS_AND_HOCKS, J, joints, paired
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
TAKES = 6  # of each motion
JUMP_SECONDS, OTHER_SECONDS, JUMP_SPEED = 1.6, 4, 1.6
PAW_HEIGHT = 0.037  # metres from the floor to a planted paw's joint
STIFLES_OUT = np.array([[0.15, 0.08, 0], [0.15, -0.08, 0]])  # metres from the line of the leg: clear of the belly

_SPINE, _SHOULDERS, _HIPS = joints("Root", "Neck01"), paired("Arm"), paired("Leg")
_HEAD = joints("Head", "Nose", "LeftEar", "RightEar")
# The joints that a script places, and how firmly each is held there. The shoulder blades slide, so they are loose.
_PLACED = [
    (_SPINE, 1),
    (_SHOULDERS, 0.3),
    (_HIPS, 1),
    (_HEAD, 1),
    (PAWS, 2),
    (WRISTS_AND_HOCKS, 0.7),
    (paired("LowerLeg"), 0.25),
]


@dataclass
class _Script:
    """The columns of POSTURES for each frame, in metres and radians, and how far the dog has come."""

    hips: Float[np.ndarray, "frame"]
    pitch: Float[np.ndarray, "frame"]
    neck: Float[np.ndarray, "frame"]
    ahead: Float[np.ndarray, "frame 4"]
    lift: Float[np.ndarray, "frame 4"]
    lean: Float[np.ndarray, "frame 4"]
    travel: Float[np.ndarray, "frame"]


def _through_postures(motion: str, time: np.ndarray, random: np.random.Generator) -> _Script:
    keys = np.array([POSTURES[name] for name in _SCRIPTS.get(motion, ["stand"] * 2)])
    rows = PchipInterpolator(np.linspace(0, time[-1], len(keys)), keys)(time)
    trunk, front, hind = np.split(rows.T, 3)
    ahead, lift, lean = np.stack([front, front, hind, hind], -1)
    ahead += random.normal(0, 0.025, len(PAWS))  # no dog stands square
    return _Script(trunk[0], trunk[1], trunk[2], ahead, lift, lean, JUMP_SPEED * time * (motion == "jump"))


def _add_gait(script: _Script, motion: str, time: np.ndarray, random: np.random.Generator) -> None:
    """Each paw goes straight back while it is on the ground, and swings forward in an arc. The sizes are by eye."""
    speed, rate, duty, phases = GAITS[motion]
    speed *= random.uniform(0.85, 1.15)
    phase = (rate * time[:, None] - phases) % 1
    swing = ((phase - duty) / (1 - duty)).clip(0)  # from 0 at lift-off to 1 at touch-down
    stroke = speed * duty / rate
    reach = stroke * np.where(phase < duty, 0.5 - phase / duty, -0.5 * np.cos(np.pi * swing))
    script.ahead += reach + [0, 0, 0.06, 0.06]  # moving hind paws come further under the body
    script.lift += (0.04 + 0.025 * speed) * np.sin(np.pi * swing)
    script.lean += 2 * reach - np.sin(np.pi * swing**0.7) * [1.5, 1.5, 0.2, 0.2]  # wrists fold far more than hocks
    script.pitch += 0.13 * (motion == "run") * np.sin(2 * np.pi * (rate * time - 0.35))  # a gallop rocks
    script.hips += 0.45 * np.sin(script.pitch) / 2 - 0.007 * speed  # about the trunk's middle, and lower when fast
    script.neck += 0.35
    script.travel = speed * time


def authored_clip(motion: str, seed: int = 0) -> Clip:
    """One performance of a motion in MOTIONS. The seed varies its style and where the dog looks."""
    random, body = np.random.default_rng([seed, MOTIONS.index(motion)]), Body.load()
    shape = body.breed("labrador")
    rest = body.shaped(shape)[N_VERTICES:]
    time = np.arange(0, JUMP_SECONDS if motion == "jump" else OTHER_SECONDS, 1 / FPS)
    script = _through_postures(motion, time, random)
    if motion in GAITS:
        _add_gait(script, motion, time, random)

    def drift(radians: float) -> np.ndarray:
        """A slow random sway."""
        return PchipInterpolator(np.linspace(0, time[-1], 5), random.normal(0, radians, 5))(time)

    def turned(ids: np.ndarray, about: int, *roll_pitch_yaw: np.ndarray) -> np.ndarray:
        matrices = Rotation.from_euler("xyz", np.column_stack(roll_pitch_yaw)).as_matrix()
        return (rest[ids] - rest[about]) @ matrices.transpose(0, 2, 1)

    root = np.column_stack([script.travel, 0 * time, script.hips])[:, None]
    sway = drift(0.04), script.pitch, drift(0.04)
    spine, shoulders, hips = (root + turned(ids, ROOT, *sway) for ids in (_SPINE, _SHOULDERS, _HIPS))

    look = drift(0.15 if motion in GAITS else 0.55)
    neck = script.neck + drift(0.2)
    skull = spine[:, 1:] + turned(joints("Head"), J["Neck01"], 0 * time, neck, 0.7 * look)
    head = skull + turned(_HEAD, J["Head"], drift(0.12), 0.55 * neck + drift(0.15), look)

    crouch = (0.4 - script.hips).clip(0)  # the lower the hips, the wider the paws
    sideways = rest[PAWS, 1] + np.outer(crouch, [0.03, -0.03, 0.14, -0.14])
    paws = np.stack([script.travel[:, None] + script.ahead, sideways, script.lift + PAW_HEIGHT], -1)
    length = np.linalg.norm(rest[WRISTS_AND_HOCKS] - rest[PAWS], axis=1)
    above = paws + length[:, None] * np.stack([-np.sin(script.lean), 0 * script.lean, np.cos(script.lean)], -1)
    stifles = (hips + above[:, 2:]) / 2 + STIFLES_OUT

    targets = np.concatenate([spine, shoulders, hips, head, paws, above, stifles], 1)
    rig = Rig.of(body).select(N_VERTICES + np.concatenate([ids for ids, _ in _PLACED]))
    weights = np.concatenate([np.full(len(ids), float(weight)) for ids, weight in _PLACED])
    return Clip(f"{motion}_{seed}", "authored", FPS, ik.solve(rig, shape, targets, weights))


@cache
def authored_clips() -> list[Clip]:
    """Several takes of each of MOTIONS."""
    with one_thread():
        return [authored_clip(motion, seed) for motion in MOTIONS for seed in range(TAKES)]
