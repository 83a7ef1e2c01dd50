"""Which photo a label belongs to. Every reader asks here, and nothing here guesses between two candidates."""

from __future__ import annotations

import os
import unicodedata
from collections import defaultdict
from functools import cached_property
from itertools import takewhile
from operator import eq
from pathlib import Path, PurePosixPath

from rgbtdog_lib.store.errors import InputError
from rgbtdog_lib.store.images import is_photo, photos_in

Parts = tuple[str, ...]


def _parts(path: Path | str) -> Parts:
    """A path's folders and name, as they compare across systems: macOS spells accents apart, and ignores case."""
    return PurePosixPath(unicodedata.normalize("NFC", str(path).replace("\\", "/")).lower()).parts


def _shared(a: Parts, b: Parts) -> int:
    """How many folders two paths have in common, counting up from the file."""
    return sum(takewhile(bool, map(eq, a[-2::-1], b[-2::-1])))


class Finder:
    """Finds pictures below one folder by the paths that labels store, which may be from another computer."""

    def __init__(self, folder: Path) -> None:
        if not Path(folder).is_dir():
            raise InputError(f"{folder}: no such folder")
        self.folder = Path(os.path.abspath(folder))  # noqa: PTH100  (links keep the names that labels know them by)
        self.claims: dict[Path, dict[str, float]] = defaultdict(dict)  # how well each stored path fits a picture

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        """The pictures of each name, with its suffix and without. Listed only once a stored path fails."""
        found = defaultdict(list)
        for path in photos_in(self.folder):
            for name in (path.name, path.stem):
                found[_parts(name)[0]].append(path)
        return found

    @cached_property
    def _folders(self) -> set[Parts]:
        """Every ending of the path of every folder that holds pictures."""
        folders = {_parts(path.parent) for paths in self._by_name.values() for path in paths}
        return {folder[start:] for folder in folders for start in range(len(folder))}

    def name_of(self, picture: Path) -> str:
        """Its path from the folder."""
        return (picture.relative_to(self.folder) if picture.is_relative_to(self.folder) else picture).as_posix()

    def find(self, stored: str, other_than: Path | None = None) -> Path:
        """The picture at a stored path or, failing that, the one whose path ends most like it.

        A path without a picture's suffix matches any. Ask `check_claim` once every path has been found.
        """
        exact = self.folder / stored.replace("\\", "/")
        if exact.is_file() and is_photo(exact):
            self.claims[exact][stored] = float("inf")
            return exact
        parts = _parts(stored) or ("",)
        candidates = [path for path in self._by_name.get(parts[-1], ()) if path != other_than]
        shared = {path: _shared(parts, _parts(path)) for path in candidates}
        most = max(shared.values(), default=0)
        best = [path for path in candidates if shared[path] == most]
        # If the folder that the label names is here, the picture is missing from it, and a namesake is no stand-in.
        own_folder = parts[-most - 2 : -1]
        if not best or (len(own_folder) > most and own_folder in self._folders):
            raise InputError(f"{stored}: no such file below {self.folder}")
        if len(best) > 1:
            raise InputError(f"{stored}: could be {self.name_of(best[0])} or {self.name_of(best[1])}")
        self.claims[best[0]][stored] = most
        return best[0]

    def check_claim(self, stored: str, picture: Path) -> None:
        """Refuse a picture that another stored path fits as well or better: two paths are two pictures."""
        claims = self.claims[picture]
        for other, fit in claims.items():
            if _parts(other) != _parts(stored) and fit >= claims[stored]:
                raise InputError(f"{stored}: no such file; {self.name_of(picture)} may as well be {other}")
