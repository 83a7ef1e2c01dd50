"""The Gauss-Newton step that retargeting and fitting share."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float
from scipy.linalg.lapack import dposv

from rgbtdog_lib.body.skeleton import MOVING

# Where the angles of the moving joints are in a rig's parameter vector.
ANGLES = (3 + 3 * MOVING[:, None] + np.arange(3)).ravel()


def bounded_step(
    hessian: Float[np.ndarray, "n n"],
    gradient: Float[np.ndarray, "n"],
    room_below: Float[np.ndarray, "n"],
    room_above: Float[np.ndarray, "n"],
    damping: Float[np.ndarray, "n"] | float = 0.0,
) -> Float[np.ndarray, "n"]:
    """The step to the quadratic's minimum. What would cross its bound is held there instead."""
    pinned = np.where(gradient > 0, room_below, room_above) < 1e-9
    held = np.zeros_like(gradient)
    for _ in range(4):
        system = hessian.copy()
        system.flat[:: len(system) + 1] += damping + 1e12 * pinned
        _, step, failed = dposv(system.T, 1e12 * pinned * held - gradient, lower=True, overwrite_a=True)
        if failed:
            break
        held = np.minimum(np.maximum(step, -room_below), room_above)
        crossed = abs(step - held) > 0.02
        if not crossed.any():
            break
        pinned |= crossed
    return held
