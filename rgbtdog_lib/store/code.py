"""A hash of the library code that a module runs, so that an edit rebuilds only what it can change."""

from __future__ import annotations

import ast
import re
from functools import cache
from pathlib import Path

from rgbtdog_lib import __version__
from rgbtdog_lib.store.files import ASSETS, content_hash, fingerprint

PACKAGE = ASSETS.parent


def _name(path: Path) -> str:
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


# Read once, since a running program goes on with the code that it started with, whatever is edited later.
SOURCES = {_name(path): path.read_bytes() for path in PACKAGE.glob("**/*.py")}


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


@cache
def _read(module: str) -> tuple[str, set[str]]:
    """The module's hash, without its comments, docstrings and layout; and the library's modules that it imports."""
    tree = ast.parse(SOURCES[module])
    imports = set()
    for node in ast.walk(tree):
        if isinstance(node, (ast.Module, ast.ClassDef, ast.FunctionDef)):
            node.body = [statement for statement in node.body if not _is_docstring(statement)]
        elif isinstance(node, ast.ImportFrom) and node.module:
            imports |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return fingerprint(ast.dump(tree, annotate_fields=False)), imports & set(SOURCES)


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
