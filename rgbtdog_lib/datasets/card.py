"""The data card that travels with each data set."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rgbtdog_lib.body.template import Body
from rgbtdog_lib.store.files import write_text
from rgbtdog_lib.store.sources import TERMS


def write_card(
    folder: Path,
    title: str,
    facts: Mapping[str, Any],
    body: Body,
    poses: Sequence[str] = (),
    backgrounds: int = 0,
    coats: int = 0,
    photos: int = 0,
    learned: bool = False,
    own_coats: bool = False,
) -> None:
    """Write `folder`/README.md, with the terms of each thing that the set used. The numbers are counts."""
    sources = [f"Body and authored coats: RGBT-Dog model {Body.load().hash}, from dm_control's dog. Apache-2.0."]
    if body.hash != Body.load().hash:
        sources.append(f"Builds: your own body {body.hash}, on its own terms.")
    if learned:
        sources.append("Breeds and coats learned from Stanford Dogs' photos: for non-commercial use.")
    if own_coats:
        sources.append("Coats: your own, on their own terms.")
    for source in poses:
        known = "not captured. Apache-2.0." if source == "authored" else "your own clip, on its own terms."
        sources.append(f"Poses, {source}: {TERMS.get(f'mocap/{source}', known)}")
    used = {"Backgrounds": backgrounds, "Coats lifted from photos": coats, "Photos": photos}
    for what, count in used.items():
        if count:
            sources.append(
                f"{what}: {count:,}, on their owners' terms. Those of the data folder are for research only."
            )
    rows = [f"| {name} | {', '.join(value) if isinstance(value, tuple) else value} |" for name, value in facts.items()]
    lines = [f"# {title}", "", "| | |", "| --- | --- |", *rows, "", "## Sources and licences", ""]
    write_text(folder / "README.md", "\n".join([*lines, *(f"- {source}" for source in sources), ""]))
