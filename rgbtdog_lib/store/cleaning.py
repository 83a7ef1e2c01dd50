"""`rgbtdog clean`: the only place where finished work is deleted."""

from __future__ import annotations

import re
import shutil
from contextlib import suppress
from pathlib import Path

from filelock import Timeout

from rgbtdog_lib.store.files import check_stamp, read_json
from rgbtdog_lib.store.jobs import lock_of
from rgbtdog_lib.store.profiles import PROFILES

KEYED = re.compile(r"\w+-[0-9a-f]{16}")  # how results are named, in the cache and, by version 1, beside it


def unused(out: Path) -> list[Path]:
    """The results below `out`/runs that no notebook used when it last ran."""
    found = []
    for folder in (Path(out) / "runs" / name for name in PROFILES):
        used = set()
        for path in folder.glob("records/*/[!.]*.json"):
            check_stamp(path, record := read_json(path), "record")
            used |= set(record["used"])
        results = [path for path in (*folder.glob("*"), *folder.glob("cache/*")) if KEYED.fullmatch(path.name)]
        found += sorted(path for path in results if path.name not in used and not path.is_symlink())
    return found


def size_of(folder: Path) -> int:
    """In bytes."""
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def remove(result: Path) -> bool:
    """Delete one result, unless it is being made. Returns whether it did."""
    with suppress(Timeout), lock_of(result).acquire(timeout=0):
        shutil.rmtree(result)
        return True
    return False
