"""Read labels in any format that we know, and give each dog its photo and its mask."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rgbtdog_lib.labels.finder import Finder
from rgbtdog_lib.labels.formats.animal_pose_xml import read_xml
from rgbtdog_lib.labels.formats.badja import read_badja
from rgbtdog_lib.labels.formats.coco import read_coco_keypoints
from rgbtdog_lib.labels.formats.deeplabcut import read_deeplabcut
from rgbtdog_lib.labels.formats.harvest import Harvest
from rgbtdog_lib.labels.formats.stanford import read_stanford
from rgbtdog_lib.labels.formats.yolo import NOT_LABELS, read_yolo
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.mask_files import MaskFile
from rgbtdog_lib.store.errors import InputError, name_each, reading
from rgbtdog_lib.store.files import files_in, read_json

ANY_LABELS = "a label file that we know"


@dataclass(frozen=True)
class LabelSet:
    """The dogs of a label file or folder, and what else it held."""

    dogs: list[LabelledDog]
    faults: list[InputError]  # one for each entry that was damaged, and skipped
    passed_over: Counter[str]  # sound entries that are of no use, by why

    def __str__(self) -> str:
        layouts = sorted({f"{dog.layout.name} ({len(dog.xy)} keypoints)" for dog in self.dogs})
        categories = sorted({dog.category for dog in self.dogs})
        masks = sum(bool(dog.segmentation) for dog in self.dogs)
        skipped = +(self.passed_over + Counter(damaged=len(self.faults)))
        reasons = ", ".join(f"{count} {why}" for why, count in skipped.most_common(8))
        return (
            f"Layout: {', '.join(layouts)}. Dogs: {len(self.dogs)}"
            + (f" (of category {', '.join(categories[:8])})" if categories != ["dog"] else "")
            + f"; masks: {masks}; skipped entries: {sum(skipped.values())}"
            + (f" ({reasons})." if reasons else ".")
        )


def _read_json_files(paths: Sequence[Path], harvest: Harvest) -> None:
    videos = {}
    for path in paths:
        content = read_json(path)
        with reading(path, ANY_LABELS):
            if isinstance(content, dict):
                read_coco_keypoints(path, content, harvest)
            elif content and "image_path" in content[0]:
                videos[path] = content
            else:
                read_stanford(path, content, harvest)
    read_badja(videos, harvest)


def _read_tables(paths: Sequence[Path], harvest: Harvest) -> None:
    for path in paths:
        with reading(path, ANY_LABELS):
            read_deeplabcut(path, harvest)


def _read_folder(folder: Path, harvest: Harvest) -> None:
    """A folder is in one format. Sets keep lists, licences and other exports beside their labels."""
    files = files_in(folder)
    results = {path.parent for path in files if path.name == "job.json"} - {folder}  # such as an earlier `--out`
    files = [path for path in files if results.isdisjoint(path.parents)]

    def ending(suffix: str) -> list[Path]:
        return [path for path in files if path.suffix.lower() == suffix]

    texts = [path for path in ending(".txt") if path.stem.lower().split(".")[0] not in NOT_LABELS]
    if yolo := [path for path in texts if "labels" in path.absolute().parts[-3:]]:
        read_yolo(yolo, harvest)
    elif tables := [path for path in ending(".csv") if path.name.lower().startswith("collecteddata")]:
        _read_tables(tables, harvest)
    elif ending(".xml"):
        read_xml(ending(".xml"), harvest)
    elif texts:
        read_yolo(texts, harvest)
    else:
        _read_json_files([path for path in ending(".json") if path.name != "job.json"], harvest)


def _settled(dog: LabelledDog, photos: Finder) -> LabelledDog:
    """Named after the photo that was found for it, unless another label has as good a claim to that photo."""
    if dog.photo is None:
        return dog.but(file_name=dog.file_name.replace("\\", "/"))
    try:
        photos.check_claim(dog.file_name, dog.photo)
    except InputError as error:
        return dog.but(photo=None, why_no_photo=str(error))
    return dog.but(file_name=photos.name_of(dog.photo))


def _with_masks(dogs: list[LabelledDog], folder: Path) -> list[LabelledDog]:
    """Each dog that has no mask of its own gets the picture in `folder` that is named after its photo."""
    masks = Finder(folder)
    together: dict[Path, list[LabelledDog]] = defaultdict(list)
    for dog in dogs:
        if dog.photo:
            together[dog.photo].append(dog)
    found: dict[Path, tuple[str, Path]] = {}
    for photo in together:
        for stored in (photo.with_suffix("").as_posix(), photo.as_posix() + ".png"):
            with suppress(InputError):
                found.setdefault(photo, (stored, masks.find(stored, other_than=photo)))
    for photo, (stored, mask) in list(found.items()):
        try:
            masks.check_claim(stored, mask)
        except InputError:
            del found[photo]
    if together and not found:
        raise InputError(
            f"{folder}: no mask there is named after one labelled photo, such as {next(iter(together)).name}"
        )
    unmatched = [group[0].file_name for photo, group in together.items() if photo not in found]
    name_each(f"no mask for {len(unmatched)} of {len(together)} photos", unmatched)

    def masked(dog: LabelledDog) -> LabelledDog:
        if dog.segmentation or dog.photo not in found:
            return dog
        others = tuple(other.xy[other.visible] for other in together[dog.photo] if other is not dog)
        return dog.but(segmentation=MaskFile(found[dog.photo][1], others))

    return list(map(masked, dogs))


def read_label_set(
    path: Path, images: Path, layout: str | None = None, masks: Path | None = None, species: Sequence[str] = ("dog",)
) -> LabelSet:
    """Read a label file, or a folder of YOLO, DeepLabCut, XML or BADJA files. Damaged entries are set aside.

    `images` is the folder of photos. `layout` is a layout's name or a JSON name map, for labels whose keypoints
    we cannot tell. `masks` is a folder of silhouettes named after the photos, for labels that carry none.
    `species` are the categories to read: "dog" takes in puppies and breeds, and "all" everything.
    """
    path = Path(path)
    harvest = Harvest(Finder(images), layout and str(layout), species)
    if path.is_dir():
        _read_folder(path, harvest)
    elif path.suffix.lower() == ".csv":
        _read_tables([path], harvest)
    elif path.suffix.lower() in (".xml", ".txt"):
        raise InputError(f"{path}: give the folder that holds the XML or YOLO files")
    else:
        _read_json_files([path], harvest)
    if not harvest.dogs:
        others = [why for why in +harvest.passed_over if why.startswith("of category")]
        advice = f"; --category reads those {others[0]}" if others else ""
        raise harvest.faults[0] if harvest.faults else InputError(f"{path}: holds no labelled {species[0]}{advice}")
    dogs = [_settled(dog, harvest.photos) for dog in harvest.dogs]
    return LabelSet(_with_masks(dogs, masks) if masks else dogs, harvest.faults, harvest.passed_over)


def read_labels(
    path: Path, images: Path, layout: str | None = None, masks: Path | None = None, species: str = "dog"
) -> list[LabelledDog]:
    """Every labelled dog in a file or folder, as `read_label_set` finds them. Damaged entries are named in the log."""
    found = read_label_set(path, images, layout, masks, [species])
    name_each("skipped", found.faults)
    return found.dogs
