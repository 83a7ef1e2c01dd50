"""An output folder that belongs to one job: never overwritten by another, and resumed after a kill."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from rgbtdog_lib.store.errors import InputError
from rgbtdog_lib.store.files import check_stamp, read_json, stamp, write_json
from rgbtdog_lib.store.parallel import mapped


def _is_content(path: Path) -> bool:
    """False for what a file browser leaves in a folder that it has shown."""
    return not path.name.startswith(".") and path.name.lower() not in ("thumbs.db", "desktop.ini")


def _do_chunk(function: Callable[[Any], Any], task: tuple[Path, Any]) -> None:
    write_json(task[0], function(task[1]))


@dataclass(frozen=True)
class Job:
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
        """A JSON file of `function(item)` for each item, made by workers."""
        paths, left = self.unfinished(items)
        for _ in mapped(partial(_do_chunk, function), left, label, **where):
            pass
        return paths


@contextmanager
def job(folder: Path, **what: Any) -> Iterator[Job]:
    """Claim `folder` for the job that `what` describes. It must be new, empty, or this same job's."""
    folder, what = Path(folder).resolve(), json.loads(json.dumps(what, default=str))
    record, work = folder / "job.json", folder / ".work"
    if folder.is_file() or (not record.exists() and any(map(_is_content, folder.glob("*")))):
        raise InputError(f"{folder}: already holds something else; choose a new or empty folder")
    done = False
    if record.exists():
        before = read_json(record)
        check_stamp(record, before, "job")
        if changed := [key for key in what if before["what"].get(key) != what[key]]:
            raise InputError(f"{folder}: holds another run, with a different {changed[0]}; choose a new folder")
        done = before["done"]
    if done:
        yield Job(folder, True)
        return
    work.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(work / "lock", timeout=0):
            write_json(record, {**stamp("job"), "what": what, "done": False}, 1)
            yield Job(folder, False)
            for leftover in folder.rglob(".partial-*"):
                leftover.unlink()
            write_json(record, {**stamp("job"), "what": what, "done": True}, 1)
    except Timeout:
        raise InputError(f"{folder}: another process is writing there") from None
    shutil.rmtree(work)


def check_space(folder: Path, needed: int) -> None:
    """Refuse at the start a job of this many bytes that the disk cannot hold."""
    folder = Path(folder).resolve()
    free = shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free
    if needed > free:
        raise InputError(f"{folder}: needs about {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB are free")
