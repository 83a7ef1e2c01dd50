"""The stages of the paper. Each returns what an earlier run left in the run folder, or builds it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from rgbtdog_lib.body.template import Body
from rgbtdog_lib.datasets.examples import StoredSet
from rgbtdog_lib.datasets.gather import photo_coats, readable
from rgbtdog_lib.datasets.pgt import pgt_parts, write_pgt
from rgbtdog_lib.datasets.sampling import RECIPES, Sources
from rgbtdog_lib.datasets.stand_ins import StandIns
from rgbtdog_lib.datasets.synth import Plan, write_synth
from rgbtdog_lib.fit.batch import fit_all, fit_of
from rgbtdog_lib.fit.fitting import Fit
from rgbtdog_lib.fit.scores import Score, score_all
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.labels.collection import Collection
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.writers import read_coco
from rgbtdog_lib.learn import scoring
from rgbtdog_lib.learn.crops import Crops
from rgbtdog_lib.learn.networks import TASKS, Head, Network, load_network
from rgbtdog_lib.learn.training import PGT_SHARE, train
from rgbtdog_lib.motion.authored import authored_clips
from rgbtdog_lib.motion.clip import Clip, load_clips, save_clips
from rgbtdog_lib.motion.prior import PosePrior
from rgbtdog_lib.motion.retarget import retarget_all
from rgbtdog_lib.motion.vae import train_prior
from rgbtdog_lib.motion.variety import PoseBank, held_out
from rgbtdog_lib.store.files import ASSETS, atomic, fingerprint, read_json, write_json
from rgbtdog_lib.store.runs import Run
from rgbtdog_lib.store.sources import captured_dogs

SETS = {"PGT": {"pgt": 1.0}, "Mixed": {"pgt": PGT_SHARE, "synth": 1 - PGT_SHARE}, "Synth": {"synth": 1.0}}


def _clips(run: Run) -> Path:
    def make(folder: Path) -> None:
        found = (
            retarget_all(captured_dogs(run.data), Body.load(), run.profile.frame_stride)
            if run.data
            else (authored_clips(), [])
        )
        save_clips(folder / "clips.npz", found[0])
        write_json(folder / "report.json", found[1])

    return run.made("clips", "motion", [run.profile.frame_stride], make)


@cache
def clips(run: Run) -> list[Clip]:
    """The captures on our skeleton or, with no data, the authored motions."""
    return load_clips(_clips(run) / "clips.npz")


def retargeting_report(run: Run) -> list[dict[str, float]]:
    return read_json(_clips(run) / "report.json")


@cache
def trained_prior(run: Run) -> tuple[PosePrior, list[dict[str, float]]]:
    def make(folder: Path) -> None:
        trained, history = train_prior(held_out(clips(run))[0], run.profile.prior_steps, seed=run.seed)
        trained.save(folder / "prior.npz")
        write_json(folder / "history.json", history)

    folder = run.made("prior", "motion", [_clips(run).name, run.profile.prior_steps], make)
    return PosePrior.load(folder / "prior.npz"), read_json(folder / "history.json")


def settings(run: Run) -> Settings:
    return Settings(trained_prior(run)[0] if run.own_prior else PosePrior.shipped())


@cache
def photos(run: Run) -> Collection:
    if run.data:
        return Collection(run.data / "photos")
    return StandIns(run.made("stand_ins", "datasets", [], lambda folder: folder.mkdir(exist_ok=True)))


@cache
def dogs(run: Run, split: str) -> list[LabelledDog]:
    """The labelled dogs of one split. If the profile limits their number, those with masks come first."""
    found = [dog for dog in photos(run).dogs() if photos(run).split_of(dog.file_name) == split]
    found += photos(run).more_stanford() if (run.profile.name, split) == ("paper", "train") else []
    return sorted(found, key=lambda dog: not dog.segmentation)[: run.profile.max_dogs]


def _fits(run: Run, split: str) -> Path:
    inputs = [settings(run).prior.hash, len(dogs(run, split)), photos(run).photos]
    return run.made(
        f"fits_{split}", "fit", inputs, lambda f: fit_all(dogs(run, split), photos(run).photos, f, settings(run))
    )


@cache
def fits(run: Run, split: str) -> list[Fit]:
    return [fit_of(record) for record in read_coco(_fits(run, split))["annotations"] if "parameters" in record]


def _arrays(run: Run, name: str, layer: str, inputs: list[Any], compute: Any) -> dict[str, Any]:
    def make(folder: Path) -> None:
        with atomic(folder / "arrays.npz") as path:
            np.savez(path, **compute())

    with np.load(run.made(name, layer, inputs, make) / "arrays.npz") as file:
        return dict(file)


def fit_scores(run: Run) -> list[Score]:
    """For each test dog: fitted whole, and four more times with a quarter of its keypoints hidden."""

    def compute() -> dict[str, Any]:
        scores = score_all(dogs(run, "test"), settings(run))
        return {f"{i} {name}": value for i, score in enumerate(scores) for name, value in score._asdict().items()}

    stored = _arrays(run, "fit_scores", "fit", [_fits(run, "test").name], compute)
    return [Score(*(stored[f"{i} {name}"][()] for name in Score._fields)) for i in range(len(dogs(run, "test")))]


def pgt(run: Run, split: str = "train") -> Path:
    return run.made(f"pgt_{split}", "datasets", [_fits(run, split).name], lambda f: write_pgt(_fits(run, split), f))


@cache
def sources(run: Run) -> Sources:
    """What Synth is made from. Poses come from training clips, and coats from training photos."""
    bank = PoseBank.of(held_out(clips(run))[0])
    if not run.data:
        return Sources(bank)
    return Sources(bank, readable(photos(run).backgrounds()), photo_coats(fits(run, "train"), photos(run).photos))


def synth(run: Run) -> Path:
    plan = Plan(run.profile.synth_count, run.seed, ingredients=RECIPES[run.profile.recipe])
    inputs = [vars(plan), _clips(run).name, run.data and _fits(run, "train").name]
    return run.made("synth", "datasets", inputs, lambda folder: write_synth(folder, plan, sources(run)))


_STORED: dict[str, Callable[[Run], Path]] = {"pgt": pgt, "synth": synth}


def _crops(run: Run, name: str, kind: str) -> tuple[Crops, str]:
    stored, size = (_STORED[name](run), Head.size if kind == "head" else run.profile.input_size)

    def cached(folder: Path) -> Crops:
        return Crops.cached(StoredSet(stored), folder, size, kind == "head", run.seed)

    folder = run.made(f"crops_{name}_{kind}", "learn", [stored.name, size], cached)
    return cached(folder), folder.name


def crops(run: Run, name: str, kind: str = "hourglass") -> Crops:
    """`name` is pgt or synth."""
    return _crops(run, name, kind)[0]


def kinds(run: Run) -> list[str]:
    return ["hourglass", "head"] if run.profile.head_steps else ["hourglass"]


def network_files(run: Run, kind: str, name: str) -> list[Path]:
    """Trained on one of SETS: a network for both tasks, or one for each."""
    profile, shares = run.profile, SETS[name]
    sets, keys = zip(*(_crops(run, part, kind) for part in shares))
    epochs = 0 if profile.steps else 5 * sum(len(StoredSet(_STORED[part](run))) for part in shares)
    steps = profile.head_steps if kind == "head" else profile.steps or -(-epochs // 10)
    configs: dict[str, dict[str, Any]] = {"both": {"kind": kind}}
    if kind == "hourglass":
        base = {"kind": kind, "features": profile.features, "size": profile.input_size}
        configs = {"both": base} if profile.one_network else {task: {**base, "tasks": (task,)} for task in TASKS}

    def trained(label: str, config: dict[str, Any]) -> Path:
        def make(folder: Path) -> None:
            network = train(config, sets, list(shares.values()), steps, folder / "checkpoint.npz", run.seed)
            licence = "non-commercial, as its data is" if run.data else "made from stand-ins"
            network.notes |= {
                "trained on": f"{name}, {run.source}",
                "prior": settings(run).prior.hash,
                "licence": licence,
            }
            network.save(folder / "network.npz")

        return run.made(f"{kind}_{name}_{label}", "learn", [keys, config, steps], make) / "network.npz"

    return [trained(label, config) for label, config in configs.items()]


@cache
def networks(run: Run, kind: str, name: str) -> list[Network]:
    """`kind` is hourglass or head, or shipped for the small network that comes with the package."""
    return [load_network(path) for path in _files(run, kind, name)]


def _files(run: Run, kind: str, name: str) -> list[Path]:
    return [ASSETS / "network_hourglass.npz"] if kind == "shipped" else network_files(run, kind, name)


@cache
def scores(run: Run, kind: str, name: str) -> dict[str, np.ndarray]:
    """Everything that the tables need, one row a test dog. Other species are sampled, 40 of each at most."""

    def compute() -> dict[str, np.ndarray]:
        nets, pictures = networks(run, kind, name), photos(run)
        masked = [
            (fit.labels, pgt_parts(fit)) for fit in fits(run, "test") if fit.labels.mask is not None and not fit.reason
        ]
        found = scoring.against_fits(nets, StoredSet(pgt(run, "test"))) | scoring.against_labels(
            nets, pictures, dogs(run, "test")
        )
        found |= {
            "pets": scoring.against_masks(nets, pictures, "test"),
            "pascal": scoring.against_parts(nets, pictures),
        }
        found["unknown"] = scoring.in_unknown(nets, pictures, masked)
        others = pictures.other_species()
        for species in dict.fromkeys(animal.sequence for animal in others):
            some = [a for a in others if a.sequence == species and a.visible.sum() > 2][: min(run.profile.max_dogs, 40)]
            found[f"species {species}"] = scoring.against_labels(nets, pictures, some)["Avg"]
        return found

    inputs = [fingerprint(*_files(run, kind, name)), pgt(run, "test").name]
    return _arrays(run, f"scores_{kind}_{name}", "learn", inputs, compute)


def views(run: Run) -> list[Run]:
    """The runs to draw pictures from. Third-party photos are never published, so the profile that is
    published draws each such figure twice: from stand-ins, and from photos into a folder that git ignores."""
    if run.profile.name != "laptop":
        return [run]
    small = replace(run.profile, synth_count=12, max_dogs=12)
    return [Run(small, None, run.out, run.seed, "laptop/stand_ins", own_prior=False), run]
