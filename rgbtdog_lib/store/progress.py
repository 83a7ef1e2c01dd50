"""A progress bar for a terminal or a notebook, and none for a log file."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")

DELAY = 1.0  # seconds before it shows, so that a short job leaves nothing behind
UNWATCHED = "RGBTDOG_UNWATCHED"  # a variable that is set for a notebook which no one is looking at


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """The same items. `total` is their number, if they do not know it."""
    in_notebook = type(sys.stdout).__module__.startswith("ipykernel") and UNWATCHED not in os.environ
    file = sys.stdout if in_notebook else sys.stderr  # a notebook paints the second as an error
    return tqdm(items, label, total, False, file, disable=not (in_notebook or file.isatty()), delay=DELAY)
