"""What people who study gaits measure: joint angles, paw contacts and the stride's time."""

from __future__ import annotations

import numpy as np
from jaxtyping import Bool, Float
from scipy import signal

from rgbtdog_lib.body.skeleton import ROOT, SIDES, TOES, UP, J, paired

Joints = Float[np.ndarray, "frame 43 3"]  # metres, with the floor at z = 0
Times = Float[np.ndarray, "frame"]  # seconds
Swings = Float[np.ndarray, "4 sample"]  # metres by which each of PAWS is ahead of the hips, at RATE

# Each angle is at the middle one of three joints, between the bones to the other two.
_ANGLES = {
    "shoulder": ("{}Shoulder", "{}Arm", "{}ForeArm"),
    "elbow": ("{}Arm", "{}ForeArm", "{}Wrist"),
    "carpus": ("{}ForeArm", "{}Wrist", "{}Hand"),
    "hip": ("Spine01", "{}Leg", "{}LowerLeg"),
    "stifle": ("{}Leg", "{}LowerLeg", "{}Ankle"),
    "hock": ("{}LowerLeg", "{}Ankle", "{}Foot"),
}
PAWS = ("left_front", "right_front", "left_hind", "right_hind")  # in the order of TOES

# A paw is down if it is this low, and not swinging forward under the body this fast. Height alone cannot tell: a
# walking dog lifts its paws by less than a fit's error. In the dog's own heights, and those a second.
LOW, SWINGING = 0.12, 0.25
STRIDES = (0.2, 2.0)  # seconds: the shortest and the longest
RATE = 120  # samples a second, at which strides are compared
LEAST_LIKENESS = 0.35  # the correlation of the paws' motion with itself a stride later
# Of the variance of the gap between two paws, that one frequency must explain. The worst rendered walks of the training
# clips reach this; a shuffling dog seldom does over so many strides.
LEAST_RHYTHM, FEWEST_STRIDES = 0.25, 3
PADDING = 16  # times a track's length: this gives the frequency to about a percent
LEAST_SWING = 0.04  # of the dog's height: the spread of a paw's place, fore and aft, in any gait


def joint_angles(joints: Joints) -> dict[str, Float[np.ndarray, "frame"]]:
    """In degrees, in 3D, where 180 is straight: `left_elbow` and so on."""
    angles = {}
    for side in SIDES:
        for name, three in _ANGLES.items():
            above, middle, below = (joints[:, J[joint.format(side)]] for joint in three)
            up, down = above - middle, below - middle
            sines, cosines = np.linalg.norm(np.cross(up, down), axis=1), (up * down).sum(1)
            angles[f"{side.lower()}_{name}"] = np.degrees(np.arctan2(sines, cosines))
    return angles


def reaches(joints: Joints) -> Float[np.ndarray, "frame 4"]:
    """The metres by which each of PAWS is ahead of the hips, along the floor."""
    left, right = paired("Leg")
    forward = np.cross(joints[:, left] - joints[:, right], UP)
    forward /= np.linalg.norm(forward, axis=1, keepdims=True) + 1e-12
    return np.einsum("fpx,fx->fp", joints[:, TOES] - joints[:, [ROOT]], forward)


def contacts(joints: Joints, times: Times, height: float) -> Bool[np.ndarray, "frame 4"]:
    """Whether each of PAWS is on the floor, for a dog this many metres high."""
    speeds = np.gradient(reaches(joints), times, axis=0) if len(times) > 1 else 0.0
    return (joints[:, TOES, 2] < LOW * height) & (speeds < SWINGING * height)


def _by_repeats(swings: Swings) -> float | None:
    """The seconds after which these repeat; or None, unless they plainly do within half of their time."""
    swings, count = signal.detrend(swings), swings.shape[1]
    products = sum(signal.correlate(swing, swing)[count - 1 :] for swing in swings)
    # Each lag's product is over the part that overlaps, so it is divided by that part's own size.
    energy = np.cumsum((swings**2).sum(0))
    likeness = products / (np.sqrt(energy[::-1] * (energy[-1] - np.append(0, energy[:-1]))) + 1e-12)
    lags, _ = signal.find_peaks(likeness[: min(count // 2, int(STRIDES[1] * RATE))], LEAST_LIKENESS)
    lags = lags[lags >= STRIDES[0] * RATE]
    if not len(lags):
        return None
    nearly_best = lags[likeness[lags] > 0.8 * likeness[lags].max()]  # two strides repeat about as well as one
    return float(nearly_best[0] / RATE)


def _by_steps(gaps: Float[np.ndarray, "2 sample"]) -> float | None:
    """Likewise, from the rhythm at which each pair of paws parts: twice a stride, whichever of them is ahead."""
    apart, count = signal.detrend(abs(gaps)), gaps.shape[1]
    hertz, power = signal.periodogram(apart, RATE, nfft=PADDING * count, scaling="spectrum")
    shares = power.sum(0) / (apart.var(1).sum() + 1e-12)
    peak = 1 + shares[1:].argmax()
    stride = float(2 / hertz[peak])
    longest = min(STRIDES[1], count / RATE / FEWEST_STRIDES)
    return stride if shares[peak] > LEAST_RHYTHM and STRIDES[0] < stride < longest else None


def stride_time(joints: Joints, times: Times, height: float) -> float | None:
    """The seconds after which the paws' motion repeats, if it plainly does. Left and right may be mixed up."""
    even = np.arange(times[0], times[-1], 1 / RATE)
    if len(even) < 2 * STRIDES[0] * RATE:
        return None
    swings = np.array([np.interp(even, times, reach) for reach in reaches(joints).T])
    if signal.detrend(swings).std() < LEAST_SWING * height:
        return None
    left, right = swings[::2], swings[1::2]
    gaps = left - right
    if (gaps**2).mean() < (signal.detrend(left + right) ** 2).mean():  # each pair swings together, as in a gallop
        return _by_repeats(swings)
    # If one paw always seems to be the one ahead, what repeats is a step, and not a stride.
    take_turns = (gaps.mean(1) ** 2).sum() < gaps.var(1).sum()
    return (take_turns and _by_repeats(swings)) or _by_steps(gaps)
