"""The open data sets: what the data folder should hold, and how to get it."""

from __future__ import annotations

import csv
import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from rgbtdog_lib.store.errors import InputError, one_of
from rgbtdog_lib.store.files import ASSETS, read_text

GITHUB = "https://raw.githubusercontent.com"
TERMS = {
    "mocap/mann": "Zhang, Starke, Komura and Saito 2018. CC BY-NC 4.0: no commercial use.",
    "mocap/labrador": "Han, Zhu, Sheng and others 2024. MIT, and meant for research only.",
    "photos/stanford_extra": "Labels: Biggs and others 2020, MIT. Photos: ImageNet, non-commercial research.",
    "photos/animal_pose": "Cao and others 2019. No licence stated: research and teaching only.",
    "photos/badja": "Joints: Biggs and others 2018, MIT. Frames: DAVIS, Perazzi and others, CC BY-NC 4.0.",
    "photos/oxford_pet": "Parkhi and others 2012. CC BY-SA 4.0; the photos belong to their owners.",
    "photos/pascal_part": "Chen and others 2014, on PASCAL VOC photos. Research only.",
    "photos/other_animals": "Banerjee 2021, and ImageNet. Non-commercial research and education.",
    "photos/ap10k": "Yu and others 2021. CC BY 4.0.",
    "photos/backgrounds": "SUN, 8 Scenes and ADE20K. Non-commercial research and education.",
}


class Source(NamedTuple):
    file: str  # under the data folder
    address: str  # repository, commit and path
    sha256: str


def sources(part: str) -> list[Source]:
    one_of("data set", part, TERMS)
    rows = csv.DictReader(read_text(ASSETS / "sources.csv").splitlines())
    return [
        Source(row["file"], f"{row['repository']}/{row['commit']}/{quote(row['path'])}", row["sha256"])
        for row in rows
        if row["file"].startswith(f"{part}/")
    ]


def data_folder(given: Path | str | None = None) -> Path | None:
    """The folder named by `--data` or by RGBTDOG_DATA, if any."""
    named = given or os.environ.get("RGBTDOG_DATA")
    if named and not Path(named).is_dir():
        raise InputError(f"{named}: no such folder; `rgbtdog data fetch --data {named}` fills it")
    return Path(named).resolve() if named else None


def missing(data: Path, part: str) -> list[Source]:
    return [source for source in sources(part) if not (data / source.file).is_file()]


def require(data: Path, *parts: str) -> None:
    for part in parts:
        if absent := missing(data, part):
            raise InputError(f"{data / absent[0].file}: no such file; `rgbtdog data fetch` gets it")


def captured_dogs(data: Path) -> list[list[Path]]:
    """The BVH files of each captured dog."""
    parts = [part for part in TERMS if part.startswith("mocap")]
    require(data, *parts)
    return [[data / source.file for source in sources(part)] for part in parts]


def fetch(data: Path, wanted: list[Source], base: str = GITHUB) -> None:
    """Download files and verify their checksums. A file appears only when whole, so a rerun resumes."""
    import pooch
    from tqdm import tqdm

    pooch.get_logger().setLevel("WARNING")
    for source in tqdm(wanted, "fetching", leave=False, disable=None):
        target = (data / source.file).resolve()
        if data.resolve() not in target.parents:
            raise InputError(f"{source.file}: leaves the data folder")
        try:
            pooch.retrieve(f"{base}/{source.address}", f"sha256:{source.sha256}", target.name, target.parent)
        except ValueError as error:
            raise InputError(f"{source.file}: the download has the wrong checksum, and was discarded") from error
        except OSError as error:
            raise InputError(
                f"{source.file}: the download failed ({type(error).__name__}); run again to resume"
            ) from error
