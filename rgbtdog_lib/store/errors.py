"""The one error that bad input raises, and the limits past which input is refused."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

MAX_PIXELS = 120_000_000  # of one photo
MAX_RENDER_SIZE = 4096  # pixels on a side
MAX_FRAMES = 1_000_000  # of one clip
MAX_KEYPOINTS = 256  # of one dog
MAX_SAMPLES = 10_000_000  # of one data set
MAX_TEXT_BYTES = 1_000_000_000  # of one label or motion file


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


def checked(name: str, value: Any, *shape: int | None) -> np.ndarray:
    """`value` as a finite float array of this shape, where None stands for any length."""
    import numpy as np  # here, so that `rgbtdog --help` need not wait for it

    wanted = "(" + ", ".join("any" if n is None else str(n) for n in shape) + ")"
    try:
        array = np.array(value, dtype=np.float64, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{name}: expected numbers of shape {wanted}") from None
    if array.ndim != len(shape) or any(n not in (None, m) for n, m in zip(shape, array.shape)):
        raise InputError(f"{name}: expected shape {wanted}, got {array.shape}")
    if not np.isfinite(array).all():
        raise InputError(f"{name}: expected finite numbers, got NaN or infinity")
    return array


def one_of(name: str, value: Any, choices: Any) -> None:
    """Refuse a value that is not among `choices`."""
    if value not in choices:
        raise InputError(f"{name}: expected one of {', '.join(map(str, choices))}; got {value!r}")


def within(name: str, value: float, low: float, high: float) -> None:
    """Refuse a number outside [low, high]."""
    if not low <= value <= high:
        raise InputError(f"{name}: expected {low:,} to {high:,}, got {value:,}")
