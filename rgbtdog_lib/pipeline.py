"""Run the paper's seven notebooks, or copy the course for a student."""

from __future__ import annotations

import shutil
import time
from pathlib import Path

from filelock import FileLock, Timeout

from rgbtdog_lib.store.errors import InputError, log
from rgbtdog_lib.store.lessons import lessons_of_the_paper, shipped_lessons
from rgbtdog_lib.store.runs import Run


def reproduce(run: Run, solutions: bool = False) -> None:
    """Write the figures, tables and manifest, and keep the executed notebooks in the run's folder."""
    run.folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(run.folder / ".reproduce.lock", timeout=0):
            for lesson in lessons_of_the_paper():
                start = time.perf_counter()
                lesson.run(run.folder / "notebooks" / lesson.path.name, run.parameters, solutions=solutions)
                log.info("%s: %.0f s", lesson.path.stem, time.perf_counter() - start)
    except Timeout:
        raise InputError(f"{run.folder}: another run is writing there") from None


def copy_tutorial(folder: Path) -> None:
    """Copy the notebooks out of the package. A student's edits are never overwritten."""
    copies = {lesson.path: folder / lesson.path.name for lesson in shipped_lessons()}
    for original, copy in copies.items():
        if copy.exists() and copy.read_bytes() != original.read_bytes():
            raise InputError(f"{copy}: already there, and different; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for original, copy in copies.items():
        shutil.copyfile(original, copy)
