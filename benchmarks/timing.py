"""What every benchmark shares. Results are ratios from one run; none of this is a test."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from rgbtdog_lib.learn.base import HALF
from rgbtdog_lib.report.tables import write_study


def seconds(function: Callable[[], Any], repeats: int = 20, warm: bool = True) -> float:
    """The median wall time, after one call that compiles and fills the caches."""
    if warm:
        function()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return sorted(times)[repeats // 2]


def record(name: str, method: str | None, rows: dict[str, dict[str, float]]) -> None:
    """Print the rows, and keep them where the notebooks and the docs read them."""
    machine = f"The processor has {'' if HALF else 'no '}bfloat16 instructions."
    write_study(f"speed_{name}", f"{method} {machine}", rows)
