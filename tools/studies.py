"""The ablations that do not fit in a run of the paper: python tools/studies.py DATA [NAME ...]

Each writes a small CSV file into assets/studies, with its method on the first line. The notebooks
show them. None looks at a test photo.
"""

from __future__ import annotations

import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from rgbtdog_lib import stages
from rgbtdog_lib.datasets.examples import LiveSet, StoredSet
from rgbtdog_lib.datasets.pgt import write_pgt
from rgbtdog_lib.datasets.sampling import INGREDIENTS
from rgbtdog_lib.fit.fitting import fit_dog
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.layouts import KEYPOINTS, MIRROR_KEYPOINTS
from rgbtdog_lib.labels.metrics import class_iou, landmark_hits, mean
from rgbtdog_lib.learn import scoring
from rgbtdog_lib.learn.crops import Crops
from rgbtdog_lib.learn.networks import TASKS, Head, Network
from rgbtdog_lib.learn.photos import predict_all
from rgbtdog_lib.learn.training import train
from rgbtdog_lib.motion.authored import authored_clips
from rgbtdog_lib.motion.evidence import evaluate
from rgbtdog_lib.motion.vae import LOSSES, train_prior
from rgbtdog_lib.motion.variety import held_out
from rgbtdog_lib.render import p3d
from rgbtdog_lib.store.files import ASSETS, write_text
from rgbtdog_lib.store.images import read_photo, write_image
from rgbtdog_lib.store.parallel import mapped
from rgbtdog_lib.store.runs import Run

Rows = dict[str, dict[str, float]]


def priors(run: Run) -> Rows:
    """Priors of 1,000 steps each, scored on 1,000 poses from clips that they never saw."""
    clips = stages.clips(run)
    (seen, unseen), dogs = (
        held_out(clips),
        {name: [c for c in clips if c.source == name] for name in ("mann", "labrador")},
    )
    plans = {f"loss {loss}": (seen, unseen, loss) for loss in LOSSES}
    plans |= {f"{a} to {b}": (dogs[a], dogs[b], "ours") for a, b in (("mann", "labrador"), ("labrador", "mann"))}
    plans["authored to captured"] = (authored_clips(), unseen, "ours")
    return {name: evaluate(train_prior(on, 1000, loss)[0], test) for name, (on, test, loss) in plans.items()}


def _corrupted(task: tuple[str, int, LabelledDog]) -> tuple[bool, float]:
    kind, seed, dog = task
    random, xy, seen = np.random.default_rng(seed), dog.xy.copy(), np.flatnonzero(dog.visible)
    anywhere = dog.extent[:2] + random.random(xy.shape) * dog.extent[2:]
    if kind == "one label moved":
        at = random.choice(seen)
        xy[at] = anywhere[at]
    elif kind == "one left-right pair swapped":
        names = dog.layout.keypoints
        twins = np.array([names.index(KEYPOINTS[k]) for k in MIRROR_KEYPOINTS[dog.layout.indices]])
        at = random.choice([slot for slot in seen if twins[slot] != slot and dog.visible[twins[slot]]])
        xy[[at, twins[at]]] = xy[[twins[at], at]]
    elif kind == "labels shuffled":
        xy[seen] = xy[random.permutation(seen)]
    elif kind == "labels scattered":
        xy = anywhere
    fit = fit_dog(dog.but(xy=xy.clip(0, dog.size)))
    return fit.reason is None, 100 * mean(landmark_hits(fit.keypoints, dog))


def acceptance(run: Run) -> Rows:
    """The first 60 training dogs with 12 keypoints or more, corrupted. PCK is against the clean labels."""
    dogs, rows = [dog for dog in stages.dogs(run, "train") if dog.visible.sum() >= 12][:60], {}
    for kind in ("clean", "one label moved", "one left-right pair swapped", "labels shuffled", "labels scattered"):
        accepted, hits = zip(*mapped(_corrupted, [(kind, i, dog) for i, dog in enumerate(dogs)], kind))
        rows[kind] = {"accepted, %": 100 * mean(accepted), "PCK": mean(hits)}
    return rows


def _reference_fit(dog: LabelledDog, settings: Settings) -> dict[str, float]:
    start = time.process_time()
    fit = fit_dog(dog, settings)
    return {"PCK, fitted": fit.pck, "IoU": fit.iou, "CPU seconds": time.process_time() - start}


def colour(run: Run) -> Rows:
    """The reference solver on four StanfordExtra training photos at 48 pixels, without the silhouette term."""
    base, rows = Settings(solver="reference", silhouette_size=48, starts=2, off=("silhouette",)), {}
    for name, used in (("without colour", False), ("with colour", True)):
        task = partial(_reference_fit, settings=replace(base, colour=used))
        rows[name] = pd.DataFrame(mapped(task, stages.dogs(run, "train")[:4], name)).mean().to_dict()
    return rows


def _trained(config: dict, sets: list[Crops], shares: list[float], steps: int) -> Network:
    with TemporaryDirectory() as folder:
        return train(config, sets, shares, steps, Path(folder) / "checkpoint.npz", every=steps)


def _on_photos(run: Run, network: Network, *splits: str) -> dict[str, float]:
    photos, row = stages.photos(run), {}
    for split in splits:
        row[f"PCK, {split} photos"] = mean(
            scoring.against_labels([network], photos, stages.dogs(run, split)[:120])["Avg"]
        )
    return row | {"IoU, pet masks": mean(np.concatenate([scoring.against_masks([network], photos, s) for s in splits]))}


def _on_recipe(use: tuple[str, ...], run: Run) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        crops = Crops.cached(LiveSet(800, stages.sources(run), ingredients=use), Path(folder), Head.size, True)
        return _on_photos(run, _trained({"kind": "head"}, [crops], [1], 300), "val", "train")


def ingredients(run: Run) -> Rows:
    """Our head, 300 steps on 800 Synth samples, one seed; scored on 37 validation and 120 training dogs and 55 pets."""
    recipes = {"rich": INGREDIENTS, "paper": ()}
    recipes |= {f"rich without {name}": tuple(i for i in INGREDIENTS if i != name) for name in INGREDIENTS}
    stages.sources(run)  # built once, before the workers want it
    return dict(zip(recipes, mapped(partial(_on_recipe, run=run), list(recipes.values()), "recipes")))


def one_network(run: Run) -> Rows:
    """The hourglass, 600 steps on Mixed, one seed; scored against the fits of the validation photos."""
    sets, shares = [stages.crops(run, name) for name in ("pgt", "synth")], list(stages.SETS["Mixed"].values())
    rows = {}
    for name, groups in (("a network for each task", [(task,) for task in TASKS]), ("one for both", [TASKS])):
        networks = [_trained({"kind": "hourglass", "tasks": tasks}, sets, shares, 600) for tasks in groups]
        found = scoring.against_fits(networks, StoredSet(stages.pgt(run, "val")))
        rows[name] = {"PCK": 100 * found["joint hits"].mean(), "mean IoU": mean(class_iou(found["overlaps"]))}
    return rows


def self_training(run: Run) -> Rows:
    """Our head, 400 steps on Mixed, with and without the 45 training pets labelled by `predict --fit`."""
    photos, sets = stages.photos(run), [stages.crops(run, name, "head") for name in ("pgt", "synth")]
    with TemporaryDirectory() as name:
        folder = Path(name)
        for i, (file_name, _) in enumerate(photos.pet_masks("train")):
            write_image(folder / f"pets/{i}.jpg", read_photo(photos.photos / file_name))
        predict_all(
            folder / "pets", folder / "fits", stages.network_files(run, "head", "Mixed")[0], cropped=True, fit=True
        )
        write_pgt(folder / "fits", folder / "pgt")
        pets = Crops.cached(StoredSet(folder / "pgt"), folder / "crops", Head.size, True)
        plans = {"Mixed": (sets, [0.17, 0.83]), "with self-labelled pets": ([*sets, pets], [0.17, 0.75, 0.08])}
        return {row: _on_photos(run, _trained({"kind": "head"}, *plan, 400), "val") for row, plan in plans.items()}


if __name__ == "__main__":
    laptop = Run.start("laptop", sys.argv[1], Path(__file__).parents[1])
    known = {study.__name__: study for study in (priors, acceptance, colour, ingredients, one_network, self_training)}
    for title in sys.argv[2:] or known:
        if title == "colour" and not p3d.AVAILABLE:
            print(f"colour: skipped; it needs {p3d.HOW_TO_GET}")
            continue
        # Studies that train nothing on Mixed can use the shipped prior, and spare the laptop run.
        chosen = (
            laptop if title in ("one_network", "self_training") else replace(laptop, name="studies", own_prior=False)
        )
        table = pd.DataFrame(known[title](chosen)).T.round(2)
        write_text(ASSETS / "studies" / f"{title}.csv", f"# {known[title].__doc__}\n{table.to_csv()}")
        print(table.to_markdown())
