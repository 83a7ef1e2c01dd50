"""Build the static site into build/book/html: python tools/build_book.py

The paper's notebooks are run with no data, so they show no third-party photo. With RGBTDOG_DATA, the last lesson shows
openly licensed photos, with their credit.
Its results page is the laptop profile's.
"""

from __future__ import annotations

import os
import re
import shutil
import sys
from pathlib import Path
from typing import Any

import nbformat
from docutils.nodes import SkipNode
from latex2mathml.converter import convert
from sphinx.cmd.build import build_main

from rgbtdog_lib import pipeline
from rgbtdog_lib.store.files import ASSETS, read_text, write_text
from rgbtdog_lib.store.lessons import shipped_lessons
from rgbtdog_lib.store.runs import Run

ROOT = Path(__file__).parents[1]
BOOK = ROOT / "build/book"
LESSONS = [lesson.path for lesson in shipped_lessons()]
PAGES = ("install", "commands", "video", "model", "kit", "data", "formats", "networks", "speed", "contributing")
CONFIGURATION = """project = html_title = "RGBT-Dog"
copyright = "The RGBT-Dog contributors"
html_theme = "furo"
extensions = ["myst_nb", "sphinx.ext.autodoc"]
nb_execution_mode = "off"
nb_mime_priority_overrides = [("html", "application/vnd.jupyter.widget-view+json", None)]
nb_render_markdown_format = "myst"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 2
autodoc_default_options = {"members": True, "member-order": "bysource"}
html_static_path, html_css_files = ["static"], ["book.css"]
html_math_renderer = "mathml"


def setup(app):
    from build_book import inline_math, shown_math

    app.add_html_math_renderer("mathml", (inline_math, None), (shown_math, None))
"""
STYLE = """.cell_output, .equation { overflow-x: auto } .sig { overflow-wrap: anywhere }
.cell_output p, .cell_output figcaption { padding: 0 0.75rem } .equation { margin: 1rem 0 }
.cell_output td:first-child { min-width: 13rem } .cell_output td p, .cell_output th p { padding: 0 }"""


def inline_math(writer: Any, node: Any) -> None:
    """As MathML, which browsers draw themselves, with no script to download."""
    writer.body.append(convert(node.astext()))
    raise SkipNode


def shown_math(writer: Any, node: Any) -> None:
    latex = re.sub(r"\\tag\{(\d+)\}", r"\\qquad\\qquad (\1)", node.astext())
    writer.body.append(f'<div class="equation">{convert(latex, display="block")}</div>')
    raise SkipNode


def contents(caption: str, pages: list[str]) -> str:
    return f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n" + "\n".join(pages) + "\n```\n"


if __name__ == "__main__":
    data = os.environ.pop("RGBTDOG_DATA", None)
    run, source = Run.start(out=ROOT), BOOK / "source"
    pipeline.reproduce(run)
    last = shipped_lessons()[-1]
    last.run(run.folder / "notebooks" / last.path.name, run.parameters | {"data": data})
    shutil.rmtree(BOOK, ignore_errors=True)
    shutil.copytree(ROOT / "docs", source / "docs")
    shutil.copytree(
        ROOT / "figures/laptop", source / "figures/laptop", ignore=shutil.ignore_patterns("photos", "table_*")
    )
    shutil.copyfile(ROOT / "NOTICE", source / "NOTICE")
    for path in LESSONS:
        notebook = nbformat.read(run.folder / "notebooks" / path.name, 4)
        notebook.cells = [cell for cell in notebook.cells if "injected-parameters" not in cell.metadata.get("tags", ())]
        notebook.metadata.pop("widgets", None)  # each widget leaves a still
        write_text(source / path.name, nbformat.writes(notebook))
    modules = sorted(path.relative_to(ROOT).with_suffix("") for path in ASSETS.parent.rglob("[!_]*.py"))
    entries = [
        f"## {'.'.join(m.parts[1:])}\n\n```{{eval-rst}}\n.. automodule:: {'.'.join(m.parts)}\n```\n" for m in modules
    ]
    write_text(source / "api.md", "\n".join(["# API reference\n", *entries]))
    index = read_text(ROOT / "README.md") + contents("The course", [path.stem for path in LESSONS])
    index += contents("The paper", ["docs/results", "docs/departures"]) + contents(
        "Manual", [*(f"docs/{p}" for p in PAGES), "api"]
    )
    for name, text in {"index.md": index, "conf.py": CONFIGURATION, "static/book.css": STYLE}.items():
        write_text(source / name, text)
    sys.exit(build_main(["-q", str(source), str(BOOK / "html")]))
