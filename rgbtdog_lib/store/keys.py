"""A result's key: a hash of the content of everything that goes into it."""

from __future__ import annotations

import inspect
import sys
from dataclasses import fields, is_dataclass
from functools import partial
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any, TypeVar

import numpy as np

from rgbtdog_lib.store.code import SOURCES, code_hash, instructions_of
from rgbtdog_lib.store.errors import InputError
from rgbtdog_lib.store.files import content_hash, fingerprint

Hashed = TypeVar("Hashed")
PLAIN = (type(None), bool, int, float, str)


def _is_installed(module: str) -> bool:
    """Whether a module is Python's or another package's, and so not the user's own."""
    file = getattr(sys.modules.get(module), "__file__", None) or sys.prefix
    return module != "__main__" and file.startswith((sys.prefix, sys.base_prefix))


class _Describer:
    """Turns any value into plain ones that are equal only if its content is."""

    def __init__(self) -> None:
        self.code: dict[Any, Any] = {}  # each function, class and module that has been met

    def __call__(self, value: Any) -> Any:
        if isinstance(value, PLAIN):
            return value
        if isinstance(value, Path):
            return content_hash(value)
        if hasattr(value, "detach") and not isinstance(value, type):  # a torch tensor
            value = value.detach().cpu().numpy()
        if isinstance(value, (np.ndarray, np.generic)):
            return [str(value.dtype), value.shape, fingerprint(np.asarray(value))]
        if isinstance(value, (list, tuple)):
            return list(map(self, value))
        if isinstance(value, (set, frozenset)):
            return sorted(fingerprint(self(item)) for item in value)
        if isinstance(value, dict):
            return self(list(value.items()))
        if isinstance(value, (bytes, range, slice, complex, type(...))):
            return repr(value)
        if isinstance(value, partial):
            return self([value.func, value.args, value.keywords])
        if isinstance(value, MethodType):
            return self([value.__func__, value.__self__])
        if isinstance(value, (type, ModuleType, np.ufunc)) or inspect.isroutine(inspect.unwrap(value)):
            return self._code(inspect.unwrap(value))
        return [self(type(value)), self(self._content(value))]

    @staticmethod
    def _content(value: Any) -> Any:
        if isinstance(getattr(value, "hash", None), str):
            return value.hash
        if is_dataclass(value):
            return [getattr(value, field.name) for field in fields(value)]
        if isinstance(value, np.random.Generator):
            return value.bit_generator.state
        if not hasattr(value, "__dict__"):
            raise InputError(f"a {type(value).__name__} cannot be part of a cached step; pass plain values or arrays")
        return vars(value)

    def _code(self, thing: Any) -> Any:
        """The library's code by its source; a notebook's by its instructions and all that they name."""
        if thing in self.code:
            return self.code[thing]
        module = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", None) or "builtins"
        self.code[thing] = name = getattr(thing, "__qualname__", thing.__name__)  # in case it names itself
        content: Any = None
        if module in SOURCES:
            content = code_hash(module)
        elif _is_installed(module):
            content = module
        elif isinstance(thing, FunctionType):
            names: set[str] = set()
            instructions = instructions_of(thing.__code__, names)
            named = {key: thing.__globals__[key] for key in sorted(names & set(thing.__globals__))}
            enclosed = [cell.cell_contents for cell in thing.__closure__ or ()]
            content = [instructions, thing.__defaults__, thing.__kwdefaults__, named, enclosed]
        elif isinstance(thing, ModuleType):
            content = Path(thing.__file__ or "")
        elif isinstance(thing, type):
            members = {
                key: getattr(member, "fget", getattr(member, "__func__", member)) for key, member in vars(thing).items()
            }
            content = [thing.__bases__, {key: m for key, m in members.items() if callable(m) or key[0] != "_"}]
        self.code[thing] = [name, fingerprint(self(content))]
        return self.code[thing]


def key_of(*values: Any) -> str:
    """A short hash of numbers, arrays, files and folders, functions, and any objects made of those.

    A path counts by what it holds, not by where it is. An object with a `hash` counts by that.
    """
    return fingerprint(_Describer()(values))


_COPIES: dict[tuple[type, str], Any] = {}


def one_copy(value: Hashed) -> Hashed:
    """The first object with this one's `hash` that the process met, and so all that has been cached for it."""
    return _COPIES.setdefault((type(value), value.hash), value)  # type: ignore[attr-defined]
