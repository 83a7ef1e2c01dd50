"""A hash of the library code that a module runs, so that an edit rebuilds only what it can change."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

from rgbtdog_lib import __version__
from rgbtdog_lib.store.files import ASSETS, content_hash, fingerprint

PACKAGE = ASSETS.parent


def _name(path: Path) -> str:
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


# Read once, since a running program goes on with the code that it started with, whatever is edited later.
SOURCES = {_name(path): path.read_bytes() for path in PACKAGE.glob("**/*.py")}


def instructions_of(constant: Any, names: set[str]) -> Any:
    """Compiled code as plain values, without its line numbers. The names that it uses are added to `names`."""
    if isinstance(constant, frozenset):  # whose order changes from run to run
        return sorted(map(repr, constant))
    if not isinstance(constant, CodeType):
        return repr(constant)
    names.update(constant.co_names)
    inner = [instructions_of(each, names) for each in constant.co_consts]
    return [constant.co_code.hex(), constant.co_names, constant.co_varnames, inner]


@cache
def _read(module: str) -> tuple[str, set[str]]:
    """The module's hash, without its comments and docstrings; and the library's modules that it names."""
    names: set[str] = set()
    instructions = instructions_of(compile(SOURCES[module], module, "exec", optimize=2), names)
    imported = names & set(SOURCES)
    imported |= {f"{package}.{name}" for package in imported for name in names} & set(SOURCES)
    return fingerprint(instructions), imported


def _assets(module: str) -> list[Path]:
    """The shipped files that a module names after `ASSETS /`. A {field} in the name stands for anything."""
    names = re.findall(r'ASSETS / f?"([^"]+)"', SOURCES[module].decode())
    return [path for name in sorted(set(names)) for path in sorted(ASSETS.glob(re.sub(r"{\w+}", "*", name)))]


def code_hash(module: str) -> str:
    """Of one of the library's modules, all that it imports from the library, their assets, and the version."""
    used, waiting = set(), {module}
    while waiting:
        used |= waiting
        waiting = {other for name in waiting for other in _read(name)[1]} - used
    assets = {path for name in used for path in _assets(name)}
    return fingerprint(__version__, [_read(name)[0] for name in sorted(used)], list(map(content_hash, sorted(assets))))


def library_hash() -> str:
    """Of all of the library's code and assets."""
    return fingerprint([_read(name)[0] for name in sorted(SOURCES)], content_hash(ASSETS))
