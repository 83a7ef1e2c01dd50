"""Versioned files, written whole or not at all."""

from __future__ import annotations

import hashlib
import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from rgbtdog_lib.store.errors import MAX_TEXT_BYTES, InputError, reading

ASSETS = Path(__file__).parents[1] / "assets"
RECORD = "job.json"  # says what made the folder that it is in
CLOCK_TICK = 2  # seconds: on the coarsest file systems, two writes this close together have the same time

# The newest version of each stored format that this release reads, and the one that it writes.
VERSIONS = {
    "body": 1,
    "controls": 1,
    "breeds": 1,
    "coats": 1,
    "photo coats": 1,
    "guesser": 1,
    "motion": 1,
    "prior": 1,
    "landmarks": 1,
    "annotations": 2,
    "job": 2,
    "value": 1,
    "record": 1,
    "network": 1,
    "checkpoint": 1,
    "manifest": 1,
}


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary name to write to. It becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def files_in(folder: Path) -> list[Path]:
    """Every file at or below `folder`, sorted, without hidden files and folders."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: no such folder")
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(found)


def read_text(path: Path) -> str:
    """A UTF-8 text file, with or without a byte-order mark, with any line ends."""
    with reading(path, "UTF-8 text"):
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_TEXT_BYTES:,} bytes")
        return path.read_text(encoding="utf-8-sig")


def write_text(path: Path, text: str) -> None:
    """As UTF-8, whole or not at all."""
    with atomic(path) as temporary:
        temporary.write_bytes(text.encode())


def read_json(path: Path) -> Any:
    """The content of a JSON file."""
    with reading(path, "valid JSON"):
        return json.loads(read_text(path))


def write_json(path: Path, content: Any, indent: int | None = None) -> None:
    """Strict JSON, whole or not at all."""
    write_text(path, json.dumps(content, indent=indent, allow_nan=False) + "\n")


def stamp(format: str) -> dict[str, Any]:
    """The header that every stored file carries."""
    return {"format": f"rgbtdog-{format}", "format_version": VERSIONS[format]}


def check_stamp(path: Path, header: Any, format: str) -> None:
    """Refuse a file of another format, or of a version that is newer than we know."""
    if not isinstance(header, dict) or header.get("format") != f"rgbtdog-{format}":
        raise InputError(f"{path}: not an RGBT-Dog {format} file")
    if header["format_version"] > VERSIONS[format]:
        raise InputError(
            f"{path}: {format} format version {header['format_version']} is newer than this "
            f"release reads ({VERSIONS[format]}); upgrade rgbtdog"
        )


def save_arrays(path: Path, format: str, arrays: Mapping[str, Any], **notes: Any) -> None:
    """An npz file of `arrays`, with `notes` in its JSON header."""
    header = np.frombuffer(json.dumps({**stamp(format), **notes}).encode(), np.uint8)
    with atomic(Path(path)) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, header=header, **arrays)


def load_arrays(path: Path, format: str) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The arrays and notes that `save_arrays` wrote. Nothing is ever unpickled."""
    with reading(path, f"an RGBT-Dog {format} file"), np.load(path, allow_pickle=False) as file:
        notes = json.loads(file["header"].tobytes())
        check_stamp(path, notes, format)
        arrays = {name: file[name] for name in file.files if name != "header"}
    return arrays, {key: value for key, value in notes.items() if key not in stamp(format)}


def fingerprint(*items: Any) -> str:
    """A short hash of arrays, the contents of files, and plain values."""
    digest = hashlib.sha256()
    for item in items:
        if isinstance(item, np.ndarray):
            digest.update(np.ascontiguousarray(item).data)
        elif isinstance(item, Path):
            with item.open("rb") as file:
                while block := file.read(2**20):
                    digest.update(block)
        else:
            digest.update(json.dumps(item, sort_keys=True, default=str).encode())
    return digest.hexdigest()[:16]


_HASHES: dict[tuple, str] = {}


def content_hash(path: Path) -> str:
    """Of what a file or folder holds, wherever it is. A file is read again only if it has been touched."""
    if path.is_dir():
        files = [file for file in files_in(path) if file.name != RECORD]
        return fingerprint([(file.relative_to(path).as_posix(), content_hash(file)) for file in files])
    if not path.exists():
        return "missing"
    status = path.stat()
    state = (path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    if state not in _HASHES or time.time() - status.st_ctime < CLOCK_TICK:
        _HASHES[state] = fingerprint(path)
    return _HASHES[state]


def check_same(path: Path | str, what: str, stored: str, current: str) -> None:
    """Parameters mean nothing without the model and prior that they were made with."""
    if stored != current:
        raise InputError(f"{path}: made with {what} {stored}, but the one in use is {current}")
