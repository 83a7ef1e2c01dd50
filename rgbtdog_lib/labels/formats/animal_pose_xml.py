"""The first release of Animal-Pose: one XML file an animal."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from rgbtdog_lib.labels.formats.harvest import Harvest
from rgbtdog_lib.labels.layouts import ANIMAL_POSE_WEB, ANIMAL_POSE_XML
from rgbtdog_lib.store.files import read_text

_TITLES = [title.lower() for title in ANIMAL_POSE_WEB.titles]  # both spellings come to these, once "base" is cut


def _read_animal(path: Path, root: ElementTree.Element, category: str, harvest: Harvest) -> None:
    points = {point.attrib["name"].lower().replace("base", ""): point.attrib for point in root.iter("keypoint")}
    if unknown := set(points) - set(_TITLES):
        raise ValueError(f"unknown keypoint {min(unknown)!r}")
    rows = [[points.get(title, {}).get(key, 0) for key in ("x", "y", "visible")] for title in _TITLES]
    box = None
    if (bounds := root.find("visible_bounds")) is not None:
        top = "ymin" if "ymin" in bounds.attrib else "xmax"  # as the web photos' files call it
        box = [float(bounds.attrib[key]) for key in ("xmin", top, "width", "height")]
    harvest.add(root.findtext("image", path.stem).strip(), ANIMAL_POSE_XML, rows, box=box, category=category)


def read_xml(paths: Sequence[Path], harvest: Harvest) -> None:
    """The files name their photos without a folder, and often without a suffix."""
    harvest.fixed_layout(paths[0], ANIMAL_POSE_XML)
    roots = {}
    for path in paths:
        with harvest.entry(path, "an XML file"):
            roots[path] = ElementTree.fromstring(read_text(path))
    categories = {path: root.findtext("category", "dog").strip() for path, root in roots.items()}
    wanted = harvest.wanted(categories.values())
    for path, root in roots.items():
        if categories[path] not in wanted:
            harvest.passed_over[f"of category {categories[path]}"] += 1
            continue
        with harvest.entry(path, "an Animal-Pose file"):
            _read_animal(path, root, categories[path], harvest)
