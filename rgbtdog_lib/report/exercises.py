"""Check a student's answer."""

from __future__ import annotations

import os
from typing import Any

import numpy as np


def check(answer: Any, expected: Any, hint: str, tolerance: float = 1e-4) -> None:
    """Say whether `answer` is right. When the solutions are run, anything else is an error."""
    if answer is None or answer is ...:
        message = "Not answered yet."
    elif np.shape(answer) != np.shape(expected):
        message = f"Not yet: the answer has shape {np.shape(answer)}, and should have {np.shape(expected)}."
    elif not np.allclose(np.asarray(answer, float), np.asarray(expected, float), rtol=0, atol=tolerance):
        message = f"Not yet. {hint}"
    else:
        message = "Right."
    if message != "Right." and os.environ.get("RGBTDOG_SOLUTIONS"):
        raise AssertionError(message)
    print(message)
