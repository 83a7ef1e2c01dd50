"""StanfordExtra's JSON: a list with one entry a photo."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from rgbtdog_lib.labels.formats.harvest import Harvest
from rgbtdog_lib.labels.layouts import LANDMARKS


def read_stanford(path: Path, entries: list[dict[str, Any]], harvest: Harvest) -> None:
    """Where a photo has several dogs, the mask and the box may be another dog's, and are left out."""
    layout = harvest.layout(path, len(LANDMARKS))
    for number, entry in enumerate(entries, 1):
        with harvest.entry(f"{path}, entry {number}", "a StanfordExtra dog"):
            width, height = int(entry["img_width"]), int(entry["img_height"])
            alone = not entry.get("is_multiple_dogs")
            mask = {"size": (height, width), "counts": entry["seg"]} if alone and entry.get("seg") else None
            box = entry.get("img_bbox") if alone else None
            harvest.add(entry["img_path"], layout, entry["joints"], size=(width, height), box=box, segmentation=mask)
