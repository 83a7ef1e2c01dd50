"""A trained pose prior, with the numpy twin of its decoder that the fast solver differentiates."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from rgbtdog_lib.body.compiled import compiled, exponential
from rgbtdog_lib.body.skeleton import Pose, pose_of
from rgbtdog_lib.body.template import Body
from rgbtdog_lib.store.errors import checked
from rgbtdog_lib.store.files import ASSETS, check_same, fingerprint, load_arrays, save_arrays
from rgbtdog_lib.store.keys import one_copy

LATENTS = 40  # the length of a code, as in the paper
LEAK = 0.2  # the slope of the networks' leaky ReLU, as in VPoser
WIDENING, LEAST_SPREAD = 1.4, 0.08  # times, and radians; chosen on the validation dogs' hidden keypoints
SHIPPED = ("captured", "authored")  # the first is for non-commercial use only


@compiled
def _angles(six: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Axis-angle vectors from the two matrix columns that the decoder gives, and their (3, 6) derivatives.

    Gram-Schmidt makes the columns into a frame b1, b2, b3. Moving the first column along b2 swings b1 that way,
    a turn about b3. Moving it along b3 turns the frame about -b2 and, as far as the second column leans on b1,
    about -b1. Moving the second along b3 turns it about b1. The inverse of the exponential's own Jacobian then
    takes each small turn to a change of the angles.
    """
    angles, slopes = np.empty((len(six), 3)), np.zeros((len(six), 3, 6))
    for j in range(len(six)):
        first, second = six[j, :3], six[j, 3:]
        n1 = np.sqrt((first * first).sum())
        b1 = first / n1
        lean = (b1 * second).sum()
        b2 = second - lean * b1
        n2 = np.sqrt((b2 * b2).sum())
        b2 /= n2
        b3 = np.cross(b1, b2)

        # A rotation matrix's skew part is its axis times the angle's sine, and its trace gives the cosine.
        sine = 0.5 * np.array([b2[2] - b3[1], b3[0] - b1[2], b1[1] - b2[0]])
        length = np.sqrt((sine * sine).sum()) + 1e-12
        angles[j] = sine * np.arctan2(length, (b1[0] + b2[1] + b3[2] - 1) / 2) / length

        inverse = np.linalg.inv(exponential(angles[j])[1])
        for axis in range(3):  # of the turn
            for entry in range(3):  # of the column that moves
                by_first = (b3[axis] * b2[entry] - b2[axis] * b3[entry] - b1[axis] * b3[entry] * lean / n2) / n1
                by_second = b1[axis] * b3[entry] / n2
                for angle in range(3):
                    slopes[j, angle, entry] += inverse[angle, axis] * by_first
                    slopes[j, angle, 3 + entry] += inverse[angle, axis] * by_second
    return angles, slopes


@dataclass(frozen=True, eq=False)
class PosePrior:
    """The VAE's weights; a Gaussian of the same poses, to compare with; and poses to start fits from."""

    arrays: dict[str, np.ndarray]
    notes: dict[str, Any]  # its data, licence and training

    kept_once = True  # see `one_copy`

    @staticmethod
    @cache
    def shipped(name: str = "captured") -> PosePrior:
        """One of SHIPPED."""
        return PosePrior.load(ASSETS / f"prior_{name}.npz")

    @staticmethod
    def load(path: Path | str) -> PosePrior:
        """A prior file, or a shipped prior by its name."""
        if str(path) in SHIPPED:
            return PosePrior.shipped(str(path))
        arrays, notes = load_arrays(Path(path), "prior")
        check_same(path, "model", notes["model"], Body.load().hash)
        return PosePrior(arrays, notes)

    def save(self, path: Path) -> None:
        """Write an npz file."""
        save_arrays(path, "prior", self.arrays, **self.notes)

    @cached_property
    def hash(self) -> str:
        """Of its weights. Fits name their prior by it."""
        return fingerprint(*self.arrays.values())

    @property
    def typical(self) -> tuple[Float[np.ndarray, "pose 3"], Float[np.ndarray, "pose 40"]]:
        """Poses to start fits from: the trunk's rotation in each, in radians, and its code."""
        return self.arrays["starts"][:, :3], self.arrays["starts"][:, 3:]

    @property
    def wide_covariance(self) -> Float[np.ndarray, "102 102"]:
        """The Gaussian's, in squared radians, widened since photographed dogs do more than the two captured ones."""
        covariance = self.arrays["covariance"]
        return WIDENING * covariance + LEAST_SPREAD**2 * np.eye(len(covariance))

    def __reduce__(self) -> tuple:
        return _unpickled, (self.arrays, self.notes)

    @cached_property
    def _layers(self) -> list[list[np.ndarray]]:
        return [[self.arrays[f"decoder.{i}.{k}"].astype(np.float32) for k in ("weight", "bias")] for i in (0, 2, 4)]

    def angles(self, z: Float[np.ndarray, "40"], slope: bool = False) -> tuple[Float[np.ndarray, "102"], Any]:
        """The moving joints' angles for a latent code and, if asked for, their (102, 40) Jacobian."""
        (w1, b1), (w2, b2), (w3, b3) = self._layers
        first = w1 @ z.astype(np.float32) + b1
        gate1 = np.where(first > 0, np.float32(1), np.float32(LEAK))
        second = w2 @ (first * gate1) + b2
        gate2 = np.where(second > 0, np.float32(1), np.float32(LEAK))
        angles, slopes = _angles((w3 @ (second * gate2) + b3).astype(float).reshape(-1, 6))
        if not slope:
            return angles.ravel(), None
        chain = w3 @ (gate2[:, None] * (w2 @ (gate1[:, None] * w1)))
        return angles.ravel(), (slopes @ chain.reshape(-1, 6, LATENTS)).reshape(-1, LATENTS)

    def decode(self, z: Float[np.ndarray, "40"]) -> Pose:
        """The pose of a latent code, in radians."""
        return pose_of(self.angles(checked("z", z, LATENTS))[0])


def _unpickled(arrays: dict[str, np.ndarray], notes: dict[str, Any]) -> PosePrior:
    """A worker gets the prior again with every task."""
    return one_copy(PosePrior(arrays, notes))
