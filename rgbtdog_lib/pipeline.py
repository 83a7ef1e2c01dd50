"""Run the seven notebooks with papermill."""

from __future__ import annotations

import logging
import os
import re
import shutil
import time
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from rgbtdog_lib.store.errors import InputError
from rgbtdog_lib.store.runs import Run

_PACKAGE = Path(__file__).parent
NOTEBOOKS = _PACKAGE / "notebooks" if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parent / "notebooks"
log = logging.getLogger("rgbtdog")


def notebooks() -> list[Path]:
    return sorted(NOTEBOOKS.glob("0*.ipynb"))


def with_solutions(notebook: Any) -> Any:
    """Each exercise's cell replaced by the solution that is folded away after it."""
    for cell, folded in zip(notebook.cells, notebook.cells[1:]):
        if "exercise" in cell.metadata.get("tags", ()):
            (solution,) = re.findall(r"```python\n(.*?)```", folded.source, re.DOTALL)
            cell.source = solution + cell.source[cell.source.rindex("\ncheck(") :]
    return notebook


def reproduce(run: Run, solutions: bool = False) -> None:
    """Write the figures, tables and manifest, and keep the executed notebooks in the run folder.

    Stages that are up to date are read, not rebuilt: see `Run.made`.
    """
    import papermill
    from papermill.iorw import load_notebook_node

    logging.getLogger("papermill").setLevel(logging.ERROR)
    parameters = vars(run.profile) | {"data": run.data and str(run.data), "out": str(run.out), "seed": run.seed}
    parameters["profile"] = parameters.pop("name")
    os.environ["RGBTDOG_SOLUTIONS"] = "1" if solutions else ""
    os.environ["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"
    (run.folder / "notebooks").mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(run.folder / ".reproduce.lock", timeout=0):
            for path in notebooks():
                notebook, start = load_notebook_node(str(path)), time.perf_counter()
                papermill.execute_notebook(
                    with_solutions(notebook) if solutions else notebook,
                    run.folder / "notebooks" / path.name,
                    parameters,
                    progress_bar=False,
                    request_save_on_cell_execute=False,
                    extra_arguments=["--log-level=CRITICAL"],
                )
                log.info("%s: %.0f s", path.stem, time.perf_counter() - start)
    except Timeout:
        raise InputError(f"{run.folder}: another run is writing there") from None
    except papermill.PapermillExecutionError as error:
        cause = " ".join(error.evalue.split()) if error.ename == "InputError" else f"{error.ename}: {error.evalue}"
        raise InputError(f"{path.name}, cell {error.exec_count}: {cause}") from error


def copy_tutorial(folder: Path) -> None:
    """Copy the notebooks out of the package. A student's edits are never overwritten."""
    for path in notebooks():
        if (folder / path.name).exists() and (folder / path.name).read_bytes() != path.read_bytes():
            raise InputError(f"{folder / path.name}: already there, and different; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for path in notebooks():
        shutil.copyfile(path, folder / path.name)
