"""The open data sets: what the data folder should hold, and on what terms."""

from __future__ import annotations

import csv
import os
from pathlib import Path
from typing import NamedTuple

from rgbtdog_lib.store.errors import InputError, one_of
from rgbtdog_lib.store.files import ASSETS, read_text

STANFORD_DOGS = "photos/stanford_dogs"  # whose downloads are cut into crops, with an index.csv
TERMS = {
    "mocap/mann": "Zhang, Starke, Komura and Saito 2018. CC BY-NC 4.0: no commercial use.",
    "mocap/labrador": "Han, Zhu, Sheng and others 2024. MIT, and meant for research only.",
    "photos/stanford_extra": "Labels: Biggs and others 2020, MIT. Photos: ImageNet, non-commercial research.",
    "photos/dog_pose_sample": "100 more of those, for scoring. Labels as Ultralytics converted them, AGPL-3.0.",
    STANFORD_DOGS: "800 MB. Khosla and others 2011, from ImageNet: non-commercial research.",
    "photos/same_dog": "Ruiz and others 2023, CC BY 4.0; most photos are from Unsplash, under its licence.",
    "photos/animal_pose": "Cao and others 2019. No licence stated: research and teaching only.",
    "photos/badja": "Joints: Biggs and others 2018, MIT. Frames: DAVIS, Perazzi and others, CC BY-NC 4.0.",
    "photos/oxford_pet": "Parkhi and others 2012. CC BY-SA 4.0; the photos belong to their owners.",
    "photos/pascal_part": "Chen and others 2014, on PASCAL VOC photos. Research only.",
    "photos/other_animals": "Banerjee 2021, and ImageNet. Non-commercial research and education.",
    "photos/ap10k": "Yu and others 2021. CC BY 4.0.",
    "photos/backgrounds": "SUN, 8 Scenes and ADE20K. Non-commercial research and education.",
}
# Large, and fetched only when named.
FULL_SETS = {
    "photos/stanford_extra_full": "800 MB. " + TERMS["photos/stanford_extra"],
    "photos/dog_pose": "350 MB. Ultralytics' copy of StanfordExtra: AGPL-3.0, and its photos are non-commercial.",
}


class Source(NamedTuple):
    """One file of a data set, and where it comes from."""

    file: str  # under the data folder; for an archive, the folder that it is unpacked into
    address: str
    sha256: str  # empty if none is published


def sources(part: str) -> list[Source]:
    """The files of one of TERMS or FULL_SETS."""
    one_of("data set", part, TERMS | FULL_SETS)
    rows = csv.DictReader(read_text(ASSETS / "sources.csv").splitlines())
    return [Source(**row) for row in rows if f"{row['file']}/".startswith(f"{part}/")]


def data_folder(given: Path | str | None = None) -> Path | None:
    """The folder named by `--data` or by RGBTDOG_DATA, if any."""
    named = given or os.environ.get("RGBTDOG_DATA")
    if named and not Path(named).is_dir():
        raise InputError(f"{named}: no such folder; `rgbtdog data fetch --data {named}` fills it")
    return Path(named).resolve() if named else None


def missing(data: Path, part: str) -> list[Source]:
    """Those of its files that the data folder lacks."""
    if part == STANFORD_DOGS and (data / part / "index.csv").exists():
        return []
    return [source for source in sources(part) if not (data / source.file).exists()]


def require(data: Path, *parts: str) -> None:
    """Refuse a data folder that lacks any file of these sets."""
    for part in parts:
        if absent := missing(data, part):
            raise InputError(f"{data / absent[0].file}: no such file; `rgbtdog data fetch` gets it")


def captured_dogs(data: Path) -> list[list[Path]]:
    """The BVH files of each captured dog."""
    parts = [part for part in TERMS if part.startswith("mocap")]
    require(data, *parts)
    return [[data / source.file for source in sources(part)] for part in parts]
