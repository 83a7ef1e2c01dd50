"""The one error that bad input raises, and the limits past which input is refused."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

MAX_PIXELS = 120_000_000  # of one photo
MAX_RENDER_SIZE = 4096  # pixels on a side
MAX_FRAMES = 1_000_000  # of one clip
MAX_VIDEO_FRAMES = 50_000  # of one video, whose annotations.json then still opens
MAX_KEYPOINTS = 256  # of one dog
MAX_SAMPLES = 10_000_000  # of one data set
MAX_TEXT_BYTES = 1_000_000_000  # of one label or motion file
MAX_STEPS = 100_000_000  # of one training run
MAX_SEED = 2**32 - 1

NAMED_AT_MOST = 20  # bad entries that get a line each; more would scroll the first ones away

log = logging.getLogger("rgbtdog")


class InputError(ValueError):
    """Something the user supplied cannot be used. The message is one line that names it."""


@contextmanager
def reading(path: Path | str, what: str) -> Iterator[None]:
    """Report any failure to read `path` as an `InputError` that names the file and the cause."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except KeyError as error:
        raise InputError(f"{path}: not {what}: {error} is missing") from error
    except Exception as error:  # parsers raise many kinds, and all of them mean a damaged file
        raise InputError(f"{path}: not {what}: {' '.join(str(error).split())}") from error


def name_each(what: str, faults: Sequence[object]) -> None:
    """Warn of the bad entries that a job goes on without, such as `name_each("skipped", errors)`."""
    for fault in faults[:NAMED_AT_MOST]:
        log.warning("%s: %s", what, fault)
    if len(faults) > NAMED_AT_MOST:
        log.warning("%s: %d more", what, len(faults) - NAMED_AT_MOST)


def checked(name: str, value: Any, *shape: int | None) -> np.ndarray:
    """`value` as a finite float array of this shape, where None stands for any length."""
    import numpy as np  # here, so that `rgbtdog --help` need not wait for it

    wanted = "(" + ", ".join("any" if size is None else str(size) for size in shape) + ")"
    try:
        array = np.array(value, dtype=np.float64, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{name}: expected numbers of shape {wanted}") from None
    if array.ndim != len(shape) or any(size not in (None, found) for size, found in zip(shape, array.shape)):
        raise InputError(f"{name}: expected shape {wanted}, got {array.shape}")
    if not np.isfinite(array).all():
        raise InputError(f"{name}: expected finite numbers, got NaN or infinity")
    return array


def one_of(name: str, value: Any, choices: Any) -> None:
    """Refuse a value that is not among `choices`."""
    if value not in list(choices):
        raise InputError(f"{name}: expected one of {', '.join(map(str, choices))}; got {value!r}")


def within(name: str, value: float, low: float, high: float) -> None:
    """Refuse a number outside [low, high]."""
    if not low <= value <= high:
        raise InputError(f"{name}: expected {low:,} to {high:,}, got {value:,}")
