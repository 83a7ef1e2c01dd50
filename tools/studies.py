"""The ablations that do not fit in a run of the paper: python tools/studies.py DATA [NAME ...]

Each writes a small CSV file into assets/studies, with its method on the first line. The notebooks
show them. Only `shipped`, `in_3d` and `video` look at test data.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from study_breeds import breeds
from study_in_3d import in_3d
from study_self_training import self_training
from study_shipped import shipped
from study_video import video

from rgbtdog_lib.datasets.examples import Examples, LiveSet, StoredSet
from rgbtdog_lib.datasets.gather import sources_of
from rgbtdog_lib.datasets.sampling import INGREDIENTS
from rgbtdog_lib.datasets.stand_ins import photos_of
from rgbtdog_lib.fit.batch import read_fits
from rgbtdog_lib.fit.fitting import fit_dog
from rgbtdog_lib.fit.scores import score_all
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.labels.collection import splits
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.layouts import KEYPOINTS, MIRROR_KEYPOINTS
from rgbtdog_lib.labels.metrics import interval, landmark_hits, mean, mean_iou, pck
from rgbtdog_lib.learn import scoring
from rgbtdog_lib.learn.base import TASKS, Network, at_once
from rgbtdog_lib.learn.head import Head
from rgbtdog_lib.learn.hourglass import Hourglass
from rgbtdog_lib.learn.networks import load_network
from rgbtdog_lib.learn.training import PGT_SHARE, train
from rgbtdog_lib.motion.authored import authored_clips
from rgbtdog_lib.motion.evidence import evaluate
from rgbtdog_lib.motion.vae import LOSSES, train_prior
from rgbtdog_lib.report.tables import write_study
from rgbtdog_lib.store.parallel import mapped
from rgbtdog_lib.store.runs import Run

MIXED = [PGT_SHARE, 1 - PGT_SHARE]
Rows = dict[str, dict[str, float]]


def priors(run: Run) -> Rows:
    """Priors of 1,000 steps each, scored on 1,000 poses from clips that they never saw."""
    seen, unseen = run.need("clips").values()
    dogs = {name: [clip for clip in seen + unseen if clip.source == name] for name in ("mann", "labrador")}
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
    dogs, rows = [dog for dog in photos_of(run).of_split("train") if dog.visible.sum() >= 12][:60], {}
    for kind in ("clean", "one label moved", "one left-right pair swapped", "labels shuffled", "labels scattered"):
        accepted, hits = zip(*mapped(_corrupted, [(kind, i, dog) for i, dog in enumerate(dogs)], kind))
        rows[kind] = {"accepted, %": 100 * mean(accepted), "PCK": mean(hits)}
    return rows


def _reference_fit(dog: LabelledDog, settings: Settings) -> dict[str, float]:
    start = time.process_time()
    fit = fit_dog(dog, settings)
    return {"PCK, fitted": fit.pck, "IoU": fit.iou, "CPU seconds": time.process_time() - start}


def colour(run: Run) -> Rows:
    """The reference solver on the first 16 training dogs with masks. The colour term is LPIPS."""
    dogs = [dog for dog in photos_of(run).of_split("train") if dog.mask is not None][:16]
    base = Settings(solver="reference")
    recipes = {
        "keypoints and priors": replace(base, off=("silhouette",)),
        "and the silhouette": base,
        "and the colour": replace(base, colour=True),
    }
    return {
        name: pd.DataFrame(mapped(partial(_reference_fit, settings=settings), dogs, name)).mean().to_dict()
        for name, settings in recipes.items()
    }


def prior_choice(run: Run) -> Rows:
    """PCK on hidden keypoints, by the fast solver, on dogs with 8 keypoints or more: the validation dogs, and 300
    Animal-Pose dogs whose photos we lack, so that they are in no data set. The lead is over the same dogs."""
    photos = photos_of(run)
    whole = [dog for dog in photos.stanford() + photos.animal_pose() if dog.visible.sum() >= 8]
    validation = [dog for dog in whole if photos.split_of(dog.file_name) == "val"]
    unused = [dog for dog in whole if dog.file_name not in splits()][:300]
    dogs, found = validation + unused, {}
    for name, kind in {"VAE and Gaussian": "both", "VAE alone": "vae", "Gaussian alone": "gaussian"}.items():
        found[name] = pck([score.hidden for score in score_all(dogs, Settings(kind=kind))], dogs)
    rows = {}
    for name, each in found.items():
        lead = each - found["VAE and Gaussian"]
        rows[name] = {
            f"validation ({len(validation)})": mean(each[: len(validation)]),
            f"all ({len(dogs)})": mean(each),
        }
        rows[name] |= {"lead": mean(lead), **dict(zip(("95% interval, from", "to"), interval(lead)))}
    return rows


def _trained(run: Run, make: Callable[[], Network], sets: list[Examples], shares: list[float], steps: int) -> Network:
    return load_network(run.cached(train, make, sets, shares, steps))


def _training_sets(run: Run) -> list[Examples]:
    return [StoredSet(run.need("training sets")[name]) for name in ("PGT", "rich")]


def _taught_by(synth: LiveSet, dogs: dict[str, list[LabelledDog]], pets: scoring.Mapped) -> dict[str, float]:
    with TemporaryDirectory() as folder:  # whose crops are of no further use
        head = [load_network(train(Head, [synth], [1], 300, out=Path(folder)))]
    row = {f"PCK, {split} photos": mean(scoring.against_labels(head, some)["Avg"]) for split, some in dogs.items()}
    return row | {"IoU, pet masks": mean(scoring.against_masks(head, pets))}


def ingredients(run: Run) -> Rows:
    """Our head, 300 steps on 800 Synth samples, one seed; scored on 37 validation and 120 training dogs and 55 pets."""
    photos = photos_of(run)
    fits = read_fits(run.need("fits")["train"], photos.folder)
    sources = sources_of(run.need("clips")["train"], fits, photos.backgrounds())
    recipes = {"rich": INGREDIENTS, "paper": ()}
    recipes |= {f"rich without {name}": tuple(i for i in INGREDIENTS if i != name) for name in INGREDIENTS}
    labelled = run.need("dogs")
    dogs = {split: labelled[split][:120] for split in ("val", "train")}
    pets = [pet for split in dogs for pet in photos.pet_masks(split)]
    calls = [partial(_taught_by, LiveSet(800, sources, ingredients=use), dogs, pets) for use in recipes.values()]
    return dict(zip(recipes, run.cached_together(calls, "training", at_once())))


def one_network(run: Run) -> Rows:
    """The hourglass, 600 steps on Mixed, one seed; scored against the fits of the validation photos."""
    sets, rows = _training_sets(run), {}
    for name, groups in (("a network for each task", [(task,) for task in TASKS]), ("one for both", [TASKS])):
        networks = [_trained(run, partial(Hourglass, tasks=tasks), sets, MIXED, 600) for tasks in groups]
        found = scoring.against_fits(networks, StoredSet(run.need("scoring sets")["val"]))
        rows[name] = {"PCK": 100 * found["joint hits"].mean(), "mean IoU": mean_iou(found["overlaps"])}
    return rows


if __name__ == "__main__":
    laptop = Run.start("laptop", sys.argv[1], Path(__file__).parents[1])
    known = {
        study.__name__: study
        for study in (
            priors,
            prior_choice,
            acceptance,
            shipped,
            in_3d,
            breeds,
            colour,
            ingredients,
            one_network,
            self_training,
            video,
        )
    }
    for title in sys.argv[2:] or known:
        write_study(title, known[title].__doc__, known[title](laptop))
