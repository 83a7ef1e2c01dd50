"""Train the shipped hourglass: python tools/build_hourglass.py DATA

It learns mostly from the 9,922 photos that the shipped head labels, so build that first.
"""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path

from shipping import ship_network

from rgbtdog_lib.capture.photos import predict_all
from rgbtdog_lib.datasets.examples import LiveSet, StoredSet
from rgbtdog_lib.datasets.gather import gather_sources
from rgbtdog_lib.datasets.pgt import write_pgt
from rgbtdog_lib.datasets.stand_ins import photos_of
from rgbtdog_lib.fit.batch import fit_all
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.labels.breed_photos import write_pictures
from rgbtdog_lib.learn.hourglass import Hourglass
from rgbtdog_lib.learn.training import train
from rgbtdog_lib.store.runs import Run

RENDERS, STEPS = 7000, 15_000  # each photo is then drawn about 11 times
# Of the model-labelled set, PGT and Synth. Photos are what it will be shown; only Synth labels what they hide.
SHARES = [0.7, 0.05, 0.25]
DECAYING = partial(Hourglass, decays=True)


def training_sets(run: Run) -> tuple[StoredSet, StoredSet, LiveSet]:
    """The model-labelled set, the PGT of people's keypoints, and rich Synth. All come from the training split."""
    photos, settings = photos_of(run), Settings()
    folder = run.cached(write_pictures, photos.unlabelled())
    by_the_head = run.cached(predict_all, folder, weights="head", cropped=True, fit=True, settings=settings)
    by_people = run.cached(fit_all, photos.of_split("train"), settings)
    large, small = (StoredSet(run.cached(write_pgt, fits)) for fits in (by_the_head, by_people))
    return large, small, LiveSet(RENDERS, gather_sources(run.data))


if __name__ == "__main__":
    run = Run.start("laptop", sys.argv[1], Path(__file__).parents[1])
    file = run.cached(train, DECAYING, list(training_sets(run)), SHARES, STEPS, run.seed)
    ship_network(run, file, "model-labelled Mixed (rich recipe)")
