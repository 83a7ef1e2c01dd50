"""Store a result as a folder of JSON and arrays. Nothing is pickled, so opening one runs no code of its own."""

from __future__ import annotations

import json
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from rgbtdog_lib.store.code import SOURCES
from rgbtdog_lib.store.errors import InputError, reading
from rgbtdog_lib.store.files import atomic, check_stamp, read_json, stamp, write_text
from rgbtdog_lib.store.keys import PLAIN, one_copy

INLINE = 1000  # numbers: a smaller array goes into the JSON, since a file each would be slower


def _is_record(of_type: type) -> bool:
    """Whether it is one of the library's dataclasses or named tuples."""
    return of_type.__module__ in SOURCES and (is_dataclass(of_type) or hasattr(of_type, "_fields"))


def save_value(folder: Path, value: Any, top: Path) -> None:
    """Numbers, text, arrays, paths, the library's records, and lists and dicts of them.

    Paths below `top` are stored from there, so that it can be moved.
    """
    files: dict[int, str] = {}

    def packed(item: Any) -> Any:
        if isinstance(item, np.generic):
            return item.item()
        if isinstance(item, PLAIN):
            return item
        if isinstance(item, Path):
            path = item.absolute()
            return ["path", (path.relative_to(top) if path.is_relative_to(top) else path).as_posix()]
        if isinstance(item, np.ndarray) and item.size < INLINE:
            return ["array", item.dtype.str, item.shape, item.tolist()]
        if isinstance(item, np.ndarray):
            if id(item) not in files:
                files[id(item)] = f"{len(files)}.npy"
                with atomic(folder / files[id(item)]) as path:
                    np.save(path, item, allow_pickle=False)
            return ["file", files[id(item)]]
        if _is_record(type(item)):
            names = [field.name for field in fields(item)] if is_dataclass(item) else item._fields
            members = {name: packed(getattr(item, name)) for name in names}
            return ["record", type(item).__module__, type(item).__name__, members]
        if isinstance(item, dict):
            return ["dict", *([packed(key), packed(member)] for key, member in item.items())]
        if isinstance(item, (list, tuple)):
            return ["list" if isinstance(item, list) else "tuple", *map(packed, item)]
        raise InputError(f"a {type(item).__name__} cannot be stored; give numbers, text, arrays, paths, lists or dicts")

    write_text(folder / "value.json", json.dumps({**stamp("value"), "value": packed(value)}))


def load_value(folder: Path, top: Path) -> Any:
    """What `save_value` stored. Large arrays are mapped, so processes share them and read only what they use."""

    def unpacked(item: Any) -> Any:
        if not isinstance(item, list):
            return item
        tag, *rest = item
        if tag == "path":
            return top / rest[0]
        if tag == "array":
            dtype, shape, numbers = rest
            return np.array(numbers, dtype).reshape(shape)
        if tag == "file":
            return np.asarray(np.load(folder / Path(rest[0]).name, mmap_mode="c", allow_pickle=False))
        if tag == "record":
            module, name, members = rest
            if module not in SOURCES or not _is_record(of_type := getattr(import_module(module), name)):
                raise ValueError(f"{name} is not one of the library's records")
            record = of_type(**{key: unpacked(member) for key, member in members.items()})
            return one_copy(record) if getattr(of_type, "kept_once", False) else record
        if tag == "dict":
            return {unpacked(key): unpacked(member) for key, member in rest}
        return (list if tag == "list" else tuple)(map(unpacked, rest))

    content = read_json(path := folder / "value.json")
    with reading(path, "a stored result"):
        check_stamp(path, content, "value")
        return unpacked(content["value"])
