"""The notebooks as stages: find one, read what it declares, and run it with papermill."""

from __future__ import annotations

import logging
import os
import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rgbtdog_lib.store.code import PACKAGE
from rgbtdog_lib.store.errors import InputError
from rgbtdog_lib.store.files import fingerprint, read_json
from rgbtdog_lib.store.progress import UNWATCHED

SHIPPED = PACKAGE / "notebooks" if (PACKAGE / "notebooks").is_dir() else PACKAGE.parent / "notebooks"
FOLDER_VARIABLE = "RGBTDOG_LESSONS"  # tells a notebook's kernel which copy of the lessons it belongs to


def _tags(cell: Any) -> list[str]:
    return cell["metadata"].get("tags", [])


@dataclass(frozen=True)
class Lesson:
    """One numbered notebook."""

    path: Path

    def code(self, tag: str | None = None) -> list[str]:
        """The source of its code cells, without the exercises; or of those with a tag."""
        cells = [cell for cell in read_json(self.path)["cells"] if cell["cell_type"] == "code"]
        return ["".join(c["source"]) for c in cells if (tag in _tags(c) if tag else "exercise" not in _tags(c))]

    @property
    def gives(self) -> list[str]:
        """The names of the results that it hands on."""
        return re.findall(r"""run\.give\(\s*["']([^"']+)""", "\n".join(self.code()))

    @property
    def parameters(self) -> list[str]:
        """The names that its settings cell declares."""
        return re.findall(r"^(\w+) *=", "\n".join(self.code("parameters")), re.MULTILINE)

    @property
    def hash(self) -> str:
        """Of the cells that lead up to its last result, as they are saved now."""
        code = self.code()
        return fingerprint(code[: max((at + 1 for at, cell in enumerate(code) if "run.give(" in cell), default=0)])

    def run(self, executed: Path, parameters: dict[str, Any], whole: bool = True, solutions: bool = False) -> None:
        """Write the `executed` notebook. Unless `whole`, show progress, and stop after the last result."""
        import papermill
        from ipykernel.kernelspec import write_kernel_spec
        from papermill.iorw import load_notebook_node

        logging.getLogger("papermill").setLevel(logging.ERROR)
        notebook = load_notebook_node(str(self.path))
        if solutions:
            solve_exercises(notebook)
        if not whole:
            cells = [cell for cell in notebook.cells if cell.cell_type == "code" and "exercise" not in _tags(cell)]
            notebook.cells = cells[: 1 + max(at for at, cell in enumerate(cells) if "run.give(" in cell.source)]
        kernels = TemporaryDirectory()  # this Python's own, whatever other kernel has its name
        write_kernel_spec(Path(kernels.name, "kernels", notebook.metadata.kernelspec.name))
        for_kernel = {
            "JUPYTER_PATH": kernels.name,
            UNWATCHED: "1",
            FOLDER_VARIABLE: str(self.path.parent),
            "RGBTDOG_SOLUTIONS": "1" if solutions else "",
            "PYDEVD_DISABLE_FILE_VALIDATION": "1",
        }
        before = dict(os.environ)
        executed.parent.mkdir(parents=True, exist_ok=True)
        try:
            os.environ.update(for_kernel)
            papermill.execute_notebook(
                notebook,
                executed,
                parameters,
                progress_bar=False if whole else {"desc": f"first running {self.path.name}", "leave": False},
                request_save_on_cell_execute=False,
                extra_arguments=["--log-level=CRITICAL"],
            )
        except papermill.PapermillExecutionError as error:
            cause = " ".join(error.evalue.split()) if error.ename == "InputError" else f"{error.ename}: {error.evalue}"
            raise InputError(f"{self.path.name}, cell {error.exec_count}: {cause}") from error
        finally:
            os.environ.clear()
            os.environ.update(before)
            kernels.cleanup()


def shipped_lessons() -> list[Lesson]:
    """The notebooks that come with the package, in order."""
    return [Lesson(path) for path in sorted(SHIPPED.glob("0*.ipynb"))]


def lessons_of_the_paper() -> list[Lesson]:
    """Those that make its figures and tables: all but the last."""
    return shipped_lessons()[:-1]


def lessons_here() -> list[Lesson]:
    """All of them, but with the user's own copy of each that the working folder has."""
    folder = Path(os.environ.get(FOLDER_VARIABLE) or Path.cwd())
    copies = {lesson: folder / lesson.path.name for lesson in shipped_lessons()}
    return [Lesson(copy) if copy.exists() else lesson for lesson, copy in copies.items()]


def solve_exercises(notebook: Any) -> None:
    """Replace each exercise's cell by the solution that is folded away after it."""
    for cell, folded in zip(notebook.cells, notebook.cells[1:]):
        if "exercise" in _tags(cell):
            (solution,) = re.findall(r"```python\n(.*?)```", folded.source, re.DOTALL)
            _, checking = re.split(r"(?=\n(?:if )?check\()", cell.source)
            cell.source = solution + checking
