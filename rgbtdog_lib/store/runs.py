"""One run of the paper: its settings, its cache, and the results that each notebook hands on to the next."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from rgbtdog_lib.store.code import library_hash
from rgbtdog_lib.store.errors import MAX_SEED, MAX_STEPS, InputError, one_of, within
from rgbtdog_lib.store.files import check_stamp, files_in, fingerprint, read_json, stamp, write_json
from rgbtdog_lib.store.jobs import job, lock_of, place_in, result_at
from rgbtdog_lib.store.keys import key_of
from rgbtdog_lib.store.lessons import Lesson, lessons_here
from rgbtdog_lib.store.parallel import mapped
from rgbtdog_lib.store.profiles import PROFILES, Profile
from rgbtdog_lib.store.sources import TERMS, data_folder, require
from rgbtdog_lib.store.values import load_value, save_value

SETTINGS = tuple(setting.name for setting in fields(Profile) if setting.name != "name")
PARAMETERS = ("profile", "data", "out", "seed", *SETTINGS)
OPTIONAL = ("steps", "head_steps", "more_photos")  # these may be 0
NOTHING = (None, "None")  # on a command line, None arrives as text
STAND_INS = "authored motion and rendered stand-ins, no photos"

Record = dict[str, Any]


def _folder(name: str, value: Any) -> Path | None:
    if value is not None and not isinstance(value, (str, Path)):
        raise InputError(f"{name}: expected a folder, got {value!r}")
    return None if value in NOTHING else Path(value)


def _check_setting(profile: Profile, name: str, value: Any) -> None:
    one_of("parameter", name, PARAMETERS)
    if type(value) is not type(getattr(profile, name)):
        raise InputError(f"{name}: expected a value like {getattr(profile, name)!r}, got {value!r}")
    if type(value) is int:
        within(name, value, 0 if name in OPTIONAL else 1, MAX_STEPS)
    if name == "recipe":
        one_of(name, value, ("rich", "paper"))


@dataclass(eq=False)
class Run:
    """Make one with `Run.of` in a notebook, and with `Run.start` elsewhere."""

    profile: Profile
    data: Path | None
    out: Path
    seed: int = 0
    chosen: dict[str, Any] = field(default_factory=dict)  # the settings that were asked for, not left to the profile
    lesson: str = "script"  # the notebook's name, without its suffix

    needs: dict[str, str] = field(default_factory=dict, init=False)  # the key of each result that it has asked for
    inherited: dict[str, Any] = field(default_factory=dict, init=False)  # the settings that made those
    used: set[str] = field(default_factory=set, init=False)  # its folders in the cache

    @staticmethod
    def start(profile: str = "quick", data: Any = None, out: Any = None, seed: int = 0, **changes: Any) -> Run:
        """`changes` are fields of the profile. None leaves one as it is."""
        one_of("profile", profile, PROFILES)
        base = PROFILES[profile]
        chosen = {name: value for name, value in changes.items() if value not in NOTHING}
        for name, value in chosen.items():
            _check_setting(base, name, value)
        if type(seed) is not int:
            raise InputError(f"seed: expected a whole number, got {seed!r}")
        within("seed", seed, 0, MAX_SEED)

        data = data_folder(_folder("data", data))
        if data:
            require(data, *TERMS)
        elif not base.teaching:
            raise InputError(f"the {profile} profile needs real data: give --data, or run `rgbtdog data fetch`")
        here = Path.cwd()
        out = _folder("out", out) or (here.parent if here.name == "notebooks" else here)
        return Run(replace(base, **chosen), data, out.resolve(), seed, chosen)

    @staticmethod
    def of(namespace: Mapping[str, Any], lesson: str = "script") -> Run:
        """From a notebook's `globals()` and name. Papermill only warns of a misspelt parameter, so look for one."""
        for cell in namespace.get("In", ()):
            if cell.startswith("# Parameters"):
                for statement in ast.parse(cell).body:
                    one_of("parameter", ast.unparse(statement).split(" =")[0], PARAMETERS)
        given = {name: namespace[name] for name in PARAMETERS if name in namespace}
        data = _folder("data", given.get("data"))
        if (
            data and not data.exists() and (Path.cwd().parent / data).is_dir()
        ):  # a kernel starts in its notebook's folder
            given["data"] = Path.cwd().parent / data
        return replace(Run.start(**given), lesson=lesson)

    @property
    def parameters(self) -> dict[str, Any]:
        """What papermill must give a notebook for it to join this run."""
        data = self.data and str(self.data)
        return {"profile": self.profile.name, "data": data, "out": str(self.out), "seed": self.seed, **self.chosen}

    @property
    def folder(self) -> Path:
        """Where its executed notebooks, cache and records are."""
        return self.out / "runs" / self.profile.name

    @property
    def cache(self) -> Path:
        """One folder for each cached result."""
        return self.folder / "cache"

    @property
    def records(self) -> Path:
        """What each notebook last used and gave. Runs with and without data, or with other seeds, keep their own."""
        return self.folder / "records" / f"{'data' if self.data else 'stand-ins'}-seed-{self.seed}"

    @property
    def figures(self) -> Path:
        """Where its figures, tables and manifest go."""
        return self.out / "figures" / self.profile.name

    @property
    def source(self) -> str:
        """What its results are made from, for captions."""
        return "real captures and photos" if self.data else STAND_INS

    @property
    def hash(self) -> str:
        """For a cached function that reads the run."""
        return key_of(self.profile, self.seed, self._world["data"])

    @cached_property
    def _world(self) -> Record:
        """What every result depends on. If it changes, notebooks run again, and find most of their work cached."""
        files = [path for part in TERMS for path in files_in(self.data / part)] if self.data else []
        data = fingerprint([(path, path.stat().st_size, path.stat().st_mtime_ns) for path in files])
        return {"data": data, "library": library_hash()}

    def _use(self, place: Path) -> None:
        self.used.add(place.name)
        write_json(self.records / f"{self.lesson}.json", {**stamp("record"), "used": sorted(self.used)}, indent=1)

    def cached(self, function: Callable[..., Any], *args: Any, **options: Any) -> Any:
        """`function(*args, **options)`, read from the cache unless its code or an argument's content has changed."""
        place = place_in(self.cache, function, *args, **options)
        self._use(place)
        return result_at(place, function, *args, **options)

    def cached_together(self, calls: Sequence[partial], label: str, jobs: int | None = None) -> list[Any]:
        """The `cached` result of each call. Workers take them in this order, and share the cores."""
        places = [place_in(self.cache, call.func, *call.args, **call.keywords) for call in calls]
        for place in places:
            self._use(place)
        return list(mapped(_result_of, list(zip(places, calls)), label, jobs))

    def give(self, name: str, value: Any) -> None:
        """Hand a result on to later notebooks: arrays, paths, the library's records, or lists and dicts of them."""
        lesson, key = self._giver(name), key_of(value)
        # The key leaves out where files lie, and the stored value does not.
        place = self.cache / f"given-{fingerprint(key, self._world, sorted(self.used))}"
        with lock_of(place), job(place, key) as claim:
            if not claim.done:
                save_value(place, value, self.out)
        self._use(place)
        own = {setting: getattr(self.profile, setting) for setting in lesson.parameters if setting in SETTINGS}
        record = {"key": key, "place": place.name, "needs": self.needs, "used": sorted(self.used), "world": self._world}
        record |= {"notebook": str(lesson.path), "cells": lesson.hash, "chosen": self.chosen, "own settings": own}
        write_json(self._record_path(name), {**stamp("record"), **record, "settings": self.inherited | own}, indent=1)

    def need(self, name: str) -> Any:
        """What an earlier notebook last gave under this name. If that is missing or stale, the notebook runs first."""
        record = self._current(name)
        if not self._is_intact(record):
            record = self._current(name, damaged=True)
        self.needs[name] = record["key"]
        self.inherited |= record["settings"]
        self._use(self.cache / record["place"])
        return load_value(self.cache / record["place"], self.out)

    def _record_path(self, name: str) -> Path:
        return self.records / f"given {name}.json"

    def _record(self, name: str) -> Record | None:
        if not (path := self._record_path(name)).exists():
            return None
        check_stamp(path, record := read_json(path), "record")
        return record

    @staticmethod
    def _giver(name: str) -> Lesson:
        givers = {given: lesson for lesson in lessons_here() for given in lesson.gives}
        if name not in givers:
            raise InputError(f"no saved lesson gives {name!r}; they give {', '.join(givers)}")
        return givers[name]

    def _is_intact(self, record: Record) -> bool:
        """Whether the result, and the files that it points to, are still what they were."""
        try:
            return key_of(load_value(self.cache / record["place"], self.out)) == record["key"]
        except InputError:
            return False

    def _current(self, name: str, damaged: bool = False) -> Record:
        """The record of a result, once the notebook that gives it, and those before that one, are up to date."""
        lesson = self._giver(name)
        with lock_of(self.records / lesson.path.stem):
            record = self._record(name)
            parameters = self.parameters
            if record and not _was_edited(record):
                other_settings = any(self.chosen.get(key, own) != own for key, own in record["own settings"].items())
                stale = damaged or other_settings or record["world"] != self._world
                if not stale and all(self._current(given)["key"] == key for given, key in record["needs"].items()):
                    return record
                kept = record["own settings"].keys() & record["chosen"].keys() & set(lesson.parameters)
                parameters = {key: record["chosen"][key] for key in sorted(kept)}
                parameters |= self.parameters
            lesson.run(self.folder / "notebooks/first" / lesson.path.name, parameters, whole=False)
            if not (record := self._record(name)):
                raise InputError(f"{lesson.path}: ran, and did not give {name!r}")
            return record


def _result_of(task: tuple[Path, partial]) -> Any:
    place, call = task
    return result_at(place, call.func, *call.args, **call.keywords)


def _was_edited(record: Record) -> bool:
    """Whether the notebook that gave a result has been saved with other code since, or is no longer there."""
    path = Path(record["notebook"])
    return not path.exists() or Lesson(path).hash != record["cells"]
