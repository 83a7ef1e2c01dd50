"""Eq. 1 for the coats of photographed dogs, of which each photo shows only a part. For non-commercial use."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.sparse.linalg import svds

from rgbtdog_lib.body.template import N_VERTICES, Body
from rgbtdog_lib.coat.atlas import Texture
from rgbtdog_lib.coat.vertices import Colours, furred
from rgbtdog_lib.store.errors import checked
from rgbtdog_lib.store.files import ASSETS, load_arrays, save_arrays

Seen = Float[np.ndarray, "2426"]  # how well each vertex was seen, from 0 to 1

COMPONENTS, ROUNDS = 40, 6
# A vertex differs from the space by about 0.1, and so do some 25 neighbours with it: hence 25 times 0.1 squared.
DOUBT = 0.25


def both_sides(colours: Colours, seen: Seen, body: Body) -> tuple[Colours, Seen]:
    """Each vertex with what is known of it and of its mirror twin."""
    twin = body.mirror[:N_VERTICES]
    weighted = colours * seen[:, None]
    return (weighted + weighted[twin]) / (seen + seen[twin] + 1e-9)[:, None], np.maximum(seen, seen[twin])


@dataclass(frozen=True, eq=False)
class PhotoCoats:
    """The mean and the principal components of coats without their light. Both sides of a dog are alike."""

    mean: Colours
    components: Float[np.ndarray, "gamma 2426 3"]  # each one standard deviation long

    @staticmethod
    @cache
    def shipped() -> PhotoCoats:
        """That of Stanford Dogs' training photos."""
        arrays, _ = load_arrays(ASSETS / "photo_coats.npz", "photo coats")
        return PhotoCoats(arrays["mean"].astype(np.float32), arrays["components"].astype(np.float32))

    def save(self, path: Path, **notes: Any) -> None:
        """Write an npz file, in half precision."""
        save_arrays(path, "photo coats", {name: array.astype("f2") for name, array in vars(self).items()}, **notes)

    @staticmethod
    def of(colours: Float[np.ndarray, "dog 2426 3"], seen: Float[np.ndarray, "dog 2426"]) -> PhotoCoats:
        """PCA with gaps: fill them with each dog's own mean, find the components, fill them from those, and so on."""
        weights = seen[..., None].astype(np.float32)
        filling = (weights * colours).sum(1, keepdims=True) / weights.sum(1, keepdims=True)
        for _ in range(ROUNDS):
            whole = (weights * colours + (1 - weights) * filling).astype(np.float32)
            mean = whole.mean(0)
            centred = (whole - mean).reshape(len(whole), -1)
            _, sizes, axes = svds(centred, min(COMPONENTS, len(whole) - 1), random_state=0)
            components = (sizes[:, None] * axes)[np.argsort(-sizes)] / (len(whole) - 1) ** 0.5
            space = PhotoCoats(mean, components.reshape(-1, *mean.shape))
            filling = np.stack([space.colours(space.gamma(*dog)) for dog in zip(colours, seen)])
        return space

    def gamma(self, colours: Colours, seen: Seen) -> Float[np.ndarray, "gamma"]:
        """The likeliest γ, given what was seen of a coat."""
        flat = self.components.reshape(len(self.components), -1)
        weighted = flat * np.repeat(seen, 3).astype(np.float32)
        return np.linalg.solve(weighted @ flat.T + DOUBT * np.eye(len(flat)), weighted @ (colours - self.mean).ravel())

    def colours(self, gamma: Float[np.ndarray, "gamma"]) -> Colours:
        """Eq. 1 on the vertices, with γ in standard deviations."""
        weights = checked("gamma", gamma, len(self.components)).astype(np.float32)
        return np.clip(self.mean + np.tensordot(weights, self.components, 1), 0, 1)

    def texture(self, gamma: Float[np.ndarray, "gamma"]) -> Texture:
        """Those colours, `furred`."""
        return furred(self.colours(gamma), Body.load())
