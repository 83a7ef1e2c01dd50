"""BADJA's JSON: one file a video, with one entry a labelled frame."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from rgbtdog_lib.labels.formats.harvest import Harvest
from rgbtdog_lib.labels.layouts import BADJA
from rgbtdog_lib.labels.mask_files import MaskFile
from rgbtdog_lib.store.images import photo_size

# DAVIS has two releases of its frames, and BADJA's joints are for the larger.
LARGE, SMALL, LARGE_SIZE = "Full-Resolution", "480p", (1920, 1080)
FPS = 24  # DAVIS's


def _read_frame(entry: dict[str, Any], video: str, harvest: Harvest) -> None:
    stored, mask = entry["image_path"], entry["segmentation_path"]
    xy = np.array(entry["joints"], float)[:, ::-1]  # stored as y, x
    photo = harvest.photo(stored)["photo"]
    if LARGE in stored and photo and SMALL in photo.parts:
        xy = xy * np.divide(photo_size(photo), LARGE_SIZE)
        mask = mask.replace(LARGE, SMALL)
    mask = harvest.photos.folder / mask
    rows = np.column_stack([xy, entry["visibility"]])
    name = Path(stored).stem
    when = {"frame": int(name), "time": int(name) / FPS} if name.isdecimal() else {}
    harvest.add(stored, BADJA, rows, segmentation=MaskFile(mask) if mask.is_file() else None, sequence=video, **when)


def read_badja(videos: dict[Path, list[dict[str, Any]]], harvest: Harvest) -> None:
    """Each file's name says which animal it shows: BADJA has bears, camels and horses too."""
    wanted = harvest.wanted(path.stem for path in videos)
    for path, entries in videos.items():
        harvest.fixed_layout(path, BADJA)
        if path.stem not in wanted:
            harvest.passed_over[f"of category {path.stem}"] += len(entries)
            continue
        for number, entry in enumerate(entries, 1):
            with harvest.entry(f"{path}, entry {number}", "a BADJA frame"):
                _read_frame(entry, path.stem, harvest)
