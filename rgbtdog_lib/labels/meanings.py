"""Tell what a label file's keypoints are from their names or their number, and never guess."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from rgbtdog_lib.body.skeleton import JOINTS
from rgbtdog_lib.labels import layouts
from rgbtdog_lib.labels.layouts import IGNORED, KEYPOINTS, LANDMARKS, Layout, layout_named
from rgbtdog_lib.store.errors import MAX_KEYPOINTS, InputError, one_of
from rgbtdog_lib.store.files import read_json

NAMED_SETS = (*layouts.LAYOUTS.values(), layouts.DOG_POSE, layouts.ANIMAL_POSE_XML, layouts.ANIMAL_POSE_WEB)
# Twenty is missing because Animal-Pose has had two orders.
BY_COUNT = {len(layout.keypoints): layout for layout in (layouts.STANFORD, layouts.AP10K, layouts.JOINT_LAYOUT)}
# Data sets put these in different places: one's elbow is another's wrist, and an ear may be its base or its tip.
_AMBIGUOUS_ENDINGS = ("shoulder", "elbow", "hip", "knee", "neck", "ear", "tail")


def _plain(title: str) -> str:
    return "".join(filter(str.isalnum, title.lower()))


def _meanings(layout: Layout) -> dict[str, str]:
    return dict(zip(map(_plain, layout.titles or layout.keypoints), layout.keypoints))


_UNAMBIGUOUS = {
    title: ours
    for layout in NAMED_SETS
    for title, ours in _meanings(layout).items()
    if not title.endswith(_AMBIGUOUS_ENDINGS)
}


def _by_names(name: str, titles: Sequence[str], meanings: dict[str, str]) -> Layout:
    return Layout(name, tuple(meanings[_plain(title)] for title in titles), tuple(titles))


def _recognised(titles: Sequence[str]) -> Layout | None:
    """The layout if the titles are all of one data set's, in any order, or if each can mean only one thing."""
    plain = sorted(map(_plain, titles))
    for layout in NAMED_SETS:
        if plain == sorted(_meanings(layout)):
            return _by_names(layout.name, titles, _meanings(layout))
    ours = tuple(title if title in JOINTS else _UNAMBIGUOUS.get(_plain(title), IGNORED) for title in titles)
    if IGNORED in ours:
        return None
    return Layout("stanford-extra" if set(titles) <= set(LANDMARKS) else "custom", ours, tuple(titles))


def name_map(given: str | None) -> dict[str, str] | None:
    """If `given` is a JSON file, what it maps the labels' names to: each one of KEYPOINTS, or IGNORED."""
    if not given or not str(given).lower().endswith(".json"):
        return None
    mapping = read_json(Path(given))
    if not isinstance(mapping, dict):
        raise InputError(f"{given}: expected a JSON object from your keypoint names to ours")
    for title, ours in mapping.items():
        if ours:
            one_of(f"{given}: {title}", ours, KEYPOINTS)
    return {title: ours or IGNORED for title, ours in mapping.items()}


def _of_count(path: Path, count: int, given: str | None) -> Layout:
    if mapping := name_map(given):
        layout = Layout.of("custom", mapping)
    elif given:
        layout = layout_named(given)
    elif count in BY_COUNT:
        layout = BY_COUNT[count]
    else:
        raise InputError(f"{path}: cannot tell what its {count} keypoints are; give --layout")
    if len(layout.keypoints) != count:
        raise InputError(f"{path}: has {count} keypoints a dog, but layout {given} has {len(layout.keypoints)}")
    return layout


def _of_titles(path: Path, titles: Sequence[str], given: str | None) -> Layout:
    if mapping := name_map(given):
        if unmapped := [title for title in titles if title not in mapping]:
            raise InputError(f"{given}: keypoint {unmapped[0]!r} of {path} is not mapped; use null to ignore it")
        return Layout("custom", tuple(mapping[title] for title in titles), tuple(titles))
    found = _recognised(titles)
    if given:
        chosen = layout_named(given)
        for layout in NAMED_SETS:
            if layout.name == chosen.name and all(_plain(title) in _meanings(layout) for title in titles):
                return _by_names(chosen.name, titles, _meanings(layout))
        if found and found.keypoints != chosen.keypoints:
            raise InputError(f"{path}: its keypoints' names are not those of layout {given}; leave out --layout")
        return _of_count(path, len(titles), given)
    if found:
        return found
    odd = next(title for title in titles if _recognised([title]) is None)
    problem = "ambiguous" if _plain(odd).endswith(_AMBIGUOUS_ENDINGS) else "unknown"
    raise InputError(f"{path}: {problem} keypoint names, such as {odd!r}; give --layout a JSON map of them to ours")


def find_layout(path: Path, titles: Sequence[str] | int, given: str | None = None) -> Layout:
    """The layout of a label file, from its keypoints' names or, if it has none, their number.

    `given` is a layout's name, or a JSON file that maps the labels' names to KEYPOINTS (or to null).
    """
    count = titles if isinstance(titles, int) else len(titles)
    if count > MAX_KEYPOINTS:
        raise InputError(f"{path}: {count:,} keypoints a dog is past the limit of {MAX_KEYPOINTS}")
    return _of_count(path, count, given) if isinstance(titles, int) else _of_titles(path, titles, given)
