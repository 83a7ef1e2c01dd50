"""Save a figure or a table into the run's folder, with a caption and a manifest that say what made it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from rgbtdog_lib.datasets.stand_ins import StandIns, render_stand_ins
from rgbtdog_lib.report.plots import Shown
from rgbtdog_lib.report.tables import PUBLISHED, SOURCE, Table
from rgbtdog_lib.store.code import library_hash
from rgbtdog_lib.store.files import ASSETS, atomic, check_stamp, fingerprint, read_json, stamp, write_json, write_text
from rgbtdog_lib.store.jobs import lock_of
from rgbtdog_lib.store.runs import STAND_INS, Run

Pictured = TypeVar("Pictured")

# What no run makes for itself.
INPUT_ASSETS = (
    *("body.npz", "controls.npz", "landmarks.npz", "split.csv", "coats"),
    *("breeds.npz", "photo_coats.npz", "guesser.npz"),
)
DPI = 130


def asset_hash(name: str) -> str:
    """Of a shipped file, or of the files in a shipped folder."""
    return fingerprint(*(sorted((ASSETS / name).glob("*")) or [ASSETS / name]))


def _enter(run: Run, path: Path, samples: int, source: str, **more: Any) -> None:
    manifest = run.figures / "manifest.json"
    with lock_of(run.folder / "manifest"):
        content = read_json(manifest) if manifest.exists() else {**stamp("manifest"), "files": {}}
        check_stamp(manifest, content, "manifest")
        entry = {"notebook": run.lesson, "profile": run.profile.name, "data": source, "seed": run.seed}
        entry |= {"samples": samples, "hash": fingerprint(path), "code": library_hash(), **more}
        content["files"] = dict(sorted({**content["files"], path.name: entry}.items()))
        content["settings"] = vars(run.profile) | run.inherited
        content["assets"] = {name: asset_hash(name) for name in INPUT_ASSETS}
        write_json(manifest, content, indent=1)


def _write_figure(run: Run, path: Path, number: int, shown: Shown, source: str, dpi: int) -> Shown:
    shown = replace(shown, caption=f"Figure {number}. {shown.caption} Profile: {run.profile.name}. Data: {source}.")
    with atomic(path) as temporary:
        temporary.write_bytes(shown.png(dpi))
    return shown


def save_figure(run: Run, number: int, shown: Shown, source: str, dpi: int = DPI) -> Shown:
    """For a figure that shows no photo. `source` says what it was made from."""
    path = run.figures / f"figure_{number}.png"
    shown = _write_figure(run, path, number, shown, source, dpi)
    _enter(run, path, shown.panels, source, caption=shown.caption)
    return shown


def save_photo_figure(
    run: Run,
    number: int,
    draw: Callable[[Pictured], Shown],
    pictured: Pictured,
    stand_in: Callable[[StandIns], Pictured],
    source: str = "real captures and photos",
    stand_in_source: str = STAND_INS,
) -> Shown:
    """Save `draw(pictured)`. Third-party photos are never published, so at the published profile that goes into a
    folder that git ignores, and the figure is drawn again from what `stand_in` picks of the rendered stand-ins."""
    if run.profile.name != PUBLISHED:
        return save_figure(run, number, draw(pictured), source if run.data else stand_in_source)
    save_figure(run, number, draw(stand_in(run.cached(render_stand_ins))), stand_in_source)
    return _write_figure(run, run.figures / "photos" / f"figure_{number}.png", number, draw(pictured), source, DPI)


def save_table(
    run: Run, name: int | str, frame: pd.DataFrame, caption: str, samples: int, digits: int = 1, **more: Any
) -> Table:
    """Write it as CSV and Markdown. `samples` is how many dogs, poses or frames made it; `more` is for the manifest."""
    title = f"Table {name}. " if isinstance(name, int) else ""
    table = Table(frame, f"{title}{caption} Profile: {run.profile.name}. Data: {run.source}.", digits)
    ours = f"{run.profile.name}: {run.source}"
    rows = table.rounded
    rows[SOURCE] = ["the paper" if str(row).startswith("paper") else ours for row in frame.index]
    for suffix, text in {"csv": rows.to_csv(lineterminator="\n"), "md": table._repr_markdown_()}.items():
        path = run.figures / f"table_{name}.{suffix}"
        write_text(path, text)
        _enter(run, path, samples, run.source, **more)
    return table
