"""The 120 breeds whose builds and coats were learned from photos. They are for non-commercial use."""

from __future__ import annotations

from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache

import numpy as np
from jaxtyping import Float

from rgbtdog_lib.body.breeds import BREEDS
from rgbtdog_lib.body.skeleton import Pose
from rgbtdog_lib.store.errors import InputError
from rgbtdog_lib.store.files import ASSETS, load_arrays


@dataclass(frozen=True, eq=False)
class LearnedBreed:
    """What the photos of one breed have in common."""

    controls: Float[np.ndarray, "control"]
    height: float  # at the withers in metres: from the breed's standard, since photos do not show it
    pose: Pose  # how it carries its ears and tail
    colours: Float[np.ndarray, "2426 3"]  # of its commonest coat, on the vertices


@cache
def learned_breeds() -> dict[str, LearnedBreed]:
    """By Stanford Dogs' names. The four that an authored build also has start with `learned_`."""
    arrays, notes = load_arrays(ASSETS / "breeds.npz", "breeds")
    rows = zip(arrays["controls"], arrays["heights"].tolist(), arrays["poses"], arrays["colours"] / 255)
    names = [f"learned_{name}" if name in BREEDS else name for name in notes["names"]]
    return {name: LearnedBreed(*row) for name, row in zip(names, rows)}


def breed_named(name: str) -> str:
    """The key in BREEDS or `learned_breeds` of a name in any case, with spaces, hyphens or underscores."""
    key = name.strip().lower().replace(" ", "_").replace("-", "_")
    if key in BREEDS or key in learned_breeds():
        return key
    known = [*BREEDS, *learned_breeds()]
    near = [each for each in known if key in each] or get_close_matches(key, known, cutoff=0.4)
    raise InputError(f"breed: expected one of {len(known)}, such as {', '.join(near[:6] or BREEDS)}; got {name!r}")
