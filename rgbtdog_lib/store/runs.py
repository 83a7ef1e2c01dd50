"""One run of the paper: its profile, its data, and the folders where it keeps things."""

from __future__ import annotations

import ast
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from rgbtdog_lib.store.errors import MAX_SEED, InputError, one_of, within
from rgbtdog_lib.store.files import ASSETS, check_stamp, fingerprint, read_json, read_text, stamp, write_json
from rgbtdog_lib.store.profiles import PROFILES, Profile
from rgbtdog_lib.store.sources import TERMS, data_folder, require

LAYERS = ("store", "body", "render", "coat", "motion", "labels", "fit", "datasets", "learn")
SETTINGS = tuple(field.name for field in fields(Profile))[1:]
PARAMETERS = ("profile", "data", "out", "seed", *SETTINGS)
INPUT_ASSETS = ("body.npz", "landmarks.npz", "split.csv", "coats")


def asset_hash(name: str) -> str:
    return fingerprint(*(sorted((ASSETS / name).glob("*")) or [ASSETS / name]))


@cache
def code_hash(layer: str) -> str:
    """Of the code in this layer and those below it, apart from comments and layout, and of the assets."""
    files = [path for name in LAYERS[: LAYERS.index(layer) + 1] for path in sorted(ASSETS.parent.glob(f"{name}/*.py"))]
    trees = [ast.unparse(ast.parse(read_text(path))) for path in [*files, ASSETS.parent / "stages.py"]]
    return fingerprint(trees, [asset_hash(name) for name in INPUT_ASSETS])


def _path(name: str, value: Any) -> Path | None:
    """A folder's name as a parameter gives it. On a command line, None arrives as text."""
    if value is not None and not isinstance(value, (str, Path)):
        raise InputError(f"{name}: expected a folder, got {value!r}")
    return None if value in (None, "None") else Path(value)


@dataclass(frozen=True)
class Run:
    profile: Profile
    data: Path | None
    out: Path
    seed: int = 0
    name: str = ""  # of its folder under runs/, if not the profile's
    own_prior: bool = True  # else it fits with the shipped one

    @staticmethod
    def start(profile: str = "quick", data: Any = None, out: Any = None, seed: int = 0, **changes: Any) -> Run:
        """`changes` are fields of the profile. None leaves one as it is."""
        one_of("profile", profile, PROFILES)
        chosen, changes = (
            PROFILES[profile],
            {name: value for name, value in changes.items() if value not in (None, "None")},
        )
        for name, value in changes.items():
            one_of("parameter", name, PARAMETERS)
            if type(value) is not type(getattr(chosen, name)):
                raise InputError(f"{name}: expected a value like {getattr(chosen, name)!r}, got {value!r}")
            if type(value) is int:
                within(name, value, 0 if name in ("steps", "head_steps") else 1, 10**8)
        one_of("recipe", changes.get("recipe", chosen.recipe), ("rich", "paper"))
        if type(seed) is not int:
            raise InputError(f"seed: expected a whole number, got {seed!r}")
        within("seed", seed, 0, MAX_SEED)
        folder = data_folder(_path("data", data))
        out = _path("out", out)
        if folder:
            require(folder, *TERMS)
        elif not chosen.teaching:
            raise InputError(f"the {profile} profile needs real data: give --data, or run `rgbtdog data fetch`")
        here = Path.cwd()
        out = Path(out).resolve() if out else here.parent if here.name == "notebooks" else here
        return Run(replace(chosen, **changes), folder, out, int(seed), own_prior=not chosen.teaching)

    @staticmethod
    def of(namespace: Mapping[str, Any]) -> Run:
        """From a notebook's `globals()`. Papermill only warns of a misspelt parameter, so look for one."""
        for cell in namespace.get("In", ()):
            if cell.startswith("# Parameters"):
                for statement in ast.parse(cell).body:
                    one_of("parameter", ast.unparse(statement).split(" =")[0], PARAMETERS)
        return Run.start(**{name: namespace[name] for name in PARAMETERS if name in namespace})

    @property
    def folder(self) -> Path:
        return self.out / "runs" / (self.name or self.profile.name)

    @property
    def figures(self) -> Path:
        return self.out / "figures" / self.profile.name

    @property
    def source(self) -> str:
        return "real captures and photos" if self.data else "authored motion and rendered stand-ins, no photos"

    @cached_property
    def _data_hash(self) -> str:
        files = [path for part in TERMS for path in sorted((self.data / part).rglob("*.*"))] if self.data else []
        return fingerprint([(path, path.stat().st_size, path.stat().st_mtime_ns) for path in files])

    def made(self, name: str, layer: str, inputs: list[Any], make: Callable[[Path], Any]) -> Path:
        """The folder of one stage, which `make` fills unless it is up to date.

        Its name holds a hash of the code, the data, the seed and `inputs`, so nothing stale is ever read.
        """
        key = fingerprint(code_hash(layer), self._data_hash, self.seed, inputs)
        folder, done = self.folder / f"{name}-{key}", self.folder / f"{name}-{key}.done"
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / f".{name}.lock"):
            if not (done.exists() and folder.exists()):
                for stale in self.folder.glob(f"{name}-{'?' * len(key)}"):
                    if stale != folder:
                        stale.with_suffix(".done").unlink(missing_ok=True)
                        shutil.rmtree(stale)
                make(folder)
                done.touch()
        return folder

    def record(self, path: Path, notebook: str, samples: int, source: str, **more: Any) -> None:
        """Say in the manifest what made a figure or a table."""
        manifest = self.figures / "manifest.json"
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.out / "runs" / ".manifest.lock"):
            content = read_json(manifest) if manifest.exists() else {**stamp("manifest"), "files": {}}
            check_stamp(manifest, content, "manifest")
            entry = {"notebook": notebook, "profile": self.profile.name, "data": source, "seed": self.seed}
            entry |= {"samples": samples, "hash": fingerprint(path), "code": code_hash(LAYERS[-1]), **more}
            content["files"] = dict(sorted({**content["files"], path.name: entry}.items()))
            content["settings"] = vars(self.profile)
            content["assets"] = {name: asset_hash(name) for name in INPUT_ASSETS}
            write_json(manifest, content, 1)
