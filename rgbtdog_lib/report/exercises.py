"""Check a student's answer, and tell the usual mistakes apart."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from rgbtdog_lib.report import answers

CLOSE = 1e-3  # of the largest number expected: single precision and another order of sums stay within this
ROUNDED = 0.02  # likewise, for an answer that is the right one with fewer digits
RIGHT = "Right."


def _numbers(value: Any) -> np.ndarray:
    return np.asarray(value.detach() if hasattr(value, "detach") else value, float)


def _is_right(answer: np.ndarray, expected: np.ndarray) -> bool:
    if answer.shape != expected.shape:
        return False
    size, miss = abs(expected).max() + 1e-9, abs(answer - expected).max()
    is_rounded = any(np.allclose(answer, expected.round(digits)) for digits in range(6))
    return bool(miss <= size * (ROUNDED if is_rounded else CLOSE))


def verdict(answer: Any, expected: Any, hint: str) -> str:
    """What to tell a student."""
    if answer is None or answer is ...:
        return "Not answered yet."
    if isinstance(answer, str):
        return "Not yet: that is text. Give the number itself, without quotes."
    try:
        given, wanted = _numbers(answer), _numbers(expected)
    except (TypeError, ValueError):
        return f"Not yet: that is a {type(answer).__name__}, and the answer is made of numbers."
    if _is_right(given, wanted):
        return RIGHT
    if _is_right(100 * given, wanted):
        return "Nearly: that is a fraction, and the question asks for a hundred times as much, such as a percentage."
    if given.size > 1 and any(_is_right(times * given.mean(), wanted) for times in (1, 100)):
        return "Nearly: those are the single values. Take their mean."
    if given.shape != wanted.shape:
        return f"Not yet: the answer has shape {given.shape}, and should have {wanted.shape}."
    return f"Not yet. {hint}"


def check(exercise: str | Callable[..., Any]) -> bool | None:
    """Say whether the notebook's variable of this name is right; or try out a function, and return whether it is.

    When the solutions are run, a wrong answer is an error.
    """
    notebook = inspect.stack(0)[1].frame.f_globals
    key = getattr(answers, exercise if isinstance(exercise, str) else exercise.__name__)
    expected = key(*(notebook[name] for name in inspect.signature(key).parameters))
    if isinstance(exercise, str):
        answer = notebook[exercise]
    else:
        arguments, expected = expected
        answer = exercise(*arguments)
    message = verdict(answer, expected, inspect.getdoc(key) or "")
    if message != RIGHT and os.environ.get("RGBTDOG_SOLUTIONS"):
        raise AssertionError(message)
    print(message)
    return None if isinstance(exercise, str) else message == RIGHT
