"""What every reader is given, and where it puts what it finds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rgbtdog_lib.labels.finder import Finder
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.layouts import Layout
from rgbtdog_lib.labels.meanings import find_layout
from rgbtdog_lib.labels.species import wanted_categories
from rgbtdog_lib.store.errors import InputError, reading


@dataclass
class Harvest:
    """The dogs read so far, and an account of every entry that gave none."""

    photos: Finder
    given_layout: str | None  # a layout's name, or a JSON name map
    species: Sequence[str]
    dogs: list[LabelledDog] = field(default_factory=list)
    faults: list[InputError] = field(default_factory=list)  # one for each damaged entry
    passed_over: Counter[str] = field(default_factory=Counter)  # sound entries, by why they are of no use
    _layouts: dict[Any, Layout] = field(default_factory=dict)

    def layout(self, path: Path, titles: Sequence[str] | int) -> Layout:
        """The layout with these names, or of this many keypoints. If it cannot be told, the whole reading stops."""
        key = titles if isinstance(titles, int) else tuple(titles)
        if key not in self._layouts:
            self._layouts[key] = find_layout(path, titles, self.given_layout)
        return self._layouts[key]

    def fixed_layout(self, path: Path, layout: Layout) -> Layout:
        """The layout of a format that has only one, which a given one must not contradict."""
        if self.given_layout not in (None, layout.name):
            raise InputError(f"{path}: this format's layout is always {layout.name}; leave out --layout")
        return layout

    def wanted(self, categories: Iterable[str]) -> set[str]:
        """Those of a file's categories to read."""
        return wanted_categories(categories, self.species)

    @contextmanager
    def entry(self, place: Path | str, what: str) -> Iterator[None]:
        """If the block fails, note that this one entry is damaged, and go on."""
        try:
            with reading(place, what):
                yield
        except InputError as error:
            self.faults.append(error)

    def photo(self, stored: str) -> dict[str, Any]:
        """A `LabelledDog`'s fields for the photo at a stored path. A dog without its photo is still a dog."""
        try:
            return {"photo": self.photos.find(stored)}
        except InputError as error:
            return {"photo": None, "why_no_photo": str(error)}

    def add(self, stored: str, layout: Layout, rows: Any, **rest: Any) -> None:
        """One more dog, as `LabelledDog.of` takes it, in the photo at a stored path."""
        self.dogs.append(LabelledDog.of(stored, layout, rows, **self.photo(stored), **rest))
