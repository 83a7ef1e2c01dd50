"""A progress bar for a terminal or a notebook, and none for a log file."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm.auto import tqdm

Item = TypeVar("Item")

DELAY = 1.0  # seconds before it shows, so that a short job leaves nothing behind


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """The same items. `total` is their number, if they do not know it."""
    is_watched = "ipykernel" in sys.modules or sys.stderr.isatty()
    return tqdm(items, label, total, leave=False, disable=not is_watched, delay=DELAY)
