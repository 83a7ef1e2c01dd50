"""The one cache: a folder that belongs to one job. No other job overwrites it, and it resumes after a kill.

A command's `--out` is such a folder, and so is each result of a notebook, where `cached` only chooses the name.
"""

from __future__ import annotations

import inspect
import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from rgbtdog_lib.store.errors import InputError, log
from rgbtdog_lib.store.files import RECORD, check_stamp, content_hash, files_in, read_json, stamp, write_json
from rgbtdog_lib.store.keys import PLAIN, key_of
from rgbtdog_lib.store.parallel import mapped
from rgbtdog_lib.store.values import load_value, save_value

CODE = "library version"  # the entry of a job's record that holds the hash of its code and assets
SMALL_ENOUGH_TO_EDIT = (".json", ".md", ".yaml", ".txt", ".npz")  # or to replace by hand


def _do_chunk(function: Callable[[Any], Any], task: tuple[Path, Any]) -> None:
    path, item = task
    write_json(path, function(item))


@dataclass(frozen=True)
class Job:
    """A claim on a folder."""

    folder: Path
    done: bool  # an earlier run finished it

    @property
    def work(self) -> Path:
        """For what is only needed until the job is done."""
        return self.folder / ".work"

    def unfinished(self, items: Sequence[Any]) -> tuple[list[Path], list[tuple[Path, Any]]]:
        """The JSON file of each item's result, and the files still to be made, with their items."""
        paths = [self.work / f"{index}.json" for index in range(len(items))]
        return paths, [(path, item) for path, item in zip(paths, items) if not path.exists()]

    def chunks(self, function: Callable[[Any], Any], items: Sequence[Any], label: str, **where: Any) -> list[Path]:
        """A JSON file of `function(item)` for each item, made by workers. `where` takes `jobs` or `scheduler`."""
        paths, left = self.unfinished(items)
        for _ in mapped(partial(_do_chunk, function), left, label, **where):
            pass
        return paths


def _contents(folder: Path) -> list[Path]:
    """What lies in it, other than its record and what a file browser leaves there."""
    unseen = (RECORD, "thumbs.db", "desktop.ini")
    return [path for path in sorted(folder.glob("*")) if path.name[0] != "." and path.name.lower() not in unseen]


def _inventory(folder: Path) -> dict[str, Any]:
    """How many files each thing in it has, and the hash of each that someone might edit."""
    things = _contents(folder)
    return {
        "files": {path.name: len(files_in(path)) if path.is_dir() else 1 for path in things},
        "hashes": {path.name: content_hash(path) for path in things if path.suffix in SMALL_ENOUGH_TO_EDIT},
    }


def _is_whole(folder: Path, record: dict[str, Any]) -> bool:
    """Whether a finished job still has all of its files. If not, making them again must lose no one's edits."""
    now = _inventory(folder)
    lost = [name for name, count in record.get("files", {}).items() if now["files"].get(name, 0) < count]
    edited = [name for name, made in record.get("hashes", {}).items() if now["hashes"].get(name, made) != made]
    if lost and edited:
        raise InputError(f"{folder}: files are gone from {lost[0]}, and {edited[0]} was edited; choose a new folder")
    return not lost


def _earlier(folder: Path, what: dict[str, Any]) -> dict[str, Any] | None:
    """The folder's record if it is this same job's, or None if it is free. Anything else is refused."""
    if not (folder / RECORD).exists():
        if folder.is_file() or _contents(folder):
            raise InputError(f"{folder}: already holds something else; choose a new or empty folder")
        return None
    record = read_json(folder / RECORD)
    check_stamp(folder / RECORD, record, "job")
    changed = [key for key in what if record["what"].get(key) != what[key]]
    if not record["done"]:  # newer code may take over an unfinished job, and version 1 recorded less about one
        changed = [key for key in changed if key != CODE and (record["format_version"] > 1 or key in record["what"])]
    elif record["format_version"] == 1:
        changed = [CODE]
    if changed:
        raise InputError(f"{folder}: holds another run, with a different {changed[0]}; choose a new folder")
    return record


@contextmanager
def job(folder: Path, code: Any, **inputs: Any) -> Iterator[Job]:
    """Claim `folder` for running the function `code` on these inputs. It must be new, empty, or this same job's."""
    claim = Job(Path(folder).resolve(), done=False)
    what = {name.replace("_", " "): value for name, value in inputs.items()} | {CODE: code}
    what = json.loads(json.dumps({name: v if isinstance(v, PLAIN) else key_of(v) for name, v in what.items()}))
    record = _earlier(claim.folder, what)
    if record and record["done"] and _is_whole(claim.folder, record):
        log.info("%s is already done.", folder)
        yield Job(claim.folder, done=True)
        return

    claim.work.mkdir(parents=True, exist_ok=True)
    lock = FileLock(claim.work / "lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"{claim.folder}: another process is writing there") from None
    try:
        record = _earlier(claim.folder, what)  # again, now that no one else can write it
        if record and record["what"] != what:  # other code made these pieces; a checkpoint has a format, and stays
            for piece in claim.work.glob("*.json"):
                piece.unlink()
        write_json(claim.folder / RECORD, {**stamp("job"), "what": what, "done": False}, indent=1)
        yield claim
        for leftover in claim.folder.rglob(".partial-*"):
            leftover.unlink()
        write_json(claim.folder / RECORD, {**stamp("job"), "what": what, "done": True, **_inventory(claim.folder)}, 1)
    finally:
        lock.release()
    shutil.rmtree(claim.work)


def place_in(cache: Path, function: Callable[..., Any], *args: Any, **options: Any) -> Path:
    """The folder of one call: its function's name, and the key of its code and arguments."""
    name = "".join(letter for letter in getattr(function, "__name__", "") if letter.isalnum() or letter == "_")
    return cache / f"{name or 'step'}-{key_of(function, args, options)}"


def lock_of(place: Path) -> FileLock:
    """Held while a cached result is made or removed, so that a second process waits for it."""
    place.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(place.with_name(f".{place.name}.lock"))


def result_at(place: Path, function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """`function(*args, **options)`, computed at most once for its `place_in` a cache.

    A function that writes a job's folder is given `out`, and `cache` if it asks. Any other's value is stored.
    """
    parameters = inspect.signature(function).parameters
    with lock_of(place):
        if "out" in parameters:
            return function(*args, out=place, **options, **({"cache": place.parent} if "cache" in parameters else {}))
        with job(place, place.name) as claim:
            if not claim.done:
                save_value(place, function(*args, **options), place.parent)
        return load_value(place, place.parent)


def cached(cache: Path, function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """`function(*args, **options)`, from the folder `cache` if the same code has met the same arguments before."""
    return result_at(place_in(cache, function, *args, **options), function, *args, **options)


def check_space(folder: Path, needed: int) -> None:
    """Refuse at the start a job of this many bytes that the disk cannot hold."""
    folder = Path(folder).resolve()
    free = shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free
    if needed > free:
        raise InputError(
            f"{folder}: needs about {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB are free; "
            "`rgbtdog clean` removes results that no run uses"
        )
