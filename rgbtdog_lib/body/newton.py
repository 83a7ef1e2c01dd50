"""The Gauss-Newton step that retargeting and fitting share."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float
from scipy.linalg.lapack import dposv

PIN = 1e12  # a stiffness so far above any other that it holds an unknown in place
OVERSHOOT = 0.02  # radians past a bound that are merely clipped, since solving again would change little
ROUNDS = 4  # of pinning and solving again; after that, what crosses is clipped


def bounded_step(
    hessian: Float[np.ndarray, "n n"],
    gradient: Float[np.ndarray, "n"],
    room_below: Float[np.ndarray, "n"],
    room_above: Float[np.ndarray, "n"],
    damping: Float[np.ndarray, "n"] | float = 0.0,
) -> Float[np.ndarray, "n"]:
    """The step to the minimum of a quadratic, with each unknown kept within its room to move.

    What would cross its bound is pinned there, and the others are solved again to make up for it.
    """
    room_downhill = np.where(gradient > 0, room_below, room_above)
    pinned = room_downhill < 1e-9
    allowed = np.zeros_like(gradient)
    for _ in range(ROUNDS):
        system = hessian.copy()
        system.flat[:: len(system) + 1] += damping + PIN * pinned  # its diagonal
        # LAPACK's Cholesky solver, called directly: scipy's checks would cost as much as the solve.
        _, step, failed = dposv(system.T, PIN * pinned * allowed - gradient, lower=True, overwrite_a=True)
        if failed:
            break
        allowed = np.minimum(np.maximum(step, -room_below), room_above)
        crossed = abs(step - allowed) > OVERSHOOT
        if not crossed.any():
            break
        pinned |= crossed
    return allowed
